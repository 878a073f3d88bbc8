//! Parses an ExposurePolicy, which limits who can connect to load balancers. Parsing sorts the
//! policy's exceptions into expired and unexpired ones, so the policy must be compiled again at
//! [`CompiledExposurePolicy::next_expiry`].

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::{finding::PolicyKind, header::PolicyHeader, limits::Limits};
use crate::{
    api::{
        Exception, ExceptionKind, ExposurePolicy, ListenerRules, Scope, Setting, TlsVersion,
        schema, validate,
    },
    subject::{Identity, ScopeFacts},
};

/// A policy's status warns this long before an exception expires.
const WARNING_PERIOD: SignedDuration = SignedDuration::from_hours(14 * 24);

/// A parsed and validated ExposurePolicy.
#[derive(Debug, Clone, PartialEq)]
pub struct CompiledExposurePolicy {
    pub header: PolicyHeader,
    /// The scopes in `spec.allowedScopes`.
    pub(super) allowed: Vec<Scope>,
    pub external: ScopeRules,
    pub internal: ScopeRules,
    /// The exceptions that had not expired when the policy was compiled.
    pub unexpired: Vec<CompiledException>,
    pub expired: Vec<CompiledException>,
}

/// The listener rules for either the external or the internal load balancers.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ScopeRules {
    pub limits: Limits,
    pub min_tls: Option<TlsVersion>,
    /// The settings that must be on, such as access logs.
    pub required: Vec<Setting>,
}

/// An exception of an ExposurePolicy, with its ports and source ranges parsed.
#[derive(Debug, Clone, PartialEq)]
pub struct CompiledException {
    pub spec: Exception,
    pub limits: Limits,
    /// Whether at most 14 days were left when the policy was compiled.
    pub expires_soon: bool,
}

impl ScopeRules {
    fn compile(header: &mut PolicyHeader, field: &str, rules: Option<&ListenerRules>) -> Self {
        rules.map_or_else(Self::default, |it| Self {
            limits: Limits::compile(
                header,
                field,
                it.ports.as_deref(),
                it.source_ranges.as_deref(),
            ),
            min_tls: it.min_tls,
            required: it.require.clone(),
        })
    }
}

impl CompiledException {
    /// Whether the exception's namespace, kind and name match this load balancer. Expiry is not
    /// checked. The namespace must be that of the Service, Ingress or Gateway. If a Service was
    /// created for a Gateway, an exception for that Gateway, in its namespace, also matches.
    pub(super) fn is_for(&self, identity: &Identity, facts: &ScopeFacts) -> bool {
        let Exception {
            namespace,
            kind,
            name,
            ..
        } = &self.spec;
        (namespace == identity.home.name() && facts.is_named(*kind, name.as_deref()))
            || identity.gateway.iter().any(|gateway| {
                namespace == gateway.namespace.name()
                    && kind.is_none_or(|it| it == ExceptionKind::Gateway)
                    && name.as_ref().is_none_or(|it| *it == gateway.title.name)
            })
    }
}

impl CompiledExposurePolicy {
    pub fn compile(policy: &ExposurePolicy, now: Timestamp) -> Self {
        let spec = &policy.spec;
        let mut header = PolicyHeader::new(
            PolicyKind::ExposurePolicy,
            &policy.metadata,
            &spec.namespace_selector,
            spec.on_violation,
        );
        header.field(validate::require(!spec.allowed_scopes.is_empty(), || {
            "spec.allowedScopes is empty; list Internal, External or both".to_owned()
        }));
        header.field(validate::at_most(
            "spec.exceptions",
            spec.exceptions.len(),
            schema::MAX_EXCEPTIONS,
        ));
        let mut exceptions = Vec::new();
        for (index, exception) in spec.exceptions.iter().enumerate() {
            let (ports, ranges) = (
                exception.ports.as_deref(),
                exception.source_ranges.as_deref(),
            );
            exceptions.push(CompiledException {
                spec: exception.clone(),
                expires_soon: (exception.expires.iter())
                    .any(|at| at.0.duration_since(now) <= WARNING_PERIOD),
                limits: Limits::compile(
                    &mut header,
                    &format!("spec.exceptions[{index}]"),
                    ports,
                    ranges,
                ),
            });
            for name in exception.name.iter().chain([&exception.namespace]) {
                header.field(validate::require(validate::is_dns_name(name), || format!("spec.exceptions[{index}]: {name:?} is not a valid object name; an exception takes no wildcard")));
            }
        }
        let has_expired =
            |it: &CompiledException| it.spec.expires.as_ref().is_some_and(|at| at.0 <= now);
        let (expired, unexpired) = exceptions.into_iter().partition(has_expired);
        Self {
            external: ScopeRules::compile(&mut header, "spec.external", spec.external.as_ref()),
            internal: ScopeRules::compile(&mut header, "spec.internal", spec.internal.as_ref()),
            header,
            allowed: spec.allowed_scopes.clone(),
            unexpired,
            expired,
        }
    }

    /// Returns the unexpired exceptions for a load balancer, most specific first. An exception with
    /// a name comes before an exception for a whole namespace.
    pub(super) fn exceptions_for(
        &self,
        identity: &Identity,
        facts: &ScopeFacts,
    ) -> Vec<&CompiledException> {
        let mut found = Vec::from_iter(
            self.unexpired
                .iter()
                .filter(|it| it.is_for(identity, facts)),
        );
        found.sort_by_key(|it| (it.spec.name.is_none(), it.spec.kind.is_none()));
        found
    }

    /// Whether the policy requires a load balancer setting, such as access logs.
    pub fn requires_settings(&self) -> bool {
        !self.external.required.is_empty() || !self.internal.required.is_empty()
    }

    /// Whether the policy sets a minimum TLS version.
    pub fn checks_tls(&self) -> bool {
        self.external.min_tls.is_some() || self.internal.min_tls.is_some()
    }

    /// Returns the next time at which an exception expires or enters its 14-day warning period.
    pub fn next_expiry(&self) -> Option<Timestamp> {
        let next = |it: &CompiledException| {
            let at = it.spec.expires.as_ref()?.0;
            match it.expires_soon {
                true => Some(at),
                false => at.checked_sub(WARNING_PERIOD).ok(),
            }
        };
        self.unexpired.iter().filter_map(next).min()
    }
}
