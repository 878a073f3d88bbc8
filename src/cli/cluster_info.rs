//! What `import cluster` tells `check` and `render` beside ordinary objects.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::{
    admissionregistration::v1::MutatingWebhookConfiguration, core::v1::Namespace,
};
use kube::{ResourceExt, core::ObjectMeta};
use lbsteward_core::platform::Platform;
use serde::Deserialize;
use serde_json::{Value, json};

/// Marks an object that was copied from a cluster, and so is not one of those to check.
pub const IMPORTED: &str = "lbsteward.io/imported";

/// The one fact that no object of a plain Kubernetes cluster states. It exists only in files.
#[derive(Deserialize)]
pub struct ClusterInfo {
    #[serde(default, rename = "metadata")]
    _metadata: ObjectMeta,
    pub platform: Platform,
}

impl ClusterInfo {
    pub fn document(platform: Platform) -> Value {
        json!({
            "apiVersion": "lbsteward.io/v1",
            "kind": "ClusterInfo",
            "metadata": {"name": "cluster"},
            "platform": platform,
        })
    }
}

pub fn is_imported(document: &Value) -> bool {
    document["metadata"]["annotations"][IMPORTED].is_string()
}

/// Returns `None` for another kind. A configuration that cannot be read counts as one without webhooks.
pub fn webhook_configuration(document: &Value) -> Option<MutatingWebhookConfiguration> {
    let decode = |fields: Value| serde_json::from_value(fields).ok();
    let name = json!({"metadata": {"name": document["metadata"]["name"]}});
    if document["kind"] != "MutatingWebhookConfiguration" {
        return None;
    }
    decode(document.clone()).or_else(|| decode(name))
}

/// Applying a Namespace keeps the labels and annotations that others gave it. So each Namespace of the pipeline's own
/// gets those of its imported namesake, and takes its place.
pub fn apply_over_imported<T>(all: &mut Vec<T>, namespace: fn(&mut T) -> &mut Namespace) {
    let (mut imported, mut own) = (BTreeMap::<String, Vec<T>>::new(), Vec::new());
    for mut entry in all.drain(..) {
        let object = namespace(&mut entry);
        match object.annotations().contains_key(IMPORTED) {
            true => imported.entry(object.name_any()).or_default().push(entry),
            false => own.push(entry),
        }
    }
    let mut replaced = BTreeSet::new();
    for object in own.iter_mut().map(namespace) {
        // With the files of several clusters in the input, it is not known which of them it is applied to.
        if let Some([stored]) = imported.get_mut(&object.name_any()).map(Vec::as_mut_slice) {
            let mut merged = namespace(stored).clone();
            merged.annotations_mut().remove(IMPORTED);
            merged.labels_mut().append(object.labels_mut());
            merged.annotations_mut().append(object.annotations_mut());
            replaced.insert(merged.name_any());
            *object = merged;
        }
    }
    imported.retain(|name, _| !replaced.contains(name));
    all.extend(own.into_iter().chain(imported.into_values().flatten()));
}
