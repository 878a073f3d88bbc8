//! The sources from which a listener accepts connections: CIDR ranges, and named sets of addresses
//! such as security groups. Each source is stored with its [`Origin`], the reason why it is
//! allowed. The origin determines whether the source counts as drift, and whether policies apply to
//! it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    net::{Ipv4Addr, Ipv6Addr},
    sync::Arc,
};

use ipnet::IpNet;

pub const EVERY_IPV4: IpNet = IpNet::new_assert(std::net::IpAddr::V4(Ipv4Addr::UNSPECIFIED), 0);
pub const EVERY_IPV6: IpNet = IpNet::new_assert(std::net::IpAddr::V6(Ipv6Addr::UNSPECIFIED), 0);

/// A set of client addresses.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Range(IpNet),
    /// The ID or name of a set of addresses, such as a security group or a prefix list.
    Group(Box<str>),
}

/// The reason why a listener allows a source.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// The source is listed in a firewall rule in the cloud, or in the Kubernetes object.
    Listed,
    /// The source comes from a security group or a prefix list that the object specifies. Such a
    /// source never counts as drift.
    Named,
    /// The object does not list the source, but the controller does not block it. Either another
    /// setting disables the source ranges, or the ranges cover only the other IP family.
    Unintended,
    /// The source is a controller's health check, or a security group or subnet of the cluster.
    /// Such a source never counts as drift or as a policy violation.
    Cluster,
}

/// The sources of one listener, each with its origin. The entries are sorted, and ranges with the
/// same origin are merged.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sources(Arc<[(Origin, Source)]>);

/// A set of IP addresses, stored as merged CIDR ranges.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ranges(Vec<IpNet>);

impl FromIterator<IpNet> for Ranges {
    fn from_iter<I: IntoIterator<Item = IpNet>>(ranges: I) -> Self {
        let ranges = Vec::from_iter(ranges.into_iter().map(|it| it.trunc()));
        Self(IpNet::aggregate(&ranges))
    }
}

impl Ranges {
    /// Returns the fewest ranges that make up the set.
    pub fn iter(&self) -> impl Iterator<Item = IpNet> + Clone {
        self.0.iter().copied()
    }

    /// Returns whether the set contains every address of `source`.
    ///
    /// The addresses of a group are unknown, so the result for a group is `None`, unless the set
    /// contains `0.0.0.0/0`.
    pub fn contain(&self, source: &Source) -> Option<bool> {
        match source {
            Source::Range(range) => Some(self.0.iter().any(|it| it.contains(range))),
            Source::Group(_) => self.0.contains(&EVERY_IPV4).then_some(true),
        }
    }
}

impl FromIterator<(Origin, Source)> for Sources {
    fn from_iter<I: IntoIterator<Item = (Origin, Source)>>(entries: I) -> Self {
        let (mut ranges, mut all) = (BTreeMap::<Origin, Vec<IpNet>>::new(), BTreeSet::new());
        for entry in entries {
            match entry {
                (origin, Source::Range(range)) => ranges.entry(origin).or_default().push(range),
                group => _ = all.insert(group),
            }
        }
        for (origin, ranges) in ranges {
            let merged = Ranges::from_iter(ranges);
            all.extend(merged.iter().map(|it| (origin, Source::Range(it))));
        }
        Self(all.into_iter().collect())
    }
}

impl Sources {
    /// Builds the sources from the CIDR ranges and the group names that an object declares.
    ///
    /// A range that cannot be parsed is stored as a group, so that its addresses count as unknown.
    pub fn declared<'a>(
        ranges: impl IntoIterator<Item = &'a str>,
        groups: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let range = |it: &str| {
            let parsed = it.trim().parse();
            (
                Origin::Listed,
                parsed.map_or_else(|_| Source::Group(it.into()), Source::Range),
            )
        };
        let group = |it: &str| (Origin::Named, Source::Group(it.into()));
        let ranges = ranges.into_iter().map(range);
        ranges.chain(groups.into_iter().map(group)).collect()
    }

    /// Returns a copy with these ranges added.
    pub fn with(&self, origin: Origin, ranges: impl IntoIterator<Item = IpNet>) -> Self {
        let added = ranges.into_iter().map(|it| (origin, Source::Range(it)));
        self.0.iter().cloned().chain(added).collect()
    }

    /// Returns a copy with `0.0.0.0/0` added, and also `::/0` if `has_ipv6` is set.
    pub fn with_everyone(&self, origin: Origin, has_ipv6: bool) -> Self {
        self.with(
            origin,
            [EVERY_IPV4]
                .into_iter()
                .chain(has_ipv6.then_some(EVERY_IPV6)),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn entries(&self) -> impl Iterator<Item = &(Origin, Source)> + Clone {
        self.0.iter()
    }

    /// Returns the sources of the chosen origins, with their ranges merged.
    pub fn of(&self, is_chosen: impl Fn(Origin) -> bool) -> Vec<Source> {
        let chosen = self.0.iter().filter(|it| is_chosen(it.0));
        let merged = Self::from_iter(chosen.map(|(_, it)| (Origin::Listed, it.clone())));
        merged.0.iter().map(|(_, it)| it.clone()).collect()
    }

    /// Returns the sources that policies check and reports show: all except the cluster's own.
    pub fn clients(&self) -> Vec<Source> {
        self.of(|it| it != Origin::Cluster)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Range(range) => range.fmt(f),
            Self::Group(name) => name.fmt(f),
        }
    }
}

/// Formats a list for a message, with at most three items: "a, b, c and 2 more".
pub fn abbreviated_list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let items = Vec::from_iter(items.into_iter().map(|it| it.to_string()));
    match items.split_at(items.len().min(3)) {
        (first, []) => first.join(", "),
        (first, rest) => format!("{} and {} more", first.join(", "), rest.len()),
    }
}
