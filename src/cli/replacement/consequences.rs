//! The advice that `lbsteward approve` prints about the manual work after a load balancer
//! replacement. The user may have to update DNS records, and anything that refers to the Service by
//! name.

use kube::ResourceExt;
use lbsteward_core::{
    api::{DnsPolicy, IngressController, IngressControllerStatus, ReplacementMethod as Method},
    condition::ConditionType,
    naming,
    plan::openshift::dns,
};

use super::target::condition;

/// Returns advice on which DNS names move to the new load balancer automatically, and when the user
/// must update the others. `has_dns_records` is true if the cluster serves OpenShift's DNSRecord
/// kind.
pub fn dns_advice(
    controller: &IngressController,
    status: &IngressControllerStatus,
    method: Method,
    has_dns_records: bool,
) -> String {
    let spec = &controller.spec;
    let policy = spec.load_balancer().and_then(|it| it.dns_management_policy);
    let domain = (spec.domain.as_ref()).filter(|_| policy != Some(DnsPolicy::Unmanaged));
    let mut automatic_moves = Vec::new();
    if let Some(domain) = domain {
        if !has_dns_records {
            automatic_moves.push(format!(
                "external-dns updates the DNS record of *.{domain}, if it runs. "
            ));
        } else if condition(status, ConditionType::DnsPublished).is_some() {
            // The `DnsPublished` condition is absent if OpenShift does not publish the record.
            automatic_moves.push(format!("OpenShift updates the DNS record of *.{domain}. "));
        }
    }
    let mut annotations = spec.service.iter().flat_map(|it| it.annotations.keys());
    if annotations.any(|key| dns::is_hostname_annotation(key)) {
        automatic_moves.push(
            "external-dns updates the names in spec.service.annotations, if it runs. ".to_owned(),
        );
    }
    let when = match method {
        Method::InPlace => "if the address changes".to_owned(),
        Method::BlueGreen => format!("during the drain of {}", spec.replacement().drain),
        Method::BesideExisting | Method::Recreate => "once the new address is known".to_owned(),
    };
    if automatic_moves.is_empty() {
        format!(
            "You have to update DNS yourself. Point your names at status.loadBalancer.address {when}."
        )
    } else {
        format!("{}Update any other name {when}.", automatic_moves.concat())
    }
}

/// Returns a warning that the Service's name will change, or `None` if the name stays the same or
/// the status shows no replacement.
pub fn name_advice(
    controller: &IngressController,
    status: &IngressControllerStatus,
    method: Method,
) -> Option<String> {
    let replacement = status.replacement.as_ref()?;
    let (owner, old) = (controller.name_any(), &replacement.from.service_name);
    let new = match (method, &replacement.to) {
        (Method::InPlace, _) => return None,
        (Method::BesideExisting | Method::Recreate, _) => naming::first_service_name(controller),
        (Method::BlueGreen, Some(to)) => to.service_name.clone(),
        (Method::BlueGreen, None) => {
            // The new name ends in the next number, as in `NAME-lb-2`. The operator skips a number
            // if a Service from an earlier attempt still uses it.
            let next = naming::ordinal(&owner, old).unwrap_or(1).saturating_add(1);
            format!(
                "{}, or the next free number",
                naming::service_name(&owner, next)
            )
        }
    };
    (new != *old).then(|| {
        format!(
            "The Service's name changes from {old} to {new}. Update whatever refers to it by name."
        )
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn controller(spec: Value, status: Value) -> (IngressController, IngressControllerStatus) {
        let status: IngressControllerStatus = serde_json::from_value(status).unwrap();
        let mut controller =
            IngressController::new("public", serde_json::from_value(spec).unwrap());
        controller.status = Some(status.clone());
        (controller, status)
    }

    #[test]
    fn the_user_must_update_dns_unless_openshift_or_external_dns_does() {
        let domain = json!({"domain": "example.com"});
        let unmanaged = json!({"domain": "example.com", "endpointPublishingStrategy": {
            "type": "LoadBalancerService", "loadBalancer": {"dnsManagementPolicy": "Unmanaged"},
        }});
        let annotated = json!({"service": {"annotations": {
            "external-dns.alpha.kubernetes.io/hostname": "www.example.com",
        }}});
        let published = json!({"conditions": [{
            "type": "DnsPublished", "status": "True", "reason": "Published", "message": "",
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        }]});
        let (none, yours) = (json!({}), "You have to update DNS yourself");
        for (spec, status, has_dns_records, start) in [
            (&none, &none, false, yours),
            (&unmanaged, &none, false, yours),
            (&domain, &none, true, yours),
            (
                &domain,
                &published,
                true,
                "OpenShift updates the DNS record of *.example.com",
            ),
            (
                &domain,
                &none,
                false,
                "external-dns updates the DNS record of *.example.com",
            ),
            (&annotated, &none, true, "external-dns updates the names"),
        ] {
            let (controller, status) = controller(spec.clone(), status.clone());
            let advice = dns_advice(&controller, &status, Method::BlueGreen, has_dns_records);
            assert!(
                advice.starts_with(start),
                "the advice for {spec} must start with {start:?}: {advice}"
            );
            assert!(
                advice.ends_with("during the drain of 5m."),
                "the advice must give the drain period: {advice}"
            );
        }
    }

    #[test]
    fn the_user_is_warned_only_if_the_name_of_the_service_changes() {
        for (method, old, new) in [
            (Method::BlueGreen, "public-lb", Some("public-lb-2")),
            (Method::BlueGreen, "public-lb-2", Some("public-lb-3")),
            (Method::BesideExisting, "theirs", Some("public-lb")),
            (Method::Recreate, "public-lb-2", None),
            (Method::InPlace, "public-lb", None),
        ] {
            let replacement = json!({"phase": "AwaitingApproval", "from": {"serviceName": old}});
            let status = json!({"serviceName": old, "replacement": replacement});
            let (controller, status) = controller(json!({}), status);
            match (name_advice(&controller, &status, method), new) {
                (Some(advice), Some(new)) => {
                    assert!(
                        advice.contains(&format!("from {old} to {new}")),
                        "the advice must give the names {old} and {new}: {advice}"
                    )
                }
                (advice, new) => assert_eq!(
                    advice.as_deref(),
                    new,
                    "wrong advice about the name {old} with {method:?}"
                ),
            }
        }
    }
}
