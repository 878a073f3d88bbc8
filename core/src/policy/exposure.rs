//! One ExposurePolicy, parsed, and its verdict on a load balancer.

use k8s_openapi::{api::core::v1::Service, jiff::Timestamp};
use kube::ResourceExt;

use super::{
    compliance::{PolicyKind, Violation},
    header::Header,
    namespace::NamespaceMeta,
};
use crate::{
    api::{Exception, ExposurePolicy, Scope, schema, validate},
    condition::Reason,
    frontend::{
        DirectFrontend,
        gateway::{GATEWAY_LABEL, has_word},
    },
    ownership::OWNER_LABEL,
    platform::Profile,
};

#[derive(Debug, Clone, PartialEq)]
pub struct ExposureRule {
    pub header: Header,
    allowed: Vec<Scope>,
    /// As of the time that it was compiled for.
    pub unexpired: Vec<Exception>,
    expired: Vec<Exception>,
}

/// A load balancer, as an ExposurePolicy sees it.
pub struct Exposed {
    /// Such as `Service web`.
    pub title: String,
    /// What an exception may call it.
    pub names: Vec<String>,
    /// `None` where that is not certain.
    pub declared: Option<Scope>,
    pub read: Option<Scope>,
    /// How to declare it internal.
    pub advice: String,
}

impl ExposureRule {
    pub fn compile(policy: &ExposurePolicy, now: Timestamp) -> Self {
        let spec = &policy.spec;
        let mut header = Header::new(
            PolicyKind::ExposurePolicy,
            &policy.metadata,
            &spec.namespace_selector,
            spec.on_violation,
        );
        header.field(validate::require(!spec.allowed_scopes.is_empty(), || {
            "spec.allowedScopes is empty; name Internal, External or both".to_owned()
        }));
        header.field(validate::at_most(
            "spec.exceptions",
            spec.exceptions.len(),
            schema::MAX_EXCEPTIONS,
        ));
        for (index, exception) in spec.exceptions.iter().enumerate() {
            for name in exception.name.iter().chain([&exception.namespace]) {
                header.field(validate::require(validate::is_dns_name(name), || format!("spec.exceptions[{index}]: {name:?} is no name of an object; an exception takes no wildcard")));
            }
        }
        let (expired, unexpired) = spec
            .exceptions
            .iter()
            .cloned()
            .partition(|it: &Exception| it.expires.as_ref().is_some_and(|at| at.0 <= now));
        Self {
            header,
            allowed: spec.allowed_scopes.clone(),
            unexpired,
            expired,
        }
    }

    pub fn next_expiry(&self) -> Option<Timestamp> {
        self.unexpired
            .iter()
            .filter_map(|it| Some(it.expires.as_ref()?.0))
            .min()
    }

    pub fn judge(&self, namespace: &NamespaceMeta, exposed: &Exposed) -> Option<Violation> {
        let Exposed {
            title,
            names,
            declared,
            read,
            advice,
        } = exposed;
        let scope = read.or(*declared);
        let is_allowed = match scope {
            Some(scope) => self.allowed.contains(&scope),
            None => [Scope::Internal, Scope::External]
                .iter()
                .all(|it| self.allowed.contains(it)),
        };
        let applies = |it: &&Exception| {
            it.namespace == namespace.name()
                && it.name.as_ref().is_none_or(|name| names.contains(name))
        };
        if is_allowed || self.unexpired.iter().any(|it| applies(&it)) {
            return None;
        }
        let (fact, remedy) = match (scope, read) {
            (Some(Scope::Internal), _) => ("is internal", "make it public"),
            (Some(_), Some(_)) if *declared == Some(Scope::Internal) => (
                "is annotated internal, but its load balancer is public",
                "create it again",
            ),
            (Some(_), Some(_)) => ("has a public load balancer", &**advice),
            (Some(_), None) => ("asks for a public load balancer", &**advice),
            (None, _) => ("does not say for certain that it is internal", &**advice),
        };
        let expiry = self
            .expired
            .iter()
            .filter(applies)
            .filter_map(|it| Some(it.expires.as_ref()?.0))
            .max();
        let exception = expiry.map_or("give it an exception".to_owned(), |at| {
            format!("renew the exception that expired at {at}")
        });
        let message = format!(
            "{title} {fact}, which {} does not allow; {remedy}, or {exception}",
            self.header.id
        );
        Some(self.header.violation(Reason::ScopeNotAllowed, "", message))
    }
}

impl Exposed {
    pub fn direct(frontend: &DirectFrontend, read: Option<Scope>) -> Self {
        Self {
            title: frontend.title(),
            names: vec![frontend.object.name_any()],
            declared: frontend.declared_scope,
            read,
            advice: frontend.scope_advice.clone(),
        }
    }

    pub fn service(service: &Service, profile: &Profile, read: Option<Scope>) -> Self {
        let (name, declared) = (
            service.name_any(),
            (profile.certain_scope)(profile, service),
        );
        let owner = service
            .labels()
            .get(OWNER_LABEL)
            .filter(|it| name.starts_with(&format!("{it}-lb")));
        let gateway = service
            .labels()
            .get(GATEWAY_LABEL)
            .filter(|it| has_word(&name, it));
        Self {
            title: format!("Service {name}"),
            advice: match owner {
                Some(_) if declared.is_some() => {
                    "set loadBalancer.scope: Internal on its IngressController".to_owned()
                }
                _ => profile.advice_for_internal(service),
            },
            names: owner
                .into_iter()
                .chain(gateway)
                .cloned()
                .chain([name])
                .collect(),
            declared,
            read,
        }
    }
}
