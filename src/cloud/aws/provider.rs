//! Implements `Cloud` for AWS. `read` finds the candidate load balancers of each Service, Ingress
//! or Gateway, and checks which of them belong to the object. For the load balancers that do,
//! `read` then fetches the listeners, rules, target groups and security groups, and works out who
//! can connect.

use std::collections::BTreeSet;

use async_trait::async_trait;
use aws_credential_types::provider::ProvideCredentials;
use lbsteward_core::{
    cloud::{
        CloudResource, ClusterResource, Failure, FailureKind, Listing, LoadBalancer, Lookup,
        Reading, ResourceSharing, ResourceTagging, Summary, TagController, TagDelivery,
    },
    string_map::{Diff, StringMap},
    tags::is_unreserved_ownership_tag,
};

use super::{
    call::{self, ELB_BATCH},
    client::Aws,
    combine::combine,
    described::{BalancerKind, ProvenBalancer, SECURITY_GROUP, is_elbv2},
    find::{Candidate, SearchLocation},
    identity::{self, Owner},
};
use crate::cloud::{
    cluster_id::{self, ClusterIds},
    interface::{Account, Cloud, Progress},
};

/// How the AWS Load Balancer Controller handles tags. That controller removes the tags that it does
/// not know, so lbsteward's tags have to be in the object's tags annotation.
const LOAD_BALANCER_CONTROLLER: TagController = TagController {
    name: "the AWS Load Balancer Controller",
    defaults_setting: "--default-tags",
    default_tags: StringMap::new(),
    uncached: None,
    is_own_key: identity::is_controllers_key,
    exemptions_setting: "--external-managed-tags",
};

impl Aws {
    /// Checks that a candidate belongs to the looked-up object and to this cluster. If it does,
    /// returns `Found` with the load balancer, still without its listeners and other details. Any
    /// other `Reading` says why the candidate cannot be used.
    fn prove(&self, lookup: &Lookup, candidate: &Candidate, cluster: &ClusterIds) -> Reading {
        let address = match &candidate.place {
            SearchLocation::Address(address) => Some(address.as_str()),
            _ => None,
        };
        let region = self.config.region().map_or("", AsRef::as_ref);
        let described = match (&candidate.described, address) {
            (Some(Ok(described)), _) => described,
            (Some(Err(failure)), _) => return Reading::Failed(failure.clone()),
            (None, Some(address)) if identity::hint(lookup, address).is_none() => {
                let why = format!("{address:?} is not the address of an AWS load balancer");
                return Reading::NotOwned(why);
            }
            (None, address) => {
                let which = address.unwrap_or("with a name that matches this Service");
                return Reading::Missing(format!("AWS has no load balancer {which} in {region}"));
            }
        };
        let (name, tags) = (&described.name, &described.itself.tags);
        match identity::prove(lookup, address, name, &described.dns_name, tags) {
            Err(doubt) => Reading::NotOwned(doubt),
            Ok(_)
                if let Ok(ours) = cluster
                    && let Some(doubt) = identity::other_cluster(lookup, name, tags, ours) =>
            {
                Reading::NotOwned(doubt)
            }
            // If the cluster's ID is unknown, only a name that is derived from the object's UID
            // proves that the load balancer is this cluster's.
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
                    access: None,
                    unwritable_tags: None,
                    others: Vec::new(),
                },
                state: described.state.clone(),
                delivery: match (owner, described.kind) {
                    (Owner::LoadBalancerController, _) if lookup.stack.is_some() => {
                        TagDelivery::Delegated(TagController {
                            defaults_setting: "--default-tags and IngressClassParams",
                            ..LOAD_BALANCER_CONTROLLER
                        })
                    }
                    (Owner::LoadBalancerController, _) => {
                        TagDelivery::Delegated(LOAD_BALANCER_CONTROLLER)
                    }
                    (Owner::CloudController, BalancerKind::Classic) => TagDelivery::Repeated,
                    (Owner::CloudController, _) => TagDelivery::AtCreation,
                },
                backends: described.backends.clone(),
                resources: vec![CloudResource {
                    sharing: if lookup.is_in_group() {
                        ResourceSharing::Joint
                    } else {
                        ResourceSharing::Exclusive
                    },
                    ..described.itself.clone()
                }],
                parts: None,
                unread: Vec::new(),
            }),
        }
    }
}

/// Records for each resource whether a controller still maintains its tags, and from which
/// annotation.
fn set_resource_tagging(lookup: &Lookup, candidate: &Candidate, reading: &mut Reading) {
    let (Some(Ok(described)), Reading::Found(balancer)) = (&candidate.described, reading) else {
        return;
    };
    let uses_nlb_annotation = described.kind == BalancerKind::Nlb
        && (lookup.stack.as_ref()).is_some_and(|it| it.has_frontend_nlb_tags);
    for resource in &mut balancer.resources {
        resource.resource_tagging = match candidate.place {
            SearchLocation::LeftBehind(_) => ResourceTagging::Abandoned,
            // With the annotation `frontend-nlb-tags`, an NLB in front of an ALB takes its tags
            // from there. The NLB's security group does not, because it belongs to the ALB.
            _ if uses_nlb_annotation && resource.kind != SECURITY_GROUP => {
                ResourceTagging::ByNlbAnnotation
            }
            _ => ResourceTagging::AsDelivered,
        };
    }
}

#[async_trait]
impl Cloud for Aws {
    async fn read(&self, lookups: &[Lookup]) -> Vec<Reading> {
        let candidates = self.find(lookups).await;
        let mut described = candidates.iter().flatten().flat_map(|it| &it.described);
        let cluster = if described.any(Result::is_ok) {
            self.cluster_ids().await
        } else {
            Ok(BTreeSet::new())
        };
        let prove_all = |(lookup, candidates): (_, &Vec<Candidate>)| {
            Vec::from_iter(candidates.iter().map(|it| self.prove(lookup, it, &cluster)))
        };
        let mut readings = Vec::from_iter(lookups.iter().zip(&candidates).map(prove_all));

        let mut proven = Vec::new();
        for ((lookup, candidates), readings) in lookups.iter().zip(&candidates).zip(&mut readings) {
            for (candidate, reading) in candidates.iter().zip(readings) {
                if let (Some(Ok(described)), Reading::Found(balancer)) =
                    (&candidate.described, reading)
                {
                    proven.push(ProvenBalancer {
                        lookup,
                        described,
                        known_parts: lookup.known_parts.clone().filter(|_| candidates.len() == 1),
                        listing: Listing::default(),
                        unlisted: None,
                        balancer,
                    });
                }
            }
        }
        let cluster = cluster.unwrap_or_default();
        self.add_parts(&mut proven, &cluster).await;
        let groups = self.add_security_groups(&mut proven, &cluster).await;
        self.add_access(&mut proven, &groups, &cluster).await;

        let one_reading =
            |((lookup, candidates), readings): ((_, Vec<Candidate>), Vec<Reading>)| {
                let mut all =
                    candidates
                        .into_iter()
                        .zip(readings)
                        .map(|(candidate, mut reading)| {
                            set_resource_tagging(lookup, &candidate, &mut reading);
                            (candidate.place, reading)
                        });
                let first = all.next().expect("each lookup has a candidate");
                combine(first, all.collect())
            };
        lookups
            .iter()
            .zip(candidates)
            .zip(readings)
            .map(one_reading)
            .collect()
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
        if let Some(key) = keys.find(|key| is_unreserved_ownership_tag(key)) {
            return Err(FailureKind::Refused.because(format!(
                "the controller of {resource} uses {key:?} as an ownership tag, so lbsteward does not change that tag"
            )));
        }
        self.remove_tags(resource, diff).await?;
        self.set_tags(resource, diff).await?;
        Ok(None)
    }

    async fn survey(&self, progress: Progress<'_>) -> Result<Vec<ClusterResource>, Failure> {
        self.cluster_resources(progress).await
    }

    async fn identity(&self) -> Account {
        let request = aws_sdk_sts::Client::new(&self.config)
            .get_caller_identity()
            .send();
        let caller = self
            .caller
            .call("sts:GetCallerIdentity", "the account", request)
            .await;
        let ids = self.cluster_ids().await.ok();
        Account {
            id: caller.ok().and_then(|it| it.account),
            region: self.config.region().map(ToString::to_string),
            resource_group: None,
            cluster_id: ids.map(|it| Vec::from_iter(it).join(", ")),
        }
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
