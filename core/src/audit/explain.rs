//! Gathers what `lbsteward explain` shows about one load balancer: its tags and annotations with
//! their sources, its listeners, and which policies apply to it.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    evaluation::PlannedFrontend,
    exemption::Exemption,
    row::Row,
    snapshot::{Readings, Snapshot, reading_of},
    unlisted::{TagSyncEffect, listed_by_stack, unlisted},
};
use crate::{
    api::{IngressController, Mode},
    cloud::{Reading, TagController},
    frontend::Frontend,
    ownership,
    plan::{Plan, plan, requested},
    platform::openshift,
    policy::{PolicyEffect, PolicyId},
    string_map::StringMap,
    subject::{Identity, ObjectTitle},
    tags::{self, Source},
};

/// Everything that `lbsteward explain` shows about one object.
#[derive(Default)]
pub struct Explanation {
    /// The audit result. This is `None` if there is no load balancer to evaluate.
    pub row: Option<Row>,
    pub controller: Option<IngressController>,
    pub tags: Vec<TagLine>,
    pub annotations: Vec<AnnotationLine>,
    /// Each policy, with a text that explains whether the policy applies.
    pub policies: Vec<(PolicyId, String)>,
    /// The annotations and labels that lbsteward has stopped writing, because the object's owner
    /// keeps reverting them.
    pub yielded: BTreeSet<String>,
    /// The load balancer's controller, if that controller manages all tags itself and removes any
    /// tag that it was not asked to set.
    pub tag_controller: Option<TagController>,
}

/// One tag, with its desired value and its value in the cloud.
pub struct TagLine {
    pub key: String,
    pub wanted: Option<String>,
    /// The value on the load balancer in the cloud.
    pub real: Option<String>,
    /// Where the tag comes from, or a state such as "being removed". This is `None` for a tag that
    /// neither the object nor a policy asks for.
    pub source: Option<String>,
    /// What a controller that manages all tags itself will do with the tag. This is set only if the
    /// object does not ask for the tag.
    pub sync_effect: Option<TagSyncEffect>,
}

/// An annotation that a policy sets, or one attribute inside such an annotation.
pub struct AnnotationLine {
    pub key: String,
    /// The policy's value. This is `None` if the object's spec contradicts that value.
    pub wanted: Option<String>,
    /// The object's current value.
    pub present: Option<String>,
    pub source: String,
    pub is_held_back: bool,
}

fn annotation_lines(plan: &Plan, live: &Frontend) -> Vec<AnnotationLine> {
    let facts = plan.by_policy().cloned().unwrap_or_default();
    let held = facts
        .held
        .iter()
        .map(|it| (&it.slot, (None, it.source.to_string())));
    // Also include the values that lbsteward wrote earlier, which the ledger lists. A value that no
    // policy sets any more stays on the object while its removal is held back.
    let values = (plan.ledger.policy_annotations.written.iter()).chain(&facts.sources);
    let values = values.map(|(slot, it)| (slot, (Some(it.value.clone()), it.origin())));
    let lines = BTreeMap::from_iter(held.chain(values)).into_iter();
    lines
        .map(|(slot, (wanted, source))| AnnotationLine {
            key: slot.as_ref().to_owned(),
            wanted,
            present: slot.read(live.annotations()).map(str::to_owned),
            source,
            is_held_back: facts.held.iter().any(|it| it.slot == *slot),
        })
        .collect()
}

impl Snapshot {
    /// Returns the Service, Ingress or Gateway that has the load balancer of `object`. For an
    /// IngressController with several Services, the Service in `status.serviceName` is preferred.
    pub fn frontend_of(&self, object: &ObjectTitle) -> Option<Frontend> {
        let is_the_object = |it: &PlannedFrontend| {
            let itself = ObjectTitle::of(Some(it.live.kind()), it.live.meta());
            [&itself, it.plan.identity.title()].contains(&object)
        };
        let is_in_status = |it: &PlannedFrontend| {
            it.controller.and_then(|it| it.reported_service()) == Some(it.live.name())
        };
        let no_readings = Readings::new();
        let found = self
            .planned(&no_readings)
            .filter(is_the_object)
            .min_by_key(|it| !is_in_status(it));
        found.map(|it| it.live)
    }

    /// Explains the load balancer of a Service, Ingress or Gateway.
    pub fn explain(&self, frontend: &Frontend, readings: &Readings) -> Explanation {
        let planned = match frontend {
            Frontend::Service(service) => Some(self.service_plan(service, readings)),
            _ => self
                .direct_plans(readings)
                .into_iter()
                .find(|it| it.live == *frontend),
        };
        planned
            .map(|it| self.explain_planned(&it, readings))
            .unwrap_or_default()
    }

    /// Explains an IngressController that has no Service. Returns `None` if the IngressController
    /// does not exist.
    pub fn explain_controller(&self, object: &ObjectTitle) -> Option<Explanation> {
        let controller = self
            .controllers()
            .find(|it| ObjectTitle::of(None, &it.metadata) == *object)?;
        let observed = self.observe(controller, &Readings::new());
        Some(Explanation {
            policies: self.coverage(&plan(controller, &self.cluster, &observed).identity, &[]),
            controller: Some(IngressController::clone(controller)),
            ..Explanation::default()
        })
    }

    fn explain_planned(&self, planned: &PlannedFrontend, readings: &Readings) -> Explanation {
        let PlannedFrontend { live, plan, .. } = planned;
        let (controller, platform) = (planned.controller, self.cluster.platform);
        let (row, ledger) = (self.row(planned, readings), &plan.ledger);
        let mut wanted = requested(plan.active.as_ref().unwrap_or(live), platform);
        wanted.extend(tags::values(&ledger.tags));
        let by_stack = listed_by_stack(live, platform);
        let real: StringMap = row.tags.clone().unwrap_or_default();
        let unmet: BTreeSet<&String> = row.missing.union(&row.wrong).collect();
        let mut keys = unmet.clone();
        keys.extend(wanted.keys().chain(real.keys()));
        let found = reading_of(live.meta(), readings).and_then(Reading::found);
        let is_listed = |key: &str| wanted.contains_key(key) || ledger.tracks(key);
        let unlisted = found.map(|it| unlisted(it, is_listed)).unwrap_or_default();
        let line = |key: &String| {
            let sync_effect = unlisted
                .get(key)
                .map(|tag| match by_stack.contains_key(key) {
                    true => TagSyncEffect::Kept,
                    false => tag.sync_effect,
                });
            let source = match ledger.tags.get(key.as_str()) {
                Some(tag)
                    if tag.source == Source::Spec
                        && controller.is_some_and(|it| !it.spec.tags.contains_key(key)) =>
                {
                    Some("an earlier spec".into())
                }
                Some(tag) => Some(tag.origin()),
                None if ledger.removing.contains(key.as_str()) => Some("being removed".into()),
                None if wanted.contains_key(key) => Some("its own annotation".into()),
                None if ledger.existing.in_cloud.contains_key(key) => Some("the cloud".into()),
                None => unmet.contains(key).then(|| "required, but not set".into()),
            };
            TagLine {
                key: key.clone(),
                wanted: wanted.get(key).cloned(),
                real: real.get(key).cloned(),
                source,
                sync_effect,
            }
        };
        // `yielded` makes the command advise a retry. That advice is not given for a Service that
        // lbsteward or OpenShift's ingress operator owns.
        let may_retry = live.service().is_none_or(|it| {
            ownership::owner_of(it).is_none() && !openshift::is_router_service(it)
        });
        let yielded = ledger
            .existing
            .yielded
            .union(&ledger.policy_annotations.yielded);
        Explanation {
            tags: keys.into_iter().map(line).collect(),
            annotations: annotation_lines(plan, live),
            tag_controller: found.and_then(|it| it.tag_controller().cloned()),
            yielded: yielded.filter(|_| may_retry).cloned().collect(),
            controller: controller.cloned(),
            policies: self.coverage(&plan.identity, &row.exceptions),
            row: Some(row),
        }
    }

    /// Returns, for each policy, a text that states that the policy applies, or why it does not.
    fn coverage(&self, identity: &Identity, exemptions: &[Exemption]) -> Vec<(PolicyId, String)> {
        let policies = &self.cluster.policies;
        let exposure = policies.exposure.iter().map(|policy| {
            let header = &policy.header;
            let own = exemptions.iter().filter(|it| it.policy == header.id.name);
            let mut applies = "applies".to_owned();
            applies.extend(own.map(|Exemption { exception, .. }| {
                format!(
                    "; it has an exception for {}: {}",
                    exception.extent(),
                    exception.evidence()
                )
            }));
            // The policy applies if it covers any of the namespaces. `min` then picks a `None`.
            let why_not = identity
                .exposure_namespaces()
                .map(|it| header.why_not(it))
                .min()
                .flatten();
            (header, why_not.map_or(Ok(applies), Err))
        });
        let tags = policies.tags.iter().map(|policy| {
            let reach = identity.objects().flat_map(|it| policy.reach(it)).max();
            let why_not = || policy.why_not(&identity.object).unwrap_or("this object is not a load balancer".to_owned());
            let applies = reach.ok_or_else(why_not).map(|reach| match reach {
                _ if policy.mode == Mode::Audit => "applies, but writes nothing in mode Audit",
                PolicyEffect::ChecksOnly => "applies, but only checks what it requires; its spec.services and spec.kinds do not let it write to this object",
                PolicyEffect::Writes => "applies",
            });
            (&policy.header, applies.map(str::to_owned))
        });
        let lines = exposure.chain(tags).map(|(header, applies)| {
            let line = match (applies, &header.problem) {
                (Err(why), _) => format!("does not apply: {why}"),
                (Ok(applies), Some(problem)) => {
                    format!(
                        "{applies}; the policy is partly broken: {}",
                        problem.message
                    )
                }
                (Ok(applies), None) => applies,
            };
            (header.id.clone(), line)
        });
        lines.collect()
    }
}
