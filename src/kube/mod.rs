//! Kubernetes plumbing: watches, guarded writes, Events and leader election. It never decides on a write.

pub mod backoff;
pub mod client;
pub mod compressed;
pub mod discovery;
pub mod due;
pub mod events;
pub mod lease;
pub mod object_id;
pub mod packed;
pub mod watch;
pub mod work;
pub mod writer;
