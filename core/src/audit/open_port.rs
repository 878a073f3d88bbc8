//! Splits the rows of an audit into one entry for each listener, and works out which clients can
//! connect to each. This is what `lbsteward exposure` shows.
//!
//! The code uses only the fields in the JSON of a [`Row`], so it also works on a stored audit.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::Serialize;

use super::row::{ComplianceResult, Row, RowListener, concerns_every_listener, failed_reasons};
use crate::{
    api::{Exception, ListenerBasis, Scope, UNKNOWN},
    condition::Reason,
    site::SiteSettings,
};

/// One listener and who can connect to it. An entry without a port represents all unknown listeners
/// of an object. This is the JSON output of `lbsteward exposure`, which is a public contract.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenPort {
    /// The cluster's name. Only the `audit` and `report` commands set it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    pub namespace: String,
    pub kind: String,
    pub name: String,
    pub scope: Option<Scope>,
    /// The listener's port, or `None` in the entry for the unknown listeners.
    pub port: Option<i32>,
    pub protocol: Option<String>,
    pub sources: Vec<String>,
    /// The cluster's own sources, such as health checks. Policies do not apply to them.
    pub cluster_sources: Vec<String>,
    #[serde(rename = "minTLS")]
    pub min_tls: Option<String>,
    /// Whether the listener only redirects HTTP to HTTPS.
    pub redirects: bool,
    /// Whether the listener was declared by the object or read from the cloud.
    pub basis: Option<ListenerBasis>,
    /// The result of the checks. It is never `Compliant` while the scope, the port or a source is
    /// unknown.
    pub result: ComplianceResult,
    /// The reasons of the listener's violations.
    pub reasons: Vec<Reason>,
    pub load_balancer: Option<String>,
    /// The object's address. It is `None` for a listener of an additional load balancer.
    pub address: Option<String>,
    /// The exception that allows the listener.
    pub exception: Option<Exception>,
    /// Why the scope, the port, a source or another value is unknown.
    pub note: Option<String>,
}

/// The source address and destination port of a connection. A field that is `None` matches
/// everything.
#[derive(Debug, Clone, Copy, Default)]
pub struct Client {
    pub from: Option<IpAddr>,
    pub port: Option<u16>,
}

/// Who on the internet can connect to a load balancer that is not internal. The variants are
/// ordered from most to least open.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum PublicClients {
    Anyone,
    /// The scope or one of the sources is unknown.
    Unknown,
    /// The allowed ranges that are not private.
    Ranges(Vec<IpNet>),
    /// All allowed sources are private.
    Nobody,
}

/// The addresses that one entry of `sources` represents.
#[derive(PartialEq)]
enum Addresses {
    Range(IpNet),
    /// The members of a security group. A rule that allows a security group matches its members
    /// only by their private addresses.
    Peers,
    /// The literal entry `unknown`, or a name that was not resolved to addresses, such as a
    /// security group whose rules were not read.
    Unknown,
}

impl Row {
    /// Returns one entry for each listener. If the object may have unknown listeners, one more
    /// entry represents them.
    pub fn open_ports(&self) -> Vec<OpenPort> {
        let object = OpenPort {
            cluster: self.origin.cluster.clone(),
            namespace: self.namespace.clone(),
            kind: self.kind.clone(),
            name: self.name.clone(),
            load_balancer: self.load_balancer.clone(),
            address: self.address.clone(),
            ..OpenPort::default()
        };
        let listeners = self.listeners.iter().flatten();
        let mut all = Vec::from_iter(listeners.map(|it| object.clone().with_listener(it.clone())));
        if self.listeners.is_none() || self.unknown_listeners.is_some() {
            let findings = || {
                self.findings
                    .iter()
                    .filter(|it| concerns_every_listener(it))
            };
            let reasons = failed_reasons(findings());
            let exception = findings().find_map(|it| it.exception.as_deref().cloned());
            all.push(OpenPort {
                scope: self.unknown_listeners_scope,
                sources: vec![UNKNOWN.to_owned()],
                min_tls: Some(UNKNOWN.to_owned()),
                result: ComplianceResult::of(findings()),
                exception: exception.filter(|_| reasons.is_empty()),
                reasons,
                note: self.unknown_listeners.clone(),
                ..object
            });
        }
        for open_port in &mut all {
            if let Some(doubt) = open_port.doubt() {
                open_port.result = open_port.result.max(ComplianceResult::Unknown);
                open_port.note = Some(doubt);
            }
        }
        all
    }
}

impl RowListener {
    /// Whether it is uncertain who can connect to this listener.
    pub(super) fn is_in_doubt(&self) -> bool {
        let open_port = OpenPort::default().with_listener(self.clone());
        open_port.doubt().is_some()
    }
}

impl OpenPort {
    fn with_listener(self, of_row: RowListener) -> Self {
        let listener = of_row.listener;
        Self {
            scope: of_row.scope,
            port: Some(listener.port),
            protocol: Some(listener.protocol),
            sources: listener.sources,
            cluster_sources: listener.cluster_sources,
            min_tls: listener.min_tls,
            redirects: listener.redirects,
            basis: Some(listener.basis),
            result: of_row.result,
            reasons: of_row.reasons,
            address: self.address.filter(|_| of_row.load_balancer.is_none()),
            load_balancer: of_row.load_balancer.or(self.load_balancer),
            exception: of_row.exception,
            note: listener.note,
            ..self
        }
    }

    fn addresses(&self) -> impl Iterator<Item = (&String, Addresses)> {
        let is_read = self.basis == Some(ListenerBasis::ReadBack);
        let all = self.sources.iter().chain(&self.cluster_sources);
        all.map(move |source| match source.parse() {
            Ok(range) => (source, Addresses::Range(range)),
            Err(_) if is_read && source.starts_with("sg-") => (source, Addresses::Peers),
            Err(_) => (source, Addresses::Unknown),
        })
    }

    /// Returns why it is uncertain who can connect, or `None` if the scope, the port and all
    /// sources are known.
    pub fn doubt(&self) -> Option<String> {
        let source = self.addresses().find(|it| it.1 == Addresses::Unknown);
        let cause = match source {
            _ if self.port.is_none() => "its listeners are not known".to_owned(),
            Some((name, _)) if name == UNKNOWN => "its sources are not known".to_owned(),
            Some((name, _)) => format!("the addresses that {name} allows are not known"),
            None if self.scope.is_none() => "its scope is not known".to_owned(),
            None => return None,
        };
        Some(self.note.clone().unwrap_or(cause))
    }

    /// Whether the client may be able to connect. This is false only if a known port, scope or list
    /// of sources excludes the client.
    pub fn may_admit(&self, client: Client, site: &SiteSettings) -> bool {
        let is_its_port = (client.port.zip(self.port)).is_none_or(|(a, b)| i32::from(a) == b);
        let admits = |from: IpAddr| {
            let is_private = site.internal_ranges.iter().any(|it| it.contains(&from));
            (is_private || self.scope != Some(Scope::Internal))
                && self.addresses().any(|(_, it)| match it {
                    Addresses::Range(range) => range.contains(&from),
                    Addresses::Peers => is_private,
                    Addresses::Unknown => true,
                })
        };
        is_its_port && client.from.map(|it| it.to_canonical()).is_none_or(admits)
    }

    /// Returns who on the internet can connect, or `None` if the load balancer is internal.
    pub fn public_clients(&self, site: &SiteSettings) -> Option<PublicClients> {
        let (mut ranges, mut is_unknown) = (Vec::new(), false);
        for (_, addresses) in self.addresses() {
            match addresses {
                Addresses::Range(range) => ranges.push(range),
                Addresses::Peers => {}
                Addresses::Unknown => is_unknown = true,
            }
        }
        ranges.retain(|range| !site.internal_ranges.iter().any(|it| it.contains(range)));
        let ranges = IpNet::aggregate(&ranges);
        Some(match self.scope {
            Some(Scope::Internal) => return None,
            None => PublicClients::Unknown,
            _ if ranges.iter().any(|it| it.prefix_len() == 0) => PublicClients::Anyone,
            _ if is_unknown => PublicClients::Unknown,
            _ if ranges.is_empty() => PublicClients::Nobody,
            _ => PublicClients::Ranges(ranges),
        })
    }
}

#[cfg(test)]
mod tests {
    use ListenerBasis::{Declared, ReadBack};
    use Scope::{External, Internal};

    use super::*;

    const PUBLIC: &str = "198.51.100.7";
    const PRIVATE: &str = "10.1.2.3";

    fn on_443(scope: Option<Scope>, basis: ListenerBasis, sources: &str) -> OpenPort {
        OpenPort {
            scope,
            port: Some(443),
            basis: Some(basis),
            sources: sources.split_whitespace().map(str::to_owned).collect(),
            ..OpenPort::default()
        }
    }

    fn admits(open_port: &OpenPort, from: &str, port: Option<u16>) -> bool {
        let from = from.parse().ok();
        open_port.may_admit(Client { from, port }, &SiteSettings::default())
    }

    #[test]
    fn only_a_known_scope_or_known_sources_keep_an_address_out() {
        let (public, internal) = (Some(External), Some(Internal));
        for (scope, basis, sources, from, expected) in [
            (public, ReadBack, "0.0.0.0/0", PUBLIC, true),
            (public, ReadBack, "0.0.0.0/0", PRIVATE, true),
            (public, ReadBack, "0.0.0.0/0", "2001:db8::1", false),
            (public, ReadBack, "0.0.0.0/0", "::ffff:198.51.100.7", true),
            (public, ReadBack, "::/0", "2001:db8::1", true),
            (public, ReadBack, "203.0.113.0/24", PUBLIC, false),
            (public, ReadBack, "203.0.113.0/24 unknown", PUBLIC, true),
            (public, ReadBack, "", PUBLIC, false),
            (public, ReadBack, "sg-1", PUBLIC, false),
            (public, ReadBack, "sg-1", PRIVATE, true),
            (public, ReadBack, "pl-1", PUBLIC, true),
            // The object declares this security group for its load balancer, and the group's rules
            // may allow anyone.
            (public, Declared, "sg-1", PUBLIC, true),
            (public, Declared, "AzureFrontDoor.Backend", PUBLIC, true),
            (internal, ReadBack, "0.0.0.0/0", PUBLIC, false),
            (internal, ReadBack, "0.0.0.0/0", PRIVATE, true),
            (internal, ReadBack, "10.9.0.0/16", PRIVATE, false),
            (internal, ReadBack, "unknown", PUBLIC, false),
            (internal, ReadBack, "unknown", PRIVATE, true),
            (None, Declared, "0.0.0.0/0", PUBLIC, true),
            (None, Declared, "203.0.113.0/24", PUBLIC, false),
        ] {
            let open_port = on_443(scope, basis, sources);
            assert_eq!(
                admits(&open_port, from, None),
                expected,
                "{from} {open_port:?}"
            );
            assert_eq!(admits(&open_port, from, Some(443)), expected);
            assert!(!admits(&open_port, from, Some(22)));
            assert!(admits(&open_port, "", None));
        }
    }

    #[test]
    fn cluster_sources_can_connect_and_the_internal_ranges_define_what_is_private() {
        let mut open_port = on_443(Some(Internal), ReadBack, "198.51.100.0/24");
        open_port.cluster_sources.push("10.1.0.0/16".to_owned());
        assert!(admits(&open_port, PRIVATE, None) && !admits(&open_port, PUBLIC, None));
        let site = SiteSettings {
            internal_ranges: vec!["198.51.0.0/16".parse().unwrap()],
            ..SiteSettings::default()
        };
        let from = PUBLIC.parse().ok();
        assert!(open_port.may_admit(Client { from, port: None }, &site));
    }

    #[test]
    fn an_object_whose_listeners_are_not_known_is_unknown_and_matches_every_client() {
        let [open_port] = &Row::default().open_ports()[..] else {
            panic!("a row with unknown listeners should give exactly one entry");
        };
        assert_eq!(
            (open_port.port, open_port.result),
            (None, ComplianceResult::Unknown)
        );
        assert!(admits(open_port, PUBLIC, Some(22)));
    }

    #[test]
    fn the_public_clients_are_anyone_some_ranges_nobody_or_unknown() {
        use PublicClients::*;
        let cdn = Ranges(vec!["203.0.113.0/24".parse().unwrap()]);
        for (scope, sources, expected) in [
            (Some(External), "0.0.0.0/0 unknown", Some(Anyone)),
            (Some(External), "10.0.0.0/8 ::/0", Some(Anyone)),
            (Some(External), "10.0.0.0/8 203.0.113.0/24", Some(cdn)),
            (Some(External), "203.0.113.0/24 unknown", Some(Unknown)),
            (Some(External), "10.0.0.0/16 sg-1", Some(Nobody)),
            (Some(Internal), "0.0.0.0/0", None),
            (None, "0.0.0.0/0", Some(Unknown)),
        ] {
            let found = on_443(scope, ReadBack, sources).public_clients(&SiteSettings::default());
            assert_eq!(found, expected, "{sources}");
        }
    }
}
