//! Caches the names of all load balancers in the AWS account and region. The names are used to find
//! load balancers whose address is in no object's status.
//!
//! Most of the names that lbsteward looks for do not exist, and one unknown name makes a whole
//! describe call fail. A failed batch is halved and retried until each unknown name is isolated,
//! which would take about two calls per name. A listing takes one call per 400 load balancers.

use std::{collections::BTreeSet, time::Duration};

use lbsteward_core::cloud::Failure;
use tokio::{
    sync::{MappedMutexGuard, Mutex, MutexGuard},
    time::Instant,
};

use super::identity::NameHint;

/// The latest listing of load balancer names, and the time when it finished.
#[derive(Default)]
pub struct NameDirectory(Mutex<Option<(BTreeSet<NameHint>, Instant)>>);

impl NameDirectory {
    /// Returns the cached names. If they are older than `max_age`, runs `list` first to refresh
    /// them. Concurrent callers wait for that listing instead of starting their own.
    pub async fn names(
        &self,
        max_age: Duration,
        list: impl Future<Output = Result<Vec<NameHint>, Failure>>,
    ) -> Result<MappedMutexGuard<'_, BTreeSet<NameHint>>, Failure> {
        let mut last = self.0.lock().await;
        let listing = match last.take().filter(|(_, at)| at.elapsed() < max_age) {
            Some(listing) => listing,
            None => (BTreeSet::from_iter(list.await?), Instant::now()),
        };
        Ok(MutexGuard::map(last, |it| &mut it.insert(listing).0))
    }
}
