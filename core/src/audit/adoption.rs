//! The IngressController that adopts a Service, tried out with the operator's own plan.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{
    snapshot::{Readings, Snapshot, reading_of},
    unlisted::{Fate, unlisted},
};
use crate::{
    api::IngressController,
    cloud::{LoadBalancer, Reading},
    ledger::{LEDGER, Ledger},
    ownership::OWNER_LABEL,
    plan::{ImportedService, differences, import_service, plan, requested},
    platform::PlatformSetup,
    string_map::{StringMap, quoted},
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
        let reading = reading_of(&service.metadata, readings);
        let found = reading.and_then(Reading::found);
        let read = found.map(|it| it.summary.scope);
        let unread = reading
            .and_then(Reading::why_unread)
            .filter(|_| found.is_none());
        let mut with_kept = Service::clone(service);
        let hand_set = keep_hand_set(&mut with_kept, self.cluster.platform, found);
        let ImportedService {
            mut controller,
            mut notes,
        } = import_service(&with_kept, self.cluster.platform, read)?;
        notes.extend(hand_set.note);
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

        let mut observed = self.observe(&controller, readings);
        // So that the plan goes ahead by what the Service declares.
        if read.is_none() {
            observed.services = vec![Arc::new(Service {
                status: None,
                ..Service::clone(service)
            })];
        }
        let plan = plan(&controller, &self.cluster, &observed);
        let (Some(planned), None) = (plan.service(), plan.refusal()) else {
            return Err(plan
                .refusal()
                .map(|it| it.message.clone())
                .unwrap_or_default());
        };
        let changed = differences(&unmarked(&with_kept), &unmarked(planned));
        let changed = (!changed.is_empty()).then(|| {
            format!("applying it would change the Service's {changed}; lbsteward diff shows how")
        });
        let retagged = found.and_then(|it| retagged(planned, it));
        let pending = plan
            .pending
            .map(|it| format!("it would await approval of {}", it.changes.join(", ")));
        notes.extend(plan.warnings);
        Ok(Adoption {
            controller,
            notes,
            differences: changed
                .into_iter()
                .chain(retagged)
                .chain(pending)
                .chain(hand_set.losses)
                .collect(),
        })
    }
}

/// What to tell the user about the tags that were set by hand.
#[derive(Default)]
struct HandSet {
    note: Option<String>,
    losses: Vec<String>,
}

/// Adoption wakes the Service's controller. If that one removes the tags that the annotation lacks, they
/// are added to the annotation of `service`, from which `spec.tags` is made.
fn keep_hand_set(
    service: &mut Service,
    platform: PlatformSetup,
    found: Option<&LoadBalancer>,
) -> HandSet {
    let Some((found, tagging)) = found.zip(platform.profile().service_tagging(service)) else {
        return HandSet::default();
    };
    let (Some(delegate), Some(itself)) = (found.delegate(), found.resources.first()) else {
        return HandSet::default();
    };
    let ledger = Ledger::of(service).unwrap_or_default();
    let listed = requested(&service.clone().into(), platform);
    let (name, defaults_setting) = (delegate.name, delegate.defaults_setting);
    let (mut kept, mut losses) = (StringMap::new(), Vec::new());
    for (key, tag) in unlisted(found, |key| listed.contains_key(key) || ledger.tracks(key)) {
        let value = tag.value;
        let can_hold = tags::parse_tag(key, value).is_ok() && tagging.carries(key, value);
        let loss = match tag.fate {
            Fate::Kept => continue,
            Fate::Uncertain => format!(
                "{name} would remove tag {key:?}, unless its {defaults_setting} set it; if they do not, add it to spec.tags"
            ),
            Fate::Stripped if !can_hold => {
                format!("{name} would remove tag {key:?}, and spec.tags cannot hold it")
            }
            Fate::Stripped if !itself.tags.contains_key(key) => format!(
                "{name} would remove tag {key:?} from {}; spec.tags can only put it on every resource",
                tag.holders[0]
            ),
            Fate::Stripped => {
                kept.insert(key.clone(), value.clone());
                let Some(other) = tag.holders.iter().find(|it| it.tags[key] != *value) else {
                    continue;
                };
                format!(
                    "{other} would lose its own value for tag {key:?}, and get the load balancer's"
                )
            }
        };
        losses.push(loss);
    }
    losses.extend(found.unread.first().map(|failure| {
        format!(
            "{name} would remove any tag that was set by hand on a resource that was not read: {}",
            failure.message
        )
    }));
    tagging.rewrite(service.annotations_mut(), &kept, [""; 0]);
    let note = (!kept.is_empty()).then(|| {
        format!(
            "tag {} was set by hand, and {name} would remove it, so it is now in spec.tags",
            quoted(kept.keys())
        )
    });
    HandSet { note, losses }
}

/// An annotation can say otherwise than a load balancer that was tagged only at its creation.
fn retagged(planned: &Service, found: &LoadBalancer) -> Option<String> {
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
