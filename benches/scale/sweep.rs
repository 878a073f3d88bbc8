//! The AWS calls that one drift sweep costs for each type of load balancer.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use crate::{
    aws::CLIENTS,
    cloud,
    observer::Stage,
    operator::{NO_SWEEP, Operator, Pace},
    report::Report,
    sandbox::Sandbox,
    timing,
};

const BALANCERS: usize = 100;
/// Each load balancer is listed once in this many sweeps.
const SWEEPS: usize = 10;
const DRIFT_INTERVAL: Duration = Duration::from_secs(2);
/// What the rules `minTLS` and `require` may add to the calls for one load balancer.
const FOR_RULES: f64 = 0.5;

struct Fleet {
    title: &'static str,
    kind: &'static str,
    has_groups: bool,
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

/// With source ranges, an IngressController is Ready only once its sources have been worked out.
async fn build(sandbox: &Sandbox, fleet: &Fleet) -> Result<()> {
    sandbox.aws.account.lock().gives_nlbs_groups = fleet.has_groups;
    sandbox.set_policy(1).await?;
    let _operator = Operator::start(sandbox, NO_SWEEP, Pace::Unlimited).await?;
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
    let _operator = Operator::start(sandbox, DRIFT_INTERVAL, Pace::Unlimited).await?;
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
