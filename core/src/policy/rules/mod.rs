//! The rules, one file for each family. Only `evaluate` calls them.

pub mod annotations;
pub mod drift;
pub mod faults;
pub mod listeners;
pub mod namespace;
pub mod scope;
pub mod tags;
