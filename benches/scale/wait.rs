//! Waits for a watched value to meet a condition. The wait fails only if the value stops changing.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::{sync::watch::Receiver, time::timeout};

/// How long the benchmark waits without progress before it fails.
pub const PATIENCE: Duration = Duration::from_mins(3);

/// Waits until `holds` returns true. `holds` is called on every change, so it has to be cheap.
pub async fn until<T>(
    mut state: Receiver<T>,
    what: &str,
    mut holds: impl FnMut(&T) -> bool,
) -> Result<()> {
    while !holds(&state.borrow_and_update()) {
        let change = timeout(PATIENCE, state.changed()).await;
        change.with_context(|| format!("nothing moves while waiting for {what}"))??;
    }
    Ok(())
}
