//! All that is known of one load balancer: its tags with their sources, its exposure, and the policies.

use std::{collections::BTreeSet, sync::Arc};

use k8s_openapi::api::core::v1::Service;

use super::{
    judged::Planned,
    row::Row,
    snapshot::{Readings, Snapshot, reading_of},
    unlisted::{Fate, listed_by_stack, unlisted},
};
use crate::{
    api::{FrontendKind, IngressController, Mode},
    cloud::{Delegate, Reading},
    exposure::Exposure,
    frontend::{Frontend, gateway},
    ownership,
    plan::{plan, requested},
    platform::openshift,
    policy::{Finding, Outcome, PolicyId, Reach},
    string_map::StringMap,
    subject::Identity,
    tags::{self, Source},
};

/// What stands in front of the load balancer that was asked about.
pub enum Target {
    Frontend(Frontend),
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

impl Target {
    pub fn uid(&self) -> Option<String> {
        match self {
            Self::Frontend(frontend) => frontend.meta().uid.clone(),
            Self::Controller(_) => None,
        }
    }
}

impl Snapshot {
    /// `kind` is `None` for an IngressController.
    pub fn target(
        &self,
        kind: Option<FrontendKind>,
        namespace: &str,
        name: &str,
    ) -> Option<Target> {
        let is_it = |it: &kube::core::ObjectMeta| {
            it.namespace.as_deref() == Some(namespace) && it.name.as_deref() == Some(name)
        };
        let service = |is_wanted: &dyn Fn(&Service) -> bool| {
            self.services()
                .iter()
                .find(|it| is_wanted(it))
                .cloned()
                .map(|it| Target::Frontend(Frontend::Service(it)))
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
                .or(Some(Target::Controller(controller.clone())));
        };
        let direct = self
            .catalog
            .frontends()
            .find(|it| it.kind == kind && is_it(&it.object.metadata));
        let direct = direct.and_then(|it| {
            Some(Frontend::Direct(
                it.clone(),
                self.catalog.stack_of(it)?.clone(),
            ))
        });
        direct.map(Target::Frontend).or_else(|| match kind {
            FrontendKind::Service => service(&|it| is_it(&it.metadata)),
            FrontendKind::Gateway => {
                service(&|it| gateway::named_by(it) == Some((namespace, name)))
            }
            FrontendKind::Ingress => None,
        })
    }

    pub fn explain(&self, target: &Target, readings: &Readings) -> Explanation {
        let planned = match target {
            Target::Frontend(Frontend::Service(service)) => {
                Some(self.service_plan(service, readings))
            }
            Target::Frontend(direct) => self
                .direct_plans(readings)
                .into_iter()
                .find(|it| it.live == *direct),
            Target::Controller(controller) => {
                let plan = plan(
                    controller,
                    &self.cluster,
                    &self.observe(controller, readings),
                );
                return Explanation {
                    policies: self.coverage(&plan.identity, &[]),
                    controller: Some(IngressController::clone(controller)),
                    ..Explanation::default()
                };
            }
        };
        planned
            .map(|it| self.explain_planned(&it, readings))
            .unwrap_or_default()
    }

    fn explain_planned(&self, planned: &Planned, readings: &Readings) -> Explanation {
        let (
            Planned {
                live,
                controller,
                plan,
            },
            platform,
        ) = (planned, self.cluster.platform);
        let (row, ledger) = (self.row(planned, readings), &plan.ledger);
        let mut wanted = requested(plan.active.as_ref().unwrap_or(live), platform);
        wanted.extend(tags::values(&ledger.tags));
        let by_others = listed_by_stack(live, platform);
        let real: StringMap = row.tags.clone().unwrap_or_default();
        let keys: BTreeSet<&String> = wanted
            .keys()
            .chain(real.keys())
            .chain(&row.missing)
            .chain(&row.wrong)
            .collect();
        let found = match reading_of(live.meta(), readings) {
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
        let may_retry = live.service().is_none_or(|it| {
            ownership::owner_of(it).is_none() && !openshift::is_router_service(it)
        });
        Explanation {
            tags: keys.into_iter().map(line).collect(),
            delegate: found.and_then(|it| it.delegate().cloned()),
            yielded: ledger
                .existing
                .yielded
                .iter()
                .filter(|_| may_retry)
                .cloned()
                .collect(),
            exposure: live
                .service()
                .map(|it| platform.profile().exposure(it))
                .unwrap_or_default(),
            controller: controller.cloned(),
            policies: self.coverage(&plan.identity, &row.findings),
            row: Some(row),
        }
    }

    /// Says for each policy whether it applies, and why not.
    fn coverage(&self, identity: &Identity, findings: &[Finding]) -> Vec<(PolicyId, String)> {
        let policies = &self.cluster.policies;
        let exposure = policies.exposure.iter().map(|policy| {
            let header = &policy.header;
            let exempt = findings
                .iter()
                .find(|it| it.outcome == Outcome::Exempt && it.policy.as_ref() == Some(&header.id));
            let applies = exempt.map_or("applies".to_owned(), |it| {
                format!("applies, but {}", it.message)
            });
            let why_not = identity
                .exposure_namespaces()
                .map(|it| header.why_not(it))
                .min()
                .flatten();
            (header, why_not.map_or(Ok(applies), Err))
        });
        let tags = policies.tags.iter().map(|policy| {
            let reach = identity.objects().flat_map(|it| policy.reach(it)).max();
            let applies = reach.map_or_else(|| policy.reach(&identity.object), Ok).map(|reach| match reach {
                _ if policy.mode == Mode::Audit => "applies, but writes nothing in mode Audit",
                Reach::Judges => "applies, but only checks the tags that it requires; its services and kinds let it write nothing here",
                Reach::Writes => "applies",
            });
            (&policy.header, applies.map(str::to_owned))
        });
        let lines = exposure.chain(tags).map(|(header, applies)| {
            let line = match (applies, &header.problem) {
                (Err(why), _) => format!("does not apply: {why}"),
                (Ok(applies), Some(problem)) => {
                    format!("{applies}; a part of it is broken: {}", problem.message)
                }
                (Ok(applies), None) => applies,
            };
            (header.id.clone(), line)
        });
        lines.collect()
    }
}
