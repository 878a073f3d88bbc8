//! Counts the AWS calls of one sweep (the periodic re-reading of every load balancer), for each
//! type of load balancer.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use crate::{
    aws::CLIENTS,
    cloud,
    observer::Stage,
    operator::{AwsRate, NO_SWEEP, Operator},
    report::Report,
    sandbox::Sandbox,
    timing,
};

const BALANCERS: usize = 100;
/// How many sweeps to average over. The operator lists a load balancer's listeners and other
/// resources only once in ten sweeps, so fewer would miss that cost.
const SWEEPS: usize = 10;
const DRIFT_INTERVAL: Duration = Duration::from_secs(2);
/// How many calls per load balancer the rules `minTLS` and `require` may add to the target.
const FOR_RULES: f64 = 0.5;

/// A type of load balancer to measure.
struct Fleet {
    title: &'static str,
    kind: &'static str,
    /// Whether the load balancers have security groups.
    has_groups: bool,
    /// The upper limit for the calls per load balancer in one sweep.
    target: f64,
}

const FLEETS: [Fleet; 3] = [
    Fleet {
        title: "Classic",
        kind: "Classic",
        has_groups: true,
        target: 0.15,
    },
    Fleet {
        title: "NLB with a security group",
        kind: "NLB",
        has_groups: true,
        target: 0.5,
    },
    Fleet {
        title: "NLB with none",
        kind: "NLB",
        has_groups: false,
        target: 1.0,
    },
];

pub async fn measure() -> Result<Report> {
    let mut report = Report::new(format!("AWS calls for a sweep, for each of {BALANCERS}"));
    for fleet in FLEETS {
        report.progress(fleet.title);
        let sandbox = Sandbox::start().await?;
        build(&sandbox, &fleet).await?;
        sweeps(&mut report, &sandbox, fleet.title, fleet.target).await?;

        sandbox.aws.account.lock().ends_tls = true;
        let rules = json!({"minTLS": "1.2", "require": ["AccessLogs", "DeletionProtection"]});
        sandbox
            .set_exposure_policy(json!({"allowedScopes": ["External"], "external": rules}))
            .await?;
        let title = "the same with TLS, minTLS and require";
        sweeps(&mut report, &sandbox, title, fleet.target + FOR_RULES).await?;
    }
    Ok(report)
}

/// Creates the IngressControllers and their load balancers, and waits until all are Ready. They
/// have source ranges, so they are Ready only once the operator has determined who can connect.
async fn build(sandbox: &Sandbox, fleet: &Fleet) -> Result<()> {
    sandbox.aws.account.lock().gives_nlbs_groups = fleet.has_groups;
    sandbox.set_policy(1).await?;
    let _operator = Operator::start(sandbox, NO_SWEEP, AwsRate::Unlimited).await?;
    timing::for_each(BALANCERS, async |n| {
        let mut controller = timing::controller(n);
        controller["spec"]["endpointPublishingStrategy"] = json!({
            "type": "LoadBalancerService",
            "loadBalancer": {
                "scope": "External",
                "allowedSourceRanges": [CLIENTS],
                "providerParameters": {"type": "AWS", "aws": {"type": fleet.kind}},
            },
        });
        sandbox.create(&sandbox.controllers, &controller).await
    })
    .await?;
    sandbox
        .observer
        .until_all(BALANCERS, Stage::Declared(1))
        .await?;
    cloud::provision_all(sandbox).await?;
    sandbox
        .observer
        .until_all(BALANCERS, Stage::Ready(1))
        .await?;
    Ok(())
}

async fn sweeps(report: &mut Report, sandbox: &Sandbox, title: &str, target: f64) -> Result<()> {
    let calls = &sandbox.aws.calls;
    let start = calls.now();
    let _operator = Operator::start(sandbox, DRIFT_INTERVAL, AwsRate::Unlimited).await?;
    let sweeps = calls
        .sweeps(SWEEPS, DRIFT_INTERVAL, BALANCERS, start)
        .await?;
    sandbox
        .observer
        .until_all(BALANCERS, Stage::Ready(1))
        .await?;
    let each = sweeps.len() as f64 / (SWEEPS * BALANCERS) as f64;
    report.add(title, each, &calls.by_action(sweeps), Some(target));
    Ok(())
}
