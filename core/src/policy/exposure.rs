//! One ExposurePolicy, parsed.

use k8s_openapi::jiff::Timestamp;

use super::{finding::PolicyKind, header::Header};
use crate::api::{Exception, ExposurePolicy, Scope, schema, validate};

#[derive(Debug, Clone, PartialEq)]
pub struct ExposureRule {
    pub header: Header,
    pub(super) allowed: Vec<Scope>,
    /// As of the time that it was compiled for.
    pub unexpired: Vec<Exception>,
    pub(super) expired: Vec<Exception>,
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
}
