//! Computes the labels, annotations and taints that a Node should have. A NodeMetadata object
//! declares which of them to copy from its sources: Cluster API, OpenStack or vSphere. In this
//! module, each label, annotation or taint is an "entry" in a single map, under a prefix for its
//! kind. One diff thus handles all three kinds.

mod entries;
mod ledger;
mod machine;
mod plan;
mod spec;
mod state;
mod status;
mod vm;

pub use entries::label_value;
pub use ledger::NODE_LEDGER;
pub use machine::{Machine, Machines};
pub use plan::{NodePlan, plan_node};
pub use spec::{CheckedNodeMetadata, SourceKind, SourceSpec};
pub use state::{Inventory, SourceState, SourceStates};
pub use status::node_status;
pub use vm::{Identity, Vm, Vms};
