//! A load balancer on its way from a description to a reading.

use std::{collections::BTreeSet, sync::Arc};

use k8s_openapi::jiff::Timestamp;
use lbsteward_core::{
    api::Scope,
    cloud::{CloudResource, Failure, LoadBalancer, Lookup, Part, State},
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
    pub itself: CloudResource,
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
    pub known_parts: Option<Arc<[Part]>>,
    pub balancer: &'a mut LoadBalancer,
}

impl Proven<'_> {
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
