//! AWS as a `Cloud`.

use std::collections::BTreeSet;

use async_trait::async_trait;
use aws_credential_types::provider::ProvideCredentials;
use lbsteward_core::{
    cloud::{
        CloudResource, Delegate, Delivery, Failure, FailureKind, LoadBalancer, Lookup, Marked,
        Reading, Sharing, Summary,
    },
    string_map::{Diff, StringMap},
};

use super::{
    call::{self, ELB_BATCH},
    client::Aws,
    described::{BalancerKind, Described, Proven, is_elbv2},
    identity::{self, Owner},
};
use crate::cloud::{
    cluster_id::{self, Ids},
    interface::{Cloud, Progress},
};

const LOAD_BALANCER_CONTROLLER: Delegate = Delegate {
    name: "the AWS Load Balancer Controller",
    defaults_setting: "--default-tags",
    default_tags: StringMap::new(),
    uncached: None,
    is_own_key: identity::is_controllers_key,
    exemptions_setting: "--external-managed-tags",
};

impl Aws {
    fn prove(
        &self,
        lookup: &Lookup,
        described: Option<&Result<Described, Failure>>,
        cluster: &Ids,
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
                cluster_id::unproven(&format!("load balancer {name}"), failure)
            }
            Ok(owner) => Reading::Found(LoadBalancer {
                summary: Summary {
                    id: described.itself.id.clone(),
                    kind: Some(described.kind.to_string()),
                    scope: described.scope,
                    unwritable_tags: None,
                    others: Vec::new(),
                },
                state: described.state.clone(),
                delivery: match (owner, described.kind) {
                    (Owner::LoadBalancerController, _) if lookup.stack.is_some() => {
                        Delivery::Delegated(Delegate {
                            defaults_setting: "--default-tags and IngressClassParams",
                            ..LOAD_BALANCER_CONTROLLER
                        })
                    }
                    (Owner::LoadBalancerController, _) => {
                        Delivery::Delegated(LOAD_BALANCER_CONTROLLER)
                    }
                    (Owner::CloudController, BalancerKind::Classic) => Delivery::Repeated,
                    (Owner::CloudController, _) => Delivery::AtCreation,
                },
                backends: described.backends.clone(),
                resources: vec![CloudResource {
                    sharing: if lookup.stack.as_ref().is_some_and(|it| it.is_group) {
                        Sharing::Joint
                    } else {
                        Sharing::Exclusive
                    },
                    ..described.itself.clone()
                }],
                parts: None,
                unread: Vec::new(),
            }),
        }
    }
}

#[async_trait]
impl Cloud for Aws {
    async fn read(&self, lookups: &[Lookup]) -> Vec<Reading> {
        let hints: Vec<_> = lookups.iter().map(identity::hint).collect();
        let names = |network: bool| {
            let hints = hints.iter().flatten().filter(|hint| hint.is_v2 == network);
            hints.map(|hint| hint.name.clone()).collect()
        };
        let (classic, network) = tokio::join!(
            self.describe_classic(names(false)),
            self.describe_network(names(true))
        );
        let described =
            |hint: &identity::Hint| if hint.is_v2 { &network } else { &classic }.get(&hint.name);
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
        self.add_parts(&mut proven, &cluster).await;
        self.add_security_groups(&mut proven, &cluster).await;
        readings
    }

    fn batch_size(&self) -> usize {
        5 * ELB_BATCH
    }

    async fn healthy_ports(&self, balancer: &LoadBalancer) -> Result<BTreeSet<i32>, Failure> {
        let mut healthy = BTreeSet::new();
        for id in BTreeSet::from_iter(balancer.backends.iter().map(|(_, id)| id)) {
            let has_target = if is_elbv2(id) {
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

    async fn apply(
        &self,
        resource: &CloudResource,
        diff: &Diff,
    ) -> Result<Option<String>, Failure> {
        let mut keys = diff.remove.iter().chain(diff.set.keys());
        if let Some(key) = keys.find(|key| identity::is_unreserved_mark(key)) {
            return Err(FailureKind::Refused.because(format!(
                "its controller knows {resource} by {key:?}, so lbsteward leaves that alone"
            )));
        }
        self.remove_tags(resource, diff).await?;
        self.set_tags(resource, diff).await?;
        Ok(None)
    }

    async fn survey(&self, progress: Progress<'_>) -> Result<Vec<Marked>, Failure> {
        self.marked(progress).await
    }

    async fn identity(&self) -> Vec<(&'static str, String)> {
        let request = aws_sdk_sts::Client::new(&self.config)
            .get_caller_identity()
            .send();
        let caller = self
            .caller
            .call("sts:GetCallerIdentity", "the account", request)
            .await;
        let ids = self.cluster_ids().await.ok();
        [
            ("Cluster ID", ids.map(|it| Vec::from_iter(it).join(", "))),
            ("AWS account", caller.ok().and_then(|it| it.account)),
            ("Region", self.config.region().map(ToString::to_string)),
        ]
        .map(|(label, value)| (label, value.unwrap_or("could not be read".to_owned())))
        .into()
    }

    async fn check_credentials(&self) -> Option<String> {
        let error = self
            .config
            .credentials_provider()?
            .provide_credentials()
            .await
            .err()?;
        Some(call::credentials_advice(&error).to_owned())
    }
}
