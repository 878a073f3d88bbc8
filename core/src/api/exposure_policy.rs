//! The ExposurePolicy resource, which defines which load balancers may be public and who may
//! connect to them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{load_balancer::Scope, policy_status::PolicyStatus, schema, tag_policy::OnViolation};

/// The namespaces that the policy covers, and the rules for the load balancers in them.
#[derive(CustomResource, Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "lbsteward.io",
    version = "v1",
    kind = "ExposurePolicy",
    status = "ExposurePolicyStatus",
    shortname = "lbep",
    category = "lbsteward",
    derive = "Default",
    doc = "An ExposurePolicy defines which load balancers may be public and who may connect to them. It covers every load balancer in the selected namespaces, whoever created it, and reports those that violate its rules.",
    printcolumn = r#"{"name":"OnViolation","type":"string","jsonPath":".spec.onViolation"}"#,
    printcolumn = r#"{"name":"Matched","type":"integer","jsonPath":".status.matched"}"#,
    printcolumn = r#"{"name":"Compliant","type":"integer","jsonPath":".status.compliant"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ExposurePolicySpec {
    /// Selects the namespaces that the policy covers, by label. By default, it covers all
    /// namespaces.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,

    /// The scopes that a load balancer may have. `External` means public, and `Internal` means
    /// reachable only from a private network.
    #[serde(default = "only_internal")]
    #[schemars(length(min = 1, max = 2))]
    pub allowed_scopes: Vec<Scope>,

    /// The rules for the ports, sources, TLS version and settings of every public load balancer.
    /// They also apply to a load balancer that is public because of an exception. If the exception
    /// sets `ports` or `sourceRanges`, that list replaces the one of the same name here, and the
    /// other rules still apply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external: Option<ListenerRules>,

    /// The rules for the ports, sources, TLS version and settings of every internal load balancer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub internal: Option<ListenerRules>,

    /// The load balancers that are exempt from `allowedScopes`. An exception can also replace the
    /// allowed ports and source ranges. It never lifts `minTLS` or `require`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_EXCEPTIONS))]
    pub exceptions: Vec<Exception>,

    /// What happens on a violation. With `Report`, lbsteward only reports it. With `Block`,
    /// lbsteward also refuses to create a load balancer that violates the policy, or to open such a
    /// load balancer to more clients. An existing load balancer is never deleted.
    ///
    /// To block objects other than the Services of IngressControllers, install lbsteward's
    /// admission policy too.
    #[serde(default)]
    pub on_violation: OnViolation,
}

/// The rules for the ports, sources, TLS version and settings of a load balancer.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListenerRules {
    /// The ports that a load balancer may listen on. By default, all ports are allowed.
    #[schemars(length(min = 1, max = schema::MAX_ALLOWED_PORTS), inner(range(min = 1, max = 65535)))]
    pub ports: Option<Vec<i32>>,

    /// The address ranges from which a load balancer may accept traffic, in CIDR notation. Every
    /// source that a listener allows must be inside these ranges. By default, all sources are
    /// allowed.
    #[schemars(length(min = 1, max = schema::MAX_SOURCE_RANGES), inner(length(max = 49), pattern(schema::CIDR)))]
    pub source_ranges: Option<Vec<String>>,

    /// The oldest TLS version that a listener may accept. If you set this field, a plain HTTP
    /// listener must redirect to HTTPS. A listener that only passes TCP through is not checked.
    #[serde(rename = "minTLS")]
    pub min_tls: Option<TlsVersion>,

    /// The load balancer settings that must be turned on. A setting is not checked on a type of
    /// load balancer that lacks it, such as `DeletionProtection` on an AWS Classic load balancer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 2))]
    pub require: Vec<Setting>,
}

choice!(
    /// A version of TLS.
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
    /// A load balancer setting that a policy can require.
    #[derive(PartialOrd, Ord)]
    Setting {
        AccessLogs,
        DeletionProtection,
    }
);

choice!(
    /// The kind of object that an exception applies to.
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

/// An exception to the policy, for one object or for several objects in one namespace.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Exception {
    /// The namespace that the exception applies to.
    #[schemars(length(max = 63), pattern(schema::DNS_LABEL))]
    pub namespace: String,

    /// The kind of object that the exception applies to. By default, it applies to every kind.
    pub kind: Option<ExceptionKind>,

    /// The name of the object that the exception applies to. For a Service that an
    /// IngressController owns, you can give the name of the IngressController. By default, the
    /// exception applies to every name in the namespace.
    #[schemars(length(max = 253), pattern(schema::DNS_NAME))]
    pub name: Option<String>,

    /// Why the exception exists, such as a ticket number. lbsteward shows this text in reports.
    #[schemars(length(max = 1024))]
    pub reason: Option<String>,

    /// Who approved the exception. lbsteward shows this text in reports, and does not verify it.
    #[schemars(length(max = 256))]
    pub approved_by: Option<String>,

    /// The time at which the exception ends. From then on, the load balancer keeps running but is
    /// reported as a violation. With `onViolation: Block`, it also cannot be created again once it
    /// is deleted. By default, the exception never ends.
    pub expires: Option<Time>,

    /// The ports that the load balancer may listen on. This list replaces the policy's `ports`.
    #[schemars(length(min = 1, max = schema::MAX_ALLOWED_PORTS), inner(range(min = 1, max = 65535)))]
    pub ports: Option<Vec<i32>>,

    /// The address ranges from which the load balancer may accept traffic, in CIDR notation. This
    /// list replaces the policy's `sourceRanges`.
    #[schemars(length(min = 1, max = schema::MAX_SOURCE_RANGES), inner(length(max = 49), pattern(schema::CIDR)))]
    pub source_ranges: Option<Vec<String>>,
}

impl Exception {
    /// Returns the exception's reason, approver and expiry as one line for a report.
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

/// How many load balancers comply with the policy, and the facts that lbsteward used to check them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ExposurePolicyStatus {
    #[serde(flatten)]
    pub summary: PolicyStatus,

    /// The platform that lbsteward runs for, such as `aws`. It determines which annotations make a
    /// load balancer internal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub platform: Option<String>,

    /// The exceptions that have not expired.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exceptions: Vec<Exception>,

    /// Warnings about exceptions that need your attention. At most 20 are listed, with the most
    /// urgent first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<ExceptionWarning>,

    /// The cluster's IngressClasses, and whether each one creates load balancers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ingress_classes: Vec<IngressClassStatus>,
}

/// What lbsteward knows about one IngressClass.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IngressClassStatus {
    /// The name of the IngressClass.
    pub name: String,
    /// True if the class's controller creates load balancers for Ingresses directly, and not
    /// through a Service.
    pub has_load_balancer: bool,
    /// The scope that the class or its parameters set for all its Ingresses. It overrides what an
    /// Ingress specifies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
}

/// A warning about one exception.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExceptionWarning {
    /// Why the exception needs attention. Its namespace does not exist (`NamespaceNotFound`), it
    /// expires within 14 days (`ExpiresSoon`), or it has expired (`Expired`).
    pub reason: WarningReason,
    /// A message that identifies the exception and explains what to do.
    pub message: String,
}

choice!(
    /// Why an exception needs attention. The values are ordered from most to least urgent.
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
