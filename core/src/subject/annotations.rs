//! What policies do to one object's annotations.

use crate::{
    annotations::{ResolvedAnnotations, Slot},
    condition::ConditionValue,
    string_map::StringMap,
    tags::Source,
};

#[derive(Debug, Clone, Default)]
pub struct AnnotationFacts {
    /// The annotations that policies require, as they are once all `changes` are made.
    pub judged: StringMap,
    /// The values that policies give the object, whether they are written or held back.
    pub sources: ResolvedAnnotations,
    pub changes: Vec<AnnotationChange>,
    pub held: Vec<HeldAnnotation>,
    pub state: WriteState,
}

#[derive(Debug, Clone)]
pub struct AnnotationChange {
    pub slot: Slot,
    pub from: Option<String>,
    pub to: Option<String>,
    /// It is `None` for a value that goes, or goes back to its owner's.
    pub source: Option<Source>,
    /// The change is not among this plan's writes, and follows later.
    pub waits: bool,
}

/// A change that is not made, because it would do harm or have no effect.
#[derive(Debug, Clone)]
pub struct HeldAnnotation {
    pub slot: Slot,
    pub source: Source,
    pub verdict: ConditionValue,
}

/// What became of a plan's writes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum WriteState {
    /// The object is a manifest, and is judged as the operator would complete it.
    #[default]
    Assumed,
    Made,
    NotMade,
}

impl AnnotationFacts {
    /// Returns `annotations` once all changes are made.
    pub fn applied_to(&self, annotations: &StringMap) -> StringMap {
        let mut next = annotations.clone();
        for change in &self.changes {
            change.slot.write(&mut next, change.to.as_deref());
        }
        next
    }
}
