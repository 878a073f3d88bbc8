//! Security groups, their inbound rules, and the targets that they guard.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
    sync::Arc,
};

use ipnet::IpNet;

use crate::access::Protocol;

/// Holds an answer of the cloud, or says why there is none.
pub type Known<T> = Result<T, Arc<str>>;

/// The security groups and prefix lists of one batch of load balancers, each by its id.
#[derive(Debug, Default)]
pub struct Firewall {
    pub groups: BTreeMap<String, Known<Group>>,
    pub prefix_lists: BTreeMap<String, Known<Vec<IpNet>>>,
}

#[derive(Debug, Clone, Default)]
pub struct Group {
    /// An object can name the group by each of these: its id, its name and its `Name` tag.
    pub names: BTreeSet<String>,
    /// It carries this cluster's ownership tag.
    pub is_clusters: bool,
    pub rules: Vec<Rule>,
}

#[derive(Debug, Clone)]
pub struct Rule {
    pub traffic: Traffic,
    pub peer: Peer,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Traffic {
    All,
    Ports(Protocol, RangeInclusive<i32>),
    /// No listener takes this protocol. ICMP is an example.
    Unrelated,
}

#[derive(Debug, Clone)]
pub enum Peer {
    Range(IpNet),
    /// The cloud controller has described the rule as one for a Service's clients.
    ClientRange(IpNet),
    PrefixList(String),
    Group(String),
    /// The cloud gave this text for a range.
    Unreadable(String),
}

/// One security group in front of one port of an NLB's targets.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub group: Box<str>,
    pub port: i32,
    /// The NLB connects to the target over IPv6.
    pub is_ipv6: bool,
    /// The target group has `preserve_client_ip.enabled=true`.
    pub sees_clients: bool,
}

/// The targets of one listener.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Targets {
    pub known: Box<[Target]>,
    /// Why there may be others.
    pub doubt: Option<Arc<str>>,
}

impl Traffic {
    /// Takes a rule's fields as EC2 gives them. EC2 ignores the ports of every protocol but TCP, UDP and ICMP.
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
    /// The description decides only that a range is not the cluster's own, so it can hide nothing.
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
    pub(super) fn group(&self, id: &str) -> Known<&Group> {
        match self.groups.get(id) {
            Some(group) => group.as_ref().map_err(Arc::clone),
            None => Err(format!("AWS has no security group {id}").into()),
        }
    }

    pub(super) fn prefix_list(&self, id: &str) -> Known<&[IpNet]> {
        match self.prefix_lists.get(id) {
            Some(ranges) => ranges.as_deref().map_err(Arc::clone),
            None => Err(format!("AWS does not show the prefix list {id}").into()),
        }
    }

    /// Returns the peers that one group lets in on a port.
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
