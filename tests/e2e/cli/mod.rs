//! Tests the commands that do their work and then exit, as opposed to the controllers.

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
