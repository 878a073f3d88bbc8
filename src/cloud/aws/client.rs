//! The clients of AWS's three APIs, and what they share.

use std::{collections::BTreeSet, num::NonZeroU32, sync::Arc, time::Instant};

use aws_config::SdkConfig;
use tokio::sync::Mutex;

use super::{call::Caller, config, throttles::Throttles};
use crate::cloud::{interface::Observer, pace::Pace};

/// What Kubernetes knows of the cluster's identity.
#[derive(Debug, Clone, Default)]
pub struct ClusterHints {
    /// If there are any, they settle it.
    pub ids: BTreeSet<String>,
    /// Of some Nodes. Their instances carry the cluster's tag.
    pub provider_ids: Vec<String>,
}

pub(super) struct ClusterIds {
    pub instances: Vec<String>,
    /// What is known, and while that is nothing, when AWS last could not say.
    pub known: Mutex<(BTreeSet<String>, Option<Instant>)>,
}

impl ClusterIds {
    pub fn new(ClusterHints { ids, provider_ids }: ClusterHints) -> Self {
        let instances = provider_ids
            .iter()
            .filter_map(|id| id.strip_prefix("aws://")?.rsplit('/').next());
        Self {
            instances: instances
                .filter(|id| id.starts_with("i-"))
                .map(str::to_owned)
                .collect(),
            known: Mutex::new((ids, None)),
        }
    }
}

pub struct Aws {
    pub(super) config: SdkConfig,
    pub(super) caller: Caller,
    pub(super) cluster: ClusterIds,
    pub(super) classic: aws_sdk_elasticloadbalancing::Client,
    pub(super) network: aws_sdk_elasticloadbalancingv2::Client,
    pub(super) ec2: aws_sdk_ec2::Client,
}

impl Aws {
    /// Uses the SDK's default chains; `fallback_region` serves where they name no region.
    pub async fn connect(
        fallback_region: Option<&str>,
        hints: ClusterHints,
        calls_per_second: NonZeroU32,
        observer: Observer,
    ) -> anyhow::Result<Self> {
        let config = config::load(fallback_region).await?;
        let pace = Arc::new(Pace::new(calls_per_second));
        macro_rules! client {
            ($sdk:ident) => {{
                let builder = $sdk::config::Builder::from(&config);
                $sdk::Client::from_conf(builder.interceptor(Throttles(pace.clone())).build())
            }};
        }
        Ok(Self {
            cluster: ClusterIds::new(hints),
            classic: client!(aws_sdk_elasticloadbalancing),
            network: client!(aws_sdk_elasticloadbalancingv2),
            ec2: client!(aws_sdk_ec2),
            caller: Caller { pace, observer },
            config,
        })
    }
}
