//! The cache of Ingresses, Gateways and what configures them. It spans all namespaces, as a group does.

use std::sync::Arc;

use kube::core::DynamicObject;
use lbsteward_core::frontend::{Catalog, Members, ObjectKey, ObjectKind, Objects, StackKey};
use parking_lot::RwLock;

use super::optional::{OptionalStore, Unlisted};
use crate::kube::object_id::{Name, ObjectId};

pub struct FrontendCache {
    pub(super) stores: Vec<(ObjectKind, OptionalStore)>,
    /// A part of the objects would give wrong groups and scopes, so the catalog is there whole or not at all.
    pub(super) catalog: RwLock<Result<Catalog, Unlisted>>,
}

/// The frontends of one load balancer are reconciled together. In the queue, their kind stands where a Service
/// has its namespace, which never begins with a capital letter.
pub(super) fn queue_name((kind, key): &StackKey) -> Name {
    Name::new(Some(&kind.to_string()), key)
}

impl FrontendCache {
    pub fn new() -> Self {
        Self {
            stores: ObjectKind::resources()
                .map(|(kind, resource)| (kind, OptionalStore::new(resource)))
                .collect(),
            catalog: RwLock::new(Err(Unlisted::Waiting)),
        }
    }

    /// `read` must be quick, as the watches wait for it.
    pub fn read<T>(&self, read: impl FnOnce(&Catalog) -> T) -> Result<T, Unlisted> {
        self.catalog.read().as_ref().map(read).map_err(Clone::clone)
    }

    /// Returns the stack that has this name in the queue, or `None` for the name of a Service.
    pub fn stack(&self, name: &Name) -> Option<Members> {
        let (kind, key) = name.text().split_once('/')?;
        let key = (kind.parse().ok()?, key.to_owned());
        self.read(|it| it.stacks.get(&key).cloned()).ok()?
    }

    /// Returns the name that the object's stack has in the queue, if the object has a load balancer of its own.
    pub(super) fn stack_name_of(&self, id: &ObjectId) -> Option<Name> {
        let key = id.key()?;
        self.read(|it| it.stacks.key_of(&key).map(queue_name))
            .ok()?
    }

    /// Whether the object is still in the stack that has this name in the queue.
    pub fn is_in_stack(&self, id: &ObjectId, stack: &Name) -> bool {
        self.stack_name_of(id).as_ref() == Some(stack)
    }

    /// `None` stands for every namespace.
    pub(super) fn stack_names_in(&self, namespace: Option<&str>) -> Vec<Name> {
        let names = |catalog: &Catalog| {
            let inside = catalog.stacks.objects_in(namespace);
            inside.map(|(_, stack)| queue_name(stack)).collect()
        };
        self.read(names).unwrap_or_default()
    }

    pub(super) fn gateways(&self) -> &OptionalStore {
        let found = self.stores.iter().find(|it| it.0 == ObjectKind::Gateway);
        &found.expect("Gateways are cached").1
    }

    /// Of a kind that is served in two versions, the later store counts, as it does in [`Self::objects`].
    pub(super) fn get(&self, (kind, namespace, name): &ObjectKey) -> Option<Arc<DynamicObject>> {
        let namespace = kind.is_namespaced().then_some(namespace.as_str());
        let mut stores = self.stores.iter().rev().filter(|it| it.0 == *kind);
        stores.find_map(|(_, store)| store.get(namespace, name))
    }

    pub(super) fn objects(&self) -> Result<Objects, Unlisted> {
        self.stores.iter().try_for_each(|(_, it)| it.listed())?;
        let mut objects = Objects::default();
        for (kind, store) in &self.stores {
            for object in store.store.state() {
                objects.insert(*kind, object);
            }
        }
        Ok(objects)
    }
}
