//! How tags reach a load balancer through the annotation that its controller reads.

use crate::{
    frontend::configuration,
    string_map::StringMap,
    tags::{TagRules, annotation::Spacing},
};

#[derive(Clone, Copy)]
pub struct Tagging {
    pub annotation: &'static str,
    /// This is false where the annotation would take others' tags away, so that lbsteward never writes it.
    pub is_annotation_safe: bool,
    /// Whether lbsteward can read and write the tags in the cloud itself.
    pub has_api: bool,
    /// Whether the controller delivers a value that has a `=` in it.
    pub(super) carries_equals_sign: bool,
    pub spacing: Spacing,
    /// How many tags the controller adds of its own.
    pub provider_tags: usize,
    pub rules: &'static TagRules,
    pub overwrites: Overwrites,
    /// Returns the key that must not be in the annotation, if a controller's error names one.
    pub left_to_others: fn(provisioning_error: &str) -> Option<&str>,
}

/// Which of a live load balancer's tags its controller keeps setting from the annotation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Overwrites {
    Nothing,
    AnnotatedKeys,
    /// The controller also removes the tags that the annotation lacks.
    Everything,
}

impl Tagging {
    /// Whether the annotation delivers this key and value unchanged.
    pub fn carries(&self, key: &str, value: &str) -> bool {
        self.is_annotation_safe
            && (self.spacing == Spacing::Exact || !key.contains('='))
            && (self.carries_equals_sign || !value.contains('='))
    }

    /// Returns the same rules for a Gateway, whose tags are a map in its configuration.
    pub(super) fn for_gateways(self) -> Self {
        Self {
            annotation: configuration::TAGS,
            spacing: Spacing::Exact,
            ..self
        }
    }

    /// Returns what a message calls the place of the tags.
    pub fn place(&self) -> String {
        match self.annotation {
            configuration::TAGS => "spec.tags of its LoadBalancerConfiguration".to_owned(),
            key => format!("annotation {key}"),
        }
    }

    /// Returns the entries of the tags annotation.
    pub fn entries(&self, annotations: &StringMap) -> StringMap {
        let text = annotations.get(self.annotation);
        self.spacing.parse(text.map_or("", String::as_str))
    }

    /// Puts `entries` in the tags annotation, and takes the other keys of `owned` out of it.
    pub fn rewrite<K: AsRef<str>>(
        &self,
        annotations: &mut StringMap,
        entries: &StringMap,
        owned: impl IntoIterator<Item = K>,
    ) {
        if self.is_annotation_safe {
            let current = annotations.remove(self.annotation);
            let text = self.spacing.rewrite(current.as_deref(), entries, owned);
            annotations.extend(text.map(|text| (self.annotation.to_owned(), text)));
        }
    }
}
