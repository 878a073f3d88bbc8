//! What every cloud offers.

use std::collections::BTreeSet;

use lbsteward_core::{
    cloud::{CloudResource, Failure, LoadBalancer, Lookup, Reading},
    string_map::StringMap,
};

pub trait Cloud: Send + Sync + 'static {
    /// One reading for each lookup, in order, in as few calls as the cloud allows.
    fn read(&self, lookups: &[Lookup]) -> impl Future<Output = Vec<Reading>> + Send;

    /// The ports on which it has at least one healthy target.
    fn healthy_ports(
        &self,
        balancer: &LoadBalancer,
    ) -> impl Future<Output = Result<BTreeSet<i32>, Failure>> + Send;

    fn set_tags(
        &self,
        part: &CloudResource,
        tags: &StringMap,
    ) -> impl Future<Output = Result<(), Failure>> + Send;

    fn remove_tags(
        &self,
        part: &CloudResource,
        keys: &BTreeSet<String>,
    ) -> impl Future<Output = Result<(), Failure>> + Send;
}
