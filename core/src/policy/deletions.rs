//! What is known about the TagPolicies that no longer exist.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;

use super::compile::link_to;
use crate::{api::TagPolicy, tags::PolicyLink};

/// The default knows nothing, so that every deleted policy's tags are retained.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Deletions {
    /// When the TagPolicy CRD was created. It has to be read after a policy has disappeared, and is `None`
    /// if the CRD is being deleted or could not be read.
    pub crd_created: Option<Timestamp>,
    /// The last state of each policy whose deletion was seen, by its id. A ledger may be one edit behind.
    pub(super) seen: BTreeMap<String, PolicyLink>,
}

impl Deletions {
    pub fn record(&mut self, policy: &TagPolicy) {
        self.seen
            .extend(link_to(policy).map(|it| (it.id.clone(), it)));
    }

    /// Whether the policy had `deletionPolicy: Delete`, and was deleted by itself and not with its CRD.
    pub(super) fn removes_tags(&self, link: &PolicyLink) -> bool {
        let times = self.crd_created.zip(link.deletes_since);
        times.is_some_and(|(crd, policy)| crd <= policy)
    }
}
