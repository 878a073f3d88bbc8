//! Generates an IngressController that adopts a hand-made Service without changing it. This is the
//! logic behind `lbsteward import service`.

use k8s_openapi::api::core::v1::{Service, ServiceSpec};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::adoption::is_bookkeeping;
use crate::{
    api::{IngressController, Scope},
    frontend::service,
    ledger::Ledger,
    ownership,
    plan::existing,
    platform::PlatformSetup,
    string_map::{StringMap, quoted},
    tags::{self, Source},
};

/// Labels, or prefixes of labels, that deployment tools put on their objects. They are not copied,
/// because such a tool prunes objects that have its labels but are not in its manifests.
const TOOL_LABELS: [&str; 5] = [
    "app.kubernetes.io/managed-by",
    "app.kubernetes.io/instance",
    "helm.sh/",
    "argocd.argoproj.io/",
    "kustomize.toolkit.fluxcd.io/",
];

/// The IngressController that was generated for a Service.
pub struct ImportedService {
    pub controller: IngressController,
    /// Warnings to show the user before they apply the IngressController.
    pub notes: Vec<String>,
}

/// Returns the IngressController that adopts `live`, or the reason why `live` cannot be adopted.
/// `read` is the load balancer's scope, if it was read from the cloud.
pub fn import_service(
    live: &Service,
    platform: PlatformSetup,
    read: Option<Scope>,
) -> Result<ImportedService, String> {
    let (profile, name) = (platform.profile(), live.name_any());
    let spec = live.spec.clone().unwrap_or_default();
    if !service::is_live_load_balancer(live) {
        return Err(format!(
            "Service {name} is not of type LoadBalancer, or is being deleted"
        ));
    }
    let Some(selector) = spec.selector.clone().filter(|it| !it.is_empty()) else {
        return Err(format!(
            "Service {name} has no selector, so it cannot be adopted; use spec.existingService to tag it"
        ));
    };
    let ledger = Ledger::for_platform(&live.metadata, platform).map_err(|it| it.message)?;
    // Leave out the annotations that policies wrote, so that the policies keep managing them. If a
    // policy overwrote a scope annotation, leave out the original value too: the spec must specify
    // the Service's current scope, whoever chose it.
    let mut annotations = ledger.policy_annotations.undone(live.annotations());
    annotations.retain(|key, value| {
        profile.scope_annotation(key).is_none() || live.annotations().get(key) == Some(value)
    });
    let mut labels = live.labels().clone();
    let (mut tags, mut notes) = (StringMap::new(), Vec::new());
    if let Some(tagging) = profile
        .service_tagging(live)
        .filter(|it| it.is_annotation_safe)
    {
        annotations.remove(tagging.annotation);
        let can_keep = |(key, value): &(String, String)| {
            tags::parse_tag(key, value).is_ok()
                && tagging.carries(key, value)
                && (tagging.rules.refuses)(key, value).is_none()
        };
        let unsupported_tags: StringMap;
        (tags, unsupported_tags) = existing::owners_tags(live.annotations(), &tagging, &ledger)
            .into_iter()
            .partition(can_keep);
        if !unsupported_tags.is_empty() {
            notes.push(format!("tag {} stays on this Service, but spec.tags cannot hold it, so a new load balancer would lack it", quoted(unsupported_tags.keys())));
        }
    }
    // Copy the tags that an earlier IngressController declared. Adoption would remove them
    // otherwise.
    let earlier_tags =
        (ledger.inherited.iter().flatten().chain(&ledger.tags)).filter(|(_, tag)| {
            matches!(tag.source, Source::Spec | Source::Annotation) && !tag.retained
        });
    tags.extend(earlier_tags.map(|(key, tag)| (key.to_string(), tag.value.as_ref().to_owned())));
    let is_tool_label = |key: &str| TOOL_LABELS.iter().any(|it| key.starts_with(it));
    if labels.keys().any(|key| is_tool_label(key)) {
        notes.push(format!(
            "a deployment tool seems to manage Service {name}; make the tool stop managing the Service without deleting it"
        ));
    }
    annotations.retain(|key, _| !is_bookkeeping(key));
    labels.retain(|key, _| key != ownership::OWNER_LABEL && !is_tool_label(key));
    let unsupported = unsupported_fields(&spec);
    if !unsupported.is_empty() {
        notes.push(format!("an IngressController cannot specify {}; that stays on this Service, but a new Service would lack it", unsupported.join(", ")));
    }

    // If the annotations and the cloud disagree on the scope, use the annotations. Status then
    // reports the mismatch.
    let has_scope_annotation = profile
        .scope_annotations
        .iter()
        .any(|it| annotations.contains_key(it.key));
    let scope = if has_scope_annotation {
        Some(profile.annotated_scope(live))
    } else {
        profile.scope(live).or(read)
    };
    // If a scope annotation is mistyped, the intended scope is unclear, so the spec gets no
    // `scope`.
    let is_typo = profile.scope_annotations.iter().any(|it| {
        annotations
            .get(it.key)
            .is_some_and(|value| it.is_typo(value))
    });
    // Omit node ports, because fixed ones would prevent a `BlueGreen` replacement. The adopted
    // Service keeps its node ports anyway.
    let ports = service::ports(live).map(|it| {
        json!({
            "name": it.name, "port": it.port, "targetPort": it.target_port,
            "protocol": it.protocol.as_deref().unwrap_or("TCP"), "appProtocol": it.app_protocol,
        })
    });
    let controller = json!({
        "apiVersion": "lbsteward.io/v1",
        "kind": "IngressController",
        // Copy the labels, so that policies that selected the Service also select its
        // IngressController.
        "metadata": {"name": name, "namespace": live.namespace(), "labels": Some(&labels).filter(|it| !it.is_empty())},
        "spec": {
            "adoptService": {"name": name},
            "deletionPolicy": "Retain",
            "selector": selector,
            "ports": ports.collect::<Vec<Value>>(),
            "tags": tags,
            "endpointPublishingStrategy": {"loadBalancer": {
                "scope": scope.filter(|_| !is_typo),
                "allowedSourceRanges": Vec::from_iter(spec.load_balancer_source_ranges.iter().flatten().map(|it| it.trim())),
            }},
            "service": {
                "annotations": annotations,
                "labels": labels,
                "loadBalancerClass": spec.load_balancer_class,
                "loadBalancerIP": spec.load_balancer_ip,
                "externalTrafficPolicy": spec.external_traffic_policy.as_deref().unwrap_or("Cluster"),
                "ipFamilyPolicy": spec.ip_family_policy.filter(|it| it != "SingleStack"),
            },
        },
    });
    let controller = serde_json::from_value(controller)
        .map_err(|error| format!("Service {name} cannot be adopted: {error}"))?;
    Ok(ImportedService { controller, notes })
}

/// Returns the Service's fields that differ from their defaults and that an IngressController
/// cannot set.
fn unsupported_fields(spec: &ServiceSpec) -> Vec<&'static str> {
    let differs =
        |value: &Option<String>, default| value.as_deref().is_some_and(|it| it != default);
    [
        ("sessionAffinity", differs(&spec.session_affinity, "None")),
        (
            "internalTrafficPolicy",
            differs(&spec.internal_traffic_policy, "Cluster"),
        ),
        ("trafficDistribution", spec.traffic_distribution.is_some()),
        ("externalIPs", spec.external_ips.is_some()),
        (
            "allocateLoadBalancerNodePorts",
            spec.allocate_load_balancer_node_ports == Some(false),
        ),
        (
            "publishNotReadyAddresses",
            spec.publish_not_ready_addresses == Some(true),
        ),
    ]
    .into_iter()
    .filter_map(|(field, is_set)| is_set.then_some(field))
    .collect()
}
