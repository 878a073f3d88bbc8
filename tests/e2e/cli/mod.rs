//! The commands that run to an end.

mod approve;
mod audit;
mod audit_all;
mod check;
mod diff;
mod explain;
mod exposure;
mod formats;
mod help;
mod import;
mod import_cluster;
mod render;
mod report;
mod repository;
