//! The limits, patterns and CEL rules in the CRDs' schemas, which make a mistake fail at
//! `kubectl apply`. The `plan` module repeats these checks, because `lbsteward render` runs with no
//! API server, and because a schema cannot catch everything.

use schemars::{Schema, SchemaGenerator, json_schema};

pub const MAX_PORTS: usize = 50;
pub const MAX_ANNOTATIONS: usize = 256;
pub const MAX_LABELS: usize = 64;

/// The maximum number of entries in each list or map of rules in a TagPolicy or a NodeMetadata.
pub const MAX_RULES: usize = 50;
/// The maximum total size of the keys and values in one map of a TagPolicy's annotations. These
/// bytes count twice against the size of a Service or Ingress, because its ledger holds a copy of
/// the annotations.
pub const MAX_POLICY_ANNOTATION_BYTES: usize = 16 * 1024;

pub const MAX_ALLOWED_VALUES: usize = 500;
pub const MAX_PATTERN: usize = 4096;
pub const MAX_EXCEPTIONS: usize = 500;
pub const MAX_SUBNETS: usize = 10;
pub const MAX_SOURCE_RANGES: usize = 256;
pub const MAX_ALLOWED_PORTS: usize = 256;
pub const CIDR: &str = "^[0-9a-fA-F:.]+/[0-9]+$";
pub const DURATION: &str = r"^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$";
pub const DNS_NAME: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";
pub const DNS_LABEL: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";
pub const LABEL_VALUE: &str = "^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$";
/// Matches a character that a tag may not contain. This pattern, `PADDED` and `RESERVED` are
/// written as CEL raw strings (`r'...'`).
const FORBIDDEN_IN_TAG: &str = r"r'[^\p{L}\p{N}\p{Z}_.:/=+@-]'";
/// Matches a leading or trailing space.
const PADDED: &str = r"r'^\p{Z}|\p{Z}$'";
/// Matches a tag key that is reserved for AWS and its controllers.
const RESERVED: &str =
    r"r'^((?i)aws:|kubernetes\.io/|elbv2\.k8s\.aws/|service\.k8s\.aws/)|^KubernetesCluster$'";
const ALLOWED_IN_TAG: &str = "a tag has only letters, digits, spaces and _ . : / = + - @";

/// Returns the schema of a map of tags.
pub fn tags(_: &mut SchemaGenerator) -> Schema {
    // Builds a rule that refuses the map if the CEL expression `is_bad` holds for any key `k`.
    let no_key = |is_bad: String, problem: &str| {
        serde_json::json!({
            "rule": format!("!self.exists(k, {is_bad})"),
            "message": format!("a tag key is refused: {problem}"),
            "messageExpression":
                format!("'tag \"%s\": {problem}'.format([self.filter(k, {is_bad})[0]])"),
        })
    };
    json_schema!({
        "type": "object",
        "maxProperties": 50,
        "x-kubernetes-validations": [
            no_key("size(k) == 0 || size(k) > 128".into(), "a key has 1 to 128 characters"),
            no_key(
                format!("k.matches({FORBIDDEN_IN_TAG})"),
                &format!("lbsteward does not allow a character of this key, on any platform; {ALLOWED_IN_TAG}"),
            ),
            no_key(format!("k.matches({PADDED})"), "the key has a leading or trailing space"),
            no_key(
                format!("k.matches({RESERVED})"),
                "the key is reserved for AWS and its controllers, on every platform",
            ),
        ],
        "additionalProperties": {
            "type": "string",
            "maxLength": 256,
            "x-kubernetes-validations": [
                {
                    "rule": format!("!self.matches({FORBIDDEN_IN_TAG})"),
                    "messageExpression": format!(
                        "'lbsteward does not allow \"%s\" in a value, on any platform; {ALLOWED_IN_TAG}'\
                         .format([self.find({FORBIDDEN_IN_TAG})])"
                    ),
                    "message": format!("lbsteward does not allow a character of this value, on any platform; {ALLOWED_IN_TAG}"),
                },
                {
                    "rule": format!("!self.matches({PADDED})"),
                    "message": "the value has a leading or trailing space; remove it",
                },
            ],
        },
    })
}

/// The key suffixes of the annotations that hold a load balancer's tags.
pub const TAGS_ANNOTATIONS: [&str; 5] = [
    "/aws-load-balancer-additional-resource-tags",
    "alb.ingress.kubernetes.io/tags",
    "/frontend-nlb-tags",
    "/azure-pip-tags",
    "/load-balancer-resource-labels",
];

/// Returns the schema of a map of annotations that a TagPolicy sets.
pub fn policy_annotations(_: &mut SchemaGenerator) -> Schema {
    let holds_tags = TAGS_ANNOTATIONS
        .map(|it| format!("k.endsWith('{it}')"))
        .join(" || ");
    json_schema!({
        "type": "object",
        "maxProperties": MAX_RULES,
        "additionalProperties": {"type": "string", "maxLength": MAX_POLICY_ANNOTATION_BYTES},
        "x-kubernetes-validations": [
            {
                "rule": "!self.exists(k, k.startsWith('lbsteward.io/'))",
                "message": "annotations that start with lbsteward.io/ are lbsteward's own",
            },
            {
                "rule": format!("!self.exists(k, {holds_tags})"),
                "message": "a tags annotation cannot be set here; put the tags in spec.defaults or spec.enforced",
            },
        ],
    })
}

pub fn labels(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "maxProperties": MAX_LABELS,
        "additionalProperties": {"type": "string", "maxLength": 63, "pattern": LABEL_VALUE},
    })
}

/// Returns the schema of an object with any fields. It is for settings that lbsteward passes on to
/// OpenShift, which validates them.
pub fn opaque(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

pub fn target_port(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "x-kubernetes-int-or-string": true,
        "minimum": 1, "maximum": 65535,
        "minLength": 1, "maxLength": 15,
    })
}
