//! The `lbsteward` command line. Each command has its own file or folder, and `dispatch` chooses
//! among them. The other modules hold what the commands share, such as flags, input and output.

mod audit;
mod check;
mod cluster_info;
mod controller_errors;
mod crds;
mod daemon;
mod diff;
mod dispatch;
mod explain;
mod exposure;
mod findings;
mod import;
mod import_cluster;
mod input;
mod listeners;
mod live;
mod nodes;
mod options;
mod output;
mod render;
mod replacement;
mod run;
mod survey;

pub use dispatch::main;
