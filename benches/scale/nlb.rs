//! Counts the AWS calls for a tag change on a hundred NLBs with two ports each. It also measures
//! how long a new NLB waits to become Ready while such a change is in progress.

use std::{ops::Range, time::Duration};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::{
    cloud,
    observer::Stage,
    operator::{AwsRate, NO_SWEEP, Operator},
    report::Report,
    sandbox::Sandbox,
    timing,
};

const NLBS: usize = 100;
/// The resources of each NLB: the load balancer, two listeners and two target groups.
const RESOURCES: usize = 5;
/// A step counts as finished after this long without an AWS call. This is longer than the operator
/// waits before it re-reads a load balancer that it has just changed.
const SILENCE: Duration = Duration::from_secs(6);
/// When each new NLB is created, as the number of AWS calls since the tag change began.
const ARRIVALS: [usize; 3] = [1, 100, 200];

pub async fn measure() -> Result<Report> {
    let mut report = Report::new(format!("{NLBS} two-port NLBs"));
    let sandbox = Sandbox::start().await?;
    tag_change(&mut report, &sandbox).await?;
    newcomers(&mut report, &sandbox).await?;
    report.progress("done");
    Ok(report)
}

async fn create(sandbox: &Sandbox, n: usize) -> Result<()> {
    let mut controller = timing::controller(n);
    controller["spec"]["endpointPublishingStrategy"] = json!({
        "type": "LoadBalancerService",
        "loadBalancer": {"scope": "External", "providerParameters": {"type": "AWS", "aws": {"type": "NLB"}}},
    });
    sandbox.create(&sandbox.controllers, &controller).await
}

async fn tag_change(report: &mut Report, sandbox: &Sandbox) -> Result<()> {
    report.progress("a tag change");
    let Sandbox { aws, observer, .. } = sandbox;
    sandbox.set_policy(1).await?;
    let _operator = Operator::start(sandbox, NO_SWEEP, AwsRate::Unlimited).await?;
    timing::for_each(NLBS, async |n| create(sandbox, n).await).await?;
    observer.until_all(NLBS, Stage::Declared(1)).await?;
    cloud::provision_all(sandbox).await?;
    let resources = aws.account.lock().resources();
    ensure!(resources == NLBS * RESOURCES, "these are not two-port NLBs");
    observer.until_all(NLBS, Stage::Ready(1)).await?;

    let start = aws.calls.until_silent(SILENCE).await?;
    sandbox.set_policy(2).await?;
    observer.until_all(NLBS, Stage::Ready(2)).await?;
    aws.ensure_all_have(2)?;
    let change = start..aws.calls.until_silent(SILENCE).await?;
    let each = change.len() as f64 / NLBS as f64;
    let actions = aws.calls.by_action(change);
    report.add(
        "AWS calls for a tag change, each",
        each,
        &actions,
        Some(6.0),
    );
    Ok(())
}

/// Creates NLBs during a tag change, and reports the most AWS calls that passed before one of them
/// was Ready.
async fn newcomers(report: &mut Report, sandbox: &Sandbox) -> Result<()> {
    report.progress("new NLBs, at the default rate");
    let calls = &sandbox.aws.calls;
    let start = calls.now();
    let _operator = Operator::start(sandbox, NO_SWEEP, AwsRate::Default).await?;
    calls.until_read(NLBS, start).await?;
    let start = calls.until_silent(SILENCE).await?;

    sandbox.set_policy(3).await?;
    let mut waits = Vec::new();
    for (earlier, arrival) in ARRIVALS.into_iter().enumerate() {
        calls.until(start + arrival).await?;
        // Skip this NLB if the tag change is already over. That happens if the previous new NLB had
        // to wait until the end of the change.
        if sandbox.observer.count(Stage::Ready(3)) < NLBS + earlier {
            waits.push(until_ready(sandbox, NLBS + earlier, 3).await?);
        }
    }
    let counts = Vec::from_iter(waits.iter().map(Range::len));
    let worst = counts.iter().max().map_or(f64::NAN, |&it| it as f64);
    report.add(
        "AWS calls until a new NLB is Ready, during a tag change",
        worst,
        &format!("(the worst of {counts:?})"),
        Some(40.0),
    );
    Ok(())
}

/// Adds an NLB. Returns the AWS calls made from just before its Service gets an address until its
/// IngressController is Ready.
async fn until_ready(sandbox: &Sandbox, n: usize, revision: u32) -> Result<Range<usize>> {
    let (Sandbox { aws, observer, .. }, name) = (sandbox, format!("r{n}"));
    create(sandbox, n).await?;
    observer.until_one(&name, Stage::Declared(revision)).await?;
    let service = sandbox.services.get(&format!("{name}-lb")).await?;
    let start = aws.calls.now();
    cloud::provision(sandbox, &service).await?;
    observer.until_one(&name, Stage::Ready(revision)).await?;
    Ok(start..aws.calls.now())
}
