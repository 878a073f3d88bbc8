//! What a policy of either kind reports.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How the load balancers that the policy covers fare.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PolicyStatus {
    /// The generation of the spec that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// How many objects the policy covers.
    pub matched: i64,

    /// How many of them are known to be as the policy asks.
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

    /// `IngressController`, `Service`, `Ingress` or `Gateway`.
    pub kind: String,

    /// As on the object's own conditions.
    pub reason: String,

    /// The key or annotation at fault.
    pub message: String,
}
