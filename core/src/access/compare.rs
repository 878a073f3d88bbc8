//! What one load balancer lets in beyond what another description of it allows.

use std::fmt;

use super::{
    listener::{Access, Encryption, Listener},
    sources::{EVERY_IPV4, Origin, Ranges, Source, some_of},
};
use crate::api::TlsVersion;

/// One way in that a declaration lacks.
#[derive(Debug, Clone, PartialEq)]
pub struct Excess {
    pub port: i32,
    /// The sources that get in although they are not declared, or `None` if the listener itself is not declared.
    pub sources: Option<Vec<Source>>,
}

impl Access {
    /// Returns what this reading lets in that the object does not ask for.
    pub fn drift_from(&self, declared: &Self) -> Vec<Excess> {
        self.excess(
            declared,
            |it| it == Origin::Listed,
            |it| it != Origin::Unintended,
        )
    }

    /// Returns what this declaration lets in that an earlier one does not.
    pub fn added_to(&self, before: &Self) -> Vec<Excess> {
        self.excess(before, |_| true, |_| true)
    }

    /// Whether this declaration lets in more than an earlier one, accepts older TLS, or drops a setting.
    pub fn is_weaker_than(&self, before: &Self) -> bool {
        let strength = |listener: &Listener| match listener.encryption {
            Encryption::Tls(version) => Some(version),
            Encryption::PassedThrough | Encryption::Redirects => Some(TlsVersion::V1_3),
            Encryption::DefaultTls | Encryption::Unknown(_) => Some(TlsVersion::V1_0),
            Encryption::Plain => None,
        };
        let is_weaker = |now: &Listener| {
            let mut same = before.listeners.iter().filter(|it| it.port == now.port);
            same.any(|it| strength(now) < strength(it))
        };
        let is_dropped = |(setting, was): (_, &Result<bool, _>)| {
            *was == Ok(true) && self.settings.get(setting) == Some(&Ok(false))
        };
        !self.added_to(before).is_empty()
            || self.listeners.iter().any(is_weaker)
            || before.settings.iter().any(is_dropped)
    }

    /// Whether this declaration keeps anybody out on a port.
    pub fn restricts(&self, port: i32) -> bool {
        let mut same = self.listeners.iter().filter(|it| it.port == port);
        same.any(|it| {
            !it.sources
                .entries()
                .any(|it| *it == (Origin::Listed, Source::Range(EVERY_IPV4)))
        })
    }

    /// `counts` chooses the origins of `self`, and `allows` those of `other`.
    fn excess(
        &self,
        other: &Self,
        counts: fn(Origin) -> bool,
        allows: fn(Origin) -> bool,
    ) -> Vec<Excess> {
        let beyond = |listener: &Listener, transport| {
            let is_same = |it: &&Listener| {
                it.port == listener.port && it.protocol.transports().contains(transport)
            };
            let mut same = other.listeners.iter().filter(is_same).peekable();
            same.peek()?;
            let allowed = Vec::from_iter(same.flat_map(|it| it.sources.of(allows)));
            let ranges = Ranges::from_iter(allowed.iter().filter_map(|it| match it {
                Source::Range(range) => Some(*range),
                Source::Group(_) => None,
            }));
            let mut sources = listener.sources.of(counts);
            sources.retain(|it| !allowed.contains(it) && ranges.contain(it) != Some(true));
            Some(sources)
        };
        let mut found = Vec::new();
        for listener in &self.listeners {
            let transports = listener.protocol.transports().iter();
            let excesses = transports.map(|it| Excess {
                port: listener.port,
                sources: beyond(listener, it),
            });
            found.extend(excesses.filter(|it| {
                !other.others_ports.contains(&it.port)
                    && it.sources.as_ref().is_none_or(|it| !it.is_empty())
            }));
        }
        found.dedup();
        found
    }
}

impl fmt::Display for Excess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.sources {
            None => write!(f, "port {}", self.port),
            Some(sources) => write!(f, "{} on port {}", some_of(sources), self.port),
        }
    }
}
