//! LoadBalancer Services that lbsteward did not create, and what their owners do to them.

use serde_json::{Value, json};

use super::cloud::LoadBalancer;
use super::{World, aws, eventually, eventually_eq};

pub struct ForeignService<'a> {
    world: &'a World,
    path: String,
    object: Value,
}

impl World {
    /// Creates a LoadBalancer Service with this metadata, as its owner would.
    pub fn foreign_service(&self, name: &str, metadata: Value) -> ForeignService<'_> {
        let service = ForeignService {
            world: self,
            path: self.service_path(name),
            object: json!({
                "apiVersion": "v1", "kind": "Service", "metadata": metadata,
                "spec": {"type": "LoadBalancer", "selector": {"app": "theirs"}, "ports": [{"port": 80}]},
            }),
        };
        service.create();
        service
    }
}

impl<'a> ForeignService<'a> {
    fn create(&self) {
        self.world
            .cluster
            .apply(&self.path, &self.object)
            .expect("a Service");
    }

    /// Deletes the Service, and creates it again from the owner's manifest.
    #[track_caller]
    pub fn recreate(&self) {
        self.world.cluster.delete(&self.path);
        eventually(
            "the Service to be deleted",
            || self.object(),
            Value::is_null,
        );
        self.create();
    }

    /// Returns the current Service, or null if there is none.
    pub fn object(&self) -> Value {
        self.world.cluster.get(&self.path)
    }

    pub fn annotations(&self) -> Value {
        self.object()["metadata"]["annotations"].take()
    }

    pub fn labels(&self) -> Value {
        self.object()["metadata"]["labels"].take()
    }

    #[track_caller]
    pub fn edit_metadata(&self, metadata: Value) {
        let patch = json!({"metadata": metadata});
        self.world.cluster.patch(&self.path, &patch);
    }

    /// Waits until the tags annotation has exactly these items, in any order.
    #[track_caller]
    pub fn wait_for_annotated_tags(&self, expected: &[&str]) {
        let sorted = |mut items: Vec<String>| {
            items.sort();
            items
        };
        let items = || {
            let annotations = self.annotations();
            let text = annotations[aws::TAGS].as_str().unwrap_or_default();
            sorted(text.split_terminator(',').map(String::from).collect())
        };
        eventually_eq(
            items,
            sorted(expected.iter().map(|&it| it.into()).collect()),
        );
    }

    /// Waits for an Event on the Service that has this reason and a message that contains `word`.
    #[track_caller]
    pub fn wait_for_event(&self, reason: &str, word: &str) {
        self.world.wait_for_event(&self.object(), reason, word);
    }

    #[track_caller]
    pub fn load_balancer(&self) -> LoadBalancer<'a> {
        let has_address = |it: &Value| it["status"]["loadBalancer"]["ingress"][0].is_object();
        self.world.cloud.behind(&eventually(
            "the Service's address",
            || self.object(),
            has_address,
        ))
    }
}
