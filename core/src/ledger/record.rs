//! The ledger's fields. Their JSON keys are frozen: users' clusters hold them.

use std::collections::BTreeSet;

use k8s_openapi::{api::core::v1::Service, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use serde::{Deserialize, Serialize};

use super::{
    roles::{Aborted, Existing, Managed, Succession},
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

pub const LEDGER: &str = "lbsteward.io/ledger";
const VERSION: u32 = 1;

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ledger {
    /// The IngressController that this Service was created for.
    pub owner: Option<String>,
    /// Its namespace, where that is not the Service's.
    pub owner_namespace: Option<String>,

    /// The Service's own name, where that does not follow from its owner's. A copy has another.
    pub name: Option<String>,

    /// Someone else made the Service, so it gets none of lbsteward's default annotations.
    pub adopted: bool,

    /// Values that an adopted load balancer had, and that the defaults for their keys yield to.
    pub adopted_tags: Tags,
    #[serde(flatten)]
    pub existing: Existing,
    #[serde(flatten)]
    pub succession: Succession,
    /// The Service is in front of a shard's routers.
    pub shard: bool,
    /// OpenShift's defaults, as they were when the shard was new.
    pub defaults: Vec<ShardDefault>,
    /// The tags that a deleted IngressController left, once a policy has taken the Service over.
    pub inherited: Option<ResolvedTags>,
    /// The UID of the last successor that was given up, or the last approval used in place. It
    /// voids the approvals before it.
    pub abandoned: Option<String>,

    pub aborted: Option<Aborted>,
    pub platform: Option<Platform>,
    /// The scope and the fixed properties that the load balancer was asked to have.
    #[serde(rename = "built")]
    pub created_with: StringMap,
    /// The last admitted tags. Their values and sources outlast a source that cannot be read.
    pub tags: ResolvedTags,
    /// The annotations that policies have set.
    pub policy_annotations: AnnotationRecord,
    /// Keys that the controller refuses in the annotation, and leaves to others in the cloud.
    pub direct: BTreeSet<String>,
    /// Dropped tags that have not yet been seen gone from the cloud.
    pub removing: BTreeSet<TagKey>,
    /// The same, while a policy requires them.
    pub spared: BTreeSet<TagKey>,
    #[serde(flatten)]
    pub managed: Managed,
    /// What a newer release wrote, so that it survives a rollback.
    #[serde(flatten)]
    pub unknown: serde_json::Map<String, serde_json::Value>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<L> {
    v: u32,
    #[serde(flatten)]
    ledger: L,
}

impl Ledger {
    /// A Service without one has an empty ledger: nothing on it is ours to remove.
    pub fn of(service: &Service) -> Result<Self, ConditionValue> {
        Self::on(&service.metadata)
    }

    pub fn on(object: &ObjectMeta) -> Result<Self, ConditionValue> {
        let Some(text) = object.annotations.as_ref().and_then(|it| it.get(LEDGER)) else {
            return Ok(Self::default());
        };
        let problem = match serde_json::from_str(text) {
            Ok(Versioned { v: VERSION, ledger }) => return Ok(ledger),
            Ok(Versioned { v, .. }) => format!("it has format {v}, which needs a newer lbsteward"),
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

    /// Like [`Ledger::of`], and refuses one written for another platform: planning for the wrong
    /// one would strip the annotations that keep a load balancer internal.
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

    pub fn scope(&self) -> Option<Scope> {
        let recorded = self.created_with.get(platform::SCOPE)?;
        [Scope::External, Scope::Internal]
            .into_iter()
            .find(|scope| scope.to_string() == *recorded)
    }

    /// Returns the tags that lbsteward keeps on every resource: its own, and the owner's that a policy requires.
    pub fn kept_tags(&self) -> StringMap {
        let mut kept = self.existing.relied_on.clone();
        kept.retain(|key, value| tags::parse_tag(key, value).is_ok());
        kept.extend(tags::values(&self.tags));
        kept
    }

    /// Whether the key's value in the cloud is, or may still be, lbsteward's.
    pub fn tracks(&self, key: &str) -> bool {
        self.tags.contains_key(key)
            || self.existing.relied_on.contains_key(key)
            || self.removing.contains(key)
            || self.spared.contains(key)
            || self.existing.displaced.contains_key(key)
    }

    /// Forgets what it knows about keys that are no longer its business.
    pub fn prune(&mut self) {
        let (mut found, mut direct) = (
            std::mem::take(&mut self.existing.found),
            std::mem::take(&mut self.direct),
        );
        found.retain(|key, _| self.tracks(key.as_ref()));
        direct.retain(|key| self.tracks(key));
        (self.existing.found, self.direct) = (found, direct);
    }

    /// A key that a policy requires is never taken off a load balancer, whatever the ledger says.
    /// It goes back to its owner's value, if the load balancer with this id had one.
    pub fn spare_required(&mut self, id: Option<&str>, is_required: impl Fn(&str) -> bool) {
        let found = &self.existing.found;
        let has_owner = |key: &TagKey| {
            (found.get(key).zip(id)).is_some_and(|(it, id)| it.on(id).flatten().is_some())
        };
        let required = self
            .removing
            .extract_if(.., |key| is_required(key.as_ref()) && !has_owner(key));
        self.spared.extend(required);
        self.prune();
    }

    /// An IngressController has the Service again, and removes what it no longer declares.
    pub fn take_inherited_back(&mut self) {
        for (key, tag) in self.inherited.take().into_iter().flatten() {
            self.tags.entry(key).or_insert(tag);
        }
    }

    /// Drops what a policy recorded while the Service had no IngressController.
    pub fn forget_foreign_owner(&mut self) {
        self.take_inherited_back();
        self.existing = Existing {
            originals: std::mem::take(&mut self.existing.originals),
            found: std::mem::take(&mut self.existing.found),
            ..Existing::default()
        };
    }

    /// Whether it records nothing that would have to be removed or given back.
    pub fn is_spent(&self) -> bool {
        let mut rest = self.clone();
        rest.platform = None;
        rest.existing.yielded.clear();
        rest.existing.uncovered = false;
        (rest.existing.configuration, rest.existing.retried) = (None, None);
        rest == Self::default()
    }

    pub fn store(&self, annotations: &mut StringMap) {
        let stored = Versioned {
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

    /// Users' clusters hold this text: it must open whole in every later release.
    #[test]
    fn format_1_opens_whole() {
        for text in [
            include_str!("../../../tests/fixtures/ledger-v1.json"),
            include_str!("../../../tests/fixtures/ledger-v1-roles.json"),
            include_str!("../../../tests/fixtures/ledger-v1-adopted.json"),
            include_str!("../../../tests/fixtures/ledger-v1-annotations.json"),
        ] {
            let mut service = Service::default();
            let ledger = read(text).unwrap();
            // A key that was renamed would come through as an unknown one.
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
    fn a_ledger_that_cannot_be_trusted_is_refused() {
        for (text, cause) in [
            ("{", "EOF"),
            (r#"{"v":2}"#, "newer lbsteward"),
            (
                r#"{"v":1,"removing":["kubernetes.io/service-name"]}"#,
                "reserved",
            ),
        ] {
            let message = read(text).unwrap_err().message;
            assert!(message.contains(cause), "{message}");
        }
    }
}
