//! The IngressController that adopts a Service, tried out with the operator's own plan.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::snapshot::{Readings, Snapshot, reading_of};
use crate::{
    api::IngressController,
    cloud::Reading,
    ledger::LEDGER,
    ownership::OWNER_LABEL,
    plan::{ImportedService, differences, import_service, plan},
};

pub struct Adoption {
    pub controller: IngressController,
    pub notes: Vec<String>,
    /// What applying it would change, beyond lbsteward's own marks.
    pub differences: Vec<String>,
}

impl Snapshot {
    pub fn adoption(
        &self,
        service: &Arc<Service>,
        readings: &Readings,
    ) -> Result<Adoption, String> {
        let name = service.name_any();
        if let Some(holder) = self.controller_of(service) {
            return Err(format!(
                "IngressController {} has Service {name} already",
                holder.name_any()
            ));
        }
        if self.controllers().any(|it| {
            it.name_any() == name
                && it.namespace() == service.namespace()
                && it.spec.adopt_service_name() != Some(&name)
        }) {
            return Err(format!(
                "there is another IngressController {name}, which applying this one would overwrite"
            ));
        }
        let (read, unread) = match reading_of(&**service, readings) {
            Some(Reading::Found(found)) => (Some(found.summary.scope), None),
            Some(Reading::Missing(why) | Reading::NotOwned(why)) => (None, Some(why)),
            Some(Reading::Failed(failure)) => (None, Some(&failure.message)),
            None => (None, None),
        };
        let ImportedService {
            controller,
            mut notes,
        } = import_service(service, self.cluster.platform, read)?;
        notes.extend(unread.map(|why| {
            format!("the operator adopts it only once it has read its load balancer: {why}")
        }));

        let mut observed = self.observe_controller(&controller, readings);
        // So that the plan goes ahead by what the Service declares.
        if read.is_none() {
            observed.services = vec![Arc::new(Service {
                status: None,
                ..Service::clone(service)
            })];
        }
        let plan = plan(&controller, &self.cluster, &observed);
        let (Some(planned), None) = (&plan.active, plan.refusal()) else {
            return Err(plan
                .refusal()
                .map(|it| it.message.clone())
                .unwrap_or_default());
        };
        let changed = differences(&unmarked(service), &unmarked(planned));
        let changed = (!changed.is_empty()).then(|| {
            format!("applying it would change the Service's {changed}; lbsteward diff shows how")
        });
        let pending = plan
            .pending
            .map(|it| format!("it would await approval of {}", it.changes.join(", ")));
        notes.extend(plan.warnings);
        Ok(Adoption {
            controller,
            notes,
            differences: changed.into_iter().chain(pending).collect(),
        })
    }
}

fn unmarked(service: &Service) -> Service {
    let mut service = service.clone();
    service.annotations_mut().remove(LEDGER);
    service.labels_mut().remove(OWNER_LABEL);
    service
}
