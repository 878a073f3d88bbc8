//! The cache of Ingresses, Gateways and what configures them. It spans all namespaces, as a group does.

use std::{collections::HashSet, sync::Arc};

use futures::future::join_all;
use kube::{
    Client,
    core::{ApiResource, DynamicObject},
    runtime::reflector::ObjectRef,
};
use lbsteward_core::{
    api::FrontendKind,
    frontend::{Catalog, DirectFrontend, ObjectKind, Objects},
    platform::Platform,
};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::optional::{OptionalStore, Unlisted};
use crate::kube::{object_id::ObjectId, watch::Changed};

pub struct FrontendCache {
    stores: Vec<(ObjectKind, OptionalStore)>,
    /// Built when it is asked for, and dropped by any change.
    catalog: Mutex<Option<Arc<Catalog>>>,
    due: Mutex<Due>,
    changed: Notify,
}

/// Frontends to plan again, though they have not changed.
#[derive(Default)]
pub struct Due {
    pub all: bool,
    namespaces: HashSet<String>,
    some: HashSet<ObjectId>,
}

impl Due {
    pub fn names(&self, id: &ObjectId) -> bool {
        self.some.contains(id) || (id.namespace.iter()).any(|it| self.namespaces.contains(it))
    }
}

impl FrontendCache {
    pub fn new() -> Self {
        Self {
            stores: ObjectKind::resources()
                .map(|(kind, resource)| (kind, OptionalStore::new(resource)))
                .collect(),
            catalog: Mutex::default(),
            due: Mutex::default(),
            changed: Notify::new(),
        }
    }

    pub(super) async fn follow(
        &self,
        client: &Client,
        changed: impl Fn(ObjectKind, Changed<DynamicObject>),
    ) {
        let changed = &changed;
        join_all(self.stores.iter().map(|(kind, store)| {
            store.follow(
                client,
                |object| kind.trim(object),
                move |change| {
                    *self.catalog.lock() = None;
                    self.changed.notify_one();
                    changed(*kind, change);
                },
            )
        }))
        .await;
    }

    /// A part would give wrong groups and scopes, so it is all or nothing.
    pub fn catalog(&self, platform: Platform) -> Result<Arc<Catalog>, Unlisted> {
        let mut catalog = self.catalog.lock();
        if let Some(catalog) = &*catalog {
            return Ok(catalog.clone());
        }
        let objects = self.objects()?;
        Ok(catalog
            .insert(Arc::new((platform.profile().catalog)(objects)))
            .clone())
    }

    pub fn objects(&self) -> Result<Objects, Unlisted> {
        let mut objects = Objects::default();
        for (kind, store) in &self.stores {
            store.listed()?;
            for object in store.store.state() {
                objects.insert(*kind, object);
            }
        }
        Ok(objects)
    }

    pub fn resource(&self, kind: FrontendKind) -> &ApiResource {
        &self.store(kind).resource
    }

    pub fn id(&self, frontend: &DirectFrontend) -> ObjectId {
        ObjectRef::from_obj_with(&*frontend.object, self.resource(frontend.kind).clone())
    }

    pub(super) fn contains(&self, kind: FrontendKind, id: &ObjectId) -> bool {
        self.store(kind).store.get(id).is_some()
    }

    fn store(&self, kind: FrontendKind) -> &OptionalStore {
        let wanted = if kind == FrontendKind::Gateway {
            ObjectKind::Gateway
        } else {
            ObjectKind::Ingress
        };
        &self
            .stores
            .iter()
            .find(|(kind, _)| *kind == wanted)
            .expect("every kind is cached")
            .1
    }

    pub fn wake(&self, id: &ObjectId) {
        let mut due = self.due.lock();
        // A standby replica takes none of them, and has all due since its start.
        if !due.all {
            due.some.insert(id.clone());
        }
        self.changed.notify_one();
    }

    /// `None` stands for every namespace.
    pub(super) fn wake_inside(&self, namespace: Option<&String>) {
        let mut due = self.due.lock();
        match namespace {
            Some(namespace) if !due.all => _ = due.namespaces.insert(namespace.clone()),
            _ => {
                *due = Due {
                    all: true,
                    ..Due::default()
                }
            }
        }
        self.changed.notify_one();
    }

    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    pub fn take_due(&self) -> Due {
        std::mem::take(&mut self.due.lock())
    }
}
