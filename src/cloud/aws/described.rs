//! A load balancer on its way from a description to a reading.

use std::{collections::BTreeSet, sync::Arc};

use k8s_openapi::jiff::Timestamp;
use lbsteward_core::{
    api::Scope,
    cloud::{CloudResource, Failure, ListedListener, Listing, LoadBalancer, Lookup, State},
    firewall::Known,
    string_map::StringMap,
};

use super::call::Answers;

pub const LOAD_BALANCER: &str = "load balancer";
pub const LISTENER: &str = "listener";
pub const RULE: &str = "rule";
pub const TARGET_GROUP: &str = "target group";
pub const SECURITY_GROUP: &str = "security group";

#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
pub enum BalancerKind {
    Classic,
    #[strum(to_string = "NLB")]
    Nlb,
    #[strum(to_string = "ALB")]
    Alb,
}

pub fn timestamp(time: Option<&aws_smithy_types::DateTime>) -> Option<Timestamp> {
    Timestamp::from_second(time?.secs()).ok()
}

/// A load balancer as described, before anything is proven about it.
#[derive(Debug, Clone)]
pub struct Described {
    pub name: String,
    pub dns_name: String,
    pub kind: BalancerKind,
    pub vpc: Option<String>,
    pub created: Option<Timestamp>,
    pub scope: Scope,
    pub state: State,
    pub backends: Vec<(i32, String)>,
    pub security_groups: Vec<String>,
    pub has_ipv6: bool,
    /// The ids of an NLB's or an ALB's subnets.
    pub subnets: Vec<String>,
    /// Only a Classic load balancer's description has them.
    pub listeners: Vec<ListedListener>,
    pub itself: CloudResource,
}

impl Described {
    pub fn is_filtered_by_targets(&self) -> bool {
        self.kind == BalancerKind::Nlb && self.security_groups.is_empty()
    }

    /// IPv6 addresses are public, so only an attribute keeps the internet from such a load balancer.
    pub fn is_internal_with_ipv6(&self) -> bool {
        self.scope == Scope::Internal && self.has_ipv6
    }
}

/// The VPCs of the cluster's Nodes. There are none if no Node is an EC2 instance, as on Fargate.
pub struct Vpcs(pub BTreeSet<String>);

impl Vpcs {
    /// Whether a resource in this VPC may be the cluster's.
    pub fn hold(&self, vpc: Option<&String>) -> bool {
        self.0.is_empty() || vpc.is_none_or(|it| self.0.contains(it))
    }
}

/// A proven load balancer whose other parts are still to be read.
pub struct Proven<'a> {
    pub lookup: &'a Lookup,
    pub described: &'a Described,
    /// The lookup's, if they are this load balancer's.
    pub known_parts: Option<Arc<Listing>>,
    /// What is known so far, from that or from this reading's calls.
    pub listing: Listing,
    /// Why its listeners are not known.
    pub unlisted: Option<Arc<str>>,
    pub balancer: &'a mut LoadBalancer,
}

impl Proven<'_> {
    /// Takes note of a failed call that tags do not need, and returns why its answer is unknown.
    pub fn doubt(&mut self, failure: &Failure) -> Arc<str> {
        self.listing.is_interrupted |= failure.kind.is_passing();
        failure.message.as_str().into()
    }

    /// Does the same for one answer of a batched call, which was about `what`.
    pub fn known<'a, T>(
        &mut self,
        answer: Option<&'a Result<T, Failure>>,
        what: &str,
    ) -> Known<&'a T> {
        let answer = answer.ok_or_else(|| format!("AWS no longer has {what}"))?;
        answer.as_ref().map_err(|it| self.doubt(it))
    }

    /// Adds a part that has the tags of every frontend on the load balancer.
    pub fn add_common(&mut self, kind: &'static str, id: String, tags: StringMap) {
        let sharing = self.balancer.resources[0].sharing;
        self.balancer.resources.push(CloudResource {
            sharing,
            ..CloudResource::exclusive(kind, id, tags)
        });
    }
}

/// Joins descriptions with the tags that a second call gave for them.
pub fn with_tags(
    described: Answers<Described>,
    mut tags: Answers<StringMap>,
) -> Answers<Described> {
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

pub fn ids(described: &Answers<Described>) -> BTreeSet<String> {
    let found = described.values().flatten();
    found.map(|described| described.itself.id.clone()).collect()
}

/// The three SDKs each have a `Tag` type of their own.
pub fn pairs<'a>(tags: impl Iterator<Item = (Option<&'a str>, Option<&'a str>)>) -> StringMap {
    tags.filter_map(|(key, value)| Some((key?.to_owned(), value.unwrap_or_default().to_owned())))
        .collect()
}

/// The Classic API goes by names, which have no colon.
pub fn is_elbv2(id: &str) -> bool {
    id.starts_with("arn:")
}
