//! Keeps the catalog up to date. The catalog holds all Ingresses and Gateways, grouped into stacks;
//! a stack is the set of objects that share one load balancer. When one object changes, only the
//! stacks that depend on that object are updated.

use std::sync::{Arc, atomic::Ordering};

use futures::future::join_all;
use kube::{Client, core::DynamicObject};
use lbsteward_core::{
    frontend::{Catalog, Classes, Members, ObjectKey, ObjectKind, object_key},
    plan::Cluster,
    platform::PlatformSetup,
};

use super::{
    frontends::queue_name, optional::CacheUnavailable, stores::Caches, summaries::gateway_key,
};
use crate::kube::{
    object_id::{Name, ObjectId},
    watch::StoreChange,
};

impl Caches {
    /// Sets the platform and builds the catalog. There is no catalog before this call, because the
    /// platform decides what kind of load balancer an Ingress or a Gateway of each class gets.
    pub fn set_platform(&self, platform: PlatformSetup) {
        self.platform.get_or_init(|| platform);
        self.rebuild_catalog();
    }

    /// Watches every kind that the catalog is built from, and updates the catalog on each change.
    pub(super) async fn follow_frontends(&self, client: &Client) {
        join_all(self.frontends.stores.iter().map(|(kind, store)| {
            let changed = |change: StoreChange<DynamicObject>| self.frontend_changed(*kind, change);
            store.follow(client, |object| kind.trim(object), changed)
        }))
        .await;
    }

    /// Updates the catalog after a change to an object of this `kind`. If Gateways may have
    /// changed, also queues the Services that were created for them.
    fn frontend_changed(&self, kind: ObjectKind, change: StoreChange<DynamicObject>) {
        let services = match change {
            StoreChange::Everything => {
                self.rebuild_catalog();
                self.services.indexed_under(&gateway_key(""))
            }
            StoreChange::One(object) => {
                let key = object_key(kind, object);
                let stored = self.frontends.get(&key);
                self.update_catalog(|catalog| catalog.store(key, stored));
                match kind {
                    ObjectKind::Gateway => {
                        self.services.indexed(&gateway_key(Name::of(object).text()))
                    }
                    _ => Vec::new(),
                }
            }
        };
        self.wake_unowned(services);
    }

    /// Call this when a Service has gained or lost `address`, which must be in lower case. It
    /// classifies the Ingresses and Gateways with that address again, because an object whose
    /// status has a Service's address may have no load balancer of its own.
    pub(super) fn address_moved(&self, address: &str) {
        self.update_catalog(|it| Some(it.objects.with_address(address).cloned().collect()));
    }

    /// Applies `edit` to the catalog, and queues the affected stacks for a reconcile. `edit`
    /// returns the objects to classify again, or `None` to rebuild the whole catalog.
    fn update_catalog(&self, edit: impl FnOnce(&mut Catalog) -> Option<Vec<ObjectKey>>) {
        let mut locked = self.frontends.catalog.write();
        let (Ok(catalog), Some(&platform)) = (&mut *locked, self.platform.get()) else {
            return;
        };
        let Some(due) = edit(catalog) else {
            drop(locked);
            return self.rebuild_catalog();
        };
        let cluster = self.cluster(platform);
        let classes = cluster.classes(&catalog.objects);
        let changes = (catalog.stacks).update(classes, &|it| self.is_service_address(it), due);
        for object in &changes.objects {
            self.recount.add(ObjectId::of_key(object));
        }
        for stack in &changes.stacks {
            self.due_frontends.add(queue_name(stack), false);
        }
    }

    pub(super) fn rebuild_catalog(&self) {
        let mut locked = self.frontends.catalog.write();
        let Some(&platform) = self.platform.get() else {
            return;
        };
        // Free the old catalog first, so that two are never in memory at once.
        *locked = Err(CacheUnavailable::Waiting);
        *locked = self.frontends.objects().map(|objects| {
            let cluster = self.cluster(platform);
            Catalog::of_cluster(cluster.classes(&objects), &|it| self.is_service_address(it))
        });
        drop(locked);
        self.wake_stacks(None);
        self.recount.add_everything();
    }

    /// Calls `read` with the cluster's IngressClasses and GatewayClasses, which also give access to
    /// all other objects in the catalog.
    pub fn read_classes<T>(
        &self,
        cluster: &Cluster,
        read: impl FnOnce(Classes) -> T,
    ) -> Result<T, CacheUnavailable> {
        (self.frontends).read(|it| read(cluster.classes(&it.objects)))
    }

    /// Returns the stack that the Ingress `new` would join once it is created. `newer` holds
    /// Ingresses that are more recent than the cache, and these replace their cached versions.
    pub fn preview_stack(
        &self,
        cluster: &Cluster,
        new: &Arc<DynamicObject>,
        newer: &[Arc<DynamicObject>],
    ) -> Option<Members> {
        let preview = |catalog: &Catalog| {
            let classes = cluster.classes(&catalog.objects);
            (catalog.stacks).preview(classes, &|it| self.is_service_address(it), new, newer)
        };
        self.frontends.read(preview).ok()?
    }

    /// Returns whether a Service has this address. `None` means unknown: no cached Service has the
    /// address, but some Services are not cached.
    fn is_service_address(&self, address: &str) -> Option<bool> {
        let sees_all =
            self.only_namespace.is_none() && self.has_all_services.load(Ordering::Relaxed);
        let is_cached = !(self.services.indexed(&address.to_ascii_lowercase())).is_empty();
        (is_cached || sees_all).then_some(is_cached)
    }
}
