//! The Service that lbsteward is building from an IngressController's spec. Each platform uses the
//! helpers here to add its annotations, without overwriting those that the user set in
//! `spec.service.annotations`.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use crate::{
    api::{ProviderParameters, Scope},
    frontend::service,
};

/// A Service under construction, with the settings that a platform needs to complete it.
pub struct ServiceDraft<'a> {
    pub scope: Scope,
    /// True for an OpenShift router shard (an additional OpenShift router). For a shard, lbsteward
    /// also configures the router.
    pub is_shard: bool,
    pub parameters: &'a ProviderParameters,
    /// The Service. At the start, it has the user's own annotations and settings.
    pub service: &'a mut Service,
}

/// Why a platform cannot build what the spec asks for.
#[derive(Debug)]
pub enum ConfigureError {
    /// The spec is invalid on this platform, for the reason in the message.
    Invalid(String),
    /// The annotation `key` in `spec.service.annotations` contradicts the spec's `field`.
    Contradiction {
        key: &'static str,
        value: String,
        field: String,
    },
}

impl ServiceDraft<'_> {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        service::annotation(self.service, key)
    }

    /// Sets an annotation, unless it is already set.
    pub fn default(&mut self, key: &str, value: &str) {
        self.service
            .annotations_mut()
            .entry(key.to_owned())
            .or_insert_with(|| value.to_owned());
    }

    /// Sets the annotation that the spec's `field` calls for. Fails if the user has set that
    /// annotation to another value.
    pub fn require(
        &mut self,
        key: &'static str,
        value: &str,
        field: &str,
    ) -> Result<(), ConfigureError> {
        self.default(key, value);
        if self.annotation(key) == Some(value) {
            Ok(())
        } else {
            Err(self.contradiction(key, field))
        }
    }

    /// Adds a `name` or `name=value` item to an annotation that is a comma-separated list. Fails if
    /// the list already has that name with another value.
    pub fn include(
        &mut self,
        key: &'static str,
        item: &str,
        field: &str,
    ) -> Result<(), ConfigureError> {
        self.include_unless_named(key, item);
        if service::items(self.service, key).contains(item) {
            Ok(())
        } else {
            Err(self.contradiction(key, field))
        }
    }

    /// Adds an item to an annotation that is a comma-separated list, unless the list already has an
    /// item with that name.
    pub fn include_unless_named(&mut self, key: &str, item: &str) {
        let same_name = |other: &&str| other.split('=').next() == item.split('=').next();
        if service::items(self.service, key).iter().any(same_name) {
            return;
        }
        let list = self
            .service
            .annotations_mut()
            .entry(key.to_owned())
            .or_default();
        if !list.is_empty() {
            list.push(',');
        }
        list.push_str(item);
    }

    /// Sets the annotation if the scope is `Internal`, unless the annotation is already set.
    pub fn annotate_internal(&mut self, key: &str, value: &str) {
        if self.scope == Scope::Internal {
            self.default(key, value);
        }
    }

    /// Returns the error that the user's value for the annotation `key` contradicts the spec's
    /// `field`.
    pub fn contradiction(&self, key: &'static str, field: &str) -> ConfigureError {
        ConfigureError::Contradiction {
            key,
            value: self.annotation(key).unwrap_or_default().to_owned(),
            field: field.to_owned(),
        }
    }
}
