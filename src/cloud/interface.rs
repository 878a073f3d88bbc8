//! What every cloud offers.

use std::collections::BTreeSet;

use async_trait::async_trait;
use lbsteward_core::{
    cloud::{CloudResource, Failure, FailureKind, LoadBalancer, Lookup, Marked, Reading},
    string_map::Diff,
};

#[async_trait]
pub trait Cloud: Send + Sync {
    /// One reading for each lookup, in order, in as few calls as the cloud allows.
    async fn read(&self, lookups: &[Lookup]) -> Vec<Reading>;

    /// How many load balancers one `read` should be about. A cloud that lists everything anyway takes them all.
    fn batch_size(&self) -> usize {
        usize::MAX
    }

    /// The ports on which it has at least one healthy target.
    async fn healthy_ports(&self, _balancer: &LoadBalancer) -> Result<BTreeSet<i32>, Failure> {
        Err(FailureKind::Denied.because("lbsteward reads the health of targets on AWS only"))
    }

    /// Changes the keys of `diff` and no others, and returns the resource's next version. A resource
    /// that has moved on from its version is read again, or gives `Conflict`.
    async fn apply(&self, resource: &CloudResource, diff: &Diff)
    -> Result<Option<String>, Failure>;

    /// All that carries the cluster's mark. A part of the answer would hide leaks, so it is all or a failure.
    async fn survey(&self, _progress: Progress<'_>) -> Result<Vec<Marked>, Failure> {
        Err(FailureKind::Unreachable.because("lbsteward looks for them on AWS only"))
    }

    /// Which account this is, for an audit.
    async fn identity(&self) -> Account;

    /// What to do about the credentials, if there is anything wrong with them.
    async fn check_credentials(&self) -> Option<String>;
}

/// A field is `None` if the cloud has no such thing, or if it could not be read.
#[derive(Default)]
pub struct Account {
    /// The AWS account, Google Cloud project or Azure subscription.
    pub id: Option<String>,
    pub region: Option<String>,
    pub resource_group: Option<String>,
    pub cluster_id: Option<String>,
}

/// Told of every call: its permission's name, and how it failed if it did.
pub type Observer = Box<dyn Fn(&'static str, Option<FailureKind>) + Send + Sync>;

/// Told how many resources have been read, and of how many.
pub type Progress<'a> = &'a (dyn Fn(usize, usize) + Sync);
