//! Describes an annotation that sets a load balancer's scope, which means whether the load balancer
//! is internal or public. Each platform's profile lists the scope annotations of that platform.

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
pub struct ScopeAnnotation {
    pub key: &'static str,
    /// A value that makes the load balancer internal.
    pub internal: &'static str,
    /// The value that explicitly requests a public load balancer. Any other value that results in a
    /// public load balancer is treated as a typo.
    pub external: &'static str,
    /// Returns the scope that the controller derives from a value.
    pub read: fn(&str) -> Scope,
}

impl ScopeAnnotation {
    /// Returns true if the value results in a public load balancer, but is not the value that
    /// explicitly requests one.
    pub fn is_typo(&self, value: &str) -> bool {
        (self.read)(value) == Scope::External && !value.eq_ignore_ascii_case(self.external)
    }

    /// Returns the scope that this annotation sets on the Service, or `None` if the Service lacks
    /// the annotation.
    pub fn of(&self, service: &Service) -> Option<Scope> {
        annotation(service, self.key).map(self.read)
    }
}
