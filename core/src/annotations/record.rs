//! The record of the annotations that policies have set on one object. It is stored in the ledger,
//! the annotation in which lbsteward records what it wrote. Clusters hold this JSON, so its keys
//! must never change.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::slot::AnnotationSlot;
use crate::{sparse::is_default, string_map::StringMap, tags::SourcedValue};

/// For each annotation or attribute, the value that takes precedence among all its sources, and the
/// source of that value.
pub type ResolvedAnnotations = BTreeMap<AnnotationSlot, SourcedValue<String>>;

/// The annotations that policies have set on an object, and the values that they overwrote.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AnnotationRecord {
    /// The values that lbsteward has written.
    pub written: ResolvedAnnotations,
    /// The original values that `written` overwrote. This field is used on an object that another
    /// tool or team owns.
    pub originals: BTreeMap<AnnotationSlot, String>,
    /// The annotations that someone else had added to a Service that lbsteward created, each with
    /// its whole value from before a policy wrote to it.
    pub found: StringMap,
    /// The annotations that lbsteward has stopped writing, because the object's owner keeps
    /// reverting them.
    pub yielded: BTreeSet<String>,
}

impl AnnotationRecord {
    /// Returns the annotations as they would be if no policy had written to them. A value that
    /// someone has changed since lbsteward wrote it is left as it is.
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
