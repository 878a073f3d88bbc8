//! Finding, reading and tagging load balancers: one trait, and one folder a cloud. Nothing here decides what
//! to write.

pub mod aws;
mod interface;

pub use interface::Cloud;
