//! Logs, and the flags that shape them.

use std::io::IsTerminal;

use clap::{Args, ValueEnum};
use tracing_subscriber::EnvFilter;

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Args)]
pub struct Logging {
    /// How to write logs to stderr
    #[arg(long, env = "LBSTEWARD_LOG_FORMAT", value_enum, default_value = "text")]
    log_format: LogFormat,

    /// The least severe messages to log
    #[arg(long, env = "LBSTEWARD_LOG_LEVEL", default_value = "info")]
    #[arg(value_parser = ["error", "warn", "info", "debug"])]
    log_level: String,
}

impl Logging {
    pub fn start(&self) {
        // Only our own lines: libraries repeat our errors at length, and may log credentials.
        let filter = EnvFilter::new(format!("lbsteward={}", self.log_level));
        let logs = tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_target(false)
            .with_writer(std::io::stderr);
        match self.log_format {
            LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
            LogFormat::Json => logs
                .json()
                .flatten_event(true)
                .with_current_span(false)
                .with_span_list(false)
                .init(),
        }
    }
}
