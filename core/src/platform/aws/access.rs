//! Predicts from a Service's annotations which listeners AWS's controllers create for it. For each
//! listener, it determines the protocol, the TLS policy and the allowed sources.

use k8s_openapi::api::core::v1::{Service, ServicePort};
use kube::ResourceExt;

use super::{
    annotations::{
        ACCESS_LOG, ADDRESS_TYPE, ATTRIBUTES, AUTO_MODE_CLASS, BACKEND_PROTOCOL, CERTIFICATE,
        EXTRA_GROUPS, PREFIX_LISTS, SECURITY_GROUPS, TLS_POLICY, TLS_PORTS,
    },
    controller::{Controller, is_cloud_controllers_nlb, requested_type},
    sources::voids_ranges,
};
use crate::{
    access::{Access, Encryption, Listener, Origin, Protocol, Sources},
    api::{AwsType, Setting},
    frontend::{
        alb_access::{self, DELETION_PROTECTION, attributes},
        service::{
            annotation, go_boolean, is_dual_stack, items, list, load_balancer_class, ports,
            source_ranges,
        },
    },
    platform::access::{open_unlisted_family, passed_through},
};

/// Returns the listeners that the Service asks for, and its settings for access logs and deletion
/// protection.
pub fn access(service: &Service) -> Access {
    let controller = Controller::of(service);
    if controller == Controller::Other {
        return Access::unknown("lbsteward does not know the controller of its loadBalancerClass");
    }
    let sources = sources(service, controller);
    let listener = |port| with_protocol_and_tls(service, port, passed_through(port, &sources));
    let mut access = alb_access::with_attributes(&attributes(annotation(service, ATTRIBUTES)));
    let logs = annotation(service, ACCESS_LOG).and_then(go_boolean) == Some(true);
    if controller == Controller::Cloud {
        access.settings = [(Setting::AccessLogs, Ok(logs))].into();
        let why = "the cloud controller has no annotation for it, so the setting can only be read from AWS";
        let protection = is_cloud_controllers_nlb(service).then(|| Err(why.into()));
        access
            .settings
            .extend(protection.map(|it| (Setting::DeletionProtection, it)));
    } else if logs && load_balancer_class(service) != Some(AUTO_MODE_CLASS) {
        access.settings.insert(Setting::AccessLogs, Ok(true));
    }
    access.listeners = ports(service).map(listener).collect();
    access
}

/// Returns the sources from which the Service's listeners accept connections under `controller`.
fn sources(service: &Service, controller: Controller) -> Sources {
    let (ranges, groups) = (source_ranges(service), items(service, SECURITY_GROUPS));
    // Each controller has its own annotation for additional sources.
    let (has_ipv6, added_key) = match controller {
        Controller::Cloud => (
            is_cloud_controllers_nlb(service) && is_dual_stack(service),
            EXTRA_GROUPS,
        ),
        _ => (
            alb_access::has_ipv6(annotation(service, ADDRESS_TYPE)),
            PREFIX_LISTS,
        ),
    };
    let added = items(service, added_key);
    let sources = Sources::declared(ranges.iter().copied(), groups.iter().chain(&added).copied());
    let has_prefix_list = controller == Controller::Lbc && !added.is_empty();
    if !groups.is_empty() {
        // The user manages the rules of these security groups, so the controller opens nothing.
        sources
    } else if ranges.is_empty() && !has_prefix_list {
        sources.with_everyone(Origin::Listed, has_ipv6)
    } else if voids_ranges(service).is_some() && !ranges.is_empty() {
        sources.with_everyone(Origin::Unintended, has_ipv6)
    } else if controller == Controller::Cloud && has_ipv6 {
        open_unlisted_family(&sources, &ranges)
    } else {
        sources
    }
}

/// Returns `listener` with the protocol and the TLS policy that the annotations set for this port.
fn with_protocol_and_tls(
    service: &Service,
    port: &ServicePort,
    mut listener: Listener,
) -> Listener {
    let text = annotation(service, TLS_PORTS).unwrap_or_default();
    // The cloud controller does not trim the items, so spaces count as part of a port's name.
    let (tls_ports, has_certificate) = match Controller::of(service) {
        Controller::Cloud => (
            Vec::from_iter(text.split(',').filter(|_| !matches!(text, "" | "*"))),
            annotation(service, CERTIFICATE).is_some_and(|it| !it.is_empty()),
        ),
        _ => (
            list(text).collect(),
            !items(service, CERTIFICATE).is_empty(),
        ),
    };
    let is_this_port = |it: &&str| it.parse() == Ok(port.port) || port.name.as_deref() == Some(it);
    // If no TLS ports are listed, the certificate applies to every port.
    let terminates_tls =
        has_certificate && (tls_ports.is_empty() || tls_ports.iter().any(is_this_port));
    let is_classic = requested_type(service) == AwsType::Classic;
    listener.protocol = match (terminates_tls, annotation(service, BACKEND_PROTOCOL)) {
        _ if listener.protocol != Protocol::Tcp => return listener,
        (true, Some("http" | "https")) if is_classic => Protocol::Https,
        (true, _) if is_classic => Protocol::Ssl,
        (true, _) => Protocol::Tls,
        (false, Some("http")) if is_classic => Protocol::Http,
        (false, _) => return listener,
    };
    listener.encrypted(match terminates_tls {
        true => Encryption::of_aws_policy(annotation(service, TLS_POLICY)),
        false => Encryption::Plain,
    })
}

/// Turns off deletion protection in the Service's attributes annotation. While deletion protection
/// is on in that annotation, the AWS Load Balancer Controller refuses to delete the load balancer.
pub fn lift_protection(service: &mut Service) {
    let asked = attributes(annotation(service, ATTRIBUTES));
    if asked.get(DELETION_PROTECTION).and_then(|it| go_boolean(it)) == Some(true) {
        let all = list(annotation(service, ATTRIBUTES).unwrap_or_default());
        let others = all.filter(|it| !it.starts_with(DELETION_PROTECTION));
        let off = format!("{DELETION_PROTECTION}=false");
        let text = Vec::from_iter(others.chain([off.as_str()])).join(",");
        service
            .annotations_mut()
            .insert(ATTRIBUTES.to_owned(), text);
    }
}
