//! Stores the operator's in-memory state for every Kubernetes object that it handles. Each object
//! has a single entry, so all state of a deleted object can be removed in one step.

use std::{collections::HashMap, sync::Arc};

use backon::ExponentialBackoff;
use lbsteward_core::{api::IngressControllerStatus, policy::Policies, report::Compliance};
use parking_lot::Mutex;

use super::{reverts::RevertTracker, sync_slot::SyncSlot};
use crate::{
    kube::{compressed::CompressedJson, object_id::ObjectId},
    telemetry::Metrics,
};

/// The operator's in-memory state for one object.
#[derive(Default)]
pub struct ObjectState {
    /// The state of the cloud reads and tag writes, with one entry for each of the object's load
    /// balancers.
    pub syncs: Vec<SyncSlot>,
    /// The result of the latest policy evaluation, and the policies that it used.
    pub compliance: Option<(Arc<Compliance>, Arc<Policies>)>,
    pub report: WantedReport,
    pub reverts: RevertTracker,
    /// The latest computed status of a Service, Ingress or Gateway that has no IngressController.
    /// lbsteward writes no status on such an object, so the next reconcile reads it from here.
    pub status: Option<CompressedJson<IngressControllerStatus>>,
    /// The retry delays, while the object's reconciles keep failing.
    pub retries: Option<Box<ExponentialBackoff>>,
}

/// The PolicyReport that an object should have, according to its `compliance`.
#[derive(Clone, Default, PartialEq)]
pub enum WantedReport {
    /// The object has not been evaluated, or its load balancer has not been read. An existing
    /// report is left unchanged.
    #[default]
    NotKnown,
    /// The object should have no report.
    Absent,
    /// The object should have a report whose content has this `hash`. `owner_uid` is the object's
    /// own UID, for the report's owner reference.
    Present { owner_uid: Arc<str>, hash: u64 },
}

/// The in-memory state of all objects.
pub struct ObjectStates {
    states: Mutex<HashMap<Arc<ObjectId>, Box<ObjectState>>>,
    /// Held so that an object's metric series are removed together with its state.
    metrics: Arc<Metrics>,
}

impl ObjectStates {
    pub fn new(metrics: Arc<Metrics>) -> Self {
        Self {
            states: Mutex::default(),
            metrics,
        }
    }

    /// Runs `action` on the object's state, and creates that state first if there is none.
    pub fn update<T>(&self, id: &ObjectId, action: impl FnOnce(&mut ObjectState) -> T) -> T {
        self.update_shared(id, |_, state| action(state))
    }

    /// Like `update`, but also passes `action` a shared copy of `id` that is cheap to keep.
    pub fn update_shared<T>(
        &self,
        id: &ObjectId,
        action: impl FnOnce(&Arc<ObjectId>, &mut ObjectState) -> T,
    ) -> T {
        let mut states = self.states.lock();
        let (key, mut state) = states.remove_entry(id).unzip();
        // Keys are compared without their UID, but Events take the UID from the key. So replace the
        // key if the object was recreated under the same name with a new UID.
        let key = key
            .filter(|it| it.uid == id.uid)
            .unwrap_or_else(|| Arc::new(id.clone()));
        let result = action(&key, state.get_or_insert_default());
        states.extend(state.map(|state| (key, state)));
        result
    }

    /// Runs `action` on the object's state. Returns `None` if the object has no state, and does not
    /// create any.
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

    /// Removes the object's state and its metric series.
    pub fn forget(&self, id: &ObjectId) {
        self.states.lock().remove(id);
        self.metrics.forget(id);
    }

    /// Like `forget`, for every object for which `exists` returns false.
    pub fn forget_unless(&self, exists: impl Fn(&ObjectId) -> bool) {
        for (id, _) in self.states.lock().extract_if(|id, _| !exists(id)) {
            self.metrics.forget(&id);
        }
    }
}
