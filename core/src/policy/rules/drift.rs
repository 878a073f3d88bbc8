//! Reports drift: tags whose value in the cloud differs from the declared value.

use std::collections::BTreeSet;

use super::tags::as_cloud_finding;
use crate::{
    condition::Reason,
    policy::{
        finding::{Finding, TagGap},
        selection::Selection,
    },
    subject::{DeclaredConfig, Subject},
};

/// Returns one finding for each drifted tag. The finding is attributed to the policy that sets the
/// tag, or otherwise to a policy that requires the tag.
pub fn check(selection: &Selection, subject: &Subject) -> Vec<Finding> {
    let nothing = DeclaredConfig::default();
    let (cloud, declared) = (
        &subject.cloud,
        subject.declared.as_ref().unwrap_or(&nothing),
    );
    let keys = declared
        .tags
        .keys()
        .chain(cloud.differences.iter().map(|it| &it.key));
    let drift = |key: &String| {
        let difference = cloud.differences.iter().find(|it| it.key == *key);
        let wanted = difference.map_or(declared.tags.get(key), |it| it.wanted.as_ref());
        let (actual, part) = match difference {
            Some(it) => (it.actual.as_ref(), it.part.as_ref()),
            None => cloud
                .values(key)
                .into_iter()
                .find(|(it, _)| *it != wanted)?,
        };
        let message = match (actual, wanted) {
            (Some(actual), Some(wanted)) => {
                format!("tag {key:?} is {actual:?}, and should be {wanted:?}")
            }
            (Some(actual), None) => format!("tag {key:?} is still {actual:?}"),
            (None, _) => format!("tag {key:?} is missing"),
        };
        let source = declared.sources.get(key.as_str()).filter(|it| !it.retained);
        let mut requiring = selection
            .writing
            .iter()
            .copied()
            .filter(|it| it.requires(key));
        let policy = source
            .and_then(|it| selection.source_of(it))
            .filter(|it| selection.writes(it));
        let finding = Finding {
            policy: policy.or(requiring.next()).map(|it| it.header.id.clone()),
            gap: Some(TagGap::Drifted),
            ..Finding::new(Reason::Drifted, message).about(key)
        };
        // `as_cloud_finding` replaces this remedy if the tag is listed in `cloud.differences`, or
        // if `cloud.remedy` is set.
        let remedy = "nothing corrects this tag; require the key in a TagPolicy whose spec.services or spec.kinds lets it write to this object";
        Some(as_cloud_finding(finding.remedied_by(remedy), subject, part))
    };
    BTreeSet::from_iter(keys)
        .into_iter()
        .filter_map(drift)
        .collect()
}
