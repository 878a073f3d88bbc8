//! Checks one invariant of the random walks: a tag is removed from a load balancer only after an
//! edit that asked for that. The model reads only what a user writes and sees, and shares no code
//! with the planner.

use std::collections::{BTreeMap, BTreeSet};

use kube::ResourceExt;
use serde_json::{Value, json};

use super::{scene::Scene, simulation::Simulation};
use crate::api::DROP_RETAINED;

type Keys = BTreeSet<String>;

/// What the user has written about tags.
pub struct Declared {
    spec: Keys,
    /// The TagPolicies, by UID.
    policies: BTreeMap<String, DeclaredPolicy>,
    dropped: Keys,
}

struct DeclaredPolicy {
    keys: Keys,
    deletes: bool,
    selects: bool,
    is_broken: bool,
}

impl Declared {
    pub fn of(scene: &Scene) -> Self {
        let policy = |spec: Value| DeclaredPolicy {
            keys: ["defaults", "enforced", "fromNamespaceLabels"]
                .iter()
                .flat_map(|field| spec[field].as_object().into_iter().flatten())
                .map(|(key, _)| key.clone())
                .collect(),
            deletes: spec["deletionPolicy"] == "Delete",
            is_broken: !spec["selector"]["matchExpressions"].is_null(),
            // The walk's only `namespaceSelector` has a typo, so it selects nothing. Its only
            // selector with `matchExpressions` is invalid.
            selects: spec["namespaceSelector"].is_null()
                && (spec["selector"]["matchLabels"].is_null()
                    || !scene.controller.labels().is_empty()),
        };
        let dropped = scene.controller.annotations().get(DROP_RETAINED);
        Self {
            spec: scene.controller.spec.tags.keys().cloned().collect(),
            policies: (scene.policies.values())
                .map(|it| (it.uid().unwrap(), policy(json!(it.spec))))
                .collect(),
            dropped: dropped
                .iter()
                .flat_map(|it| it.split(','))
                .map(str::to_owned)
                .collect(),
        }
    }
}

#[derive(Default)]
pub struct Removals {
    /// The keys whose removal an edit has asked for.
    asked: Keys,
    /// The keys that status listed when it last listed a live Service.
    listed: Keys,
    /// The serving Service's UID, and the keys on its load balancer.
    in_cloud: Option<(String, Keys)>,
    /// Whether a Service was just restored. It has the tags from the time of the backup until the
    /// operator has nothing more to write.
    is_restored: bool,
}

impl Removals {
    pub fn note(&mut self, before: &Declared, after: &Declared) {
        self.asked
            .extend(before.spec.difference(&after.spec).cloned());
        self.asked.extend(after.dropped.iter().cloned());
        for (uid, old) in &before.policies {
            match after.policies.get(uid) {
                Some(new) => self.asked.extend(old.keys.difference(&new.keys).cloned()),
                None if old.deletes => self.asked.extend(old.keys.iter().cloned()),
                None => {}
            }
        }
        for policy in after
            .policies
            .values()
            .filter(|it| it.deletes && !it.selects)
        {
            self.asked.extend(policy.keys.iter().cloned());
        }
    }

    pub fn note_restore(&mut self) {
        self.is_restored = true;
    }

    /// Records that the operator has nothing more to write. A key that the spec or a policy sets
    /// again then needs a new edit before it may be removed.
    pub fn note_rest(&mut self, simulation: &Simulation) {
        let (status, declared) = (simulation.status(), Declared::of(&simulation.scene));
        let gives = |key: &String| {
            let mut policies = declared.policies.values();
            declared.spec.contains(key)
                || policies.any(|it| it.selects && !it.is_broken && it.keys.contains(key))
        };
        for tag in status
            .tags
            .iter()
            .filter(|it| it.source != "Retained" && gives(&it.key))
        {
            self.asked.remove(&tag.key);
        }
        if std::mem::take(&mut self.is_restored) {
            (self.listed, self.in_cloud) = Default::default();
        }
    }

    /// Asserts the invariant, and returns the situations that this step has covered.
    pub fn check(&mut self, simulation: &Simulation) -> Vec<&'static str> {
        let status = simulation.status();
        let serving = status
            .service_name
            .as_ref()
            .and_then(|it| simulation.find(it));
        let Some(uid) = serving.and_then(ResourceExt::uid) else {
            return Vec::new();
        };
        let mut lost = Keys::new();
        // Status lists no tags while the Service is about to be created again.
        if status.load_balancer.is_some() {
            let listed: Keys = status.tags.iter().map(|it| it.key.clone()).collect();
            lost.extend(self.listed.difference(&listed).cloned());
            self.listed = listed;
        }
        if let Some(built) = simulation.balancers.get(&uid) {
            let keys: Keys = built.parts[0].keys().cloned().collect();
            if let Some((_, before)) = self.in_cloud.as_ref().filter(|(last, _)| *last == uid) {
                lost.extend(before.difference(&keys).cloned());
            }
            self.in_cloud = Some((uid, keys));
        }
        assert!(
            self.is_restored || lost.is_subset(&self.asked),
            "the tags {lost:?} were removed, but edits asked only for the removal of {:?}",
            self.asked
        );
        let is_retained = status.tags.iter().any(|it| it.source == "Retained");
        [
            ("a retained tag", is_retained),
            ("a policy's tag that was removed", lost.contains("c")),
        ]
        .into_iter()
        .filter_map(|(situation, is_met)| is_met.then_some(situation))
        .collect()
    }
}
