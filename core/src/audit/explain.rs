//! All that is known of one load balancer: its tags with their sources, its exposure, and the policies.

use std::{collections::BTreeSet, sync::Arc};

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{
    row::Row,
    snapshot::{Readings, Snapshot, reading_of},
    unlisted::{Fate, listed_by_stack, unlisted},
};
use crate::{
    api::{FrontendKind, IngressController, Mode},
    cloud::{Delegate, Reading},
    exposure::Exposure,
    frontend::{DirectFrontend, TagsHome, gateway},
    ledger::Ledger,
    ownership,
    plan::{Observed, plan, plan_policy_only, requested},
    policy::{NamespaceMeta, Policy, PolicyId},
    string_map::StringMap,
    tags::Source,
};

/// What stands in front of the load balancer that was asked about.
pub enum Subject {
    Service(Arc<Service>),
    Direct(Arc<DirectFrontend>),
    /// It has no Service.
    Controller(Arc<IngressController>),
}

#[derive(Default)]
pub struct Explanation {
    /// `None` where there is no load balancer to judge.
    pub row: Option<Row>,
    pub controller: Option<IngressController>,
    pub exposure: Exposure,
    pub tags: Vec<TagLine>,
    /// Each policy, with whether it applies and why.
    pub policies: Vec<(PolicyId, String)>,
    /// Annotations and labels that are left to an owner who reverts them.
    pub yielded: BTreeSet<String>,
    /// lbsteward writes some of its tags.
    pub is_tagged: bool,
    /// Its controller, if that one removes the tags that it is not asked for.
    pub delegate: Option<Delegate>,
}

pub struct TagLine {
    pub key: String,
    pub wanted: Option<String>,
    pub real: Option<String>,
    /// `None` for one that nobody here asks for.
    pub source: Option<String>,
    /// What such a controller does with a tag that this object does not ask for.
    pub fate: Option<Fate>,
}

impl Subject {
    pub fn uid(&self) -> Option<String> {
        match self {
            Self::Service(service) => service.uid(),
            Self::Direct(frontend) => frontend.object.uid(),
            Self::Controller(_) => None,
        }
    }
}

impl Snapshot {
    /// `kind` is `None` for an IngressController.
    pub fn subject(
        &self,
        kind: Option<FrontendKind>,
        namespace: &str,
        name: &str,
    ) -> Option<Subject> {
        let is_it = |it: &kube::core::ObjectMeta| {
            it.namespace.as_deref() == Some(namespace) && it.name.as_deref() == Some(name)
        };
        let service = |is_wanted: &dyn Fn(&Service) -> bool| {
            self.services()
                .iter()
                .find(|it| is_wanted(it))
                .cloned()
                .map(Subject::Service)
        };
        let Some(kind) = kind else {
            let controller = self.controllers().find(|it| is_it(&it.metadata))?;
            let is_its =
                |it: &Service| self.controller_of(it).is_some_and(|it| is_it(&it.metadata));
            let serving = service(&|it| {
                it.metadata.name.as_deref() == controller.reported_service() && is_its(it)
            });
            return serving
                .or_else(|| service(&is_its))
                .or(Some(Subject::Controller(controller.clone())));
        };
        let direct = self
            .catalog
            .frontends()
            .find(|it| it.kind == kind && is_it(&it.object.metadata));
        direct.cloned().map(Subject::Direct).or_else(|| match kind {
            FrontendKind::Service => service(&|it| is_it(&it.metadata)),
            FrontendKind::Gateway => {
                service(&|it| gateway::named_by(it) == Some((namespace, name)))
            }
            FrontendKind::Ingress => None,
        })
    }

    pub fn explain(&self, subject: &Subject, readings: &Readings) -> Explanation {
        match subject {
            Subject::Service(service) => self.explain_service(service, readings),
            Subject::Controller(controller) => {
                let observed = self.observe_controller(controller, readings);
                Explanation {
                    policies: self.verdicts(observed.home(), &[], |it| {
                        why_not(it, controller, &observed)
                    }),
                    controller: Some(IngressController::clone(controller)),
                    ..Explanation::default()
                }
            }
            Subject::Direct(frontend) => {
                let plans = self.direct_plans(readings);
                let Some(direct) = plans.iter().find(|it| Arc::ptr_eq(&it.frontend, frontend))
                else {
                    return Explanation::default();
                };
                let (row, namespace) = (
                    self.direct_row(direct, readings),
                    self.namespace_of(&*frontend.object),
                );
                let live = crate::plan::direct::stand_in(frontend, self.cluster.platform);
                let planned = direct
                    .plan
                    .as_ref()
                    .and_then(|it| it.active.as_ref())
                    .unwrap_or(&live);
                let listed = listed_by_stack(&self.catalog, frontend, self.cluster.platform);
                let mut explanation = self.with_tags(row, planned, &listed, readings);
                // The ledger knows the tags annotation by its name on a Service.
                let tagging = self.cluster.platform.profile().tagging.as_ref();
                if let TagsHome::Annotation(home) = frontend.tags_home
                    && tagging.is_some_and(|it| explanation.yielded.remove(it.annotation))
                {
                    explanation.yielded.insert(home.to_owned());
                }
                explanation.policies = self.verdicts(
                    &namespace,
                    std::slice::from_ref(&frontend.object.name_any()),
                    |it| it.why_not(frontend.kind, &namespace, frontend.object.labels()),
                );
                explanation
            }
        }
    }

    fn explain_service(&self, service: &Arc<Service>, readings: &Readings) -> Explanation {
        let (cluster, controller) = (&self.cluster, self.controller_of(service));
        let mut observed = self.observe_service(service, readings);
        let home = observed.namespace.clone();
        let plan = match controller {
            Some(controller) => {
                let services = observed.services;
                observed = Observed {
                    services,
                    ..self.observe_controller(controller, readings)
                };
                Some(plan(controller, cluster, &observed))
            }
            None => plan_policy_only(cluster, &observed),
        };
        let planned = plan.and_then(|it| it.active);
        let mut explanation = self.with_tags(
            self.service_row(service, readings),
            planned.as_ref().unwrap_or(service),
            &StringMap::new(),
            readings,
        );
        let profile = cluster.platform.profile();
        explanation.exposure = profile.exposure(service);
        explanation.controller = controller.cloned();
        for tag in &mut explanation.tags {
            if tag.source == Some(Source::Spec.to_string())
                && controller.is_some_and(|it| !it.spec.tags.contains_key(&tag.key))
            {
                tag.source = Some("an earlier spec".to_owned());
            }
        }
        let names = observed.exposed(service, profile).names;
        explanation.policies = self.verdicts(&home, &names, |policy| {
            let as_service = policy.why_not(FrontendKind::Service, &home, service.labels());
            match (controller, &observed.gateway) {
                (Some(controller), _) => why_not(policy, controller, &observed),
                (None, Some((gateway, namespace)))
                    if policy.covers(FrontendKind::Gateway, namespace, gateway.labels()) =>
                {
                    None
                }
                (None, _) if policy.covers_all_services => as_service,
                (None, _) => as_service.or(Some(
                    "it lacks services: All, so it writes nothing here; audits still judge by it"
                        .to_owned(),
                )),
            }
        });
        if ownership::owner_of(service).is_some()
            || crate::platform::openshift::is_router_service(service)
        {
            explanation.yielded.clear();
        }
        explanation
    }

    /// `by_others` are the tags that other objects ask the controller to put on the load balancer.
    fn with_tags(
        &self,
        row: Row,
        planned: &Service,
        by_others: &StringMap,
        readings: &Readings,
    ) -> Explanation {
        let ledger = Ledger::of(planned).unwrap_or_default();
        let wanted = requested(planned, self.cluster.platform, &ledger);
        let real: StringMap = row.tags.clone().unwrap_or_default();
        let keys: BTreeSet<&String> = wanted
            .keys()
            .chain(real.keys())
            .chain(&row.missing)
            .chain(&row.wrong)
            .collect();
        let found = match reading_of(planned, readings) {
            Some(Reading::Found(found)) => Some(found),
            _ => None,
        };
        let is_listed = |key: &str| wanted.contains_key(key) || ledger.tracks(key);
        let unlisted = found.map(|it| unlisted(it, is_listed)).unwrap_or_default();
        let line = |key: &String| {
            let fate = unlisted.get(key).map(|tag| {
                if by_others.contains_key(key) {
                    Fate::Kept
                } else {
                    tag.fate
                }
            });
            let is_unmet = row.missing.contains(key) || row.wrong.contains(key);
            let source = match ledger.tags.get(key.as_str()) {
                Some(tag) => Some(tag.origin()),
                None if ledger.removing.contains(key.as_str()) => Some("being removed".into()),
                None if wanted.contains_key(key) => Some("its own annotation".into()),
                None if ledger.existing.in_cloud.contains_key(key) => Some("the cloud".into()),
                None => is_unmet.then(|| "required; none sets it".into()),
            };
            TagLine {
                key: key.clone(),
                wanted: wanted.get(key).cloned(),
                real: real.get(key).cloned(),
                source,
                fate,
            }
        };
        Explanation {
            tags: keys.into_iter().map(line).collect(),
            delegate: found.and_then(|it| it.delegate().cloned()),
            is_tagged: !ledger.tags.is_empty(),
            yielded: ledger.existing.yielded.clone(),
            row: Some(row),
            ..Explanation::default()
        }
    }

    /// `names` are what an exception may call the load balancer.
    fn verdicts(
        &self,
        home: &NamespaceMeta,
        names: &[String],
        why_not: impl Fn(&Policy) -> Option<String>,
    ) -> Vec<(PolicyId, String)> {
        let policies = &self.cluster.policies;
        let exposure = policies.exposure.iter().map(|rule| {
            let exception = rule.unexpired.iter().find(|it| {
                it.namespace == home.name()
                    && it.name.as_ref().is_none_or(|name| names.contains(name))
            });
            let applies = exception.map_or("applies".to_owned(), |it| {
                format!(
                    "applies, with an exception{}",
                    it.reason
                        .as_ref()
                        .map_or(String::new(), |why| format!(": {why}"))
                )
            });
            (&rule.header, rule.header.why_not(home), applies)
        });
        let tags = policies.tags.iter().map(|policy| {
            let applies = if policy.mode == Mode::Audit {
                "applies, but writes nothing in mode Audit"
            } else {
                "applies"
            };
            (&policy.header, why_not(policy), applies.to_owned())
        });
        let verdicts = exposure.chain(tags).map(|(header, why_not, applies)| {
            let verdict = match (why_not, &header.problem) {
                (Some(why), _) => format!("does not apply: {why}"),
                (None, Some(problem)) => {
                    format!("{applies}; a part of it is broken: {}", problem.message)
                }
                (None, None) => applies,
            };
            (header.id.clone(), verdict)
        });
        verdicts.collect()
    }
}

fn why_not(policy: &Policy, controller: &IngressController, observed: &Observed) -> Option<String> {
    policy.why_not(
        FrontendKind::Service,
        &observed.namespace,
        controller.labels(),
    )
}
