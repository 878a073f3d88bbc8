//! A watch cache for a kind that the cluster may not serve, such as a CRD that is not installed. A
//! kind that is not served is treated as having no objects.

use std::sync::Arc;

use futures::StreamExt;
use kube::{
    Client,
    api::{ApiResource, DynamicObject},
    runtime::{
        reflector::{ObjectRef, Store, store::Writer},
        watcher::{Config, Event},
    },
};
use parking_lot::Mutex;

use crate::kube::watch::{PAGE, StoreChange, events_if_served, strip_metadata};

/// Why a cache cannot be used.
#[derive(Debug, Clone, PartialEq)]
pub enum CacheUnavailable {
    /// The first list has not been answered yet.
    Waiting,
    /// The list failed. The message includes the kind and the cause.
    Failed(String),
}

/// The cached objects of one kind that the cluster may not serve.
pub struct OptionalStore {
    pub resource: ApiResource,
    pub store: Store<DynamicObject>,
    writer: Mutex<Writer<DynamicObject>>,
    listed: Mutex<Result<(), CacheUnavailable>>,
}

impl OptionalStore {
    pub fn new(resource: ApiResource) -> Self {
        let writer = Writer::new(resource.clone());
        Self {
            resource,
            store: writer.as_reader(),
            writer: Mutex::new(writer),
            listed: Mutex::new(Err(CacheUnavailable::Waiting)),
        }
    }

    pub fn get(&self, namespace: Option<&str>, name: &str) -> Option<Arc<DynamicObject>> {
        let mut id = ObjectRef::new_with(name, self.resource.clone());
        id.namespace = namespace.map(str::to_owned);
        self.store.get(&id)
    }

    /// Returns `Ok` if the kind has been listed, and otherwise why the cache cannot be used.
    pub fn listed(&self) -> Result<(), CacheUnavailable> {
        self.listed.lock().clone()
    }

    /// Runs the watch, and calls `changed` after each change. `trim` removes the fields that
    /// lbsteward never reads.
    ///
    /// After the first successful list, only a list that is denied makes the cache unusable. Other
    /// errors are taken to be temporary, so the cached objects stay in use.
    pub async fn follow(
        &self,
        client: &Client,
        trim: impl Fn(&mut DynamicObject),
        changed: impl Fn(StoreChange<DynamicObject>),
    ) {
        let config = Config::default().page_size(PAGE);
        let mut events = std::pin::pin!(events_if_served(client, &self.resource, config));
        while let Some(event) = events.next().await {
            match event {
                Ok(event) => {
                    let event = event.modify(strip_metadata).modify(&trim);
                    self.writer.lock().apply_watcher_event(&event);
                    match &event {
                        Event::Apply(object) | Event::Delete(object) => {
                            changed(StoreChange::One(object))
                        }
                        Event::InitDone => {
                            *self.listed.lock() = Ok(());
                            changed(StoreChange::Everything);
                        }
                        Event::Init | Event::InitApply(_) => {}
                    }
                }
                Err(failure) => {
                    let (before, after) = (
                        self.listed(),
                        Err(CacheUnavailable::Failed(failure.message)),
                    );
                    if before != after && (before.is_err() || failure.is_denied) {
                        *self.listed.lock() = after;
                        changed(StoreChange::Everything);
                    }
                }
            }
        }
    }
}
