//! A TagPolicy's `required` and `enforced` tags, and ties between policies.

use crate::{
    condition::Reason,
    exposure::Basis,
    frontend::alb::FRONTEND_NLB_TAGS,
    policy::{
        compile::Policy,
        entry::{Entry, Resolved},
        finding::{Finding, Gap},
        requirement::Requirement,
        selection::Selection,
    },
    subject::Subject,
    tags::{Sourced, parse_tag},
};

pub fn check(selection: &Selection, subject: &Subject) -> Vec<Finding> {
    let mut findings = Vec::new();
    for policy in selection.in_force() {
        if selection.writes(policy) {
            findings.extend(unusable_annotations(policy, selection));
        }
        for requirement in &policy.required {
            let judge = |value: Option<&String>| required(policy, requirement, selection, value);
            findings.extend(judge_key(
                policy,
                selection,
                subject,
                &requirement.rule.key,
                judge,
            ));
        }
    }
    let sources = subject.declared.iter().flat_map(|it| &it.sources);
    for (key, tag) in sources.filter(|(_, tag)| tag.is_enforced()) {
        let (key, wanted) = (key.as_ref(), tag.value.as_ref());
        if let Some(policy) = selection.source_of(tag).filter(|it| selection.writes(it)) {
            findings.extend(judge_key(policy, selection, subject, key, |it| {
                enforced(policy, key, wanted, it)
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

/// Judges a key's declared value where that counts, and then each value that was read.
fn judge_key(
    policy: &Policy,
    selection: &Selection,
    subject: &Subject,
    key: &str,
    judge: impl Fn(Option<&String>) -> Option<Finding>,
) -> Option<Finding> {
    let cloud = &subject.cloud;
    let declared = subject.declared.as_ref();
    let of_declared = declared.filter(|it| it.is_complete || cloud.follows_declaration(key));
    let of_nlb = of_declared.and_then(|it| judge(it.frontend_nlb.as_ref()?.get(key)));
    let of_nlb = of_nlb.map(|mut finding| {
        finding.message += ", on the frontend NLB";
        finding.remedied_by(format!("set it in annotation {FRONTEND_NLB_TAGS}"))
    });
    let of_declared = of_declared.and_then(|declared| {
        // A tag that its policy can no longer find a value for is reported. It blocks nothing, as it is retained.
        let is_stale = declared
            .sources
            .get(key)
            .is_some_and(|it| it.retained && selection.writes(policy) && policy.sets(key));
        let mut finding = judge(declared.tags.get(key).filter(|_| !is_stale))?;
        finding.blocks &= !is_stale;
        finding.remedy = cloud.remedy.clone().or(finding.remedy);
        Some(finding)
    });
    of_declared.or(of_nlb).or_else(|| {
        let mut values = cloud.values(key).into_iter();
        values.find_map(|(value, part)| Some(read_back(judge(value)?, subject, part)))
    })
}

/// Completes a finding about a value that was read from the cloud.
pub(super) fn read_back(mut finding: Finding, subject: &Subject, part: Option<&String>) -> Finding {
    let cloud = &subject.cloud;
    finding.basis = Basis::ReadBack;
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
            "a running operator corrects that within one drift interval, unless it is paused; if it lasts, see the object's Events",
        ),
        (None, _) => Finding {
            remedy: cloud.remedy.clone().or(finding.remedy),
            ..finding
        },
    }
}

fn gap(policy: &Policy, gap: Gap, key: &str, message: String) -> Finding {
    let reason = match gap {
        Gap::Missing => Reason::MissingRequiredTag,
        _ => Reason::ValueNotAllowed,
    };
    Finding {
        gap: Some(gap),
        ..policy.header.finding(reason, message).about(key)
    }
}

fn required(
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
                format!("tag {key:?} cannot be judged until the pattern of {id} is mended");
            policy.header.unknown(Reason::Pending, message).about(key)
        }
        Some(value) if !value.is_empty() || rule.optional => {
            let allowed = requirement.allowed();
            let message = format!("tag {key:?} is {value:?}, and {id} allows only {allowed}");
            gap(policy, Gap::Wrong, key, message)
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
            gap(
                policy,
                Gap::Missing,
                key,
                format!("{id} requires tag {key:?}"),
            )
            .remedied_by(remedy)
        }
    })
}

fn enforced(policy: &Policy, key: &str, wanted: &str, value: Option<&String>) -> Option<Finding> {
    let (kind, fact) = match value {
        Some(value) if value == wanted => return None,
        Some(value) if !value.is_empty() => (Gap::Wrong, format!("is {value:?}")),
        _ => (Gap::Missing, "is missing".to_owned()),
    };
    let message = format!(
        "tag {key:?} {fact}, and {} enforces {wanted:?}",
        policy.header.id
    );
    Some(gap(policy, kind, key, message))
}

fn unusable_annotations(policy: &Policy, selection: &Selection) -> Vec<Finding> {
    let (namespace, id) = (selection.namespace, &policy.header.id);
    let unusable = policy.from_annotations.iter().filter_map(|(key, name)| {
        let error = parse_tag(key.as_ref(), namespace.annotations.get(name)?).err()?;
        let message = format!(
            "{id} copies annotation {name:?} of namespace {}, which cannot be {error}",
            namespace.name()
        );
        let finding = policy.header.finding(Reason::InvalidTag, message);
        Some(finding.about(key.as_ref()))
    });
    unusable.collect()
}

/// A tie counts only where one of the tied policies decides the key's value.
pub(super) fn ties<K: Entry>(selection: &Selection, sources: &Resolved<K>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (key, claims) in selection.claims(sources) {
        let is_decisive = |(_, tag): &(&Policy, Sourced<K::Value>)| {
            sources.get(&key).is_some_and(|it| it.source == tag.source)
        };
        if claims.iter().all(|(_, it)| it.value == claims[0].1.value)
            || !claims.iter().any(is_decisive)
        {
            continue;
        }
        let values = claims
            .iter()
            .map(|(policy, tag)| format!("{:?} from {}", tag.value.as_ref(), policy.name()));
        let message = format!(
            "policies of one priority disagree on {} ({})",
            key.title(),
            Vec::from_iter(values).join(", ")
        );
        findings.extend(claims.iter().map(|(policy, _)| {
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
