//! Plans the OpenShift objects that lbsteward writes for an IngressController, and turns their
//! status into conditions. Those objects are a DNSRecord and, for a router shard, a "native"
//! IngressController. "Native" means OpenShift's own kind that is also called IngressController,
//! from which OpenShift's ingress operator runs the routers. A shard is an additional OpenShift
//! router that serves some of the cluster's Routes.

pub mod conditions;
pub mod defaults;
pub mod dns;
pub mod native;
pub mod object;
pub mod shard;
