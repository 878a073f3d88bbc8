//! OpenStack, as a source of Node metadata.

mod keystone;
mod nova;

pub use nova::OpenStack;
