//! The callbacks through which the cloud sync (the loop that reads load balancers and writes their
//! tags) reports to the rest of the operator. They keep the cloud sync independent of the
//! reconcilers.

use crate::kube::object_id::ObjectId;

/// Receives the cloud sync's notifications. This is unrelated to a load balancer's listeners.
pub trait SyncListener: Send + Sync {
    /// Whether the Kubernetes object still exists.
    fn exists(&self, id: &ObjectId) -> bool;
    /// Called when something has happened to the object's load balancer.
    fn hear(&self, id: &ObjectId, event: SyncEvent);
    /// Called when a sweep ends, which is when every load balancer that was due at the start of
    /// this drift interval has been processed.
    fn swept(&self);
}

/// A notification about one object's load balancer. In the variants, `resource` is the cloud
/// resource's name as it should appear in a message, and `keys` are tag keys.
#[derive(Debug, PartialEq)]
pub enum SyncEvent {
    /// The cloud sync has a result that the object's reconcile needs to see.
    Reported,
    /// The load balancer's tags were read from the cloud and are as expected.
    Verified,
    /// These tags were set to a new value, which lbsteward had not yet verified on this load
    /// balancer.
    Written { resource: String, keys: Vec<String> },
    /// These tags were written again, because someone changed or removed them after they had been
    /// verified.
    Restored { resource: String, keys: Vec<String> },
    /// These tags were removed.
    Removed { resource: String, keys: Vec<String> },
}
