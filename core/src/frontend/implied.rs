//! The Service that a controller would create for an Ingress or a Gateway. `check` judges it in the object's place.

use k8s_openapi::api::core::v1::Service;
use kube::{ResourceExt, core::DynamicObject};
use serde_json::{Value, json};

use super::{
    class::Class,
    gateway::GATEWAY_LABEL,
    objects::{ObjectKind, Objects},
    table::ServiceRule,
};

/// Cilium copies the annotations that begin like this from an Ingress, unless its operator is set otherwise.
const COPIED_BY_CILIUM: [&str; 3] = [
    "service.beta.kubernetes.io",
    "service.kubernetes.io",
    "cloud.google.com",
];

/// The Service may be of any type. The error says why it cannot be told from the manifests.
pub fn service(
    objects: &Objects,
    rule: ServiceRule,
    object: &DynamicObject,
    class: Class,
) -> Result<Service, String> {
    let (infrastructure, name) = (&object.data["spec"]["infrastructure"], object.name_any());
    let annotation = |key: &str| object.annotations().get(key).map(String::as_str);
    let mut service = json!({
        "metadata": {"annotations": infrastructure["annotations"], "labels": infrastructure["labels"]},
        "spec": {"type": "LoadBalancer"},
    });
    let of_class = class
        .object
        .map_or(&Value::Null, |it| &it.data["spec"]["parametersRef"]);
    let mut references = [of_class, &infrastructure["parametersRef"]]
        .into_iter()
        .filter(|it| !it.is_null());
    match rule {
        ServiceRule::EnvoyGateway => {
            let namespace = object.namespace().unwrap_or_default();
            let mut settings = json!({});
            for reference in references {
                let proxy = objects.parameters(reference, &namespace, &[ObjectKind::EnvoyProxy]);
                let spec = &proxy.ok_or_else(|| unread(reference))?.data["spec"];
                // All Gateways of the class then share one Service, which takes nothing from any of them.
                if spec["mergeGateways"] == true {
                    service["metadata"] = json!({});
                }
                // The Gateway's EnvoyProxy replaces its class's, unless it asks to be merged with it.
                if matches!(spec["mergeType"].as_str(), None | Some("Replace")) {
                    settings = json!({});
                }
                merge(
                    &mut settings,
                    &spec["provider"]["kubernetes"]["envoyService"],
                );
            }
            for (part, field) in [
                ("metadata", "annotations"),
                ("metadata", "labels"),
                ("spec", "type"),
                ("spec", "loadBalancerClass"),
            ] {
                merge(&mut service[part][field], &settings[field]);
            }
            merge(&mut service, &settings["patch"]["value"]);
        }
        // A Gateway that names a host is served by a Service that exists already.
        ServiceRule::Istio if object.data["spec"]["addresses"][0]["type"] == "Hostname" => {
            service["spec"]["type"] = json!("ClusterIP")
        }
        // Such parameters can change any field of the Service.
        _ if let Some(reference) = references.next() => return Err(unread(reference)),
        ServiceRule::Istio | ServiceRule::IstioWaypoint => {
            if rule == ServiceRule::IstioWaypoint {
                service["spec"]["type"] = json!("ClusterIP");
            }
            for (field, own) in [
                ("annotations", object.annotations()),
                ("labels", object.labels()),
            ] {
                if infrastructure[field].is_null() {
                    service["metadata"][field] = json!(own);
                }
            }
            merge(
                &mut service["spec"]["type"],
                &json!(annotation("networking.istio.io/service-type")),
            );
        }
        ServiceRule::CiliumGateway => {}
        ServiceRule::CiliumIngress => {
            let mut copied = object.annotations().clone();
            copied.retain(|key, _| COPIED_BY_CILIUM.iter().any(|it| key.starts_with(it)));
            service["metadata"]["annotations"] = json!(copied);
            let is_shared = annotation("ingress.cilium.io/loadbalancer-mode") == Some("shared");
            let kind = is_shared
                .then_some("ClusterIP")
                .or(annotation("ingress.cilium.io/service-type"));
            merge(&mut service["spec"]["type"], &json!(kind));
        }
    }
    let mut service: Service = serde_json::from_value(service)
        .map_err(|error| format!("its Service would not be valid ({error})"))?;
    service.metadata.namespace = object.namespace();
    if rule == ServiceRule::CiliumIngress {
        service.metadata.name = Some(format!("cilium-ingress-{name}"));
    } else {
        service
            .labels_mut()
            .insert(GATEWAY_LABEL.to_owned(), name.clone());
        service.metadata.name = Some(name);
    }
    Ok(service)
}

fn merge(target: &mut Value, patch: &Value) {
    if !patch.is_null() {
        json_patch::merge(target, patch);
    }
}

fn unread(reference: &Value) -> String {
    let text = |field: &str| reference[field].as_str().unwrap_or_default();
    let (kind, name) = (text("kind"), text("name"));
    match kind {
        "EnvoyProxy" => format!("{kind} {name} configures its Service, and is not in the input"),
        _ => format!(
            "{kind} {name} configures its Service, and lbsteward does not read that kind; add the Service to the input"
        ),
    }
}
