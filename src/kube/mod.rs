//! General helpers for talking to Kubernetes: watches, caches, work queues, conditional writes,
//! Events and leader election. Nothing here decides what to write.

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
