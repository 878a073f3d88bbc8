//! What applying some objects would change: the operator's own plan, held against the cloud.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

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
    frontend::{Frontend, WITHHELD, service::is_live_load_balancer, withheld_tags},
    ledger::Ledger,
    plan::{Cluster, ClusterView, Plan, Role, Step, Write, plan, plan_policy_only, requested},
    platform::PlatformSetup,
    policy::{Finding, Outcome, PolicyId},
    report::judge_declared,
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
struct Entry<'a> {
    pub preview: &'a mut Preview,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

const CONTROLLER: &str = "IngressController";

struct Comparison<'a> {
    before: &'a Cluster,
    after: &'a Cluster,
    applied: &'a Applied,
}

impl Comparison<'_> {
    /// Notes an object's new violations and returns its entry, if what is applied bears on it.
    fn enter<'p>(
        &self,
        preview: &'p mut Preview,
        (kind, namespace, name): (String, String, String),
        old: Option<&Plan>,
        new: &Plan,
    ) -> Option<Entry<'p>> {
        let was = old
            .map(|it| judge_declared(self.before, it))
            .unwrap_or_default();
        let is = judge_declared(self.after, new);
        let is_applied = kind == CONTROLLER
            && self
                .applied
                .controllers
                .contains(&(namespace.clone(), name.clone()));
        let is_covered = was
            .matched
            .iter()
            .chain(&is.matched)
            .any(|it| self.applied.policies.contains(it));
        let mut entry = (is_applied || is_covered).then_some(Entry {
            preview,
            kind,
            namespace,
            name,
        })?;
        if let Some(refusal) = new
            .refusal()
            .filter(|it| old.and_then(Plan::refusal) != Some(it))
        {
            entry.note(
                Judgement::Violation,
                &format!("{}: {}", refusal.reason, refusal.message),
            );
        }
        // With its tags retained, nothing else would show a mistyped selector or a dropped label.
        for policy in was.matched.iter().filter(|it| !is.matched.contains(it)) {
            entry.note(
                Judgement::Compliant,
                &format!("{policy} no longer selects it"),
            );
        }
        let is_new = |it: &&Finding| {
            was.of_policies(Outcome::Fail)
                .all(|old| old.message != it.message)
        };
        for finding in is.of_policies(Outcome::Fail).filter(is_new) {
            entry.note(
                Judgement::Violation,
                &format!("{}: {}", finding.reason, finding.sentence()),
            );
        }
        Some(entry)
    }
}

impl Snapshot {
    /// `self` has the objects applied, and `before` does not.
    pub fn preview(&self, before: &Self, applied: &Applied, readings: &Readings) -> Preview {
        let (mut preview, platform) = (Preview::default(), self.cluster.platform);
        let comparison = Comparison {
            before: &before.cluster,
            after: &self.cluster,
            applied,
        };
        let old: HashMap<_, _> = before
            .controllers()
            .map(|it| ((it.namespace(), it.name_any()), it))
            .collect();
        for controller in self.controllers() {
            let observed = self.observe(controller, readings);
            let new = plan(controller, &self.cluster, &observed);
            let old = old.get(&(controller.namespace(), controller.name_any()));
            let old = old.map(|it| plan(it, &before.cluster, &before.observe(it, readings)));
            let title = (
                CONTROLLER.to_owned(),
                controller.namespace().unwrap_or_default(),
                controller.name_any(),
            );
            match comparison.enter(&mut preview, title, old.as_ref(), &new) {
                Some(mut entry) if controller.spec.paused => {
                    entry.note(Judgement::Compliant, "it is paused, so nothing is written")
                }
                Some(mut entry) => {
                    let live = observed
                        .frontends()
                        .find(|it| Some(it.name()) == new.active.as_ref().map(Frontend::name));
                    entry.plan(&new, live.as_ref(), platform, readings);
                }
                None => {}
            }
        }
        let is_unclaimed =
            |it: &&Arc<Service>| self.controller_of(it).is_none() && is_live_load_balancer(it);
        let services = self.services().iter().filter(is_unclaimed).map(|service| {
            let observed = before
                .observe_frontend(Frontend::Service(service.clone()))
                .with_readings(readings);
            (
                plan_policy_only(&before.cluster, &observed),
                self.service_plan(service, readings),
            )
        });
        let direct = before
            .direct_plans(readings)
            .into_iter()
            .map(|it| it.plan)
            .zip(self.direct_plans(readings));
        for (old, new) in services.chain(direct) {
            if let Some(mut entry) =
                comparison.enter(&mut preview, new.title(), Some(&old), &new.plan)
            {
                entry.plan(&new.plan, Some(&new.live), platform, readings);
            }
        }
        preview
    }
}

impl Entry<'_> {
    fn note(&mut self, result: Judgement, note: &str) {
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
            kind: self.kind.clone(),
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

    fn plan(
        &mut self,
        plan: &Plan,
        live: Option<&Frontend>,
        platform: PlatformSetup,
        readings: &Readings,
    ) {
        let Some(mut next) = plan.active.clone() else {
            return;
        };
        // A tag that only waits for its turn in a group does arrive.
        let mut withheld = withheld_tags(next.annotations());
        if !withheld.is_empty() {
            withheld.retain(|key, _| !plan.subject.cloud.waiting.contains(key));
            next.annotations_mut()
                .insert(WITHHELD.to_owned(), serde_json::json!(withheld).to_string());
        }
        let (ledger, reading) = (&plan.ledger, reading_of(next.meta(), readings));
        let declared = live.map(|it| requested(it, platform)).unwrap_or_default();
        match (reading, ExpectedTags::of(&next, platform)) {
            (Some(reading), _) if plan.role == Role::Reader => drop(self.found(reading)),
            (Some(reading), Some(expected)) => self.cloud_tags(reading, &expected, ledger),
            _ if platform.profile().tagging.is_none() => {}
            _ => self.declared_tags(&declared, &requested(&next, platform), ledger),
        }
        if let Some(live) =
            live.filter(|live| plan.writes.iter().any(|it| wakes_controller(live, it)))
        {
            let listed = declared
                .into_iter()
                .chain(listed_by_stack(live, platform))
                .collect();
            self.stripped_tags(reading, &listed, ledger);
        }
        match (live.and_then(Frontend::service), next.service()) {
            (Some(live), Some(next)) => self.service(live, next, platform),
            (None, Some(new)) => {
                _ = self.push(Field::Service, "name", None, new.metadata.name.as_ref())
            }
            (_, None) => {}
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
    fn cloud_tags(&mut self, reading: &Reading, expected: &ExpectedTags, ledger: &Ledger) {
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
    fn declared_tags(&mut self, before: &StringMap, after: &StringMap, ledger: &Ledger) {
        for key in Diff::between(before, after, before.keys()).keys() {
            self.push(Field::Tag, key, before.get(key), after.get(key))
                .source = source_of(key, ledger);
        }
    }

    fn service(&mut self, live: &Service, next: &Service, platform: PlatformSetup) {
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

/// A controller syncs an object after any change of its annotations or its spec.
fn wakes_controller(live: &Frontend, write: &Write) -> bool {
    let changes_spec =
        matches!(write, Write::Service(Step::Update { live, next }) if live.spec != next.spec);
    let next = write.metadata();
    next.uid == live.meta().uid && (changes_spec || next.annotations != live.meta().annotations)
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
