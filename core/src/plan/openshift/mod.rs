//! What lbsteward keeps beside OpenShift's ingress operator, and what it hears from it.

pub mod conditions;
pub mod defaults;
pub mod dns;
pub mod native;
pub mod object;
pub mod shard;
