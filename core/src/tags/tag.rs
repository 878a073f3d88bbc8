//! Validated tag keys and values. On every platform, lbsteward accepts what AWS's Elastic Load
//! Balancing APIs accept. A platform can add further restrictions in its `TagRules`.

use std::{borrow::Borrow, collections::BTreeMap, fmt, sync::LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};

/// The maximum number of entries in one map of tags in a spec.
pub const MAX_TAGS: usize = 50;
const MAX_KEY_CHARS: usize = 128;
const MAX_VALUE_CHARS: usize = 256;

/// The key prefixes with which AWS and its two Kubernetes controllers identify their own resources.
const RESERVED_PREFIXES: [&str; 4] = [
    "aws:",
    "kubernetes.io/",
    "elbv2.k8s.aws/",
    "service.k8s.aws/",
];

/// The legacy cluster ownership tag, which AWS's cloud controller still reads.
const RESERVED_KEY: &str = "KubernetesCluster";

/// The tag in which EKS Auto Mode records the name of the cluster.
pub const AUTO_MODE_CLUSTER_TAG: &str = "eks:eks-cluster-name";

/// Prefixes of the ownership tags that `TagKey` accepts. It rejects all other ownership tags as
/// reserved. It has to accept these because a stored ledger (the annotation that records what
/// lbsteward wrote) may contain such keys, and must still parse.
const UNRESERVED_OWNERSHIP_TAGS: [&str; 5] = [
    "ingress.k8s.aws/",
    "ingress.eks.amazonaws.com/",
    "service.eks.amazonaws.com/",
    "gateway.k8s.aws.",
    AUTO_MODE_CLUSTER_TAG,
];

static FORBIDDEN_CHAR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[^\p{L}\p{N}\p{Z}_.:/=+@-]").expect("a valid pattern"));

static COMBINING_MARK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\p{M}").expect("a valid pattern"));

/// The error for a tag whose key or value is not valid.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("tag {key:?}: {problem}")]
pub struct InvalidTag {
    key: String,
    problem: String,
}

/// A tag key that is valid and not reserved.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct TagKey(String);

/// A tag value that is valid.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct TagValue(String);

pub fn parse_tag(key: &str, value: &str) -> Result<(TagKey, TagValue), InvalidTag> {
    let key = TagKey::try_from(key.to_owned())?;
    match TagValue::try_from(value.to_owned()) {
        Ok(value) => Ok((key, value)),
        Err(problem) => Err(InvalidTag {
            key: key.0,
            problem,
        }),
    }
}

/// Returns the reserved prefix or key that `key` matches, if there is one.
fn reserved(key: &str) -> Option<&'static str> {
    let lowercase = key.to_ascii_lowercase();
    RESERVED_PREFIXES
        .into_iter()
        .find(|prefix| lowercase.starts_with(prefix))
        .or((key == RESERVED_KEY).then_some(RESERVED_KEY))
}

/// Whether the key is an ownership tag that `TagKey` accepts. lbsteward must not write such a tag,
/// because the controller would no longer recognise its load balancer.
pub fn is_unreserved_ownership_tag(key: &str) -> bool {
    UNRESERVED_OWNERSHIP_TAGS
        .iter()
        .any(|it| key.starts_with(it))
}

/// Whether AWS or one of its controllers uses this key to identify a resource.
pub fn is_ownership_tag(key: &str) -> bool {
    reserved(key).is_some() || is_unreserved_ownership_tag(key)
}

impl TagKey {
    /// Returns false for `red-hat-*` keys. Managed OpenShift finds its resources by those tags, so
    /// lbsteward never removes them.
    pub fn is_removable(&self) -> bool {
        !self.0.starts_with("red-hat-")
    }
}

impl TryFrom<String> for TagKey {
    type Error = InvalidTag;

    fn try_from(key: String) -> Result<Self, InvalidTag> {
        let problem = if key.is_empty() {
            Some("a key cannot be empty".to_owned())
        } else if let Some(prefix) = reserved(&key) {
            Some(format!(
                "{prefix:?} is reserved for AWS and its controllers, on every platform; choose another key"
            ))
        } else {
            text_problem(&key, "key", MAX_KEY_CHARS)
        };
        match problem {
            None => Ok(Self(key)),
            Some(problem) => Err(InvalidTag {
                key: key.chars().take(2 * MAX_KEY_CHARS).collect(),
                problem,
            }),
        }
    }
}

impl TryFrom<String> for TagValue {
    type Error = String;

    fn try_from(value: String) -> Result<Self, String> {
        text_problem(&value, "value", MAX_VALUE_CHARS).map_or(Ok(Self(value)), Err)
    }
}

/// Returns why `text` is not valid, or `None` if it is. `role` is "key" or "value".
fn text_problem(text: &str, role: &str, limit: usize) -> Option<String> {
    let length = text.chars().count();
    if length > limit {
        Some(format!(
            "the {role} has {length} characters, and lbsteward allows {limit}"
        ))
    } else if let Some(found) = COMBINING_MARK.find(text) {
        Some(format!(
            "lbsteward does not allow the combining mark {:?} in a {role}; type an accented letter as one character (NFC)",
            found.as_str()
        ))
    } else if let Some(found) = FORBIDDEN_CHAR.find(text) {
        Some(format!(
            "lbsteward does not allow {:?} in a {role}, on any platform; a tag has only letters, digits, spaces and _ . : / = + - @",
            found.as_str()
        ))
    } else if text.trim() != text {
        // The cloud controller would trim the spaces, so the tag in the cloud would never match the
        // declared one.
        Some(format!(
            "the {role} has a leading or trailing space; remove it"
        ))
    } else {
        None
    }
}

impl AsRef<str> for TagKey {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for TagKey {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for TagValue {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for TagKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for TagValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Tags that lbsteward may write.
pub type Tags = BTreeMap<TagKey, TagValue>;

pub fn parse_tags<K: AsRef<str>, V: AsRef<str>>(
    pairs: impl IntoIterator<Item = (K, V)>,
) -> Result<Tags, InvalidTag> {
    pairs
        .into_iter()
        .map(|(key, value)| parse_tag(key.as_ref(), value.as_ref()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_aws_allows_is_accepted_unchanged() {
        let (longest_key, longest_value) = ("é".repeat(128), "é".repeat(256));
        for (key, value) in [
            ("Cost Center", "Zürich 2"),
            ("部門", "開発"),
            ("checksum", "YmFyCg=="),
            ("a_b.c:d/e+f-g@h", ""),
            (&longest_key, &longest_value),
        ] {
            let parsed = parse_tag(key, value).unwrap();
            assert_eq!((parsed.0.as_ref(), parsed.1.as_ref()), (key, value));
        }
    }

    #[test]
    fn a_refusal_names_the_key_and_the_character_or_limit() {
        let (long_key, long_value) = ("k".repeat(129), "v".repeat(257));
        for (key, value, cause) in [
            ("dept", "R&D", "\"&\""),
            ("teams", "a,b", "\",\""),
            ("owner", "devops ", "trailing space"),
            (" owner", "devops", "leading"),
            ("mood", "🙂", "🙂"),
            ("note", "a\nb", "\"\\n\""),
            ("city", "Zu\u{308}rich", "NFC"),
            ("", "x", "empty"),
            (&long_key, "x", "128"),
            ("long", &long_value, "256"),
            ("AWS:created", "x", "reserved"),
            ("kubernetes.io/service-name", "x", "reserved"),
            ("elbv2.k8s.aws/cluster", "x", "reserved"),
            ("service.k8s.aws/stack", "x", "reserved"),
            ("KubernetesCluster", "x", "reserved"),
        ] {
            let message = parse_tag(key, value).unwrap_err().to_string();
            assert!(
                message.contains(&format!("{key:?}")),
                "the message lacks the key: {message}"
            );
            assert!(
                message.contains(cause),
                "the message lacks {cause}: {message}"
            );
            let blames_aws = message.contains(" AWS ") && !message.contains("every platform");
            assert!(
                !blames_aws,
                "the message mentions AWS without saying that the rule holds on every platform: {message}"
            );
        }
    }
}
