//! Lays what is wanted over a live Service. Whatever the ledger does not list as ours stays.

use std::collections::BTreeSet;

use k8s_openapi::{
    api::core::v1::{Service, ServicePort, ServiceSpec},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use kube::{Resource, ResourceExt};

use super::{Ledger, naming};
use crate::{
    api::{DeletionPolicy, IngressController},
    tags::{Diff, Pairs},
};

pub const SOURCE_RANGES: &str = "loadBalancerSourceRanges";

pub fn write_metadata(service: &mut Service, ledger: &mut Ledger, wanted: &Service) {
    write_pairs(
        service.annotations_mut(),
        &mut ledger.annotations,
        wanted.annotations(),
    );
    write_pairs(service.labels_mut(), &mut ledger.labels, wanted.labels());
}

/// Makes `wanted` leave an annotation as it is on `live`. One that is not ours stays unclaimed.
pub fn keep_annotation(wanted: &mut Service, key: &str, live: &Service, ledger: &Ledger) {
    let ours = live
        .annotations()
        .get(key)
        .filter(|_| ledger.annotations.contains(key));
    let annotations = wanted.annotations_mut();
    annotations.remove(key);
    annotations.extend(ours.map(|value| (key.to_owned(), value.clone())));
}

/// Makes `wanted` have an annotation exactly as `source` has it, or lacks it.
pub fn copy_annotation(wanted: &mut Service, key: &str, source: &Service) {
    let annotations = wanted.annotations_mut();
    match source.annotations().get(key) {
        Some(value) => annotations.insert(key.to_owned(), value.clone()),
        None => annotations.remove(key),
    };
}

fn write_pairs(live: &mut Pairs, owned: &mut BTreeSet<String>, wanted: &Pairs) {
    Diff::between(live, wanted, &*owned).apply(live);
    *owned = wanted.keys().cloned().collect();
}

pub fn write_spec(service: &mut Service, ledger: &mut Ledger, wanted: &Service) {
    let is_new = service.spec.is_none();
    let live = service.spec.get_or_insert_default();
    let wanted: ServiceSpec = wanted.spec.clone().unwrap_or_default();
    // The class can be set only as a Service becomes a LoadBalancer.
    if is_new || live.type_ != wanted.type_ {
        live.load_balancer_class = wanted.load_balancer_class;
    }
    if is_new {
        live.ip_families = wanted.ip_families;
    }
    live.type_ = wanted.type_;
    live.selector = wanted.selector;
    live.external_traffic_policy = wanted.external_traffic_policy;
    // The API server fills this in, and unsetting it could release a cluster IP.
    live.ip_family_policy = wanted.ip_family_policy.or(live.ip_family_policy.take());
    let owned = &mut ledger.fields;
    write_optional(
        "loadBalancerIP",
        &mut live.load_balancer_ip,
        wanted.load_balancer_ip,
        owned,
    );
    write_optional(
        SOURCE_RANGES,
        &mut live.load_balancer_source_ranges,
        wanted.load_balancer_source_ranges,
        owned,
    );
    let ports = live.ports.take().unwrap_or_default();
    live.ports = Some(merge_ports(
        ports,
        wanted.ports.unwrap_or_default(),
        &mut ledger.ports,
    ));
}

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

pub fn port_key(port: &ServicePort) -> String {
    format!(
        "{}/{}",
        port.port,
        port.protocol.as_deref().unwrap_or("TCP")
    )
}

/// A port keeps its node port when it is renamed, and when it is renumbered.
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

/// `Delete` is an owner reference, and `Retain` is its absence.
pub fn write_owner(object: &mut ObjectMeta, controller: &IngressController) {
    let wanted = controller
        .controller_owner_ref(&())
        .filter(|_| controller.spec.deletion_policy == DeletionPolicy::Delete)
        // A reference across namespaces counts as dangling, and would get the object deleted.
        .filter(|_| object.namespace == controller.metadata.namespace)
        .map(|mut reference| {
            // Blocking would need the right to update the IngressController's finalizers.
            reference.block_owner_deletion = None;
            reference
        });
    let mut references = object.owner_references.take().unwrap_or_default();
    references.retain(|r| !naming::is_controller_reference(r) || Some(r) == wanted.as_ref());
    if let Some(wanted) = wanted.filter(|wanted| !references.contains(wanted)) {
        references.push(wanted);
    }
    object.owner_references = (!references.is_empty()).then_some(references);
}

pub fn disown(object: &mut ObjectMeta) {
    if let Some(references) = &mut object.owner_references {
        references.retain(|it| !naming::is_controller_reference(it));
    }
    object
        .owner_references
        .take_if(|references| references.is_empty());
}

pub fn address(service: &Service) -> Option<&str> {
    let ingress = service
        .status
        .as_ref()?
        .load_balancer
        .as_ref()?
        .ingress
        .as_ref()?;
    let named = ingress.iter().find_map(|entry| entry.hostname.as_deref());
    named.or_else(|| ingress.iter().find_map(|entry| entry.ip.as_deref()))
}

/// What differs between two versions of a Service, for a message.
pub fn differences(before: &Service, after: &Service) -> String {
    let keys = |before: &Pairs, after: &Pairs| -> Vec<String> {
        let diff = Diff::between(before, after, before.keys());
        diff.keys().cloned().collect()
    };
    let annotations = keys(before.annotations(), after.annotations());
    let labels = keys(before.labels(), after.labels());
    let mut parts: Vec<String> = annotations
        .iter()
        .map(|key| format!("annotation {key}"))
        .collect();
    parts.extend(labels.iter().map(|key| format!("label {key}")));
    parts.extend((before.spec != after.spec).then(|| "spec".to_owned()));
    let owners_differ = before.owner_references() != after.owner_references();
    parts.extend(owners_differ.then(|| "ownerReferences".to_owned()));
    parts.join(", ")
}
