//! Checks a load balancer's tags against the `required` and `enforced` tags of the TagPolicies that
//! cover it. It also reports ties, where policies of equal priority set different values for one
//! key.

use crate::{
    condition::Reason,
    exposure::Evidence,
    frontend::alb::FRONTEND_NLB_TAGS,
    policy::{
        compile::Policy,
        entry::{EntryKey, ResolvedValues},
        finding::{Finding, TagGap},
        requirement::Requirement,
        selection::Selection,
    },
    subject::Subject,
    tags::{SourcedValue, parse_tag},
};

pub fn check(selection: &Selection, subject: &Subject) -> Vec<Finding> {
    let mut findings = Vec::new();
    for policy in selection.in_force() {
        if selection.writes(policy) {
            findings.extend(unusable_annotations(policy, selection));
        }
        for requirement in &policy.required {
            let check_policy =
                |value: Option<&String>| check_required(policy, requirement, selection, value);
            findings.extend(check_key(
                policy,
                selection,
                subject,
                &requirement.rule.key,
                check_policy,
            ));
        }
    }
    let sources = subject.declared.iter().flat_map(|it| &it.sources);
    for (key, tag) in sources.filter(|(_, tag)| tag.is_enforced()) {
        let (key, wanted) = (key.as_ref(), tag.value.as_ref());
        if let Some(policy) = selection.source_of(tag).filter(|it| selection.writes(it)) {
            findings.extend(check_key(policy, selection, subject, key, |it| {
                check_enforced(policy, key, wanted, it)
            }));
        }
    }
    findings.extend(
        subject
            .declared
            .iter()
            .flat_map(|it| ties(selection, &it.sources)),
    );
    findings
}

/// Checks the values of the tag `key`, and returns the first finding. `check_policy` checks a
/// single value, and gets `None` if the tag is absent. The values are checked in this order:
///
/// 1. The declared value.
/// 2. The value that an Ingress declares for the NLB in front of its ALB.
/// 3. The values that were read from the cloud.
///
/// The first two are checked only if lbsteward creates the load balancer from the declared tags
/// alone, or if the load balancer has or will get the declared value.
fn check_key(
    policy: &Policy,
    selection: &Selection,
    subject: &Subject,
    key: &str,
    check_policy: impl Fn(Option<&String>) -> Option<Finding>,
) -> Option<Finding> {
    let cloud = &subject.cloud;
    let declared = subject.declared.as_ref();
    let declared = declared.filter(|it| it.is_complete || cloud.follows_declaration(key));
    let of_nlb = declared.and_then(|it| check_policy(it.frontend_nlb.as_ref()?.get(key)));
    let of_nlb = of_nlb.map(|mut finding| {
        finding.message += ", on the frontend NLB";
        finding.remedied_by(format!("set it in annotation {FRONTEND_NLB_TAGS}"))
    });
    let of_declared = declared.and_then(|declared| {
        // A tag is stale if its policy can no longer find a value for it, for example because the
        // namespace lost a label. A stale tag is checked as if it were missing. It does not block
        // the Service's creation, because the old value is retained.
        let is_stale = declared
            .sources
            .get(key)
            .is_some_and(|it| it.retained && selection.writes(policy) && policy.sets(key));
        let mut finding = check_policy(declared.tags.get(key).filter(|_| !is_stale))?;
        finding.blocks &= !is_stale;
        finding.remedy = cloud.remedy.clone().or(finding.remedy);
        Some(finding)
    });
    of_declared.or(of_nlb).or_else(|| {
        let mut values = cloud.values(key).into_iter();
        values.find_map(|(value, part)| Some(as_cloud_finding(check_policy(value)?, subject, part)))
    })
}

/// Marks a finding as based on a value that was read from the cloud, and chooses its remedy. If
/// something keeps lbsteward from correcting the tag, that cause becomes the finding's reason.
/// `part` is the resource that has the value, or `None` for the load balancer itself.
pub(super) fn as_cloud_finding(
    mut finding: Finding,
    subject: &Subject,
    part: Option<&String>,
) -> Finding {
    let cloud = &subject.cloud;
    finding.basis = Evidence::ReadBack;
    finding.message.extend(part.map(|it| format!(", on {it}")));
    let difference = cloud
        .differences
        .iter()
        .find(|it| Some(&it.key) == finding.key.as_ref());
    match (difference, &cloud.cause) {
        (Some(_), Some(cause)) => {
            finding.reason = cause.reason;
            finding.remedied_by(&cause.message)
        }
        (Some(it), None) if it.is_shared => {
            finding.remedied_by("that resource is shared, so lbsteward leaves it alone; set the tag in the cloud")
        }
        (Some(_), None) => finding.remedied_by(
            "a running operator corrects the tag within one drift interval, unless it is paused; if it lasts, see the object's Events",
        ),
        (None, _) => Finding {
            remedy: cloud.remedy.clone().or(finding.remedy),
            ..finding
        },
    }
}

/// Returns a violation for a tag that is missing or has a disallowed value.
fn gap_finding(policy: &Policy, gap: TagGap, key: &str, message: String) -> Finding {
    let reason = match gap {
        TagGap::Missing => Reason::MissingRequiredTag,
        _ => Reason::ValueNotAllowed,
    };
    Finding {
        gap: Some(gap),
        ..policy.header.finding(reason, message).about(key)
    }
}

/// Checks a tag's value against one entry of `required`.
fn check_required(
    policy: &Policy,
    requirement: &Requirement,
    selection: &Selection,
    value: Option<&String>,
) -> Option<Finding> {
    let (rule, id) = (&requirement.rule, &policy.header.id);
    let key = &rule.key;
    Some(match value {
        None if rule.optional => return None,
        Some(value) if requirement.allows(value) => return None,
        Some(_) if requirement.is_broken() => {
            let message =
                format!("tag {key:?} cannot be checked until the pattern of {id} is fixed");
            policy.header.unknown(Reason::Pending, message).about(key)
        }
        Some(value) if !value.is_empty() || rule.optional => {
            let allowed = requirement.allowed();
            let message = format!("tag {key:?} is {value:?}, and {id} allows only {allowed}");
            gap_finding(policy, TagGap::Wrong, key, message)
        }
        _ => {
            let namespace = selection.namespace;
            let remedy = match policy
                .absent_source(key, namespace)
                .filter(|_| selection.writes(policy))
            {
                Some(source) => format!(
                    "it comes from the {source}, which namespace {} lacks",
                    namespace.name()
                ),
                None => "give it a value".to_owned(),
            };
            gap_finding(
                policy,
                TagGap::Missing,
                key,
                format!("{id} requires tag {key:?}"),
            )
            .remedied_by(remedy)
        }
    })
}

/// Checks a tag's value against the value that the policy enforces.
fn check_enforced(
    policy: &Policy,
    key: &str,
    wanted: &str,
    value: Option<&String>,
) -> Option<Finding> {
    let (kind, fact) = match value {
        Some(value) if value == wanted => return None,
        Some(value) if !value.is_empty() => (TagGap::Wrong, format!("is {value:?}")),
        _ => (TagGap::Missing, "is missing".to_owned()),
    };
    let message = format!(
        "tag {key:?} {fact}, and {} enforces {wanted:?}",
        policy.header.id
    );
    Some(gap_finding(policy, kind, key, message))
}

/// Returns a finding for each namespace annotation that the policy copies, but whose value is not a
/// valid tag value.
fn unusable_annotations(policy: &Policy, selection: &Selection) -> Vec<Finding> {
    let (namespace, id) = (selection.namespace, &policy.header.id);
    let unusable = policy.from_annotations.iter().filter_map(|(key, name)| {
        let error = parse_tag(key.as_ref(), namespace.annotations.get(name)?).err()?;
        let message = format!(
            "{id} copies annotation {name:?} of namespace {}, whose value is not valid: {error}",
            namespace.name()
        );
        let finding = policy.header.finding(Reason::InvalidTag, message);
        Some(finding.about(key.as_ref()))
    });
    unusable.collect()
}

/// Returns the findings for keys that policies of equal priority set to different values. A tie is
/// reported only if the key's final value comes from one of the tied policies.
pub(super) fn ties<K: EntryKey>(
    selection: &Selection,
    sources: &ResolvedValues<K>,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (key, candidates) in selection.candidates(sources) {
        let is_decisive = |(_, tag): &(&Policy, SourcedValue<K::Value>)| {
            sources.get(&key).is_some_and(|it| it.source == tag.source)
        };
        if candidates
            .iter()
            .all(|(_, it)| it.value == candidates[0].1.value)
            || !candidates.iter().any(is_decisive)
        {
            continue;
        }
        let values = candidates
            .iter()
            .map(|(policy, tag)| format!("{:?} from {}", tag.value.as_ref(), policy.name()));
        let message = format!(
            "policies of equal priority disagree on {} ({})",
            key.title(),
            Vec::from_iter(values).join(", ")
        );
        findings.extend(candidates.iter().map(|(policy, _)| {
            let finding = policy
                .header
                .finding(Reason::PolicyConflict, message.clone());
            finding
                .about(key.as_ref())
                .remedied_by("give one a higher priority")
        }));
    }
    findings
}
