//! Measures how long the admission webhook takes to review a new Ingress that joins an Ingress
//! group.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::division::{NAMESPACES, group, namespace};
use crate::{ingress, operator::Operator, report::median, sandbox::Sandbox};

/// Sends one review for each namespace of the first division, and returns the median response time
/// in milliseconds.
pub async fn time(sandbox: &Sandbox, operator: &Operator) -> Result<f64> {
    let trusted = reqwest::Certificate::from_pem_bundle(&std::fs::read(sandbox.file("ca.crt"))?)?;
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only(trusted);
    let (client, mut times) = (client.build()?, Vec::new());
    for n in 0..NAMESPACES {
        let namespace = namespace(0, n);
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
            "uid": "1", "operation": "CREATE", "userInfo": {}, "namespace": namespace, "name": "new",
            "kind": {"group": "networking.k8s.io", "version": "v1", "kind": "Ingress"},
            "resource": {"group": "networking.k8s.io", "version": "v1", "resource": "ingresses"},
            "object": ingress::manifest("new", Some(&group(&namespace, 0))),
        }});
        let (request, start) = (
            client.post(operator.webhook_url()).json(&review),
            Instant::now(),
        );
        let answer: Value = request.send().await?.json().await?;
        times.push(start.elapsed().as_secs_f64() * 1000.0);
        ensure!(
            !answer["response"]["patch"].is_null(),
            "the webhook added no tags: {answer}"
        );
    }
    Ok(median(&times))
}
