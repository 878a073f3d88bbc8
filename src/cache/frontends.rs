//! The cache of Ingresses, Gateways and the objects that configure them, such as their classes. The
//! cache covers all namespaces, because an Ingress group can span namespaces.
//!
//! The "catalog" is built from these objects, and groups the Ingresses and Gateways into stacks; a
//! stack is the set of objects that share one load balancer.

use std::sync::Arc;

use kube::core::DynamicObject;
use lbsteward_core::frontend::{Catalog, Members, ObjectKey, ObjectKind, Objects, StackKey};
use parking_lot::RwLock;

use super::optional::{CacheUnavailable, OptionalStore};
use crate::kube::object_id::{Name, ObjectId};

/// One store for each watched kind, and the catalog that is built from the stores.
pub struct FrontendCache {
    pub(super) stores: Vec<(ObjectKind, OptionalStore)>,
    /// The catalog, or an error until every kind has been listed. A catalog built from only some of
    /// the objects would have wrong groups and scopes.
    pub(super) catalog: RwLock<Result<Catalog, CacheUnavailable>>,
}

/// Returns a stack's name in the work queue, `Kind/key`. The members of a stack are reconciled
/// together, so they share one entry.
///
/// Services are in the same queue as `namespace/name`. The names cannot collide, because a
/// namespace never begins with a capital letter.
pub(super) fn queue_name((kind, key): &StackKey) -> Name {
    Name::new(Some(&kind.to_string()), key)
}

impl FrontendCache {
    pub fn new() -> Self {
        Self {
            stores: ObjectKind::resources()
                .map(|(kind, resource)| (kind, OptionalStore::new(resource)))
                .collect(),
            catalog: RwLock::new(Err(CacheUnavailable::Waiting)),
        }
    }

    /// Calls `read` with the catalog. `read` must be quick, because it blocks the watches.
    pub fn read<T>(&self, read: impl FnOnce(&Catalog) -> T) -> Result<T, CacheUnavailable> {
        self.catalog.read().as_ref().map(read).map_err(Clone::clone)
    }

    /// Returns the stack that has this name in the work queue, or `None` if no stack has the name.
    pub fn stack(&self, name: &Name) -> Option<Members> {
        let (kind, key) = name.text().split_once('/')?;
        let key = (kind.parse().ok()?, key.to_owned());
        self.read(|it| it.stacks.get(&key).cloned()).ok()?
    }

    /// Returns the work queue name of the object's stack, or `None` if the object has no load
    /// balancer of its own.
    pub(super) fn stack_name_of(&self, id: &ObjectId) -> Option<Name> {
        let key = id.key()?;
        self.read(|it| it.stacks.key_of(&key).map(queue_name))
            .ok()?
    }

    /// Returns whether the object is in the stack that has this name in the work queue.
    pub fn is_in_stack(&self, id: &ObjectId, stack: &Name) -> bool {
        self.stack_name_of(id).as_ref() == Some(stack)
    }

    /// Returns the work queue names of the stacks that have a member in `namespace`, or of all
    /// stacks if it is `None`.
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

    /// Returns a cached object. If its kind is watched in two API versions, this returns the copy
    /// from the later entry in `stores`, as does [`Self::objects`].
    pub(super) fn get(&self, (kind, namespace, name): &ObjectKey) -> Option<Arc<DynamicObject>> {
        let namespace = kind.is_namespaced().then_some(namespace.as_str());
        let mut stores = self.stores.iter().rev().filter(|it| it.0 == *kind);
        stores.find_map(|(_, store)| store.get(namespace, name))
    }

    /// Returns all cached objects, or an error if some kind has not been listed.
    pub(super) fn objects(&self) -> Result<Objects, CacheUnavailable> {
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
