//! Measures time, CPU, memory and API calls for many IngressControllers with Classic load
//! balancers. Times are compared with the "floor": the time that a bare Kubernetes client needs to
//! make the same writes.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use crate::{
    cloud,
    observer::Stage,
    operator::{AwsRate, NO_SWEEP, Operator},
    report::{RUNS, Report},
    sandbox::Sandbox,
    timing::{self, Sample, Timings},
};

const UNRELATED_SERVICES: usize = 10_000;
const SWEEPS: usize = 3;

/// The operator's CPU time per Kubernetes write, in milliseconds.
#[derive(Clone, Copy)]
pub struct Cost {
    size: usize,
    /// Measured before any Service has a load balancer.
    without_cloud: f64,
    /// Measured while the operator verifies and retags the load balancers.
    with_cloud: f64,
}

/// The operator's CPU time and number of Kubernetes writes so far.
#[derive(Clone, Copy)]
struct Totals {
    cpu: Duration,
    writes: f64,
}

impl Totals {
    async fn read(sandbox: &Sandbox, operator: &Operator) -> Result<Self> {
        Ok(Self {
            cpu: operator.cpu()?,
            writes: sandbox.operator_writes().await?,
        })
    }

    fn cost_since(self, before: Self) -> f64 {
        (self.cpu - before.cpu).as_secs_f64() * 1000.0 / (self.writes - before.writes)
    }
}

/// Runs the benchmark with `size` IngressControllers. `baseline` is the cost at another size, for
/// comparison.
pub async fn measure(size: usize, baseline: Option<Cost>) -> Result<(Report, Cost)> {
    let mut report = Report::new(format!("{size} IngressControllers"));
    report.progress("the operator");
    let sandbox = Sandbox::start().await?;
    sandbox.set_policy(1).await?;
    let operator = Operator::start(&sandbox, NO_SWEEP, AwsRate::Unlimited).await?;
    let idle = operator.peak_mib()?;

    let start = Totals::read(&sandbox, &operator).await?;
    let converge = timing::converge(&sandbox, size).await?;
    let creation_writes = sandbox.operator_writes().await? - start.writes;
    let policy_change = timing::change_policy(&sandbox, size).await?;
    let without_cloud = Totals::read(&sandbox, &operator).await?.cost_since(start);
    let measured = Timings {
        converge,
        policy_change,
        recreate: timing::recreate(&sandbox, size, async |_| Ok(())).await?,
    };
    let sample = Sample::take(&sandbox).await?;

    let with_cloud = with_cloud(&mut report, &sandbox, &operator, size, creation_writes).await?;
    let loaded = operator.peak_mib_after_a_scrape().await?;
    drop(operator);
    let restarted = at_rest(&mut report, &sandbox, size).await?;
    drop(sandbox);

    let most_memory = match size {
        1_000 => Some(50.0),
        10_000 => Some(150.0),
        _ => None,
    };
    for (when, peak, most) in [
        ("idle", idle, Some(25.0)),
        ("from creation to the tag change", loaded, most_memory),
        (
            "restarted beside 10,000 other Services",
            restarted,
            most_memory,
        ),
    ] {
        report.add(&format!("peak memory, {when}"), peak, "MiB", most);
    }

    report_times(&mut report, size, measured, &sample).await?;
    let cost = Cost {
        size,
        without_cloud,
        with_cloud,
    };
    report_cost(&mut report, cost, baseline);
    report.progress("done");
    Ok((report, cost))
}

/// Builds the load balancers and then changes a tag. Returns the operator's CPU time per Kubernetes
/// write, in milliseconds.
async fn with_cloud(
    report: &mut Report,
    sandbox: &Sandbox,
    operator: &Operator,
    size: usize,
    creation_writes: f64,
) -> Result<f64> {
    let (calls, each) = (&sandbox.aws.calls, |count| count / size as f64);
    report.progress("load balancers appear");
    let start = Totals::read(sandbox, operator).await?;
    cloud::provision_all(sandbox).await?;
    sandbox.observer.until_all(size, Stage::Ready(2)).await?;
    let to_ready = creation_writes + sandbox.operator_writes().await? - start.writes;
    let verified = calls.now();

    report.progress("a tag change");
    sandbox.set_policy(3).await?;
    sandbox.observer.until_all(size, Stage::Ready(3)).await?;
    sandbox.aws.ensure_all_have(3)?;
    for (what, count) in [
        ("Kubernetes writes from creation to Ready", to_ready),
        ("AWS calls to verify a new load balancer", verified as f64),
        (
            "AWS calls for one tag change",
            (calls.now() - verified) as f64,
        ),
    ] {
        report.add(&format!("{what}, each"), each(count), "", None);
    }
    Ok(Totals::read(sandbox, operator).await?.cost_since(start))
}

/// Adds unrelated Services, restarts the operator and measures its sweeps (the periodic re-reading
/// of every load balancer). Returns the restarted operator's peak memory in MiB.
async fn at_rest(report: &mut Report, sandbox: &Sandbox, size: usize) -> Result<f64> {
    report.progress("other Services");
    timing::for_each(UNRELATED_SERVICES, async |n| {
        let service =
            json!({"metadata": {"name": format!("other-{n}")}, "spec": {"clusterIP": "None"}});
        sandbox.create(&sandbox.services, &service).await
    })
    .await?;

    report.progress("a restart, and sweeps");
    let calls = &sandbox.aws.calls;
    let (writes, start) = (sandbox.operator_writes().await?, calls.now());
    // Long enough for one sweep to end before the next is due.
    let interval = Duration::from_millis(2000 + size as u64 / 2);
    let operator = Operator::start(sandbox, interval, AwsRate::Unlimited).await?;
    let sweeps = calls.sweeps(SWEEPS, interval, size, start).await?;
    let each = sweeps.len() as f64 / (SWEEPS * size) as f64;
    report.add("AWS calls for one sweep, each", each, "", Some(0.15));
    let writes =
        sandbox.operator_writes().await? - writes + calls.writes(start..calls.now()) as f64;
    let what = "writes after a restart and over three sweeps";
    report.add(what, writes, "", Some(0.0));
    operator.peak_mib_after_a_scrape().await
}

/// Reports the operator's times relative to the bare client's. `first` holds the times of the
/// operator's first run. The bare client and the operator then alternate, each on a fresh API
/// server.
async fn report_times(
    report: &mut Report,
    size: usize,
    first: Timings,
    sample: &Sample,
) -> Result<()> {
    let (mut first, mut runs) = (Some(first), Vec::new());
    for _ in 0..RUNS {
        let measured = match first.take() {
            Some(first) => first,
            None => time_operator(size).await?,
        };
        let floor = Timings::of_bare_client(&Sandbox::start().await?, size, sample).await?;
        report.progress(&format!(
            "the operator took {measured:.2?}, and the floor {floor:.2?}"
        ));
        runs.push((measured, floor));
    }
    let mut add = |step: &str, of: fn(&Timings) -> Duration, most| {
        let seconds = |it| of(it).as_secs_f64();
        let runs = Vec::from_iter(
            runs.iter()
                .map(|(measured, floor)| (seconds(measured), seconds(floor))),
        );
        report.add_ratio(&format!("{step}, against the floor"), &runs, "s", most);
    };
    let most = (size == 10_000).then_some(1.2);
    add("converge", |it| it.converge, most);
    add("one policy change", |it| it.policy_change, most);
    add("recreate a Service", |it| it.recreate, None);
    Ok(())
}

async fn time_operator(size: usize) -> Result<Timings> {
    let sandbox = Sandbox::start().await?;
    sandbox.set_policy(1).await?;
    let _operator = Operator::start(&sandbox, NO_SWEEP, AwsRate::Unlimited).await?;
    Ok(Timings {
        converge: timing::converge(&sandbox, size).await?,
        policy_change: timing::change_policy(&sandbox, size).await?,
        recreate: timing::recreate(&sandbox, size, async |_| Ok(())).await?,
    })
}

fn report_cost(report: &mut Report, cost: Cost, baseline: Option<Cost>) {
    let mut add = |steps: &str, of: fn(Cost) -> f64| {
        let what = format!("CPU for each write, {steps}");
        report.add(&what, of(cost), "ms", None);
        if let Some(baseline) = baseline {
            let most = ((baseline.size, cost.size) == (1_000, 10_000)).then_some(1.3);
            let times = format!("times that at {}", baseline.size);
            report.add(&what, of(cost) / of(baseline), &times, most);
        }
    };
    add("converge and policy change", |it| it.without_cloud);
    add("verification and tag change", |it| it.with_cloud);
}
