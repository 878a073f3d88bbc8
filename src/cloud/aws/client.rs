//! The clients of AWS's three APIs, and what they share.

use std::{collections::BTreeMap, num::NonZeroU32, sync::Arc};

use aws_config::SdkConfig;
use lbsteward_core::{access::Encryption, firewall::Network};
use tokio::{
    sync::{Mutex, OnceCell},
    time::Instant,
};

use super::{call::Caller, config, described::Vpcs, directory::Directory, throttles::Throttles};
use crate::cloud::{cluster_id::ClusterId, interface::Observer, pace::Pace};

pub struct Aws {
    pub(super) config: SdkConfig,
    pub(super) caller: Caller,
    pub(super) cluster: ClusterId,
    pub(super) vpcs: OnceCell<Vpcs>,
    pub(super) directory: Directory,
    /// What each TLS policy of NLBs and ALBs means. AWS adds policies and changes none, so only a new name has them listed again.
    pub(super) tls_policies: Mutex<BTreeMap<String, Encryption>>,
    /// The ranges and subnets of each VPC that an NLB with no security group is in, and when they were read.
    pub(super) networks: Mutex<BTreeMap<String, (Network, Instant)>>,
    pub(super) classic: aws_sdk_elasticloadbalancing::Client,
    pub(super) network: aws_sdk_elasticloadbalancingv2::Client,
    pub(super) ec2: aws_sdk_ec2::Client,
}

impl Aws {
    /// Uses the SDK's default chains; `fallback_region` serves where they name no region.
    pub async fn connect(
        fallback_region: Option<&str>,
        cluster: ClusterId,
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
            cluster,
            vpcs: OnceCell::new(),
            directory: Directory::default(),
            tls_policies: Mutex::default(),
            networks: Mutex::default(),
            classic: client!(aws_sdk_elasticloadbalancing),
            network: client!(aws_sdk_elasticloadbalancingv2),
            ec2: client!(aws_sdk_ec2),
            caller: Caller { pace, observer },
            config,
        })
    }
}
