//! Works out what applying some policies or IngressControllers would change, for `lbsteward diff`.
//! It computes the operator's plan (the writes that an object needs) with and without those
//! objects. It then compares the new plan with the live objects and with the tags in the cloud.

use std::{collections::BTreeSet, fmt::Display};

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;
use serde::Serialize;
use serde_json::Value;

use super::{
    exemption::Exemption,
    row::ComplianceResult::{self, Compliant, Unknown, Violation},
    snapshot::{Readings, Snapshot, reading_of},
    unlisted::{TagSyncEffect, listed_by_stack, unlisted},
};
use crate::{
    access::abbreviated_list,
    cloud::{LoadBalancer, Reading},
    condition::{ConditionStatus, Reason},
    frontend::{Frontend, WITHHELD, withheld_tags},
    ledger::Ledger,
    plan::{Plan, Role, Step, Write, plan, requested},
    platform::PlatformSetup,
    policy::{Finding, Outcome, PolicyId, PolicyKind},
    report::{Compliance, evaluate_declared},
    string_map::{Diff, StringMap},
    subject::{AnnotationFacts, HeldAnnotation, ObjectTitle},
    sync::{ExpectedTags, NlbTags},
    tags::Source,
};

/// One change to one object. This is the JSON output of `lbsteward diff`, which is a public
/// contract.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Difference {
    #[serde(flatten)]
    pub object: ObjectTitle,
    pub field: Field,
    /// The key or name of what changes. For one attribute inside an annotation, this is
    /// `ANNOTATION#ATTRIBUTE`.
    pub key: String,
    pub from: Option<String>,
    pub to: Option<String>,
    /// Where the new value is declared. This is `None` if a tag or a policy's annotation is
    /// removed, or is restored to the value that the object's owner had set.
    pub source: Option<String>,
    /// The cloud resources that a tag is written to. This is empty for other changes.
    pub resources: Vec<String>,
}

/// The kind of thing that a [`Difference`] changes.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Field {
    Tag,
    Annotation,
    Label,
    Spec,
    /// A Service that is created.
    Service,
    /// A property that needs a new load balancer or an approval.
    Replacement,
}

/// Everything that applying the objects would change.
#[derive(Debug, Default)]
pub struct Preview {
    pub changes: Vec<Difference>,
    /// Notes on new violations, refused specs, exceptions, newly opened ports and sources, and
    /// anything that could not be read or evaluated. A note that only informs is `Compliant`.
    pub notes: Vec<(ComplianceResult, String)>,
    /// Whether a load balancer could not be read, so that `changes` may be incomplete.
    pub is_incomplete: bool,
}

/// The objects that are about to be applied.
#[derive(Default)]
pub struct AppliedObjects {
    pub policies: BTreeSet<PolicyId>,
    pub controllers: BTreeSet<ObjectTitle>,
}

/// Adds the changes and notes for one object to a [`Preview`].
struct ObjectPreview<'a> {
    preview: &'a mut Preview,
    object: ObjectTitle,
    platform: PlatformSetup,
}

impl Plan {
    /// Returns the effect of the TagPolicies on the object's annotations.
    pub(super) fn by_policy(&self) -> Option<&AnnotationFacts> {
        self.subject.declared.as_ref().map(|it| &it.by_policy)
    }
}

impl Snapshot {
    /// Returns what applying the objects would change. `self` is the snapshot with the objects
    /// applied, and `before` is the snapshot without them.
    pub fn preview(&self, before: &Self, applied: &AppliedObjects, readings: &Readings) -> Preview {
        let (mut preview, platform) = (Preview::default(), self.cluster.platform);
        let mut compare = |old: Option<&Plan>, new: &Plan, live: Option<&Frontend>, is_paused| {
            let was = old
                .map(|it| evaluate_declared(&before.cluster, it))
                .unwrap_or_default();
            let is = evaluate_declared(&self.cluster, new);
            // Skip an object that none of the applied objects concerns.
            let mut policies = was.matched.iter().chain(&is.matched);
            if !applied.controllers.contains(&is.object)
                && !policies.any(|it| applied.policies.contains(it))
            {
                return;
            }
            let mut entry = ObjectPreview {
                preview: &mut preview,
                object: is.object.clone(),
                platform,
            };
            if let Some(refusal) = new
                .refusal()
                .filter(|it| old.and_then(Plan::refusal) != Some(it))
            {
                entry.note(
                    Violation,
                    format!("{}: {}", refusal.reason, refusal.message),
                );
            }
            entry.findings(&was, &is, new.by_policy().map_or(&[], |it| &it.held));
            entry.opened(new, live);
            match is_paused {
                true => entry.note(Compliant, "it is paused, so nothing is written"),
                false => entry.plan(new, live, readings),
            }
        };
        for controller in self.controllers() {
            let observed = self.observe(controller, readings);
            let new = plan(controller, &self.cluster, &observed);
            let old = before.controller(&controller.metadata);
            let old = old.map(|it| plan(it, &before.cluster, &before.observe(it, readings)));
            let active = new.active.as_ref().map(Frontend::name);
            let live = observed.frontends().find(|it| Some(it.name()) == active);
            compare(old.as_ref(), &new, live.as_ref(), controller.spec.paused);
        }
        // Both snapshots have the same Services, Ingresses and Gateways, in the same order.
        for (old, new) in before.planned(readings).zip(self.planned(readings)) {
            if new.controller.is_none() && new.live.meta().deletion_timestamp.is_none() {
                compare(Some(&old.plan), &new.plan, Some(&new.live), false);
            }
        }
        // Remove duplicates: a live load balancer and its spec can produce the same finding.
        let mut seen = BTreeSet::new();
        preview.notes.retain(|it| seen.insert(it.clone()));
        preview
    }
}

impl ObjectPreview<'_> {
    fn note(&mut self, result: ComplianceResult, note: impl Display) {
        self.preview
            .notes
            .push((result, format!("{}: {note}", self.object)));
    }

    /// Adds notes on how the policy findings change. `was` is the result before the objects are
    /// applied, and `is` is the result afterwards. `held` lists the annotations that a policy sets,
    /// but that lbsteward does not write because that would do harm or have no effect.
    fn findings(&mut self, was: &Compliance, is: &Compliance, held: &[HeldAnnotation]) {
        // A policy's tags normally stay when the policy stops selecting an object, so no change is
        // listed. Without this note, a mistyped selector or a removed label would go unnoticed.
        for policy in was.matched.iter().filter(|it| !is.matched.contains(it)) {
            self.note(Compliant, format!("{policy} no longer selects it"));
        }
        let is_new = |new: &&Finding| {
            let mut old = was.of_policies(new.outcome);
            old.all(|it| (&it.policy, &it.message) != (&new.policy, &new.message))
        };
        let violations = Vec::from_iter(is.of_policies(Outcome::Fail).filter(is_new));
        for new in &violations {
            self.note(Violation, format!("{}: {}", new.reason, new.sentence()));
        }
        // An annotation that was already held back is not a new violation. It still gets a note, to
        // explain why it is missing from the changes.
        for HeldAnnotation { slot, verdict, .. } in held {
            let is_about_it = |it: &&Finding| {
                it.reason == verdict.reason && it.key.as_deref() == Some(slot.as_ref())
            };
            if !violations.iter().any(is_about_it) {
                self.note(
                    Compliant,
                    format!("{}: {}", verdict.reason, verdict.message),
                );
            }
        }
        // Only ExposurePolicies get a note here. An unknown result of a TagPolicy is either a tag
        // that this change writes, or a failed read, and both are reported elsewhere.
        for new in is.of_policies(Outcome::Unknown).filter(is_new) {
            let policy = new.policy.as_ref();
            if let Some(policy) = policy.filter(|it| it.kind == PolicyKind::ExposurePolicy) {
                self.note(
                    Unknown,
                    format!("unknown under {policy}: {}", new.sentence()),
                );
            }
        }
        let [before, after] = [was, is].map(|it| Exemption::all_in(&it.findings));
        for old in before.iter().filter(|it| !after.contains(it)) {
            self.note(Compliant, format!("this no longer applies: {old}"));
        }
        for exemption in after {
            self.note(Compliant, exemption);
        }
    }

    /// Adds a note for each newly allowed port and source, even if the change is held back or waits
    /// for a replacement.
    fn opened(&mut self, plan: &Plan, live: Option<&Frontend>) {
        let (Some(next), profile) = (&plan.active, self.platform.profile()) else {
            return;
        };
        // `scopes` may have two entries with this Service's name. The entry for the live Service
        // comes first, and the entry for what the spec asks for comes second.
        let mut same =
            plan.subject.scopes.iter().filter(|it| {
                it.further.is_none() && it.service_name.as_deref() == Some(next.name())
            });
        let asked = same.nth(usize::from(live.is_some()));
        let after = asked.map_or_else(|| profile.access(next), |it| it.access.declared.clone());
        let before = live.map(|it| profile.access(it)).unwrap_or_default();
        for excess in after.added_to(&before) {
            let port = excess.port;
            let listeners = after.listeners.iter().filter(|it| it.port == port);
            let all = BTreeSet::from_iter(listeners.flat_map(|it| it.sources.clients()));
            let note = match excess.sources {
                None => format!("it opens port {port} to {}", abbreviated_list(all)),
                Some(added) => format!(
                    "it also admits traffic from {} on port {port}",
                    abbreviated_list(added)
                ),
            };
            self.note(Compliant, note);
        }
    }

    /// Adds a change to the preview, and returns it so that the caller can set further fields.
    fn push(
        &mut self,
        field: Field,
        key: &str,
        from: Option<&String>,
        to: Option<&String>,
    ) -> &mut Difference {
        self.preview.changes.push_mut(Difference {
            object: self.object.clone(),
            field,
            key: key.to_owned(),
            from: from.cloned(),
            to: to.cloned(),
            source: (field != Field::Tag).then(|| "spec".to_owned()),
            resources: Vec::new(),
        })
    }

    /// Adds the changes that the plan makes to tags, annotations, labels and the Service's spec.
    fn plan(&mut self, plan: &Plan, live: Option<&Frontend>, readings: &Readings) {
        let (Some(mut next), platform) = (plan.active.clone(), self.platform) else {
            return;
        };
        // The Ingresses of a group get a tag change one after another. A tag that is withheld only
        // for that reason is written later, so show it as a change.
        let mut withheld = withheld_tags(next.annotations());
        if !withheld.is_empty() {
            withheld.retain(|key, _| !plan.subject.cloud.waiting.contains(key));
            next.annotations_mut()
                .insert(WITHHELD.to_owned(), serde_json::json!(withheld).to_string());
        }
        let (ledger, reading) = (&plan.ledger, reading_of(next.meta(), readings));
        let declared = live.map(|it| requested(it, platform)).unwrap_or_default();
        let unread = reading.and_then(Reading::why_unread);
        match (reading, ExpectedTags::of(&next, platform)) {
            (Some(_), expected)
                if let Some(why) = unread
                    && (expected.is_some() || plan.role == Role::Reader) =>
            {
                self.preview.is_incomplete = true;
                self.note(Unknown, why)
            }
            (Some(_), _) if plan.role == Role::Reader => {}
            (Some(Reading::Found(found)), Some(expected)) => {
                self.cloud_tags(found, &expected, ledger)
            }
            _ if platform.profile().tagging.is_none() => {}
            _ => self.declared_tags(&declared, &requested(&next, platform), ledger),
        }
        if let Some((live, found)) = live.zip(reading.and_then(Reading::found))
            && plan.writes.iter().any(|it| triggers_reconcile(live, it))
        {
            let mut listed = declared;
            listed.extend(listed_by_stack(live, platform));
            self.stripped_tags(found, &listed, ledger);
        }
        match (live.and_then(Frontend::service), next.service()) {
            (Some(live), Some(next)) => self.service(live, next, plan.by_policy()),
            (None, Some(new)) => {
                self.push(Field::Service, "name", None, new.metadata.name.as_ref());
                for (slot, it) in &ledger.policy_annotations.written {
                    self.push(Field::Annotation, slot.as_ref(), None, Some(&it.value))
                        .source = Some(it.origin());
                }
            }
            (_, None) => {}
        }
        // Add the annotation changes that policies cause, including those that wait for other
        // Ingresses of the group to be updated first.
        for it in plan.by_policy().iter().flat_map(|it| &it.changes) {
            self.push(
                Field::Annotation,
                it.slot.as_ref(),
                it.from.as_ref(),
                it.to.as_ref(),
            )
            .source = it.source.as_ref().map(Source::to_string);
        }
        for change in &plan.held_changes {
            let (from, to) = (Some(&change.from), Some(&change.to));
            self.push(Field::Replacement, change.property, from, to);
        }
        if let Some(progress) = plan.progress.as_ref().filter(|it| !it.is_true()) {
            // Waiting for an approval or for a running replacement is not a violation.
            let is_held_back = plan.pending.is_none()
                && progress.status == ConditionStatus::False
                && progress.reason != Reason::Replacing;
            let result = if is_held_back { Violation } else { Compliant };
            self.note(result, &progress.message);
        }
    }

    /// Adds the tags that the load balancer's controller removes when an edit makes it reconcile
    /// the object. `listed` holds the tags that the controller is asked to set before that edit.
    fn stripped_tags(&mut self, found: &LoadBalancer, listed: &StringMap, ledger: &Ledger) {
        let Some(tag_controller) = found.tag_controller() else {
            return;
        };
        let (name, defaults) = (tag_controller.name, tag_controller.defaults_setting);
        for (key, tag) in unlisted(found, |key| listed.contains_key(key)) {
            // An Ingress's target group also gets the tags that its backend Service asks for.
            let may_be_from_backend =
                self.object.kind == "Ingress" && !found.resources[0].tags.contains_key(key);
            let note = match tag.sync_effect {
                TagSyncEffect::Kept => continue,
                TagSyncEffect::Stripped if ledger.tracks(key) => continue,
                TagSyncEffect::Uncertain => format!(
                    "tag {key:?} is not in the annotation, so {name} will remove or overwrite it, unless its {defaults} set it"
                ),
                TagSyncEffect::Stripped if may_be_from_backend => format!(
                    "{name} will remove tag {key:?} from {}, unless a backend Service asks for it",
                    tag.holders[0]
                ),
                TagSyncEffect::Stripped => {
                    self.push(Field::Tag, key, Some(tag.value), None).resources =
                        tag.holders.iter().map(ToString::to_string).collect();
                    format!(
                        "tag {key:?} was set by hand, and {name} will remove it when it reconciles this edit; declare the tag to keep it"
                    )
                }
            };
            self.note(Compliant, note);
        }
    }

    /// Adds one change for each tag that differs in the cloud. The old value is taken from the
    /// first resource that differs. If lbsteward cannot write a tag, this adds a note instead.
    fn cloud_tags(&mut self, found: &LoadBalancer, expected: &ExpectedTags, ledger: &Ledger) {
        if let Some(why) = found.why_unwritten() {
            return self.note(Compliant, why);
        }
        let defaults = found.tag_controller().map(|it| &it.default_tags);
        let fixed = expected.lookup.stack.as_ref().map(|it| &it.fixed_tags);
        let diffs = found
            .resources
            .iter()
            .map(|it| (it, expected.difference(found, it)));
        let (mut diffs, mut is_unlisted) = (Vec::from_iter(diffs), false);
        // A frontend NLB gets only the tags that its annotation `frontend-nlb-tags` lists.
        for (resource, diff) in &mut diffs {
            let unlisted = (diff.set).extract_if(.., |key, _| expected.is_unlisted(resource, key));
            is_unlisted |= unlisted.count() > 0;
        }
        if is_unlisted {
            self.note(Violation, NlbTags::WHY_UNLISTED);
        }
        for key in expected.wrong_keys(found) {
            if defaults
                .iter()
                .chain(&fixed)
                .any(|it| it.contains_key(&key))
            {
                let note = format!("the controller's own default for tag {key:?} wins");
                self.note(Violation, note);
                continue;
            }
            let differing = diffs.iter().filter(|it| it.1.keys().any(|it| *it == key));
            let differing: Vec<_> = differing.collect();
            let Some((first, diff)) = differing.first() else {
                continue;
            };
            // A controller that manages all tags itself removes a tag that the annotation no longer
            // lists. A value that was originally set by hand is therefore not restored.
            let is_stripped = found.tag_controller_of(first).is_some()
                && !expected.tags.contains_key(&key)
                && !expected.annotated.contains_key(&key)
                && !expected.direct.contains(&key);
            let to = diff.set.get(&key).filter(|_| !is_stripped);
            let change = self.push(Field::Tag, &key, first.tags.get(&key), to);
            change.source = source_of(&key, ledger);
            change.resources = differing.iter().map(|it| it.0.to_string()).collect();
        }
    }

    /// Adds the changes to the declared tags, for a load balancer whose tags were not read.
    fn declared_tags(&mut self, before: &StringMap, after: &StringMap, ledger: &Ledger) {
        for key in Diff::between(before, after, before.keys()).keys() {
            self.push(Field::Tag, key, before.get(key), after.get(key))
                .source = source_of(key, ledger);
        }
    }

    /// Adds the changes to the Service that come from the IngressController's spec. This leaves out
    /// the changes in `by_policy`, the tags annotation, and lbsteward's own annotations and labels.
    fn service(&mut self, live: &Service, next: &Service, by_policy: Option<&AnnotationFacts>) {
        let [old, new] = [live, next].map(|it| match by_policy {
            Some(facts) => facts.applied_to(it.annotations()),
            None => it.annotations().clone(),
        });
        let tags = self.platform.profile().tagging.map(|it| it.annotation);
        for (field, before, after) in [
            (Field::Annotation, &old, &new),
            (Field::Label, live.labels(), next.labels()),
            (Field::Spec, &spec_fields(live), &spec_fields(next)),
        ] {
            let diff = Diff::between(before, after, before.keys());
            let is_ours = |key: &str| key.starts_with("lbsteward.io/") || Some(key) == tags;
            for key in diff.keys().filter(|key| !is_ours(key)) {
                self.push(field, key, before.get(key), after.get(key));
            }
        }
    }
}

/// Whether the write makes the load balancer's controller reconcile the object. Any change to the
/// object's annotations or spec does.
fn triggers_reconcile(live: &Frontend, write: &Write) -> bool {
    let changes_spec =
        matches!(write, Write::Service(Step::Update { live, next }) if live.spec != next.spec);
    let next = write.metadata();
    next.uid == live.meta().uid && (changes_spec || next.annotations != live.meta().annotations)
}

/// Returns where the tag is declared, according to the ledger. If a policy only requires the tag
/// and the object's owner supplies it, the source is the tags annotation.
fn source_of(key: &str, ledger: &Ledger) -> Option<String> {
    let is_relied_on = ledger.existing.relied_on.contains_key(key);
    let origin = ledger.tags.get(key).map(|tag| tag.origin());
    origin.or(is_relied_on.then(|| Source::Annotation.to_string()))
}

fn spec_fields(service: &Service) -> StringMap {
    let spec = serde_json::json!(service.spec);
    let fields = spec.as_object().into_iter().flatten();
    let text = |it: &Value| it.as_str().map_or_else(|| it.to_string(), str::to_owned);
    fields.map(|(name, it)| (name.clone(), text(it))).collect()
}
