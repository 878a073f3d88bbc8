//! Runs the operator as a child process, and reads its CPU time and peak memory from `/proc`.

use std::{
    process::Child,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::sleep,
};

use crate::{aws::REGION, binary, port::Port, sandbox::Sandbox, wait::PATIENCE};

/// A drift interval longer than the benchmark, so that no periodic sweep runs.
pub const NO_SWEEP: Duration = Duration::from_hours(24);
/// The operator counts as idle if it uses less CPU time than this in one second.
const AT_REST: Duration = Duration::from_millis(20);

/// The operator's rate limit for AWS calls.
pub enum AwsRate {
    Default,
    Unlimited,
}

/// A running `lbsteward run` process. Dropping it kills the process.
pub struct Operator {
    child: Child,
    port: Port,
    webhook: Option<Port>,
}

impl Operator {
    pub async fn start(sandbox: &Sandbox, drift_interval: Duration, rate: AwsRate) -> Result<Self> {
        Self::spawn(sandbox, drift_interval, rate, None).await
    }

    /// Starts the operator with its webhook. The webhook reuses the API server's certificate, which
    /// is valid for loopback addresses.
    pub async fn with_webhook(
        sandbox: &Sandbox,
        drift_interval: Duration,
        rate: AwsRate,
    ) -> Result<Self> {
        std::fs::copy(sandbox.file("apiserver.crt"), sandbox.file("tls.crt"))?;
        std::fs::copy(sandbox.file("apiserver.key"), sandbox.file("tls.key"))?;
        Self::spawn(sandbox, drift_interval, rate, Some(Port::reserve())).await
    }

    async fn spawn(
        sandbox: &Sandbox,
        drift_interval: Duration,
        rate: AwsRate,
        webhook: Option<Port>,
    ) -> Result<Self> {
        let port = Port::reserve();
        let child = binary::isolated(binary::path())
            .args(["run", "--platform=aws", "--log-level=error"])
            .arg(format!("--drift-interval={}ms", drift_interval.as_millis()))
            .arg(format!("--metrics-addr={}", port.address()))
            .args(matches!(rate, AwsRate::Unlimited).then_some("--aws-rate=100000"))
            .args(
                webhook
                    .iter()
                    .map(|it| format!("--webhook-addr={}", it.address())),
            )
            .env("LBSTEWARD_WEBHOOK_CERT_DIR", sandbox.file(""))
            .env("KUBECONFIG", &sandbox.kubeconfig)
            .env("AWS_ENDPOINT_URL", &sandbox.aws.endpoint)
            .env("AWS_REGION", REGION)
            .spawn()
            .with_context(|| format!("cannot run {}", binary::path().display()))?;
        let (mut operator, start) = (
            Self {
                child,
                port,
                webhook,
            },
            Instant::now(),
        );
        while !(operator.metrics().await).is_ok_and(|it| it.contains("lbsteward_leader 1")) {
            let is_starting = operator.child.try_wait()?.is_none() && start.elapsed() < PATIENCE;
            ensure!(is_starting, "the operator did not start");
            sleep(Duration::from_millis(200)).await;
        }
        Ok(operator)
    }

    /// Returns the operator's peak resident memory in MiB.
    pub fn peak_mib(&self) -> Result<f64> {
        let status = self.proc_file("status")?;
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))
            .context("VmHWM")?;
        Ok(peak.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
    }

    /// Scrapes the metrics and then returns the peak memory. A production operator is scraped too,
    /// and the response grows with the number of objects.
    pub async fn peak_mib_after_a_scrape(&self) -> Result<f64> {
        self.metrics().await?;
        self.peak_mib()
    }

    /// Returns the total CPU time of the operator's live threads. Threads that have exited are not
    /// counted, but the worker threads live as long as the process.
    pub fn cpu(&self) -> Result<Duration> {
        let mut total = Duration::ZERO;
        // `schedstat` counts nanoseconds, whereas `stat` counts only hundredths of a second.
        for thread in std::fs::read_dir(format!("/proc/{}/task", self.child.id()))? {
            let counters = std::fs::read_to_string(thread?.path().join("schedstat"))?;
            let (on_cpu, _) = counters.split_once(' ').context("three counters")?;
            total += Duration::from_nanos(on_cpu.parse()?);
        }
        Ok(total)
    }

    /// Waits until the operator has been idle for three seconds in a row.
    pub async fn until_at_rest(&self) -> Result<()> {
        let (start, mut quiet_seconds) = (Instant::now(), 0);
        while quiet_seconds < 3 {
            ensure!(
                start.elapsed() < PATIENCE,
                "the operator does not come to rest"
            );
            let before = self.cpu()?;
            sleep(Duration::from_secs(1)).await;
            let is_quiet = self.cpu()?.saturating_sub(before) < AT_REST;
            quiet_seconds = if is_quiet { quiet_seconds + 1 } else { 0 };
        }
        Ok(())
    }

    pub fn webhook_url(&self) -> String {
        let port = self
            .webhook
            .as_ref()
            .expect("it was started with a webhook");
        format!("https://{}/", port.address())
    }

    fn proc_file(&self, name: &str) -> std::io::Result<String> {
        std::fs::read_to_string(format!("/proc/{}/{name}", self.child.id()))
    }

    async fn metrics(&self) -> Result<String> {
        let (mut connection, mut answer) = (
            TcpStream::connect(self.port.address()).await?,
            String::new(),
        );
        connection
            .write_all(b"GET /metrics HTTP/1.0\r\n\r\n")
            .await?;
        connection.read_to_string(&mut answer).await?;
        Ok(answer)
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
