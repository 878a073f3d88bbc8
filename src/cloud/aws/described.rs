//! The intermediate types for reading an AWS load balancer. A `BalancerDescription` is what AWS
//! returned for a load balancer. Once that load balancer is proven to belong to the Service,
//! Ingress or Gateway, a `ProvenBalancer` collects the results of the remaining calls.

use std::{collections::BTreeSet, sync::Arc};

use k8s_openapi::jiff::Timestamp;
use lbsteward_core::{
    api::Scope,
    cloud::{CloudResource, Failure, ListedListener, Listing, LoadBalancer, Lookup, State},
    firewall::CloudAnswer,
    string_map::StringMap,
};

use super::call::BatchResults;

// The values of `CloudResource::kind` on AWS.
pub const LOAD_BALANCER: &str = "load balancer";
pub const LISTENER: &str = "listener";
pub const RULE: &str = "rule";
pub const TARGET_GROUP: &str = "target group";
pub const SECURITY_GROUP: &str = "security group";

/// The type of an AWS load balancer.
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

/// A load balancer as AWS describes it, before its ownership has been checked.
#[derive(Debug, Clone)]
pub struct BalancerDescription {
    pub name: String,
    pub dns_name: String,
    pub kind: BalancerKind,
    pub vpc: Option<String>,
    pub created: Option<Timestamp>,
    pub scope: Scope,
    pub state: State,
    /// Each port, with the ID to query for the health of its targets. For a Classic load balancer,
    /// that ID is its own name. Empty for an NLB or ALB, whose target groups are read later.
    pub backends: Vec<(i32, String)>,
    pub security_groups: Vec<String>,
    pub has_ipv6: bool,
    /// The ids of an NLB's or an ALB's subnets.
    pub subnets: Vec<String>,
    /// The listeners of a Classic load balancer. The description of an NLB or ALB contains none.
    pub listeners: Vec<ListedListener>,
    /// The load balancer's own ID and tags.
    pub itself: CloudResource,
}

impl BalancerDescription {
    /// Whether this is an NLB without a security group. The security groups of its targets then
    /// decide who can connect.
    pub fn is_filtered_by_targets(&self) -> bool {
        self.kind == BalancerKind::Nlb && self.security_groups.is_empty()
    }

    /// Whether this is an internal load balancer with IPv6. Its IPv6 addresses are public, so only
    /// the attribute `ipv6.deny_all_igw_traffic` blocks traffic from the internet.
    pub fn is_internal_with_ipv6(&self) -> bool {
        self.scope == Scope::Internal && self.has_ipv6
    }
}

/// The VPCs of the cluster's Nodes. There are none if no Node is an EC2 instance, as on Fargate.
pub struct Vpcs(pub BTreeSet<String>);

impl Vpcs {
    /// Whether a resource in `vpc` may be the cluster's. Also true if the resource's VPC or the
    /// cluster's VPCs are unknown.
    pub fn may_contain(&self, vpc: Option<&String>) -> bool {
        self.0.is_empty() || vpc.is_none_or(|it| self.0.contains(it))
    }
}

/// A load balancer that is proven to belong to the looked-up object, and whose details are still
/// being read.
pub struct ProvenBalancer<'a> {
    /// Describes the Service, Ingress or Gateway that the load balancer belongs to.
    pub lookup: &'a Lookup,
    pub described: &'a BalancerDescription,
    /// The listeners, rules and target groups that an earlier read has cached, if any. Always
    /// `None` if the object has several candidate load balancers, because the cached listing could
    /// then belong to a different candidate.
    pub known_parts: Option<Arc<Listing>>,
    /// The listing so far, from `known_parts` or from the calls of this read.
    pub listing: Listing,
    /// If the listeners could not be listed, the reason.
    pub unlisted: Option<Arc<str>>,
    /// The result that is being filled in.
    pub balancer: &'a mut LoadBalancer,
}

impl ProvenBalancer<'_> {
    /// Records the failure of a call that is not needed for tags, and returns the failure's
    /// message. After a temporary failure, the load balancer is read again soon.
    pub fn note_failure(&mut self, failure: &Failure) -> Arc<str> {
        self.listing.is_interrupted |= failure.kind.is_transient();
        failure.message.as_str().into()
    }

    /// Returns one result of a batched call, or the reason why it is unknown. A failure is recorded
    /// with `note_failure`. An `answer` of `None` means that the resource no longer exists, and
    /// `what` names the resource in that message.
    pub fn known<'a, T>(
        &mut self,
        answer: Option<&'a Result<T, Failure>>,
        what: &str,
    ) -> CloudAnswer<&'a T> {
        let answer = answer.ok_or_else(|| format!("AWS no longer has {what}"))?;
        answer.as_ref().map_err(|it| self.note_failure(it))
    }

    /// Adds a resource, such as a listener, to the result, with the same `sharing` as the load
    /// balancer itself. If an Ingress group shares the load balancer, the resource therefore gets
    /// the tags of every member too.
    pub fn add_common(&mut self, kind: &'static str, id: String, tags: StringMap) {
        let sharing = self.balancer.resources[0].sharing;
        self.balancer.resources.push(CloudResource {
            sharing,
            ..CloudResource::exclusive(kind, id, tags)
        });
    }
}

/// Adds the tags from a separate call to each description. Drops a load balancer that was deleted
/// between the two calls.
pub fn with_tags(
    described: BatchResults<BalancerDescription>,
    mut tags: BatchResults<StringMap>,
) -> BatchResults<BalancerDescription> {
    let join = |(name, described): (String, Result<BalancerDescription, Failure>)| {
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

/// Returns the IDs of the load balancers that were described successfully.
pub fn ids(described: &BatchResults<BalancerDescription>) -> BTreeSet<String> {
    let found = described.values().flatten();
    found.map(|described| described.itself.id.clone()).collect()
}

/// Collects key-value pairs into a map. It takes plain pairs because each of the three SDK crates
/// has its own `Tag` type.
pub fn pairs<'a>(tags: impl Iterator<Item = (Option<&'a str>, Option<&'a str>)>) -> StringMap {
    tags.filter_map(|(key, value)| Some((key?.to_owned(), value.unwrap_or_default().to_owned())))
        .collect()
}

/// Whether an ID belongs to the ELBv2 API, which uses ARNs. The Classic API uses names, which
/// cannot contain a colon.
pub fn is_elbv2(id: &str) -> bool {
    id.starts_with("arn:")
}
