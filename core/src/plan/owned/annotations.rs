//! Adds the annotations that policies set to the Service that an IngressController's spec asks for.
//! A policy's value is held back if it contradicts the spec, or if writing it would harm the load
//! balancer, for example by interrupting its traffic. Values are tracked per `AnnotationSlot`,
//! which is a whole annotation or one attribute in a list annotation. They are recorded in the
//! ledger, the annotation in which lbsteward records what it wrote.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use crate::{
    annotations::{AnnotationRecord, AnnotationSlot, ResolvedAnnotations},
    api::{DROP_RETAINED, Scope},
    exposure::Evidence,
    frontend::{Frontend, service::load_balancer_class},
    ledger::Ledger,
    plan::{
        annotations::{
            Changes, HarmfulEffect, checked_annotations, harmful_effects, held, overruled_by,
            settle, stated_scope,
        },
        input::PlanInput,
        last_admitted::LastAdmitted,
    },
    platform::spelling,
    policy::dropped_keys,
    string_map::StringMap,
    subject::{AnnotationChange, AnnotationFacts},
    tags::SourcedValue,
};

/// The Service that a spec asks for, before the platform's own annotations are added.
#[derive(Clone)]
pub struct BaseService {
    pub template: Service,
    pub scope: Scope,
    /// Whether `scope` was specified or is the default.
    pub basis: Evidence,
}

/// The result of adding the policies' annotations to a Service.
pub struct AnnotatedService {
    pub service: BaseService,
    /// The entry for the Service's ledger.
    pub record: AnnotationRecord,
    pub facts: AnnotationFacts,
    /// Whether an annotation is held back only because it needs a new load balancer. lbsteward can
    /// then offer a replacement for the user to approve.
    pub can_offer: bool,
}

/// The inputs for adding the policies' annotations to one Service.
pub struct Annotator<'a> {
    pub input: PlanInput<'a>,
    /// The Service that the spec asks for, without the policies' annotations.
    pub spec: BaseService,
    /// The Service that carries the traffic, and its ledger.
    pub live: Option<(&'a Service, &'a Ledger)>,
    /// Whether to compute the Service of an offered replacement. That Service also gets the
    /// annotations that need a new load balancer.
    pub is_offer: bool,
    /// Adds the platform's annotations. The error says how the result contradicts the spec's
    /// fields.
    pub configure: &'a dyn Fn(&BaseService) -> Result<Service, String>,
}

impl Annotator<'_> {
    /// Returns the Service with every policy value that is safe to write, and reports the values
    /// that are held back.
    pub fn annotate(&self) -> AnnotatedService {
        let PlanInput {
            controller,
            selection,
            ..
        } = self.input;
        let last = LastAdmitted::of(controller).filter(|_| self.live.is_none());
        let recorded = self
            .live
            .map(|(_, ledger)| ledger.policy_annotations.clone());
        let mut record = recorded
            .or(last.as_ref().map(|it| it.annotations.clone()))
            .unwrap_or_default();
        let annotation_maps = [controller.annotations()]
            .into_iter()
            .chain(self.live.map(|it| it.0.annotations()));
        let dropped = dropped_keys(annotation_maps);
        let mut wanted = selection.annotations(&record, &dropped);
        self.back_up_foreign_annotations(&mut record, &wanted);
        // `current` holds the values that policies have written, and `wanted` those they ask for.
        let mut current = std::mem::take(&mut record.written);
        // Drop a policy's default as soon as the spec or someone else sets the slot. An enforced
        // value stays for now: it has been overriding the spec's value, so its removal must be
        // checked for harm below.
        current.retain(|slot, it| {
            !it.source.is_default()
                || !self.overrides_default(slot, it, &record.found)
                || wanted.get(slot).is_some_and(SourcedValue::is_enforced)
        });
        let values = wanted
            .iter()
            .map(|(slot, it)| (slot.clone(), Some(it.value.clone())));
        let with_all = Frontend::from(self.spec_with(&values.collect(), &record.found).template);
        current.retain(|slot, it| self.contradiction(&with_all, slot, it).is_none());
        wanted.retain(|slot, it| {
            it.is_enforced() || !self.overrides_default(slot, it, &record.found)
        });

        let mut facts = AnnotationFacts::default();
        for (slot, entry) in wanted.clone() {
            if let Some(why) = self.contradiction(&with_all, &slot, &entry) {
                wanted.remove(&slot);
                facts.held.extend(
                    entry
                        .is_enforced()
                        .then(|| held(&slot, &entry, false, &why, "change the spec or the policy")),
                );
            }
        }
        let removals = current
            .keys()
            .filter(|it| !wanted.contains_key(it))
            .map(|it| (it.clone(), None));
        let writes = wanted
            .iter()
            .filter(|(slot, it)| current.get(slot).is_none_or(|old| old.value != it.value));
        let mut changes: Changes = removals
            .chain(writes.map(|(slot, it)| (slot.clone(), Some(it.value.clone()))))
            .collect();
        let after = |changes: &Changes| {
            let mut values = BTreeMap::from_iter(
                current
                    .iter()
                    .map(|(slot, it)| (slot.clone(), Some(it.value.clone()))),
            );
            values.extend(changes.clone());
            self.spec_with(&values, &record.found)
        };
        let before = after(&Changes::new());
        let harmful = settle(&mut changes, |changes| {
            // A removal that the user asks for with `lbsteward.io/drop-retained` counts as an edit
            // of the spec. It is not checked here, because it goes through the same checks as other
            // such edits.
            let mut asked = changes.clone();
            asked.retain(|slot, value| value.is_none() && dropped.contains(slot.annotation()));
            let before = if asked.is_empty() {
                before.clone()
            } else {
                after(&asked)
            };
            self.first_harm(&before, &after(changes), changes, last.as_ref())
        });
        let (service, mut can_offer) = (after(&changes), false);
        record.written = wanted.clone();
        // A slot whose change is harmful keeps its current value. `entry` is `None` if the change
        // was a removal.
        for (slot, effect) in harmful {
            let retained = current.get(&slot).map(SourcedValue::to_retained);
            let entry = record.written.remove(&slot);
            let is_offered = entry.is_some()
                && matches!(effect, HarmfulEffect::Rescopes | HarmfulEffect::Rebuilds(_));
            can_offer |= is_offered;
            let remedy = match effect {
                HarmfulEffect::Refused(_) => "correct the policy or the spec".to_owned(),
                _ if entry.is_none() => {
                    format!(
                        "write this value in the spec to keep it, or name the key in annotation {DROP_RETAINED} to remove it"
                    )
                }
                _ if is_offered => {
                    "approve the replacement if one is offered, or write in the spec what you want"
                        .to_owned()
                }
                _ => "write it in the spec if that is intended".to_owned(),
            };
            let reported = entry.as_ref().or(retained.as_ref());
            facts.held.extend(
                reported.map(|it| held(&slot, it, entry.is_none(), &effect.to_string(), &remedy)),
            );
            record.written.extend(retained.map(|it| (slot, it)));
        }
        facts.changes = self.changes(&record.written, &current, &service);
        facts.checked = checked_annotations(selection, &self.all_annotations(&service));
        facts.sources = wanted;
        AnnotatedService {
            service,
            record,
            facts,
            can_offer,
        }
    }

    /// Backs up in `record.found` the annotations that someone else added to the Service, so that
    /// they can be restored later. Only annotations that a policy writes to are backed up.
    fn back_up_foreign_annotations(
        &self,
        record: &mut AnnotationRecord,
        wanted: &ResolvedAnnotations,
    ) {
        let Some((service, ledger)) = self.live else {
            return;
        };
        let theirs = record.undone(service.annotations());
        for key in wanted
            .keys()
            .chain(record.written.keys())
            .map(AnnotationSlot::annotation)
        {
            if !ledger.managed.annotations.contains(key) {
                record.found.remove(key);
                record
                    .found
                    .extend(theirs.get(key).map(|it| (key.to_owned(), it.clone())));
            }
        }
        record.originals.clear();
    }

    /// Whether the spec, or someone else, has given the slot a value that a policy's default must
    /// not replace. A spec that specifies another scope than the policy's value counts too. `entry`
    /// is the policy's value, and `found` holds the annotations that someone else added.
    fn overrides_default(
        &self,
        slot: &AnnotationSlot,
        entry: &SourcedValue<String>,
        found: &StringMap,
    ) -> bool {
        let (annotations, profile) = (
            self.spec.template.annotations(),
            self.input.cluster.platform.profile(),
        );
        let stated = stated_scope(profile, slot, &entry.value);
        slot.read(annotations).is_some()
            || (slot.read(found).is_some()
                && !annotations.contains_key(slot.annotation())
                && entry.source.is_default())
            || (self.spec.basis == Evidence::Declared
                && stated.is_some_and(|it| it != self.spec.scope))
    }

    /// Returns how the spec contradicts or overrides the policy's value, if it does. `with_all` is
    /// the Service with all the policies' values.
    fn contradiction(
        &self,
        with_all: &Frontend,
        slot: &AnnotationSlot,
        entry: &SourcedValue<String>,
    ) -> Option<String> {
        let profile = self.input.cluster.platform.profile();
        if let Some(setting) = overruled_by(profile, with_all, slot, &entry.value) {
            return Some(format!("would be overridden by {setting}"));
        }
        let alone = self.spec_with(
            &Changes::from([(slot.clone(), Some(entry.value.clone()))]),
            &StringMap::new(),
        );
        let problem = (self.configure)(&alone)
            .err()
            .filter(|_| (self.configure)(&self.spec).is_ok())?;
        Some(HarmfulEffect::Refused(problem).to_string())
    }

    /// Returns the spec's Service with `values` written to it. A slot whose value is `None` stays
    /// as in the spec. If `values` specify a scope, the result has that scope, and `Internal` wins.
    ///
    /// `found` holds the annotations that someone else added. If the spec lacks such an annotation,
    /// an attribute is written into their list.
    fn spec_with(&self, values: &Changes, found: &StringMap) -> BaseService {
        let (profile, mut service) = (self.input.cluster.platform.profile(), self.spec.clone());
        let values = values
            .iter()
            .filter_map(|(slot, value)| Some((slot, value.as_deref()?)));
        let annotations = service.template.annotations_mut();
        for (slot, value) in values.clone() {
            let key = slot.annotation();
            if let Some(list) = found.get(key).filter(|_| !annotations.contains_key(key)) {
                annotations.insert(key.to_owned(), list.clone());
            }
            slot.write(annotations, Some(value));
        }
        let stated =
            Vec::from_iter(values.filter_map(|(slot, value)| stated_scope(profile, slot, value)));
        let scope = stated
            .iter()
            .find(|it| **it == Scope::Internal)
            .or(stated.first());
        if let Some(&scope) = scope.filter(|it| **it != service.scope) {
            (service.scope, service.basis) = (scope, Evidence::Declared);
        }
        if scope.is_some() {
            annotations.retain(|key, value| {
                profile
                    .scope_annotation(key)
                    .is_none_or(|it| (it.read)(value) == service.scope)
            });
        }
        service
    }

    /// Returns the first reason why going from `before` to `after` is unsafe, if there is one.
    /// `last` describes the IngressController's previous Service, and is set only if there is no
    /// live Service.
    fn first_harm(
        &self,
        before: &BaseService,
        after: &BaseService,
        changes: &Changes,
        last: Option<&LastAdmitted>,
    ) -> Option<HarmfulEffect> {
        let (profile, next) = (
            self.input.cluster.platform.profile(),
            match (self.configure)(after) {
                Ok(service) => self.with_live_class(service),
                Err(problem) => return Some(HarmfulEffect::Refused(problem)),
            },
        );
        let was =
            (self.configure)(before).map_or_else(|_| next.clone(), |it| self.with_live_class(it));
        let near_miss = |it: &BaseService| {
            spelling::near_miss(profile, &it.template).filter(|_| it.basis == Evidence::Default)
        };
        if let Some(problem) = near_miss(after).filter(|_| near_miss(before).is_none()) {
            return Some(HarmfulEffect::Refused(problem));
        }
        let previous_scope = self
            .live
            .map_or(last.and_then(|it| it.scope), |(_, ledger)| ledger.scope());
        let is_internal =
            before.scope == Scope::Internal || last.is_some_and(|it| it.stays_internal);
        if is_internal && before.scope != after.scope && after.scope == Scope::External {
            return Some(HarmfulEffect::Widens("the internet".to_owned()));
        }
        // Also compare with the live Service, because a value that it already has is harmless. That
        // happens when the user removes an annotation from the spec and a policy sets the same
        // value.
        let last_service = self
            .live
            .map(|(it, _)| it.clone())
            .or_else(|| last?.service());
        let effects_on_live = last_service
            .map(|it| harmful_effects(profile, &it.into(), &next))
            .unwrap_or_default();
        let gets_new_balancer = self.is_offer && changes.values().all(Option::is_some);
        harmful_effects(profile, &was, &next)
            .into_iter()
            .find(|effect| match effect {
                HarmfulEffect::Refused(_) => true,
                HarmfulEffect::Rescopes => {
                    before.scope != after.scope
                        && previous_scope.is_some_and(|it| it != after.scope)
                        && !gets_new_balancer
                }
                HarmfulEffect::Widens(_) => previous_scope.is_some() || self.live.is_some(),
                HarmfulEffect::Rebuilds(_) => {
                    self.live.is_some() && effects_on_live.contains(effect) && !gets_new_balancer
                }
                // This applies even if the Service was deleted. The pods still expect what the last
                // load balancer sent them, such as the PROXY protocol.
                HarmfulEffect::Interrupts => effects_on_live.contains(effect),
            })
    }

    /// Returns `service` with the live Service's `loadBalancerClass`, which a webhook may have set,
    /// unless `service` has a class of its own.
    fn with_live_class(&self, mut service: Service) -> Frontend {
        let class = &mut service.spec.get_or_insert_default().load_balancer_class;
        *class = class.take().or(self
            .live
            .and_then(|(it, _)| Some(load_balancer_class(it)?.to_owned())));
        service.into()
    }

    /// Returns the annotations that the Service is going to have, including those that others have
    /// added. lbsteward's own annotations are left out if no policy checks annotations.
    fn all_annotations(&self, service: &BaseService) -> StringMap {
        let mut all = StringMap::new();
        if let Some((live, ledger)) = self.live {
            all.clone_from(live.annotations());
            all.retain(|key, _| !ledger.managed.annotations.contains(key));
        }
        if self
            .input
            .selection
            .checked_annotation_keys()
            .next()
            .is_some()
        {
            all.extend(
                (self.configure)(service)
                    .unwrap_or_else(|_| service.template.clone())
                    .annotations()
                    .clone(),
            );
        }
        all
    }

    /// Returns the changes that policies make to the live Service's annotations, for reporting.
    /// `current` holds the policies' values before the write, and `next` those after it.
    fn changes(
        &self,
        next: &ResolvedAnnotations,
        current: &ResolvedAnnotations,
        service: &BaseService,
    ) -> Vec<AnnotationChange> {
        let stored = self.live.and_then(|(live, _)| {
            self.input
                .observed
                .services
                .iter()
                .find(|it| it.metadata.name == live.metadata.name)
        });
        let Some(stored) = stored else {
            return Vec::new();
        };
        let slots = next
            .keys()
            .chain(current.keys().filter(|it| !next.contains_key(it)));
        let change = |slot: &AnnotationSlot| AnnotationChange {
            slot: slot.clone(),
            from: slot.read(stored.annotations()).map(str::to_owned),
            to: slot.read(service.template.annotations()).map(str::to_owned),
            source: next.get(slot).map(|it| it.source.clone()),
            waits: false,
        };
        slots.map(change).filter(|it| it.from != it.to).collect()
    }
}

/// Updates `record` to match the `annotations` that were just written to a Service. Where no policy
/// sets an annotation any more, restores the value that someone else had given it. `wanted` is the
/// record that the policies call for. It is `None` unless the whole spec is applied.
pub fn record(
    annotations: &mut StringMap,
    record: &mut AnnotationRecord,
    wanted: Option<&AnnotationRecord>,
) {
    let is_on_service = |slot: &AnnotationSlot, entry: &SourcedValue<String>| {
        slot.read(annotations) == Some(&entry.value)
    };
    // Record only values that the Service really has. That can be the previous value, because a
    // Service that is being replaced does not get every change of a policy.
    let previous = std::mem::take(&mut record.written);
    let written = match wanted {
        Some(wanted) => {
            record.found.clone_from(&wanted.found);
            wanted.written.clone()
        }
        None => previous.clone(),
    };
    let kept = previous
        .into_iter()
        .filter(|(slot, _)| written.contains_key(slot));
    record.written = kept
        .chain(written.clone())
        .filter(|(slot, it)| is_on_service(slot, it))
        .collect();
    record.originals.clear();
    let is_ours = |key: &String| record.written.keys().any(|it| it.annotation() == key);
    for (key, text) in record.found.extract_if(.., |key, _| !is_ours(key)) {
        annotations.entry(key).or_insert(text);
    }
}
