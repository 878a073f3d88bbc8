//! The types that describe a load balancer's listeners (port, protocol, allowed sources and
//! encryption) and its settings, such as access logs. This file also converts listeners to the form
//! in which status and reports show them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::sources::{Origin, Source, Sources};
use crate::api::{ListenerBasis, ListenerStatus, Setting, TlsVersion, UNKNOWN, schema};

/// The listeners and settings of one load balancer, either as its Kubernetes object declares them
/// or as they were read from the cloud.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Access {
    pub listeners: Vec<Listener>,
    /// The reason why `listeners` may be incomplete or wrong, if there is one.
    pub doubt: Option<Arc<str>>,
    /// For each setting, whether it is on, or the reason why that is unknown. A setting that this
    /// type of load balancer does not support has no entry.
    pub settings: BTreeMap<Setting, Result<bool, Arc<str>>>,
    /// The ports of a shared ALB that only other Ingresses of the group declare. Empty in a value
    /// that was read from the cloud.
    pub others_ports: BTreeSet<i32>,
    /// For an NLB in front of an ALB, the ALB port to which each NLB port forwards. Empty in a
    /// value that was read from the cloud.
    pub alb_ports: BTreeMap<i32, i32>,
    /// Whether the load balancer has no security group, so that the security groups of its targets
    /// filter the traffic. No controller repairs drift in those groups. Set only in a value that
    /// was read from the cloud.
    pub is_filtered_by_targets: bool,
    /// The reason why the internet may reach the load balancer although its scheme is internal. Set
    /// only in a value that was read from the cloud.
    pub scope_doubt: Option<Arc<str>>,
}

/// One port of a load balancer, with its allowed sources and its encryption.
#[derive(Debug, Clone, PartialEq)]
pub struct Listener {
    pub port: i32,
    pub protocol: Protocol,
    /// The sources that can certainly connect.
    pub sources: Sources,
    /// The reason why other sources may be able to connect too, if there is one.
    pub doubt: Option<Arc<str>>,
    pub encryption: Encryption,
    /// Whether the listener was declared by the object or read from the cloud.
    pub basis: ListenerBasis,
}

/// A listener's protocol. It is parsed and printed in the spelling of Kubernetes and AWS.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE", ascii_case_insensitive)]
pub enum Protocol {
    Tcp,
    Udp,
    TcpUdp,
    Sctp,
    Tls,
    Ssl,
    Http,
    Https,
    Quic,
    TcpQuic,
    /// lbsteward does not know the protocol.
    Other,
}

/// How a listener encrypts its connections with clients.
#[derive(Debug, Clone, PartialEq)]
pub enum Encryption {
    /// The load balancer passes TCP or UDP through, so any encryption is up to the targets.
    PassedThrough,
    /// The listener serves plain HTTP.
    Plain,
    /// The listener accepts plain HTTP, but only redirects it to HTTPS.
    Redirects,
    /// The listener terminates TLS. The value is the oldest version that it accepts.
    Tls(TlsVersion),
    /// The object specifies no TLS policy, so the listener gets its controller's default policy,
    /// which accepts TLS 1.0.
    DefaultTls,
    /// The encryption could not be determined. The value is the reason.
    Unknown(Arc<str>),
}

impl Protocol {
    pub fn of_name(name: &str) -> Self {
        name.parse().unwrap_or(Self::Other)
    }

    /// Returns the IP protocols that a firewall must allow for this listener protocol.
    pub fn transports(self) -> &'static [Self] {
        match self {
            Self::Tcp | Self::Tls | Self::Ssl | Self::Http | Self::Https => &[Self::Tcp],
            Self::Udp | Self::Quic => &[Self::Udp],
            Self::Sctp => &[Self::Sctp],
            Self::TcpUdp | Self::TcpQuic | Self::Other => &[Self::Tcp, Self::Udp],
        }
    }
}

impl Encryption {
    /// Derives the oldest accepted TLS version from the name of a predefined AWS TLS policy.
    ///
    /// Listeners that are read from AWS use the versions that AWS lists for the policy instead.
    pub fn of_aws_policy(name: Option<&str>) -> Self {
        const PREFIXES: [(&str, TlsVersion); 13] = [
            ("TLS13-1-3-", TlsVersion::V1_3),
            ("TLS13-1-2-", TlsVersion::V1_2),
            ("TLS-1-2-", TlsVersion::V1_2),
            ("FS-1-2-", TlsVersion::V1_2),
            ("TLS13-1-1-", TlsVersion::V1_1),
            ("TLS-1-1-", TlsVersion::V1_1),
            ("FS-1-1-", TlsVersion::V1_1),
            ("TLS13-1-0-", TlsVersion::V1_0),
            ("TLS-1-0-", TlsVersion::V1_0),
            ("FS-2018-", TlsVersion::V1_0),
            ("2016-", TlsVersion::V1_0),
            ("2015-", TlsVersion::V1_0),
            ("2014-", TlsVersion::V1_0),
        ];
        let Some(name) = name else {
            return Self::DefaultTls;
        };
        let rest = name.strip_prefix("ELBSecurityPolicy-").unwrap_or_default();
        match PREFIXES.iter().find(|it| rest.starts_with(it.0)) {
            Some((_, version)) => Self::Tls(*version),
            None => Self::Unknown(
                format!("lbsteward does not recognise the TLS policy {name:?}").into(),
            ),
        }
    }
}

impl Listener {
    /// Returns a listener that a Kubernetes object declares. The listener does not terminate TLS.
    pub fn declared(port: i32, protocol: Protocol, sources: Sources) -> Self {
        Self {
            port,
            protocol,
            sources,
            doubt: None,
            encryption: Encryption::PassedThrough,
            basis: ListenerBasis::Declared,
        }
    }

    pub fn encrypted(self, encryption: Encryption) -> Self {
        Self { encryption, ..self }
    }

    /// Converts the listener to the form that status shows. `doubt` is the [`Access::doubt`] of its
    /// load balancer, and is ignored if the listener was read from the cloud.
    fn status(&self, doubt: Option<&Arc<str>>) -> ListenerStatus {
        let texts = |sources: Vec<Source>| Vec::from_iter(sources.iter().map(Source::to_string));
        let doubt = doubt.filter(|_| self.basis == ListenerBasis::Declared);
        let mut notes = Vec::from_iter(self.doubt.as_ref().or(doubt).map(ToString::to_string));
        let mut sources = texts(self.sources.clients());
        sources.extend((!notes.is_empty()).then(|| UNKNOWN.to_owned()));
        let min_tls = match &self.encryption {
            Encryption::Tls(version) => Some(version.to_string()),
            Encryption::DefaultTls => Some(TlsVersion::V1_0.to_string()),
            Encryption::Unknown(why) => {
                notes.push(why.to_string());
                Some(UNKNOWN.to_owned())
            }
            Encryption::PassedThrough | Encryption::Plain | Encryption::Redirects => None,
        };
        notes.dedup();
        ListenerStatus {
            port: self.port,
            protocol: self.protocol.to_string(),
            sources,
            min_tls,
            redirects: self.encryption == Encryption::Redirects,
            basis: self.basis,
            cluster_sources: texts(self.sources.of(|it| it == Origin::Cluster)),
            note: (!notes.is_empty()).then(|| notes.join("; ")),
        }
    }
}

impl Access {
    /// Returns a value whose listeners and settings are all unknown, for the reason `why`.
    pub fn unknown(why: impl Into<Arc<str>>) -> Self {
        let why = why.into();
        let settings = [Setting::AccessLogs, Setting::DeletionProtection];
        Self {
            settings: settings.map(|it| (it, Err(why.clone()))).into(),
            doubt: Some(why),
            ..Self::default()
        }
    }

    /// Returns the names of the security groups and prefix lists that the object specifies.
    pub fn named_groups(&self) -> impl Iterator<Item = String> {
        let entries = self.listeners.iter().flat_map(|it| it.sources.entries());
        let named = entries.filter(|it| it.0 == Origin::Named);
        named.map(|it| it.1.to_string())
    }

    /// Returns the listeners as reports show them, sorted by port and protocol.
    pub fn listed(&self) -> Vec<ListenerStatus> {
        let statuses = self.listeners.iter();
        let mut statuses = Vec::from_iter(statuses.map(|it| it.status(self.doubt.as_ref())));
        statuses.sort_by(|a, b| (a.port, &a.protocol).cmp(&(b.port, &b.protocol)));
        statuses
    }

    /// Returns [`Self::listed`] with each list of sources cut to a length that fits in a status. A
    /// single prefix list may have a thousand ranges.
    pub fn listed_briefly(&self) -> Vec<ListenerStatus> {
        let mut statuses = self.listed();
        for status in &mut statuses {
            status.cluster_sources.truncate(schema::MAX_SOURCE_RANGES);
            if status.sources.len() > schema::MAX_SOURCE_RANGES {
                status.sources.truncate(schema::MAX_SOURCE_RANGES);
                status.sources.push(UNKNOWN.to_owned());
                status.note =
                    Some("the list is cut short; lbsteward exposure prints all of it".into());
            }
        }
        statuses
    }
}
