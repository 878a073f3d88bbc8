//! One IngressController, with its Service, load balancer and Events.

use serde_json::{Value, json};

use super::cloud::LoadBalancer;
use super::{World, eventually, eventually_eq, items, text};

/// `base` after a JSON merge patch.
pub fn with(mut base: Value, patch: Value) -> Value {
    json_patch::merge(&mut base, &patch);
    base
}

/// An IngressController with this spec, and a selector unless the spec has its own.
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

    /// The entry of `status.tags` for this key; null if there is none.
    pub fn tag_status(&self, key: &str) -> Value {
        let status = self.status();
        let entry = items(&status["tags"]).iter().find(|tag| tag["key"] == key);
        entry.cloned().unwrap_or_default()
    }

    /// Merges `spec` into the spec; null removes a key.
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

    /// Deletes it as a user does who has no operator left to lift the finalizer.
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

    /// Whether [`Self::wait_for`] would return at once.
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

    /// Waits for an Event on the IngressController with this reason, whose message has `word`.
    #[track_caller]
    pub fn wait_for_event(&self, reason: &str, word: &str) {
        self.world.wait_for_event(&self.object(), reason, word);
    }

    fn service_path(&self) -> String {
        self.world.service_path(&format!("{}-lb", self.name))
    }

    /// The Service as it is now; null if there is none.
    pub fn service(&self) -> Value {
        self.world.cluster.get(&self.service_path())
    }

    #[track_caller]
    pub fn wait_for_service(&self) -> Value {
        eventually("the Service", || self.service(), Value::is_object)
    }

    /// An annotation of the Service; null if there is none.
    pub fn annotation(&self, key: &str) -> Value {
        self.service()["metadata"]["annotations"][key].take()
    }

    #[track_caller]
    pub fn wait_for_annotation(&self, key: &str, expected: impl Into<Value>) {
        eventually_eq(|| self.annotation(key), expected.into());
    }

    /// Changes the Service behind the operator's back, by a merge patch.
    #[track_caller]
    pub fn edit_service(&self, patch: Value) {
        self.world.cluster.patch(&self.service_path(), &patch);
    }

    /// Touches the Service, and waits until the AWS Load Balancer Controller has made a pass over it.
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
        eventually("a pass of the controller", passes, |it| *it > before);
    }

    /// Deletes the Service, and waits until that one is gone.
    #[track_caller]
    pub fn delete_service(&self) {
        let uid = || self.service()["metadata"]["uid"].take();
        let old = uid();
        self.world.cluster.delete(&self.service_path());
        eventually("the Service to go", uid, |seen| *seen != old);
    }

    /// The load balancer of the present Service, once the cloud provider has built it.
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
