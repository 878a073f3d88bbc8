//! Helpers for testing replacements, in which an IngressController has more than one Service, and
//! for restoring objects from a backup.

use serde_json::{Value, json};

use super::cloud::LoadBalancer;
use super::{Ingress, World, eventually, eventually_eq, items, text, with};

/// The first Service of the IngressController `public`.
pub const OLD: &str = "public-lb";
/// The Service that replaces [`OLD`].
pub const NEW: &str = "public-lb-2";

/// Returns a spec that asks for this scope.
pub fn scoped(scope: &str) -> Value {
    json!({"endpointPublishingStrategy": {
        "type": "LoadBalancerService",
        "loadBalancer": {"scope": scope},
    }})
}

pub(super) fn name_of(object: &Value) -> String {
    text(&object["metadata"]["name"])
}

pub(super) fn is_in_dns(service: &Value) -> bool {
    service["metadata"]["annotations"]["external-dns.alpha.kubernetes.io/hostname"].is_string()
}

impl World {
    fn all_services(&self) -> Vec<Value> {
        items(&self.cluster.get(&self.service_path(""))["items"]).to_vec()
    }

    /// Returns the names of the namespace's Services, including those that are being deleted.
    pub fn service_names(&self) -> Vec<String> {
        self.all_services().iter().map(name_of).collect()
    }

    /// Returns the names of the Services that have external-dns's hostname annotation.
    pub fn services_in_dns(&self) -> Vec<String> {
        let services = self.all_services();
        services
            .iter()
            .filter(|it| is_in_dns(it))
            .map(name_of)
            .collect()
    }

    /// Recreates an object from only the fields that a backup keeps.
    pub fn restore(&self, object: Value) {
        self.kubectl("create -f -", &as_backed_up(object).to_string())
            .success();
    }

    /// Waits until a Service of this name exists.
    #[track_caller]
    pub fn service_named(&self, name: &str) -> Value {
        eventually(
            name,
            || self.cluster.get(&self.service_path(name)),
            Value::is_object,
        )
    }

    /// Waits until the Service has an address, and returns its load balancer.
    #[track_caller]
    pub fn load_balancer_of(&self, name: &str) -> LoadBalancer<'static> {
        let has_address = |it: &Value| it["status"]["loadBalancer"]["ingress"][0].is_object();
        let service = eventually("an address", || self.service_named(name), has_address);
        self.cloud.behind(&service)
    }
}

impl Ingress<'_> {
    /// Waits until a replacement needs approval, and returns its ID.
    #[track_caller]
    pub fn pending_id(&self) -> String {
        self.wait_for("UpToDate=False/ReplacementRequired");
        text(&self.status()["pendingReplacement"]["id"])
    }

    #[track_caller]
    pub fn approve(&self) {
        let id = self.pending_id();
        self.edit_metadata(json!({"annotations": {"lbsteward.io/approve-replacement": id}}));
    }

    /// Waits until the message of `UpToDate=False` contains `words`, and returns that message.
    #[track_caller]
    pub fn wait_for_progress(&self, words: &str) -> String {
        eventually(
            words,
            || self.wait_for("UpToDate=False"),
            |it| it.contains(words),
        )
    }

    /// Waits until a replacement is in this phase, and is waiting for exactly these gates.
    #[track_caller]
    pub fn wait_at(&self, phase: &str, gates: &[&str]) {
        self.wait_for_status(|it| {
            it["replacement"]["phase"] == phase && items(&it["replacement"]["waitingFor"]) == gates
        });
    }

    #[track_caller]
    pub fn wait_until_served_by(&self, name: &str) {
        eventually_eq(|| self.status()["serviceName"].take(), name);
    }

    /// Waits until the IngressController is Ready, and this is the only Service in the namespace.
    #[track_caller]
    pub fn wait_until_settled_on(&self, name: &str) {
        self.wait_until_served_by(name);
        self.wait_until_ready();
        eventually_eq(|| self.world.service_names(), [name]);
        assert_eq!(self.status()["pendingReplacement"], Value::Null);
    }

    /// Deletes the IngressController and its Services, and recreates them as from a backup. The
    /// operator is stopped meanwhile, and its recorded requests are cleared.
    pub fn restore_from_backup(&self) {
        let world = self.world;
        world.operator.stop();
        let names = world.service_names();
        let mut backup: Vec<_> = names.iter().map(|it| world.service_named(it)).collect();
        backup.push(self.object());
        for name in names {
            world.cluster.delete(&world.service_path(&name));
        }
        self.delete_by_force();
        eventually(
            "the Services to be deleted",
            || world.service_names(),
            Vec::is_empty,
        );
        for object in backup {
            world.restore(object);
        }
        world.traffic.forget();
        world.operator.start();
    }
}

/// Returns the object without the fields that the cluster assigned.
fn as_backed_up(mut object: Value) -> Value {
    let ports = object
        .pointer_mut("/spec/ports")
        .and_then(Value::as_array_mut);
    for port in ports.into_iter().flatten() {
        port["nodePort"].take();
    }
    let assigned = json!({
        "metadata": {
            "uid": null, "resourceVersion": null, "generation": null, "creationTimestamp": null,
            "ownerReferences": null, "managedFields": null, "finalizers": null,
        },
        "spec": {"clusterIP": null, "clusterIPs": null, "healthCheckNodePort": null},
        "status": null,
    });
    with(object, assigned)
}
