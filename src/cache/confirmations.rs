//! Batches the checks that the caches are up to date.
//!
//! Before lbsteward creates an object, it compares its caches with the API server (see
//! `freshness.rs`). Reconciles that ask at the same time wait here and share one comparison.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

/// The pause after each comparison. A comparison takes several LIST requests, and the pause lets a
/// burst of creations share a few comparisons.
const PAUSE: Duration = Duration::from_millis(100);

/// Why the cached data behind a planned write could not be confirmed as current. The write must not
/// be made.
#[derive(Debug, Clone, thiserror::Error)]
pub enum FreshnessError {
    /// The caches have changed since the write was planned.
    #[error("a policy, a namespace or the global tags have just changed")]
    Superseded,
    /// The cache of this resource differs from the API server.
    #[error(
        "lbsteward's cache of {0} is behind the API server; it tries again once its watch has caught up"
    )]
    Behind(String),
    /// The API server did not return the objects to compare the cache with.
    #[error("cannot list {plural}: {cause}")]
    Unreadable { plural: String, cause: String },
}

/// The result of comparing the caches with the API server.
pub type Confirmation = Result<(), FreshnessError>;

/// The callers that wait for the next comparison.
#[derive(Default)]
pub struct Confirmations {
    waiting: Mutex<Vec<oneshot::Sender<Confirmation>>>,
    asked: Notify,
}

impl Confirmations {
    /// Waits for a comparison that begins after this call, and returns its result.
    pub async fn next_round(&self) -> Confirmation {
        let (sender, answer) = oneshot::channel();
        self.waiting.lock().push(sender);
        self.asked.notify_one();
        answer.await.unwrap_or(Err(FreshnessError::Superseded))
    }

    /// Runs forever. Whenever callers are waiting, runs `compare` once and sends the result to each
    /// of them.
    pub async fn answer<F: Future<Output = Confirmation>>(&self, compare: impl Fn() -> F) {
        loop {
            self.asked.notified().await;
            let waiting = std::mem::take(&mut *self.waiting.lock());
            if waiting.is_empty() {
                continue;
            }
            let confirmation = compare().await;
            for sender in waiting {
                let _ = sender.send(confirmation.clone());
            }
            tokio::time::sleep(PAUSE).await;
        }
    }
}
