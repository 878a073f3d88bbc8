//! Holds the metadata of a namespace that policies use, to select objects and to copy values into
//! tags.

use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;

use crate::string_map::StringMap;

/// The label that holds a namespace's name. The API server sets it on every namespace.
pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

/// The labels, annotations and UID of a namespace.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct NamespaceMeta {
    pub labels: StringMap,
    pub annotations: StringMap,
    pub uid: Option<String>,
    /// Whether the Namespace is absent from the manifests being checked, so that its labels and
    /// annotations are unknown.
    pub is_missing: bool,
}

impl NamespaceMeta {
    /// Returns a namespace of which only the name is known.
    pub fn named(name: &str) -> Self {
        Self {
            labels: StringMap::from([(NAMESPACE_NAME.to_owned(), name.to_owned())]),
            ..Self::default()
        }
    }

    pub fn of(namespace: &Namespace) -> Self {
        let mut labels = namespace.labels().clone();
        labels.insert(NAMESPACE_NAME.to_owned(), namespace.name_any());
        Self {
            labels,
            annotations: namespace.annotations().clone(),
            uid: namespace.uid(),
            is_missing: false,
        }
    }

    pub fn name(&self) -> &str {
        self.labels.get(NAMESPACE_NAME).map_or("", String::as_str)
    }
}
