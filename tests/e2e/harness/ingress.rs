//! One IngressController, with its Service, load balancer and Events.

use serde_json::{Value, json};

use super::cloud::LoadBalancer;
use super::{World, eventually, eventually_eq, items, text};

/// Returns `base` with a JSON merge patch applied.
pub fn with(mut base: Value, patch: Value) -> Value {
    json_patch::merge(&mut base, &patch);
    base
}

/// Returns the manifest of an IngressController with this spec, merged over a default selector.
pub fn manifest(namespace: &str, name: &str, spec: Value) -> Value {
    json!({
        "apiVersion": "lbsteward.io/v1",
        "kind": "IngressController",
        "metadata": {"name": name, "namespace": namespace},
        "spec": with(json!({"selector": {"app": "router"}}), spec),
    })
}

pub struct Ingress<'a> {
    pub(super) world: &'a World,
    name: String,
}

impl<'a> Ingress<'a> {
    pub fn new(world: &'a World, name: &str) -> Self {
        Self {
            world,
            name: name.into(),
        }
    }

    pub(super) fn path(&self) -> String {
        let namespace = &self.world.namespace;
        format!(
            "/apis/lbsteward.io/v1/namespaces/{namespace}/ingresscontrollers/{}",
            self.name
        )
    }

    pub fn object(&self) -> Value {
        self.world.cluster.get(&self.path())
    }

    pub fn status(&self) -> Value {
        self.object()["status"].take()
    }

    #[track_caller]
    pub fn wait_for_status(&self, accept: impl Fn(&Value) -> bool) {
        eventually("the status to change", || self.status(), accept);
    }

    /// Returns the entry of `status.tags` for this key, or null if there is none.
    pub fn tag_status(&self, key: &str) -> Value {
        let status = self.status();
        let entry = items(&status["tags"]).iter().find(|tag| tag["key"] == key);
        entry.cloned().unwrap_or_default()
    }

    /// Merges `spec` into the IngressController's spec. A null removes a key.
    #[track_caller]
    pub fn edit(&self, spec: Value) {
        self.world
            .cluster
            .patch(&self.path(), &json!({"spec": spec}));
    }

    #[track_caller]
    pub fn edit_metadata(&self, metadata: Value) {
        self.world
            .cluster
            .patch(&self.path(), &json!({"metadata": metadata}));
    }

    pub fn delete(&self) {
        self.world.cluster.delete(&self.path());
    }

    /// Deletes the IngressController and removes its finalizers, as a user must when no operator is
    /// running.
    pub fn delete_by_force(&self) {
        self.delete();
        if self.object().is_object() {
            self.edit_metadata(json!({"finalizers": null}));
        }
    }

    /// Waits for a condition of the current generation, written as `Type=Status` or
    /// `Type=Status/Reason`, and returns its message.
    #[track_caller]
    pub fn wait_for(&self, wanted: &str) -> String {
        let is_wanted = |it: &Condition| it.summary.starts_with(wanted) && it.is_current;
        let seen = eventually(
            wanted,
            || self.conditions(),
            |all| all.iter().any(is_wanted),
        );
        seen.into_iter()
            .find(is_wanted)
            .expect("it was just seen")
            .message
    }

    #[track_caller]
    pub fn wait_until_ready(&self) {
        self.wait_for("Ready=True");
    }

    /// Returns whether the condition holds already. `wanted` is written as for [`Self::wait_for`].
    pub fn has(&self, wanted: &str) -> bool {
        let is_wanted = |it: &Condition| it.summary.starts_with(wanted) && it.is_current;
        self.conditions().iter().any(is_wanted)
    }

    fn conditions(&self) -> Vec<Condition> {
        let object = self.object();
        let conditions = items(&object["status"]["conditions"]).iter();
        conditions
            .map(|it| {
                let [kind, status, reason] = ["type", "status", "reason"].map(|key| text(&it[key]));
                Condition {
                    summary: format!("{kind}={status}/{reason}"),
                    message: text(&it["message"]),
                    is_current: it["observedGeneration"] == object["metadata"]["generation"],
                }
            })
            .collect()
    }

    /// Waits for an Event on the IngressController that has this reason and a message that contains
    /// `word`.
    #[track_caller]
    pub fn wait_for_event(&self, reason: &str, word: &str) {
        self.world.wait_for_event(&self.object(), reason, word);
    }

    fn service_path(&self) -> String {
        self.world.service_path(&format!("{}-lb", self.name))
    }

    /// Returns the Service `NAME-lb`, or null if there is none.
    pub fn service(&self) -> Value {
        self.world.cluster.get(&self.service_path())
    }

    #[track_caller]
    pub fn wait_for_service(&self) -> Value {
        eventually("the Service", || self.service(), Value::is_object)
    }

    /// Returns an annotation of the Service, or null if there is none.
    pub fn annotation(&self, key: &str) -> Value {
        self.service()["metadata"]["annotations"][key].take()
    }

    #[track_caller]
    pub fn wait_for_annotation(&self, key: &str, expected: impl Into<Value>) {
        eventually_eq(|| self.annotation(key), expected.into());
    }

    /// Changes the Service directly with a merge patch, as another user would.
    #[track_caller]
    pub fn edit_service(&self, patch: Value) {
        self.world.cluster.patch(&self.service_path(), &patch);
    }

    /// Changes an unrelated annotation, and waits until the AWS Load Balancer Controller has
    /// reconciled the Service.
    #[track_caller]
    pub fn make_lb_controller_look(&self) {
        let path = format!(
            "/api/v1/namespaces/{}/events?fieldSelector=reason=SuccessfullyReconciled",
            self.world.namespace
        );
        let passes = || -> u64 {
            let events = self.world.cluster.get(&path);
            items(&events["items"])
                .iter()
                .map(|it| it["count"].as_u64().unwrap_or(1))
                .sum()
        };
        let before = passes();
        let version = self.service()["metadata"]["resourceVersion"].take();
        self.edit_service(json!({"metadata": {"annotations": {"example.com/touched": version}}}));
        eventually("the controller to reconcile", passes, |it| *it > before);
    }

    /// Deletes the Service, and waits until it is gone or has been recreated with a new UID.
    #[track_caller]
    pub fn delete_service(&self) {
        let uid = || self.service()["metadata"]["uid"].take();
        let old = uid();
        self.world.cluster.delete(&self.service_path());
        eventually("the Service to be deleted", uid, |seen| *seen != old);
    }

    /// Waits until the cloud provider has built the Service's load balancer, and returns it.
    #[track_caller]
    pub fn load_balancer(&self) -> LoadBalancer<'a> {
        let has_address = |it: &Value| it["status"]["loadBalancer"]["ingress"][0].is_object();
        let service = eventually("the Service's address", || self.service(), has_address);
        self.world.cloud.behind(&service)
    }
}

impl World {
    #[track_caller]
    pub(super) fn wait_for_event(&self, object: &Value, reason: &str, word: &str) {
        let uid = text(&object["metadata"]["uid"]);
        let namespace = &self.namespace;
        let path =
            format!("/api/v1/namespaces/{namespace}/events?fieldSelector=involvedObject.uid={uid}");
        let events = || -> Vec<_> {
            let list = self.cluster.get(&path);
            let events = items(&list["items"]).iter();
            events
                .map(|it| (text(&it["reason"]), text(&it["message"])))
                .collect()
        };
        eventually(&format!("a {reason} Event about {word}"), events, |seen| {
            seen.iter()
                .any(|(why, message)| why == reason && message.contains(word))
        });
    }
}

#[derive(Debug)]
struct Condition {
    summary: String,
    message: String,
    is_current: bool,
}
