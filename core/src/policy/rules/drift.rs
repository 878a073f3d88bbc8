//! Tags on which the cloud differs from what is declared.

use std::collections::BTreeSet;

use super::tags::read_back;
use crate::{
    condition::Reason,
    policy::{
        finding::{Finding, Gap},
        selection::Selection,
    },
    subject::{Declared, Subject},
};

/// The finding belongs to the policy that gives the tag its value, or else to one that requires it.
pub fn check(selection: &Selection, subject: &Subject) -> Vec<Finding> {
    let nothing = Declared::default();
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
            gap: Some(Gap::Drifted),
            ..Finding::new(Reason::Drifted, message).about(key)
        };
        let remedy = "nothing corrects that; require the key in a TagPolicy whose services or kinds let it write to this object";
        Some(read_back(finding.remedied_by(remedy), subject, part))
    };
    BTreeSet::from_iter(keys)
        .into_iter()
        .filter_map(drift)
        .collect()
}
