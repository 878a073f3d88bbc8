//! What lbsteward may write to a load balancer whose controller sets all of its tags.
//!
//! That controller keeps a tag that the annotation has too, and its cache hides drift from it for
//! 20 minutes. So lbsteward lets it deliver an edit, and repairs what it then fails to.

use std::collections::BTreeSet;

use super::attempt::SyncAttempt;
use crate::{cloud::LoadBalancer, string_map::Diff};

/// Those of `wrong` that the controller's `--default-tags` set. They beat the annotation.
pub fn default_keys(
    attempt: &SyncAttempt,
    balancer: &LoadBalancer,
    wrong: &BTreeSet<String>,
) -> BTreeSet<String> {
    let Some((delegate, itself)) = balancer.delegate().zip(balancer.resources.first()) else {
        return BTreeSet::new();
    };
    let is_default = |key: &&String| {
        let Some(value) = itself.tags.get(*key) else {
            return false;
        };
        let stack = attempt.request.expected.lookup.stack.as_ref();
        if stack.is_some_and(|it| it.fixed_tags.get(*key) == Some(value)) {
            return true;
        }
        if let Some(defaults) = &delegate.default_tags {
            return defaults.get(*key) == Some(value);
        }
        // With nothing that shows them: the controller has had its time, and every part has a value that was never ours.
        let verified = attempt.history.verified.get(*key);
        let was_ours = if attempt.request.expected.tags.contains_key(*key) {
            verified.is_some()
        } else {
            verified == Some(value)
        };
        attempt.is_settled
            && !was_ours
            && balancer
                .resources
                .iter()
                .all(|it| it.tags.get(*key) == Some(value))
    };
    wrong.iter().filter(is_default).cloned().collect()
}

/// Takes out of `diff` what the controller would undo, or is about to do itself.
pub fn restrict(attempt: &SyncAttempt, defaults: &BTreeSet<String>, diff: &mut Diff) {
    let expected = &attempt.request.expected;
    diff.remove.retain(|key| expected.direct.contains(key));
    diff.set.retain(|key, value| {
        let has_had_its_time =
            attempt.is_settled || attempt.history.verified.get(key) == Some(value);
        expected.direct.contains(key)
            || (has_had_its_time
                && !defaults.contains(key)
                && expected.annotated.get(key) == Some(value))
    });
}
