//! Prints the results of `lbsteward check`, for people and for CI systems. Each output format has
//! its own file.

mod format;
mod github;
mod junit;
mod paths;
mod remark;
mod sarif;
mod text;

pub use format::Format;
pub use remark::CheckRun;
