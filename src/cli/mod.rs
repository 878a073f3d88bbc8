//! The command line: one file a command.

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
