//! Prometheus metrics, health probes and logging.

mod exceptions;
mod health;
mod logging;
mod metrics;

pub use health::Health;
pub use logging::Logging;
pub use metrics::Metrics;
