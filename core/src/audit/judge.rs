//! Judges one LoadBalancer Service, ours or not, against policy and against the cloud.

use std::{collections::BTreeSet, sync::Arc};

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::row::{Judgement, Row};
use crate::{
    api::{IngressController, Scope},
    cloud::{Failure, LoadBalancer, Reading},
    condition::Reason,
    frontend::service::address,
    ledger::Ledger,
    plan::{self, Cluster, Observed, openshift::object::OpenShiftObject},
    policy::Rules,
    string_map::{Diff, StringMap, quoted},
    sync::Inspection,
    tags::{self, TagKey},
};

/// What a load balancer should look like.
struct Expected<'a> {
    rules: Rules<'a>,
    enforced: StringMap,
    declared: StringMap,
    removing: BTreeSet<TagKey>,
    scope: Option<Scope>,
    /// What to say if it should be internal, and is not.
    why_public: Option<String>,
    /// Only where lbsteward tags every part is a part's gap a violation.
    is_managed: bool,
}

/// There is no `reading` where the cloud cannot be read, or the Service has no address.
pub fn audit(
    service: &Arc<Service>,
    controller: Option<&IngressController>,
    cluster: &Cluster,
    namespace_labels: &StringMap,
    reading: Option<&Reading>,
) -> Row {
    let mut row = Row {
        namespace: service.namespace().unwrap_or_default(),
        service: service.name_any(),
        ingress_controller: controller.map(IngressController::name_any),
        address: address(service).map(str::to_owned),
        ..Row::default()
    };
    let inspection = match reading {
        Some(Reading::Found(found)) => Inspection::of(found),
        _ => Inspection::default(),
    };
    let expected = expect(
        service,
        controller,
        cluster,
        namespace_labels,
        inspection,
        &mut row,
    );
    match reading {
        Some(Reading::Found(found)) => {
            row.judge_balancer(&expected, found);
            if let Some(failure) = found.unread.first() {
                row.note(Judgement::Unknown, failure.message.clone());
            }
        }
        Some(Reading::Missing(why)) => row.note(Judgement::Violation, why.clone()),
        Some(Reading::NotOwned(why) | Reading::Failed(Failure { message: why, .. })) => {
            row.note(Judgement::Unknown, why.clone())
        }
        None => {
            if let Some(declared) = cluster.platform.profile().scope(service) {
                row.judge_scope(&expected, declared);
            }
            row.judge_unread(&expected, cluster);
        }
    }
    row
}

fn expect<'a>(
    service: &Arc<Service>,
    controller: Option<&IngressController>,
    cluster: &'a Cluster,
    namespace_labels: &'a StringMap,
    inspection: Inspection,
    row: &mut Row,
) -> Expected<'a> {
    let labels = controller.map_or(service.labels(), IngressController::labels);
    let rules = Rules::new(&cluster.policies, namespace_labels, labels);
    let mut planned = Service::clone(service);
    let why_public = cluster.platform.profile().why_public(service);
    let mut scope = why_public.as_ref().map(|_| Scope::Internal);
    let mut denied = rules.denied(service.annotations().keys());
    let observed = Observed {
        services: vec![service.clone()],
        namespace_labels: namespace_labels.clone(),
        native: OpenShiftObject::Absent,
        inspections: [(service.name_any(), inspection)].into(),
        ..Observed::default()
    };
    let plan = match controller {
        Some(controller) => Some(plan::plan(controller, cluster, &observed)),
        None => plan::plan_policy_only(cluster, &observed),
    };
    if let Some(plan) = plan {
        if !plan.admitted.is_true() {
            row.note(
                Judgement::Violation,
                format!("not admitted: {}", plan.admitted.message),
            );
        }
        scope = plan.scope.or(scope);
        if controller.is_some() {
            denied = plan.compliance.violations.unwrap_or_default();
            denied.retain(|violation| violation.reason == Reason::DeniedAnnotation);
        }
        planned = plan.active.unwrap_or(planned);
    }
    let ledger = Ledger::of(&planned).unwrap_or_default();
    let (mut from_policies, conflicts) = rules.merge(Vec::new(), &ledger);
    from_policies.retain(|_, tag| tag.source.is_enforced());
    let conflicts = conflicts
        .into_iter()
        .filter(|conflict| from_policies.contains_key(&*conflict.key));
    for violation in denied.into_iter().chain(conflicts) {
        row.note(Judgement::Violation, violation.message);
    }
    Expected {
        enforced: tags::values(&from_policies),
        declared: plan::requested(&planned, cluster.platform, &ledger),
        is_managed: ledger.platform.is_some(),
        // What goes back to its owner's value is no longer judged.
        removing: (ledger.removing.into_iter())
            .filter(|key| {
                ledger
                    .existing
                    .found
                    .get(key)
                    .is_none_or(|it| it.on_load_balancer().is_none())
            })
            .collect(),
        rules,
        scope,
        why_public,
    }
}

impl Row {
    fn note(&mut self, result: Judgement, note: String) {
        self.result = self.result.max(result);
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    fn judge_balancer(&mut self, expected: &Expected, found: &LoadBalancer) {
        if let Some((itself, others)) = found.resources.split_first() {
            self.judge_tags(expected, &itself.tags);
            self.tags = Some(itself.tags.clone());
            for resource in others {
                let mut part = Self::default();
                part.judge_tags(expected, &resource.tags);
                if expected.is_managed {
                    self.judge_tags(expected, &resource.tags);
                }
                if part.result != Judgement::Compliant && itself.tags != resource.tags {
                    let keys = quoted(part.missing.iter().chain(&part.wrong).chain(&part.drifted));
                    self.note(
                        Judgement::Compliant,
                        format!("{resource} differs in {keys}"),
                    );
                }
            }
        }
        self.judge_scope(expected, found.summary.scope);
        self.load_balancer = Some(found.summary.id.clone());
        self.kind.clone_from(&found.summary.kind);
        self.scope = Some(found.summary.scope);
    }

    fn judge_scope(&mut self, expected: &Expected, actual: Scope) {
        if let Some(wanted) = expected.scope.filter(|&wanted| wanted != actual) {
            self.note(
                Judgement::Violation,
                format!("the scope is {actual}, and should be {wanted}"),
            );
            if let Some(cause) = expected
                .why_public
                .clone()
                .filter(|_| actual == Scope::External)
            {
                self.note(Judgement::Violation, cause);
            }
        }
    }

    /// What is declared can show a violation, but never compliance.
    fn judge_unread(&mut self, expected: &Expected, cluster: &Cluster) {
        self.judge_tags(expected, &expected.declared);
        let nothing_to_verify = expected.rules.matching.is_empty() && expected.declared.is_empty();
        let result = if self.result == Judgement::Compliant && !nothing_to_verify {
            Judgement::Unknown
        } else {
            self.result
        };
        let why = if cluster.platform.profile().has_tag_api() {
            "it has no load balancer yet".to_owned()
        } else {
            format!("tags cannot be read on platform {}", cluster.platform)
        };
        self.note(
            result,
            format!("{why}; judged by what the Service declares"),
        );
    }

    fn judge_tags(&mut self, expected: &Expected, tags: &StringMap) {
        let unmet = expected
            .rules
            .unmet(tags)
            .into_iter()
            .map(|violation| violation.key);
        let overridden = Diff::between(tags, &expected.enforced, [""; 0])
            .set
            .into_keys();
        for key in unmet.chain(overridden) {
            match tags.get(&key) {
                Some(value) if !value.is_empty() => self.wrong.insert(key),
                _ => self.missing.insert(key),
            };
        }
        let drift = Diff::between(tags, &expected.declared, &expected.removing);
        self.drifted.extend(drift.keys().cloned());
        self.drifted
            .retain(|key| !self.missing.contains(key) && !self.wrong.contains(key));
        if !(self.missing.is_empty() && self.wrong.is_empty() && self.drifted.is_empty()) {
            self.result = self.result.max(Judgement::Violation);
        }
    }
}
