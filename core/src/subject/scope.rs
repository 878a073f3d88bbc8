//! Works out whether one load balancer is public or internal (its scope), and how the user can make
//! it internal. A "frontend" is the Service, Ingress or Gateway that gets the load balancer. A
//! "frontend NLB" is something else: the AWS Load Balancer Controller's term for an NLB that it
//! puts in front of an Ingress's ALB.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::access::AccessFacts;
use crate::{
    access::Access,
    api::{ExceptionKind, Scope},
    cloud::OtherBalancer,
    exposure::Evidence,
    frontend::{
        Frontend,
        alb::FRONTEND_NLB_SCHEME,
        alb_access::CLOSE_IPV6,
        gateway::{GATEWAY_LABEL, has_word, named_by},
    },
    naming,
    ownership::OWNER_LABEL,
    platform::Profile,
};

/// The scope and the listeners of one load balancer, which ExposurePolicies are checked against.
#[derive(Debug, Clone)]
pub struct ScopeFacts {
    /// How messages refer to the load balancer, such as `Service web`.
    pub title: String,
    /// The kinds and names that an ExposurePolicy's exception can use to refer to the load
    /// balancer.
    pub names: Vec<(ExceptionKind, String)>,
    /// For an additional load balancer of the object, its id or a description such as "the frontend
    /// NLB". This is `None` for the object's main load balancer.
    pub further: Option<String>,
    pub access: AccessFacts,
    /// The name of the Service, if the frontend is a Service. The name may contain a hash of an
    /// IngressController's name, which [`Self::is_named`] looks for.
    pub service_name: Option<String>,
    /// The scope that the object declares, or `None` if that is not certain.
    pub declared: Option<Scope>,
    pub read: ScopeReading,
    /// Why the scope cannot be determined from the object. If this is set, the result of a scope
    /// check is unknown until the load balancer itself shows its scope.
    pub doubt: Option<String>,
    /// How the Ingresses of a group disagree on the scope, if they do.
    pub conflict: Option<String>,
    /// Advice on making the load balancer internal. If following the advice has a cost, such as an
    /// outage, the text says so.
    pub remedy: String,
}

/// What the cloud, or the load balancer's address, shows about the scope.
#[derive(Debug, Clone, PartialEq)]
pub enum ScopeReading {
    /// There is no load balancer yet, or there is one that lbsteward does not read and whose
    /// addresses do not show the scope.
    Unobtainable,
    /// The scope could be read, but has not been. The message gives the reason.
    Unread(String),
    Read(Scope),
    /// lbsteward does not read this cloud, and infers the scope from the load balancer's IP
    /// addresses.
    Address(Scope),
}

impl ScopeFacts {
    /// Returns the facts about the frontend's main load balancer. `owner` is the name of the
    /// IngressController that manages the Service, if there is one.
    pub fn of(
        frontend: &Frontend,
        profile: &Profile,
        owner: Option<&str>,
        read: ScopeReading,
    ) -> Self {
        let (kind, name) = (frontend.kind_name(), frontend.name());
        let owners = owner.map(|it| (ExceptionKind::IngressController, it.to_owned()));
        let itself = kind.parse().ok().map(|kind| (kind, name.to_owned()));
        let mut names = Vec::from_iter(owners.into_iter().chain(itself));
        // `edit` is advice on how to change the object so that it asks for an internal scope.
        let (declared, edit, conflict) = match frontend {
            Frontend::Service(service) => {
                names.extend(owners_in_labels(service));
                let declared = (profile.certain_scope)(profile, service);
                let mut advice = profile.advice_for_internal(service);
                if named_by(service).is_some() && profile.has_scope() {
                    advice += " through its Gateway's spec.infrastructure.annotations";
                }
                (declared, advice, None)
            }
            Frontend::Direct(it, _) => (
                it.declared_scope,
                it.scope_advice.clone(),
                it.scope_conflict.clone(),
            ),
        };
        let doubt = match frontend {
            Frontend::Direct(it, _) => it.doubt.clone(),
            _ => (!profile.has_scope()).then(|| {
                "on this platform only an IP address shows the scope, and there is no address"
                    .to_owned()
            }),
        };
        // lbsteward cannot say what a change of scope costs if it does not know the controller, or
        // if the Ingress or Gateway is not on AWS.
        let is_cost_unknown = frontend
            .direct()
            .is_some_and(|it| !it.is_on_aws || it.doubt.is_some());
        let second =
            format!("create a second {kind} that is internal, move DNS to it, and delete this one");
        let remedy = match frontend.service() {
            // The attribute that blocks IPv6 traffic from the internet can be changed on a live
            // load balancer, so this advice needs no warning.
            _ if edit == CLOSE_IPV6 => edit,
            _ if owner.is_some() && declared.is_some() => {
                "set loadBalancer.scope: Internal on its IngressController".to_owned()
            }
            _ if conflict.is_some() => "give all Ingresses of the group the scheme internal, or split the group; the controller rebuilds a load balancer whose scheme changes, with an outage".to_owned(),
            _ if !frontend.is_built() || owner.is_some() || is_cost_unknown || !profile.has_scope() => edit,
            Some(_) if !profile.is_scope_immutable => format!("{edit}, which gives it a new address"),
            Some(service) if !(profile.rebuilds_for_scope)(service) => format!(
                "an annotation has no effect on a live load balancer of this controller; to avoid an outage, {second}"
            ),
            _ => format!(
                "if you {edit}, the controller deletes the load balancer and builds a new one, with an outage; to avoid an outage, {second}"
            ),
        };
        Self {
            title: format!("{kind} {name}"),
            names,
            further: None,
            access: AccessFacts::of(frontend, profile),
            service_name: frontend.service().map(ResourceExt::name_any),
            declared,
            read,
            doubt,
            conflict,
            remedy,
        }
    }

    /// Returns the scope that the IP addresses show, if they are conclusive. A private address is
    /// not conclusive for a load balancer that is declared public, because the load balancer may be
    /// behind NAT.
    pub fn by_address(&self) -> Option<Scope> {
        match (&self.read, self.declared) {
            (ScopeReading::Address(Scope::Internal), Some(Scope::External)) => None,
            (ScopeReading::Address(scope), _) => Some(*scope),
            _ => None,
        }
    }

    /// Returns the facts about the object's additional load balancers, in this order:
    ///
    /// - Each of `others`, which were found in the cloud.
    /// - A frontend NLB that the object asks for, but that has not been found in the cloud.
    /// - An earlier load balancer, if the object's finalizers show that there is one.
    pub fn further(&self, frontend: &Frontend, others: &[OtherBalancer]) -> Vec<Self> {
        let nlb = frontend.direct().and_then(|it| it.frontend_nlb);
        let undeclared = || {
            Arc::new(Access::unknown(
                "no object declares this load balancer's listeners",
            ))
        };
        let of_nlb = |read| Self {
            title: format!("the frontend NLB of {}", self.title),
            declared: nlb.flatten(),
            further: Some("the frontend NLB".to_owned()),
            access: AccessFacts {
                declared: frontend
                    .frontend_nlb_access()
                    .cloned()
                    .unwrap_or_else(undeclared),
                read: None,
                unread: None,
            },
            read,
            doubt: None,
            conflict: None,
            remedy: format!(
                "annotate it {FRONTEND_NLB_SCHEME}: \"internal\", which makes the controller delete the live NLB and build a new one"
            ),
            ..self.clone()
        };
        let of_other = |other: &OtherBalancer| {
            let read = other
                .scope
                .clone()
                .map_or_else(ScopeReading::Unread, ScopeReading::Read);
            let mut facts = Self {
                further: Some(other.id.clone()),
                ..of_nlb(read)
            };
            facts.access.read.clone_from(&other.access);
            facts.access.unread = other.scope.clone().err().map(Arc::from);
            let remedy = match other.is_left_behind {
                // This is the frontend NLB that the object asks for.
                false if nlb.is_some() => return facts,
                false => "find out what created this load balancer",
                true => {
                    "it is left from before a change of type or controller and may still carry traffic, so move DNS off it and delete it in the cloud"
                }
            };
            facts.access.declared = undeclared();
            Self {
                title: format!("{} at {}", self.title, other.id),
                declared: None,
                remedy: remedy.to_owned(),
                ..facts
            }
        };
        let is_unbuilt = nlb.is_some() && others.iter().all(|it| it.is_left_behind);
        let unbuilt = is_unbuilt.then(|| of_nlb(ScopeReading::Unobtainable));
        let earlier = frontend
            .direct()
            .and_then(|it| it.multiple_finalizers.as_ref())
            .map(|finalizers| Self {
                title: format!("an earlier load balancer of {}", self.title),
                declared: None,
                further: Some("an earlier load balancer".to_owned()),
                access: AccessFacts {
                    declared: undeclared(),
                    read: None,
                    unread: None,
                },
                doubt: Some(format!(
                    "the finalizers {finalizers} show that the object has a load balancer that its status does not list"
                )),
                remedy: "if this lasts, lbsteward audit --all finds that load balancer".to_owned(),
                ..of_nlb(ScopeReading::Unobtainable)
            });
        let mut further = Vec::from_iter(others.iter().map(of_other).chain(unbuilt).chain(earlier));
        for facts in &mut further {
            facts.access.in_front_of(&self.access);
        }
        further
    }

    /// Returns the scope and what it is based on. A read of the cloud is preferred, then the IP
    /// addresses, and then the declaration.
    pub fn best_scope(&self) -> (Option<Scope>, Evidence) {
        match self.read {
            ScopeReading::Read(scope) => (Some(scope), Evidence::ReadBack),
            _ if let Some(scope) = self.by_address() => (Some(scope), Evidence::ReadBack),
            _ => (self.declared, Evidence::Declared),
        }
    }

    /// Whether an exception with this kind and name refers to the load balancer. `None` matches any
    /// kind or name. The admission policy implements the same rule in CEL.
    pub fn is_named(&self, kind: Option<ExceptionKind>, name: Option<&str>) -> bool {
        let fits = |it: ExceptionKind| kind.is_none_or(|kind| kind == it);
        let hash = name
            .filter(|_| fits(ExceptionKind::IngressController))
            .and_then(naming::hashed_part);
        (self.names.iter())
            .any(|(its_kind, it)| fits(*its_kind) && name.is_none_or(|name| name == it))
            || hash
                .zip(self.service_name.as_ref())
                .is_some_and(|(hash, it)| it.contains(&hash))
    }
}

/// Returns the IngressController and the Gateway that the Service's labels refer to. A label counts
/// only if the Service's name is derived from the label's value.
fn owners_in_labels(service: &Service) -> impl Iterator<Item = (ExceptionKind, String)> {
    let (name, labels) = (service.name_any(), service.labels());
    let is_its_service = |it: &&String| name.starts_with(&format!("{it}-lb"));
    let owner = labels.get(OWNER_LABEL).filter(is_its_service);
    let gateway = labels.get(GATEWAY_LABEL).filter(|it| has_word(&name, it));
    let owner = owner.map(|it| (ExceptionKind::IngressController, it.clone()));
    owner
        .into_iter()
        .chain(gateway.map(|it| (ExceptionKind::Gateway, it.clone())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::Platform;

    #[test]
    fn an_exception_for_an_ingress_controller_covers_its_services_even_with_hashed_names() {
        let (borderline, long) = ("a".repeat(60), "a".repeat(100));
        let owners = [
            "web",
            "shop.example.com",
            "shop-example-com",
            "3scale",
            &borderline,
            &long,
        ];
        for (owner, ordinal) in owners.iter().flat_map(|it| [(it, 1), (it, 2)]) {
            let mut service = Service::default();
            service.metadata.name = Some(naming::service_name(owner, ordinal));
            (service.labels_mut()).insert(OWNER_LABEL.to_owned(), naming::label_value(owner));
            let profile = Platform::Aws.profile();
            let facts = ScopeFacts::of(&service.into(), profile, None, ScopeReading::Unobtainable);
            for name in owners {
                assert_eq!(
                    facts.is_named(None, Some(name)),
                    name == *owner,
                    "wrong answer to whether an exception for {name} covers {}",
                    facts.title
                );
            }
        }
    }
}
