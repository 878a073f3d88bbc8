//! Predicts the Service that Istio, Envoy Gateway or Cilium would create for an Ingress or a
//! Gateway. `lbsteward check` works on manifests, where that Service does not exist yet, so it
//! evaluates the predicted Service instead.

use k8s_openapi::api::core::v1::Service;
use kube::{ResourceExt, core::DynamicObject};
use serde_json::{Value, json};

use super::{
    class::Class,
    gateway::GATEWAY_LABEL,
    objects::{ObjectKind, Objects},
    table::ServiceRule,
};

/// The prefixes of the annotations that Cilium copies by default from an Ingress to its Service.
const COPIED_BY_CILIUM: [&str; 3] = [
    "service.beta.kubernetes.io",
    "service.kubernetes.io",
    "cloud.google.com",
];

/// Returns the Service that the controller would create for `object`. Its type is not necessarily
/// `LoadBalancer`. Returns an error message if the manifests do not determine the Service.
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
                // With `mergeGateways`, all Gateways of the class share one Service, which gets no
                // labels or annotations from the Gateways.
                if spec["mergeGateways"] == true {
                    service["metadata"] = json!({});
                }
                // The Gateway's EnvoyProxy replaces that of its class, unless its `mergeType`
                // requests a merge.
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
        // A Gateway with a `Hostname` address uses an existing Service, so it gets no new load
        // balancer. The type `ClusterIP` expresses that.
        ServiceRule::Istio if object.data["spec"]["addresses"][0]["type"] == "Hostname" => {
            service["spec"]["type"] = json!("ClusterIP")
        }
        // lbsteward does not read the parameters of Istio or Cilium, and those parameters can
        // change any field of the Service.
        _ if let Some(reference) = references.next() => return Err(unread(reference)),
        ServiceRule::Istio | ServiceRule::IstioWaypoint => {
            if rule == ServiceRule::IstioWaypoint {
                service["spec"]["type"] = json!("ClusterIP");
            }
            // Istio copies the Gateway's own annotations and labels, unless `spec.infrastructure`
            // has that field.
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
            // In shared mode, the Ingress uses Cilium's shared Service and gets no load balancer.
            let is_shared = annotation("ingress.cilium.io/loadbalancer-mode") == Some("shared");
            let service_type = is_shared
                .then_some("ClusterIP")
                .or(annotation("ingress.cilium.io/service-type"));
            merge(&mut service["spec"]["type"], &json!(service_type));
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

/// Applies a JSON merge patch. A null patch is skipped, because it would erase `target`.
fn merge(target: &mut Value, patch: &Value) {
    if !patch.is_null() {
        json_patch::merge(target, patch);
    }
}

/// Returns the error message for parameters that are missing, or that lbsteward cannot read.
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
