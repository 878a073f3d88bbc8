//! Collects the things that have changed, for one task that deals with them in rounds.

use std::{collections::HashSet, hash::Hash};

use parking_lot::Mutex;
use tokio::sync::Notify;

/// At first everything is due, so the set stays empty on a standby replica, where nobody takes from it.
pub struct DueSet<T> {
    due: Mutex<Due<T>>,
    added: Notify,
}

pub enum Due<T> {
    Everything,
    Only(HashSet<T>),
}

impl<T> Default for DueSet<T> {
    fn default() -> Self {
        Self {
            due: Mutex::new(Due::Everything),
            added: Notify::new(),
        }
    }
}

impl<T: Eq + Hash> DueSet<T> {
    pub fn add(&self, item: T) {
        if let Due::Only(items) = &mut *self.due.lock() {
            items.insert(item);
        }
        self.added.notify_one();
    }

    pub fn add_everything(&self) {
        *self.due.lock() = Due::Everything;
        self.added.notify_one();
    }

    /// Returns once something has been added since the last call.
    pub async fn wait(&self) {
        self.added.notified().await;
    }

    pub fn take(&self) -> Due<T> {
        std::mem::replace(&mut *self.due.lock(), Due::Only(HashSet::new()))
    }
}
