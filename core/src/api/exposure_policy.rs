//! The ExposurePolicy resource: which load balancers may be public, and who may connect to them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{load_balancer::Scope, policy_status::PolicyStatus, schema, tag_policy::OnViolation};

/// The namespaces that the policy covers, and what their load balancers may let in.
#[derive(CustomResource, Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "lbsteward.io",
    version = "v1",
    kind = "ExposurePolicy",
    status = "ExposurePolicyStatus",
    shortname = "lbep",
    category = "lbsteward",
    derive = "Default",
    doc = "States which load balancers may be public and who may connect to them, whoever owns them, and reports those that break the rule.",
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

    /// The rules for every public load balancer, also for one that has an exception.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external: Option<ListenerRules>,

    /// The rules for every internal load balancer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub internal: Option<ListenerRules>,

    /// Load balancers that may have any scope, and that may have other ports or sources.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_EXCEPTIONS))]
    pub exceptions: Vec<Exception>,

    /// `Report` only shows a violation. Under `Block` none is created, and none widened in place; a
    /// live load balancer is never withdrawn.
    #[serde(default)]
    pub on_violation: OnViolation,
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListenerRules {
    /// The only ports that a load balancer may listen on. Default: all.
    #[schemars(length(min = 1, max = schema::MAX_ALLOWED_PORTS), inner(range(min = 1, max = 65535)))]
    pub ports: Option<Vec<i32>>,

    /// Every source that a listener lets in has to lie inside these ranges, in CIDR notation. Default: all.
    #[schemars(length(min = 1, max = schema::MAX_SOURCE_RANGES), inner(length(max = 49), pattern(schema::CIDR)))]
    pub source_ranges: Option<Vec<String>>,

    /// The oldest TLS version that a listener may accept. A listener for plain HTTP then has to redirect to HTTPS.
    /// TCP that is passed through is not judged.
    #[serde(rename = "minTLS")]
    pub min_tls: Option<TlsVersion>,

    /// Settings that have to be on. A setting that a type of load balancer lacks is not judged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 2))]
    pub require: Vec<Setting>,
}

choice!(
    #[derive(PartialOrd, Ord)]
    TlsVersion {
        #[serde(rename = "1.0")]
        #[strum(to_string = "1.0")]
        V1_0,
        #[serde(rename = "1.1")]
        #[strum(to_string = "1.1")]
        V1_1,
        #[serde(rename = "1.2")]
        #[strum(to_string = "1.2")]
        V1_2,
        #[serde(rename = "1.3")]
        #[strum(to_string = "1.3")]
        V1_3,
    }
);

choice!(
    #[derive(PartialOrd, Ord)]
    Setting {
        AccessLogs,
        DeletionProtection,
    }
);

choice!(
    #[derive(strum::EnumString)]
    ExceptionKind {
        IngressController,
        Service,
        Ingress,
        Gateway,
        MultiClusterIngress,
        GlobalAccelerator,
    }
);

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Exception {
    /// The namespace that it holds for.
    #[schemars(length(max = 63), pattern(schema::DNS_LABEL))]
    pub namespace: String,

    /// The kind of object that it holds for. Default: every kind.
    pub kind: Option<ExceptionKind>,

    /// The Service, Ingress or Gateway, or the IngressController that owns the Service. Default: all
    /// in the namespace.
    #[schemars(length(max = 253), pattern(schema::DNS_NAME))]
    pub name: Option<String>,

    /// Why, for whoever reads the policy.
    #[schemars(length(max = 1024))]
    pub reason: Option<String>,

    /// Who approved it. Reports show this beside the reason.
    #[schemars(length(max = 256))]
    pub approved_by: Option<String>,

    /// From then on the load balancer is reported, and under `Block` not created again. Default: never.
    pub expires: Option<Time>,

    /// The only ports that the load balancer may listen on, in place of the policy's.
    #[schemars(length(min = 1, max = schema::MAX_ALLOWED_PORTS), inner(range(min = 1, max = 65535)))]
    pub ports: Option<Vec<i32>>,

    /// The ranges that its sources have to lie in, in place of the policy's.
    #[schemars(length(min = 1, max = schema::MAX_SOURCE_RANGES), inner(length(max = 49), pattern(schema::CIDR)))]
    pub source_ranges: Option<Vec<String>>,
}

impl Exception {
    /// Returns its reason, its approver and its expiry, for a report.
    pub fn evidence(&self) -> String {
        let approver = self
            .approved_by
            .iter()
            .map(|it| format!("approved by {it}"));
        let expiry = match &self.expires {
            Some(at) => format!("expires {}", at.0),
            None => "never expires".to_owned(),
        };
        let parts = self.reason.iter().cloned().chain(approver).chain([expiry]);
        Vec::from_iter(parts).join(", ")
    }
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

    /// The exceptions that need attention. It lists the 20 most urgent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<ExceptionWarning>,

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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExceptionWarning {
    /// The exception names a namespace that does not exist, expires within 14 days, or has expired.
    pub reason: WarningReason,
    /// It names the exception, and says what to do.
    pub message: String,
}

choice!(
    #[derive(PartialOrd, Ord)]
    WarningReason {
        NamespaceNotFound,
        ExpiresSoon,
        Expired,
    }
);

fn only_internal() -> Vec<Scope> {
    vec![Scope::Internal]
}
