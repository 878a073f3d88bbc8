//! Defines `Aws`, which holds the SDK clients for the Classic ELB, ELBv2 and EC2 APIs, together
//! with their shared rate limiter and caches.

use std::{collections::BTreeMap, num::NonZeroU32, sync::Arc};

use aws_config::SdkConfig;
use lbsteward_core::{access::Encryption, firewall::Network};
use tokio::{
    sync::{Mutex, OnceCell},
    time::Instant,
};

use super::{
    call::Caller, config, described::Vpcs, directory::NameDirectory, throttles::ThrottleInterceptor,
};
use crate::cloud::{cluster_id::ClusterId, interface::Observer, rate_limiter::AdaptiveRateLimiter};

/// A client for the load balancers of one AWS account and region.
pub struct Aws {
    pub(super) config: SdkConfig,
    pub(super) caller: Caller,
    pub(super) cluster: ClusterId,
    /// The VPCs of the cluster's Nodes, read on first use.
    pub(super) vpcs: OnceCell<Vpcs>,
    /// The cached names of all load balancers in the account and region.
    pub(super) directory: NameDirectory,
    /// The oldest TLS version that each of AWS's policies for NLBs and ALBs accepts, by policy
    /// name. AWS adds policies but never changes one, so the policies are listed again only when a
    /// listener uses one that is not in this map.
    pub(super) tls_policies: Mutex<BTreeMap<String, Encryption>>,
    /// The address ranges and subnets of VPCs, by VPC ID, with the time when they were read. Only
    /// the VPCs of NLBs that have no security group are read.
    pub(super) networks: Mutex<BTreeMap<String, (Network, Instant)>>,
    pub(super) classic: aws_sdk_elasticloadbalancing::Client,
    /// The ELBv2 client, which serves both NLBs and ALBs.
    pub(super) network: aws_sdk_elasticloadbalancingv2::Client,
    pub(super) ec2: aws_sdk_ec2::Client,
}

impl Aws {
    /// Creates the clients with the SDK's default credential and region providers.
    /// `fallback_region` is used if those providers find no region. `observer` is called after
    /// every API call.
    pub async fn connect(
        fallback_region: Option<&str>,
        cluster: ClusterId,
        calls_per_second: NonZeroU32,
        observer: Observer,
    ) -> anyhow::Result<Self> {
        let config = config::load(fallback_region).await?;
        let rate_limiter = Arc::new(AdaptiveRateLimiter::new(calls_per_second));
        macro_rules! client {
            ($sdk:ident) => {{
                let builder = $sdk::config::Builder::from(&config);
                $sdk::Client::from_conf(
                    builder
                        .interceptor(ThrottleInterceptor(rate_limiter.clone()))
                        .build(),
                )
            }};
        }
        Ok(Self {
            cluster,
            vpcs: OnceCell::new(),
            directory: NameDirectory::default(),
            tls_policies: Mutex::default(),
            networks: Mutex::default(),
            classic: client!(aws_sdk_elasticloadbalancing),
            network: client!(aws_sdk_elasticloadbalancingv2),
            ec2: client!(aws_sdk_ec2),
            caller: Caller {
                rate_limiter,
                observer,
            },
            config,
        })
    }
}
