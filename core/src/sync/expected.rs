//! The tags that a load balancer should have, and what to write to each of its resources.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::frontend_nlb::NlbTags;
use crate::{
    access::Access,
    cloud::{CloudResource, Delivery, LoadBalancer, Lookup, Sharing, Upkeep},
    frontend::{Frontend, withheld_tags},
    hash::hash,
    ledger::{Found, Ledger},
    platform::PlatformSetup,
    string_map::{Diff, StringMap, retain_shared},
    tags::{Sourced, TagKey},
};

/// Derived from a stored Service alone, so the ledger is always written before the cloud is.
#[derive(Debug, Clone, PartialEq)]
pub struct ExpectedTags {
    pub platform: PlatformSetup,
    pub lookup: Lookup,
    /// A hash of all that its controller builds from. When it changes, parts may come and go.
    pub layout: String,
    /// The listeners that the object declares, for its load balancer and for a frontend NLB.
    pub access: Arc<Access>,
    pub frontend_nlb_access: Option<Arc<Access>>,
    /// Shared with `annotated` and with what was verified, which are mostly the same.
    pub tags: Arc<StringMap>,
    /// For each of those that is only a default, the parts that keep a value of their own.
    pub yielding: BTreeMap<String, Found>,
    /// Keys that are no longer ours.
    pub returning: BTreeMap<TagKey, Original>,
    /// What the tags annotation says of all those keys.
    pub annotated: Arc<StringMap>,
    /// Keys that the controller leaves to others.
    pub direct: BTreeSet<String>,
    /// Those of them that another frontend of the load balancer still has.
    pub held_by_group: BTreeSet<String>,
    /// What counts in place of `tags` on a frontend NLB that has an annotation of its own.
    pub frontend_nlb: Option<Box<NlbTags>>,
}

/// What a key goes back to. With neither, it is removed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Original {
    found: Found,
    /// For parts that are newer than `found`, and those that follow the annotation anyway.
    annotated: Option<String>,
}

impl ExpectedTags {
    /// Returns `None` where there is nothing to check, or nothing yet.
    pub fn of(frontend: &Frontend, platform: PlatformSetup) -> Option<Self> {
        let ledger = Ledger::for_platform(frontend.meta(), platform).ok()?;
        Self::with_ledger(frontend, platform, ledger).filter(|_| !frontend.is_being_deleted())
    }

    /// Returns no tags at all, for a load balancer that is only read.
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
                let original = Original {
                    found: ledger.existing.found.get(&key).cloned().unwrap_or_default(),
                    annotated: ledger.existing.displaced.get(key.as_ref()).cloned(),
                };
                (key, original)
            });
        let yielding = (ledger.existing.found.iter()).filter(|(key, found)| {
            let is_default = |tag: &Sourced| {
                tag.source.is_default() && found.has_another_value_than(tag.value.as_ref())
            };
            // On lbsteward's own load balancer, a default overwrites a value that was set by hand.
            let is_own = ledger.owner.is_some() && ledger.inherited.is_none();
            !is_own && ledger.tags.get(*key).is_some_and(is_default)
        });
        let mut annotated = tagging.entries(frontend.annotations());
        annotated.retain(|key, _| ledger.tracks(key) && !withheld.contains_key(key));
        let returning = returning.collect();
        // Whoever can write a Service can write its ledger, so a ledger alone puts no tag in the cloud.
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

    /// The same, once the ledger has let go of the returning keys that `other` lacks.
    pub fn pruned_like(mut self, other: &Self) -> Self {
        self.returning
            .retain(|key, _| other.returning.contains_key(key));
        let is_held = |key: &str| self.tags.contains_key(key) || self.returning.contains_key(key);
        retain_shared(&mut self.annotated, is_held);
        self.direct.retain(|key| is_held(key));
        self.held_by_group.retain(|key| is_held(key));
        self
    }

    /// The keys in which any of the load balancer's resources differs.
    pub fn wrong_keys(&self, balancer: &LoadBalancer) -> BTreeSet<String> {
        let diffs = balancer
            .resources
            .iter()
            .map(|it| self.difference(balancer, it));
        diffs
            .flat_map(|diff| diff.set.into_keys().chain(diff.remove))
            .collect()
    }

    /// Returns what is expected of a resource whose tags come from the annotation of a frontend NLB.
    pub(super) fn nlb_tags(&self, resource: &CloudResource) -> Option<&NlbTags> {
        let nlb = self.frontend_nlb.as_deref();
        nlb.filter(|_| resource.upkeep == Upkeep::ByNlbAnnotation)
    }

    /// Whether the resource belongs to a frontend NLB whose annotation does not deliver this key.
    pub fn is_unlisted(&self, resource: &CloudResource, key: &str) -> bool {
        (self.nlb_tags(resource)).is_some_and(|it| it.unlisted.contains(key))
    }

    /// What has to be written to one resource. A returning key is only ever changed or removed, so a
    /// forged ledger adds nothing.
    pub fn difference(&self, balancer: &LoadBalancer, resource: &CloudResource) -> Diff {
        let (id, tags) = (&resource.id, &resource.tags);
        let follows_annotation = balancer.follows_annotation(resource);
        let mut wanted = StringMap::clone(&self.tags);
        let has_its_own = |key: &String| {
            self.yielding
                .get(key)
                .is_some_and(|it| it.on(id).flatten().is_some())
        };
        // A target group of an Ingress may have its value from the backend Service.
        let is_overwritten = follows_annotation && self.lookup.stack.is_none();
        wanted.retain(|key, _| is_overwritten || !has_its_own(key) || !tags.contains_key(key));
        if matches!(balancer.delivery, Delivery::Untaggable(_)) {
            return Diff::default();
        }
        let nlb = self.nlb_tags(resource);
        if resource.sharing == Sharing::Joint || nlb.is_some() {
            let leaving = self.returning.keys().filter(|key| {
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
        let leaving = self.returning.keys().filter(|key| key.is_removable());
        Diff::between(tags, &wanted, leaving)
    }
}

fn held_by_group(frontend: &Frontend, keys: &BTreeSet<String>) -> BTreeSet<String> {
    let is_held = |key: &&String| {
        let mut others = frontend.members();
        others.retain(|it| it.meta().uid != frontend.meta().uid);
        let mut ledgers = others.iter().flat_map(|it| Ledger::on(it.meta()));
        ledgers.any(|it| it.tags.contains_key(key.as_str()))
    };
    keys.iter().filter(is_held).cloned().collect()
}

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
