//! The command line: one file a command.

mod audit;
mod crds;
mod daemon;
mod dispatch;
mod input;
mod nodes;
mod options;
mod output;
mod render;
mod run;

pub use dispatch::main;
