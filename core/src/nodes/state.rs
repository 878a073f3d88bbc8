//! What the sources last said.

use std::{collections::BTreeMap, sync::Arc};

use super::{machine::Machines, spec::SourceKind, vm::Vms};
use crate::condition::ConditionValue;

#[derive(Debug, Clone, PartialEq)]
pub enum Inventory {
    Machines(Machines),
    Vms(Vms),
}

/// A source's last answer, or why there is none. It is never an empty inventory for "don't know".
pub type SourceState = Result<Arc<Inventory>, ConditionValue>;

/// By NodeMetadata and source. One that is absent has not answered yet.
pub type SourceStates = BTreeMap<(String, SourceKind), SourceState>;
