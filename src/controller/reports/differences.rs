//! Finds the PolicyReports that differ from the findings. It compares only those that a change concerns.

use std::collections::{HashMap, HashSet};

use lbsteward_core::report::PolicyReport;

use crate::{
    cache::Coverage,
    controller::context::{Context, ReportCause},
    kube::{
        due::Due,
        object_id::{Name, ObjectId},
    },
    state::WantedReport,
};

/// The name of a report that differs, with the object that it is about. A report with no object is to be deleted.
pub type Difference = (Name, Option<ObjectId>);

/// The covered objects, by the names of their reports.
#[derive(Default)]
pub struct Subjects {
    coverage: Option<Coverage>,
    objects: HashMap<Name, ObjectId>,
}

impl Subjects {
    /// `failed` are the reports whose last write has failed, and `stored` has the hash of each stored report.
    pub fn differences(
        &mut self,
        due: Due<ReportCause>,
        failed: impl Iterator<Item = Name>,
        stored: &HashMap<Name, u64>,
        context: &Context,
    ) -> Vec<Difference> {
        let (caches, coverage) = (&context.caches, context.caches.coverage());
        let mut names = HashSet::<Name>::from_iter(failed);
        match due {
            Due::Only(causes) if self.coverage.as_ref() == Some(&coverage) => {
                names.extend(causes.into_iter().map(|cause| match cause {
                    ReportCause::Stored(name) => name,
                    ReportCause::Object(id) => {
                        let name = report_name(&id);
                        match caches.is_covered(&coverage, &id) {
                            true => self.objects.insert(name.clone(), id),
                            false => self.objects.remove(&name),
                        };
                        name
                    }
                }));
            }
            _ => {
                let covered = caches.covered_objects(&coverage).into_iter();
                self.objects = covered.map(|id| (report_name(&id), id)).collect();
                names.extend(self.objects.keys().chain(stored.keys()).cloned());
            }
        }
        // While some kind has not been listed, any other report may be about an object of that kind.
        let knows_all =
            !coverage.awaits_services && (coverage.catalog.is_ok() || !coverage.needs_catalog());
        self.coverage = Some(coverage);
        let difference = |name: Name| {
            let id = self.objects.get(&name);
            let wanted = match id {
                Some(id) => wanted_hash(id, context)?,
                None => knows_all.then_some(None)?,
            };
            (wanted.as_ref() != stored.get(&name)).then(|| (name, wanted.and(id.cloned())))
        };
        names.into_iter().filter_map(difference).collect()
    }
}

fn report_name(id: &ObjectId) -> Name {
    let name = PolicyReport::name(&id.kind.to_string(), id.name.name());
    Name::new(id.namespace(), &name)
}

/// Returns `None` while it is not known which report the object should have, and `Some(None)` if it should have none.
fn wanted_hash(id: &ObjectId, context: &Context) -> Option<Option<u64>> {
    context.states.if_known(id, |state| match state.report {
        WantedReport::NotKnown => None,
        WantedReport::Absent => Some(None),
        WantedReport::Present { hash, .. } => Some(Some(hash)),
    })
}
