//! Defines the ledger, the JSON annotation in which lbsteward records what it wrote to an object
//! and to the object's load balancer. This file also reads and stores the ledger. Clusters hold
//! this JSON, so its keys must never change.

use std::collections::BTreeSet;

use k8s_openapi::{api::core::v1::Service, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use serde::{Deserialize, Serialize};

use super::{
    sections::{AbortRecord, ExistingObjectRecord, ManagedEntries, ReplacementRecord},
    template::ShardDefault,
};
use crate::{
    annotations::AnnotationRecord,
    api::Scope,
    condition::{ConditionValue, Reason},
    platform::{self, Platform, PlatformSetup},
    sparse::is_default,
    string_map::StringMap,
    tags::{self, ResolvedTags, TagKey, Tags},
};

/// The key of the annotation that holds the ledger.
pub const LEDGER: &str = "lbsteward.io/ledger";
const VERSION: u32 = 1;

/// What lbsteward has written to one object and its load balancer, and what those writes overwrote.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ledger {
    /// The IngressController that this Service was created for.
    pub owner: Option<String>,
    /// The IngressController's namespace, if it differs from the Service's.
    pub owner_namespace: Option<String>,

    /// The Service's own name. It is recorded only if the name is not derived from the
    /// IngressController's name, and distinguishes the Service from a copy under another name.
    pub name: Option<String>,

    /// True if someone else created the Service and lbsteward adopted it. An adopted Service gets
    /// none of lbsteward's default annotations.
    pub adopted: bool,

    /// Tags that the load balancer already had when it was adopted. A default tag with the same key
    /// does not override them.
    pub adopted_tags: Tags,
    #[serde(flatten)]
    pub existing: ExistingObjectRecord,
    #[serde(flatten)]
    pub succession: ReplacementRecord,
    /// True if the Service belongs to an OpenShift router shard.
    pub shard: bool,
    /// The OpenShift defaults that applied when the shard was created.
    pub defaults: Vec<ShardDefault>,
    /// The tags that a deleted IngressController left on the Service. This field is set once a
    /// policy has taken over the Service.
    pub inherited: Option<ResolvedTags>,
    /// The UID of the last replacement Service that was given up, or the ID of the last approval
    /// that was used for an in-place change. This value is hashed into every later approval ID, so
    /// changing it invalidates earlier approvals.
    pub abandoned: Option<String>,

    pub aborted: Option<AbortRecord>,
    /// The platform that lbsteward was configured for when it wrote this ledger.
    pub platform: Option<Platform>,
    /// The scope and the immutable properties that were requested for the load balancer.
    #[serde(rename = "built")]
    pub created_with: StringMap,
    /// The tags from the last accepted IngressController spec and from policies, each with its
    /// source. While a source cannot be read, the tags recorded here stay in effect.
    pub tags: ResolvedTags,
    /// The annotations that policies have set.
    pub policy_annotations: AnnotationRecord,
    /// Tag keys that lbsteward writes through the cloud's API only. The load balancer's controller
    /// rejects them in the tags annotation, and does not touch them in the cloud.
    pub direct: BTreeSet<String>,
    /// Tags that are no longer wanted, and whose removal from the cloud has not been confirmed yet.
    pub removing: BTreeSet<TagKey>,
    /// Tags that are no longer wanted, but that stay on the load balancer because a policy requires
    /// them.
    pub spared: BTreeSet<TagKey>,
    #[serde(flatten)]
    pub managed: ManagedEntries,
    /// Fields that this release does not know. They are kept, so that what a newer release wrote
    /// survives a rollback.
    #[serde(flatten)]
    pub unknown: serde_json::Map<String, serde_json::Value>,
}

/// The stored form of a ledger: its fields, and the format's version in `v`.
#[derive(Serialize, Deserialize)]
struct LedgerVersion<L> {
    v: u32,
    #[serde(flatten)]
    ledger: L,
}

impl Ledger {
    /// Reads a Service's ledger. A Service without the annotation has an empty ledger, so lbsteward
    /// removes nothing from it.
    pub fn of(service: &Service) -> Result<Self, ConditionValue> {
        Self::on(&service.metadata)
    }

    /// Reads the ledger of an object of any kind. Fails if the annotation is malformed or has a
    /// newer format.
    pub fn on(object: &ObjectMeta) -> Result<Self, ConditionValue> {
        let Some(text) = object.annotations.as_ref().and_then(|it| it.get(LEDGER)) else {
            return Ok(Self::default());
        };
        let problem = match serde_json::from_str(text) {
            Ok(LedgerVersion { v: VERSION, ledger }) => return Ok(ledger),
            Ok(LedgerVersion { v, .. }) => {
                format!("it has format {v}, which needs a newer lbsteward")
            }
            Err(error) => error.to_string(),
        };
        Err(ConditionValue::no(
            Reason::Conflict,
            format!(
                "annotation {LEDGER} of {} cannot be read ({problem}); \
                 restore it, or remove it to start an empty ledger",
                object.name.as_deref().unwrap_or_default()
            ),
        ))
    }

    /// Reads the ledger, and also fails if it was written for another platform. Planning for the
    /// wrong platform would remove the annotations that keep a load balancer internal.
    pub fn for_platform(
        object: &ObjectMeta,
        platform: PlatformSetup,
    ) -> Result<Self, ConditionValue> {
        let ledger = Self::on(object)?;
        match ledger.platform {
            Some(other) if other != platform.kind => Err(ConditionValue::no(
                Reason::Conflict,
                format!(
                    "{} was written for platform {other}, and lbsteward runs for \
                     {platform}; correct --platform, or delete it",
                    object.name.as_deref().unwrap_or_default()
                ),
            )),
            _ => Ok(ledger),
        }
    }

    /// Returns the scope that was requested for the load balancer.
    pub fn scope(&self) -> Option<Scope> {
        let recorded = self.created_with.get(platform::SCOPE)?;
        [Scope::External, Scope::Internal]
            .into_iter()
            .find(|scope| scope.to_string() == *recorded)
    }

    /// Returns the tags that lbsteward maintains on every cloud resource of the load balancer.
    /// These are lbsteward's own tags, and the tags from the object's owner that a policy requires.
    pub fn kept_tags(&self) -> StringMap {
        let mut kept = self.existing.relied_on.clone();
        kept.retain(|key, value| tags::parse_tag(key, value).is_ok());
        kept.extend(tags::values(&self.tags));
        kept
    }

    /// Returns true if the key's value in the cloud is, or may still be, one that lbsteward wrote.
    pub fn tracks(&self, key: &str) -> bool {
        self.tags.contains_key(key)
            || self.existing.relied_on.contains_key(key)
            || self.removing.contains(key)
            || self.spared.contains(key)
            || self.existing.displaced.contains_key(key)
    }

    /// Cleans up `existing.found` (the original values) and `direct`, so that they hold only keys
    /// for which [`Self::tracks`] is true.
    pub fn prune(&mut self) {
        let (mut found, mut direct) = (
            std::mem::take(&mut self.existing.found),
            std::mem::take(&mut self.direct),
        );
        found.retain(|key, _| self.tracks(key.as_ref()));
        direct.retain(|key| self.tracks(key));
        (self.existing.found, self.direct) = (found, direct);
    }

    /// Moves the keys that a policy requires from `removing` to `spared`, because a required tag
    /// must never be removed from a load balancer.
    ///
    /// A key stays in `removing` if the load balancer had an original value for it. Removing
    /// lbsteward's value then restores that original value, so the tag is still present. `id` is
    /// the load balancer's ID in the cloud, if known.
    pub fn keep_required_tags(&mut self, id: Option<&str>, is_required: impl Fn(&str) -> bool) {
        let found = &self.existing.found;
        let has_original_value = |key: &TagKey| {
            (found.get(key).zip(id)).is_some_and(|(it, id)| it.on(id).flatten().is_some())
        };
        let required = self.removing.extract_if(.., |key| {
            is_required(key.as_ref()) && !has_original_value(key)
        });
        self.spared.extend(required);
        self.prune();
    }

    /// Moves the `inherited` tags back into `tags`. This is for a Service that has an
    /// IngressController again, which then removes the tags that it does not declare.
    pub fn take_inherited_back(&mut self) {
        for (key, tag) in self.inherited.take().into_iter().flatten() {
            self.tags.entry(key).or_insert(tag);
        }
    }

    /// Prepares the ledger for a Service that an IngressController owns. Moves the `inherited` tags
    /// back into `tags`, and clears the fields that apply only to someone else's object. The
    /// original values of tags, annotations and labels are kept.
    pub fn forget_foreign_owner(&mut self) {
        self.take_inherited_back();
        self.existing = ExistingObjectRecord {
            originals: std::mem::take(&mut self.existing.originals),
            found: std::mem::take(&mut self.existing.found),
            ..ExistingObjectRecord::default()
        };
    }

    /// Returns true if the ledger records nothing that lbsteward would have to remove or restore.
    /// The annotation can then be deleted.
    pub fn has_nothing_to_undo(&self) -> bool {
        let mut rest = self.clone();
        rest.platform = None;
        rest.existing.yielded.clear();
        rest.existing.uncovered = false;
        (rest.existing.configuration, rest.existing.retried) = (None, None);
        rest == Self::default()
    }

    /// Writes the ledger into its annotation.
    pub fn store(&self, annotations: &mut StringMap) {
        let stored = LedgerVersion {
            v: VERSION,
            ledger: self,
        };
        let text = serde_json::to_string(&stored).expect("a ledger has only string keys");
        annotations.insert(LEDGER.to_owned(), text);
    }
}

#[cfg(test)]
mod tests {
    use kube::ResourceExt;

    use super::*;

    fn read(text: &str) -> Result<Ledger, ConditionValue> {
        let mut service = Service::default();
        service.annotations_mut().insert(LEDGER.into(), text.into());
        Ledger::of(&service)
    }

    /// Clusters hold ledgers like these, so every later release must read them without losing a
    /// field.
    #[test]
    fn format_1_is_read_and_stored_without_losing_a_field() {
        for text in [
            include_str!("../../../tests/fixtures/ledger-v1.json"),
            include_str!("../../../tests/fixtures/ledger-v1-roles.json"),
            include_str!("../../../tests/fixtures/ledger-v1-adopted.json"),
            include_str!("../../../tests/fixtures/ledger-v1-annotations.json"),
        ] {
            let mut service = Service::default();
            let ledger = read(text).unwrap();
            // If a field had been renamed, its stored key would end up in `unknown`.
            assert_eq!(ledger.unknown, serde_json::Map::new());
            ledger.store(service.annotations_mut());
            let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
            assert_eq!(json(&service.annotations()[LEDGER]), json(text));
        }
    }

    #[test]
    fn fields_of_a_newer_release_survive_a_rewrite() {
        let mut ledger = read(r#"{"v":1,"owner":"a","later":{"b":[1]}}"#).unwrap();
        ledger.owner = None;
        let mut service = Service::default();
        ledger.store(service.annotations_mut());
        assert_eq!(
            service.annotations()[LEDGER],
            r#"{"v":1,"later":{"b":[1]}}"#
        );
    }

    #[test]
    fn an_invalid_or_newer_ledger_is_refused() {
        for (text, cause) in [
            ("{", "EOF"),
            (r#"{"v":2}"#, "newer lbsteward"),
            (
                r#"{"v":1,"removing":["kubernetes.io/service-name"]}"#,
                "reserved",
            ),
        ] {
            let message = read(text).unwrap_err().message;
            assert!(
                message.contains(cause),
                "the error should mention {cause:?}: {message}"
            );
        }
    }
}
