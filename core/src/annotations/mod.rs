//! Value types for the annotations that a TagPolicy sets. An [`AnnotationSlot`] identifies one
//! annotation, or one attribute within an annotation. An [`AnnotationRecord`] records what
//! lbsteward wrote to those slots on an object.

mod record;
mod slot;

pub use record::{AnnotationRecord, ResolvedAnnotations};
pub use slot::{AnnotationSlot, applies_to};
