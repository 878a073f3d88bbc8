//! The TagPolicy resource: what every load balancer must carry.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{policy_status::PolicyStatus, schema};

/// The load balancers that the policy covers, and its rules for them.
#[serde_with::skip_serializing_none]
#[derive(CustomResource, Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "lbsteward.io",
    version = "v1",
    kind = "TagPolicy",
    status = "PolicyStatus",
    shortname = "lbtp",
    category = "lbsteward",
    derive = "Default",
    doc = "States once which tags and annotations load balancers get and must have, and reports those that break the rule.",
    printcolumn = r#"{"name":"Priority","type":"integer","jsonPath":".spec.priority"}"#,
    printcolumn = r#"{"name":"Mode","type":"string","jsonPath":".spec.mode"}"#,
    printcolumn = r#"{"name":"OnViolation","type":"string","jsonPath":".spec.onViolation"}"#,
    printcolumn = r#"{"name":"Matched","type":"integer","jsonPath":".status.matched"}"#,
    printcolumn = r#"{"name":"Compliant","type":"integer","jsonPath":".status.compliant"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct TagPolicySpec {
    /// Selects namespaces by label. Default: all.
    pub namespace_selector: Option<LabelSelector>,

    /// Selects by the labels of the IngressController, of a Service that has none, or of the Ingress or
    /// Gateway. Default: all.
    pub selector: Option<LabelSelector>,

    /// Which Services the policy writes to. `Managed` writes to those of IngressControllers, and checks only
    /// `required` on the others. `ManagedOnly` does not look at the others. `All` writes to every LoadBalancer Service.
    #[serde(default)]
    pub services: Coverage,
    /// The kinds that the policy writes to and judges. `Ingress` and `Gateway` stand for all that have a load
    /// balancer of their own. With no list, it writes to Services, and checks only `required` on the other two kinds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 3))]
    pub kinds: Vec<FrontendKind>,

    /// `Audit` reports in this policy's status what it would change, and writes and blocks nothing.
    #[serde(default)]
    pub mode: Mode,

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

    /// The same from the namespace's annotations, which can hold what a label cannot, such as an
    /// e-mail address: tag key to annotation key.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = schema::MAX_RULES))]
    pub from_namespace_annotations: BTreeMap<String, String>,

    /// Tags that a load balancer must have, from whatever source.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_RULES))]
    pub required: Vec<RequiredTag>,

    /// Annotations for the Services and Ingresses that the policy covers. They follow the rules of tags, but one that would
    /// rebuild a live load balancer or let more clients in is held back and reported.
    pub annotations: Option<AnnotationRules>,

    /// Annotations that `service.annotations` may not set; `*` stands for any text. A denied
    /// annotation is not written, and one that is on a live Service already stays as it is.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_RULES), inner(length(min = 1, max = 317)))]
    pub denied_annotations: Vec<String>,

    /// `Report` only shows a violation. `Block` also creates no Service; a live one is never withdrawn.
    #[serde(default)]
    pub on_violation: OnViolation,

    /// What happens to the policy's tags and annotations when the policy is deleted or stops selecting a load balancer.
    /// With `Retain` they stay. With `Delete` lbsteward removes them, and restores the values that they overwrote.
    #[serde(default)]
    pub deletion_policy: TagDeletionPolicy,
}

/// On an IngressController, a Service or an Ingress: the keys of the retained tags and annotations to remove, separated by commas.
pub const DROP_RETAINED: &str = "lbsteward.io/drop-retained";

choice!(
    #[derive(Default)]
    TagDeletionPolicy {
        #[default]
        Retain,
        Delete,
    }
);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AnnotationRules {
    /// Annotations that a team may override. A list of AWS attributes is merged with the team's, name by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "schema::policy_annotations")]
    pub defaults: BTreeMap<String, String>,

    /// Annotations that a team may not override.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "schema::policy_annotations")]
    pub enforced: BTreeMap<String, String>,

    /// Annotations that an object must have, from whatever source.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_RULES))]
    pub required: Vec<RequiredAnnotation>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RequiredAnnotation {
    /// The annotation's key.
    #[schemars(length(min = 1, max = 317))]
    pub key: String,

    /// The values allowed. With neither these nor a `pattern`: any but the empty one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_ALLOWED_VALUES), inner(length(max = 4096)))]
    pub values: Vec<String>,

    /// Further values allowed: a regular expression that must match the whole value, as for a tag.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = schema::MAX_PATTERN))]
    pub pattern: Option<String>,

    /// The annotation may be absent; only its value is checked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

impl From<RequiredAnnotation> for RequiredTag {
    fn from(rule: RequiredAnnotation) -> Self {
        let RequiredAnnotation {
            key,
            values,
            pattern,
            optional,
        } = rule;
        Self {
            key,
            values,
            pattern,
            optional,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RequiredTag {
    /// The tag's key.
    #[schemars(length(min = 1, max = 128))]
    pub key: String,

    /// The values allowed. With neither these nor a `pattern`: any but the empty one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_ALLOWED_VALUES), inner(length(max = 256)))]
    pub values: Vec<String>,

    /// Further values allowed: a regular expression, in the syntax of Rust's `regex`, which is close to RE2's, that must match the whole value.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = schema::MAX_PATTERN))]
    pub pattern: Option<String>,

    /// The tag may be absent; only its value is checked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

choice!(
    #[derive(Default)]
    Mode {
        #[default]
        Enforce,
        Audit,
    }
);

choice!(
    #[derive(Default)]
    Coverage {
        #[default]
        Managed,
        ManagedOnly,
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

choice!(
    #[derive(Hash, PartialOrd, Ord, strum::EnumString, strum::VariantArray)]
    FrontendKind {
        Service,
        Ingress,
        Gateway
    }
);
