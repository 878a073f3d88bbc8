//! The status fields that TagPolicy and ExposurePolicy share.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How many of the objects that the policy covers comply with it, and which ones do not.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PolicyStatus {
    /// The generation of the spec that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// The number of objects that the policy covers.
    pub matched: i64,

    /// The number of covered objects that are known to comply with the policy.
    pub compliant: i64,

    /// The violations of the policy, cut off after 20 entries. Definite violations come first, then
    /// the checks whose result is unknown, and last the changes that a policy in `mode: Audit`
    /// would make. Run `lbsteward audit` to list them all.
    pub violations: Vec<PolicyViolation>,

    /// The conditions of the policy. `Admitted` and `Ready` report whether the policy itself is
    /// valid. `PolicyCompliant` reports whether every object that it covers complies.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

/// One violation of the policy by one object.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct PolicyViolation {
    /// The namespace of the object that violates the policy.
    pub namespace: String,

    /// The name of the object.
    pub name: String,

    /// The kind of the object, such as `IngressController`, `Service`, `Ingress` or `Gateway`.
    pub kind: String,

    /// The type of violation, such as `MissingRequiredTag`. These are the same reasons as in the
    /// conditions of an IngressController.
    pub reason: String,

    /// A message that explains the violation, such as which tag or annotation is wrong.
    pub message: String,
}
