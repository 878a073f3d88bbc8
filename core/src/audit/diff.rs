//! What applying some objects would change: the operator's own plan, held against the cloud.

use std::collections::{BTreeSet, HashMap};

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;
use serde::Serialize;

use super::{
    row::Judgement,
    snapshot::{Readings, Snapshot, reading_of},
    unlisted::{Fate, listed_by_stack, unlisted},
};
use crate::{
    cloud::{Failure, LoadBalancer, Reading},
    condition::{ConditionStatus, Reason},
    ledger::Ledger,
    plan::{
        Observed, Plan,
        direct::{DirectPlan, stand_in},
        plan, plan_policy_only, requested,
    },
    platform::Platform,
    policy::{Compliance, PolicyId, Violation},
    string_map::{Diff, StringMap},
    sync::ExpectedTags,
    tags::Source,
};

/// The JSON of `diff`, which is a public contract.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Difference {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub field: Field,
    pub key: String,
    pub from: Option<String>,
    pub to: Option<String>,
    /// Where the new value is declared; `None` for a tag that goes, or goes back to its owner's value.
    pub source: Option<String>,
    /// For a tag, what it is written to.
    pub resources: Vec<String>,
}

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

#[derive(Debug, Default)]
pub struct Preview {
    pub changes: Vec<Difference>,
    /// New violations and refusals, and what could not be read.
    pub notes: Vec<(Judgement, String)>,
}

/// The objects that are about to be applied.
#[derive(Default)]
pub struct Applied {
    pub policies: BTreeSet<PolicyId>,
    /// By namespace and name.
    pub controllers: BTreeSet<(String, String)>,
}

/// One object's share of a [`Preview`].
pub(super) struct Entry<'a> {
    pub preview: &'a mut Preview,
    pub kind: &'a str,
    pub namespace: String,
    pub name: String,
}

impl Applied {
    pub(super) fn concerns<'a>(
        &self,
        mut compliances: impl Iterator<Item = &'a Compliance>,
    ) -> bool {
        compliances.any(|it| it.matched.iter().any(|id| self.policies.contains(id)))
    }
}

impl Snapshot {
    /// `self` has the objects applied, and `before` does not.
    pub fn preview(&self, before: &Self, applied: &Applied, readings: &Readings) -> Preview {
        let mut preview = Preview::default();
        let old: HashMap<_, _> = before
            .controllers()
            .map(|it| ((it.namespace(), it.name_any()), it))
            .collect();
        for controller in self.controllers() {
            let (namespace, name) = (
                controller.namespace().unwrap_or_default(),
                controller.name_any(),
            );
            let observed = self.observe_controller(controller, readings);
            let new = plan(controller, &self.cluster, &observed);
            let old = old.get(&(controller.namespace(), name.clone())).map(|it| {
                plan(
                    it,
                    &before.cluster,
                    &before.observe_controller(it, readings),
                )
            });
            if applied
                .controllers
                .contains(&(namespace.clone(), name.clone()))
                || applied.concerns(old.iter().chain([&new]).map(|it| &it.compliance))
            {
                let mut entry = Entry {
                    preview: &mut preview,
                    kind: "IngressController",
                    namespace,
                    name,
                };
                entry.new_violations(old.as_ref(), &new);
                if controller.spec.paused {
                    entry.note(Judgement::Compliant, "it is paused, so nothing is written");
                } else {
                    entry.plan(&new, &observed, self.cluster.platform, readings);
                }
            }
        }
        for service in self
            .services()
            .iter()
            .filter(|it| self.controller_of(it).is_none())
        {
            let observed = self.observe_service(service, readings);
            let [old, new] = [before, self].map(|it| plan_policy_only(&it.cluster, &observed));
            if let Some(new) = new
                && applied.concerns(old.iter().chain([&new]).map(|it| &it.compliance))
            {
                let (kind, (namespace, name)) = match new.compliance.gateway.clone() {
                    Some(gateway) => ("Gateway", gateway),
                    None => (
                        "Service",
                        (service.namespace().unwrap_or_default(), service.name_any()),
                    ),
                };
                let mut entry = Entry {
                    preview: &mut preview,
                    kind,
                    namespace,
                    name,
                };
                entry.new_violations(old.as_ref(), &new);
                entry.plan(&new, &observed, self.cluster.platform, readings);
            }
        }
        for (old, new) in before
            .direct_plans(readings)
            .iter()
            .zip(self.direct_plans(readings))
        {
            if applied.concerns(old.plan.iter().chain(&new.plan).map(|it| &it.compliance)) {
                let object = &new.frontend.object;
                let mut entry = Entry {
                    preview: &mut preview,
                    kind: &new.frontend.kind.to_string(),
                    namespace: object.namespace().unwrap_or_default(),
                    name: object.name_any(),
                };
                entry.direct(old.plan.as_ref(), new, self, readings);
            }
        }
        preview
    }
}

impl Entry<'_> {
    pub(super) fn note(&mut self, result: Judgement, note: &str) {
        let Self {
            kind,
            namespace,
            name,
            ..
        } = self;
        self.preview
            .notes
            .push((result, format!("{kind} {namespace}/{name}: {note}")));
    }

    fn push(
        &mut self,
        field: Field,
        key: &str,
        from: Option<&String>,
        to: Option<&String>,
    ) -> &mut Difference {
        self.preview.changes.push_mut(Difference {
            kind: self.kind.to_owned(),
            namespace: self.namespace.clone(),
            name: self.name.clone(),
            field,
            key: key.to_owned(),
            from: from.cloned(),
            to: to.cloned(),
            source: (field != Field::Tag).then(|| "spec".to_owned()),
            resources: Vec::new(),
        })
    }

    fn new_violations(&mut self, old: Option<&Plan>, new: &Plan) {
        if let Some(refusal) = new
            .refusal()
            .filter(|it| old.and_then(Plan::refusal) != Some(it))
        {
            self.note(
                Judgement::Violation,
                &format!("{}: {}", refusal.reason, refusal.message),
            );
        }
        // With its tags retained, nothing else would show a mistyped selector or a dropped label.
        let selected_before = old.iter().flat_map(|it| &it.compliance.matched);
        for policy in selected_before.filter(|it| !new.compliance.matched.contains(it)) {
            self.note(
                Judgement::Compliant,
                &format!("{policy} no longer selects it"),
            );
        }
        self.compare(old.map(|it| &it.compliance), &new.compliance);
    }

    pub(super) fn compare(&mut self, old: Option<&Compliance>, new: &Compliance) {
        let is_new = |it: &&Violation| {
            old.is_none_or(|old| old.in_force().all(|other| other.message != it.message))
        };
        for violation in new
            .in_force()
            .filter(is_new)
            .filter(|it| it.reason != Reason::Pending)
        {
            self.note(
                Judgement::Violation,
                &format!("{}: {}", violation.reason, violation.message),
            );
        }
    }

    fn plan(&mut self, plan: &Plan, observed: &Observed, platform: Platform, readings: &Readings) {
        let Some(next) = plan.active.as_ref() else {
            return;
        };
        let live = observed
            .services
            .iter()
            .find(|it| it.metadata.name == next.metadata.name);
        let ledger = Ledger::of(next).unwrap_or_default();
        let declared = |service: &Service| {
            requested(service, platform, &Ledger::of(service).unwrap_or_default())
        };
        match (reading_of(next, readings), ExpectedTags::of(next, platform)) {
            (Some(reading), _) if plan.is_read_only => drop(self.found(reading)),
            (Some(reading), Some(expected)) => self.cloud_tags(reading, &expected, &ledger),
            _ if platform.profile().tagging.is_none() => {}
            _ => self.declared_tags(
                &live.map(|it| declared(it)).unwrap_or_default(),
                &declared(next),
                &ledger,
            ),
        }
        if let Some(live) = live.filter(|it| wakes_controller(it, next)) {
            self.stripped_tags(reading_of(next, readings), &declared(live), &ledger);
        }
        match live {
            Some(live) => self.service(live, next, platform),
            None => drop(self.push(Field::Service, "name", None, next.metadata.name.as_ref())),
        }
        for change in &plan.held_changes {
            self.push(
                Field::Replacement,
                change.property,
                Some(&change.from),
                Some(&change.to),
            );
        }
        if let Some(progress) = plan.progress.as_ref().filter(|it| !it.is_true()) {
            let is_held_back = plan.pending.is_none()
                && progress.status == ConditionStatus::False
                && progress.reason != Reason::Replacing;
            self.note(
                if is_held_back {
                    Judgement::Violation
                } else {
                    Judgement::Compliant
                },
                &progress.message,
            );
        }
    }

    fn direct(
        &mut self,
        old: Option<&Plan>,
        mut new: DirectPlan,
        snapshot: &Snapshot,
        readings: &Readings,
    ) {
        let platform = snapshot.cluster.platform;
        // What only waits for its turn in a group does arrive.
        new.withheld.retain(|key| !new.waiting.contains(key));
        let Some((plan, next)) = new
            .plan
            .as_ref()
            .and_then(|it| Some((it, it.active.as_ref()?)))
        else {
            return;
        };
        self.new_violations(old, plan);
        let ledger = Ledger::of(next).unwrap_or_default();
        match (reading_of(next, readings), new.expected(platform)) {
            (Some(reading), Some(expected)) => self.cloud_tags(reading, &expected, &ledger),
            _ => {
                let [before, after] = [&stand_in(&new.frontend, platform), next].map(|service| {
                    let mut tags =
                        requested(service, platform, &Ledger::of(service).unwrap_or_default());
                    tags.retain(|key, _| !new.withheld.contains(key));
                    tags
                });
                self.declared_tags(&before, &after, &ledger);
            }
        }
        if new.next.annotations() != new.frontend.object.annotations() {
            let listed = listed_by_stack(&snapshot.catalog, &new.frontend, platform);
            self.stripped_tags(reading_of(next, readings), &listed, &ledger);
        }
    }

    /// What the controller removes once an edit wakes it. `listed` is what it is asked for before that edit.
    fn stripped_tags(&mut self, reading: Option<&Reading>, listed: &StringMap, ledger: &Ledger) {
        let Some(Reading::Found(found)) = reading else {
            return;
        };
        let Some(delegate) = found.delegate() else {
            return;
        };
        for (key, tag) in unlisted(found, |key| listed.contains_key(key)) {
            // An Ingress's target group also gets the tags that its backend Service asks for.
            let may_be_backends =
                self.kind == "Ingress" && !found.resources[0].tags.contains_key(key);
            match tag.fate {
                Fate::Kept => {}
                Fate::Uncertain => self.note(
                    Judgement::Compliant,
                    &format!(
                        "tag {key:?} is not in the annotation, so {} will remove or overwrite it, unless its {} set it",
                        delegate.name, delegate.defaults_setting
                    ),
                ),
                Fate::Stripped if ledger.tracks(key) => {}
                Fate::Stripped if may_be_backends => self.note(
                    Judgement::Compliant,
                    &format!(
                        "{} will remove tag {key:?} from {}, unless a backend Service asks for it",
                        delegate.name, tag.holders[0]
                    ),
                ),
                Fate::Stripped => {
                    self.push(Field::Tag, key, Some(tag.value), None).resources =
                        tag.holders.iter().map(ToString::to_string).collect();
                    self.note(
                        Judgement::Compliant,
                        &format!(
                            "tag {key:?} was set by hand, and {} will remove it once this edit wakes it; declare it to keep it",
                            delegate.name
                        ),
                    );
                }
            }
        }
    }

    fn found<'r>(&mut self, reading: &'r Reading) -> Option<&'r LoadBalancer> {
        match reading {
            Reading::Found(found) if found.unread.is_empty() => return Some(found),
            Reading::Found(found) => self.note(Judgement::Unknown, &found.unread[0].message),
            Reading::Missing(why)
            | Reading::NotOwned(why)
            | Reading::Failed(Failure { message: why, .. }) => self.note(Judgement::Unknown, why),
        }
        None
    }

    /// One change for each key, from the value on the first resource that differs.
    pub(super) fn cloud_tags(
        &mut self,
        reading: &Reading,
        expected: &ExpectedTags,
        ledger: &Ledger,
    ) {
        let Some(found) = self.found(reading) else {
            return;
        };
        if let Some(why) = found.why_unwritten() {
            return self.note(Judgement::Compliant, why);
        }
        let overruled = found.delegate().map(|it| &it.default_tags);
        let diffs: Vec<_> = found
            .resources
            .iter()
            .map(|it| (it, expected.difference(found, it)))
            .collect();
        for key in expected.wrong_keys(found) {
            let fixed = expected.lookup.stack.as_ref().map(|it| &it.fixed_tags);
            if overruled
                .into_iter()
                .chain(fixed)
                .any(|it| it.contains_key(&key))
            {
                self.note(
                    Judgement::Violation,
                    &format!("the controller's own default for tag {key:?} wins"),
                );
                continue;
            }
            let differing: Vec<_> = diffs
                .iter()
                .filter(|(_, diff)| diff.keys().any(|it| *it == key))
                .collect();
            let (first, diff) = differing[0];
            // Such a controller removes a value that was once set by hand, and does not give it back.
            let is_stripped = found.delegate().is_some()
                && !expected.tags.contains_key(&key)
                && !expected.annotated.contains_key(&key)
                && !expected.direct.contains(&key);
            let to = diff.set.get(&key).filter(|_| !is_stripped);
            let change = self.push(Field::Tag, &key, first.tags.get(&key), to);
            change.source = source_of(&key, ledger);
            change.resources = differing
                .iter()
                .map(|(resource, _)| resource.to_string())
                .collect();
        }
    }

    /// Where there is no load balancer to read.
    pub(super) fn declared_tags(&mut self, before: &StringMap, after: &StringMap, ledger: &Ledger) {
        for key in Diff::between(before, after, before.keys()).keys() {
            self.push(Field::Tag, key, before.get(key), after.get(key))
                .source = source_of(key, ledger);
        }
    }

    fn service(&mut self, live: &Service, next: &Service, platform: Platform) {
        let tags = platform.profile().tagging.as_ref().map(|it| it.annotation);
        for (field, before, after) in [
            (Field::Annotation, live.annotations(), next.annotations()),
            (Field::Label, live.labels(), next.labels()),
            (Field::Spec, &spec_fields(live), &spec_fields(next)),
        ] {
            let diff = Diff::between(before, after, before.keys());
            for key in diff
                .keys()
                .filter(|key| !key.starts_with("lbsteward.io/") && Some(key.as_str()) != tags)
            {
                self.push(field, key, before.get(key), after.get(key));
            }
        }
    }
}

/// A controller syncs a Service after any change of its annotations or its spec.
fn wakes_controller(live: &Service, next: &Service) -> bool {
    live.annotations() != next.annotations() || live.spec != next.spec
}

fn source_of(key: &str, ledger: &Ledger) -> Option<String> {
    let relied_on = || {
        ledger
            .existing
            .relied_on
            .contains_key(key)
            .then(|| Source::Annotation.to_string())
    };
    ledger
        .tags
        .get(key)
        .map(|tag| tag.origin())
        .or_else(relied_on)
}

fn spec_fields(service: &Service) -> StringMap {
    let spec = serde_json::json!(service.spec);
    let fields = spec.as_object().into_iter().flatten();
    fields
        .map(|(name, value)| {
            (
                name.clone(),
                value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned),
            )
        })
        .collect()
}
