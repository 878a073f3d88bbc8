//! The annotations that a TagPolicy sets, as plain values: what one entry is, and what a ledger records of it.

mod record;
mod slot;

pub use record::{AnnotationRecord, ResolvedAnnotations};
pub use slot::{Slot, applies_to};
