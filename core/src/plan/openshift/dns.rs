//! Keeps the wildcard name `*.<domain>` pointed at the active Service, the one that carries the
//! traffic. On OpenShift, lbsteward writes a DNSRecord, which OpenShift's ingress operator
//! publishes to the DNS zones. On other clusters, it sets external-dns annotations on the Service.

use std::{net::IpAddr, sync::Arc};

use k8s_openapi::api::core::v1::Service;
use kube::{ResourceExt, core::DynamicObject};
use serde_json::{Value, json};

use super::{
    native,
    object::{ObjectKey, OpenShiftObject},
};
use crate::{
    api::{self, DnsPolicy, IngressController},
    condition::{ConditionValue, Reason},
    frontend::service,
    naming,
    plan::{
        input::PlanInput,
        write::{Step, Write},
    },
    platform::Platform,
};

/// The annotation prefixes of external-dns, which reads only one of them. Versions before 0.22 read
/// the first by default, and all others read the second.
const PREFIXES: [&str; 2] = [
    "external-dns.alpha.kubernetes.io/",
    "external-dns.kubernetes.io/",
];

/// OpenShift removes a deleted DNSRecord's name from the DNS zones only if the record has this
/// finalizer.
const FINALIZER: &str = "operator.openshift.io/ingress-dns";
const TTL_SECONDS: u32 = 30;

/// Returns the namespace and name of the IngressController's DNSRecord. The record of an OpenShift
/// router shard is in the routers' namespace. If an edit would turn the shard into an ordinary
/// IngressController, lbsteward refuses the edit and the record stays there.
pub fn record_key(controller: &IngressController) -> ObjectKey {
    let namespace = match native::native_key(controller) {
        Some(_) => naming::ROUTER_NAMESPACE.to_owned(),
        None => controller.namespace().unwrap_or_default(),
    };
    ObjectKey {
        resource: api::dns_record_resource(),
        namespace,
        name: format!("{}-wildcard", controller.name_any()),
    }
}

fn declared_policy(controller: &IngressController) -> DnsPolicy {
    let declared = controller
        .spec
        .load_balancer()
        .and_then(|lb| lb.dns_management_policy);
    declared.unwrap_or(DnsPolicy::Managed)
}

/// Returns the DNSRecord's `dnsManagementPolicy`. Where OpenShift could never publish the record,
/// this is `Unmanaged` whatever the spec says, as it is for OpenShift's own records.
fn effective_policy(
    PlanInput {
        controller,
        cluster,
        observed,
        ..
    }: PlanInput,
) -> DnsPolicy {
    let is_domain_outside = |base: &String| {
        let suffix = format!(".{}", base.trim_end_matches('.'));
        controller
            .spec
            .domain
            .as_ref()
            .is_some_and(|it| !it.ends_with(&suffix))
    };
    let is_unpublishable = cluster.network.hosts_own_dns
        || match cluster.platform.kind {
            Platform::Aws | Platform::Gcp => observed
                .openshift
                .base_domain
                .as_ref()
                .is_some_and(is_domain_outside),
            other => other == Platform::OpenStack,
        };
    // A zone may cover more than the cluster's base domain, so OpenShift may have published a
    // record that looks unpublishable. Such a record must stay managed.
    let is_published =
        |record: &Arc<DynamicObject>| publications(record).any(|it| it["status"] == "True");
    if is_unpublishable
        && !observed
            .record
            .if_owned_by(controller)
            .is_some_and(is_published)
    {
        DnsPolicy::Unmanaged
    } else {
        declared_policy(controller)
    }
}

/// Returns the `Published` condition of each DNS zone. Returns nothing for an `Unmanaged` record.
fn publications(record: &DynamicObject) -> impl Iterator<Item = &Value> {
    let is_managed = record.data["spec"]["dnsManagementPolicy"] != json!(DnsPolicy::Unmanaged);
    let zones = record.data["status"]["zones"]
        .as_array()
        .filter(|_| is_managed);
    (zones.into_iter().flatten())
        .filter_map(|zone| zone["conditions"].as_array())
        .flatten()
        .filter(|condition| condition["type"] == "Published")
}

/// Returns the value of the `DnsPublished` condition. Returns `None` if there is no managed record,
/// or while no zone has reported success or failure.
pub fn verdict(input: PlanInput) -> Option<ConditionValue> {
    let record = input.observed.record.if_owned_by(input.controller)?;
    let name = record.name_any();
    let Some(failure) = publications(record).find(|it| it["status"] == "False") else {
        let is_published = publications(record).any(|it| it["status"] == "True");
        return is_published.then(|| {
            ConditionValue::yes(
                Reason::Published,
                format!("OpenShift has published DNSRecord {name}"),
            )
        });
    };
    let message = format!(
        "OpenShift cannot publish DNSRecord {name}: {} {}",
        failure["reason"], failure["message"]
    );
    Some(ConditionValue::no(Reason::NotPublished, message))
}

/// Fails if the IngressController needs a DNSRecord, and someone else has created one with that
/// name.
pub fn check(
    PlanInput {
        controller,
        observed,
        ..
    }: PlanInput,
) -> Result<(), ConditionValue> {
    match controller.spec.domain {
        Some(_) => observed
            .record
            .check_not_foreign(controller, &record_key(controller)),
        None => Ok(()),
    }
}

/// Whether `key` is an external-dns annotation that gives a Service a DNS name. Only the active
/// Service may have such an annotation.
pub fn is_hostname_annotation(key: &str) -> bool {
    let mut names = PREFIXES
        .iter()
        .filter_map(|prefix| key.strip_prefix(prefix));
    names.any(|name| matches!(name, "hostname" | "internal-hostname"))
}

/// Adds `*.<domain>` to the external-dns hostname annotations of `template`. Does nothing on a
/// cluster that has DNSRecords, or if the spec says that DNS is `Unmanaged`.
pub fn annotate(
    PlanInput {
        controller,
        observed,
        ..
    }: PlanInput,
    template: &mut Service,
) {
    let annotations = template.annotations_mut();
    let by_external_dns = matches!(observed.record, OpenShiftObject::Unserved)
        && declared_policy(controller) == DnsPolicy::Managed;
    let Some(domain) = controller.spec.domain.as_ref().filter(|_| by_external_dns) else {
        return;
    };
    let wildcard = format!("*.{domain}");
    for prefix in PREFIXES {
        let names = annotations
            .entry(format!("{prefix}hostname"))
            .or_insert_with(|| wildcard.clone());
        if !names
            .split(',')
            .any(|name| name.trim().trim_end_matches('.') == wildcard)
        {
            *names = format!("{names},{wildcard}");
        }
    }
}

/// Returns the update of an existing DNSRecord while the spec is refused. The record keeps pointing
/// to the active Service's address. If `may_own` is true, its owner references also follow the
/// IngressController's `deletionPolicy`.
pub fn keep_record(input: PlanInput, active: &Service, may_own: bool) -> Option<Write> {
    let (controller, observed) = (input.controller, input.observed);
    let mut spec = observed.record.spec(controller).as_object()?.clone();
    if let Some(address) = service::address(active) {
        spec.insert("targets".to_owned(), json!([address]));
        spec.insert("recordType".to_owned(), json!(record_type(address)));
    }
    observed
        .record
        .write(controller, record_key(controller), Some(spec), |record| {
            add_dns_finalizer(record);
            if may_own {
                input.set_owner(record);
            }
        })
}

/// Returns the reason to doubt that DNS points to `serving`, the active Service, if there is one.
/// `is_admitted` is false while the IngressController's spec is refused.
///
/// OpenShift does not update `observedGeneration` when a published record gets a new target. So a
/// record with the right target counts as published unless OpenShift reports a failure.
pub fn unpublished(input: PlanInput, serving: &Service, is_admitted: bool) -> Option<String> {
    let name = record_key(input.controller).name;
    let Some(record) = input.observed.record.if_owned_by(input.controller) else {
        let is_due = is_admitted && write_record(input, serving).is_some();
        return is_due.then(|| format!("DNSRecord {name} does not exist yet"));
    };
    let spec = &record.data["spec"];
    if record.metadata.deletion_timestamp.is_some() {
        return Some(format!("DNSRecord {name} is being deleted"));
    }
    if spec["targets"] != json!([service::address(serving)]) {
        return Some(format!("DNSRecord {name} does not point to it yet"));
    }
    verdict(input)
        .filter(|it| !it.is_true())
        .map(|it| it.message)
}

fn record_type(target: &str) -> &'static str {
    if target.parse::<IpAddr>().is_ok() {
        "A"
    } else {
        "CNAME"
    }
}

/// Returns the write that creates, updates or deletes the DNSRecord. While `active` has no address,
/// the record keeps its current target.
pub fn write_record(input: PlanInput, active: &Service) -> Option<Write> {
    let PlanInput {
        controller,
        observed,
        ..
    } = input;
    let (record, key) = (&observed.record, record_key(controller));
    let name = controller
        .spec
        .domain
        .as_ref()
        .map(|domain| format!("*.{domain}."));
    let current_name = &record.spec(controller)["dnsName"];
    // Delete the record if the domain was removed or changed. Renaming the record in place would
    // leave the old name in the zone.
    let Some(name) = name.filter(|name| current_name.is_null() || current_name == name) else {
        return remove_record(controller, record);
    };
    // Create no record while OpenShift refuses the shard, because there are no routers to answer
    // for the name.
    if current_name.is_null()
        && observed
            .native
            .if_owned_by(controller)
            .is_some_and(|it| native::is_refused(it))
    {
        return None;
    }
    let current_target = record.spec(controller)["targets"][0].as_str();
    let target = service::address(active)
        .or(current_target)
        .filter(|_| !matches!(record, OpenShiftObject::Unserved))?;
    let spec = json!({
        "dnsName": name,
        "targets": [target],
        "recordType": record_type(target),
        "recordTTL": TTL_SECONDS,
        "dnsManagementPolicy": effective_policy(input),
    });
    record.write(controller, key, spec.as_object().cloned(), |record| {
        input.set_owner(record);
        add_dns_finalizer(record);
    })
}

/// Adds OpenShift's DNS finalizer to a record in a namespace that OpenShift watches. In any other
/// namespace, nothing would ever remove the finalizer.
pub fn add_dns_finalizer(record: &mut DynamicObject) {
    let namespace = record.metadata.namespace.as_deref();
    let is_watched = matches!(
        namespace,
        Some(naming::ROUTER_NAMESPACE | naming::OPERATOR_NAMESPACE)
    );
    if is_watched && !record.finalizers().iter().any(|it| it == FINALIZER) {
        record.finalizers_mut().push(FINALIZER.to_owned());
    }
}

/// Returns the next write towards deleting the DNSRecord. A record that lacks OpenShift's finalizer
/// gets it first, so that OpenShift removes the name from the zones.
pub fn remove_record(controller: &IngressController, record: &OpenShiftObject) -> Option<Write> {
    let live = record
        .if_owned_by(controller)
        .filter(|it| it.metadata.deletion_timestamp.is_none())?;
    let mut next = DynamicObject::clone(live);
    add_dns_finalizer(&mut next);
    let step = Step::between(Some(live), Some(next)).unwrap_or(Step::Delete(live.clone()));
    Some(Write::OpenShiftObject(api::dns_record_resource(), step))
}
