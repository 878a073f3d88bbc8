//! Computes the sources that can connect to one listener of an AWS load balancer. Normally the load
//! balancer's own security groups determine them. For an NLB that has no security group, the
//! security groups of its targets do.

use std::{collections::BTreeSet, sync::Arc};

use ipnet::IpNet;

use super::{
    network::{Network, overlap},
    rules::{CloudAnswer, Firewall, Peer, Target, Targets},
};
use crate::access::{EVERY_IPV4, EVERY_IPV6, Origin, Protocol, Ranges, Source, Sources};

/// The firewall data and network settings that apply to all listeners of one load balancer.
pub struct FirewallContext<'a> {
    pub firewall: &'a Firewall,
    /// The security groups and prefix lists that the load balancer's Kubernetes object specifies.
    pub named: &'a BTreeSet<String>,
    /// Whether the load balancer accepts IPv6 clients.
    pub has_ipv6: bool,
    pub is_public: bool,
    /// The IDs of the load balancer's subnets.
    pub subnets: &'a [String],
}

/// The sources that the security groups allow to connect to one listener.
#[derive(Debug, Clone, PartialEq)]
pub struct AllowedSources {
    /// The sources that can certainly connect.
    pub sources: Sources,
    /// The reason why other sources may be able to connect too, if there is one.
    pub doubt: Option<Arc<str>>,
}

/// Collects sources into an [`AllowedSources`]. If the result is uncertain for several reasons,
/// only the first reason is kept.
#[derive(Default)]
struct SourceCollector {
    sources: Vec<(Origin, Source)>,
    doubt: Option<Arc<str>>,
}

impl SourceCollector {
    /// Returns the value in `answer`, or records its error as a reason for doubt.
    fn known<T>(&mut self, answer: CloudAnswer<T>) -> Option<T> {
        answer.map_err(|why| self.doubt(why)).ok()
    }

    fn doubt(&mut self, why: impl Into<Arc<str>>) {
        self.doubt.get_or_insert_with(|| why.into());
    }

    fn finish(self) -> AllowedSources {
        AllowedSources {
            sources: self.sources.into_iter().collect(),
            doubt: self.doubt,
        }
    }
}

fn is_ipv6(range: &IpNet) -> bool {
    matches!(range, IpNet::V6(_))
}

impl FirewallContext<'_> {
    /// Returns the sources that the load balancer's own security groups allow on a port.
    pub fn through_groups(
        &self,
        groups: &[String],
        protocol: Protocol,
        port: i32,
    ) -> AllowedSources {
        let mut collector = SourceCollector::default();
        if groups.is_empty() {
            collector.doubt("AWS shows no security group for the load balancer");
        }
        for id in BTreeSet::from_iter(groups) {
            let Some(group) = collector.known(self.firewall.group(id)) else {
                continue;
            };
            let is_named = !group.names.is_disjoint(self.named);
            for peer in self.firewall.peers(id, protocol, port) {
                let origin = self.origin(peer, is_named);
                if let Peer::Group(other) = peer {
                    // The rule's source is the security group `other`. If reading `other` failed,
                    // it may or may not belong to the cluster. That is a reason for doubt, unless
                    // the rule is in a group that the object specifies. A group of another AWS
                    // account is absent from `firewall.groups`, and is never the cluster's.
                    let origin = match self.firewall.groups.get(other) {
                        Some(Ok(it)) if it.belongs_to_cluster => Ok(Origin::Cluster),
                        Some(Err(why)) if !is_named => Err(why.clone()),
                        _ => Ok(origin),
                    };
                    let source = collector
                        .known(origin)
                        .map(|it| (it, Source::Group(other.as_str().into())));
                    collector.sources.extend(source);
                }
                let ranges = self.ranges(peer, &mut collector);
                let usable = ranges.iter().filter(|it| self.has_ipv6 || !is_ipv6(it));
                (collector.sources).extend(usable.map(|it| (origin, Source::Range(*it))));
            }
        }
        collector.finish()
    }

    /// Returns the sources that can reach at least one target of an NLB that has no security group.
    pub fn through_targets(
        &self,
        targets: &Targets,
        network: CloudAnswer<&Network>,
        protocol: Protocol,
    ) -> AllowedSources {
        let mut collector = SourceCollector {
            doubt: targets.doubt.clone(),
            ..SourceCollector::default()
        };
        if targets.known.is_empty() {
            collector.doubt("the NLB has no security group, and no target whose security groups could be checked");
        }
        if let Some(network) = collector.known(network) {
            for target in &targets.known {
                self.through_target(target, network, protocol, &mut collector);
            }
        }
        collector.finish()
    }

    /// Adds the sources that can reach one target to `collector`.
    ///
    /// A rule whose source is another security group allows no client here, because the target
    /// cannot see a client's security groups through an NLB.
    fn through_target(
        &self,
        target: &Target,
        network: &Network,
        protocol: Protocol,
        collector: &mut SourceCollector,
    ) {
        // This records a doubt if the target's security group could not be read.
        collector.known(self.firewall.group(&target.group));
        let mut admitted = Vec::new();
        for peer in self.firewall.peers(&target.group, protocol, target.port) {
            for &range in self.ranges(peer, collector) {
                if is_ipv6(&range) != target.is_ipv6 {
                    continue;
                }
                admitted.push(range);
                // A `ClientRange` or a prefix list never counts as the cluster's own traffic.
                let belongs_to_cluster = matches!(peer, Peer::Range(_))
                    && network.belongs_to_cluster(range, self.subnets, self.is_public);
                // An object specifies security groups for its load balancer, not for the targets.
                // So only a prefix list can have the origin `Named` here.
                let origin = match belongs_to_cluster {
                    true => Origin::Cluster,
                    false => self.origin(peer, false),
                };
                if target.preserves_client_ip && (self.has_ipv6 || !target.is_ipv6) {
                    collector.sources.push((origin, Source::Range(range)));
                }
            }
        }

        // `hidden` holds the clients for which the target sees the NLB's address instead of the
        // client's. If client IPs are not preserved, that applies to every client. Otherwise it
        // applies to those whose IP family differs from the target's. All hidden clients can
        // connect if the rules allow one of the NLB's subnets as a whole.
        let families = [EVERY_IPV4]
            .into_iter()
            .chain(self.has_ipv6.then_some(EVERY_IPV6));
        let hidden =
            families.filter(|it| !target.preserves_client_ip || is_ipv6(it) != target.is_ipv6);
        let hidden = Vec::from_iter(hidden.map(|it| (Origin::Listed, Source::Range(it))));
        if hidden.is_empty() {
            return;
        }
        let admitted = Ranges::from_iter(admitted);
        let nlb_ranges = network.ranges_of(self.subnets);
        let nlb_ranges = Vec::from_iter(nlb_ranges.filter(|it| is_ipv6(it) == target.is_ipv6));
        let is_admitted = |it: &IpNet| admitted.contain(&Source::Range(*it)) == Some(true);
        let is_partly_admitted = |it: &IpNet| admitted.iter().any(|range| overlap(&range, it));
        if nlb_ranges.iter().any(is_admitted) {
            collector.sources.extend(hidden);
        } else if nlb_ranges.is_empty() {
            collector.doubt("AWS does not show the ranges of the NLB's subnets");
        } else if nlb_ranges.iter().any(is_partly_admitted) {
            collector.doubt(format!(
                "the targets see only the NLB's address, and {} allows only some addresses of the NLB's subnet",
                target.group
            ));
        }
    }

    /// Returns `Named` if the Kubernetes object specifies either the security group that contains
    /// the rule, or the prefix list that the rule allows. Returns `Listed` otherwise.
    fn origin(&self, peer: &Peer, is_in_named_group: bool) -> Origin {
        let is_named_list = matches!(peer, Peer::PrefixList(id) if self.named.contains(id));
        match is_in_named_group || is_named_list {
            true => Origin::Named,
            false => Origin::Listed,
        }
    }

    /// Returns the CIDR ranges of a rule's source. If they are unknown, records why in `collector`.
    fn ranges<'a>(&'a self, peer: &'a Peer, collector: &mut SourceCollector) -> &'a [IpNet] {
        match peer {
            Peer::Range(range) | Peer::ClientRange(range) => std::slice::from_ref(range),
            Peer::PrefixList(id) => collector
                .known(self.firewall.prefix_list(id))
                .unwrap_or_default(),
            Peer::Group(_) => &[],
            Peer::Unreadable(text) => {
                collector.doubt(format!(
                    "a rule has the source {text:?}, which is not a CIDR range"
                ));
                &[]
            }
        }
    }
}
