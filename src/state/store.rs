//! The one store of per-object memory, so that an object is forgotten in one step.

use std::{collections::HashMap, sync::Arc};

use backon::ExponentialBackoff;
use lbsteward_core::{api::IngressControllerStatus, policy::Policies, report::Compliance};
use parking_lot::Mutex;

use super::{reverts::RevertTracker, sync_slot::SyncSlot};
use crate::{
    kube::{compressed::Compressed, object_id::ObjectId},
    telemetry::Metrics,
};

#[derive(Default)]
pub struct ObjectState {
    /// One for each of its load balancers.
    pub syncs: Vec<SyncSlot>,
    /// With the set of policies that it was judged by.
    pub compliance: Option<(Arc<Compliance>, Arc<Policies>)>,
    pub report: WantedReport,
    pub reverts: RevertTracker,
    /// For an object that has no status to report in.
    pub status: Option<Compressed<IngressControllerStatus>>,
    /// While its reconciles fail.
    pub retries: Option<Box<ExponentialBackoff>>,
}

/// The PolicyReport that an object's `compliance` gives.
#[derive(Clone, Default, PartialEq)]
pub enum WantedReport {
    /// The object has not been judged, or its load balancer has not been read. A stored report stays as it is.
    #[default]
    NotKnown,
    Absent,
    Present {
        owner_uid: Arc<str>,
        hash: u64,
    },
}

pub struct ObjectStates {
    states: Mutex<HashMap<Arc<ObjectId>, Box<ObjectState>>>,
    /// An object's series go with it.
    metrics: Arc<Metrics>,
}

impl ObjectStates {
    pub fn new(metrics: Arc<Metrics>) -> Self {
        Self {
            states: Mutex::default(),
            metrics,
        }
    }

    /// Begins to remember the object, if need be.
    pub fn update<T>(&self, id: &ObjectId, action: impl FnOnce(&mut ObjectState) -> T) -> T {
        self.update_shared(id, |_, state| action(state))
    }

    /// The same, with a copy of `id` that is cheap to keep.
    pub fn update_shared<T>(
        &self,
        id: &ObjectId,
        action: impl FnOnce(&Arc<ObjectId>, &mut ObjectState) -> T,
    ) -> T {
        let mut states = self.states.lock();
        let (key, mut state) = states.remove_entry(id).unzip();
        // The key has the UID for Events, and a namesake's differs.
        let key = key
            .filter(|it| it.uid == id.uid)
            .unwrap_or_else(|| Arc::new(id.clone()));
        let result = action(&key, state.get_or_insert_default());
        states.extend(state.map(|state| (key, state)));
        result
    }

    /// `None` also for an object that is not remembered.
    pub fn if_known<T>(
        &self,
        id: &ObjectId,
        action: impl FnOnce(&mut ObjectState) -> Option<T>,
    ) -> Option<T> {
        action(self.states.lock().get_mut(id)?)
    }

    #[cfg(test)]
    pub fn count(&self) -> usize {
        self.states.lock().len()
    }

    pub fn forget(&self, id: &ObjectId) {
        self.states.lock().remove(id);
        self.metrics.forget(id);
    }

    pub fn forget_unless(&self, exists: impl Fn(&ObjectId) -> bool) {
        for (id, _) in self.states.lock().extract_if(|id, _| !exists(id)) {
            self.metrics.forget(&id);
        }
    }
}
