//! Collects the items that have changed, so that one task can process them in batches.

use std::{collections::HashSet, hash::Hash};

use parking_lot::Mutex;
use tokio::sync::Notify;

/// A set of changed items. Any task can add to the set, and one task takes from it.
///
/// The set starts as [`DueItems::Everything`], and stores no individual items until the first
/// `take`. So the set does not grow on a standby replica, which never calls `take`.
pub struct DueSet<T> {
    due: Mutex<DueItems<T>>,
    added: Notify,
}

/// The items that need to be processed.
pub enum DueItems<T> {
    Everything,
    Only(HashSet<T>),
}

impl<T> Default for DueSet<T> {
    fn default() -> Self {
        Self {
            due: Mutex::new(DueItems::Everything),
            added: Notify::new(),
        }
    }
}

impl<T: Eq + Hash> DueSet<T> {
    pub fn add(&self, item: T) {
        if let DueItems::Only(items) = &mut *self.due.lock() {
            items.insert(item);
        }
        self.added.notify_one();
    }

    pub fn add_everything(&self) {
        *self.due.lock() = DueItems::Everything;
        self.added.notify_one();
    }

    /// Returns once something has been added since the last call.
    pub async fn wait(&self) {
        self.added.notified().await;
    }

    /// Returns the items that are due, and leaves the set empty.
    pub fn take(&self) -> DueItems<T> {
        std::mem::replace(&mut *self.due.lock(), DueItems::Only(HashSet::new()))
    }
}
