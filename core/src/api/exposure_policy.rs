//! The ExposurePolicy resource: which load balancers may be public.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{load_balancer::Scope, policy_status::PolicyStatus, schema, tag_policy::OnViolation};

/// The namespaces that the policy covers, and the scopes that their load balancers may have.
#[derive(CustomResource, Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "lbsteward.io",
    version = "v1",
    kind = "ExposurePolicy",
    status = "ExposurePolicyStatus",
    shortname = "lbep",
    category = "lbsteward",
    derive = "Default",
    doc = "States which load balancers may be public, whoever owns them, and reports those that are so without leave.",
    printcolumn = r#"{"name":"OnViolation","type":"string","jsonPath":".spec.onViolation"}"#,
    printcolumn = r#"{"name":"Matched","type":"integer","jsonPath":".status.matched"}"#,
    printcolumn = r#"{"name":"Compliant","type":"integer","jsonPath":".status.compliant"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ExposurePolicySpec {
    /// Selects namespaces by label. Default: all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,

    /// The scopes that a load balancer may have.
    #[serde(default = "only_internal")]
    #[schemars(length(min = 1, max = 2))]
    pub allowed_scopes: Vec<Scope>,

    /// Load balancers that may have any scope.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_EXCEPTIONS))]
    pub exceptions: Vec<Exception>,

    /// `Report` only shows a violation. Under `Block` none is created, and none widened in place; a
    /// live load balancer is never withdrawn.
    #[serde(default)]
    pub on_violation: OnViolation,
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Exception {
    /// The namespace that it holds for.
    #[schemars(length(max = 63), pattern(schema::DNS_LABEL))]
    pub namespace: String,

    /// The Service, Ingress or Gateway, or the IngressController that owns the Service. Default: all
    /// in the namespace.
    #[schemars(length(max = 253), pattern(schema::DNS_NAME))]
    pub name: Option<String>,

    /// Why, for whoever reads the policy.
    #[schemars(length(max = 1024))]
    pub reason: Option<String>,

    /// From then on the load balancer is reported, and under `Block` not created again. Default: never.
    pub expires: Option<Time>,
}

/// How the load balancers fare, and the facts by which they were judged.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ExposurePolicyStatus {
    #[serde(flatten)]
    pub summary: PolicyStatus,

    /// The platform whose annotations count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub platform: Option<String>,

    /// The exceptions that have not expired.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exceptions: Vec<Exception>,
    /// The IngressClasses, and whether each builds load balancers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ingress_classes: Vec<IngressClassStatus>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IngressClassStatus {
    /// The class's name.
    pub name: String,
    /// Its Ingresses get a load balancer from their controller, and not through a Service.
    pub has_load_balancer: bool,
    /// The scope that its parameters set, whatever an Ingress says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
}

fn only_internal() -> Vec<Scope> {
    vec![Scope::Internal]
}
