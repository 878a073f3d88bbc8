//! Compares two descriptions of a load balancer's listeners, and finds the ports and sources that
//! only the first description allows. To detect drift, the cloud's state is compared with what the
//! Kubernetes object declares. To detect an edit that widens access, the new declaration is
//! compared with the old one.

use std::fmt;

use super::{
    listener::{Access, Encryption, Listener},
    sources::{EVERY_IPV4, Origin, Ranges, Source, abbreviated_list},
};
use crate::api::TlsVersion;

/// A port, or some sources on a port, that one [`Access`] allows and another does not.
#[derive(Debug, Clone, PartialEq)]
pub struct ExcessAccess {
    pub port: i32,
    /// The additional sources, or `None` if the other [`Access`] has no listener on this port.
    pub sources: Option<Vec<Source>>,
}

impl Access {
    /// Returns the ports and sources that are open in the cloud (`self`) although the object does
    /// not declare them.
    ///
    /// Only a source in the cloud whose origin is [`Origin::Listed`] can be drift. A source that
    /// the object allows only as [`Origin::Unintended`] does not count as declared.
    pub fn drift_from(&self, declared: &Self) -> Vec<ExcessAccess> {
        self.excess(
            declared,
            |it| it == Origin::Listed,
            |it| it != Origin::Unintended,
        )
    }

    /// Returns the ports and sources that this declaration allows and `before` does not.
    pub fn added_to(&self, before: &Self) -> Vec<ExcessAccess> {
        self.excess(before, |_| true, |_| true)
    }

    /// Whether this declaration is less secure than `before`: it allows more ports or sources,
    /// accepts weaker encryption, or turns off a setting such as access logs.
    pub fn is_weaker_than(&self, before: &Self) -> bool {
        // A listener that passes traffic through, or only redirects, ranks as the strongest. Plain
        // HTTP is `None`, which ranks below every TLS version.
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
        let is_turned_off = |(setting, was): (_, &Result<bool, _>)| {
            *was == Ok(true) && self.settings.get(setting) == Some(&Ok(false))
        };
        !self.added_to(before).is_empty()
            || self.listeners.iter().any(is_weaker)
            || before.settings.iter().any(is_turned_off)
    }

    /// Whether a listener on this port limits its sources, that is, does not list `0.0.0.0/0`.
    pub fn restricts(&self, port: i32) -> bool {
        let mut same = self.listeners.iter().filter(|it| it.port == port);
        same.any(|it| {
            !it.sources
                .entries()
                .any(|it| *it == (Origin::Listed, Source::Range(EVERY_IPV4)))
        })
    }

    /// Returns the ports and sources that `self` allows and `other` does not.
    /// `counts` selects, by origin, the sources of `self` that are compared. `allows` selects the
    /// sources of `other` that they are compared with. The ports in `other.others_ports` are
    /// skipped, because other Ingresses of the group declare them.
    fn excess(
        &self,
        other: &Self,
        counts: fn(Origin) -> bool,
        allows: fn(Origin) -> bool,
    ) -> Vec<ExcessAccess> {
        // Returns the listener's sources that `other` does not allow, or `None` if `other` has no
        // listener on that port for the IP protocol `transport`.
        let extra_sources = |listener: &Listener, transport| {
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
            let excesses = transports.map(|it| ExcessAccess {
                port: listener.port,
                sources: extra_sources(listener, it),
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

impl fmt::Display for ExcessAccess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.sources {
            None => write!(f, "port {}", self.port),
            Some(sources) => write!(f, "{} on port {}", abbreviated_list(sources), self.port),
        }
    }
}
