//! Tracks deleted TagPolicies, to decide whether their tags are removed or retained. Tags are
//! removed only if the policy had `deletionPolicy: Delete`. Even then, they are retained if the
//! policy was deleted along with its CRD.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;

use super::compile::link_to;
use crate::{api::TagPolicy, tags::PolicyLink};

/// What is known about deleted TagPolicies. With the default value, the tags of every deleted
/// policy are retained.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Deletions {
    /// When the TagPolicy CRD was created. The caller must read this time after it sees that a
    /// policy is gone, because an earlier read would miss that the CRD was deleted with the policy.
    /// The field is `None` if the CRD is being deleted or could not be read.
    pub crd_created: Option<Timestamp>,
    /// The last state of each policy whose deletion was observed, by policy id. Each tag also
    /// stores a [`PolicyLink`] to its policy, but that copy may predate the policy's last edit.
    pub(super) seen: BTreeMap<String, PolicyLink>,
}

impl Deletions {
    /// Records the last state of a policy that was deleted.
    pub fn record(&mut self, policy: &TagPolicy) {
        self.seen
            .extend(link_to(policy).map(|it| (it.id.clone(), it)));
    }

    /// Whether the deleted policy's tags are to be removed. The policy must have had
    /// `deletionPolicy: Delete`. The CRD must also be no newer than the policy, because a newer CRD
    /// means that the policy was deleted along with the previous CRD.
    pub(super) fn removes_tags(&self, link: &PolicyLink) -> bool {
        let times = self.crd_created.zip(link.deletes_since);
        times.is_some_and(|(crd, policy)| crd <= policy)
    }
}
