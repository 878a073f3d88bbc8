//! Measures the CPU time that the operator spends on one edit of an object. Each edit changes a
//! count in a policy's status, and the next edit waits until the status is up to date.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;
use tokio::time::sleep;

use super::division::{NAMESPACES, OBJECTS, REVIEWED, TICKET, namespace};
use crate::{operator::Operator, sandbox::Sandbox};

/// How many times an edit is made and then undone. Each pair counts as two edits.
const PAIRS: usize = 8;
/// How long to measure the idle operator. This is about the interval at which the operator checks
/// for missing CRDs.
const IDLE_TIME: Duration = Duration::from_secs(10);
const ALL: usize = NAMESPACES * OBJECTS;

/// What the benchmark edits.
#[derive(Clone, Copy)]
pub enum Edit {
    Ingress,
    Namespace,
    PolicyStatus,
}

impl Edit {
    pub const ALL: [(Self, &str); 3] = [
        (Self::Ingress, "a grouped Ingress"),
        (Self::Namespace, "a Namespace"),
        (Self::PolicyStatus, "a policy's status"),
    ];

    /// Returns the operator's mean CPU time for this edit, in milliseconds. `idle` is the fraction
    /// of a core that the idle operator uses, and is subtracted.
    pub async fn cpu(self, sandbox: &Sandbox, operator: &Operator, idle: f64) -> Result<f64> {
        let (before, start) = (operator.cpu()?, Instant::now());
        for n in 0..PAIRS {
            self.make(sandbox, &namespace(0, n), false).await?;
            self.make(sandbox, &namespace(0, n), true).await?;
        }
        let spent = (operator.cpu()? - before).as_secs_f64() - idle * start.elapsed().as_secs_f64();
        Ok(spent * 1000.0 / (2 * PAIRS) as f64)
    }

    async fn make(self, sandbox: &Sandbox, namespace: &str, undoes: bool) -> Result<()> {
        let lost = usize::from(!undoes);
        let tickets =
            |lost| sandbox.until_counted("TagPolicy", "d0-tickets", ALL, NAMESPACES + lost);
        match self {
            Self::Ingress => {
                let api = sandbox.api("networking.k8s.io", "Ingress", Some(namespace));
                let patch =
                    json!({"metadata": {"annotations": {TICKET: undoes.then_some("OPS-1")}}});
                sandbox.patch(&api, "web0-0", &patch).await?;
                tickets(lost).await
            }
            Self::Namespace => {
                let api = sandbox.api("", "Namespace", None);
                let patch = json!({"metadata": {"labels": {REVIEWED: undoes.to_string()}}});
                sandbox.patch(&api, namespace, &patch).await?;
                (sandbox.until_counted("ExposurePolicy", "d0-ports", ALL - lost * OBJECTS, 0)).await
            }
            Self::PolicyStatus => {
                let api = sandbox.api("lbsteward.io", "TagPolicy", None);
                let patch = json!({"status": {"matched": 0}});
                sandbox.patch(&api, "d0-tickets", &patch).await?;
                tickets(0).await
            }
        }
    }
}

/// Returns the fraction of a core that the operator uses while nothing changes.
pub async fn idle_cpu(operator: &Operator) -> Result<f64> {
    let before = operator.cpu()?;
    sleep(IDLE_TIME).await;
    Ok((operator.cpu()? - before).div_duration_f64(IDLE_TIME))
}
