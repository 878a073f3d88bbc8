//! Asking for reconciles.

use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use kube::runtime::reflector::{Lookup, ObjectRef};
use parking_lot::Mutex;

/// Drops requests until a controller subscribes, so that a standby replica hoards none.
pub struct Queue<K: Lookup>(Mutex<Option<UnboundedSender<ObjectRef<K>>>>);

impl<K: Lookup> Queue<K> {
    pub fn new() -> Self {
        Self(Mutex::new(None))
    }

    pub fn subscribe(&self) -> UnboundedReceiver<ObjectRef<K>> {
        let (sender, receiver) = unbounded();
        *self.0.lock() = Some(sender);
        receiver
    }

    pub fn extend(&self, objects: impl IntoIterator<Item = ObjectRef<K>>) {
        if let Some(sender) = &*self.0.lock() {
            for object in objects {
                // The receiver is gone only during shutdown.
                let _ = sender.unbounded_send(object);
            }
        }
    }
}
