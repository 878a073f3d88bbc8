//! What the two long-running commands, `run` and `nodes`, have in common: logging, health probes,
//! leader election and a clean shutdown.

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

/// The flags and the lifecycle of a long-running command.
#[derive(clap::Args)]
pub struct Daemon {
    /// Serve /metrics, /healthz and /readyz on this address; omit the host to listen on all IPv4
    /// and IPv6 addresses
    #[arg(long, env = "LBSTEWARD_METRICS_ADDR", value_name = "[HOST]:PORT")]
    metrics_addr: Option<ListenAddress>,

    /// Elect a leader with a Lease, so that several replicas can run and only the leader writes
    #[arg(long, env = "LBSTEWARD_LEADER_ELECT")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    leader_elect: bool,

    /// The namespace of the leader election Lease [default: the namespace of the pod or of the
    /// kubeconfig context]
    #[arg(long, env = "LBSTEWARD_LEASE_NAMESPACE", value_name = "NAMESPACE")]
    lease_namespace: Option<String>,

    /// How long a standby replica waits before it takes over from a leader that has stopped
    /// renewing the Lease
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

    // Set by `lead` if leader election is on, so that `run` can release the Lease at shutdown.
    #[arg(skip)]
    election: OnceLock<Election>,
}

impl Daemon {
    /// Runs `operate` until it ends or the process receives SIGTERM or SIGINT. Unless `operate`
    /// failed, the Lease is then released.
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

    /// Runs `work` while this replica is the leader, or at once if leader election is off. The
    /// replica reports ready before the election, because a standby also counts as ready. `lease`
    /// is the name of the Lease.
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

/// Makes a panic in any task end the process. Otherwise only that task would end, and the probes
/// would keep passing while a cache no longer updates.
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

    /// The test runs itself again in a child process, and checks the exit code of the child.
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
        assert_eq!(
            output.status.code(),
            Some(PANICKED),
            "a panic in a task must end the child process"
        );
    }
}
