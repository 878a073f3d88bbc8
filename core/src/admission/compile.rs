//! Compiles the ExposurePolicies that have `onViolation: Block` into annotations on a ClusterRole.
//! The ValidatingAdmissionPolicies in `manifests/admission` take that ClusterRole as their
//! parameter, and enforce the rules in the API server. `mod.rs` describes the format of the
//! annotations.

use k8s_openapi::{
    api::rbac::v1::ClusterRole,
    apimachinery::pkg::apis::meta::v1::{LabelSelector, OwnerReference},
    jiff::Timestamp,
};
use kube::{Resource, ResourceExt};

use super::{
    classes::{self, CLASSES},
    format::{PREFIX, key, lines, word},
};
use crate::{
    api::{ExceptionKind, ExposurePolicy, OnViolation, Scope, validate},
    frontend::Classes,
    naming,
    platform::Platform,
    policy::{CompiledException, CompiledExposurePolicy, Limits},
    string_map::StringMap,
};

/// The name of the ClusterRole that holds the rules.
pub const RULES: &str = "lbsteward-admission-rules";

/// The API server's limit on the total size of one object's annotations, keys included.
const MAX_ANNOTATION_BYTES: usize = 256 * 1024;

/// The text that replaces a list of exceptions that does not fit in the annotations.
const TRUNCATED: &str = "truncated";

/// The result of [`compile`].
pub struct CompiledRules<'a> {
    /// The ClusterRole with the rules in its metadata.
    pub holder: ClusterRole,
    /// The policies whose exceptions did not fit. These policies are enforced with no exceptions.
    pub truncated: Vec<&'a ExposurePolicy>,
}

/// Returns a copy of the ClusterRole `live` with up-to-date rules. `classes` holds the cluster's
/// IngressClasses and GatewayClasses. If it is `None`, the existing rules for classes are kept.
pub fn compile<'a>(
    live: &ClusterRole,
    policies: &'a [ExposurePolicy],
    platform: Platform,
    classes: Option<Classes>,
    now: Timestamp,
) -> CompiledRules<'a> {
    let stored = |prefix: String| {
        let all = live.annotations().clone().into_iter();
        all.filter(move |(key, _)| key.starts_with(&prefix))
    };
    let mut annotations = live.annotations().clone();
    annotations.retain(|key, _| !key.starts_with(PREFIX));
    annotations.insert(key("platform"), platform.to_string());
    match classes {
        Some(classes) => annotations.extend(classes::compile(classes)),
        None => annotations.extend(stored(key(CLASSES))),
    }

    let mut enforced = Vec::new();
    for policy in policies {
        // A typo must not turn enforcement off, so an invalid policy keeps its previous rules.
        let rules = rules_of(policy, now).unwrap_or_else(|| stored(field(policy, "")).collect());
        enforced.extend((!rules.is_empty()).then_some(policy));
        annotations.extend(rules);
    }
    enforced.sort_by_key(|policy| policy.name_any());
    let truncated = make_room(&mut annotations, &enforced);

    let mut holder = live.clone();
    let owners = owners(live, &enforced);
    holder.metadata.owner_references = (!owners.is_empty()).then_some(owners);
    holder.metadata.annotations = Some(annotations);
    holder.labels_mut().insert(key("rules"), "true".to_owned());
    CompiledRules { holder, truncated }
}

/// Returns the annotation key for one field of a policy. The key contains the policy's UID, because
/// the policy's name may be too long for a key.
fn field(policy: &ExposurePolicy, name: &str) -> String {
    key(&format!("{}.{name}", policy.uid().unwrap_or_default()))
}

/// Returns the annotations for one policy. Only a `Block` policy gets any. Returns `None` if the
/// policy could not be decoded, or if it is a `Block` policy with an invalid namespace selector.
fn rules_of(policy: &ExposurePolicy, now: Timestamp) -> Option<StringMap> {
    let spec = &policy.spec;
    validate::readable(&policy.metadata).ok()?;
    if spec.on_violation != OnViolation::Block {
        return Some(StringMap::new());
    }
    validate::selector("", &spec.namespace_selector).ok()?;
    let scopes: Vec<_> = spec
        .allowed_scopes
        .iter()
        .map(|it| it.to_string())
        .collect();
    let selector = spec.namespace_selector.clone().unwrap_or_default();
    let rule = CompiledExposurePolicy::compile(policy, now);
    Some(StringMap::from([
        (field(policy, "scopes"), scopes.join(" ")),
        (field(policy, "selector"), selector_lines(selector)),
        (
            field(policy, "internal"),
            limit_words(&rule.internal.limits),
        ),
        (
            field(policy, "external"),
            limit_words(&rule.external.limits),
        ),
        (
            field(policy, "exceptions"),
            lines(rule.unexpired.iter().map(exception_line)),
        ),
    ]))
}

fn selector_lines(selector: LabelSelector) -> String {
    let labels = selector.match_labels.into_iter().flatten();
    let labels = labels.map(|(key, value)| format!("{key} In {value}"));
    let expressions = selector.match_expressions.into_iter().flatten().map(|it| {
        let values: Vec<_> = it.values.iter().flatten().map(|it| word(it)).collect();
        format!("{} {} {}", it.key, it.operator, values.join(","))
    });
    lines(labels.chain(expressions))
}

/// Formats the allowed ports and the allowed ranges as two words. `-` means that the list is not
/// set. If all entries of a list are invalid, its word is empty, which allows nothing.
fn limit_words(limits: &Limits) -> String {
    fn list(items: Option<impl Iterator<Item = impl ToString>>) -> String {
        let texts = items.map(|it| Vec::from_iter(it.map(|it| it.to_string())));
        texts.map_or("-".to_owned(), |it| it.join(","))
    }
    let ports = list(limits.ports.as_ref().map(|it| it.iter()));
    let ranges = list(limits.ranges.as_ref().map(|it| it.iter()));
    format!("{ports} {ranges}")
}

fn exception_line(exception: &CompiledException) -> String {
    let spec = &exception.spec;
    let mut words = vec![
        word(&spec.namespace),
        spec.kind.map_or("*".to_owned(), |it| it.to_string()),
        spec.name.as_deref().map_or("*".to_owned(), word),
        (spec.expires.as_ref()).map_or("never".to_owned(), |at| at.0.to_string()),
        limit_words(&exception.limits),
    ];
    if spec
        .kind
        .is_none_or(|it| it == ExceptionKind::IngressController)
    {
        words.extend(spec.name.as_deref().and_then(naming::hashed_part));
    }
    words.join(" ")
}

/// Drops the longest lists of exceptions until the annotations fit the size limit. Returns the
/// policies that lost their exceptions.
fn make_room<'a>(
    annotations: &mut StringMap,
    policies: &[&'a ExposurePolicy],
) -> Vec<&'a ExposurePolicy> {
    let mut size: usize = annotations.iter().map(|(k, v)| k.len() + v.len()).sum();
    let mut by_length = policies.to_vec();
    by_length.sort_by_cached_key(|it| annotations.get(&field(it, "exceptions")).map(String::len));
    let mut truncated = Vec::new();
    while size > MAX_ANNOTATION_BYTES
        && let Some(policy) = by_length.pop()
        && let Some(text) = annotations.get_mut(&field(policy, "exceptions"))
        && text.len() > TRUNCATED.len()
    {
        size -= std::mem::replace(text, TRUNCATED.to_owned()).len() - TRUNCATED.len();
        // An exception may restrict a public load balancer more tightly than the policy itself
        // does. Dropping the exception must not allow more, so forbid public load balancers.
        let mut exceptions = policy.spec.exceptions.iter();
        if exceptions.any(|it| it.ports.is_some() || it.source_ranges.is_some())
            && let Some(scopes) = annotations.get_mut(&field(policy, "scopes"))
        {
            *scopes = scopes.replace(&Scope::External.to_string(), "");
        }
        truncated.push(policy);
    }
    truncated
}

/// Returns the ClusterRole's owner references: one to each enforced policy, and one to itself if
/// any policy is enforced. References to other owners are kept.
///
/// The garbage collector deletes an object whose owners are all gone. Because the ClusterRole also
/// owns itself, deleting the last policy removes only that policy's reference.
fn owners(live: &ClusterRole, policies: &[&ExposurePolicy]) -> Vec<OwnerReference> {
    let mut owners = live.owner_references().to_vec();
    owners
        .retain(|it| it.kind != ExposurePolicy::kind(&()) && Some(&it.uid) != live.uid().as_ref());
    owners.extend(live.owner_ref(&()).filter(|_| !policies.is_empty()));
    owners.extend(policies.iter().filter_map(|it| it.owner_ref(&())));
    owners
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        api::schema::MAX_EXCEPTIONS,
        frontend::{ClasslessHandler, Objects},
    };

    fn shipped() -> ClusterRole {
        let metadata = json!({"name": RULES, "uid": "holder", "annotations": {"theirs": "x"}});
        serde_json::from_value(json!({"metadata": metadata})).unwrap()
    }

    fn policy(name: &str, mut spec: Value) -> ExposurePolicy {
        if spec["onViolation"].is_null() {
            spec["onViolation"] = json!("Block");
        }
        let metadata = json!({"name": name, "uid": name});
        serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
    }

    fn compiled<'a>(live: &ClusterRole, policies: &'a [ExposurePolicy]) -> CompiledRules<'a> {
        let now = "2026-01-01T00:00:00Z".parse().unwrap();
        compile(live, policies, Platform::Aws, None, now)
    }

    fn text<'a>(holder: &'a ClusterRole, name: &str) -> &'a str {
        &holder.annotations()[&key(name)]
    }

    fn owner_names(holder: &ClusterRole) -> Vec<&str> {
        let owners = holder.owner_references().iter();
        owners.map(|it| &*it.name).collect()
    }

    fn with_exceptions(name: &str, count: usize) -> ExposurePolicy {
        let longest = json!({
            "namespace": "n".repeat(63), "name": "a".repeat(253), "reason": "r".repeat(1024),
            "expires": "2999-01-01T00:00:00Z",
        });
        policy(name, json!({"exceptions": vec![longest; count]}))
    }

    #[test]
    fn a_block_policy_becomes_lines_of_words_without_its_expired_exceptions() {
        let spec = json!({
            "namespaceSelector": {"matchLabels": {"zone": "corp"}, "matchExpressions": [
                {"key": "tier", "operator": "NotIn", "values": ["lab", "a,b\nc d"]},
                {"key": "exempt", "operator": "DoesNotExist"},
            ]},
            "external": {"ports": [443, 80], "sourceRanges": ["10.0.0.0/9", "10.128.0.0/9"]},
            "internal": {"sourceRanges": ["a typo"]},
            "exceptions": [
                {"namespace": "shop", "kind": "Ingress", "ports": [8443], "name": "web", "expires": "2027-01-01T02:00:00+02:00"},
                {"namespace": "shop", "name": "old", "expires": "2025-01-01T00:00:00Z"},
                {"namespace": "edge", "reason": "the routers"},
            ],
        });
        let report = policy("report", json!({"onViolation": "Report"}));
        let holder = compiled(&shipped(), &[report, policy("p", spec)]).holder;

        assert_eq!(owner_names(&holder), [RULES, "p"]);
        assert_eq!(
            json!(holder.annotations()),
            json!({
                "theirs": "x",
                key("platform"): "aws",
                key("p.scopes"): "Internal",
                key("p.selector"): "exempt DoesNotExist \ntier NotIn lab,a?b?c?d\nzone In corp",
                key("p.external"): "80,443 10.0.0.0/8",
                key("p.internal"): "- ",
                key("p.exceptions"): "edge * * never - -\nshop Ingress web 2027-01-01T00:00:00Z 8443 -",
            })
        );
    }

    #[test]
    fn an_exception_ends_with_the_hashed_part_of_the_service_names() {
        for owner in ["shop.example.com", "3scale", &"a".repeat(100)] {
            let spec = json!({"exceptions": [{"namespace": "shop", "name": owner}]});
            let holder = compiled(&shipped(), &[policy("p", spec)]).holder;

            let words = Vec::from_iter(text(&holder, "p.exceptions").split(' '));
            assert_eq!(words[..4], ["shop", "*", owner, "never"]);
            assert!(naming::service_name(owner, 2).contains(words[6]));
            assert!(!naming::service_name("4scale", 2).contains(words[6]));
        }
    }

    #[test]
    fn the_rules_ignore_the_order_of_policies_and_are_removed_with_their_policy() {
        let [a, b] = ["a", "b"].map(|name| policy(name, json!({})));
        let holder = compiled(&shipped(), &[a.clone(), b.clone()]).holder;

        assert_eq!(compiled(&holder, &[b, a]).holder, holder);
        let empty = compiled(&holder, &[]).holder;
        assert_eq!(empty, compiled(&shipped(), &[]).holder);
        assert_eq!(empty.metadata.owner_references, None);
    }

    #[test]
    fn a_policy_that_breaks_keeps_the_rules_that_it_had() {
        let holder = compiled(&shipped(), &[policy("p", json!({}))]).holder;
        let typo = json!({"matchExpressions": [{"key": "tier", "operator": "Inn"}]});
        let typo = policy("p", json!({"namespaceSelector": typo}));
        let mut unreadable = policy("p", json!({"onViolation": "Report"}));
        (unreadable.annotations_mut()).insert(validate::UNREADABLE.into(), "a cause".into());

        for broken in [[typo], [unreadable]] {
            assert_eq!(compiled(&holder, &broken).holder, holder);
            assert!(owner_names(&compiled(&shipped(), &broken).holder).is_empty());
        }
    }

    #[test]
    fn classes_that_cannot_be_listed_stay_as_they_were() {
        let classes = Classes {
            objects: &Objects::default(),
            classless: ClasslessHandler::Gke,
            passive: &[],
        };
        let now = Timestamp::UNIX_EPOCH;
        let holder = compile(&shipped(), &[], Platform::Aws, Some(classes), now).holder;

        assert!(text(&holder, "classes.Ingress").starts_with("name <none> External - -\n"));
        assert_eq!(compiled(&holder, &[]).holder, holder);
    }

    #[test]
    fn the_largest_policy_fits_and_an_overflow_drops_only_the_longest_exception_list() {
        let policies = [
            with_exceptions("largest", MAX_EXCEPTIONS),
            with_exceptions("large", 400),
        ];
        assert!(compiled(&shipped(), &policies[..1]).truncated.is_empty());

        let CompiledRules { holder, truncated } = compiled(&shipped(), &policies);
        let truncated: Vec<_> = truncated.iter().map(|it| it.name_any()).collect();
        assert_eq!(truncated, ["largest"]);
        assert_eq!(owner_names(&holder), [RULES, "large", "largest"]);
        assert_eq!(text(&holder, "largest.exceptions"), TRUNCATED);
        assert_eq!(text(&holder, "large.exceptions").lines().count(), 400);
    }

    #[test]
    fn dropping_exceptions_that_limit_a_public_load_balancer_forbids_public_ones() {
        let ranges = Vec::from_iter((0..256).map(|n| format!("10.{n}.0.0/24")));
        let exception = json!({"namespace": "shop", "sourceRanges": ranges});
        let spec =
            json!({"allowedScopes": ["Internal", "External"], "exceptions": vec![exception; 100]});
        let holder = compiled(&shipped(), &[policy("p", spec)]).holder;

        assert_eq!(text(&holder, "p.exceptions"), TRUNCATED);
        assert_eq!(text(&holder, "p.scopes").trim(), "Internal");
    }
}
