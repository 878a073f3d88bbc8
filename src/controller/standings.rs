//! What the last reconcile of each object found.

use std::{collections::HashMap, sync::Arc};

use lbsteward_core::{
    api::IngressControllerStatus,
    policy::{Compliance, ObjectCompliance, Policy},
};
use parking_lot::Mutex;

use crate::kube::object_id::{ObjectId, kind_of};

pub struct Record {
    compliance: Compliance,
    /// The set of policies that it was judged by.
    policies: Arc<[Policy]>,
}

#[derive(Default)]
pub struct ComplianceIndex(pub Mutex<HashMap<ObjectId, Record>>);

impl ComplianceIndex {
    /// Returns whether anything changed.
    pub fn record(&self, id: &ObjectId, compliance: &Compliance, policies: &Arc<[Policy]>) -> bool {
        let record = Record {
            compliance: compliance.clone(),
            policies: policies.clone(),
        };
        let old = self.0.lock().insert(id.clone(), record);
        old.is_none_or(|old| old.compliance != *compliance || !Arc::ptr_eq(&old.policies, policies))
    }

    pub fn forget(&self, id: &ObjectId) {
        self.0.lock().remove(id);
    }

    /// `None` until every object has been judged by these policies: a partial count would be wrong,
    /// and would make every restart write.
    pub fn of(&self, ids: &[ObjectId], policies: &Arc<[Policy]>) -> Option<Vec<ObjectCompliance>> {
        let records = self.0.lock();
        let standing = |id: &ObjectId| {
            let record = records
                .get(id)
                .filter(|record| Arc::ptr_eq(&record.policies, policies))?;
            Some(ObjectCompliance {
                kind: kind_of(id).to_owned(),
                namespace: id.namespace.clone().unwrap_or_default(),
                name: id.name.clone(),
                compliance: record.compliance.clone(),
            })
        };
        ids.iter().map(standing).collect()
    }
}

#[derive(Default)]
pub struct Reported(pub Mutex<HashMap<ObjectId, IngressControllerStatus>>);

impl Reported {
    pub fn forget(&self, id: &ObjectId) {
        self.0.lock().remove(id);
    }
}
