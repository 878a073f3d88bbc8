//! The listeners and the settings of one load balancer.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::sources::{Origin, Source, Sources};
use crate::api::{ListenerBasis, ListenerStatus, Setting, TlsVersion, UNKNOWN, schema};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Access {
    pub listeners: Vec<Listener>,
    /// Why there may be further listeners, or other ones.
    pub doubt: Option<Arc<str>>,
    /// Whether each setting is on, or why that is not known. A setting that this type of load balancer lacks is absent.
    pub settings: BTreeMap<Setting, Result<bool, Arc<str>>>,
    /// In a declaration: the ports that only other Ingresses of the group ask for.
    pub others_ports: BTreeSet<i32>,
    /// In the declaration of a frontend NLB: the port of the ALB that each port leads to.
    pub alb_ports: BTreeMap<i32, i32>,
    /// In a reading: it has no security group, so the groups of its targets decide. No controller resets those.
    pub is_filtered_by_targets: bool,
    /// In a reading: why the internet may reach it although its scheme is internal.
    pub scope_doubt: Option<Arc<str>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Listener {
    pub port: i32,
    pub protocol: Protocol,
    /// These are certain to get in.
    pub sources: Sources,
    /// Why further sources may get in.
    pub doubt: Option<Arc<str>>,
    pub encryption: Encryption,
    pub basis: ListenerBasis,
}

/// The variants are spelled as Kubernetes and AWS spell them.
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

#[derive(Debug, Clone, PartialEq)]
pub enum Encryption {
    /// The load balancer passes TCP or UDP through, so the targets decide.
    PassedThrough,
    /// It serves plain HTTP.
    Plain,
    /// It answers plain HTTP only with a redirect to HTTPS.
    Redirects,
    /// It ends TLS, and this is the oldest version that it accepts.
    Tls(TlsVersion),
    /// The object names no TLS policy, so the listener gets its controller's default, which accepts TLS 1.0.
    DefaultTls,
    /// The text says why it is not known.
    Unknown(Arc<str>),
}

impl Protocol {
    pub fn of_name(name: &str) -> Self {
        name.parse().unwrap_or(Self::Other)
    }

    /// Returns the IP protocols that a firewall has to let through for it.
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
    /// Goes by the name of one of AWS's predefined TLS policies. Where the cloud is read, its own list decides.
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
            None => Self::Unknown(format!("only AWS knows the TLS policy {name:?}").into()),
        }
    }
}

impl Listener {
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

    /// `doubt` is that of its [`Access`].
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
    /// Returns the access of a load balancer of which nothing is known.
    pub fn unknown(why: impl Into<Arc<str>>) -> Self {
        let why = why.into();
        let settings = [Setting::AccessLogs, Setting::DeletionProtection];
        Self {
            settings: settings.map(|it| (it, Err(why.clone()))).into(),
            doubt: Some(why),
            ..Self::default()
        }
    }

    /// Returns the names of the security groups and prefix lists that a declaration has.
    pub fn named_groups(&self) -> impl Iterator<Item = String> {
        let entries = self.listeners.iter().flat_map(|it| it.sources.entries());
        let named = entries.filter(|it| it.0 == Origin::Named);
        named.map(|it| it.1.to_string())
    }

    /// Returns the listeners as reports show them.
    pub fn listed(&self) -> Vec<ListenerStatus> {
        let statuses = self.listeners.iter();
        let mut statuses = Vec::from_iter(statuses.map(|it| it.status(self.doubt.as_ref())));
        statuses.sort_by(|a, b| (a.port, &a.protocol).cmp(&(b.port, &b.protocol)));
        statuses
    }

    /// Returns [`Self::listed`] cut to a size that a status can hold, as a prefix list may have a thousand ranges.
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
