//! The operator's process, and what Linux says of it.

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

/// A drift interval that outlasts the benchmark.
pub const NO_SWEEP: Duration = Duration::from_hours(24);
/// The unit of the times in /proc.
const TICK: Duration = Duration::from_millis(10);

/// Of AWS calls.
pub enum Pace {
    Default,
    Unlimited,
}

pub struct Operator {
    child: Child,
    port: Port,
}

impl Operator {
    pub async fn start(sandbox: &Sandbox, drift_interval: Duration, pace: Pace) -> Result<Self> {
        let port = Port::reserve();
        let child = binary::isolated(binary::path())
            .args(["run", "--platform=aws", "--log-level=error"])
            .arg(format!("--drift-interval={}ms", drift_interval.as_millis()))
            .arg(format!("--metrics-addr={}", port.address()))
            .args(matches!(pace, Pace::Unlimited).then_some("--aws-rate=100000"))
            .env("KUBECONFIG", &sandbox.kubeconfig)
            .env("AWS_ENDPOINT_URL", &sandbox.aws.endpoint)
            .env("AWS_REGION", REGION)
            .spawn()
            .with_context(|| format!("cannot run {}", binary::path().display()))?;
        let (mut operator, start) = (Self { child, port }, Instant::now());
        while !(operator.metrics().await).is_ok_and(|it| it.contains("lbsteward_leader 1")) {
            let is_starting = operator.child.try_wait()?.is_none() && start.elapsed() < PATIENCE;
            ensure!(is_starting, "the operator did not start");
            sleep(Duration::from_millis(200)).await;
        }
        Ok(operator)
    }

    /// The most resident memory that it has had.
    pub fn peak_mib(&self) -> Result<f64> {
        let status = self.proc_file("status")?;
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))
            .context("VmHWM")?;
        Ok(peak.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
    }

    /// The metrics grow with the objects, and a real operator is asked for them.
    pub async fn peak_mib_after_a_scrape(&self) -> Result<f64> {
        self.metrics().await?;
        self.peak_mib()
    }

    /// User and system time, of all its threads.
    pub fn cpu(&self) -> Result<Duration> {
        let stat = self.proc_file("stat")?;
        let (_, after_name) = stat.rsplit_once(") ").context("a process name")?;
        let ticks = after_name
            .split(' ')
            .skip(11)
            .take(2)
            .map(str::parse::<u32>);
        Ok(TICK * ticks.sum::<Result<u32, _>>()?)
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
