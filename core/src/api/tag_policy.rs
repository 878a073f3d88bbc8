//! The TagPolicy resource: what every load balancer must carry.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema;

/// The load balancers that the policy covers, and its rules for them.
#[derive(CustomResource, Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "lbsteward.io",
    version = "v1",
    kind = "TagPolicy",
    status = "TagPolicyStatus",
    shortname = "lbtp",
    category = "lbsteward",
    derive = "Default",
    doc = "States once which tags load balancers get and must have, and reports those that break the rule.",
    printcolumn = r#"{"name":"Priority","type":"integer","jsonPath":".spec.priority"}"#,
    printcolumn = r#"{"name":"OnViolation","type":"string","jsonPath":".spec.onViolation"}"#,
    printcolumn = r#"{"name":"Matched","type":"integer","jsonPath":".status.matched"}"#,
    printcolumn = r#"{"name":"Compliant","type":"integer","jsonPath":".status.compliant"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct TagPolicySpec {
    /// Selects namespaces by label. Default: all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,

    /// Selects by the labels of the IngressController, or of a Service that has none. Default: all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,

    /// `Managed` covers IngressControllers. `All` also covers, and tags, the LoadBalancer Services
    /// that have none.
    #[serde(default)]
    pub services: Coverage,

    /// Where policies set one key, the higher priority wins. A tie that differs is a `PolicyConflict`.
    #[serde(default)]
    #[schemars(range(min = i32::MIN, max = i32::MAX))]
    pub priority: i32,

    /// Tags that a team may override.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "schema::tags")]
    pub defaults: BTreeMap<String, String>,

    /// Tags that a team may not override.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "schema::tags")]
    pub enforced: BTreeMap<String, String>,

    /// Enforced tags whose values come from the namespace: tag key to label key. A namespace
    /// without the label gets no such tag.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = schema::MAX_RULES))]
    pub from_namespace_labels: BTreeMap<String, String>,

    /// Tags that a load balancer must have, from whatever source.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_RULES))]
    pub required: Vec<RequiredTag>,

    /// Annotations that `service.annotations` may not set; `*` stands for any text. A denied
    /// annotation is not written, and one that is on a live Service already stays as it is.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_RULES), inner(length(min = 1, max = 317)))]
    pub denied_annotations: Vec<String>,

    /// `Report` only shows a violation. `Block` also creates no Service; a live one is never withdrawn.
    #[serde(default)]
    pub on_violation: OnViolation,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RequiredTag {
    /// The tag's key.
    #[schemars(length(min = 1, max = 128))]
    pub key: String,

    /// The values allowed. Default: any but the empty one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_ALLOWED_VALUES), inner(length(max = 256)))]
    pub values: Vec<String>,
}

choice!(
    #[derive(Default)]
    Coverage {
        #[default]
        Managed,
        All,
    }
);

choice!(
    #[derive(Default)]
    OnViolation {
        #[default]
        Report,
        Block,
    }
);

/// How the load balancers that the policy covers fare.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TagPolicyStatus {
    /// The generation of the spec that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// How many IngressControllers and Services the policy covers.
    pub matched: i64,

    /// How many of them declare what the policy asks for.
    pub compliant: i64,

    /// The first 20 violations. `lbsteward audit` lists them all.
    pub violations: Vec<PolicyViolation>,

    /// `Admitted` and `Ready` say whether the policy itself is sound, and `PolicyCompliant` whether
    /// all that it covers complies.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct PolicyViolation {
    /// The namespace of the object in violation.
    pub namespace: String,

    /// Its name.
    pub name: String,

    /// `IngressController` or `Service`.
    pub kind: String,

    /// As on the object's own conditions.
    pub reason: String,

    /// The key or annotation at fault.
    pub message: String,
}
