//! Sets up logging to stderr, as text or JSON, and defines the logging flags.

use std::{
    fmt,
    io::{self, IsTerminal, Write},
};

use clap::{Args, ValueEnum};
use lbsteward_core::text::{escape_invisible, escape_invisible_json};
use tracing::field::Field;
use tracing_subscriber::{
    EnvFilter,
    field::MakeExt,
    fmt::format::{Writer, debug_fn},
};

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

// The flags that configure logging.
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
        // Log only lbsteward's own lines. Libraries repeat the same errors at length, and may log
        // credentials.
        let filter = EnvFilter::new(format!("lbsteward={}", self.log_level));
        let logs = tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_target(false);
        match self.log_format {
            LogFormat::Text => logs
                .fmt_fields(debug_fn(write_field).delimited(" "))
                .with_ansi(io::stderr().is_terminal())
                .with_writer(io::stderr)
                .init(),
            LogFormat::Json => logs
                .json()
                .flatten_event(true)
                .with_current_span(false)
                .with_span_list(false)
                .with_writer(|| JsonLines)
                .init(),
        }
    }
}

/// Writes one field of a text log line. Control characters are escaped, so that a value can neither
/// start a new line nor send escape sequences to a terminal.
fn write_field(line: &mut Writer, field: &Field, value: &dyn fmt::Debug) -> fmt::Result {
    let value = escape_invisible(&format!("{value:?}"));
    match field.name() {
        "message" => write!(line, "{value}"),
        name => write!(line, "{name}={value}"),
    }
}

/// Takes whole lines of JSON, and writes them to stderr with invisible characters escaped.
struct JsonLines;

impl Write for JsonLines {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(escape_invisible_json(&String::from_utf8_lossy(line)).as_bytes())?;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}
