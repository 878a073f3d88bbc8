//! The IngressController that adopts a Service, tried out with the operator's own plan.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::snapshot::{Readings, Snapshot, reading_of};
use crate::{
    api::IngressController,
    cloud::Reading,
    ledger::{LEDGER, Ledger},
    ownership::OWNER_LABEL,
    plan::{ImportedService, differences, import_service, plan},
    string_map::quoted,
    tags,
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
        // One that only adds to the Service can go on to adopt it.
        let guest = self.controller_of(service);
        if let Some(holder) = guest.filter(|it| it.spec.existing_service.is_none()) {
            return Err(format!(
                "IngressController {} has Service {name} already",
                holder.name_any()
            ));
        }
        let is_in_the_way = |it: &Arc<IngressController>| {
            it.name_any() == name
                && it.namespace() == service.namespace()
                && it.spec.adopt_service_name() != Some(&name)
        };
        if guest.is_none() && self.controllers().any(is_in_the_way) {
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
            mut controller,
            mut notes,
        } = import_service(service, self.cluster.platform, read)?;
        if let Some(guest) = guest {
            controller.metadata.name.clone_from(&guest.metadata.name);
            (controller.metadata.labels).clone_from(&guest.metadata.labels);
            notes.push(format!(
                "this takes the place of IngressController {}, whose spec.existingService has to go",
                guest.name_any()
            ));
        }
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
        let retagged = reading_of(&**service, readings).and_then(|it| retagged(planned, it));
        let pending = plan
            .pending
            .map(|it| format!("it would await approval of {}", it.changes.join(", ")));
        notes.extend(plan.warnings);
        Ok(Adoption {
            controller,
            notes,
            differences: changed.into_iter().chain(retagged).chain(pending).collect(),
        })
    }
}

/// An annotation can say otherwise than a load balancer that was tagged only at its creation.
fn retagged(planned: &Service, reading: &Reading) -> Option<String> {
    let Reading::Found(found) = reading else {
        return None;
    };
    let real = &found.resources.first()?.tags;
    let mut wanted = tags::values(&Ledger::of(planned).ok()?.tags);
    wanted.retain(|key, value| real.get(key) != Some(value));
    (!wanted.is_empty()).then(|| {
        format!(
            "applying it would set tag {} on the load balancer; lbsteward explain service/{} shows what is there",
            quoted(wanted.keys()),
            planned.name_any()
        )
    })
}

fn unmarked(service: &Service) -> Service {
    let mut service = service.clone();
    service.annotations_mut().remove(LEDGER);
    service.labels_mut().remove(OWNER_LABEL);
    service
}
