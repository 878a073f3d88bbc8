//! All that the cloud sync knows of the rest of the operator.

use crate::kube::object_id::ObjectId;

pub trait SyncListener: Send + Sync {
    fn exists(&self, id: &ObjectId) -> bool;
    fn hear(&self, id: &ObjectId, event: SyncEvent);
    /// Every load balancer that was due at the start of this drift interval has had its round.
    fn swept(&self);
}

/// `resource` is its name in a message.
#[derive(Debug, PartialEq)]
pub enum SyncEvent {
    /// There is something new for the object's reconcile.
    Reported,
    /// Its tags were read back as expected.
    Verified,
    Written {
        resource: String,
        keys: Vec<String>,
    },
    /// These had been verified, and then someone changed or removed them.
    Restored {
        resource: String,
        keys: Vec<String>,
    },
    Removed {
        resource: String,
        keys: Vec<String>,
    },
}
