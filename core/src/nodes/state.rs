//! Holds the latest result of reading each source of Node metadata: Cluster API, OpenStack or
//! vSphere.

use std::{collections::BTreeMap, sync::Arc};

use super::{machine::Machines, spec::SourceKind, vm::Vms};
use crate::condition::ConditionValue;

/// The Cluster API Machines or the VMs that a source returned.
#[derive(Debug, Clone, PartialEq)]
pub enum Inventory {
    Machines(Machines),
    Vms(Vms),
}

/// The latest inventory of a source, or the reason why there is none. A failed read is always an
/// error, never an empty inventory.
pub type SourceState = Result<Arc<Inventory>, ConditionValue>;

/// The state of each source, keyed by the NodeMetadata's name and the kind of source. A source that
/// has not answered yet is absent.
pub type SourceStates = BTreeMap<(String, SourceKind), SourceState>;
