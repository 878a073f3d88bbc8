//! Finds the PolicyReports that must be created, updated or deleted, by comparing the hash of each
//! stored report with the hash of the desired one. Only the reports that a change affects are
//! compared.

use std::collections::{HashMap, HashSet};

use lbsteward_core::report::PolicyReport;

use crate::{
    cache::Coverage,
    controller::context::{Context, ReportCause},
    kube::{
        due::DueItems,
        object_id::{Name, ObjectId},
    },
    state::WantedReport,
};

/// The name of a report that must be written, and the object that the report describes. If the
/// object is `None`, the report must be deleted.
pub type Difference = (Name, Option<ObjectId>);

/// The objects that the policies cover, indexed by the names of their reports.
#[derive(Default)]
pub struct ReportIndex {
    /// The coverage for which `objects` was built, or `None` before the first call.
    coverage: Option<Coverage>,
    objects: HashMap<Name, ObjectId>,
}

impl ReportIndex {
    /// Returns the reports that differ from their desired state. `stored` has the hash of each
    /// report in the cluster.
    ///
    /// Normally only the reports in `due` and `failed` are compared. `due` holds the changes since
    /// the last call, and `failed` lists the reports whose last write failed. If the [`Coverage`]
    /// has changed, every report is compared.
    pub fn differences(
        &mut self,
        due: DueItems<ReportCause>,
        failed: impl Iterator<Item = Name>,
        stored: &HashMap<Name, u64>,
        context: &Context,
    ) -> Vec<Difference> {
        let (caches, coverage) = (&context.caches, context.caches.coverage());
        let mut names = HashSet::<Name>::from_iter(failed);
        match due {
            DueItems::Only(causes) if self.coverage.as_ref() == Some(&coverage) => {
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
        // A report that matches no known object is deleted only once every covered kind has been
        // listed. Until then, its object may just not be cached yet.
        let is_everything_listed =
            !coverage.awaits_services && (coverage.catalog.is_ok() || !coverage.needs_catalog());
        self.coverage = Some(coverage);
        let difference = |name: Name| {
            let id = self.objects.get(&name);
            let wanted = match id {
                Some(id) => wanted_hash(id, context)?,
                None => is_everything_listed.then_some(None)?,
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

/// Returns the hash of the report that the object should have. Returns `Some(None)` if it should
/// have no report, and `None` if that is not known yet.
fn wanted_hash(id: &ObjectId, context: &Context) -> Option<Option<u64>> {
    context.states.if_known(id, |state| match state.report {
        WantedReport::NotKnown => None,
        WantedReport::Absent => Some(None),
        WantedReport::Present { hash, .. } => Some(Some(hash)),
    })
}
