//! Keeps the catalog of Ingresses and Gateways current. A change of one object updates only the stacks that depend on it.

use std::sync::{Arc, atomic::Ordering};

use futures::future::join_all;
use kube::{Client, core::DynamicObject};
use lbsteward_core::{
    frontend::{Catalog, Classes, Members, ObjectKey, ObjectKind, object_key},
    plan::Cluster,
    platform::PlatformSetup,
};

use super::{frontends::queue_name, optional::Unlisted, stores::Caches, summaries::gateway_key};
use crate::kube::{
    object_id::{Name, ObjectId},
    watch::Changed,
};

impl Caches {
    /// What a class builds depends on the platform, so there is no catalog before this call.
    pub fn set_platform(&self, platform: PlatformSetup) {
        self.platform.get_or_init(|| platform);
        self.rebuild_catalog();
    }

    pub(super) async fn follow_frontends(&self, client: &Client) {
        join_all(self.frontends.stores.iter().map(|(kind, store)| {
            let changed = |change: Changed<DynamicObject>| self.frontend_changed(*kind, change);
            store.follow(client, |object| kind.trim(object), changed)
        }))
        .await;
    }

    fn frontend_changed(&self, kind: ObjectKind, change: Changed<DynamicObject>) {
        let services = match change {
            Changed::Everything => {
                self.rebuild_catalog();
                self.services.indexed_under(&gateway_key(""))
            }
            Changed::One(object) => {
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

    /// Call this when a Service has gained or lost an address, which is in lower case.
    pub(super) fn address_moved(&self, address: &str) {
        self.update_catalog(|it| Some(it.objects.with_address(address).cloned().collect()));
    }

    /// `edit` returns the objects to classify again, or `None` for all of them.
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
        let changes = (catalog.stacks).update(classes, &|it| self.is_services(it), due);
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
        // The old catalog is freed before the new one is built.
        *locked = Err(Unlisted::Waiting);
        *locked = self.frontends.objects().map(|objects| {
            let cluster = self.cluster(platform);
            Catalog::of_cluster(cluster.classes(&objects), &|it| self.is_services(it))
        });
        drop(locked);
        self.wake_stacks(None);
        self.recount.add_everything();
    }

    /// Gives `read` the cluster's classes, with all the objects of the catalog.
    pub fn read_classes<T>(
        &self,
        cluster: &Cluster,
        read: impl FnOnce(Classes) -> T,
    ) -> Result<T, Unlisted> {
        (self.frontends).read(|it| read(cluster.classes(&it.objects)))
    }

    /// Returns the stack that an Ingress would be in once it is created. `newer` beat the cached Ingresses.
    pub fn preview_stack(
        &self,
        cluster: &Cluster,
        new: &Arc<DynamicObject>,
        newer: &[Arc<DynamicObject>],
    ) -> Option<Members> {
        let preview = |catalog: &Catalog| {
            let classes = cluster.classes(&catalog.objects);
            (catalog.stacks).preview(classes, &|it| self.is_services(it), new, newer)
        };
        self.frontends.read(preview).ok()?
    }

    /// Says whether a Service has this address, or gives `None` if a Service that is not cached may have it.
    fn is_services(&self, address: &str) -> Option<bool> {
        let sees_all =
            self.only_namespace.is_none() && self.has_all_services.load(Ordering::Relaxed);
        let is_cached = !(self.services.indexed(&address.to_ascii_lowercase())).is_empty();
        (is_cached || sees_all).then_some(is_cached)
    }
}
