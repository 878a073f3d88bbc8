//! An Ingress or a Gateway whose controller builds a load balancer for it, with no Service between.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kube::core::DynamicObject;
use serde::{Deserialize, Serialize};

use super::objects::addresses;
use crate::{
    api::{FrontendKind, Scope},
    string_map::StringMap,
};

#[derive(Debug, Clone, PartialEq)]
pub struct DirectFrontend {
    pub kind: FrontendKind,
    pub object: Arc<DynamicObject>,
    pub stack: Stack,
    /// `None` where that is not certain.
    pub declared_scope: Option<Scope>,
    /// How to declare it internal.
    pub scope_advice: String,
    /// How the Ingresses of its group disagree on the scope, if they do.
    pub scope_conflict: Option<String>,
    /// Where its tags are declared, if lbsteward cannot write there, such as "spec.tags of LoadBalancerConfiguration edge".
    pub tags_elsewhere: Option<String>,
}

/// What its controller knows the load balancer by, and builds it from.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Stack {
    /// `NAMESPACE/NAME`, or the name of a group.
    pub name: String,
    /// The frontends of a group share one load balancer.
    pub is_group: bool,
    /// The Services behind this frontend.
    pub backends: BTreeSet<String>,
    /// Tags from another object, which beat the frontend's own.
    pub fixed_tags: StringMap,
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

impl DirectFrontend {
    pub fn address(&self) -> Option<&str> {
        addresses(&self.object).next()
    }
}
