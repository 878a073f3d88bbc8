//! The sources of one listener, by the load balancer's own security groups or by those of its targets.

use std::{collections::BTreeSet, sync::Arc};

use ipnet::IpNet;

use super::{
    network::{Network, overlap},
    rules::{Firewall, Known, Peer, Target, Targets},
};
use crate::access::{EVERY_IPV4, EVERY_IPV6, Origin, Protocol, Ranges, Source, Sources};

/// The facts about one load balancer that hold for all its listeners.
pub struct Entrance<'a> {
    pub firewall: &'a Firewall,
    /// The security groups and prefix lists that its object names.
    pub named: &'a BTreeSet<String>,
    pub has_ipv6: bool,
    pub is_public: bool,
    /// The ids of its subnets.
    pub subnets: &'a [String],
}

#[derive(Debug, Clone, PartialEq)]
pub struct Reach {
    /// These are certain to get in.
    pub sources: Sources,
    /// Why others may get in too.
    pub doubt: Option<Arc<str>>,
}

/// A [`Reach`] while it is being gathered. It keeps the first doubt.
#[derive(Default)]
struct Tally {
    sources: Vec<(Origin, Source)>,
    doubt: Option<Arc<str>>,
}

impl Tally {
    fn known<T>(&mut self, answer: Known<T>) -> Option<T> {
        answer.map_err(|why| self.doubt(why)).ok()
    }

    fn doubt(&mut self, why: impl Into<Arc<str>>) {
        self.doubt.get_or_insert_with(|| why.into());
    }

    fn reach(self) -> Reach {
        Reach {
            sources: self.sources.into_iter().collect(),
            doubt: self.doubt,
        }
    }
}

fn is_ipv6(range: &IpNet) -> bool {
    matches!(range, IpNet::V6(_))
}

impl Entrance<'_> {
    /// Returns who gets through the load balancer's own security groups.
    pub fn through_groups(&self, groups: &[String], protocol: Protocol, port: i32) -> Reach {
        let mut tally = Tally::default();
        if groups.is_empty() {
            tally.doubt("AWS shows no security group for the load balancer");
        }
        for id in BTreeSet::from_iter(groups) {
            let Some(group) = tally.known(self.firewall.group(id)) else {
                continue;
            };
            let is_named = !group.names.is_disjoint(self.named);
            for peer in self.firewall.peers(id, protocol, port) {
                let origin = self.origin(peer, is_named);
                if let Peer::Group(other) = peer {
                    // A group of another account cannot be read, and is not the cluster's.
                    let origin = match self.firewall.groups.get(other) {
                        Some(Ok(it)) if it.is_clusters => Ok(Origin::Cluster),
                        Some(Err(why)) if !is_named => Err(why.clone()),
                        _ => Ok(origin),
                    };
                    let source = tally
                        .known(origin)
                        .map(|it| (it, Source::Group(other.as_str().into())));
                    tally.sources.extend(source);
                }
                let ranges = self.ranges(peer, &mut tally);
                let usable = ranges.iter().filter(|it| self.has_ipv6 || !is_ipv6(it));
                (tally.sources).extend(usable.map(|it| (origin, Source::Range(*it))));
            }
        }
        tally.reach()
    }

    /// Returns who gets through an NLB that has no security group, to at least one of its targets.
    pub fn through_targets(
        &self,
        targets: &Targets,
        network: Known<&Network>,
        protocol: Protocol,
    ) -> Reach {
        let mut tally = Tally {
            doubt: targets.doubt.clone(),
            ..Tally::default()
        };
        if targets.known.is_empty() {
            tally.doubt("the NLB has no security group, and no target whose groups would decide");
        }
        if let Some(network) = tally.known(network) {
            for target in &targets.known {
                self.through_target(target, network, protocol, &mut tally);
            }
        }
        tally.reach()
    }

    /// A rule that names another security group lets nobody in here, because an NLB does not pass on a client's groups.
    fn through_target(
        &self,
        target: &Target,
        network: &Network,
        protocol: Protocol,
        tally: &mut Tally,
    ) {
        tally.known(self.firewall.group(&target.group));
        let mut admitted = Vec::new();
        for peer in self.firewall.peers(&target.group, protocol, target.port) {
            for &range in self.ranges(peer, tally) {
                if is_ipv6(&range) != target.is_ipv6 {
                    continue;
                }
                admitted.push(range);
                let is_clusters = matches!(peer, Peer::Range(_))
                    && network.is_clusters(range, self.subnets, self.is_public);
                // The object's annotation attaches no group to a target, so only a prefix list counts as named.
                let origin = match is_clusters {
                    true => Origin::Cluster,
                    false => self.origin(peer, false),
                };
                if target.sees_clients && (self.has_ipv6 || !target.is_ipv6) {
                    tally.sources.push((origin, Source::Range(range)));
                }
            }
        }

        // A client of the other IP family always arrives with the NLB's address.
        let families = [EVERY_IPV4]
            .into_iter()
            .chain(self.has_ipv6.then_some(EVERY_IPV6));
        let hidden = families.filter(|it| !target.sees_clients || is_ipv6(it) != target.is_ipv6);
        let hidden = Vec::from_iter(hidden.map(|it| (Origin::Listed, Source::Range(it))));
        if hidden.is_empty() {
            return;
        }
        let admitted = Ranges::from_iter(admitted);
        let own = network.ranges_of(self.subnets);
        let own = Vec::from_iter(own.filter(|it| is_ipv6(it) == target.is_ipv6));
        let is_admitted = |it: &IpNet| admitted.contain(&Source::Range(*it)) == Some(true);
        let is_partly_admitted = |it: &IpNet| admitted.iter().any(|range| overlap(&range, it));
        if own.iter().any(is_admitted) {
            tally.sources.extend(hidden);
        } else if own.is_empty() {
            tally.doubt("AWS does not show the ranges of the NLB's subnets");
        } else if own.iter().any(is_partly_admitted) {
            tally.doubt(format!(
                "the targets see only the NLB's address, and {} lets in a part of the NLB's subnet",
                target.group
            ));
        }
    }

    fn origin(&self, peer: &Peer, is_in_named_group: bool) -> Origin {
        let is_named_list = matches!(peer, Peer::PrefixList(id) if self.named.contains(id));
        match is_in_named_group || is_named_list {
            true => Origin::Named,
            false => Origin::Listed,
        }
    }

    fn ranges<'a>(&'a self, peer: &'a Peer, tally: &mut Tally) -> &'a [IpNet] {
        match peer {
            Peer::Range(range) | Peer::ClientRange(range) => std::slice::from_ref(range),
            Peer::PrefixList(id) => tally
                .known(self.firewall.prefix_list(id))
                .unwrap_or_default(),
            Peer::Group(_) => &[],
            Peer::Unreadable(text) => {
                tally.doubt(format!("a rule has the source {text:?}, which is no range"));
                &[]
            }
        }
    }
}
