//! `*.<domain>` follows the active Service: by a DNSRecord on OpenShift, by external-dns elsewhere.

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

/// external-dns reads one prefix only: the first by default until 0.22, the second from then on.
const PREFIXES: [&str; 2] = [
    "external-dns.alpha.kubernetes.io/",
    "external-dns.kubernetes.io/",
];

/// OpenShift takes a name out of its zones only for a record that is held back by this.
const FINALIZER: &str = "operator.openshift.io/ingress-dns";
const TTL_SECONDS: u32 = 30;

/// A shard's record stays where it is while an edit that would make it no shard is refused.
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

/// `Unmanaged` also where OpenShift would make a record of its own so, as it could never publish it.
fn policy(
    PlanInput {
        controller,
        cluster,
        observed,
        ..
    }: PlanInput,
) -> DnsPolicy {
    let is_outside = |base: &String| {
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
                .is_some_and(is_outside),
            other => other == Platform::OpenStack,
        };
    // A zone may reach further than the base domain, and a name that is in it has to stay managed.
    let is_published =
        |record: &Arc<DynamicObject>| publications(record).any(|it| it["status"] == "True");
    if is_unpublishable && !observed.record.ours(controller).is_some_and(is_published) {
        DnsPolicy::Unmanaged
    } else {
        declared_policy(controller)
    }
}

/// Each zone's condition `Published`, of a record that is managed.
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

/// Becomes `DnsPublished`; `None` while no zone has reported.
pub fn verdict(input: PlanInput) -> Option<ConditionValue> {
    let record = input.observed.record.ours(input.controller)?;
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

/// Whether an annotation puts a Service into DNS, and so may stand on the active one only.
pub fn is_name(key: &str) -> bool {
    let mut names = PREFIXES
        .iter()
        .filter_map(|prefix| key.strip_prefix(prefix));
    names.any(|name| matches!(name, "hostname" | "internal-hostname"))
}

/// Gives the template the external-dns annotation of the active Service.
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

/// For a spec that is not admitted: a record that exists follows the active Service and `deletionPolicy`.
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
            hold_for_cleanup(record);
            if may_own {
                input.set_owner(record);
            }
        })
}

/// Why the zones may not name `serving` yet. OpenShift leaves `observedGeneration` behind when a
/// published record gets a new target, so only a failure that it reports counts.
pub fn unpublished(input: PlanInput, serving: &Service, is_admitted: bool) -> Option<String> {
    let name = record_key(input.controller).name;
    let Some(record) = input.observed.record.ours(input.controller) else {
        let is_due = is_admitted && write_record(input, serving).is_some();
        return is_due.then(|| format!("DNSRecord {name} does not exist yet"));
    };
    let spec = &record.data["spec"];
    if record.metadata.deletion_timestamp.is_some() {
        return Some(format!("DNSRecord {name} is being deleted"));
    }
    if spec["targets"] != json!([service::address(serving)]) {
        return Some(format!("DNSRecord {name} does not name it yet"));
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

/// A Service that has no address yet leaves the record as it is.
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
    let published = &record.spec(controller)["dnsName"];
    // Renaming a record in place would leave the old name in the zone.
    let Some(name) = name.filter(|name| published.is_null() || published == name) else {
        return remove_record(controller, record);
    };
    // With no routers behind it, the name would lead nowhere.
    if published.is_null()
        && observed
            .native
            .ours(controller)
            .is_some_and(|it| native::is_refused(it))
    {
        return None;
    }
    let published = record.spec(controller)["targets"][0].as_str();
    let target = service::address(active)
        .or(published)
        .filter(|_| !matches!(record, OpenShiftObject::Unserved))?;
    let spec = json!({
        "dnsName": name,
        "targets": [target],
        "recordType": record_type(target),
        "recordTTL": TTL_SECONDS,
        "dnsManagementPolicy": policy(input),
    });
    record.write(controller, key, spec.as_object().cloned(), |record| {
        input.set_owner(record);
        hold_for_cleanup(record);
    })
}

/// Elsewhere OpenShift does not look, and nobody would lift the finalizer.
pub fn hold_for_cleanup(record: &mut DynamicObject) {
    let namespace = record.metadata.namespace.as_deref();
    let is_watched = matches!(
        namespace,
        Some(naming::ROUTER_NAMESPACE | naming::OPERATOR_NAMESPACE)
    );
    if is_watched && !record.finalizers().iter().any(|it| it == FINALIZER) {
        record.finalizers_mut().push(FINALIZER.to_owned());
    }
}

/// The record's removal. One that an older release wrote gets the finalizer first.
pub fn remove_record(controller: &IngressController, record: &OpenShiftObject) -> Option<Write> {
    let live = record
        .ours(controller)
        .filter(|it| it.metadata.deletion_timestamp.is_none())?;
    let mut next = DynamicObject::clone(live);
    hold_for_cleanup(&mut next);
    let step = Step::between(Some(live), Some(next)).unwrap_or(Step::Delete(live.clone()));
    Some(Write::OpenShiftObject(api::dns_record_resource(), step))
}
