//! The data that EC2 reports about security groups: their inbound rules, the prefix lists that
//! those rules refer to, and the NLB targets that the groups protect. lbsteward computes from this
//! data who can connect to a load balancer.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
    sync::Arc,
};

use ipnet::IpNet;

use crate::access::Protocol;

/// A value that was read from the cloud, or the reason why it could not be read.
pub type CloudAnswer<T> = Result<T, Arc<str>>;

/// The security groups and prefix lists that were read for one batch of load balancers, by ID.
#[derive(Debug, Default)]
pub struct Firewall {
    pub groups: BTreeMap<String, CloudAnswer<Group>>,
    pub prefix_lists: BTreeMap<String, CloudAnswer<Vec<IpNet>>>,
}

/// A security group.
#[derive(Debug, Clone, Default)]
pub struct Group {
    /// The identifiers by which a Kubernetes object can refer to the group: its ID, its name and
    /// its `Name` tag.
    pub names: BTreeSet<String>,
    /// Whether the group has this cluster's ownership tag.
    pub belongs_to_cluster: bool,
    pub rules: Vec<Rule>,
}

/// An inbound rule of a security group.
#[derive(Debug, Clone)]
pub struct Rule {
    pub traffic: Traffic,
    pub peer: Peer,
}

/// The protocol and ports that a rule allows.
#[derive(Debug, Clone, PartialEq)]
pub enum Traffic {
    All,
    Ports(Protocol, RangeInclusive<i32>),
    /// A protocol that no listener uses, such as ICMP.
    Unrelated,
}

/// The source that a rule allows.
#[derive(Debug, Clone)]
pub enum Peer {
    Range(IpNet),
    /// A range that the cloud controller added for a Service's clients, according to the rule's
    /// description.
    ClientRange(IpNet),
    PrefixList(String),
    Group(String),
    /// Text that AWS reported as a range, but that is not a valid CIDR.
    Unreadable(String),
}

/// A port on an NLB's targets, with one of the security groups that protect it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    /// The ID of the security group.
    pub group: Box<str>,
    pub port: i32,
    /// Whether the NLB connects to the target over IPv6.
    pub is_ipv6: bool,
    /// Whether the target sees the client's IP address (`preserve_client_ip.enabled=true`).
    pub preserves_client_ip: bool,
}

/// The targets of one listener.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Targets {
    pub known: Box<[Target]>,
    /// The reason why `known` may be incomplete, if there is one.
    pub doubt: Option<Arc<str>>,
}

impl Traffic {
    /// Converts the protocol and ports of a rule, as EC2 reports them. EC2 ignores the ports for
    /// every protocol except TCP, UDP and ICMP, so a rule for SCTP (132) covers all ports.
    pub fn of_rule(protocol: &str, from: Option<i32>, to: Option<i32>) -> Self {
        let ports = from.unwrap_or(0)..=to.filter(|it| *it >= 0).unwrap_or(i32::MAX);
        match protocol.to_ascii_lowercase().as_str() {
            "-1" => Self::All,
            "tcp" | "6" => Self::Ports(Protocol::Tcp, ports),
            "udp" | "17" => Self::Ports(Protocol::Udp, ports),
            "132" => Self::Ports(Protocol::Sctp, 0..=i32::MAX),
            _ => Self::Unrelated,
        }
    }

    pub(super) fn covers(&self, listener: Protocol, port: i32) -> bool {
        match self {
            Self::All => true,
            Self::Ports(protocol, ports) => {
                listener.transports().contains(protocol) && ports.contains(&port)
            }
            Self::Unrelated => false,
        }
    }
}

impl Peer {
    /// Parses the CIDR range of a rule.
    ///
    /// The rule's description can mark the range as one for clients, but never as the cluster's own
    /// traffic, which policies ignore. So a false description cannot hide a source from a policy.
    pub fn of_range(range: &str, description: Option<&str>) -> Self {
        let is_for_clients =
            description.is_some_and(|it| it.starts_with("kubernetes.io/rule/nlb/client="));
        match range.parse::<IpNet>() {
            Ok(range) if is_for_clients => Self::ClientRange(range.trunc()),
            Ok(range) => Self::Range(range.trunc()),
            Err(_) => Self::Unreadable(range.to_owned()),
        }
    }
}

impl Firewall {
    pub(super) fn group(&self, id: &str) -> CloudAnswer<&Group> {
        match self.groups.get(id) {
            Some(group) => group.as_ref().map_err(Arc::clone),
            None => Err(format!("AWS has no security group {id}").into()),
        }
    }

    pub(super) fn prefix_list(&self, id: &str) -> CloudAnswer<&[IpNet]> {
        match self.prefix_lists.get(id) {
            Some(ranges) => ranges.as_deref().map_err(Arc::clone),
            None => Err(format!("AWS does not show the prefix list {id}").into()),
        }
    }

    /// Returns the sources that the security group `id` allows on a port. The result is empty if
    /// the group could not be read.
    pub fn peers(
        &self,
        id: &str,
        protocol: Protocol,
        port: i32,
    ) -> impl Iterator<Item = &Peer> + use<'_> {
        let rules = self.group(id).into_iter().flat_map(|it| &it.rules);
        let covering = rules.filter(move |it| it.traffic.covers(protocol, port));
        covering.map(|it| &it.peer)
    }
}
