//! Generates the IngressController that adopts an existing Service, for `lbsteward import service`.
//! It then computes the writes that the operator would make for that IngressController, to report
//! what applying the IngressController would change.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{
    snapshot::{Readings, Snapshot, reading_of},
    unlisted::{TagSyncEffect, unlisted},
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

/// A generated IngressController, with notes and warnings for the user.
pub struct Adoption {
    pub controller: IngressController,
    pub notes: Vec<String>,
    /// What applying the IngressController would change, apart from lbsteward's own label and
    /// ledger annotation.
    pub differences: Vec<String>,
}

impl Snapshot {
    /// Returns the IngressController that adopts the Service, or why the Service cannot be adopted.
    pub fn adoption(
        &self,
        service: &Arc<Service>,
        readings: &Readings,
    ) -> Result<Adoption, String> {
        let name = service.name_any();
        // The Service may have an IngressController already. That is an error, unless it only
        // refers to the Service by `existingService`, in which case the new one replaces it.
        let current = self.controller_of(service);
        if let Some(owner) = current.filter(|it| it.spec.existing_service.is_none()) {
            return Err(format!(
                "IngressController {} already manages Service {name}",
                owner.name_any()
            ));
        }
        let would_be_overwritten = |it: &Arc<IngressController>| {
            it.name_any() == name
                && it.namespace() == service.namespace()
                && it.spec.adopt_service_name() != Some(&name)
        };
        if current.is_none() && self.controllers().any(would_be_overwritten) {
            return Err(format!(
                "there is another IngressController {name}, which applying this one would overwrite"
            ));
        }
        let reading = reading_of(&service.metadata, readings);
        let found = reading.and_then(Reading::found);
        let read_scope = found.map(|it| it.summary.scope);
        let why_unread = reading
            .and_then(Reading::why_unread)
            .filter(|_| found.is_none());
        let mut with_hand_set_tags = Service::clone(service);
        let hand_set = keep_hand_set(&mut with_hand_set_tags, self.cluster.platform, found);
        let ImportedService {
            mut controller,
            mut notes,
        } = import_service(&with_hand_set_tags, self.cluster.platform, read_scope)?;
        notes.extend(hand_set.note);
        if let Some(current) = current {
            controller.metadata.name.clone_from(&current.metadata.name);
            (controller.metadata.labels).clone_from(&current.metadata.labels);
            notes.push(format!(
                "this takes the place of IngressController {}, whose spec.existingService must be removed",
                current.name_any()
            ));
        }
        notes.extend(why_unread.map(|why| {
            format!("the operator adopts the Service only after reading its load balancer: {why}")
        }));

        let mut observed = self.observe(&controller, readings);
        // The load balancer was not read. Drop the Service's status, so that the plan uses what the
        // Service declares and does not wait for a read.
        if read_scope.is_none() {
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
        let changed = differences(
            &without_bookkeeping(&with_hand_set_tags),
            &without_bookkeeping(planned),
        );
        let changed = (!changed.is_empty()).then(|| {
            format!("applying it would change the Service's {changed}; lbsteward diff shows how")
        });
        let tag_change_warning = found.and_then(|it| tag_change_warning(planned, it));
        let pending = plan
            .pending
            .map(|it| format!("it would await approval of {}", it.changes.join(", ")));
        notes.extend(plan.warnings);
        Ok(Adoption {
            controller,
            notes,
            differences: changed
                .into_iter()
                .chain(tag_change_warning)
                .chain(pending)
                .chain(hand_set.losses)
                .collect(),
        })
    }
}

/// What to tell the user about the tags that were set by hand.
#[derive(Default)]
struct HandSetTags {
    /// A note that lists the tags that were added to `spec.tags`.
    note: Option<String>,
    /// One warning for each tag that adoption would or might remove or overwrite.
    losses: Vec<String>,
}

/// Adds the tags that were set by hand in the cloud to the tags annotation of `service`, from which
/// `spec.tags` is generated. Returns what to tell the user about those tags.
///
/// Adoption edits the Service, which makes its controller reconcile it. A controller that manages
/// all tags itself would then remove every tag that the annotation does not list.
fn keep_hand_set(
    service: &mut Service,
    platform: PlatformSetup,
    found: Option<&LoadBalancer>,
) -> HandSetTags {
    let Some((found, tagging)) = found.zip(platform.profile().service_tagging(service)) else {
        return HandSetTags::default();
    };
    let (Some(tag_controller), Some(itself)) = (found.tag_controller(), found.resources.first())
    else {
        return HandSetTags::default();
    };
    let ledger = Ledger::of(service).unwrap_or_default();
    let listed = requested(&service.clone().into(), platform);
    let (name, defaults_setting) = (tag_controller.name, tag_controller.defaults_setting);
    let (mut kept, mut losses) = (StringMap::new(), Vec::new());
    for (key, tag) in unlisted(found, |key| listed.contains_key(key) || ledger.tracks(key)) {
        let value = tag.value;
        let can_hold = tags::parse_tag(key, value).is_ok() && tagging.carries(key, value);
        let loss = match tag.sync_effect {
            TagSyncEffect::Kept => continue,
            TagSyncEffect::Uncertain => format!(
                "{name} would remove tag {key:?}, unless the tag comes from its {defaults_setting}; if it does not, add it to spec.tags"
            ),
            TagSyncEffect::Stripped if !can_hold => {
                format!("{name} would remove tag {key:?}, and spec.tags cannot hold it")
            }
            TagSyncEffect::Stripped if !itself.tags.contains_key(key) => format!(
                "{name} would remove tag {key:?} from {}; spec.tags can only put it on every resource",
                tag.holders[0]
            ),
            TagSyncEffect::Stripped => {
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
    HandSetTags { note, losses }
}

/// Returns a warning if adoption would change tags on the load balancer. This can happen if the
/// controller tags a load balancer only at creation, and the annotation has changed since.
fn tag_change_warning(planned: &Service, found: &LoadBalancer) -> Option<String> {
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

/// Returns the Service without lbsteward's ledger annotation and owner label.
fn without_bookkeeping(service: &Service) -> Service {
    let mut service = service.clone();
    service.annotations_mut().remove(LEDGER);
    service.labels_mut().remove(OWNER_LABEL);
    service
}
