//! Reads Node metadata from vSphere: where each Node's VM runs, and which tags apply to the VM.

mod account;
mod inventory;
mod soap;
mod tags;

pub use inventory::VSphere;
