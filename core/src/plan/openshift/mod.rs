//! Plans the OpenShift objects that lbsteward writes for an IngressController, and turns their
//! status into conditions. Those objects are a DNSRecord and, for a router shard, a "native"
//! IngressController. That is OpenShift's own kind of the same name, from which its ingress
//! operator runs the routers.

pub mod conditions;
pub mod defaults;
pub mod dns;
pub mod native;
pub mod object;
pub mod shard;
