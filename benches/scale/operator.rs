//! The operator's process, and what it says of itself.

use std::{
    process::{Child, Command},
    time::Duration,
};

use anyhow::{Context, Result};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::{sleep, timeout},
};

use crate::{
    port::Port,
    sandbox::{PATIENCE, Sandbox, sample_value},
};

pub struct Operator {
    child: Child,
    port: Port,
}

impl Operator {
    pub async fn start(sandbox: &Sandbox, drift_interval: &str) -> Result<Self> {
        let port = Port::reserve();
        let child = Command::new(env!("CARGO_BIN_EXE_lbsteward"))
            .args([
                "run",
                "--platform=aws",
                "--aws-rate=1000",
                "--log-level=error",
            ])
            .args([
                "--drift-interval",
                drift_interval,
                "--metrics-addr",
                &port.address().to_string(),
            ])
            .env_clear()
            .env("KUBECONFIG", &sandbox.endpoints.kubeconfig)
            .env("AWS_ENDPOINT_URL", &sandbox.endpoints.aws_endpoint)
            .env("AWS_REGION", &sandbox.endpoints.region)
            .envs([
                ("AWS_ACCESS_KEY_ID", "testing"),
                ("AWS_SECRET_ACCESS_KEY", "testing"),
            ])
            .envs([
                ("AWS_EC2_METADATA_DISABLED", "true"),
                ("HOME", "/nonexistent"),
            ])
            .spawn()?;
        let operator = Self { child, port };
        operator
            .wait_for(|metrics| metrics.contains("lbsteward_leader 1"))
            .await?;
        Ok(operator)
    }

    /// The most resident memory that it has had.
    pub fn peak_mib(&self) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))
            .context("VmHWM")?;
        Ok(peak.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
    }

    /// Calls of the actions that match `pattern`.
    pub async fn aws_calls(&self, pattern: &str) -> Result<f64> {
        let calls = regex::Regex::new(&format!("^lbsteward_aws_calls_total.*({pattern})"))?;
        Ok(self
            .metrics()
            .await?
            .lines()
            .filter(|line| calls.is_match(line))
            .map(sample_value)
            .sum())
    }

    pub async fn wait_until_verified_since(&self, second: i64, count: usize) -> Result<()> {
        self.wait_for(|metrics| {
            let times = metrics
                .lines()
                .filter(|line| line.starts_with("lbsteward_last_verification"));
            times
                .filter(|line| sample_value(line) > second as f64)
                .count()
                == count
        })
        .await
    }

    async fn wait_for(&self, accept: impl Fn(&str) -> bool) -> Result<()> {
        let poll = async {
            while !self.metrics().await.is_ok_and(|metrics| accept(&metrics)) {
                sleep(Duration::from_millis(500)).await;
            }
        };
        Ok(timeout(PATIENCE, poll).await?)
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
