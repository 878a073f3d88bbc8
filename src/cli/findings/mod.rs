//! Prints what `check` has found, for people and for CI systems. Each format is one file.

mod format;
mod github;
mod junit;
mod paths;
mod remark;
mod sarif;
mod text;

pub use format::Format;
pub use remark::Run;
