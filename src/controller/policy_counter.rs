//! Counts, for each policy, how many of the objects that it covers comply with it. The counts are
//! updated one object at a time, and are published in the policies' status.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use lbsteward_core::report::{Compliance, PolicyCounts};

use super::context::Context;
use crate::{
    cache::{CacheUnavailable, Coverage},
    kube::object_id::{ObjectId, policy_id},
};

/// The running counts for all policies.
pub struct PolicyCounter {
    /// The policies and cache state for which the counts are valid.
    pub coverage: Coverage,
    pub policy_counts: PolicyCounts,
    /// The policies whose stored status may differ from `policy_counts`.
    pub outdated: HashSet<ObjectId>,
    /// Each object's result as it was added to `policy_counts`. It is kept so that it can be
    /// subtracted when the result changes.
    counted: HashMap<ObjectId, Arc<Compliance>>,
    /// The covered objects that have not been evaluated against the current policies yet.
    unevaluated: HashSet<ObjectId>,
}

impl PolicyCounter {
    /// Counts all covered objects from scratch.
    pub fn of_everything(coverage: Coverage, context: &Context) -> Self {
        context.states.forget_unless(|id| context.caches.exists(id));
        let objects = context.caches.covered_objects(&coverage);
        let mut counter = Self {
            outdated: HashSet::from_iter(coverage.policies.headers().map(|it| policy_id(&it.id))),
            coverage,
            policy_counts: PolicyCounts::default(),
            counted: HashMap::new(),
            unevaluated: HashSet::new(),
        };
        for id in objects {
            counter.recount(id, context);
        }
        counter
    }

    /// Updates the counts with an object's latest result, or removes the object if it was deleted.
    pub fn recount(&mut self, id: ObjectId, context: &Context) {
        if !context.caches.exists(&id) {
            context.states.forget(&id);
        }
        let is_covered = context.caches.is_covered(&self.coverage, &id);
        let latest = context.states.if_known(&id, |it| it.compliance.clone());
        // A result counts only if it was computed from the current policies.
        let after = latest
            .filter(|(_, policies)| is_covered && Arc::ptr_eq(policies, &self.coverage.policies))
            .map(|(it, _)| it);
        if is_covered && after.is_none() {
            self.unevaluated.insert(id.clone());
        } else {
            self.unevaluated.remove(&id);
        }
        let before = match &after {
            Some(after) => self.counted.insert(id, after.clone()),
            None => self.counted.remove(&id),
        };
        if before != after {
            before.iter().for_each(|it| self.policy_counts.remove(it));
            after.iter().for_each(|it| self.policy_counts.add(it));
            let policies = before.iter().chain(&after).flat_map(|it| &it.matched);
            self.outdated.extend(policies.map(policy_id));
        }
    }

    /// Returns whether every covered object has been counted, and no list of objects is still
    /// pending. Incomplete counts must not be published. Otherwise every restart would first write
    /// wrong counts to each policy's status, and then correct them.
    pub fn is_complete(&self) -> bool {
        let awaits_catalog = self.coverage.catalog == Err(CacheUnavailable::Waiting)
            && self.coverage.needs_catalog();
        self.unevaluated.is_empty() && !self.coverage.awaits_services && !awaits_catalog
    }
}
