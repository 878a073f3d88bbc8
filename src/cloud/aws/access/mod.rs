//! Reads who can connect to each AWS load balancer: the allowed sources and TLS versions of its
//! listeners, and settings such as access logs. Tags do not depend on these calls, so a failure
//! here makes only the affected value unknown and does not fail the whole read.
//!
//! Some results cost one call per load balancer. Those are cached in the load balancer's `Listing`,
//! and reused until its parts are listed again. The rules of security groups and the entries of
//! prefix lists are read every time.

mod assemble;
mod attributes;
mod encryption;
mod rules;
mod targets;
