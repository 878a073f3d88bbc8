//! The TagPolicy resource, which defines the tags and annotations that load balancers get and must
//! have.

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
    doc = "A TagPolicy defines in one place which tags and annotations load balancers get, and which ones they must have. It reports the load balancers that violate its rules.",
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
    /// Selects the namespaces that the policy covers, by label. By default, it covers all
    /// namespaces.
    pub namespace_selector: Option<LabelSelector>,

    /// Selects the objects that the policy covers, by their labels. A Service that belongs to an
    /// IngressController is selected by the labels of the IngressController. Any other Service,
    /// Ingress or Gateway is selected by its own labels. By default, all objects are selected.
    pub selector: Option<LabelSelector>,

    /// Which Services the policy writes its tags and annotations to. With `Managed`, it writes to
    /// the Services of IngressControllers, and checks only its `required` rules on other Services.
    /// With `ManagedOnly`, it writes to the Services of IngressControllers and ignores other
    /// Services. With `All`, it writes to every LoadBalancer Service.
    #[serde(default)]
    pub services: Coverage,

    /// The kinds of object that the policy writes to and checks. `Ingress` and `Gateway` cover
    /// every Ingress or Gateway that has its own load balancer. If you omit this field, the policy
    /// writes to Services, and checks only its `required` rules on Ingresses and Gateways.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 3))]
    pub kinds: Vec<FrontendKind>,

    /// Whether the policy takes effect. With `Enforce`, it does. With `Audit`, the policy writes
    /// and blocks nothing, and only reports in its own status what it would change.
    #[serde(default)]
    pub mode: Mode,

    /// Decides which policy wins when several set the same key: the one with the higher priority.
    /// If policies with equal priority set different values, lbsteward reports a `PolicyConflict`.
    #[serde(default)]
    #[schemars(range(min = i32::MIN, max = i32::MAX))]
    pub priority: i32,

    /// Default tags. The owner of a load balancer can override them by setting another value for
    /// the same key.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "schema::tags")]
    pub defaults: BTreeMap<String, String>,

    /// Enforced tags. They override any value that the owner of a load balancer sets for the same
    /// key.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "schema::tags")]
    pub enforced: BTreeMap<String, String>,

    /// Enforced tags that take their values from labels of the namespace. Each entry maps a tag key
    /// to a label key, such as `team: example.com/team`. If a namespace lacks the label, its load
    /// balancers do not get the tag.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = schema::MAX_RULES))]
    pub from_namespace_labels: BTreeMap<String, String>,

    /// Enforced tags that take their values from annotations of the namespace. Each entry maps a
    /// tag key to an annotation key. Use this for values that a label cannot hold, such as an
    /// e-mail address.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = schema::MAX_RULES))]
    pub from_namespace_annotations: BTreeMap<String, String>,

    /// The tags that a load balancer must have. It does not matter who sets them: the load
    /// balancer's owner, this policy or another source.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_RULES))]
    pub required: Vec<RequiredTag>,

    /// Annotations for the Services and Ingresses that the policy covers. Defaults, enforced values
    /// and requirements work as they do for tags. If a change would recreate an existing load
    /// balancer, interrupt its traffic or open it to more clients, lbsteward does not apply the
    /// change, and reports `AnnotationHeldBack`.
    pub annotations: Option<AnnotationRules>,

    /// The keys of annotations that an IngressController may not set in `spec.service.annotations`.
    /// In a key, `*` matches any text. lbsteward does not write a denied annotation. If the Service
    /// already has the annotation, it stays unchanged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_RULES), inner(length(min = 1, max = 317)))]
    pub denied_annotations: Vec<String>,

    /// What happens on a violation. With `Report`, lbsteward only reports it. With `Block`,
    /// lbsteward also refuses to create a Service for an IngressController that violates the
    /// policy. An existing Service is never deleted.
    #[serde(default)]
    pub on_violation: OnViolation,

    /// What happens to the policy's tags and annotations when you delete the policy, or when it no
    /// longer selects a load balancer. With `Retain`, they stay. With `Delete`, lbsteward removes
    /// them and restores any values that they overwrote.
    #[serde(default)]
    pub deletion_policy: TagDeletionPolicy,
}

/// The annotation that removes retained tags and annotations, which are those that stayed after
/// their policy stopped setting them. Its value is a comma-separated list of keys. Users set it on
/// an IngressController, a Service or an Ingress.
pub const DROP_RETAINED: &str = "lbsteward.io/drop-retained";

choice!(
    /// What happens to a policy's tags and annotations when the policy no longer applies.
    #[derive(Default)]
    TagDeletionPolicy {
        #[default]
        Retain,
        Delete,
    }
);

/// The annotations that a policy sets and requires.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AnnotationRules {
    /// Default annotations. The owner of an object can override them by setting another value for
    /// the same key. If an annotation is a list of AWS attributes, lbsteward merges it with the
    /// owner's list, attribute by attribute.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "schema::policy_annotations")]
    pub defaults: BTreeMap<String, String>,

    /// Enforced annotations. They override any value that the owner of an object sets for the same
    /// key.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "schema::policy_annotations")]
    pub enforced: BTreeMap<String, String>,

    /// The annotations that an object must have. It does not matter whether the object's owner or a
    /// policy sets them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_RULES))]
    pub required: Vec<RequiredAnnotation>,
}

/// An annotation that an object must have, and the values that are allowed for it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RequiredAnnotation {
    /// The key of the annotation.
    #[schemars(length(min = 1, max = 317))]
    pub key: String,

    /// The allowed values. If you set neither `values` nor `pattern`, any value that is not empty
    /// is allowed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_ALLOWED_VALUES), inner(length(max = 4096)))]
    pub values: Vec<String>,

    /// A regular expression for values that are allowed in addition to `values`. It must match the
    /// whole value. The syntax is close to RE2, and has no look-around or backreferences.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = schema::MAX_PATTERN))]
    pub pattern: Option<String>,

    /// If true, the annotation may be absent. If it is present, its value is still checked.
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

/// A tag that a load balancer must have, and the values that are allowed for it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RequiredTag {
    /// The key of the tag.
    #[schemars(length(min = 1, max = 128))]
    pub key: String,

    /// The allowed values. If you set neither `values` nor `pattern`, any value that is not empty
    /// is allowed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_ALLOWED_VALUES), inner(length(max = 256)))]
    pub values: Vec<String>,

    /// A regular expression for values that are allowed in addition to `values`. It must match the
    /// whole value. The syntax is close to RE2, and has no look-around or backreferences.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = schema::MAX_PATTERN))]
    pub pattern: Option<String>,

    /// If true, the tag may be absent. If it is present, its value is still checked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

choice!(
    /// Whether a TagPolicy takes effect, or only reports what it would change.
    #[derive(Default)]
    Mode {
        #[default]
        Enforce,
        Audit,
    }
);

choice!(
    /// Which Services a TagPolicy writes to.
    #[derive(Default)]
    Coverage {
        #[default]
        Managed,
        ManagedOnly,
        All,
    }
);

choice!(
    /// Whether a policy only reports a violation, or also blocks it.
    #[derive(Default)]
    OnViolation {
        #[default]
        Report,
        Block,
    }
);

choice!(
    /// A kind of object that can have a load balancer.
    #[derive(Hash, PartialOrd, Ord, strum::EnumString, strum::VariantArray)]
    FrontendKind {
        Service,
        Ingress,
        Gateway
    }
);
