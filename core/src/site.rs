//! What the user has told lbsteward about the cluster's surroundings.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::{api::Scope, frontend::table::is_cloud_name};

/// RFC 1918's networks, the shared address space of carriers, and IPv6's unique local addresses.
pub const PRIVATE_RANGES: &str = "10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,100.64.0.0/10,fc00::/7";

#[derive(Debug, Clone)]
pub struct Site {
    pub internal_ranges: Vec<IpNet>,
    /// The IngressClasses and GatewayClasses that build no load balancer, although lbsteward does not know them.
    pub passive_classes: Vec<String>,
}

impl Default for Site {
    fn default() -> Self {
        Self {
            internal_ranges: PRIVATE_RANGES.split(',').flat_map(str::parse).collect(),
            passive_classes: Vec::new(),
        }
    }
}

impl Site {
    /// Returns the scope that a load balancer's addresses show. One IP address outside the internal ranges makes it
    /// public. A host name shows nothing.
    pub fn scope_of(&self, addresses: &[&str]) -> Option<Scope> {
        let ips: Vec<IpAddr> = addresses.iter().flat_map(|it| it.parse()).collect();
        let is_internal = |ip: &IpAddr| {
            self.internal_ranges
                .iter()
                .any(|it| it.contains(&ip.to_canonical()))
        };
        if !ips.iter().all(is_internal) {
            return Some(Scope::External);
        }
        let has_another = addresses.iter().any(|it| is_cloud_name(it));
        (!ips.is_empty() && !has_another).then_some(Scope::Internal)
    }
}
