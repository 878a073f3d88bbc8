//! The tags of a frontend NLB that an annotation gives other tags than its ALB.

use std::collections::BTreeSet;

use crate::{
    frontend::{Frontend, alb::FRONTEND_NLB_TAGS},
    ledger::Ledger,
    string_map::StringMap,
    tags::{Sourced, annotation},
};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct NlbTags {
    pub wanted: StringMap,
    /// The wanted keys that the annotation does not deliver. The controller would undo a write of one of them.
    pub unlisted: BTreeSet<String>,
}

impl NlbTags {
    pub const WHY_UNLISTED: &str = "annotation alb.ingress.kubernetes.io/frontend-nlb-tags replaces all tags of the frontend NLB; \
        add the tags to that annotation, or remove it so that the NLB gets the ALB's tags";

    /// `tags` are those that the ALB should have. Returns `None` if no Ingress of the group has the annotation.
    pub(super) fn of(frontend: &Frontend, ledger: &Ledger, tags: &StringMap) -> Option<Self> {
        let members = frontend.members();
        // The list of members is older than a write that was just made to this one.
        let mut all = [frontend].into_iter().chain(&members);
        let text = all.find_map(|it| it.annotations().get(FRONTEND_NLB_TAGS))?;
        let (entries, mut nlb) = (annotation::parse(text), Self::default());
        for (key, ours) in tags {
            let is_enforced = ledger
                .tags
                .get(key.as_str())
                .is_some_and(Sourced::is_enforced);
            let value = entries.get(key).filter(|_| !is_enforced).unwrap_or(ours);
            if entries.get(key) != Some(value) && !ledger.direct.contains(key) {
                nlb.unlisted.insert(key.clone());
            }
            nlb.wanted.insert(key.clone(), value.clone());
        }
        Some(nlb)
    }
}
