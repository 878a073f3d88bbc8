//! The request and response types for reading a load balancer from a cloud. These types are the
//! same for every cloud.
//!
//! A frontend is a Service, Ingress or Gateway that gets a load balancer. A part is a listener,
//! rule, target group or security group of a load balancer.

use std::{collections::BTreeSet, fmt, sync::Arc};

use k8s_openapi::jiff::Timestamp;

use crate::{
    access::{Access, Encryption, Protocol},
    api::{FrontendKind, Scope},
    firewall::{CloudAnswer, Targets},
    frontend::{FrontendId, Route, Stack},
    string_map::StringMap,
};

/// The information that a cloud client needs to find the load balancer of one frontend.
#[derive(Debug, Clone, PartialEq)]
pub struct Lookup {
    pub frontend: FrontendId,
    /// The first address in the frontend's status. It helps to find the load balancer, but does not
    /// prove that the load balancer belongs to the frontend. The address is empty for a Service
    /// that is not of type LoadBalancer, and may be empty for a Service that is being deleted.
    pub address: String,
    /// The remaining addresses in the frontend's status.
    pub other_addresses: Vec<String>,
    /// The frontend's annotations that help to find the load balancer.
    pub hints: StringMap,
    /// For an Ingress or a Gateway, how its controller identifies and configures the load balancer.
    /// `None` for a Service.
    pub stack: Option<Box<Stack>>,
    /// The security groups and prefix lists that the frontend refers to, by id or by name.
    pub named_groups: BTreeSet<String>,
    /// Whether to read settings such as access logs. That takes an extra call, so it is done only
    /// if a policy requires such a setting.
    pub reads_settings: bool,
    /// The parts that an earlier read found. Reusing them saves the calls that list the parts. If
    /// one of these parts no longer exists, all are listed again.
    pub known_parts: Option<Arc<Listing>>,
}

/// The result of looking up one frontend's load balancer in the cloud.
#[derive(Debug, Clone)]
#[expect(clippy::large_enum_variant, reason = "nearly every reading is `Found`")]
pub enum Reading {
    /// The load balancer exists and is proven to belong to the frontend.
    Found(LoadBalancer),
    /// No load balancer was found. The string is the message for the user.
    Missing(String),
    /// A load balancer was found, but is not proven to belong to the frontend. The string is the
    /// message for the user.
    NotOwned(String),
    Failed(Failure),
}

/// A load balancer and its parts, as read from the cloud.
#[derive(Debug, Clone)]
pub struct LoadBalancer {
    pub summary: Summary,
    pub state: State,
    pub delivery: TagDelivery,
    /// Each port, with the id of the resource to query for the health of that port's targets.
    pub backends: Vec<(i32, String)>,
    /// The resources that should have the frontend's tags. The first represents the load balancer
    /// itself.
    pub resources: Vec<CloudResource>,
    /// The list of parts, which the next read may reuse. `None` while the load balancer is being
    /// built.
    pub parts: Option<Arc<Listing>>,
    /// The calls that failed. If there are any, `resources` may be incomplete.
    pub unread: Vec<Failure>,
}

/// The parts, listeners and attributes of a load balancer. Listing them takes separate calls for
/// each load balancer, so most periodic reads reuse an earlier result.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Listing {
    /// The parts. All Ingresses of a group share one list.
    pub parts: Arc<[Part]>,
    /// The listeners, sorted by port.
    pub listeners: Box<[ListedListener]>,
    /// `None` if the attributes were not needed, and so were not read.
    pub attributes: Option<CloudAnswer<Attributes>>,
    /// Whether the facts about who can connect are incomplete, because a call was throttled or got
    /// no answer. If so, the load balancer is read again soon.
    pub is_interrupted: bool,
}

/// A listener, without the addresses that may connect to it. Those addresses are computed again on
/// every read.
#[derive(Debug, Clone, PartialEq)]
pub struct ListedListener {
    pub port: i32,
    pub protocol: Protocol,
    /// The names of the listener's policies, if the listener terminates TLS.
    pub policies: Box<[String]>,
    pub encryption: Encryption,
    /// The listener's targets. They are read only for an NLB that has no security group.
    pub targets: Targets,
}

/// The load balancer attributes that lbsteward checks.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Attributes {
    pub has_access_logs: bool,
    pub has_deletion_protection: bool,
    /// Whether the internet can reach the load balancer's IPv6 addresses, whatever its scheme is.
    pub admits_internet_gateway: bool,
}

/// A listener, a rule or a target group, without its tags.
#[derive(Debug, Clone, PartialEq)]
pub struct Part {
    pub kind: &'static str,
    pub id: String,
    /// The port, if this part is a listener.
    pub port: Option<i32>,
    /// The ids of the parts that this part forwards traffic to.
    pub targets: Vec<String>,
    /// The requests that this part matches, if it is a rule.
    pub route: Option<Box<Route>>,
}

/// The facts about a load balancer that lbsteward uses to report status and to plan writes. These
/// facts do not depend on which tags the load balancer should have.
#[derive(Debug, Clone, PartialEq)]
pub struct Summary {
    pub id: String,
    /// The type of load balancer as the cloud calls it, if the cloud has several types.
    pub kind: Option<String>,
    pub scope: Scope,
    /// Who can connect. It is `None` on a cloud whose listeners lbsteward does not read.
    pub access: Option<Arc<Access>>,
    /// The tags of a resource that lbsteward must not write to, such as an IP that the user owns.
    pub unwritable_tags: Option<StringMap>,
    /// The frontend's additional load balancers. In [`LoadBalancer::resources`], their resources
    /// come after those of the main load balancer.
    pub others: Vec<OtherBalancer>,
}

/// An additional load balancer of a frontend. The main load balancer is the one at the first
/// address in the frontend's status.
#[derive(Debug, Clone, PartialEq)]
pub struct OtherBalancer {
    /// The load balancer's id, or its address if the load balancer could not be read.
    pub id: String,
    /// Whether the load balancer is internal or public, or the reason why it could not be read.
    pub scope: Result<Scope, String>,
    pub access: Option<Arc<Access>>,
    /// Whether the load balancer is still running although no status lists it. That happens after a
    /// change of the frontend's controller or load balancer type.
    pub is_left_behind: bool,
}

/// The provisioning state of a load balancer. Each message uses the cloud's own terms and says what
/// to do.
#[derive(Debug, Clone, PartialEq)]
pub enum State {
    /// The load balancer has an address, but takes no traffic yet.
    Provisioning(String),
    Active,
    Failed(String),
    /// The load balancer at the frontend's address no longer exists. lbsteward has read another
    /// load balancer of the same frontend instead.
    Missing(String),
}

/// How the load balancer's controller applies the frontend's tags annotation.
#[derive(Debug, Clone)]
pub enum TagDelivery {
    /// The controller applies the annotation only when it creates the load balancer.
    AtCreation,
    /// The controller applies the annotation to the load balancer itself on every reconcile, but
    /// not to the parts.
    Repeated,
    /// The controller applies the annotation to every resource and removes all other tags. A tag
    /// therefore lasts only if it is in the annotation.
    Delegated(TagController),
    /// The controller would undo any tag that lbsteward wrote. The string explains why.
    Overruled(String),
    /// No resource both supports tags and belongs to this frontend alone. The string explains why.
    Untaggable(String),
}

/// A controller that manages all tags of a load balancer itself, such as the AWS Load Balancer
/// Controller.
#[derive(Debug, Clone)]
pub struct TagController {
    pub name: &'static str,
    /// The name of the controller's setting for default tags, which override the annotation.
    pub defaults_setting: &'static str,
    /// The controller's default tags, as read from a resource that the controller has tagged. The
    /// list may be incomplete, because that resource can be out of date.
    pub default_tags: StringMap,
    /// The id of a resource whose tags the controller does not cache, and therefore corrects on
    /// every reconcile.
    pub uncached: Option<String>,
    /// Whether the controller or the cloud sets a tag with this key for its own use.
    pub is_own_key: fn(&str) -> bool,
    /// The name of the controller's setting that lists the tag keys which it leaves to other tools.
    pub exemptions_setting: &'static str,
}

/// Anything in a cloud that carries tags.
#[derive(Debug, Clone, PartialEq)]
pub struct CloudResource {
    /// The type of resource as the cloud calls it, such as "listener".
    pub kind: &'static str,
    pub id: String,
    pub tags: StringMap,
    pub sharing: ResourceSharing,
    pub resource_tagging: ResourceTagging,
    /// The resource's version, which a write must specify so that the cloud can detect a concurrent
    /// change. It is set only on a cloud where a write replaces all tags at once.
    pub version: Option<String>,
}

/// Whether other frontends use a resource too, which decides what lbsteward may write to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ResourceSharing {
    /// The resource belongs to one frontend.
    Exclusive,
    /// The resource has the tags of several frontends, as the ALB of an Ingress group does.
    /// lbsteward adds tags to it, and leaves their removal to the controller. It removes only the
    /// keys in `Ledger::direct`, which the controller does not know.
    Joint,
    /// The resource serves other frontends too, and lbsteward never writes to it.
    Shared,
}

/// Whether the load balancer's [`TagDelivery`] applies to a particular resource.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ResourceTagging {
    /// The resource gets its tags as the load balancer's [`TagDelivery`] describes.
    AsDelivered,
    /// No controller manages the resource any more, so lbsteward writes its tags directly.
    Abandoned,
    /// The resource belongs to an NLB in front of an ALB. The controller takes that NLB's tags only
    /// from the annotation `frontend-nlb-tags`.
    ByNlbAnnotation,
}

/// A cloud call that failed, or a write that was skipped because it would fail.
#[derive(Debug, Clone, PartialEq)]
pub struct Failure {
    pub kind: FailureKind,
    /// Says which action failed on which resource, and what to do. It never quotes the cloud's own
    /// message, which can contain identifiers of credentials and differs from call to call.
    pub message: String,
}

/// The cause of a [`Failure`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum FailureKind {
    Denied,
    Throttled,
    NotFound,
    /// The resource is no longer at the version that the write was made against.
    Conflict,
    TooManyTags,
    /// The cloud rejects a tag, because of its own rules or the organisation's.
    Refused,
    Unreachable,
}

impl FailureKind {
    /// Whether the same call is likely to succeed a little later.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::Throttled | Self::Unreachable)
    }

    /// Returns a failure of this kind with the given message.
    pub fn because(self, message: impl Into<String>) -> Failure {
        let message = message.into();
        Failure {
            kind: self,
            message,
        }
    }
}

/// A cloud resource that has this cluster's ownership tag and is not a part of another resource.
/// `audit` looks for orphans among these.
#[derive(Debug, Clone)]
pub struct ClusterResource {
    pub resource: CloudResource,
    pub name: String,
    /// The type of resource as the cloud calls it, such as `Classic` or `SecurityGroup`.
    pub kind: String,
    /// `address` and `scope` are set only for a load balancer.
    pub address: Option<String>,
    pub scope: Option<Scope>,
    /// `None` if the cloud does not report a creation time.
    pub created: Option<Timestamp>,
    /// The parts that belong to this resource.
    pub parts: Vec<String>,
    pub origin: Origin,
}

/// What a resource's tags and name reveal about the frontend that it was created for.
#[derive(Debug, Clone)]
pub struct Origin {
    pub kind: FrontendKind,
    /// The frontend's `NAMESPACE/NAME`, or the name of its Ingress group.
    pub stack: Option<String>,
    /// The start of the frontend's UID, without hyphens.
    pub uid: Option<String>,
    /// The frontend's [`name_prefix`], if nothing else identifies the frontend.
    pub name_prefix: Option<String>,
    /// Whether the controller deletes this resource once it is unused, as long as the frontend
    /// exists.
    pub is_deleted_by_controller: bool,
}

/// Returns the prefix of the names that AWS's controllers generate for an object's resources.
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

    /// Returns the reason why the load balancer, or one of its parts, could not be read.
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

    /// Returns the frontend's name as it appears in the controller's ownership tag.
    pub fn stack_name(&self) -> String {
        let own = || format!("{}/{}", self.frontend.namespace, self.frontend.name);
        self.stack.as_ref().map_or_else(own, |it| it.name.clone())
    }
}

impl ListedListener {
    /// Returns a listener whose `encryption` is derived from the protocol alone. The caller still
    /// has to examine the listener's TLS policies and redirects.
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
    /// Returns the reason why lbsteward writes no tags to this load balancer, if there is one.
    pub fn why_unwritten(&self) -> Option<&str> {
        match &self.delivery {
            TagDelivery::Overruled(why) | TagDelivery::Untaggable(why) => Some(why),
            _ => None,
        }
    }

    /// Returns the load balancer's controller, if that controller manages all tags itself.
    pub fn tag_controller(&self) -> Option<&TagController> {
        match &self.delivery {
            TagDelivery::Delegated(tag_controller) => Some(tag_controller),
            _ => None,
        }
    }

    /// Returns the value that the controller appears to set for `key`, possibly from a source other
    /// than the annotation.
    ///
    /// The value comes from the resource that the controller corrects on every reconcile. If there
    /// is no such resource, all resources that the controller manages must agree on the value.
    pub fn controllers_value(&self, key: &str) -> Option<&String> {
        if let Some(id) = &self.tag_controller()?.uncached {
            return self.resources.iter().find(|it| it.id == *id)?.tags.get(key);
        }
        let value = self.resources.first()?.tags.get(key)?;
        let has_it = |resource: &CloudResource| resource.tags.get(key) == Some(value);
        self.delivered().all(has_it).then_some(value)
    }

    /// Returns the resources to which [`Self::delivery`] applies.
    pub fn delivered(&self) -> impl Iterator<Item = &CloudResource> {
        (self.resources.iter()).filter(|it| it.resource_tagging == ResourceTagging::AsDelivered)
    }

    /// Returns the controller that manages all tags of this resource, if there is one.
    pub fn tag_controller_of(&self, resource: &CloudResource) -> Option<&TagController> {
        self.tag_controller()
            .filter(|_| resource.resource_tagging == ResourceTagging::AsDelivered)
    }

    /// Whether the controller keeps setting this resource's tags from the annotation.
    pub fn follows_annotation(&self, resource: &CloudResource) -> bool {
        match self.delivery {
            _ if resource.resource_tagging != ResourceTagging::AsDelivered => false,
            TagDelivery::AtCreation | TagDelivery::Overruled(_) | TagDelivery::Untaggable(_) => {
                false
            }
            TagDelivery::Repeated => self
                .resources
                .first()
                .is_some_and(|it| it.id == resource.id),
            TagDelivery::Delegated(_) => true,
        }
    }
}

impl CloudResource {
    /// Returns a resource that belongs to one frontend only.
    pub fn exclusive(kind: &'static str, id: String, tags: StringMap) -> Self {
        Self {
            kind,
            id,
            tags,
            sharing: ResourceSharing::Exclusive,
            resource_tagging: ResourceTagging::AsDelivered,
            version: None,
        }
    }
}

impl fmt::Display for CloudResource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.id)
    }
}

/// A tag whose value on one resource differs from the value that lbsteward expects.
#[derive(Debug, Clone, PartialEq)]
pub struct TagDifference {
    pub key: String,
    /// The value in the cloud, or `None` if the resource lacks the tag.
    pub actual: Option<String>,
    /// The expected value, or `None` if the tag should be removed.
    pub wanted: Option<String>,
    /// Whether the resource serves other objects too, so that lbsteward never writes to it.
    pub is_shared: bool,
    /// The kind and id of the resource, or `None` for the load balancer itself.
    pub part: Option<String>,
}
