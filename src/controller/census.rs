//! Keeps count of how the covered objects fare under each policy. It follows them one change at a time.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use lbsteward_core::report::{Compliance, Tallies};

use super::context::Context;
use crate::{
    cache::{Coverage, Unlisted},
    kube::object_id::{ObjectId, policy_id},
};

pub struct Census {
    pub coverage: Coverage,
    pub tallies: Tallies,
    /// The policies whose stored status may differ from the tallies.
    pub outdated: HashSet<ObjectId>,
    counted: HashMap<ObjectId, Arc<Compliance>>,
    /// The covered objects that have not been judged by the current policies.
    unjudged: HashSet<ObjectId>,
}

impl Census {
    pub fn of_everything(coverage: Coverage, context: &Context) -> Self {
        context.states.forget_unless(|id| context.caches.exists(id));
        let objects = context.caches.covered_objects(&coverage);
        let mut census = Self {
            outdated: HashSet::from_iter(coverage.policies.headers().map(|it| policy_id(&it.id))),
            coverage,
            tallies: Tallies::default(),
            counted: HashMap::new(),
            unjudged: HashSet::new(),
        };
        for id in objects {
            census.recount(id, context);
        }
        census
    }

    /// Takes in an object's latest verdict, or its deletion.
    pub fn recount(&mut self, id: ObjectId, context: &Context) {
        if !context.caches.exists(&id) {
            context.states.forget(&id);
        }
        let is_covered = context.caches.is_covered(&self.coverage, &id);
        let judged = context.states.if_known(&id, |it| it.compliance.clone());
        let after = judged
            .filter(|(_, by)| is_covered && Arc::ptr_eq(by, &self.coverage.policies))
            .map(|(it, _)| it);
        if is_covered && after.is_none() {
            self.unjudged.insert(id.clone());
        } else {
            self.unjudged.remove(&id);
        }
        let before = match &after {
            Some(after) => self.counted.insert(id, after.clone()),
            None => self.counted.remove(&id),
        };
        if before != after {
            before.iter().for_each(|it| self.tallies.remove(it));
            after.iter().for_each(|it| self.tallies.add(it));
            let policies = before.iter().chain(&after).flat_map(|it| &it.matched);
            self.outdated.extend(policies.map(policy_id));
        }
    }

    /// A partial count would be wrong, and would make every restart write.
    pub fn is_complete(&self) -> bool {
        let awaits_catalog =
            self.coverage.catalog == Err(Unlisted::Waiting) && self.coverage.needs_catalog();
        self.unjudged.is_empty() && !self.coverage.awaits_services && !awaits_catalog
    }
}
