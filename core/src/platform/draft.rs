//! A Service under construction, as a platform sees it.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use crate::{
    api::{ProviderParameters, Scope},
    frontend::service,
};

pub struct Draft<'a> {
    pub scope: Scope,
    /// lbsteward configures the router too.
    pub is_shard: bool,
    pub parameters: &'a ProviderParameters,
    /// Starts with the user's own annotations and settings.
    pub service: &'a mut Service,
}

/// Why a platform cannot build what the spec asks for.
#[derive(Debug)]
pub enum Unmet {
    Invalid(String),
    /// A raw annotation says otherwise than a field.
    Contradiction {
        key: &'static str,
        value: String,
        field: String,
    },
}

impl Draft<'_> {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        service::annotation(self.service, key)
    }

    /// Sets an annotation unless the user has.
    pub fn default(&mut self, key: &str, value: &str) {
        self.service
            .annotations_mut()
            .entry(key.to_owned())
            .or_insert_with(|| value.to_owned());
    }

    /// Sets an annotation for `field`, unless the user's own says otherwise.
    pub fn require(&mut self, key: &'static str, value: &str, field: &str) -> Result<(), Unmet> {
        self.default(key, value);
        if self.annotation(key) == Some(value) {
            Ok(())
        } else {
            Err(self.contradiction(key, field))
        }
    }

    /// Adds a `name` or `name=value` item to a list annotation that the user may have begun.
    pub fn include(&mut self, key: &'static str, item: &str, field: &str) -> Result<(), Unmet> {
        self.include_unless_named(key, item);
        if service::items(self.service, key).contains(item) {
            Ok(())
        } else {
            Err(self.contradiction(key, field))
        }
    }

    /// Like [`Self::include`], but an item of the same name wins.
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

    pub fn mark_internal(&mut self, key: &str, value: &str) {
        if self.scope == Scope::Internal {
            self.default(key, value);
        }
    }

    pub fn contradiction(&self, key: &'static str, field: &str) -> Unmet {
        Unmet::Contradiction {
            key,
            value: self.annotation(key).unwrap_or_default().to_owned(),
            field: field.to_owned(),
        }
    }
}
