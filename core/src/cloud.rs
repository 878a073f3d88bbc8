//! What a cloud is asked and what it reports, in one shape for every cloud.

use std::fmt;

use crate::string_map::StringMap;

/// A Service whose load balancer is wanted.
#[derive(Debug, Clone)]
pub struct Lookup {
    pub namespace: String,
    pub service: String,
    pub uid: String,
    /// From the Service's status: a hint, never proof.
    pub address: String,
    pub asks_for_network: bool,
    /// The name that the Service asks for, if it asks for one.
    pub name: Option<String>,
}

#[derive(Debug, Clone)]
pub enum Reading {
    /// Proven to belong to the Service.
    Found(LoadBalancer),
    Missing(String),
    NotOwned(String),
    Failed(Failure),
}

#[derive(Debug, Clone)]
pub struct LoadBalancer {
    pub id: String,
    pub is_network: bool,
    pub is_internal: bool,
    pub state: State,
    /// Each port, with the id of what is asked for the health of its targets.
    pub backends: Vec<(i32, String)>,
    /// Its controller strips tags that it did not write, so tags must go through the Service.
    pub tagged_by_controller: bool,
    /// What that controller puts on all that it builds, where a resource shows it.
    pub default_tags: Option<StringMap>,
    /// The load balancer itself comes first.
    pub parts: Vec<CloudResource>,
    /// Why `parts` may be incomplete.
    pub unread: Vec<Failure>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// It has an address, but takes no traffic yet.
    Provisioning,
    Active,
    /// It takes traffic, but lacks what it needs to scale.
    Impaired,
    Failed,
}

/// A resource that carries tags.
#[derive(Debug, Clone)]
pub struct CloudResource {
    pub kind: PartKind,
    pub id: String,
    pub tags: StringMap,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum PartKind {
    #[strum(to_string = "load balancer")]
    Classic,
    #[strum(to_string = "load balancer")]
    Network,
    #[strum(to_string = "listener")]
    Listener,
    #[strum(to_string = "target group")]
    TargetGroup,
    #[strum(to_string = "security group")]
    SecurityGroup,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Failure {
    pub kind: FailureKind,
    /// Names the action, the resource and what to do. It never quotes the cloud's own message,
    /// which can hold credentials' identifiers and differs from call to call.
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum FailureKind {
    Denied,
    Throttled,
    NotFound,
    TooManyTags,
    /// The cloud will not take a tag, by its own rules or the organisation's.
    Refused,
    Unreachable,
}

impl fmt::Display for CloudResource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.id)
    }
}
