//! The names of the account's load balancers, for finding those that no address leads to.
//!
//! One unknown name fails a whole call, so asking by name for load balancers that seldom exist would take two calls
//! for each. A listing takes one call for 400.

use std::{collections::BTreeSet, time::Duration};

use lbsteward_core::cloud::Failure;
use tokio::{
    sync::{MappedMutexGuard, Mutex, MutexGuard},
    time::Instant,
};

use super::identity::Hint;

/// Holds the last listing, and the time at which it ended.
#[derive(Default)]
pub struct Directory(Mutex<Option<(BTreeSet<Hint>, Instant)>>);

impl Directory {
    /// Returns the names, from `list` if the last listing is older than `max_age`. Callers that come meanwhile wait
    /// for that listing.
    pub async fn names(
        &self,
        max_age: Duration,
        list: impl Future<Output = Result<Vec<Hint>, Failure>>,
    ) -> Result<MappedMutexGuard<'_, BTreeSet<Hint>>, Failure> {
        let mut last = self.0.lock().await;
        let listing = match last.take().filter(|(_, at)| at.elapsed() < max_age) {
            Some(listing) => listing,
            None => (BTreeSet::from_iter(list.await?), Instant::now()),
        };
        Ok(MutexGuard::map(last, |it| &mut it.insert(listing).0))
    }
}
