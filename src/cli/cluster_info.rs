//! Support for the file that `import cluster` writes. `check` and `render` read that file in place
//! of a cluster. It holds trimmed copies of cluster objects, each annotated as imported, and a
//! ClusterInfo document that specifies the platform.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::{
    admissionregistration::v1::MutatingWebhookConfiguration, core::v1::Namespace,
};
use kube::{ResourceExt, core::ObjectMeta};
use lbsteward_core::platform::Platform;
use serde::Deserialize;
use serde_json::{Value, json};

/// The annotation on each object that `import cluster` copied. Such an object gives context, and
/// does not count as one of the objects to check.
pub const IMPORTED: &str = "lbsteward.io/imported";

/// A document that records the cluster's platform. It is needed because plain Kubernetes has no
/// object for that purpose. This kind exists only in files, and has no CRD.
#[derive(Deserialize)]
pub struct ClusterInfo {
    /// Never read. It is declared because strict decoding refuses unknown fields.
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

/// Decodes a MutatingWebhookConfiguration, or returns `None` if the document is of another kind. A
/// configuration that cannot be decoded is treated as having no webhooks.
pub fn webhook_configuration(document: &Value) -> Option<MutatingWebhookConfiguration> {
    let decode = |fields: Value| serde_json::from_value(fields).ok();
    let name_only = json!({"metadata": {"name": document["metadata"]["name"]}});
    if document["kind"] != "MutatingWebhookConfiguration" {
        return None;
    }
    decode(document.clone()).or_else(|| decode(name_only))
}

/// Merges each Namespace from the user's manifests with the imported Namespace of the same name,
/// and drops the imported copy. This imitates `kubectl apply`, which keeps the labels and
/// annotations that others have set on the live Namespace. `namespace` returns the Namespace inside
/// an element of `all`.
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
        // Merge only if there is exactly one imported copy. With imports from several clusters, it
        // is not known which cluster the Namespace will be applied to.
        if let Some([imported_copy]) = imported.get_mut(&object.name_any()).map(Vec::as_mut_slice) {
            let mut merged = namespace(imported_copy).clone();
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
