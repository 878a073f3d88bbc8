//! Lays the policies' annotations over the Service that a spec asks for.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use crate::{
    annotations::{AnnotationRecord, ResolvedAnnotations, Slot},
    api::{DROP_RETAINED, Scope},
    exposure::Basis,
    frontend::{Frontend, service::load_balancer_class},
    ledger::Ledger,
    plan::{
        annotations::{Changes, Harm, harms, held, judged, overruled_by, settle, stated_scope},
        input::PlanInput,
        last_admitted::LastAdmitted,
    },
    platform::spelling,
    policy::dropped_keys,
    string_map::StringMap,
    subject::{AnnotationChange, AnnotationFacts},
    tags::Sourced,
};

/// A spec's Service before the platform has added its own annotations.
#[derive(Clone)]
pub struct Unconfigured {
    pub template: Service,
    pub scope: Scope,
    pub basis: Basis,
}

pub struct Annotated {
    pub service: Unconfigured,
    pub record: AnnotationRecord,
    pub facts: AnnotationFacts,
    /// Some annotations are held back that a new load balancer could have.
    pub can_offer: bool,
}

pub struct Annotator<'a> {
    pub input: PlanInput<'a>,
    pub spec: Unconfigured,
    /// The Service that carries the traffic, and its ledger.
    pub live: Option<(&'a Service, &'a Ledger)>,
    /// The result is for a replacement that is offered for the sake of the annotations.
    pub is_offer: bool,
    /// Adds the platform's annotations. The error says how the result contradicts the spec's fields.
    pub configure: &'a dyn Fn(&Unconfigured) -> Result<Service, String>,
}

impl Annotator<'_> {
    pub fn annotate(&self) -> Annotated {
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
        let places = [controller.annotations()]
            .into_iter()
            .chain(self.live.map(|it| it.0.annotations()));
        let dropped = dropped_keys(places);
        let mut wanted = selection.annotations(&record, &dropped);
        self.note_found(&mut record, &wanted);
        let mut current = std::mem::take(&mut record.written);
        // A default gives way to the spec at once. An enforced value has hidden the spec's, so its removal is judged for harm.
        current.retain(|slot, it| {
            !it.source.is_default()
                || !self.yields(slot, it, &record.found)
                || wanted.get(slot).is_some_and(Sourced::is_enforced)
        });
        let values = wanted
            .iter()
            .map(|(slot, it)| (slot.clone(), Some(it.value.clone())));
        let with_all = Frontend::from(self.with(&values.collect(), &record.found).template);
        current.retain(|slot, it| self.contradiction(&with_all, slot, it).is_none());
        wanted.retain(|slot, it| it.is_enforced() || !self.yields(slot, it, &record.found));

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
            self.with(&values, &record.found)
        };
        let before = after(&Changes::new());
        let harmful = settle(&mut changes, |changes| {
            // Naming an annotation in `drop-retained` is an edit like one of the spec, and the same guards hold for it.
            let mut asked = changes.clone();
            asked.retain(|slot, value| value.is_none() && dropped.contains(slot.annotation()));
            let before = if asked.is_empty() {
                before.clone()
            } else {
                after(&asked)
            };
            self.harm(&before, &after(changes), changes, last.as_ref())
        });
        let (service, mut can_offer) = (after(&changes), false);
        record.written = wanted.clone();
        for (slot, harm) in harmful {
            let stays = current.get(&slot).map(Sourced::to_retained);
            let entry = record.written.remove(&slot);
            let is_offered = entry.is_some() && matches!(harm, Harm::Rescopes | Harm::Rebuilds(_));
            can_offer |= is_offered;
            let remedy = match harm {
                Harm::Refused(_) => "correct the policy or the spec".to_owned(),
                _ if entry.is_none() => {
                    format!(
                        "write this value in the spec to keep it, or name the key in annotation {DROP_RETAINED} to remove it"
                    )
                }
                _ if is_offered => {
                    "approve the replacement if one is offered, or write in the spec what you want"
                        .to_owned()
                }
                _ => "write it in the spec if that is meant".to_owned(),
            };
            let about = entry.as_ref().or(stays.as_ref());
            facts.held.extend(
                about.map(|it| held(&slot, it, entry.is_none(), &harm.to_string(), &remedy)),
            );
            record.written.extend(stays.map(|it| (slot, it)));
        }
        facts.changes = self.changes(&record.written, &current, &service);
        facts.judged = judged(selection, &self.all_annotations(&service));
        facts.sources = wanted;
        Annotated {
            service,
            record,
            facts,
            can_offer,
        }
    }

    /// Records an annotation that someone has added to the Service, before a policy writes to it.
    fn note_found(&self, record: &mut AnnotationRecord, wanted: &ResolvedAnnotations) {
        let Some((service, ledger)) = self.live else {
            return;
        };
        let theirs = record.undone(service.annotations());
        for key in wanted
            .keys()
            .chain(record.written.keys())
            .map(Slot::annotation)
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

    /// Whether the spec, or someone else, has given the slot a value that a default must not replace.
    fn yields(&self, slot: &Slot, entry: &Sourced<String>, found: &StringMap) -> bool {
        let (annotations, profile) = (
            self.spec.template.annotations(),
            self.input.cluster.platform.profile(),
        );
        let stated = stated_scope(profile, slot, &entry.value);
        slot.read(annotations).is_some()
            || (slot.read(found).is_some()
                && !annotations.contains_key(slot.annotation())
                && entry.source.is_default())
            || (self.spec.basis == Basis::Declared
                && stated.is_some_and(|it| it != self.spec.scope))
    }

    /// Says how a field of the spec contradicts or beats the value.
    /// `with_all` is the Service with all the policies' values.
    fn contradiction(
        &self,
        with_all: &Frontend,
        slot: &Slot,
        entry: &Sourced<String>,
    ) -> Option<String> {
        let profile = self.input.cluster.platform.profile();
        if let Some(setting) = overruled_by(profile, with_all, slot, &entry.value) {
            return Some(format!("would lose against {setting}"));
        }
        let alone = self.with(
            &Changes::from([(slot.clone(), Some(entry.value.clone()))]),
            &StringMap::new(),
        );
        let problem = (self.configure)(&alone)
            .err()
            .filter(|_| (self.configure)(&self.spec).is_ok())?;
        Some(Harm::Refused(problem).to_string())
    }

    /// Returns the spec's Service with these values. One that is `None` is left as the spec has it.
    fn with(&self, values: &Changes, found: &StringMap) -> Unconfigured {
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
            (service.scope, service.basis) = (scope, Basis::Declared);
        }
        if scope.is_some() {
            annotations.retain(|key, value| {
                profile
                    .marker(key)
                    .is_none_or(|it| (it.read)(value) == service.scope)
            });
        }
        service
    }

    fn harm(
        &self,
        before: &Unconfigured,
        after: &Unconfigured,
        changes: &Changes,
        last: Option<&LastAdmitted>,
    ) -> Option<Harm> {
        let (profile, next) = (
            self.input.cluster.platform.profile(),
            match (self.configure)(after) {
                Ok(service) => self.as_run(service),
                Err(problem) => return Some(Harm::Refused(problem)),
            },
        );
        let was = (self.configure)(before).map_or_else(|_| next.clone(), |it| self.as_run(it));
        let near_miss = |it: &Unconfigured| {
            spelling::near_miss(profile, &it.template).filter(|_| it.basis == Basis::Default)
        };
        if let Some(problem) = near_miss(after).filter(|_| near_miss(before).is_none()) {
            return Some(Harm::Refused(problem));
        }
        let had = self
            .live
            .map_or(last.and_then(|it| it.scope), |(_, ledger)| ledger.scope());
        let is_internal =
            before.scope == Scope::Internal || last.is_some_and(|it| it.stays_internal);
        if is_internal && before.scope != after.scope && after.scope == Scope::External {
            return Some(Harm::Widens("the internet".to_owned()));
        }
        // What the live Service has already, as after an edit of the spec that leaves it to the policy, costs nothing.
        let served = self
            .live
            .map(|(it, _)| it.clone())
            .or_else(|| last?.service());
        let for_live = served
            .map(|it| harms(profile, &it.into(), &next))
            .unwrap_or_default();
        let is_replaced = self.is_offer && changes.values().all(Option::is_some);
        harms(profile, &was, &next)
            .into_iter()
            .find(|harm| match harm {
                Harm::Refused(_) => true,
                Harm::Rescopes => {
                    before.scope != after.scope
                        && had.is_some_and(|it| it != after.scope)
                        && !is_replaced
                }
                Harm::Widens(_) => had.is_some() || self.live.is_some(),
                Harm::Rebuilds(_) => self.live.is_some() && for_live.contains(harm) && !is_replaced,
                // The pods expect what the last load balancer sent them, such as the PROXY protocol.
                Harm::Interrupts => for_live.contains(harm),
            })
    }

    /// Returns the Service with the class that a webhook has given the live one.
    fn as_run(&self, mut service: Service) -> Frontend {
        let class = &mut service.spec.get_or_insert_default().load_balancer_class;
        *class = class.take().or(self
            .live
            .and_then(|(it, _)| Some(load_balancer_class(it)?.to_owned())));
        service.into()
    }

    /// Returns the annotations that the Service is going to have, with those that others have added.
    fn all_annotations(&self, service: &Unconfigured) -> StringMap {
        let mut all = StringMap::new();
        if let Some((live, ledger)) = self.live {
            all.clone_from(live.annotations());
            all.retain(|key, _| !ledger.managed.annotations.contains(key));
        }
        if self.input.selection.judged_annotations().next().is_some() {
            all.extend(
                (self.configure)(service)
                    .unwrap_or_else(|_| service.template.clone())
                    .annotations()
                    .clone(),
            );
        }
        all
    }

    fn changes(
        &self,
        next: &ResolvedAnnotations,
        current: &ResolvedAnnotations,
        service: &Unconfigured,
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
        let change = |slot: &Slot| AnnotationChange {
            slot: slot.clone(),
            from: slot.read(stored.annotations()).map(str::to_owned),
            to: slot.read(service.template.annotations()).map(str::to_owned),
            source: next.get(slot).map(|it| it.source.clone()),
            waits: false,
        };
        slots.map(change).filter(|it| it.from != it.to).collect()
    }
}

/// Brings the ledger in line with the annotations that a Service has just been given, and puts back those that someone
/// else had added before a policy took them over.
pub fn record(
    annotations: &mut StringMap,
    record: &mut AnnotationRecord,
    wanted: Option<&AnnotationRecord>,
) {
    let stands =
        |slot: &Slot, entry: &Sourced<String>| slot.read(annotations) == Some(&entry.value);
    // A Service that is being replaced may keep a value that the policy has changed.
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
        .filter(|(slot, it)| stands(slot, it))
        .collect();
    record.originals.clear();
    let is_ours = |key: &String| record.written.keys().any(|it| it.annotation() == key);
    for (key, text) in record.found.extract_if(.., |key, _| !is_ours(key)) {
        annotations.entry(key).or_insert(text);
    }
}
