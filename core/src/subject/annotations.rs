//! Describes the annotations that TagPolicies set on one object: the values that the policies give
//! it, the changes that lbsteward makes, and the changes that it holds back.

use crate::{
    annotations::{AnnotationSlot, ResolvedAnnotations},
    condition::ConditionValue,
    string_map::StringMap,
    tags::Source,
};

/// The effect of all TagPolicies on one object's annotations.
#[derive(Debug, Clone, Default)]
pub struct AnnotationFacts {
    /// The annotations that policies require, with the values that the object has after all
    /// `changes` are made.
    pub checked: StringMap,
    /// The values that policies give the object, whether they are written or held back.
    pub sources: ResolvedAnnotations,
    pub changes: Vec<AnnotationChange>,
    pub held: Vec<HeldAnnotation>,
    pub state: WriteState,
}

/// A change to one annotation, or to one attribute inside an annotation.
#[derive(Debug, Clone)]
pub struct AnnotationChange {
    pub slot: AnnotationSlot,
    pub from: Option<String>,
    pub to: Option<String>,
    /// Where the new value comes from. This is `None` if the annotation is removed, or is restored
    /// to the value that the object's owner had set.
    pub source: Option<Source>,
    /// Whether the change is left for a later reconcile.
    pub waits: bool,
}

/// A change that is held back, because it would do harm or have no effect.
#[derive(Debug, Clone)]
pub struct HeldAnnotation {
    pub slot: AnnotationSlot,
    pub source: Source,
    /// Why the change is held back.
    pub verdict: ConditionValue,
}

/// Whether the planned writes were made.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum WriteState {
    /// The object is a manifest, which is evaluated as if the operator had made the writes.
    #[default]
    Assumed,
    Made,
    NotMade,
}

impl AnnotationFacts {
    /// Returns a copy of `annotations` with all changes applied.
    pub fn applied_to(&self, annotations: &StringMap) -> StringMap {
        let mut next = annotations.clone();
        for change in &self.changes {
            change.slot.write(&mut next, change.to.as_deref());
        }
        next
    }
}
