//! Describes the VPC of an NLB that has no security group. The security groups of such an NLB's
//! targets contain both rules for clients and rules for the cluster's own traffic, such as health
//! checks. This file distinguishes the two by their address ranges.

use ipnet::IpNet;

use crate::access::{Ranges, Source};

/// A VPC, with its CIDR ranges and its subnets.
#[derive(Debug, Clone, Default)]
pub struct Network {
    pub ranges: Ranges,
    pub subnets: Vec<Subnet>,
}

/// A subnet of a VPC.
#[derive(Debug, Clone)]
pub struct Subnet {
    pub id: String,
    pub ranges: Vec<IpNet>,
    /// Whether the subnet has this cluster's tag.
    pub belongs_to_cluster: bool,
}

pub(super) fn overlap(one: &IpNet, other: &IpNet) -> bool {
    one.contains(other) || other.contains(one)
}

impl Network {
    /// Returns the ranges of the subnets with these IDs.
    pub(super) fn ranges_of(&self, ids: &[String]) -> impl Iterator<Item = IpNet> {
        let chosen = self.subnets.iter().filter(|it| ids.contains(&it.id));
        chosen.flat_map(|it| it.ranges.iter().copied())
    }

    /// Whether a rule for `range` serves the cluster's own traffic, such as health checks from the
    /// NLB. `subnets` holds the IDs of the NLB's subnets.
    ///
    /// For a public NLB, any range inside the VPC qualifies, because the clients are outside the
    /// VPC. An internal NLB can have clients inside the VPC. So for an internal NLB, the range must
    /// also not overlap any subnet other than the cluster's and the NLB's. The rule's description
    /// is not used as evidence, because anyone can write it.
    pub(super) fn belongs_to_cluster(
        &self,
        range: IpNet,
        subnets: &[String],
        is_public: bool,
    ) -> bool {
        let is_foreign = |it: &&Subnet| !it.belongs_to_cluster && !subnets.contains(&it.id);
        let foreign = self.subnets.iter().filter(is_foreign);
        let mut foreign = foreign.flat_map(|it| &it.ranges);
        self.ranges.contain(&Source::Range(range)) == Some(true)
            && (is_public || !foreign.any(|it| overlap(it, &range)))
    }
}
