//! An Ingress or a Gateway whose controller builds a load balancer for it, with no Service between.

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

#[derive(Debug, Clone, PartialEq)]
pub struct DirectFrontend {
    /// The kind that policies select it by.
    pub kind: FrontendKind,
    pub object_kind: ObjectKind,
    pub object: Arc<DynamicObject>,
    pub stack: Stack,
    /// Its load balancer is one of AWS's, so it can be read there.
    pub is_on_aws: bool,
    /// `None` where that is not certain.
    pub declared_scope: Option<Scope>,
    /// Why the object does not tell which load balancer it gets, or whether it gets one.
    pub doubt: Option<String>,
    /// How to declare it internal, or how to end the doubt.
    pub scope_advice: String,
    /// How the Ingresses of its group disagree on the scope, if they do.
    pub scope_conflict: Option<String>,
    /// An NLB stands in front of its ALB. The inner value is the scope that it is certain to get.
    pub frontend_nlb: Option<Option<Scope>>,
    /// The listeners that it asks for.
    pub access: Arc<Access>,
    /// The listeners that it asks of that NLB.
    pub frontend_nlb_access: Option<Arc<Access>>,
    /// For an Ingress on an ALB, the spec of its IngressClassParams, which is null if it has none.
    pub(super) alb_parameters: Option<Arc<serde_json::Value>>,
    /// What decides the scope of its load balancer, if its controller is known to build one.
    pub(super) rule: Option<ScopeRule>,
    /// Its finalizers, if they show several load balancers, as after a change of controller or group.
    pub several_holders: Option<String>,
    pub tags_place: TagsPlace,
    /// Tags from its class, which count for the keys that it does not set itself.
    pub fallback_tags: StringMap,
}

/// Where the tags of a load balancer are declared.
#[derive(Debug, Clone, PartialEq)]
pub enum TagsPlace {
    /// They are in the object's own annotation, which lbsteward writes.
    Annotation,
    /// They are in a LoadBalancerConfiguration that only this Gateway names, which lbsteward writes.
    Configuration(OwnConfiguration),
    /// lbsteward cannot write there. The text is such as "spec.tags of LoadBalancerConfiguration edge".
    Elsewhere(String),
    /// No controller takes them from anywhere that lbsteward knows.
    Nowhere,
}

/// What its controller knows the load balancer by, and builds it from.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Stack {
    /// `NAMESPACE/NAME`, or the name of a group.
    pub name: String,
    /// The frontends of a group share one load balancer.
    pub is_group: bool,
    /// The Services behind this frontend.
    pub backends: Box<[String]>,
    /// Tags from another object, which beat the frontend's own.
    pub fixed_tags: StringMap,
    /// The ports that an Ingress listens on. A group's other listeners do not get its tags.
    pub ports: BTreeSet<i32>,
    /// What the rules of a grouped Ingress's `actions.*` annotations match. Nothing else shows whose such a rule is.
    pub action_routes: BTreeSet<Route>,
    /// An Ingress of the stack has the annotation `frontend-nlb-tags`.
    pub has_frontend_nlb_tags: bool,
}

/// The requests that a rule of an ALB matches.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    pub port: i32,
    pub hosts: BTreeSet<String>,
    pub paths: BTreeSet<String>,
}

/// On an Ingress: the tags that it would have in its annotation, if its group allowed.
pub const WITHHELD: &str = "lbsteward.io/withheld";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WithheldTag {
    pub value: String,
    /// What the annotation has in its place. Anything else there is a later edit of its owner's.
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
    /// Returns one with a load balancer of its own, of which only the address is known so far.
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
                "lbsteward cannot tell them from this object",
            )),
            frontend_nlb_access: None,
            alb_parameters: None,
            rule: None,
            several_holders: None,
            tags_place: TagsPlace::Nowhere,
            fallback_tags: StringMap::new(),
        }
    }

    /// Marks the listeners as uncertain if a part of what they are built from is missing.
    pub(super) fn pass_doubt_on(&mut self) {
        let has_left_its_group = self.is_on_aws && self.tags_place == TagsPlace::Nowhere;
        let why = has_left_its_group.then_some("its controller no longer builds from it");
        if let Some(why) = self.doubt.as_deref().or(why) {
            self.access = Arc::new(Access::unknown(why));
            self.frontend_nlb_access = self
                .frontend_nlb_access
                .as_ref()
                .map(|_| self.access.clone());
        }
    }

    /// Frontends with one key are planned together. One that only waits for its load balancer to go, or whose
    /// controller is not known, has no say in a group.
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
