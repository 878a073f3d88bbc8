//! What the long-running commands share: logs, probes, leader election and a clean stop.

use std::{process::ExitCode, sync::OnceLock, time::Duration};

use kube::Client;
use tokio::signal::unix::{SignalKind, signal};
use tracing::info;

use super::options;
use crate::{
    kube::lease::Election,
    listen::ListenAddress,
    telemetry::{Health, Logging},
};

/// Rust's own exit code for a panic.
const PANICKED: i32 = 101;

#[derive(clap::Args)]
pub struct Daemon {
    /// Serve /metrics, /healthz and /readyz here; with no host, on every IPv4 and IPv6 address
    #[arg(long, env = "LBSTEWARD_METRICS_ADDR", value_name = "[HOST]:PORT")]
    metrics_addr: Option<ListenAddress>,

    /// Write only while holding a Lease, so that several replicas can run
    #[arg(long, env = "LBSTEWARD_LEADER_ELECT")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    leader_elect: bool,

    /// Where the Lease is [default: the pod's or the kubeconfig's namespace]
    #[arg(long, env = "LBSTEWARD_LEASE_NAMESPACE", value_name = "NAMESPACE")]
    lease_namespace: Option<String>,

    /// How long a standby waits for a leader that has died
    #[arg(
        long,
        env = "LBSTEWARD_LEASE_DURATION",
        default_value = "15s",
        value_name = "DURATION"
    )]
    #[arg(value_parser = options::lease_duration)]
    lease_duration: Duration,

    #[command(flatten)]
    logging: Logging,

    #[arg(skip)]
    election: OnceLock<Election>,
}

impl Daemon {
    /// Runs `operate` until it fails or a signal comes.
    pub async fn run(
        &self,
        operate: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<ExitCode> {
        self.logging.start();
        exit_on_panic();
        let (mut terminate, mut interrupt) = (
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        );
        tokio::select! {
            result = operate => result?,
            _ = terminate.recv() => info!("stopping on SIGTERM"),
            _ = interrupt.recv() => info!("stopping on SIGINT"),
        }
        if let Some(election) = self.election.get() {
            election.resign().await;
        }
        Ok(ExitCode::SUCCESS)
    }

    pub async fn serve_probes(&self) -> anyhow::Result<Health> {
        let health = Health::new();
        if let Some(address) = self.metrics_addr {
            health.serve(address).await?;
        }
        Ok(health)
    }

    /// Reports ready, as a standby is too, and runs `work` while this replica may write.
    pub async fn lead(
        &self,
        client: &Client,
        lease: String,
        health: &Health,
        work: impl Future<Output = ()>,
    ) -> anyhow::Result<()> {
        health.set_ready();
        let work = async {
            health.metrics.leader.set(1);
            work.await;
        };
        if !self.leader_elect {
            work.await;
            return Ok(());
        }
        let namespace = self
            .lease_namespace
            .as_deref()
            .unwrap_or(client.default_namespace());
        let election = || {
            Election::new(
                client.clone(),
                namespace.to_owned(),
                lease,
                self.lease_duration,
            )
        };
        self.election.get_or_init(election).lead(work).await
    }
}

/// A task that panics would otherwise end alone, and leave a frozen cache behind green probes.
fn exit_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(PANICKED);
    }));
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        daemon: Daemon,
    }

    /// It runs itself again as the process that is to end.
    #[tokio::test]
    async fn a_task_that_panics_ends_the_process() {
        const IS_CHILD: &str = "LBSTEWARD_TEST_PANICS";
        if std::env::var_os(IS_CHILD).is_some() {
            let operate = async {
                let _ = tokio::spawn(async { panic!("a watch fails") }).await;
                Ok(())
            };
            Flags::parse_from(["test"])
                .daemon
                .run(operate)
                .await
                .unwrap();
            return;
        }
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        let output = child
            .arg("a_task_that_panics")
            .env(IS_CHILD, "1")
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(PANICKED));
    }
}
