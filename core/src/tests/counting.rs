//! A TagPolicy counts as compliant what an audit of the same cloud does.

use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{
    scene::built,
    simulation::{Simulation, all},
};
use crate::{
    api::{AwsType, Scope},
    audit::{Judgement, Readings, Snapshot},
    cloud::{Delivery, Failure, FailureKind, Reading},
    plan::{Plan, plan, plan_policy_only},
    platform::Platform,
    policy::{Compliance, ObjectCompliance, policy_status},
    status::{Outcome, counted, status},
    sync::{ExpectedTags, History, RewriteBackoff, SyncAttempt, SyncRequest, Writes},
    tags::annotation::parse,
};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Owner {
    Us,
    Named,
    Unnamed,
}

/// One Service under the policy `p`, whose load balancer no write changes.
struct Case {
    simulation: Simulation,
    owner: Owner,
    reading: Option<Reading>,
}

impl Case {
    fn new(platform: Platform, owner: Owner, policy: Value, reading: Option<Reading>) -> Self {
        let mut simulation = Simulation::new(platform, json!({}));
        if owner == Owner::Us {
            simulation.reconcile();
        } else {
            let named = json!({"selector": null, "existingService": {"name": "theirs"}});
            simulation.scene.patch_spec(&named);
            let metadata = json!({"name": "theirs", "namespace": "ingress"});
            let service = json!({"metadata": metadata, "spec": {"type": "LoadBalancer"}});
            simulation.create(serde_json::from_value(service).unwrap());
        }
        let policy = all([policy, json!({"services": "All"})]);
        simulation.scene.replace_policies(json!({"p": policy}));
        Self {
            simulation,
            owner,
            reading,
        }
    }

    fn service(&self) -> Service {
        Service::clone(&self.simulation.scene.observed.services[0])
    }

    fn addressed(mut self) -> Self {
        let status = json!({"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}});
        self.simulation.tamper(&self.service().name_any(), status);
        self
    }

    fn read(&mut self, plan: &Plan) {
        let service = self.service();
        let scene = &mut self.simulation.scene;
        let expected = ExpectedTags::of(&service, scene.cluster.platform);
        let Some((expected, mut reading)) = expected.zip(self.reading.clone()) else {
            return;
        };
        let attempt = SyncAttempt {
            request: SyncRequest {
                expected,
                may_write: true,
                reads_health: false,
                interests: plan.interests.clone(),
            },
            history: History {
                backoff: RewriteBackoff::new(Duration::from_secs(1)),
                verified: Default::default(),
                parts: None,
            },
            started: scene.observed.now,
            is_settled: true,
        };
        attempt.request.respell(&mut reading);
        let end = attempt.conclude(&reading, &Writes::default(), &reading, Instant::now());
        let (observed, name) = (&mut scene.observed, service.name_any());
        (observed.inspections).extend(end.inspection.map(|it| (name.clone(), it)));
        (observed.balancers).extend(end.report.balancer.clone().map(|it| (name.clone(), it)));
        observed.reports.insert(name, end.report);
    }

    fn reconcile(&mut self) -> Option<Compliance> {
        let scene = &self.simulation.scene;
        let plan = match self.owner {
            Owner::Unnamed => plan_policy_only(&scene.cluster, &scene.observed).unwrap(),
            _ => plan(&scene.controller, &scene.cluster, &scene.observed),
        };
        plan.writes.iter().for_each(|it| self.simulation.store(it));
        self.read(&plan);
        let (service, scene) = (self.service(), &mut self.simulation.scene);
        let outcome = Outcome {
            report: scene.observed.reports.get(&service.name_any()).cloned(),
            balancer: scene.observed.balancers.get(&service.name_any()).cloned(),
            service: Some(service),
            ..Outcome::default()
        };
        let (platform, now) = (scene.cluster.platform, scene.observed.now);
        let before = scene.controller.status.take();
        let after = status(None, before.as_ref(), platform, &plan, &outcome, now);
        counted(
            platform,
            &plan,
            &outcome,
            scene.controller.status.insert(after),
        )
    }

    /// The first reason in the policy's status, once it has settled.
    fn verdict(&mut self) -> String {
        (0..3).for_each(|_| drop(self.reconcile()));
        let object = ObjectCompliance {
            kind: "Service".into(),
            namespace: "ingress".into(),
            name: self.service().name_any(),
            compliance: self.reconcile().unwrap(),
        };
        let scene = &self.simulation.scene;
        let policy = &scene.cluster.policies.tags[0].header;
        let status = policy_status(policy, &[object], None, scene.observed.now);
        assert_eq!(status.compliant, i64::from(status.violations.is_empty()));
        let first = status.violations.first();
        first.map_or("Compliant".into(), |it| it.reason.clone())
    }

    fn audit(&self) -> Judgement {
        let (scene, service) = (&self.simulation.scene, self.service());
        let mut readings =
            Readings::from_iter(self.reading.clone().map(|it| (service.uid().unwrap(), it)));
        let controller = (self.owner != Owner::Unnamed).then(|| scene.controller.clone());
        let snapshot = Snapshot::new(
            scene.cluster.clone(),
            vec![service],
            Vec::from_iter(controller),
        );
        snapshot.respell(&mut readings);
        snapshot.rows(&readings)[0].result
    }
}

fn own(tags: &str) -> Option<Reading> {
    let found = built("ip", AwsType::Classic, Scope::External, &[parse(tags)]);
    Some(Reading::Found(found))
}

/// With the tags of a user's own IP, or with nothing that takes tags.
fn untaggable(tags: Option<&str>) -> Option<Reading> {
    let tags = tags.map(parse);
    let mut found = built("ip", AwsType::Classic, Scope::External, tags.as_slice());
    found.delivery = Delivery::Untaggable("there is nothing to tag".into());
    found.summary.unwritable_tags = tags;
    Some(Reading::Found(found))
}

fn failed(kind: FailureKind) -> Option<Reading> {
    let message = "no answer".into();
    Some(Reading::Failed(Failure { kind, message }))
}

fn enforced() -> Value {
    json!({"enforced": {"owner": "devops"}})
}

#[test]
fn a_policy_and_an_audit_agree_whoever_owns_the_service() {
    use Judgement::{Compliant, Unknown, Violation};
    let default = json!({"defaults": {"owner": "devops"}});
    let denying = json!({"deniedAnnotations": ["example.com/*"]});
    for (policy, reading, reason, audited) in [
        (enforced(), own("owner=devops"), "Compliant", Compliant),
        (enforced(), own("owner=network"), "Drifted", Violation),
        (enforced(), untaggable(None), "Compliant", Compliant),
        (
            enforced(),
            untaggable(Some("OWNER=devops")),
            "Compliant",
            Compliant,
        ),
        (
            enforced(),
            untaggable(Some("owner=network")),
            "ValueNotAllowed",
            Violation,
        ),
        (
            enforced(),
            untaggable(Some("")),
            "MissingRequiredTag",
            Violation,
        ),
        (default, untaggable(Some("")), "Drifted", Violation),
        (enforced(), None, "Pending", Unknown),
        (
            denying.clone(),
            failed(FailureKind::Unreachable),
            "Pending",
            Unknown,
        ),
        (
            denying,
            failed(FailureKind::Denied),
            "AccessDenied",
            Unknown,
        ),
    ] {
        for owner in [Owner::Us, Owner::Named, Owner::Unnamed] {
            let mut case = Case::new(
                Platform::AzureWithApi,
                owner,
                policy.clone(),
                reading.clone(),
            )
            .addressed();
            let seen = (case.verdict(), case.audit());
            assert_eq!(
                seen,
                (reason.into(), audited),
                "{owner:?} {policy} {reading:?}"
            );
        }
    }
}

#[test]
fn what_is_declared_counts_only_where_the_cloud_is_not_read_or_ours_is_not_built_yet() {
    for (platform, owner, reason) in [
        (Platform::Azure, Owner::Us, "Compliant"),
        (Platform::Azure, Owner::Named, "Compliant"),
        (Platform::Azure, Owner::Unnamed, "Compliant"),
        (Platform::Aws, Owner::Us, "Compliant"),
        (Platform::Aws, Owner::Named, "Pending"),
        (Platform::Aws, Owner::Unnamed, "Pending"),
    ] {
        let mut case = Case::new(platform, owner, enforced(), None);
        assert_eq!(case.verdict(), reason, "{platform} {owner:?}");
    }
}

#[test]
fn a_restart_neither_clears_nor_recounts_a_violation_on_a_users_ip() {
    let reading = untaggable(Some("owner=network"));
    let mut case = Case::new(Platform::AzureWithApi, Owner::Us, enforced(), reading).addressed();
    case.verdict();
    case.simulation
        .expect("PolicyCompliant=False", "set that in Azure");
    let before = case.simulation.status();

    let observed = &mut case.simulation.scene.observed;
    observed.reports.clear();
    observed.balancers.clear();
    case.reading = None;

    assert_eq!(case.reconcile(), None);
    assert_eq!(case.simulation.status().conditions, before.conditions);
}
