//! The user's settings about the environment of the cluster: which IP ranges count as internal, and
//! which IngressClasses and GatewayClasses create no load balancer.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::{api::Scope, frontend::table::is_cloud_name};

/// The default internal ranges: the private networks of RFC 1918, the carrier-grade NAT range, and
/// IPv6 unique local addresses.
pub const PRIVATE_RANGES: &str = "10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,100.64.0.0/10,fc00::/7";

/// Facts about the cluster's environment that lbsteward cannot discover by itself.
#[derive(Debug, Clone)]
pub struct SiteSettings {
    /// The IP ranges in which a load balancer's address counts as internal.
    pub internal_ranges: Vec<IpNet>,
    /// The classes given with `--passive-class`. lbsteward does not know their controllers, but the
    /// user has declared that they create no load balancer.
    pub passive_classes: Vec<String>,
}

impl Default for SiteSettings {
    fn default() -> Self {
        Self {
            internal_ranges: PRIVATE_RANGES.split(',').flat_map(str::parse).collect(),
            passive_classes: Vec::new(),
        }
    }
}

impl SiteSettings {
    /// Infers a load balancer's scope from its addresses, or returns `None` if they do not reveal
    /// it.
    ///
    /// One IP address outside the internal ranges makes the load balancer public. It is internal
    /// if it has IP addresses, and all are inside the ranges. But if it also has the DNS name of a
    /// cloud load balancer, the result is `None`, because that name may have a public address.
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
        let has_cloud_name = addresses.iter().any(|it| is_cloud_name(it));
        (!ips.is_empty() && !has_cloud_name).then_some(Scope::Internal)
    }
}
