//! Reads Node metadata from OpenStack: `keystone` logs in, and `nova` lists the servers.

mod keystone;
mod nova;

pub use nova::OpenStack;
