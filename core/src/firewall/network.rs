//! The VPC of an NLB that has no security group, and which of its addresses are the cluster's own.

use ipnet::IpNet;

use crate::access::{Ranges, Source};

#[derive(Debug, Clone, Default)]
pub struct Network {
    pub ranges: Ranges,
    pub subnets: Vec<Subnet>,
}

#[derive(Debug, Clone)]
pub struct Subnet {
    pub id: String,
    pub ranges: Vec<IpNet>,
    /// It carries this cluster's tag.
    pub is_clusters: bool,
}

pub(super) fn overlap(one: &IpNet, other: &IpNet) -> bool {
    one.contains(other) || other.contains(one)
}

impl Network {
    /// Returns the ranges of the subnets with these ids.
    pub(super) fn ranges_of(&self, ids: &[String]) -> impl Iterator<Item = IpNet> {
        let chosen = self.subnets.iter().filter(|it| ids.contains(&it.id));
        chosen.flat_map(|it| it.ranges.iter().copied())
    }

    /// Whether a rule for this range serves the cluster itself, such as a health check from the NLB's `subnets`.
    /// Only the addresses decide, because anyone can write a description. The clients of a public NLB come from outside the
    /// VPC. Those of an internal one may be in any subnet that is not the cluster's.
    pub(super) fn is_clusters(&self, range: IpNet, subnets: &[String], is_public: bool) -> bool {
        let is_foreign = |it: &&Subnet| !it.is_clusters && !subnets.contains(&it.id);
        let foreign = self.subnets.iter().filter(is_foreign);
        let mut foreign = foreign.flat_map(|it| &it.ranges);
        self.ranges.contain(&Source::Range(range)) == Some(true)
            && (is_public || !foreign.any(|it| overlap(it, &range)))
    }
}
