//! The condition `UpToDate`: whether the live load balancer is the one that the spec asks for.

use super::{Outcome, Plan, Reason, Verdict};
use crate::{api::LoadBalancerStatus, platform::load_balancer_class};

/// `exists` is the verdict of `LoadBalancerReady`.
pub fn up_to_date(
    plan: &Plan,
    outcome: &Outcome,
    actual: Option<&LoadBalancerStatus>,
    exists: &Verdict,
) -> Verdict {
    if let Some(failed) = &outcome.failed {
        return Verdict::no(Reason::WriteFailed, &failed.message);
    }
    let progress = plan.progress.clone();
    let awaits_approval = progress
        .as_ref()
        .is_some_and(|it| it.reason == Reason::ReplacementRequired);
    if let Some((why, write)) = outcome
        .withheld
        .zip(plan.writes.first())
        .filter(|_| !awaits_approval)
    {
        return Verdict::no(Reason::WritesWithheld, format!("would {write}, but {why}"));
    }
    if let Some(unfinished) = progress.clone().filter(|progress| !progress.holds()) {
        return unfinished;
    }
    let actual = actual.cloned().unwrap_or_default();
    let class = outcome.service.as_ref().and_then(load_balancer_class);
    if let Some(mismatch) =
        mismatch(actual.scope, plan.scope, None).or_else(|| mismatch(actual.kind, plan.kind, class))
    {
        return mismatch;
    }
    if outcome.service.is_none() || !plan.admitted.holds() {
        return Verdict::unknown(
            Reason::Pending,
            "there is no Service built from this spec yet",
        );
    }
    let is_unreadable = matches!(
        exists.reason,
        Reason::AccessDenied | Reason::Throttled | Reason::CloudUnreachable
    );
    if is_unreadable && actual.id.is_none() {
        return exists.clone();
    }
    progress.unwrap_or_else(|| {
        let message = match (actual.scope, actual.id) {
            (Some(_), None) => "the Service asks for the declared scope, which lbsteward cannot verify on this platform",
            _ => "the Service has the scope and type asked for",
        };
        Verdict::yes(Reason::AsDeclared, message)
    })
}

fn mismatch<T: PartialEq + std::fmt::Display>(
    actual: Option<T>,
    wanted: Option<T>,
    class: Option<&str>,
) -> Option<Verdict> {
    let (actual, wanted) = actual
        .zip(wanted)
        .filter(|(actual, wanted)| actual != wanted)?;
    let advice = match class {
        Some(class) => format!("the Service has loadBalancerClass {class}, perhaps from a webhook, and that controller builds no other"),
        None => "find what else writes to the Service or builds its load balancer, then have the Service created again".to_owned(),
    };
    let message = format!("the load balancer is {actual}, but {wanted} is asked for; {advice}");
    Some(Verdict::no(Reason::ScopeMismatch, message))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        api::{AwsType, Scope},
        plan::{
            Balancer, Report,
            condition::ConditionType,
            status,
            tests::{INTERNAL, Scene, load_balancer},
        },
        platform::Platform,
    };

    fn addressed(mut scene: Scene) -> Scene {
        scene
            .tamper(json!({"status": {"loadBalancer": {"ingress": [{"hostname": "lb.example"}]}}}));
        scene
    }

    /// The condition's status and reason, and the reported scope, given what the cloud said.
    fn after(
        scene: &Scene,
        cloud: Result<(Scope, AwsType), Reason>,
        withheld: Option<&'static str>,
    ) -> Value {
        let plan = crate::plan::plan(&scene.controller, &scene.cluster, &scene.observed);
        let balancer = cloud.ok().map(|(scope, kind)| Balancer {
            id: "lb".into(),
            kind,
            scope,
        });
        let exists = cloud.map_or_else(
            |why| Verdict::unknown(why, ""),
            |_| Verdict::yes(Reason::Provisioned, ""),
        );
        let read_at = scene.observed.now;
        let report = Report {
            read_at,
            balancer,
            tags: exists.clone(),
            exists,
            cleared: false,
            needs_controller: false,
            health: None,
            is_final: false,
        };
        let outcome = Outcome {
            service: plan.active.clone(),
            report: Some(report),
            withheld,
            ..Outcome::default()
        };
        let status = status(None, None, scene.cluster.platform, &plan, &outcome, read_at);
        let verdict = Verdict::recall(ConditionType::UpToDate, &status.conditions).unwrap();
        json!([
            format!("{}/{}", verdict.truth, verdict.reason),
            status.load_balancer.unwrap().scope
        ])
    }

    #[test]
    fn it_rests_on_what_was_read_of_scope_and_type() {
        let classic = load_balancer(json!({"providerParameters": {"aws": {"type": "Classic"}}}));
        let scene = addressed(Scene::new(classic));
        for (cloud, expected) in [
            (Ok((Scope::External, AwsType::Classic)), "True/AsDeclared"),
            (
                Ok((Scope::Internal, AwsType::Classic)),
                "False/ScopeMismatch",
            ),
            (Ok((Scope::External, AwsType::Nlb)), "False/ScopeMismatch"),
            (Err(Reason::CloudUnreachable), "Unknown/CloudUnreachable"),
        ] {
            assert_eq!(after(&scene, cloud, None)[0], expected);
        }
    }

    #[test]
    fn someone_elses_service_that_is_public_by_mistake_is_not_up_to_date() {
        let scene = addressed(Scene::visiting(
            json!({"annotations": {INTERNAL: "true"}}),
            json!({}),
        ));
        assert_eq!(
            after(&scene, Ok((Scope::External, AwsType::Nlb)), None)[0],
            "False/ScopeMismatch"
        );
    }

    #[test]
    fn a_scope_that_was_never_written_is_not_reported() {
        let mut scene = Scene::unconverged(json!({}));
        scene.cluster.platform = Platform::Azure;
        scene.converge();
        let mut scene = addressed(scene);
        scene.patch_spec(&load_balancer(json!({"scope": "Internal"})));
        assert_eq!(
            after(&scene, Err(Reason::Pending), Some("paused")),
            json!(["False/WritesWithheld", "External"])
        );
    }
}
