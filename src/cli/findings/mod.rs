//! Prints the results of `lbsteward check`, for people and for CI systems. Each output format has
//! its own file.

mod diagnostic;
mod format;
mod github;
mod junit;
mod paths;
mod sarif;
mod text;

pub use diagnostic::CheckRun;
pub use format::Format;
