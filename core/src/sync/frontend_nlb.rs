//! Computes the tags to expect on a frontend NLB, which is an NLB that the AWS Load Balancer
//! Controller puts in front of an Ingress's ALB. The NLB normally gets the ALB's tags. This file
//! handles the case in which the annotation `frontend-nlb-tags` replaces them.

use std::collections::BTreeSet;

use crate::{
    frontend::{Frontend, alb::FRONTEND_NLB_TAGS},
    ledger::Ledger,
    string_map::StringMap,
    tags::{SourcedValue, annotation},
};

/// The expected tags of a frontend NLB whose tags come from `frontend-nlb-tags`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct NlbTags {
    /// The tags that the ALB should have. Where the annotation gives a key another value, that
    /// value is used, unless a policy enforces the tag.
    pub wanted: StringMap,
    /// The wanted keys that the annotation lacks or gives another value. If lbsteward wrote one of
    /// them in the cloud, the controller would undo the write. Keys that the controller leaves to
    /// other tools are not included.
    pub unlisted: BTreeSet<String>,
}

impl NlbTags {
    pub const WHY_UNLISTED: &str = "annotation alb.ingress.kubernetes.io/frontend-nlb-tags replaces all tags of the frontend NLB; \
        add the tags to that annotation, or remove it so that the NLB gets the ALB's tags";

    /// Returns the NLB's expected tags, or `None` if no Ingress of the group has the annotation.
    /// `tags` are the tags that the ALB should have.
    pub(super) fn of(frontend: &Frontend, ledger: &Ledger, tags: &StringMap) -> Option<Self> {
        let members = frontend.members();
        // Look at `frontend`, this Ingress, before the group's `members`. Its copy in `members` may
        // predate a write that was just made.
        let mut all = [frontend].into_iter().chain(&members);
        let text = all.find_map(|it| it.annotations().get(FRONTEND_NLB_TAGS))?;
        let (entries, mut nlb) = (annotation::parse(text), Self::default());
        for (key, ours) in tags {
            let is_enforced = ledger
                .tags
                .get(key.as_str())
                .is_some_and(SourcedValue::is_enforced);
            let value = entries.get(key).filter(|_| !is_enforced).unwrap_or(ours);
            if entries.get(key) != Some(value) && !ledger.direct.contains(key) {
                nlb.unlisted.insert(key.clone());
            }
            nlb.wanted.insert(key.clone(), value.clone());
        }
        Some(nlb)
    }
}
