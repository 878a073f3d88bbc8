//! The `Cloud` trait, which the clients for AWS, Google Cloud and Azure implement.

use std::collections::BTreeSet;

use async_trait::async_trait;
use lbsteward_core::{
    cloud::{CloudResource, ClusterResource, Failure, FailureKind, LoadBalancer, Lookup, Reading},
    string_map::Diff,
};

/// A client that reads load balancers from one cloud account and writes their tags.
#[async_trait]
pub trait Cloud: Send + Sync {
    /// Reads the load balancers of the given objects, in as few calls as the cloud allows. Each
    /// lookup describes one Service, Ingress or Gateway. Returns one result for each lookup, in the
    /// same order.
    async fn read(&self, lookups: &[Lookup]) -> Vec<Reading>;

    /// Returns how many load balancers to pass to one `read`. The default is no limit, which suits
    /// a cloud where `read` lists all load balancers anyway.
    fn batch_size(&self) -> usize {
        usize::MAX
    }

    /// Returns the ports on which the load balancer has at least one healthy target.
    async fn healthy_ports(&self, _balancer: &LoadBalancer) -> Result<BTreeSet<i32>, Failure> {
        Err(FailureKind::Denied.because("lbsteward reads the health of targets on AWS only"))
    }

    /// Sets and removes the tags in `diff`, and leaves all other tags unchanged. Returns the
    /// resource's new version, if that is known.
    ///
    /// `resource.version` is set only on a cloud where a write replaces all tags at once. If that
    /// version is out of date, the client either reads the resource again or fails with `Conflict`.
    async fn apply(&self, resource: &CloudResource, diff: &Diff)
    -> Result<Option<String>, Failure>;

    /// Lists the candidates for orphans: this cluster's load balancers, and its other resources
    /// that no load balancer uses. Fails if any call fails, because an incomplete list would hide
    /// leaked resources.
    async fn survey(&self, _progress: Progress<'_>) -> Result<Vec<ClusterResource>, Failure> {
        Err(FailureKind::Unreachable.because("lbsteward looks for orphans on AWS only"))
    }

    /// Returns the account that this client uses, for the output of `audit`.
    async fn identity(&self) -> Account;

    /// Checks that credentials can be obtained. If they cannot, returns advice for the user.
    async fn check_credentials(&self) -> Option<String>;
}

/// The cloud account and location that lbsteward works in. A field is `None` if the cloud has no
/// such concept, or if the value could not be read.
#[derive(Default)]
pub struct Account {
    /// The AWS account, Google Cloud project or Azure subscription.
    pub id: Option<String>,
    pub region: Option<String>,
    pub resource_group: Option<String>,
    pub cluster_id: Option<String>,
}

/// A callback that runs after every cloud API call. It receives the name of the permission that the
/// call needs, and the kind of failure if the call failed.
pub type Observer = Box<dyn Fn(&'static str, Option<FailureKind>) + Send + Sync>;

/// A callback that receives the number of resources read so far, and the total number.
pub type Progress<'a> = &'a (dyn Fn(usize, usize) + Sync);
