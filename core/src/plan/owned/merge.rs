//! Merges the desired labels, annotations and spec into a live Service. The ledger, an annotation
//! on the Service, lists the keys, ports and fields that lbsteward set. Only those are removed when
//! they are no longer wanted, so whatever others have added stays.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use kube::ResourceExt;

use crate::{
    frontend::service::port_key,
    ledger::Ledger,
    string_map::{Diff, StringMap},
};

pub const SOURCE_RANGES_FIELD: &str = "loadBalancerSourceRanges";

pub fn write_metadata(service: &mut Service, ledger: &mut Ledger, wanted: &Service) {
    write_pairs(
        service.annotations_mut(),
        &mut ledger.managed.annotations,
        wanted.annotations(),
    );
    write_pairs(
        service.labels_mut(),
        &mut ledger.managed.labels,
        wanted.labels(),
    );
}

/// Sets the `wanted` annotations or labels in `live`. `owned` lists the keys that lbsteward set. A
/// key that is no longer wanted is removed only if `owned` lists it.
fn write_pairs(live: &mut StringMap, owned: &mut BTreeSet<String>, wanted: &StringMap) {
    Diff::between(live, wanted, &*owned).apply(live);
    *owned = wanted.keys().cloned().collect();
}

pub fn write_spec(service: &mut Service, ledger: &mut Ledger, wanted: &Service) {
    let is_new = service.spec.is_none();
    let live = service.spec.get_or_insert_default();
    let wanted: ServiceSpec = wanted.spec.clone().unwrap_or_default();
    // Kubernetes allows setting the class only when a Service becomes a `LoadBalancer`.
    if is_new || live.type_ != wanted.type_ {
        live.load_balancer_class = wanted.load_balancer_class;
    }
    if is_new {
        live.ip_families = wanted.ip_families;
    }
    live.type_ = wanted.type_;
    live.selector = wanted.selector;
    live.external_traffic_policy = wanted.external_traffic_policy;
    // The API server fills in `ipFamilyPolicy`, and unsetting it could release a cluster IP.
    live.ip_family_policy = wanted.ip_family_policy.or(live.ip_family_policy.take());
    let owned = &mut ledger.managed.fields;
    write_optional(
        "loadBalancerIP",
        &mut live.load_balancer_ip,
        wanted.load_balancer_ip,
        owned,
    );
    write_optional(
        SOURCE_RANGES_FIELD,
        &mut live.load_balancer_source_ranges,
        wanted.load_balancer_source_ranges,
        owned,
    );
    let ports = live.ports.take().unwrap_or_default();
    live.ports = Some(merge_ports(
        ports,
        wanted.ports.unwrap_or_default(),
        &mut ledger.managed.ports,
    ));
}

/// Sets an optional field and lists its `name` in `owned`. A field that is no longer wanted is
/// cleared only if `owned` lists it.
fn write_optional<T>(
    name: &str,
    live: &mut Option<T>,
    wanted: Option<T>,
    owned: &mut BTreeSet<String>,
) {
    if wanted.is_some() {
        owned.insert(name.to_owned());
        *live = wanted;
    } else if owned.remove(name) {
        *live = None;
    }
}

/// Returns the `wanted` ports, followed by the live ports that someone else added. A port keeps its
/// node port when either its name or its number changes. `owned` lists the ports that lbsteward
/// set, and is updated.
fn merge_ports(
    mut live: Vec<ServicePort>,
    mut wanted: Vec<ServicePort>,
    owned: &mut BTreeSet<String>,
) -> Vec<ServicePort> {
    let fixed: Vec<i32> = wanted.iter().filter_map(|port| port.node_port).collect();
    let matchers: [fn(&ServicePort, &ServicePort) -> bool; 2] =
        [|a, b| port_key(a) == port_key(b), |a, b| a.name == b.name];
    for same in matchers {
        for port in &mut wanted {
            if let Some(index) = live.iter().position(|old| same(old, port)) {
                let allocated = live.remove(index).node_port;
                port.node_port = port.node_port.or(allocated.filter(|n| !fixed.contains(n)));
            }
        }
    }
    live.retain(|port| !owned.contains(&port_key(port)));
    *owned = wanted.iter().map(port_key).collect();
    wanted.extend(live);
    wanted
}
