//! Creates the Ingresses that belong to the ALBs in the benchmark's in-memory AWS account.

use anyhow::Result;
use serde_json::{Value, json};

use crate::{aws::CLIENTS, sandbox::Sandbox};

/// Returns an internet-facing Ingress that sends the path `/NAME` to the Service `web`.
pub fn manifest(name: &str, group: Option<&str>) -> Value {
    let mut annotations = json!({
        "alb.ingress.kubernetes.io/scheme": "internet-facing",
        "alb.ingress.kubernetes.io/inbound-cidrs": CLIENTS,
    });
    if let Some(group) = group {
        annotations["alb.ingress.kubernetes.io/group.name"] = json!(group);
    }
    let path = json!({
        "path": format!("/{name}"), "pathType": "Exact",
        "backend": {"service": {"name": "web", "port": {"number": 80}}},
    });
    json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "Ingress",
        "metadata": {"name": name, "annotations": annotations},
        "spec": {"ingressClassName": "alb", "rules": [{"http": {"paths": [path]}}]},
    })
}

/// Creates an Ingress, and publishes the address of its ALB as the controller would.
pub async fn create(
    sandbox: &Sandbox,
    namespace: &str,
    ingress: &Value,
    address: &str,
) -> Result<()> {
    let api = sandbox.api("networking.k8s.io", "Ingress", Some(namespace));
    sandbox.create(&api, ingress).await?;
    let name = ingress["metadata"]["name"].as_str().unwrap_or_default();
    let status = json!({"status": {"loadBalancer": {"ingress": [{"hostname": address}]}}});
    sandbox.patch(&api, name, &status).await
}
