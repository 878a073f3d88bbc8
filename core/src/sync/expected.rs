//! Computes the tags that a load balancer should have, and the difference to write to each of its
//! resources.
//!
//! The tags come from the ledger, the annotation in which lbsteward records what it wrote. A
//! frontend is a Service, Ingress or Gateway that gets a load balancer.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::frontend_nlb::NlbTags;
use crate::{
    access::Access,
    cloud::{CloudResource, LoadBalancer, Lookup, ResourceSharing, ResourceTagging, TagDelivery},
    frontend::{Frontend, withheld_tags},
    hash::hash,
    ledger::{Ledger, OriginalValues},
    platform::PlatformSetup,
    string_map::{Diff, StringMap, retain_shared},
    tags::{SourcedValue, TagKey},
};

/// The tags and listeners that one frontend's load balancer should have.
/// They are derived only from the stored object, never from a write that is merely planned. So a
/// tag is always in the ledger before it is written to the cloud.
#[derive(Debug, Clone, PartialEq)]
pub struct ExpectedTags {
    pub platform: PlatformSetup,
    pub lookup: Lookup,
    /// A hash of the Service's spec and annotations, without the tags annotation and lbsteward's
    /// own. When it changes, the controller may add or remove listeners and target groups. It is
    /// empty for an Ingress or a Gateway.
    pub layout: String,
    /// The listeners that the object declares for its load balancer.
    pub access: Arc<Access>,
    /// The listeners that an Ingress declares for the NLB in front of its ALB, if there is one.
    pub frontend_nlb_access: Option<Arc<Access>>,
    /// The tags that lbsteward maintains. To save memory, the map is shared with `annotated` and
    /// with `History::verified`, which are usually equal to it.
    pub tags: Arc<StringMap>,
    /// The default tags for which some resource already had another value, with the original values
    /// of all resources. [`Self::difference`] lets such a resource keep its own value.
    pub yielding: BTreeMap<String, OriginalValues>,
    /// The keys that lbsteward has stopped managing and must still remove or restore.
    pub returning: BTreeMap<TagKey, ValueToRestore>,
    /// The entries of the tags annotation for the keys that the ledger tracks.
    pub annotated: Arc<StringMap>,
    /// The keys that the controller leaves to other tools, and that lbsteward therefore writes
    /// directly in the cloud.
    pub direct: BTreeSet<String>,
    /// The keys of `direct` that another frontend of the same load balancer still has.
    pub held_by_group: BTreeSet<String>,
    /// The tags to expect instead of `tags` on an NLB in front of the ALB, if that NLB has its own
    /// tags annotation.
    pub frontend_nlb: Option<Box<NlbTags>>,
}

/// The value to restore when lbsteward stops managing a key. The tag is removed from a resource to
/// which neither field gives a value.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ValueToRestore {
    /// The value that each resource had before lbsteward first wrote the key.
    found: OriginalValues,
    /// The value that the object's owner had in the tags annotation. It applies to resources that
    /// were created after `found` was recorded, and to resources that the controller tags from the
    /// annotation anyway.
    annotated: Option<String>,
}

impl ExpectedTags {
    /// Returns the tags that the frontend's ledger calls for. Returns `None` if the ledger is
    /// unusable, if the frontend is being deleted, or if it has no load balancer that lbsteward can
    /// read.
    pub fn of(frontend: &Frontend, platform: PlatformSetup) -> Option<Self> {
        let ledger = Ledger::for_platform(frontend.meta(), platform).ok()?;
        Self::with_ledger(frontend, platform, ledger).filter(|_| !frontend.is_being_deleted())
    }

    /// Returns a value that expects no tags, for a load balancer that lbsteward only reads.
    pub fn none(frontend: &Frontend, platform: PlatformSetup) -> Option<Self> {
        Self::with_ledger(frontend, platform, Ledger::default())
    }

    fn with_ledger(frontend: &Frontend, platform: PlatformSetup, ledger: Ledger) -> Option<Self> {
        let tagging = platform.profile().tagging_of(frontend);
        let tagging = tagging.filter(|it| it.has_api)?;
        let withheld = withheld_tags(frontend.annotations());
        let mut tags = ledger.kept_tags();
        let displaced = ledger.existing.displaced.keys();
        let displaced = displaced.flat_map(|key| TagKey::try_from(key.clone()));
        let returning = (ledger.removing.iter().cloned().chain(displaced))
            .filter(|key| !tags.contains_key(key.as_ref()) && !withheld.contains_key(key.as_ref()))
            .map(|key| {
                let original = ValueToRestore {
                    found: ledger.existing.found.get(&key).cloned().unwrap_or_default(),
                    annotated: ledger.existing.displaced.get(key.as_ref()).cloned(),
                };
                (key, original)
            });
        let yielding = (ledger.existing.found.iter()).filter(|(key, found)| {
            let is_default = |tag: &SourcedValue| {
                tag.source.is_default() && found.has_another_value_than(tag.value.as_ref())
            };
            // For a Service that lbsteward created, even a default overwrites a value that was set
            // by hand.
            let is_own = ledger.owner.is_some() && ledger.inherited.is_none();
            !is_own && ledger.tags.get(*key).is_some_and(is_default)
        });
        let mut annotated = tagging.entries(frontend.annotations());
        annotated.retain(|key, _| ledger.tracks(key) && !withheld.contains_key(key));
        let returning = returning.collect();
        // Anyone who can edit a Service can forge its ledger, so the ledger alone does not justify
        // a write. Its tags are written to the cloud only while a policy or an IngressController
        // covers the object. Tags that conflict with the Ingress's group (`withheld`) are left out.
        tags.retain(|key, _| !ledger.existing.uncovered && !withheld.contains_key(key));
        let tags = Arc::new(tags);
        let annotated = if annotated == *tags {
            tags.clone()
        } else {
            Arc::new(annotated)
        };
        Some(Self {
            returning,
            frontend_nlb: NlbTags::of(frontend, &ledger, &tags).map(Box::new),
            yielding: yielding
                .map(|(key, found)| (key.to_string(), found.clone()))
                .collect(),
            tags,
            annotated,
            held_by_group: held_by_group(frontend, &ledger.direct),
            direct: ledger.direct,
            platform,
            access: platform.profile().access(frontend),
            frontend_nlb_access: frontend.frontend_nlb_access().cloned(),
            lookup: platform.profile().lookup(frontend)?,
            layout: frontend
                .service()
                .map_or(String::new(), |it| layout(it, tagging.annotation)),
        })
    }

    /// Returns what `self` becomes once finished removals have been cleared from the ledger. A key
    /// of `returning` counts as finished if `other.returning` lacks it.
    pub fn pruned_like(mut self, other: &Self) -> Self {
        self.returning
            .retain(|key, _| other.returning.contains_key(key));
        let is_tracked =
            |key: &str| self.tags.contains_key(key) || self.returning.contains_key(key);
        retain_shared(&mut self.annotated, is_tracked);
        self.direct.retain(|key| is_tracked(key));
        self.held_by_group.retain(|key| is_tracked(key));
        self
    }

    /// Returns the keys that differ from their expected value on any resource of the load balancer.
    pub fn wrong_keys(&self, balancer: &LoadBalancer) -> BTreeSet<String> {
        let diffs = balancer
            .resources
            .iter()
            .map(|it| self.difference(balancer, it));
        diffs
            .flat_map(|diff| diff.set.into_keys().chain(diff.remove))
            .collect()
    }

    /// Returns the expected tags of `resource`, if it belongs to an NLB that is tagged from the
    /// annotation `frontend-nlb-tags`.
    pub(super) fn nlb_tags(&self, resource: &CloudResource) -> Option<&NlbTags> {
        let nlb = self.frontend_nlb.as_deref();
        nlb.filter(|_| resource.resource_tagging == ResourceTagging::ByNlbAnnotation)
    }

    /// Whether `resource` is tagged from the annotation `frontend-nlb-tags`, and that annotation
    /// lacks the wanted value of `key`.
    pub fn is_unlisted(&self, resource: &CloudResource, key: &str) -> bool {
        (self.nlb_tags(resource)).is_some_and(|it| it.unlisted.contains(key))
    }

    /// Returns the tag changes that one resource needs. A key of `returning` is changed or removed
    /// but never added, so a forged ledger cannot use it to add a tag.
    pub fn difference(&self, balancer: &LoadBalancer, resource: &CloudResource) -> Diff {
        let (id, tags) = (&resource.id, &resource.tags);
        let follows_annotation = balancer.follows_annotation(resource);
        let mut wanted = StringMap::clone(&self.tags);
        let has_its_own = |key: &String| {
            self.yielding
                .get(key)
                .is_some_and(|it| it.on(id).flatten().is_some())
        };
        // A default tag does not replace a resource's own value, unless a Service's controller
        // overwrites that value from the annotation anyway. For an Ingress or a Gateway (`stack` is
        // set), the value always stays, because a target group may get it from the backend Service.
        let is_overwritten = follows_annotation && self.lookup.stack.is_none();
        wanted.retain(|key, _| is_overwritten || !has_its_own(key) || !tags.contains_key(key));
        if matches!(balancer.delivery, TagDelivery::Untaggable(_)) {
            return Diff::default();
        }
        let nlb = self.nlb_tags(resource);
        let leaving = self.returning.keys().filter(|key| key.is_removable());
        // On a group's ALB, and on an NLB with its own tags annotation, lbsteward restores nothing
        // and leaves removals to the controller. It removes only the keys that it wrote directly.
        if resource.sharing == ResourceSharing::Joint || nlb.is_some() {
            let leaving = leaving.filter(|key| {
                self.direct.contains(key.as_ref()) && !self.held_by_group.contains(key.as_ref())
            });
            return Diff::between(tags, nlb.map_or(&wanted, |it| &it.wanted), leaving);
        }
        let returning = self.returning.iter();
        for (key, original) in returning.filter(|(key, _)| tags.contains_key(key.as_ref())) {
            let annotated = original.annotated.as_ref();
            let value = match original.found.on(id) {
                Some(found) if follows_annotation => annotated.or(found),
                found => found.unwrap_or(annotated),
            };
            wanted.extend(value.map(|value| (key.to_string(), value.clone())));
        }
        Diff::between(tags, &wanted, leaving)
    }
}

/// Returns those of `keys` that are also in the ledger of another frontend of the same load
/// balancer.
fn held_by_group(frontend: &Frontend, keys: &BTreeSet<String>) -> BTreeSet<String> {
    let is_held = |key: &&String| {
        let mut others = frontend.members();
        others.retain(|it| it.meta().uid != frontend.meta().uid);
        let mut ledgers = others.iter().flat_map(|it| Ledger::on(it.meta()));
        ledgers.any(|it| it.tags.contains_key(key.as_str()))
    };
    keys.iter().filter(is_held).cloned().collect()
}

/// Computes [`ExpectedTags::layout`].
fn layout(service: &Service, tags_annotation: &str) -> String {
    let annotations = service
        .annotations()
        .iter()
        .filter(|(key, _)| !key.starts_with("lbsteward.io/") && *key != tags_annotation);
    hash(
        &format!("{:?} {:?}", service.spec, Vec::from_iter(annotations)),
        16,
    )
}
