//! Whether one load balancer is public, and what it would take to make it internal.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::access::AccessFacts;
use crate::{
    access::Access,
    api::{ExceptionKind, Scope},
    cloud::OtherBalancer,
    exposure::Basis,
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

#[derive(Debug, Clone)]
pub struct ScopeFacts {
    /// Such as `Service web`.
    pub title: String,
    /// The objects by which an exception may refer to it.
    pub names: Vec<(ExceptionKind, String)>,
    /// Its id, or a description, if it is not the object's first load balancer.
    pub further: Option<String>,
    pub access: AccessFacts,
    /// Its name if it is a Service, as a hash in that name may stand for an IngressController's.
    pub service_name: Option<String>,
    /// The scope that it is certain to ask for.
    pub declared: Option<Scope>,
    pub read: ScopeReading,
    /// Why nothing but the load balancer itself can tell its scope. Until it does, the verdict is unknown.
    pub doubt: Option<String>,
    /// Why it is not certain to ask for a scope, where that is more than an omission.
    pub conflict: Option<String>,
    /// How to make it internal. The advice is safe to follow, or says what it costs.
    pub remedy: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ScopeReading {
    /// There is no load balancer yet, or lbsteward does not read this cloud.
    Unobtainable,
    /// The message says why.
    Unread(String),
    Read(Scope),
    /// The cloud is not read, and the load balancer's IP addresses show this.
    Address(Scope),
}

impl ScopeFacts {
    /// `owner` is the name of the IngressController that manages the Service, if one does.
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
        let (declared, edit, conflict) = match frontend {
            Frontend::Service(service) => {
                names.extend(made_for(service));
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
            _ => (!profile.has_scope())
                .then(|| "on this platform only an IP address tells, and it has none".to_owned()),
        };
        let is_fixed = frontend
            .direct()
            .is_some_and(|it| !it.is_on_aws || it.doubt.is_some());
        let second =
            format!("create a second {kind} that is internal, move DNS to it, and delete this one");
        let remedy = match frontend.service() {
            // That attribute is changed in place.
            _ if edit == CLOSE_IPV6 => edit,
            _ if owner.is_some() && declared.is_some() => {
                "set loadBalancer.scope: Internal on its IngressController".to_owned()
            }
            _ if conflict.is_some() => "give all of them the scheme internal, or split the group; the controller rebuilds a load balancer whose scheme changes, with an outage".to_owned(),
            _ if !frontend.is_built() || owner.is_some() || is_fixed || !profile.has_scope() => edit,
            Some(_) if !profile.is_scope_immutable => format!("{edit}, which gives it a new address"),
            Some(service) if !(profile.rebuilds_for_scope)(service) => format!(
                "an annotation has no effect on a live load balancer of this controller; with no outage, {second}"
            ),
            _ => format!(
                "if you {edit}, the controller deletes the load balancer and builds a new one, with an outage; with no outage, {second}"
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

    /// Returns the scope if the address decides it. A private address does not refute a public load balancer,
    /// because NAT may stand in front.
    pub fn by_address(&self) -> Option<Scope> {
        match (&self.read, self.declared) {
            (ScopeReading::Address(Scope::Internal), Some(Scope::External)) => None,
            (ScopeReading::Address(scope), _) => Some(*scope),
            _ => None,
        }
    }

    /// Returns the facts about the object's further load balancers: those in `others`, which were read, and the
    /// frontend NLB that it asks for.
    pub fn further(&self, frontend: &Frontend, others: &[OtherBalancer]) -> Vec<Self> {
        let nlb = frontend.direct().and_then(|it| it.frontend_nlb);
        let undeclared = || Arc::new(Access::unknown("no object declares them"));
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
                "annotate it {FRONTEND_NLB_SCHEME}: \"internal\", on which the controller deletes a live NLB and builds a new one"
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
                false if nlb.is_some() => return facts,
                false => "find out what has built it",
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
        let held = frontend
            .direct()
            .and_then(|it| it.several_holders.as_ref())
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
                    "the finalizers {finalizers} show that it has one more than its status names"
                )),
                remedy: "if this lasts, lbsteward audit --all finds that load balancer".to_owned(),
                ..of_nlb(ScopeReading::Unobtainable)
            });
        let mut further = Vec::from_iter(others.iter().map(of_other).chain(unbuilt).chain(held));
        for facts in &mut further {
            facts.access.in_front_of(&self.access);
        }
        further
    }

    /// Returns the scope by the best evidence, and whether that is more than a declaration.
    pub fn best_scope(&self) -> (Option<Scope>, Basis) {
        match self.read {
            ScopeReading::Read(scope) => (Some(scope), Basis::ReadBack),
            _ if let Some(scope) = self.by_address() => (Some(scope), Basis::ReadBack),
            _ => (self.declared, Basis::Declared),
        }
    }

    /// Whether an exception with this kind and this name refers to it. The admission policy says the same in CEL.
    pub fn is_named(&self, kind: Option<ExceptionKind>, name: Option<&str>) -> bool {
        let fits = |it: ExceptionKind| kind.is_none_or(|kind| kind == it);
        let hash = name
            .filter(|_| fits(ExceptionKind::IngressController))
            .and_then(naming::hashed_part);
        (self.names.iter()).any(|(its, it)| fits(*its) && name.is_none_or(|name| name == it))
            || hash
                .zip(self.service_name.as_ref())
                .is_some_and(|(hash, it)| it.contains(&hash))
    }
}

/// The IngressController and the Gateway that a Service's labels name, if its own name follows from theirs.
fn made_for(service: &Service) -> impl Iterator<Item = (ExceptionKind, String)> {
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
    fn an_exception_for_an_ingress_controller_covers_its_services_also_where_their_names_are_hashed()
     {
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
                    "{name} for {}",
                    facts.title
                );
            }
        }
    }
}
