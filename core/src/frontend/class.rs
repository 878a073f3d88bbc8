//! Finds the class of an Ingress or a Gateway, and determines what the controller of that class
//! creates for the object: a cloud load balancer, a Service, or nothing. If the IngressClass or
//! GatewayClass is missing, the controller is guessed from the class name, or from the object's
//! parameters and annotations.

use std::sync::Arc;

use kube::{ResourceExt, core::DynamicObject};

use super::{
    objects::{ObjectKind, Objects, class_name},
    table::{ControllerOutput, GKE_GATEWAYS, KnownController, PARAMETERS, ScopeRule, TABLE},
};
use crate::api::{FrontendKind, Scope};

/// The annotation that sets an Ingress's class. For most controllers, it overrides
/// `spec.ingressClassName`.
pub const CLASS_ANNOTATION: &str = "kubernetes.io/ingress.class";
const DEFAULT_CLASS: &str = "ingressclass.kubernetes.io/is-default-class";

/// The controller that handles an Ingress with no class.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ClasslessHandler {
    /// The controller of the default IngressClass, if there is such a class.
    DefaultClass,
    /// GKE's controller, which creates a public load balancer, even if there is a default class.
    Gke,
    /// OpenShift's router, unless there is a default IngressClass.
    OpenShiftRouter,
}

/// The data that is needed to resolve the class of an Ingress or a Gateway.
#[derive(Clone, Copy)]
pub struct Classes<'a> {
    pub objects: &'a Objects,
    /// The controller that handles an Ingress with no class in this cluster.
    pub classless: ClasslessHandler,
    /// The classes that create no load balancer, according to the user's `--passive-class` flags.
    /// The flag has no effect on a class whose controller lbsteward recognises.
    pub passive: &'a [String],
}

/// A resolved class, and what its controller creates.
#[derive(Clone, Copy)]
pub struct Class<'a> {
    /// The class name, or `None` if an Ingress specifies no class and no default class applies.
    pub name: Option<&'a str>,
    /// The IngressClass or GatewayClass, if it was found.
    pub object: Option<&'a Arc<DynamicObject>>,
    /// What the class's controller creates for an Ingress or a Gateway.
    pub builds: ControllerOutput,
}

impl<'a> Classes<'a> {
    /// Returns the class of an Ingress or a Gateway.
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
                // The annotation overrides the field, except in EKS Auto Mode, which ignores it.
                match annotated {
                    Some(name)
                        if by_field.builds
                            != ControllerOutput::LoadBalancer(ScopeRule::AutoMode) =>
                    {
                        self.named(kind, name)
                    }
                    _ => by_field,
                }
            }
        };
        if class.builds == ControllerOutput::Unknown && class.object.is_none() {
            // Any controller may pick up an Ingress with no class. The annotations of one
            // controller, such as ingress-nginx, therefore do not prove that the Ingress gets no
            // load balancer. For such an Ingress, accept the guess only if the guessed controller
            // creates a load balancer.
            let counts = |it: &ControllerOutput| {
                class.name.is_some() || matches!(it, ControllerOutput::LoadBalancer(_))
            };
            class.builds = guess_controller(kind, object)
                .filter(counts)
                .unwrap_or(ControllerOutput::Unknown);
        }
        class
    }

    /// Resolves a class by its name.
    pub fn named(&self, kind: FrontendKind, name: &'a str) -> Class<'a> {
        let (class_kind, field) = match kind {
            FrontendKind::Gateway => (ObjectKind::GatewayClass, "controllerName"),
            _ => (ObjectKind::IngressClass, "controller"),
        };
        let object = self.objects.get(class_kind, "", name);
        let controller = object.map(|it| it.data["spec"][field].as_str().unwrap_or_default());
        // Match by the class name if the class is missing, or if it is one of GKE's
        // GatewayClasses, which all have the same controller name.
        let fits = |row: &KnownController| match controller {
            None | Some(GKE_GATEWAYS) => row.has_name(name),
            Some(controller) => row.controllers.iter().any(|it| controller.starts_with(it)),
        };
        let builds = match find(kind, fits) {
            Some(builds) => builds,
            None if self.passive.iter().any(|it| it == name) => ControllerOutput::Nothing,
            None => ControllerOutput::Unknown,
        };
        Class {
            name: Some(name),
            object,
            builds,
        }
    }

    /// Returns the class that applies to an Ingress that specifies none.
    pub fn of_classless(&self) -> Class<'a> {
        let builds = match (self.classless, self.default_name()) {
            (ClasslessHandler::Gke, _) => {
                ControllerOutput::LoadBalancer(ScopeRule::Always(Scope::External))
            }
            (_, Some(name)) => return self.named(FrontendKind::Ingress, name),
            (ClasslessHandler::OpenShiftRouter, None) => ControllerOutput::Nothing,
            (ClasslessHandler::DefaultClass, None) => ControllerOutput::Unknown,
        };
        Class {
            name: None,
            object: None,
            builds,
        }
    }

    /// Returns the name of the default IngressClass.
    ///
    /// If there are several, Kubernetes uses the newest. Classes from manifests have no creation
    /// time, so among those the class that is most likely to create a load balancer is chosen.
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
                matches!(builds, ControllerOutput::LoadBalancer(_)),
                builds != ControllerOutput::Nothing,
            )
        });
        newest?.metadata.name.as_deref()
    }
}

/// Returns the class in the annotation `kubernetes.io/ingress.class`. An empty value counts as not
/// set, as it does for GKE.
pub fn annotated_class(ingress: &DynamicObject) -> Option<&String> {
    ingress
        .annotations()
        .get(CLASS_ANNOTATION)
        .filter(|it| !it.is_empty())
}

/// Returns what the first known controller for which `fits` is true creates.
fn find(kind: FrontendKind, fits: impl Fn(&KnownController) -> bool) -> Option<ControllerOutput> {
    let mut rows = TABLE.iter();
    rows.find(|it| it.kind == kind && fits(it))
        .map(|it| it.builds)
}

/// Guesses the controller from the kind of the object's parameters, or from its annotations.
fn guess_controller(kind: FrontendKind, object: &DynamicObject) -> Option<ControllerOutput> {
    let parameters_kind = &object.data["spec"]["infrastructure"]["parametersRef"]["kind"];
    match PARAMETERS.iter().find(|it| parameters_kind == it.0) {
        Some((_, builds)) => Some(*builds),
        None => find(kind, |row| {
            let has = |start| object.annotations().keys().any(|it| it.starts_with(start));
            row.annotations.is_some_and(has)
        }),
    }
}
