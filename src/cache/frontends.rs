//! The cache of Ingresses, Gateways and what configures them. It spans all namespaces, as a group does.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::future::join_all;
use kube::{
    Client,
    core::{ApiResource, DynamicObject},
    runtime::reflector::ObjectRef,
};
use lbsteward_core::{
    api::FrontendKind,
    frontend::{Catalog, DirectFrontend, Members, ObjectKind, Objects},
};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::optional::{OptionalStore, Unlisted};
use crate::kube::{
    object_id::{Name, ObjectId, kind_of},
    watch::Changed,
    work::WorkQueue,
};

/// Changes that come this close together are sorted into stacks at once.
const GATHER: Duration = Duration::from_millis(50);

pub struct FrontendCache {
    stores: Vec<(ObjectKind, OptionalStore)>,
    /// Built when it is asked for, and dropped by any change.
    catalog: Mutex<Option<Arc<Catalog>>>,
    /// The catalog that reconciles go by, with the name of each frontend's stack. It is a moment behind `catalog`.
    settled: Mutex<(Arc<Catalog>, HashMap<ObjectId, Name>)>,
    changed: Notify,
}

/// The frontends of one load balancer are reconciled together. In the queue, their kind stands where a Service
/// has its namespace, which never begins with a capital letter.
fn stack_name(frontend: &DirectFrontend) -> Name {
    Name::new(Some(&frontend.kind.to_string()), &frontend.key())
}

impl FrontendCache {
    pub fn new() -> Self {
        Self {
            stores: ObjectKind::resources()
                .map(|(kind, resource)| (kind, OptionalStore::new(resource)))
                .collect(),
            catalog: Mutex::default(),
            settled: Mutex::default(),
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
                    self.invalidate();
                    changed(*kind, change);
                },
            )
        }))
        .await;
    }

    /// Has the catalog built again, because something that it rests on has changed.
    pub(super) fn invalidate(&self) {
        *self.catalog.lock() = None;
        self.changed.notify_one();
    }

    pub(super) fn catalog(
        &self,
        build: impl FnOnce(&Objects) -> Catalog,
    ) -> Result<Arc<Catalog>, Unlisted> {
        let mut catalog = self.catalog.lock();
        if let Some(catalog) = &*catalog {
            return Ok(catalog.clone());
        }
        let objects = self.objects()?;
        Ok(catalog.insert(Arc::new(build(&objects))).clone())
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
        &self.store(&kind.to_string()).resource
    }

    pub fn id(&self, frontend: &DirectFrontend) -> ObjectId {
        let store = self.store(&frontend.object_kind.to_string());
        ObjectRef::from_obj_with(&*frontend.object, store.resource.clone())
    }

    pub(super) fn contains(&self, id: &ObjectId) -> bool {
        self.store(kind_of(id)).store.get(id).is_some()
    }

    fn store(&self, kind: &str) -> &OptionalStore {
        let mut stores = self.stores.iter().map(|(_, store)| store);
        stores
            .find(|it| it.resource.kind == kind)
            .expect("every kind of frontend is cached")
    }

    /// Waits for a change, and makes the stacks due that it has touched. Returns the objects that have left the catalog.
    pub async fn settle(
        &self,
        catalog: impl FnOnce() -> Arc<Catalog>,
        queue: &WorkQueue,
    ) -> Vec<ObjectId> {
        self.changed.notified().await;
        tokio::time::sleep(GATHER).await;
        let catalog = catalog();
        let names: HashMap<_, _> = catalog
            .frontends()
            .map(|it| (self.id(it), stack_name(it)))
            .collect();
        let mut settled = self.settled.lock();
        let (last, mut former) = std::mem::replace(&mut *settled, (catalog.clone(), names));
        for stack in catalog
            .stacks()
            .filter(|it| last.stack_of(&it[0]) != Some(it))
        {
            queue.add(stack_name(&stack[0]), false);
        }
        former.retain(|id, _| !settled.1.contains_key(id));
        former.into_keys().collect()
    }

    /// Returns `None` for the name of a Service.
    pub fn stack(&self, name: &Name) -> Option<Members> {
        let (kind, name) = name.text().split_once('/')?;
        self.settled
            .lock()
            .0
            .stack(kind.parse().ok()?, name)
            .cloned()
    }

    pub(super) fn stack_name_of(&self, id: &ObjectId) -> Option<Name> {
        self.settled.lock().1.get(id).cloned()
    }

    /// `None` stands for every namespace.
    pub(super) fn stack_names_in(&self, namespace: Option<&String>) -> Vec<Name> {
        let settled = self.settled.lock();
        let inside = settled
            .1
            .iter()
            .filter(|(id, _)| namespace.is_none() || id.namespace.as_ref() == namespace);
        inside.map(|(_, name)| name.clone()).collect()
    }

    pub(super) fn gateways(&self) -> &OptionalStore {
        self.store("Gateway")
    }
}
