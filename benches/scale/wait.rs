//! Waiting for as long as there is progress.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::{sync::watch::Receiver, time::timeout};

pub const PATIENCE: Duration = Duration::from_mins(3);

/// `holds` is asked at every change, so it has to be cheap.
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
