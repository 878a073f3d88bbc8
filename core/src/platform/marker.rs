//! Annotations that set the scope.

use k8s_openapi::api::core::v1::Service;

use crate::{api::Scope, frontend::service::annotation};

pub fn internal_if(internal: bool) -> Scope {
    if internal {
        Scope::Internal
    } else {
        Scope::External
    }
}

/// An annotation that sets the scope.
pub struct ScopeMarker {
    pub key: &'static str,
    /// A value that reads as internal.
    pub internal: &'static str,
    /// The value that asks for a public load balancer. Any other that gives one is a slip.
    pub external: &'static str,
    pub read: fn(&str) -> Scope,
}

impl ScopeMarker {
    /// Whether the value gives a public load balancer without saying so.
    pub fn is_slip(&self, value: &str) -> bool {
        (self.read)(value) == Scope::External && !value.eq_ignore_ascii_case(self.external)
    }

    pub fn of(&self, service: &Service) -> Option<Scope> {
        annotation(service, self.key).map(self.read)
    }
}
