//! AWS: Classic and Network load balancers, with their listeners, target groups and security groups.
//!
//! `identity` says what to look for and what proves it ours; `classic`, `network` and
//! `security_group` each speak to one API, through `call`.

mod call;
mod classic;
mod cluster;
mod config;
mod identity;
mod network;
mod security_group;
mod whole_answers;

use std::{
    collections::{BTreeSet, HashMap},
    num::NonZeroU32,
};

use aws_config::SdkConfig;
use aws_credential_types::provider::ProvideCredentials;

use self::{call::Caller, identity::Owner};
use super::{Cloud, Failure, LoadBalancer, Lookup, Part, PartKind, Reading, State};
use crate::tags::Pairs;

pub use call::Observer;
pub use cluster::ClusterHints;

pub struct Aws {
    config: SdkConfig,
    caller: Caller,
    cluster: cluster::ClusterIds,
    classic: aws_sdk_elasticloadbalancing::Client,
    network: aws_sdk_elasticloadbalancingv2::Client,
    ec2: aws_sdk_ec2::Client,
}

/// A load balancer as described, before anything is proven about it.
#[derive(Debug, Clone)]
struct Described {
    name: String,
    dns_name: String,
    is_internal: bool,
    state: State,
    backends: Vec<(i32, String)>,
    security_groups: Vec<String>,
    itself: Part,
}

/// What a batched call gave for each id. An id that is absent does not exist.
type Answers<T> = HashMap<String, Result<T, Failure>>;

impl Aws {
    /// Uses the SDK's default chains; `fallback_region` serves where they name no region.
    pub async fn connect(
        fallback_region: Option<&str>,
        hints: ClusterHints,
        calls_per_second: NonZeroU32,
        observer: Observer,
    ) -> anyhow::Result<Self> {
        let config = config::load(fallback_region).await?;
        Ok(Self {
            cluster: cluster::ClusterIds::new(hints),
            caller: Caller::new(calls_per_second, observer),
            classic: aws_sdk_elasticloadbalancing::Client::new(&config),
            network: aws_sdk_elasticloadbalancingv2::Client::new(&config),
            ec2: aws_sdk_ec2::Client::new(&config),
            config,
        })
    }

    /// What to do about the credentials, if there is anything wrong with them.
    pub fn check_credentials(&self) -> impl Future<Output = Option<&'static str>> + use<> {
        let provider = self.config.credentials_provider();
        async {
            Some(call::credentials_advice(
                &provider?.provide_credentials().await.err()?,
            ))
        }
    }

    fn prove(
        &self,
        lookup: &Lookup,
        described: Option<&Result<Described, Failure>>,
        cluster: &Result<BTreeSet<String>, Failure>,
    ) -> Reading {
        let described = match described {
            Some(Ok(described)) => described,
            Some(Err(failure)) => return Reading::Failed(failure.clone()),
            None => {
                let region = self.config.region().map_or("", AsRef::as_ref);
                let address = &lookup.address;
                return Reading::Missing(format!("AWS has no load balancer {address} in {region}"));
            }
        };
        let (name, tags) = (&described.name, &described.itself.tags);
        match identity::prove(lookup, name, &described.dns_name, tags) {
            Err(doubt) => Reading::NotOwned(doubt),
            Ok(_)
                if let Ok(ours) = cluster
                    && let Some(doubt) = identity::other_cluster(lookup, name, tags, ours) =>
            {
                Reading::NotOwned(doubt)
            }
            Ok(_)
                if let Err(failure) = cluster
                    && !identity::is_named_for(lookup, name, tags) =>
            {
                Reading::Failed(failure.clone())
            }
            Ok(owner) => Reading::Found(LoadBalancer {
                id: described.itself.id.clone(),
                is_network: described.itself.kind == PartKind::Network,
                is_internal: described.is_internal,
                state: described.state,
                backends: described.backends.clone(),
                tagged_by_controller: owner == Owner::LoadBalancerController,
                default_tags: None,
                parts: vec![described.itself.clone()],
                unread: Vec::new(),
            }),
        }
    }
}

/// A proven load balancer whose other parts are still to be read.
struct Proven<'a> {
    lookup: &'a Lookup,
    described: &'a Described,
    balancer: &'a mut LoadBalancer,
}

impl Cloud for Aws {
    async fn read(&self, lookups: &[Lookup]) -> Vec<Reading> {
        let hints: Vec<_> = lookups.iter().map(identity::hint).collect();
        let names = |network: bool| {
            let hints = hints
                .iter()
                .flatten()
                .filter(|hint| hint.is_network == network);
            hints.map(|hint| hint.name.clone()).collect()
        };
        let (classic, network) = tokio::join!(
            self.describe_classic(names(false)),
            self.describe_network(names(true))
        );
        let described = |hint: &identity::Hint| {
            if hint.is_network { &network } else { &classic }.get(&hint.name)
        };
        let has_any = classic.values().chain(network.values()).any(Result::is_ok);
        let cluster = if has_any {
            self.cluster_ids().await
        } else {
            Ok(BTreeSet::new())
        };
        let mut readings: Vec<Reading> = (lookups.iter().zip(&hints))
            .map(|(lookup, hint)| match hint {
                Some(hint) => self.prove(lookup, described(hint), &cluster),
                None => Reading::NotOwned(format!(
                    "{:?} is not the address of an AWS load balancer",
                    lookup.address
                )),
            })
            .collect();

        let mut proven: Vec<Proven> = (lookups.iter().zip(&hints).zip(&mut readings))
            .filter_map(|((lookup, hint), reading)| match reading {
                Reading::Found(balancer) => Some(Proven {
                    lookup,
                    described: described(hint.as_ref()?)?.as_ref().ok()?,
                    balancer,
                }),
                _ => None,
            })
            .collect();
        let cluster = cluster.unwrap_or_default();
        self.add_network_parts(&mut proven, &cluster).await;
        self.add_security_groups(&mut proven, &cluster).await;
        readings
    }

    async fn healthy_ports(&self, balancer: &LoadBalancer) -> Result<BTreeSet<i32>, Failure> {
        let mut healthy = BTreeSet::new();
        for id in BTreeSet::from_iter(balancer.backends.iter().map(|(_, id)| id)) {
            let has_target = if balancer.is_network {
                self.has_healthy_target(id).await?
            } else {
                self.has_healthy_instance(id).await?
            };
            let ports = balancer
                .backends
                .iter()
                .filter(|(_, other)| has_target && other == id);
            healthy.extend(ports.map(|(port, _)| port));
        }
        Ok(healthy)
    }

    async fn set_tags(&self, part: &Part, tags: &Pairs) -> Result<(), Failure> {
        match part.kind {
            PartKind::Classic => self.set_classic_tags(part, tags).await,
            PartKind::SecurityGroup => self.set_group_tags(part, tags).await,
            _ => self.set_network_tags(part, tags).await,
        }
    }

    async fn remove_tags(&self, part: &Part, keys: &BTreeSet<String>) -> Result<(), Failure> {
        match part.kind {
            PartKind::Classic => self.remove_classic_tags(part, keys).await,
            PartKind::SecurityGroup => self.remove_group_tags(part, keys).await,
            _ => self.remove_network_tags(part, keys).await,
        }
    }
}

/// Joins descriptions with the tags that a second call gave for them.
fn with_tags(described: Answers<Described>, mut tags: Answers<Pairs>) -> Answers<Described> {
    let join = |(name, described): (String, Result<Described, Failure>)| {
        let described = match described {
            Ok(mut described) => tags.remove(&described.itself.id)?.map(|tags| {
                described.itself.tags = tags;
                described
            }),
            failed => failed,
        };
        Some((name, described))
    };
    described.into_iter().filter_map(join).collect()
}

fn ids(described: &Answers<Described>) -> BTreeSet<String> {
    let found = described.values().flatten();
    found.map(|described| described.itself.id.clone()).collect()
}

/// The three SDKs each have a `Tag` type of their own.
fn pairs<'a>(tags: impl Iterator<Item = (Option<&'a str>, Option<&'a str>)>) -> Pairs {
    tags.filter_map(|(key, value)| Some((key?.to_owned(), value.unwrap_or_default().to_owned())))
        .collect()
}
