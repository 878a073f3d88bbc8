//! The commands that run to an end.

mod audit;
mod audit_all;
mod check;
mod diff;
mod help;
mod import;
mod render;
