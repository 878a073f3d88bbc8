//! The NodeMetadata resource, which declares the labels, annotations and taints that Nodes get from
//! Cluster API, OpenStack or vSphere.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema;

/// The Nodes to manage, and the sources of their labels, annotations and taints.
#[serde_with::skip_serializing_none]
#[derive(CustomResource, Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "lbsteward.io",
    version = "v1",
    kind = "NodeMetadata",
    plural = "nodemetadata",
    status = "NodeMetadataStatus",
    shortname = "lbnm",
    category = "lbsteward",
    derive = "Default",
    doc = "A NodeMetadata keeps the labels, annotations and taints of Nodes in sync with Cluster API, OpenStack or vSphere. It takes effect only while the separate controller `lbsteward nodes` is running.",
    printcolumn = r#"{"name":"Matched","type":"integer","jsonPath":".status.matched"}"#,
    printcolumn = r#"{"name":"Synced","type":"integer","jsonPath":".status.synced"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct NodeMetadataSpec {
    /// Selects the Nodes to manage, by label. By default, all Nodes are selected.
    pub node_selector: Option<LabelSelector>,

    /// Copies labels, annotations and taints from each Node's Cluster API Machine.
    pub machines: Option<MachineSource>,

    /// Sets labels from the attributes of each Node's OpenStack server.
    pub openstack: Option<OpenStackSource>,

    /// Sets labels from the attributes of each Node's vSphere virtual machine.
    pub vsphere: Option<VSphereSource>,
}

/// What to copy from Cluster API Machines, and where to find them.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MachineSource {
    /// The keys of the Machine's labels to copy to the Node. In a key, `*` matches any text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_RULES), inner(length(min = 1, max = 317)))]
    pub labels: Vec<String>,

    /// The keys of the Machine's annotations to copy to the Node. In a key, `*` matches any text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_RULES), inner(length(min = 1, max = 317)))]
    pub annotations: Vec<String>,

    /// If true, lbsteward copies the taints in the Machine's `spec.taints` and in the Machine's
    /// annotation `lbsteward.io/taints` to the Node.
    #[serde(default)]
    pub taints: bool,

    /// The Secret with a kubeconfig for the management cluster that holds the Machines. The
    /// kubeconfig must be under the key `value` or `kubeconfig`. By default, lbsteward reads the
    /// Machines from this cluster.
    pub kubeconfig_secret: Option<SecretName>,

    /// The namespace of the Machines. By default, lbsteward searches all namespaces.
    #[schemars(length(max = 63), pattern(schema::DNS_LABEL))]
    pub namespace: Option<String>,
}

/// How to connect to OpenStack, and which labels to set from it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OpenStackSource {
    /// The Secret with the OpenStack credentials. It must have the key `clouds.yaml`, and may have
    /// a CA certificate under `ca.crt`.
    pub credentials_secret: SecretName,

    /// The name of the entry in `clouds.yaml` to use. If the file has only one entry, that entry is
    /// the default. Otherwise the default is `openstack`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cloud: Option<String>,

    /// The labels to set on the Node. Each entry maps a label key to an attribute of the server:
    /// `HostID`, `HostName`, `AvailabilityZone`, `Region`, `Flavor` or `Metadata:KEY`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = schema::MAX_RULES))]
    pub labels: BTreeMap<String, String>,

    /// The providerID to set on a Node that has none. `Regional` sets `openstack://REGION/ID`,
    /// `Legacy` sets `openstack:///ID`, and `Keep` sets nothing. lbsteward never changes an
    /// existing providerID.
    #[serde(default, rename = "providerID")]
    pub provider_id: ProviderIdForm,
}

choice!(
    /// The format of the providerID to set on an OpenStack Node that has none.
    #[derive(Default)]
    ProviderIdForm {
        #[default]
        Keep,
        Regional,
        Legacy,
    }
);

/// How to connect to vCenter, and which labels to set from it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VSphereSource {
    /// The URL of the vCenter server, such as `https://vcenter.example.com`.
    #[schemars(length(max = 300), pattern("^https?://[^@]+$"))]
    pub server: String,

    /// The Secret with the vCenter credentials. It must have the keys `username` and `password`,
    /// and may have a CA certificate under `ca.crt`.
    pub credentials_secret: SecretName,

    /// The labels to set on the Node. Each entry maps a label key to an attribute of the virtual
    /// machine: `Host`, `Cluster`, `Datacenter`, `Datastore`, `ResourcePool`, `HostGroup` or
    /// `Tag:CATEGORY`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = schema::MAX_RULES))]
    pub labels: BTreeMap<String, String>,
}

/// A reference to a Secret.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretName {
    /// The namespace of the Secret. With the default RBAC rules, `lbsteward nodes` can read only
    /// the Secrets in its own namespace.
    #[schemars(length(max = 63), pattern(schema::DNS_LABEL))]
    pub namespace: String,

    /// The name of the Secret.
    #[schemars(length(max = 253), pattern(schema::DNS_NAME))]
    pub name: String,
}

/// How many of the selected Nodes are in sync with their sources, and which ones have problems.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeMetadataStatus {
    /// The generation of the spec that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// The number of selected Nodes.
    pub matched: i64,

    /// The number of selected Nodes that are in sync with every source.
    pub synced: i64,

    /// The first 20 problems with individual Nodes.
    pub problems: Vec<NodeProblem>,

    /// The conditions of this object. `Admitted` reports whether the spec is valid,
    /// `SourcesReachable` whether the sources can be read, and `NodesSynced` whether all selected
    /// Nodes are in sync. `Ready` summarizes the other three.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

/// A problem with one Node.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct NodeProblem {
    /// The name of the Node.
    pub node: String,

    /// The type of problem, such as `InstanceNotFound`. These are the same reasons as in the
    /// condition `NodesSynced`.
    pub reason: String,

    /// A message that explains the problem.
    pub message: String,
}
