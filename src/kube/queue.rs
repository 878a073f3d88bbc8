//! Asking for reconciles, now or after a failure.

use std::{collections::HashMap, time::Duration};

use backon::ExponentialBackoff;
use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use kube::runtime::reflector::{Lookup, ObjectRef};
use parking_lot::Mutex;

use super::{backoff::backoff, object_id::ObjectId};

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

#[derive(Default)]
pub struct Retries(Mutex<HashMap<ObjectId, ExponentialBackoff>>);

impl Retries {
    pub fn next_delay(&self, id: ObjectId) -> Duration {
        let fresh = || backoff(Duration::from_millis(100), Duration::from_secs(15));
        let mut retries = self.0.lock();
        retries
            .entry(id)
            .or_insert_with(fresh)
            .next()
            .unwrap_or_default()
    }

    pub fn reset(&self, id: &ObjectId) {
        self.0.lock().remove(id);
    }
}
