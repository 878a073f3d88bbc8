//! Compares the operator's cost on a large cluster with its cost on a cluster a tenth the size. The
//! large cluster has ten divisions (sets of 50 namespaces, see `division.rs`), and the small
//! cluster has one. Both run at the same time, and the measurements alternate between them.

use anyhow::Result;
use serde_json::json;

use super::{
    division::{self, NAMESPACES, OBJECTS},
    edits::{Edit, idle_cpu},
    patterns, webhook,
};
use crate::{
    cloud,
    operator::{AwsRate, NO_SWEEP, Operator},
    report::{RUNS, Report},
    sandbox::Sandbox,
};

const DIVISIONS: usize = 10;

/// A populated cluster with an operator that has finished its initial work.
struct Estate {
    operator: Operator,
    sandbox: Sandbox,
    /// The peak memory of the operator's first run, before the restart, in MiB.
    first_peak: f64,
}

pub async fn measure() -> Result<Report> {
    let mut report = Report::new("5,000 Ingresses, against a tenth".to_owned());
    report.progress("patterns");
    patterns::measure(&mut report).await?;
    report.progress("a tenth of the estate");
    let small = Estate::build(1).await?;
    report.progress("the estate");
    let large = Estate::build(DIVISIONS).await?;

    report.progress("edits");
    let (small_idle, large_idle) =
        tokio::try_join!(idle_cpu(&small.operator), idle_cpu(&large.operator))?;
    for (edit, object) in Edit::ALL {
        let mut runs = Vec::new();
        for _ in 0..RUNS {
            runs.push((
                edit.cpu(&large.sandbox, &large.operator, large_idle)
                    .await?,
                edit.cpu(&small.sandbox, &small.operator, small_idle)
                    .await?,
            ));
        }
        report.add_ratio(
            &format!("CPU for an edit of {object}"),
            &runs,
            "ms",
            Some(1.5),
        );
    }
    let mut runs = Vec::new();
    for _ in 0..RUNS {
        runs.push((
            webhook::time(&large.sandbox, &large.operator).await?,
            webhook::time(&small.sandbox, &small.operator).await?,
        ));
    }
    report.add_ratio(
        "the webhook's time for a grouped Ingress",
        &runs,
        "ms",
        Some(1.5),
    );
    report.add("CPU at rest", large_idle * 1000.0, "ms a second", None);
    let restarted = large.operator.peak_mib_after_a_scrape().await?;
    report.add(
        "peak memory, first start",
        large.first_peak,
        "MiB",
        Some(150.0),
    );
    report.add("peak memory, restarted", restarted, "MiB", Some(150.0));
    report.progress("done");
    Ok(report)
}

impl Estate {
    async fn build(divisions: usize) -> Result<Self> {
        let sandbox = Sandbox::start().await?;
        sandbox.create_alb_class().await?;
        for division in 0..divisions {
            division::build(&sandbox, division).await?;
        }
        cloud::provision_all(&sandbox).await?;
        let first = settled_operator(&sandbox, divisions).await?;
        let first_peak = first.peak_mib_after_a_scrape().await?;
        drop(first);
        Ok(Self {
            operator: settled_operator(&sandbox, divisions).await?,
            sandbox,
            first_peak,
        })
    }
}

/// Starts an operator. Returns once every policy's status counts all its objects, and the operator
/// is idle.
async fn settled_operator(sandbox: &Sandbox, divisions: usize) -> Result<Operator> {
    let policies = Vec::from_iter((0..divisions).flat_map(division::policies));
    for (kind, name, ..) in &policies {
        let api = sandbox.api("lbsteward.io", kind, None);
        sandbox.patch(&api, name, &json!({"status": null})).await?;
    }
    let operator = Operator::with_webhook(sandbox, NO_SWEEP, AwsRate::Unlimited).await?;
    for (kind, name, _, violations) in &policies {
        let (matched, others) = (NAMESPACES * OBJECTS, NAMESPACES * violations);
        sandbox.until_counted(kind, name, matched, others).await?;
    }
    operator.until_at_rest().await?;
    Ok(operator)
}
