//! Node metadata: what a Node should carry, given each NodeMetadata and what its sources last said.
//! Labels, annotations and taints share one map here, behind a prefix each, and so one diff.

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
pub use spec::{Declared, SourceKind, SourceSpec};
pub use state::{Inventory, SourceState, SourceStates};
pub use status::node_status;
pub use vm::{Identity, Vm, Vms};
