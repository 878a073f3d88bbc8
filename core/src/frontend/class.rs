//! Finds the class of an Ingress or a Gateway, and looks up what that class builds.

use std::sync::Arc;

use kube::{ResourceExt, core::DynamicObject};

use super::{
    objects::{ObjectKind, Objects, class_name},
    table::{Builds, GKE_GATEWAYS, Implementation, PARAMETERS, ScopeRule, TABLE},
};
use crate::api::{FrontendKind, Scope};

/// For most controllers, this annotation beats `spec.ingressClassName`.
pub const CLASS_ANNOTATION: &str = "kubernetes.io/ingress.class";
const DEFAULT_CLASS: &str = "ingressclass.kubernetes.io/is-default-class";

/// Who takes an Ingress that names no class.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Classless {
    /// The controller of the default class takes it, if there is one.
    DefaultClass,
    Gke,
    OpenShiftRouter,
}

#[derive(Clone, Copy)]
pub struct Classes<'a> {
    pub objects: &'a Objects,
    pub classless: Classless,
    /// The classes that the user has declared to build nothing.
    pub passive: &'a [String],
}

#[derive(Clone, Copy)]
pub struct Class<'a> {
    /// `None` for an Ingress that has no class.
    pub name: Option<&'a str>,
    /// The IngressClass or GatewayClass, if it is at hand.
    pub object: Option<&'a Arc<DynamicObject>>,
    pub builds: Builds,
}

impl<'a> Classes<'a> {
    pub fn of(&self, kind: FrontendKind, object: &'a DynamicObject) -> Class<'a> {
        let spec = &object.data["spec"];
        let annotated = annotated_class(object);
        let mut class = match kind {
            FrontendKind::Gateway => {
                self.named(kind, spec["gatewayClassName"].as_str().unwrap_or_default())
            }
            _ => {
                let field = class_name(object).map(|it| self.named(kind, it));
                let by_field = field.unwrap_or_else(|| self.of_classless());
                match annotated {
                    Some(name) if by_field.builds != Builds::LoadBalancer(ScopeRule::AutoMode) => {
                        self.named(kind, name)
                    }
                    _ => by_field,
                }
            }
        };
        if class.builds == Builds::Unknown && class.object.is_none() {
            // A controller that builds nothing cannot vouch for an Ingress that any other may take.
            let counts =
                |it: &Builds| class.name.is_some() || matches!(it, Builds::LoadBalancer(_));
            class.builds = by_traces(kind, object)
                .filter(counts)
                .unwrap_or(Builds::Unknown);
        }
        class
    }

    pub fn named(&self, kind: FrontendKind, name: &'a str) -> Class<'a> {
        let (class_kind, field) = match kind {
            FrontendKind::Gateway => (ObjectKind::GatewayClass, "controllerName"),
            _ => (ObjectKind::IngressClass, "controller"),
        };
        let object = self.objects.get(class_kind, "", name);
        let controller = object.map(|it| it.data["spec"][field].as_str().unwrap_or_default());
        let fits = |row: &Implementation| match controller {
            None | Some(GKE_GATEWAYS) => row.has_name(name),
            Some(controller) => row.controllers.iter().any(|it| controller.starts_with(it)),
        };
        let builds = match find(kind, fits) {
            Some(builds) => builds,
            None if self.passive.iter().any(|it| it == name) => Builds::Nothing,
            None => Builds::Unknown,
        };
        Class {
            name: Some(name),
            object,
            builds,
        }
    }

    /// Returns what an Ingress gets that names no class.
    pub fn of_classless(&self) -> Class<'a> {
        let builds = match (self.classless, self.default_name()) {
            (Classless::Gke, _) => Builds::LoadBalancer(ScopeRule::Always(Scope::External)),
            (_, Some(name)) => return self.named(FrontendKind::Ingress, name),
            (Classless::OpenShiftRouter, None) => Builds::Nothing,
            (Classless::DefaultClass, None) => Builds::Unknown,
        };
        Class {
            name: None,
            object: None,
            builds,
        }
    }

    /// Of several default classes, Kubernetes takes the newest. Manifests have no age, so there the riskiest counts.
    pub fn default_name(&self) -> Option<&'a str> {
        let classes = self.objects.of_kind(ObjectKind::IngressClass);
        let is_default = |it: &&Arc<DynamicObject>| {
            it.annotations()
                .get(DEFAULT_CLASS)
                .is_some_and(|it| it == "true")
        };
        let newest = classes.filter(is_default).max_by_key(|it| {
            let builds = self
                .named(
                    FrontendKind::Ingress,
                    it.metadata.name.as_deref().unwrap_or_default(),
                )
                .builds;
            (
                it.creation_timestamp(),
                matches!(builds, Builds::LoadBalancer(_)),
                builds != Builds::Nothing,
            )
        });
        newest?.metadata.name.as_deref()
    }
}

/// GKE reads an empty annotation as none.
pub fn annotated_class(ingress: &DynamicObject) -> Option<&String> {
    ingress
        .annotations()
        .get(CLASS_ANNOTATION)
        .filter(|it| !it.is_empty())
}

fn find(kind: FrontendKind, fits: impl Fn(&Implementation) -> bool) -> Option<Builds> {
    let mut rows = TABLE.iter();
    rows.find(|it| it.kind == kind && fits(it))
        .map(|it| it.builds)
}

/// Guesses the controller from the kind of the object's parameters, or from its annotations.
fn by_traces(kind: FrontendKind, object: &DynamicObject) -> Option<Builds> {
    let named = &object.data["spec"]["infrastructure"]["parametersRef"]["kind"];
    match PARAMETERS.iter().find(|it| named == it.0) {
        Some((_, builds)) => Some(*builds),
        None => find(kind, |row| {
            let has = |start| object.annotations().keys().any(|it| it.starts_with(start));
            row.annotations.is_some_and(has)
        }),
    }
}
