//! What a cloud is asked and what it reports, in one shape for every cloud.

use std::{collections::BTreeSet, fmt, sync::Arc};

use k8s_openapi::jiff::Timestamp;

use crate::{
    access::{Access, Encryption, Protocol},
    api::{FrontendKind, Scope},
    firewall::{Known, Targets},
    frontend::{FrontendId, Route, Stack},
    string_map::StringMap,
};

/// A frontend whose load balancer is wanted.
#[derive(Debug, Clone, PartialEq)]
pub struct Lookup {
    pub frontend: FrontendId,
    /// The first address in the frontend's status, which is a hint and never proof. It is empty for a Service
    /// that is not of type LoadBalancer, and may be for one that is being deleted.
    pub address: String,
    pub other_addresses: Vec<String>,
    /// Those of its annotations that help to find the load balancer.
    pub hints: StringMap,
    /// Of an Ingress or a Gateway.
    pub stack: Option<Box<Stack>>,
    /// The security groups and prefix lists that the frontend names, by id or by name.
    pub named_groups: BTreeSet<String>,
    /// A policy requires a setting such as access logs. Reading those takes a call of its own.
    pub reads_settings: bool,
    /// From an earlier reading, to save listing them. If one of them is gone, they are listed after all.
    pub known_parts: Option<Arc<Listing>>,
}

#[derive(Debug, Clone)]
#[expect(clippy::large_enum_variant, reason = "nearly every reading is `Found`")]
pub enum Reading {
    /// Proven to belong to the frontend.
    Found(LoadBalancer),
    Missing(String),
    NotOwned(String),
    Failed(Failure),
}

#[derive(Debug, Clone)]
pub struct LoadBalancer {
    pub summary: Summary,
    pub state: State,
    pub delivery: Delivery,
    /// Each port, with the id of what is asked for the health of its targets.
    pub backends: Vec<(i32, String)>,
    /// What is to carry the frontend's tags. The first stands for the load balancer itself.
    pub resources: Vec<CloudResource>,
    /// What the next reading may reuse. It is `None` while the load balancer is being built.
    pub parts: Option<Arc<Listing>>,
    /// Why `resources` may be incomplete.
    pub unread: Vec<Failure>,
}

/// The answers that take a call for each load balancer, and that most sweeps therefore reuse.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Listing {
    /// The members of a group share one list.
    pub parts: Arc<[Part]>,
    /// In the order of their ports.
    pub listeners: Box<[ListedListener]>,
    /// It is `None` where nothing needs them.
    pub attributes: Option<Known<Attributes>>,
    /// A call about who can connect was throttled or got no answer, so another reading is due soon.
    pub is_interrupted: bool,
}

/// A listener without its sources, which are worked out at every reading.
#[derive(Debug, Clone, PartialEq)]
pub struct ListedListener {
    pub port: i32,
    pub protocol: Protocol,
    /// The names of its policies, if it ends TLS.
    pub policies: Box<[String]>,
    pub encryption: Encryption,
    /// These are read only for an NLB that has no security group.
    pub targets: Targets,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Attributes {
    pub has_access_logs: bool,
    pub has_deletion_protection: bool,
    /// The internet can reach its IPv6 addresses, whatever its scheme is.
    pub admits_internet_gateway: bool,
}

/// A listener, a rule or a target group, without its tags.
#[derive(Debug, Clone, PartialEq)]
pub struct Part {
    pub kind: &'static str,
    pub id: String,
    /// The port that it listens on.
    pub port: Option<i32>,
    /// The ids of the parts that it forwards to.
    pub targets: Vec<String>,
    /// What it matches, if it is a rule.
    pub route: Option<Box<Route>>,
}

/// What status and plans go by of a load balancer, whatever tags are wanted on it.
#[derive(Debug, Clone, PartialEq)]
pub struct Summary {
    pub id: String,
    /// In the platform's own words, where it has several kinds.
    pub kind: Option<String>,
    pub scope: Scope,
    /// Who can connect. It is `None` on a cloud whose listeners lbsteward does not read.
    pub access: Option<Arc<Access>>,
    /// The tags of a resource that lbsteward may never write to, such as an IP that the user owns.
    pub unwritable_tags: Option<StringMap>,
    /// The object's further load balancers. The resources of those that were read follow this one's.
    pub others: Vec<OtherBalancer>,
}

/// A load balancer that an object has beside the one at its first address.
#[derive(Debug, Clone, PartialEq)]
pub struct OtherBalancer {
    /// The id of its resource, or its address if it could not be read.
    pub id: String,
    /// The error says why it could not be read.
    pub scope: Result<Scope, String>,
    pub access: Option<Arc<Access>>,
    /// No status names it. A change of the object's controller or type has left it serving.
    pub is_left_behind: bool,
}

/// A message is in the cloud's own terms, and says what to do.
#[derive(Debug, Clone, PartialEq)]
pub enum State {
    /// It has an address, but takes no traffic yet.
    Provisioning(String),
    Active,
    Failed(String),
    /// The load balancer at the frontend's address is gone, and this is another of the frontend's.
    Missing(String),
}

/// What the load balancer's controller does with the tags annotation.
#[derive(Debug, Clone)]
pub enum Delivery {
    /// Nothing, once the load balancer is built.
    AtCreation,
    /// It puts those tags on the first resource again whenever it looks at the frontend.
    Repeated,
    /// It sets every resource's tags from it and strips the others, so tags must go through it.
    Delegated(Delegate),
    /// It would undo whatever lbsteward wrote, for this reason.
    Overruled(String),
    /// Nothing of the load balancer is the frontend's alone and takes tags, for this reason.
    Untaggable(String),
}

/// A controller that keeps all of a load balancer's tags itself.
#[derive(Debug, Clone)]
pub struct Delegate {
    pub name: &'static str,
    /// Its setting for tags that beat the annotation.
    pub defaults_setting: &'static str,
    /// Those of them that some resource shows. There may be more, as that resource can be out of date.
    pub default_tags: StringMap,
    /// The id of a resource whose tags the controller reads past its cache, and so sets right at each sync.
    pub uncached: Option<String>,
    /// Whether the controller or the cloud sets a tag with this key for its own use.
    pub is_own_key: fn(&str) -> bool,
    /// Its setting for keys that it leaves to others.
    pub exemptions_setting: &'static str,
}

/// Anything in a cloud that carries tags.
#[derive(Debug, Clone, PartialEq)]
pub struct CloudResource {
    /// The cloud's word for it, such as "listener".
    pub kind: &'static str,
    pub id: String,
    pub tags: StringMap,
    pub sharing: Sharing,
    pub upkeep: Upkeep,
    /// Where a write replaces all tags at once: what it has to be made against.
    pub version: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    Exclusive,
    /// It carries the tags of several frontends. Ours are put on it, and its controller takes them off.
    Joint,
    /// It serves other frontends too, so it is read and never written.
    Shared,
}

/// Whether the load balancer's [`Delivery`] holds for one resource.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Upkeep {
    AsDelivered,
    /// No controller looks after the resource any more, so lbsteward writes its tags directly.
    Abandoned,
    /// It belongs to a frontend NLB, whose controller takes its tags from the annotation `frontend-nlb-tags` alone.
    ByNlbAnnotation,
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
    /// The resource is no longer at the version that the write was made against.
    Conflict,
    TooManyTags,
    /// The cloud will not take a tag, by its own rules or the organisation's.
    Refused,
    Unreachable,
}

impl FailureKind {
    /// Whether the same call is likely to succeed a little later.
    pub fn is_passing(self) -> bool {
        matches!(self, Self::Throttled | Self::Unreachable)
    }

    pub fn because(self, message: impl Into<String>) -> Failure {
        let message = message.into();
        Failure {
            kind: self,
            message,
        }
    }
}

/// A resource with this cluster's mark that is no part of another.
#[derive(Debug, Clone)]
pub struct Marked {
    pub resource: CloudResource,
    pub name: String,
    /// The cloud's word for its type, such as `Classic` or `SecurityGroup`.
    pub kind: String,
    /// These two only for a load balancer.
    pub address: Option<String>,
    pub scope: Option<Scope>,
    /// `None` where the cloud does not say.
    pub created: Option<Timestamp>,
    /// What hangs on it.
    pub parts: Vec<String>,
    pub origin: Origin,
}

/// What a resource tells of the frontend that it was built for.
#[derive(Debug, Clone)]
pub struct Origin {
    pub kind: FrontendKind,
    /// `NAMESPACE/NAME`, or the name of a group.
    pub stack: Option<String>,
    /// The first digits of its UID.
    pub uid: Option<String>,
    /// Its [`name_prefix`], where there is no more to go by.
    pub name_prefix: Option<String>,
    /// While that frontend exists, its controller removes this itself once it is of no use.
    pub is_tended: bool,
}

/// Returns how AWS's controllers begin the names that they generate for an object's resources.
pub fn name_prefix(namespace: &str, name: &str) -> String {
    let short =
        |it: &str| String::from_iter(it.chars().filter(char::is_ascii_alphanumeric).take(8));
    format!("k8s-{}-{}-", short(namespace), short(name))
}

impl Reading {
    pub fn found(&self) -> Option<&LoadBalancer> {
        match self {
            Self::Found(balancer) => Some(balancer),
            _ => None,
        }
    }

    /// Says why the load balancer, or a part of it, was not read.
    pub fn why_unread(&self) -> Option<&String> {
        match self {
            Self::Found(balancer) => balancer.unread.first().map(|it| &it.message),
            Self::Missing(why) | Self::NotOwned(why) => Some(why),
            Self::Failed(failure) => Some(&failure.message),
        }
    }
}

impl Lookup {
    /// Whether other frontends may have the same load balancer.
    pub fn is_in_group(&self) -> bool {
        self.stack.as_ref().is_some_and(|it| it.is_group)
    }

    /// What a controller's mark calls the frontend.
    pub fn stack_name(&self) -> String {
        let own = || format!("{}/{}", self.frontend.namespace, self.frontend.name);
        self.stack.as_ref().map_or_else(own, |it| it.name.clone())
    }
}

impl ListedListener {
    /// Returns a listener whose TLS policies and redirects are still to be looked at.
    pub fn new(port: i32, protocol: &str, policies: &[String]) -> Self {
        let protocol = Protocol::of_name(protocol);
        let (encryption, policies) = match protocol {
            Protocol::Https | Protocol::Tls | Protocol::Ssl => (Encryption::DefaultTls, policies),
            Protocol::Http => (Encryption::Plain, &[][..]),
            Protocol::Other => {
                let why = "lbsteward does not know the listener's protocol";
                (Encryption::Unknown(why.into()), &[][..])
            }
            _ => (Encryption::PassedThrough, &[][..]),
        };
        Self {
            port,
            protocol,
            policies: policies.into(),
            encryption,
            targets: Targets::default(),
        }
    }
}

impl LoadBalancer {
    /// Why lbsteward writes nothing to it.
    pub fn why_unwritten(&self) -> Option<&str> {
        match &self.delivery {
            Delivery::Overruled(why) | Delivery::Untaggable(why) => Some(why),
            _ => None,
        }
    }

    pub fn delegate(&self) -> Option<&Delegate> {
        match &self.delivery {
            Delivery::Delegated(delegate) => Some(delegate),
            _ => None,
        }
    }

    /// The value of a key that the controller may be setting from elsewhere than the annotation. It is
    /// the value on the resource that the controller always sets right, or else one that all resources have.
    pub fn controllers_value(&self, key: &str) -> Option<&String> {
        if let Some(id) = &self.delegate()?.uncached {
            return self.resources.iter().find(|it| it.id == *id)?.tags.get(key);
        }
        let value = self.resources.first()?.tags.get(key)?;
        let has_it = |resource: &CloudResource| resource.tags.get(key) == Some(value);
        self.delivered().all(has_it).then_some(value)
    }

    /// Returns the resources for which [`Self::delivery`] holds.
    pub fn delivered(&self) -> impl Iterator<Item = &CloudResource> {
        (self.resources.iter()).filter(|it| it.upkeep == Upkeep::AsDelivered)
    }

    /// Returns the controller that keeps all tags of this resource.
    pub fn delegate_of(&self, resource: &CloudResource) -> Option<&Delegate> {
        self.delegate()
            .filter(|_| resource.upkeep == Upkeep::AsDelivered)
    }

    /// Whether the controller keeps setting this resource's tags from the annotation.
    pub fn follows_annotation(&self, resource: &CloudResource) -> bool {
        match self.delivery {
            _ if resource.upkeep != Upkeep::AsDelivered => false,
            Delivery::AtCreation | Delivery::Overruled(_) | Delivery::Untaggable(_) => false,
            Delivery::Repeated => self
                .resources
                .first()
                .is_some_and(|it| it.id == resource.id),
            Delivery::Delegated(_) => true,
        }
    }
}

impl CloudResource {
    pub fn exclusive(kind: &'static str, id: String, tags: StringMap) -> Self {
        Self {
            kind,
            id,
            tags,
            sharing: Sharing::Exclusive,
            upkeep: Upkeep::AsDelivered,
            version: None,
        }
    }
}

impl fmt::Display for CloudResource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.id)
    }
}

/// A key whose value on one resource is not the one that lbsteward keeps there.
#[derive(Debug, Clone, PartialEq)]
pub struct TagDifference {
    pub key: String,
    pub actual: Option<String>,
    pub wanted: Option<String>,
    /// The resource serves other objects too, so lbsteward never writes to it.
    pub is_shared: bool,
    /// The resource, or `None` for the load balancer itself.
    pub part: Option<String>,
}
