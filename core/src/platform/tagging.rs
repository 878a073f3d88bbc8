//! Describes how tags reach a load balancer: which annotation its controller reads them from, how
//! that controller parses the annotation, and which tags it overwrites in the cloud.

use crate::{
    frontend::configuration,
    string_map::StringMap,
    tags::{TagRules, annotation::Spacing},
};

/// How one controller takes tags from an annotation and applies them to a load balancer.
#[derive(Clone, Copy)]
pub struct Tagging {
    /// The key of the annotation that holds the tags.
    pub annotation: &'static str,
    /// Whether lbsteward may write the annotation. It is false if setting the annotation would make
    /// the controller remove tags that others have set.
    pub is_annotation_safe: bool,
    /// Whether lbsteward can read and write the tags directly, through the cloud's API.
    pub has_api: bool,
    /// Whether the controller correctly applies a value that contains `=`.
    pub(super) carries_equals_sign: bool,
    pub spacing: Spacing,
    /// The number of tags that the controller adds for its own use.
    pub provider_tags: usize,
    pub rules: &'static TagRules,
    pub overwrites: OverwrittenTags,
    /// Parses an error from the controller. If the controller rejects a tag key in the annotation
    /// because that key is managed externally, this returns the key.
    pub externally_managed_key: fn(provisioning_error: &str) -> Option<&str>,
}

/// Which tags of an existing load balancer its controller keeps in sync with the annotation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OverwrittenTags {
    /// The controller does not update the tags from the annotation.
    Nothing,
    /// The controller sets the tags that are in the annotation, and leaves other tags alone.
    AnnotatedKeys,
    /// The controller sets the tags that are in the annotation, and removes other tags.
    Everything,
}

impl Tagging {
    /// Returns true if this tag reaches the load balancer unchanged through the annotation.
    pub fn carries(&self, key: &str, value: &str) -> bool {
        self.is_annotation_safe
            && (self.spacing == Spacing::Exact || !key.contains('='))
            && (self.carries_equals_sign || !value.contains('='))
    }

    /// Adapts these rules to a Gateway, whose tags are a map in its LoadBalancerConfiguration.
    pub(super) fn for_gateways(self) -> Self {
        Self {
            annotation: configuration::TAGS,
            spacing: Spacing::Exact,
            ..self
        }
    }

    /// Returns a phrase for messages that describes where the tags are stored.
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

    /// Sets `entries` in the tags annotation, and removes each key that is in `owned` but not in
    /// `entries`. Does nothing if the annotation is unsafe to write.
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
