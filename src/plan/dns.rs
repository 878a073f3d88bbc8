//! `*.<domain>` follows the active Service: by a DNSRecord on OpenShift, by external-dns elsewhere.

use std::net::IpAddr;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;
use serde_json::json;

use super::{Companion, Place, Task, Verdict, Write, service, shard};
use crate::api::{self, DnsPolicy, IngressController};

const HOSTNAME: &str = "external-dns.alpha.kubernetes.io/hostname";
/// On two Services at once, these would send traffic to a load balancer that is not ready.
const ACTIVE_ONLY: [&str; 2] = [
    HOSTNAME,
    "external-dns.alpha.kubernetes.io/internal-hostname",
];
const TTL_SECONDS: u32 = 30;

pub fn record_place(controller: &IngressController) -> Place {
    Place {
        resource: api::dns_record_resource(),
        namespace: shard::home(controller).unwrap_or_default(),
        name: format!("{}-wildcard", controller.name_any()),
    }
}

fn policy(controller: &IngressController) -> DnsPolicy {
    let declared = controller
        .spec
        .load_balancer()
        .and_then(|lb| lb.dns_management_policy);
    declared.unwrap_or(DnsPolicy::Managed)
}

pub fn check(
    Task {
        controller,
        observed,
        ..
    }: Task,
) -> Result<(), Verdict> {
    match controller.spec.domain {
        Some(_) => observed
            .record
            .check_not_foreign(controller, &record_place(controller)),
        None => Ok(()),
    }
}

/// Whether an annotation puts a Service into DNS.
pub fn is_name(key: &str) -> bool {
    ACTIVE_ONLY.contains(&key)
}

/// Gives the template the external-dns annotation of the active Service.
pub fn annotate(
    Task {
        controller,
        observed,
        ..
    }: Task,
    template: &mut Service,
) {
    let annotations = template.annotations_mut();
    let by_external_dns =
        matches!(observed.record, Companion::Unserved) && policy(controller) == DnsPolicy::Managed;
    if let Some(domain) = controller.spec.domain.as_ref().filter(|_| by_external_dns) {
        let wildcard = format!("*.{domain}");
        let names = annotations
            .entry(HOSTNAME.to_owned())
            .or_insert_with(|| wildcard.clone());
        if !names
            .split(',')
            .any(|name| name.trim().trim_end_matches('.') == wildcard)
        {
            *names = format!("{names},{wildcard}");
        }
    }
}

/// For a spec that is not admitted: a record that exists follows the active Service and `deletionPolicy`.
pub fn keep_record(
    Task {
        controller,
        observed,
        ..
    }: Task,
    active: &Service,
    may_own: bool,
) -> Option<Write> {
    let mut spec = observed.record.spec(controller).as_object()?.clone();
    if let Some(address) = service::address(active) {
        spec.insert("targets".to_owned(), json!([address]));
        spec.insert("recordType".to_owned(), json!(record_type(address)));
    }
    observed
        .record
        .write(controller, record_place(controller), Some(spec), |record| {
            if may_own {
                service::write_owner(&mut record.metadata, controller);
            }
        })
}

/// Why the zones may not name `serving` yet. OpenShift leaves `observedGeneration` behind when a
/// published record gets a new target, so only a failure that it reports counts.
pub fn unpublished(task: Task, serving: &Service, is_admitted: bool) -> Option<String> {
    let name = record_place(task.controller).name;
    let Some(record) = task.observed.record.ours(task.controller) else {
        let is_due = is_admitted && write_record(task, serving).is_some();
        return is_due.then(|| format!("DNSRecord {name} does not exist yet"));
    };
    let spec = &record.data["spec"];
    if record.metadata.deletion_timestamp.is_some() {
        return Some(format!("DNSRecord {name} is being deleted"));
    }
    if spec["targets"] != json!([service::address(serving)]) {
        return Some(format!("DNSRecord {name} does not name it yet"));
    }
    if spec["dnsManagementPolicy"] == json!(DnsPolicy::Unmanaged) {
        return None;
    }
    let zones = record.data["status"]["zones"].as_array()?;
    let failure = (zones
        .iter()
        .filter_map(|zone| zone["conditions"].as_array())
        .flatten())
    .find(|it| it["type"] == "Published" && it["status"] == "False")?;
    Some(format!(
        "OpenShift cannot publish DNSRecord {name}: {} {}",
        failure["reason"], failure["message"]
    ))
}

fn record_type(target: &str) -> &'static str {
    if target.parse::<IpAddr>().is_ok() {
        "A"
    } else {
        "CNAME"
    }
}

/// A Service that has no address yet leaves the record as it is.
pub fn write_record(
    Task {
        controller,
        observed,
        ..
    }: Task,
    active: &Service,
) -> Option<Write> {
    let (record, place) = (&observed.record, record_place(controller));
    let name = controller
        .spec
        .domain
        .as_ref()
        .map(|domain| format!("*.{domain}."));
    let published = &record.spec(controller)["dnsName"];
    // Renaming a record in place would leave the old name in the zone.
    let Some(name) = name.filter(|name| published.is_null() || published == name) else {
        return record.write(controller, place, None, |_| ());
    };
    let published = record.spec(controller)["targets"][0].as_str();
    let target = service::address(active)
        .or(published)
        .filter(|_| !matches!(record, Companion::Unserved))?;
    let spec = json!({
        "dnsName": name,
        "targets": [target],
        "recordType": record_type(target),
        "recordTTL": TTL_SECONDS,
        "dnsManagementPolicy": policy(controller),
    });
    record.write(controller, place, spec.as_object().cloned(), |record| {
        service::write_owner(&mut record.metadata, controller);
    })
}
