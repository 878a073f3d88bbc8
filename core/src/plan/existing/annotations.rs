//! Writes the annotations that policies set to a Service or an Ingress that another tool or team
//! owns. It holds back harmful changes, and restores the owner's value when a policy's value is
//! removed. A slot is an annotation, or one attribute in an annotation that holds a list of
//! attributes.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    annotations::{AnnotationRecord, AnnotationSlot, ResolvedAnnotations},
    api::Scope,
    condition::Reason,
    frontend::{Frontend, configuration::RETRY},
    plan::{
        annotations::{
            Changes, HarmfulEffect, applied, checked_annotations, harmful_effects, held,
            overruled_by, scope_of, settle, stated_scope,
        },
        input::{GroupDecision, ObservedState},
    },
    platform::Profile,
    policy::Selection,
    string_map::StringMap,
    subject::{AnnotationChange, AnnotationFacts, HeldAnnotation},
    tags::SourcedValue,
};

/// The inputs for writing the policies' annotations to one object.
pub struct Annotator<'a> {
    pub profile: &'a Profile,
    pub observed: &'a ObservedState,
    pub selection: &'a Selection<'a>,
    pub live: &'a Frontend,
    /// The annotations that the owner keeps reverting.
    pub contested: &'a BTreeSet<String>,
    /// The keys in `lbsteward.io/drop-retained`, with which the user asks lbsteward to remove
    /// values that their policy no longer sets.
    pub dropped: &'a BTreeSet<&'a str>,
}

/// The working state of [`Annotator::write`] for one object.
struct AnnotationDraft {
    /// The object with all other planned changes applied, but not yet these annotation changes.
    before: Frontend,
    /// The values that lbsteward wrote earlier.
    previous: ResolvedAnnotations,
    /// The owner's value for each slot, whether it is on the object or lbsteward has overridden it.
    owner_values: BTreeMap<AnnotationSlot, String>,
    /// The values that lbsteward should set.
    policy_values: ResolvedAnnotations,
    changes: Changes,
    held: Vec<HeldAnnotation>,
}

impl Annotator<'_> {
    /// Applies the allowed changes to `annotations`, and updates `record`, the ledger's entry for
    /// policy annotations. Returns the allowed and the held-back changes, for reporting.
    pub fn write(
        &self,
        annotations: &mut StringMap,
        record: &mut AnnotationRecord,
    ) -> AnnotationFacts {
        let wanted = self.selection.annotations(record, self.dropped);
        let mut facts = AnnotationFacts::default();
        if !wanted.is_empty() || *record != AnnotationRecord::default() {
            let mut draft = self.draft(annotations, record, wanted);
            self.leave_out_futile(&mut draft, record);
            self.leave_out_harmful(&mut draft);
            let allowed = self.take_turns(&mut draft);
            *annotations = applied(annotations, &allowed);
            draft.update_record(annotations, record);
            facts = draft.facts();
        }
        facts.checked = checked_annotations(self.selection, &facts.applied_to(annotations));
        facts
    }

    /// Computes the changes that the policies ask for, before any is held back.
    fn draft(
        &self,
        annotations: &StringMap,
        record: &AnnotationRecord,
        mut policy_values: ResolvedAnnotations,
    ) -> AnnotationDraft {
        let slots = policy_values
            .keys()
            .chain(record.written.keys())
            .chain(record.originals.keys());
        let slots = BTreeSet::from_iter(slots.cloned());
        let owner_value = |slot: &AnnotationSlot| {
            let (current, written) = (slot.read(annotations), record.written.get(slot));
            let is_as_last_written = current == written.map(|it| &*it.value);
            let value = if is_as_last_written {
                record.originals.get(slot).cloned()
            } else {
                current.map(str::to_owned)
            };
            Some((slot.clone(), value?))
        };
        let owner_values = BTreeMap::from_iter(slots.iter().filter_map(owner_value));
        let chosen_scope = self.chosen_scope(&record.undone(annotations));
        policy_values.retain(|slot, entry| match entry {
            // A retained annotation is one that its policy has stopped setting. Nothing enforces
            // its value, so the owner may change or remove it.
            _ if entry.retained => slot.read(self.live.annotations()) == Some(&entry.value),
            // A default overrides neither the owner's value nor the scope that was already chosen.
            _ if entry.source.is_default() => {
                let scopes = chosen_scope.zip(stated_scope(self.profile, slot, &entry.value));
                !owner_values.contains_key(slot)
                    && scopes.is_none_or(|(chosen, stated)| chosen == stated)
            }
            _ => true,
        });
        // A new object that already has a record was restored from a backup. Keep the recorded
        // annotations, because one of them may be what makes the load balancer internal.
        for (slot, entry) in record.written.iter().filter(|_| self.observed.is_new) {
            if slot.read(annotations) == Some(&entry.value) {
                policy_values
                    .entry(slot.clone())
                    .or_insert_with(|| entry.to_retained());
            }
        }
        let change = |slot: AnnotationSlot| {
            let target = policy_values
                .get(&slot)
                .map(|it| &it.value)
                .or(owner_values.get(&slot))
                .cloned();
            (target.as_deref() != slot.read(annotations)).then_some((slot, target))
        };
        AnnotationDraft {
            before: self.live.with_annotations(annotations.clone()),
            previous: record.written.clone(),
            changes: slots.into_iter().filter_map(change).collect(),
            owner_values,
            policy_values,
            held: Vec::new(),
        }
    }

    /// Returns the scope that the owner, the object's class or its group has chosen. `annotations`
    /// are the object's annotations as they would be without any policy.
    fn chosen_scope(&self, annotations: &StringMap) -> Option<Scope> {
        match &self.live.with_annotations(annotations.clone()) {
            Frontend::Service(it) => {
                let mut scope_annotations = self.profile.scope_annotations.iter();
                self.profile
                    .class_scope(it)
                    .or(scope_annotations.find_map(|scope_annotation| scope_annotation.of(it)))
            }
            Frontend::Direct(it, _) => it.declared_scope,
        }
    }

    /// Drops the changes that another setting would override, and those that the owner keeps
    /// reverting.
    fn leave_out_futile(&self, draft: &mut AnnotationDraft, record: &mut AnnotationRecord) {
        let after = self
            .live
            .with_annotations(applied(draft.before.annotations(), &draft.changes));
        for (slot, entry) in draft.policy_values.clone() {
            if let Some(setting) = overruled_by(self.profile, &after, &slot, &entry.value) {
                draft.changes.remove(&slot);
                if entry.is_enforced() {
                    draft.hold(
                        &slot,
                        &format!("would be overridden by {setting}"),
                        "change or drop that setting",
                    );
                }
            }
        }
        let keys = BTreeSet::from_iter(draft.changes.keys().map(|it| it.annotation().to_owned()));
        record.yielded.extend(self.contested.iter().cloned());
        record.yielded.retain(|it| keys.contains(it));
        for slot in Vec::from_iter(draft.changes.keys().cloned()) {
            if record.yielded.contains(slot.annotation()) {
                let remedy = format!(
                    "set it through the owner, or stop the reverts and annotate the object {RETRY}=now"
                );
                draft.hold(
                    &slot,
                    "would be reverted by the object's owner again",
                    &remedy,
                );
                draft.set_last_reason(Reason::Contested);
            }
        }
    }

    /// Holds back the changes that would harm the load balancer, each with a remedy for the user.
    fn leave_out_harmful(&self, draft: &mut AnnotationDraft) {
        let mut changes = draft.changes.clone();
        let read = self.observed.sync(self.live.name()).scope();
        for (slot, effect) in settle(&mut changes, |it| self.effect(draft, it)) {
            let entry = draft.policy_values.get(&slot);
            let stated = entry.and_then(|it| stated_scope(self.profile, &slot, &it.value));
            let remedy = match effect {
                // The load balancer already has the scope that the policy asks for, so there is
                // nothing to report.
                HarmfulEffect::Rescopes if stated.is_some() && stated == read => {
                    draft.changes.remove(&slot);
                    continue;
                }
                HarmfulEffect::Refused(_) => "correct the policy or the object",
                _ if entry.is_none() => "remove it by hand if that is intended",
                HarmfulEffect::Widens(_) => "set it by hand if that is intended",
                HarmfulEffect::Rescopes if entry.is_some_and(|it| it.source.is_default()) => {
                    "annotate the object with the intended scope, or let the webhook set the default on a new object"
                }
                _ => {
                    "only the webhook can set it, on an object that is being created; put it in the manifest of a new object, and move the traffic to that object"
                }
            };
            draft.hold(&slot, &effect.to_string(), remedy);
        }
    }

    /// Returns the first harmful effect of `changes` that matters for this object. A new object has
    /// no load balancer to harm. For it, only `Refused` and the loss of an internal scope matter.
    fn effect(&self, draft: &AnnotationDraft, changes: &Changes) -> Option<HarmfulEffect> {
        let after = self
            .live
            .with_annotations(applied(draft.before.annotations(), changes));
        let [old_scope, new_scope] = [&draft.before, &after].map(|it| scope_of(self.profile, it));
        // A new Ingress that joins an existing group does not count as new, because the group's
        // load balancer already exists.
        let is_stored = |it: &Frontend| {
            it.meta().uid.is_some()
                && (it.namespace(), it.name()) != (self.live.namespace(), self.live.name())
        };
        let is_new = self.observed.is_new && !self.live.members().iter().any(is_stored);
        let may_affect_scope = |(slot, value): &(&AnnotationSlot, &Option<String>)| {
            value
                .as_ref()
                .is_none_or(|it| stated_scope(self.profile, slot, it).is_some())
        };
        let is_put_back = |(slot, value): (&AnnotationSlot, &Option<String>)| {
            value.is_some() && draft.previous.get(slot).map(|it| &it.value) == value.as_ref()
        };
        // Someone may have removed the annotation that made the load balancer internal. lbsteward
        // may put that annotation back as long as the load balancer has not become public.
        let is_repair = new_scope == Some(Scope::Internal)
            && self.observed.sync(self.live.name()).scope() != Some(Scope::External)
            && changes.iter().any(|it| may_affect_scope(&it))
            && changes.iter().filter(may_affect_scope).all(is_put_back);
        harmful_effects(self.profile, &draft.before, &after)
            .into_iter()
            .find(|effect| match effect {
                HarmfulEffect::Refused(_) => true,
                HarmfulEffect::Rescopes if is_new => {
                    old_scope == Some(Scope::Internal) && new_scope != old_scope
                }
                HarmfulEffect::Rescopes => !is_repair,
                _ => !is_new,
            })
    }

    /// Returns the changes to make in this reconcile. In an Ingress group, a change may have to
    /// wait, start with a removal of the old value, or be held back because of a conflict.
    fn take_turns(&self, draft: &mut AnnotationDraft) -> Changes {
        let mut allowed = draft.changes.clone();
        for (slot, turn) in &self.observed.turns {
            let is_due = allowed.remove(slot).is_some();
            match turn {
                GroupDecision::RemovesOldValue if is_due => _ = allowed.insert(slot.clone(), None),
                GroupDecision::RemovesOldValue | GroupDecision::Waits => {}
                GroupDecision::Conflict { why, removes_value } => {
                    let written = draft.previous.get(slot).map(|it| &*it.value);
                    if *removes_value
                        && written.is_some()
                        && written == slot.read(draft.before.annotations())
                    {
                        allowed.insert(slot.clone(), None);
                    }
                    if draft
                        .policy_values
                        .get(slot)
                        .is_some_and(|it| !it.is_enforced())
                    {
                        draft.changes.remove(slot);
                    } else {
                        draft.hold(
                            slot,
                            why,
                            "give the Ingresses one value, or split the group",
                        );
                        draft.set_last_reason(Reason::PolicyConflict);
                    }
                }
            }
        }
        // Removing an old value can be harmful even if the whole change is not.
        if !self.observed.turns.is_empty() {
            for (slot, effect) in settle(&mut allowed, |it| self.effect(draft, it)) {
                if self.observed.turns.contains_key(&slot) {
                    let why = format!(
                        "requires removing the old value from this Ingress first, which {effect}"
                    );
                    draft.hold(
                        &slot,
                        &why,
                        "change it by hand, on all Ingresses of the group at once",
                    );
                }
            }
        }
        allowed
    }
}

impl AnnotationDraft {
    /// Cancels the change of `slot`, and records the reason and the remedy.
    fn hold(&mut self, slot: &AnnotationSlot, why: &str, remedy: &str) {
        self.changes.remove(slot);
        let wanted = self.policy_values.get(slot);
        let entry = wanted.or(self.previous.get(slot));
        self.held
            .extend(entry.map(|it| held(slot, it, wanted.is_none(), why, remedy)));
    }

    /// Sets a more precise reason on the change that was most recently held back.
    fn set_last_reason(&mut self, reason: Reason) {
        if let Some(last) = self.held.last_mut() {
            last.verdict.reason = reason;
        }
    }

    /// Updates `record` with the values that lbsteward has written and the owner's values that they
    /// replace. `annotations` are the object's annotations after the write.
    fn update_record(&self, annotations: &StringMap, record: &mut AnnotationRecord) {
        let is_on_object = |slot: &AnnotationSlot, entry: &SourcedValue<String>| {
            slot.read(annotations) == Some(&entry.value)
        };
        let is_restored = |slot: &AnnotationSlot| {
            !self.policy_values.contains_key(slot)
                && slot.read(annotations) == self.owner_values.get(slot).map(String::as_str)
        };
        // An earlier value that is still on the object counts as retained, unless a policy still
        // sets it.
        let kept = self
            .previous
            .iter()
            .filter(|(slot, it)| is_on_object(slot, it) && !is_restored(slot));
        let kept = kept.map(|(slot, it)| (slot.clone(), it.to_retained()));
        record.written = kept.collect();
        record.written.extend(
            self.policy_values
                .clone()
                .into_iter()
                .filter(|(slot, it)| is_on_object(slot, it)),
        );
        record.originals.clone_from(&self.owner_values);
        (record.originals).retain(|slot, _| {
            record.written.contains_key(slot) || slot.read(annotations).is_none()
        });
    }

    fn facts(self) -> AnnotationFacts {
        let change = |(slot, to): (AnnotationSlot, _)| AnnotationChange {
            from: slot.read(self.before.annotations()).map(str::to_owned),
            source: self.policy_values.get(&slot).map(|it| it.source.clone()),
            waits: false,
            slot,
            to,
        };
        AnnotationFacts {
            changes: self.changes.into_iter().map(change).collect(),
            sources: self.policy_values,
            held: self.held,
            ..AnnotationFacts::default()
        }
    }
}
