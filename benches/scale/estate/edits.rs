//! The operator's CPU for one edit. Each edit changes a policy's count, and the next one waits until the status shows it.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;
use tokio::time::sleep;

use super::division::{NAMESPACES, OBJECTS, REVIEWED, TICKET, namespace};
use crate::{operator::Operator, sandbox::Sandbox};

/// Each is done and then undone, which makes two edits.
const PAIRS: usize = 8;
/// The operator looks for missing CRDs about this often.
const IDLE_TIME: Duration = Duration::from_secs(10);
const ALL: usize = NAMESPACES * OBJECTS;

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

    /// Returns milliseconds. `idle` is the share of a core that the operator takes at rest, which is subtracted.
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

/// Returns the share of a core that the operator takes while nothing happens.
pub async fn idle_cpu(operator: &Operator) -> Result<f64> {
    let before = operator.cpu()?;
    sleep(IDLE_TIME).await;
    Ok((operator.cpu()? - before).div_duration_f64(IDLE_TIME))
}
