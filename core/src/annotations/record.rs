//! What a ledger records of the annotations that policies have set. Its JSON keys are frozen.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::slot::Slot;
use crate::{sparse::is_default, string_map::StringMap, tags::Sourced};

pub type ResolvedAnnotations = BTreeMap<Slot, Sourced<String>>;

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AnnotationRecord {
    /// The values that lbsteward has written.
    pub written: ResolvedAnnotations,
    /// On someone else's object: the owner's values that those replace.
    pub originals: BTreeMap<Slot, String>,
    /// On lbsteward's own Service: annotations that someone else had added, as they were before a policy wrote to them.
    pub found: StringMap,
    /// The annotations that the owner keeps reverting, and that are no longer written.
    pub yielded: BTreeSet<String>,
}

impl AnnotationRecord {
    /// Returns the annotations as they would be if no policy had written to them.
    pub fn undone(&self, annotations: &StringMap) -> StringMap {
        let mut undone = annotations.clone();
        for (slot, ours) in &self.written {
            if slot.read(annotations) == Some(&ours.value) {
                slot.write(&mut undone, self.originals.get(slot).map(String::as_str));
            }
        }
        undone
    }
}
