//! Reads who can connect to each load balancer: its listeners' sources and TLS versions, and its settings.
//!
//! Tags need none of these calls, so a failure here never fails a reading. It makes only its own answer unknown.
//! What takes a call for each load balancer goes into its `Listing`, and is reused until that is dropped. Failures are not
//! reused. The rules of security groups and prefix lists are read every time.

mod assemble;
mod attributes;
mod encryption;
mod rules;
mod targets;
