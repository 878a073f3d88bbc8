//! The cache of a kind that a cluster may not serve. Such a kind counts as empty.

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

use crate::kube::watch::{Changed, PAGE, events_if_served, strip_metadata};

/// Why a cache cannot be used.
#[derive(Debug, Clone, PartialEq)]
pub enum Unlisted {
    /// The first list has not been answered yet.
    Waiting,
    /// The list failed. The message names the kind and the cause.
    Failed(String),
}

pub struct OptionalStore {
    pub resource: ApiResource,
    pub store: Store<DynamicObject>,
    writer: Mutex<Writer<DynamicObject>>,
    listed: Mutex<Result<(), Unlisted>>,
}

impl OptionalStore {
    pub fn new(resource: ApiResource) -> Self {
        let writer = Writer::new(resource.clone());
        Self {
            resource,
            store: writer.as_reader(),
            writer: Mutex::new(writer),
            listed: Mutex::new(Err(Unlisted::Waiting)),
        }
    }

    pub fn get(&self, namespace: Option<&str>, name: &str) -> Option<Arc<DynamicObject>> {
        let mut id = ObjectRef::new_with(name, self.resource.clone());
        id.namespace = namespace.map(str::to_owned);
        self.store.get(&id)
    }

    pub fn listed(&self) -> Result<(), Unlisted> {
        self.listed.lock().clone()
    }

    /// `trim` drops what is never read. Once the kind has been listed, only a denied list makes the
    /// cache unusable again, because other errors pass by themselves.
    pub async fn follow(
        &self,
        client: &Client,
        trim: impl Fn(&mut DynamicObject),
        changed: impl Fn(Changed<DynamicObject>),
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
                            changed(Changed::One(object))
                        }
                        Event::InitDone => {
                            *self.listed.lock() = Ok(());
                            changed(Changed::Everything);
                        }
                        Event::Init | Event::InitApply(_) => {}
                    }
                }
                Err(failure) => {
                    let (before, after) = (self.listed(), Err(Unlisted::Failed(failure.message)));
                    if before != after && (before.is_err() || failure.is_denied) {
                        *self.listed.lock() = after;
                        changed(Changed::Everything);
                    }
                }
            }
        }
    }
}
