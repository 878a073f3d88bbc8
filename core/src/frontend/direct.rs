//! An Ingress or a Gateway whose controller builds a load balancer for it, with no Service between.

use std::{collections::BTreeSet, sync::Arc};

use kube::{ResourceExt, core::DynamicObject};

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
    pub tags_home: TagsHome,
    /// That of the Services which the same controller runs.
    pub service_class: &'static str,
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

#[derive(Debug, Clone, PartialEq)]
pub enum TagsHome {
    Annotation(&'static str),
    /// An object that lbsteward does not write to, such as "spec.tags of LoadBalancerConfiguration edge".
    Elsewhere(String),
}

impl DirectFrontend {
    /// Such as `Ingress web`.
    pub fn title(&self) -> String {
        format!("{} {}", self.kind, self.object.name_any())
    }

    pub fn address(&self) -> Option<&str> {
        addresses(&self.object).next()
    }
}
