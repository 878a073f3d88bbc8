//! Checks whether each load balancer's scope (Internal or External) is allowed by an
//! ExposurePolicy's `allowedScopes`, or by one of the policy's exceptions.

use super::faults::NOT_JUDGED;
use crate::{
    api::Scope,
    condition::Reason,
    exposure::Evidence,
    policy::{exposure::CompiledExposurePolicy, finding::Finding, selection::Selection},
    subject::{Identity, ScopeFacts, ScopeReading, Subject},
};

pub fn check(selection: &Selection, subject: &Subject) -> Vec<Finding> {
    let mut findings = Vec::new();
    for policy in &selection.exposure {
        let scopes = subject.scopes.iter();
        findings.extend(scopes.filter_map(|it| check_policy(policy, selection.identity, it)));
        if subject.scopes.is_empty() {
            findings.push(policy.header.unknown(Reason::Pending, NOT_JUDGED));
        }
    }
    findings
}

/// Checks one load balancer against one policy. Returns `None` if `allowedScopes` allows the load
/// balancer.
fn check_policy(
    policy: &CompiledExposurePolicy,
    identity: &Identity,
    facts: &ScopeFacts,
) -> Option<Finding> {
    let (scope, basis) = facts.best_scope();
    let allows = |scope: Scope| policy.allowed.contains(&scope);
    let is_unread = matches!(facts.read, ScopeReading::Unread(_));
    if (allows(Scope::Internal) && allows(Scope::External))
        || (scope.is_some_and(allows) && !is_unread)
    {
        return None;
    }
    let (title, id) = (&facts.title, &policy.header.id);
    if let Some(exception) = policy.exceptions_for(identity, facts).first() {
        let finding = (policy.header).exempt(Reason::ScopeNotAllowed, title, &exception.spec);
        return Some(Finding { basis, ..finding });
    }
    if let (Some(doubt), None) = (&facts.doubt, scope) {
        let finding = policy.header.unknown(
            Reason::Pending,
            format!("the scope of {title} is not known: {doubt}"),
        );
        let remedy = (!facts.remedy.is_empty()).then(|| facts.remedy.clone());
        return Some(Finding { remedy, ..finding });
    }
    // Until the load balancer is read, an allowed scope in the annotations does not prove
    // compliance. An annotation that was added after the load balancer was built may have had no
    // effect.
    if let ScopeReading::Unread(why) = &facts.read
        && scope.is_none_or(allows)
    {
        let message = format!("the scope of {title} is not known: {why}");
        return Some(policy.header.unknown(Reason::Pending, message));
    }
    let fact = match (scope, basis) {
        (Some(Scope::Internal), _) => "is internal",
        (Some(_), Evidence::ReadBack) if facts.by_address().is_some() => {
            "has an address outside the internal ranges"
        }
        (Some(_), Evidence::ReadBack) if facts.declared == Some(Scope::Internal) => {
            "is annotated internal, but its load balancer is public"
        }
        (Some(_), Evidence::ReadBack) => "has a public load balancer",
        (Some(_), _) => "asks for a public load balancer",
        (None, _) => "is not clearly declared internal",
    };
    let mut message = format!("{title} {fact}, which {id} does not allow");
    message.extend(facts.conflict.as_ref().map(|it| format!("; {it}")));
    let expiries = policy
        .expired
        .iter()
        .filter(|it| it.is_for(identity, facts));
    let exception = match expiries
        .filter_map(|it| Some(it.spec.expires.as_ref()?.0))
        .max()
    {
        Some(at) => format!("renew the exception that expired at {at}"),
        None => "give it an exception".to_owned(),
    };
    let change = if scope == Some(Scope::Internal) {
        "make it public"
    } else {
        &facts.remedy
    };
    let finding = policy.header.finding(Reason::ScopeNotAllowed, message);
    Some(Finding {
        basis,
        ..finding.remedied_by(format!("{change}, or {exception}"))
    })
}
