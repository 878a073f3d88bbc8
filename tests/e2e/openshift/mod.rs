//! Running on OpenShift.

mod global_tags;
mod ingress_operator;
mod shards;
