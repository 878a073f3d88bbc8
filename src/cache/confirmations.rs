//! The creations that wait for the caches to be compared with the API server.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

/// A round takes the API server several lists. With this pause after each, a burst of creations shares a few rounds.
const PAUSE: Duration = Duration::from_millis(100);

/// Why a plan must not create anything.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Unconfirmed {
    #[error("a policy, a namespace or the global tags have just changed")]
    Superseded,
    #[error(
        "lbsteward's cache of {0} is behind the API server; it tries again once its watch has caught up"
    )]
    Behind(String),
    #[error("cannot list {plural}: {cause}")]
    Unreadable { plural: String, cause: String },
}

pub type Confirmation = Result<(), Unconfirmed>;

#[derive(Default)]
pub struct Confirmations {
    waiting: Mutex<Vec<oneshot::Sender<Confirmation>>>,
    asked: Notify,
}

impl Confirmations {
    /// The result of a comparison that begins after this call.
    pub async fn next_round(&self) -> Confirmation {
        let (sender, answer) = oneshot::channel();
        self.waiting.lock().push(sender);
        self.asked.notify_one();
        answer.await.unwrap_or(Err(Unconfirmed::Superseded))
    }

    /// Runs `compare` once for all who are waiting, again and again.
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
