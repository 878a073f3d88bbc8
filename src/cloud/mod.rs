//! Finding, reading and tagging load balancers: one trait, and one folder a cloud. Nothing here decides what
//! to write.

mod aws;
mod connect;
#[cfg(test)]
pub mod fake;
mod interface;

pub use connect::CloudFlags;
pub use interface::Cloud;
