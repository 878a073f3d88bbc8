//! vSphere, as a source of Node metadata.

mod account;
mod inventory;
mod soap;
mod tags;

pub use inventory::VSphere;
