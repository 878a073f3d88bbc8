//! Backs up a tag's current value before lbsteward first writes that key to the load balancer of a
//! Service that it owns. A value that someone set by hand can then be restored when the key is
//! dropped. The backup is kept in the ledger, the annotation that records what lbsteward wrote. A
//! new key is not written until the load balancer's tags have been read, or the read has failed.

use std::collections::BTreeSet;

use kube::ResourceExt;

use super::{planner::Planner, stored::StoredService};
use crate::{
    frontend::service::address,
    ledger::Ledger,
    plan::{existing, output::Plan},
    subject::FaultAudience,
    sync::{ReadPurpose, TagSnapshot},
    tags::{ResolvedTags, TagKey},
};

impl Planner<'_> {
    /// Returns those of the `wanted` tags that can be written now to `serving`, the Service that
    /// carries the traffic. Records in `ledger` the values that those tags overwrite.
    pub(super) fn back_up(
        &self,
        serving: &StoredService,
        ledger: &mut Ledger,
        wanted: &ResolvedTags,
    ) -> ResolvedTags {
        let found = &mut ledger.existing.found;
        // Keep the backup of a key that is added to the spec again just as its removal completes.
        let recorded = serving.ledger.existing.found.iter();
        let recorded = recorded.filter(|(key, _)| wanted.contains_key(*key));
        found.extend(recorded.map(|(key, values)| (key.clone(), values.clone())));

        let annotated = (self.profile.service_tagging(&serving.service))
            .map(|it| it.entries(serving.service.annotations()))
            .unwrap_or_default();
        let mut tags = wanted.clone();
        for key in self.new_keys(serving, wanted) {
            if self.awaits_reading(serving, key) {
                tags.remove(key);
            } else if let Some(tag_snapshot) = self.tag_snapshot_for(serving, key) {
                // Do not back up a value that came from the Service's own tags annotation. That
                // value was not set by hand in the cloud.
                let values = tag_snapshot.found(key.as_ref());
                let values = values.without(annotated.get(key.as_ref()));
                found.extend(values.map(|it| (key.clone(), it)));
            }
        }
        tags
    }

    /// Requests a read of the current values of new tag keys, and reports the keys that wait for
    /// that read.
    pub(super) fn request_reading(&self, serving: &StoredService, plan: &mut Plan) {
        let Some(wanted) = self.admitted_spec() else {
            return;
        };
        let mut waiting = BTreeSet::new();
        for key in self.new_keys(serving, &wanted.tags) {
            plan.keys_to_read
                .insert(key.to_string(), ReadPurpose::Overwriting);
            waiting.extend(self.awaits_reading(serving, key).then(|| key.to_string()));
        }
        if let Some(wait) = existing::waiting(&waiting) {
            plan.subject
                .add_fault(FaultAudience::Writers, None, wait.clone());
            plan.subject.cloud.waiting = waiting;
            plan.progress.get_or_insert(wait);
        }
    }

    /// Returns the keys in `wanted` that lbsteward has not yet written to the existing load
    /// balancer. Returns no keys if the Service has no address yet, or if the cloud's tags cannot
    /// be read.
    fn new_keys<'a>(&self, serving: &StoredService, wanted: &'a ResolvedTags) -> Vec<&'a TagKey> {
        let is_built = self.profile.has_tag_api() && address(&serving.service).is_some();
        let is_new = |key: &&TagKey| is_built && !serving.ledger.tracks(key.as_ref());
        wanted.keys().filter(is_new).collect()
    }

    /// Whether `key` has to wait for a read of its current value. A key does not wait after a
    /// failed read, because a clean-up job may delete a load balancer that lacks the tag.
    fn awaits_reading(&self, serving: &StoredService, key: &TagKey) -> bool {
        let last = &self.input.observed.sync(&serving.name()).tag_snapshot;
        self.tag_snapshot_for(serving, key).is_none() && last.iter().all(|it| !it.has_failed)
    }

    /// Returns the last read of the load balancer's tags, if it covers `key` and is recent enough.
    fn tag_snapshot_for(&self, serving: &StoredService, key: &TagKey) -> Option<&TagSnapshot> {
        let last = &self.input.observed.sync(&serving.name()).tag_snapshot;
        last.as_ref().filter(|it| it.is_fresh_for(key.as_ref()))
    }
}
