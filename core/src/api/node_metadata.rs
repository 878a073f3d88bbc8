//! The NodeMetadata resource: labels, annotations and taints that Nodes get from their infrastructure.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema;

/// The Nodes to look after, and the sources of their metadata.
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
    doc = "Keeps labels, annotations and taints of Nodes true to Cluster API, OpenStack or vSphere. It needs `lbsteward nodes` to be running.",
    printcolumn = r#"{"name":"Matched","type":"integer","jsonPath":".status.matched"}"#,
    printcolumn = r#"{"name":"Synced","type":"integer","jsonPath":".status.synced"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct NodeMetadataSpec {
    /// Selects Nodes by label. Default: all.
    pub node_selector: Option<LabelSelector>,

    /// Copies from each Node's Cluster API Machine.
    pub machines: Option<MachineSource>,

    /// Labels from each Node's OpenStack server.
    pub openstack: Option<OpenStackSource>,

    /// Labels from each Node's vSphere virtual machine.
    pub vsphere: Option<VSphereSource>,
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MachineSource {
    /// Keys of the Machine's labels to copy; `*` stands for any text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_RULES), inner(length(min = 1, max = 317)))]
    pub labels: Vec<String>,

    /// Keys of the Machine's annotations to copy; `*` stands for any text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_RULES), inner(length(min = 1, max = 317)))]
    pub annotations: Vec<String>,

    /// Copies the Machine's `spec.taints`, and those in its annotation `lbsteward.io/taints`.
    #[serde(default)]
    pub taints: bool,

    /// A kubeconfig, under the key `value` or `kubeconfig`, for the management cluster that holds
    /// the Machines. Default: this cluster.
    pub kubeconfig_secret: Option<SecretName>,

    /// The namespace of the Machines. Default: all.
    #[schemars(length(max = 63), pattern(schema::DNS_LABEL))]
    pub namespace: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OpenStackSource {
    /// Holds `clouds.yaml`, and optionally `ca.crt`.
    pub credentials_secret: SecretName,

    /// The entry of `clouds.yaml` to use. Default: the only one, else `openstack`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cloud: Option<String>,

    /// Label key to `HostID`, `HostName`, `AvailabilityZone`, `Region`, `Flavor` or `Metadata:KEY`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = schema::MAX_RULES))]
    pub labels: BTreeMap<String, String>,

    /// For a Node without a providerID: `Regional` sets `openstack://REGION/ID`, `Legacy` sets
    /// `openstack:///ID`, and `Keep` sets none. One that is set is never changed.
    #[serde(default, rename = "providerID")]
    pub provider_id: ProviderIdForm,
}

choice!(
    #[derive(Default)]
    ProviderIdForm {
        #[default]
        Keep,
        Regional,
        Legacy,
    }
);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VSphereSource {
    /// The vCenter, such as `https://vcenter.example.com`.
    #[schemars(length(max = 300), pattern("^https?://[^@]+$"))]
    pub server: String,

    /// Holds `username` and `password`, and optionally `ca.crt`.
    pub credentials_secret: SecretName,

    /// Label key to `Host`, `Cluster`, `Datacenter`, `Datastore`, `ResourcePool`, `HostGroup` or
    /// `Tag:CATEGORY`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = schema::MAX_RULES))]
    pub labels: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretName {
    /// The Secret's namespace. The shipped RBAC allows only lbsteward's own.
    #[schemars(length(max = 63), pattern(schema::DNS_LABEL))]
    pub namespace: String,

    /// The Secret's name.
    #[schemars(length(max = 253), pattern(schema::DNS_NAME))]
    pub name: String,
}

/// How the selected Nodes fare.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeMetadataStatus {
    /// The generation of the spec that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// How many Nodes are selected.
    pub matched: i64,

    /// How many of them are true to every source.
    pub synced: i64,

    /// The first 20 problems with single Nodes.
    pub problems: Vec<NodeProblem>,

    /// `Admitted`, `SourcesReachable`, `NodesSynced`, and `Ready`, which sums them up.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct NodeProblem {
    /// The Node's name.
    pub node: String,

    /// As on the condition `NodesSynced`.
    pub reason: String,

    /// What is wrong.
    pub message: String,
}
