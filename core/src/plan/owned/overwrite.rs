//! Reads a new key's value on lbsteward's own load balancer before the key is written, so that a value which
//! someone set by hand can be restored when the key is dropped.

use std::collections::BTreeSet;

use kube::ResourceExt;

use super::{planner::Planner, stored::StoredService};
use crate::{
    frontend::service::address,
    ledger::Ledger,
    plan::{existing, output::Plan},
    subject::Audience,
    sync::{Inspection, Interest},
    tags::{ResolvedTags, TagKey},
};

impl Planner<'_> {
    /// Returns the tags that can be written now, and records in `ledger` the values that they overwrite.
    pub(super) fn back_up(
        &self,
        serving: &StoredService,
        ledger: &mut Ledger,
        wanted: &ResolvedTags,
    ) -> ResolvedTags {
        let found = &mut ledger.existing.found;
        // A key that comes back just as its removal ends keeps its record.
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
            } else if let Some(inspection) = self.inspection_for(serving, key) {
                // The value that the Service itself asked for was not set by hand.
                let values = inspection.found(key.as_ref());
                let values = values.without(annotated.get(key.as_ref()));
                found.extend(values.map(|it| (key.clone(), it)));
            }
        }
        tags
    }

    /// Asks for the reading that new keys need, and reports those that wait for it.
    pub(super) fn request_reading(&self, serving: &StoredService, plan: &mut Plan) {
        let Some(wanted) = self.admitted_spec() else {
            return;
        };
        let mut waiting = BTreeSet::new();
        for key in self.new_keys(serving, &wanted.tags) {
            plan.interests.insert(key.to_string(), Interest::Taking);
            waiting.extend(self.awaits_reading(serving, key).then(|| key.to_string()));
        }
        if let Some(wait) = existing::waiting(&waiting) {
            plan.subject
                .add_fault(Audience::Writers, None, wait.clone());
            plan.subject.cloud.waiting = waiting;
            plan.progress.get_or_insert(wait);
        }
    }

    fn new_keys<'a>(&self, serving: &StoredService, wanted: &'a ResolvedTags) -> Vec<&'a TagKey> {
        let is_built = self.profile.has_tag_api() && address(&serving.service).is_some();
        let is_new = |key: &&TagKey| is_built && !serving.ledger.tracks(key.as_ref());
        wanted.keys().filter(is_new).collect()
    }

    /// A cloud that cannot be read holds no tag back, because an untagged load balancer may be deleted.
    fn awaits_reading(&self, serving: &StoredService, key: &TagKey) -> bool {
        let last = &self.input.observed.sync(&serving.name()).inspection;
        self.inspection_for(serving, key).is_none() && last.iter().all(|it| !it.has_failed)
    }

    fn inspection_for(&self, serving: &StoredService, key: &TagKey) -> Option<&Inspection> {
        let last = &self.input.observed.sync(&serving.name()).inspection;
        last.as_ref().filter(|it| it.is_fresh_for(key.as_ref()))
    }
}
