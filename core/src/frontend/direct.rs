//! Defines [`DirectFrontend`]: an Ingress or a Gateway whose controller creates a cloud load
//! balancer for it, with no Service in between. An Ingress on an AWS ALB is an example. The type
//! holds everything that lbsteward can learn about the load balancer from Kubernetes objects alone.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kube::{ResourceExt, core::DynamicObject};
use serde::{Deserialize, Serialize};

use super::{
    configuration::OwnConfiguration,
    objects::{ObjectKey, ObjectKind, addresses, object_key},
    table::{ScopeRule, is_aws_name},
};
use crate::{
    access::Access,
    api::{FrontendKind, Scope},
    string_map::StringMap,
};

/// An Ingress or a Gateway that has, or may have, a cloud load balancer of its own.
#[derive(Debug, Clone, PartialEq)]
pub struct DirectFrontend {
    /// The kind under which policies select the object.
    pub kind: FrontendKind,
    /// The object's real kind. For example, policies select a MultiClusterIngress as an Ingress.
    pub object_kind: ObjectKind,
    pub object: Arc<DynamicObject>,
    pub stack: Stack,
    /// Whether the load balancer is on AWS, where lbsteward can read it.
    pub is_on_aws: bool,
    /// The scope that the object and its class specify. `None` if they specify none, or if the
    /// scope is not certain.
    pub declared_scope: Option<Scope>,
    /// The reason why lbsteward cannot determine which load balancer the object gets, or whether it
    /// gets one at all.
    pub doubt: Option<String>,
    /// Advice for the user: how to resolve `doubt` if that is set, and otherwise how to make the
    /// load balancer internal.
    pub scope_advice: String,
    /// A message that describes the conflict, if the Ingresses of the group specify different
    /// scopes.
    pub scope_conflict: Option<String>,
    /// `Some` if there is an NLB in front of the Ingress's ALB. The inner value is the scope of
    /// that NLB, or `None` if its scope is not certain.
    pub frontend_nlb: Option<Option<Scope>>,
    /// The listeners that the object declares.
    pub access: Arc<Access>,
    /// The listeners that the Ingress declares for the NLB in front of its ALB.
    pub frontend_nlb_access: Option<Arc<Access>>,
    /// For an Ingress on an ALB, the spec of its IngressClassParams, or JSON null if it has none.
    /// `None` for every other object.
    pub(super) alb_parameters: Option<Arc<serde_json::Value>>,
    /// The rule that determines the scope, if the controller is known to create a load balancer.
    pub(super) rule: Option<ScopeRule>,
    /// `Some` if the object has several load balancer finalizers, and so several load balancers.
    /// That can happen after a change of controller or group. The text lists the finalizers.
    pub multiple_finalizers: Option<String>,
    pub tags_place: TagsPlace,
    /// Default tags from a Gateway's class. They apply to the keys that the Gateway does not set.
    pub fallback_tags: StringMap,
}

/// Where the tags of a load balancer are declared.
#[derive(Debug, Clone, PartialEq)]
pub enum TagsPlace {
    /// In an annotation on the object itself, which lbsteward can write.
    Annotation,
    /// In a LoadBalancerConfiguration that only this Gateway uses, which lbsteward can write.
    Configuration(OwnConfiguration),
    /// In a place that lbsteward cannot write, such as a shared LoadBalancerConfiguration. The text
    /// describes the place for messages: "spec.tags of LoadBalancerConfiguration shop/edge".
    Elsewhere(String),
    /// lbsteward knows of no place from which a controller would read this object's tags.
    Nowhere,
}

/// Identifies an object's load balancer. "Stack" is the AWS Load Balancer Controller's term for the
/// cloud resources of one load balancer. The fields also determine which listeners, rules and
/// target groups get the object's tags.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Stack {
    /// The object's `NAMESPACE/NAME`, or the name of its Ingress group.
    pub name: String,
    /// Whether `name` is the name of a group. The Ingresses of a group share one load balancer.
    pub is_group: bool,
    /// The names of the object's backend Services.
    pub backends: Box<[String]>,
    /// Tags that another object, such as IngressClassParams, sets. They override the object's own.
    pub fixed_tags: StringMap,
    /// The ports on which the Ingress listens. In a group, only the listeners on these ports get
    /// the Ingress's tags.
    pub ports: BTreeSet<i32>,
    /// For an Ingress in a group, the match conditions of the listener rules that its `actions.*`
    /// annotations create. These conditions are the only link from such a rule to its Ingress.
    pub action_routes: BTreeSet<Route>,
    /// Whether any Ingress on this load balancer has the annotation `frontend-nlb-tags`. The NLB in
    /// front of the ALB then takes its tags from that annotation.
    pub has_frontend_nlb_tags: bool,
}

/// The requests that a rule of an ALB matches.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    pub port: i32,
    pub hosts: BTreeSet<String>,
    pub paths: BTreeSet<String>,
}

/// The annotation that records an Ingress's withheld tags. lbsteward withholds a tag from the tags
/// annotation if the tag conflicts with other Ingresses of the group.
pub const WITHHELD: &str = "lbsteward.io/withheld";

/// One entry of the [`WITHHELD`] annotation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WithheldTag {
    /// The value that the tag would have if there were no conflict.
    pub value: String,
    /// The value that lbsteward left in the tags annotation instead, if any. If the annotation has
    /// a different value, the Ingress's owner has edited it since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left: Option<String>,
}

/// Reads [`WITHHELD`] from an object's annotations.
pub fn withheld_tags(annotations: &StringMap) -> BTreeMap<String, WithheldTag> {
    let parsed = annotations.get(WITHHELD).map(|it| serde_json::from_str(it));
    parsed.and_then(Result::ok).unwrap_or_default()
}

/// Returns `NAMESPACE/NAME`.
pub(super) fn path(object: &DynamicObject) -> String {
    format!(
        "{}/{}",
        object.namespace().unwrap_or_default(),
        object.name_any()
    )
}

impl DirectFrontend {
    /// Creates a value for an object that is in no group. The caller fills in the fields that
    /// depend on the object's controller.
    pub(super) fn new(object_kind: ObjectKind, object: &Arc<DynamicObject>) -> Self {
        Self {
            kind: (object_kind.frontend_kind()).unwrap_or(FrontendKind::Ingress),
            object_kind,
            object: object.clone(),
            stack: Stack {
                name: path(object),
                ..Stack::default()
            },
            is_on_aws: addresses(object).any(is_aws_name),
            declared_scope: None,
            doubt: None,
            scope_advice: "use a class that builds an internal load balancer".to_owned(),
            scope_conflict: None,
            frontend_nlb: None,
            access: Arc::new(Access::unknown(
                "lbsteward cannot determine the listeners from this object",
            )),
            frontend_nlb_access: None,
            alb_parameters: None,
            rule: None,
            multiple_finalizers: None,
            tags_place: TagsPlace::Nowhere,
            fallback_tags: StringMap::new(),
        }
    }

    /// Sets the listeners to unknown if they cannot be derived from the object. That is the case if
    /// `doubt` is set, or if the AWS controller has stopped reading the object.
    pub(super) fn mark_listeners_unknown_if_in_doubt(&mut self) {
        let is_ignored_by_controller = self.is_on_aws && self.tags_place == TagsPlace::Nowhere;
        let why = is_ignored_by_controller
            .then_some("its controller no longer configures the load balancer from this object");
        if let Some(why) = self.doubt.as_deref().or(why) {
            self.access = Arc::new(Access::unknown(why));
            self.frontend_nlb_access = self
                .frontend_nlb_access
                .as_ref()
                .map(|_| self.access.clone());
        }
    }

    /// Returns the key that groups objects by load balancer. Writes to objects with the same key
    /// are planned together.
    ///
    /// An object gets a unique key if lbsteward knows of no controller that reads its tags. For
    /// example, the controller may be unknown, or the object may only be waiting for its load
    /// balancer to be deleted. The unique key keeps such an object from affecting a group.
    pub fn key(&self) -> String {
        match self.tags_place {
            TagsPlace::Nowhere => format!("{} {}", self.object_kind, path(&self.object)),
            _ => self.stack.name.clone(),
        }
    }

    pub fn object_key(&self) -> ObjectKey {
        object_key(self.object_kind, &self.object)
    }

    pub fn address(&self) -> Option<&str> {
        addresses(&self.object).next()
    }
}
