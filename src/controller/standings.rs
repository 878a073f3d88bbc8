//! What the last reconcile of each object found.

use std::{collections::HashMap, sync::Arc};

use lbsteward_core::{
    api::IngressControllerStatus,
    policy::{Compliance, Policy, Standing},
};
use parking_lot::Mutex;

use crate::kube::object_id::{Subject, kind_of};

pub struct Record {
    compliance: Compliance,
    /// The set of policies that it was judged by.
    policies: Arc<[Policy]>,
}

#[derive(Default)]
pub struct Standings(pub Mutex<HashMap<Subject, Record>>);

impl Standings {
    /// Returns whether anything changed.
    pub fn record(
        &self,
        subject: &Subject,
        compliance: &Compliance,
        policies: &Arc<[Policy]>,
    ) -> bool {
        let record = Record {
            compliance: compliance.clone(),
            policies: policies.clone(),
        };
        let old = self.0.lock().insert(subject.clone(), record);
        old.is_none_or(|old| old.compliance != *compliance || !Arc::ptr_eq(&old.policies, policies))
    }

    pub fn forget(&self, subject: &Subject) {
        self.0.lock().remove(subject);
    }

    /// `None` until every object has been judged by these policies: a partial count would be wrong,
    /// and would make every restart write.
    pub fn of(&self, subjects: &[Subject], policies: &Arc<[Policy]>) -> Option<Vec<Standing>> {
        let records = self.0.lock();
        let standing = |subject: &Subject| {
            let record = records
                .get(subject)
                .filter(|record| Arc::ptr_eq(&record.policies, policies))?;
            Some(Standing {
                kind: kind_of(subject).to_owned(),
                namespace: subject.namespace.clone().unwrap_or_default(),
                name: subject.name.clone(),
                compliance: record.compliance.clone(),
            })
        };
        subjects.iter().map(standing).collect()
    }
}

#[derive(Default)]
pub struct Reported(pub Mutex<HashMap<Subject, IngressControllerStatus>>);

impl Reported {
    pub fn forget(&self, subject: &Subject) {
        self.0.lock().remove(subject);
    }
}
