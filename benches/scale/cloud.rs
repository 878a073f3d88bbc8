//! A stand-in for the cloud controller. It builds a Service's load balancer with the tags from the
//! Service's annotation, and publishes the address in the Service's status.

use anyhow::{Context, Result};
use kube::{
    ResourceExt,
    api::{DynamicObject, ListParams},
};
use serde_json::json;

use crate::{
    aws::{CLUSTER_TAG, Tags},
    sandbox::Sandbox,
    timing::for_each,
};

pub const TAGS: &str = "service.beta.kubernetes.io/aws-load-balancer-additional-resource-tags";
pub const TYPE: &str = "service.beta.kubernetes.io/aws-load-balancer-type";

/// Provisions the LoadBalancer Services of every namespace.
pub async fn provision_all(sandbox: &Sandbox) -> Result<()> {
    let balanced = ListParams::default().fields("spec.type=LoadBalancer");
    let everywhere = sandbox.api("", "Service", None);
    let services: Vec<DynamicObject> = everywhere.list(&balanced).await?.items;
    for_each(services.len(), async |n| {
        provision(sandbox, &services[n]).await
    })
    .await
}

/// Builds the load balancer of one Service in any namespace. The load balancer is a Classic one
/// unless the Service asks for an NLB.
pub async fn provision(sandbox: &Sandbox, service: &DynamicObject) -> Result<()> {
    let uid = service.uid().context("a UID")?.replace('-', "");
    let name = format!("a{}", &uid[..31]);
    let namespace = service.namespace().context("a namespace")?;
    let owner = format!("{namespace}/{}", service.name_any());
    let declared = service.annotations().get(TAGS).map_or("", String::as_str);
    let tags: Tags = (declared.split(',').filter_map(|it| it.split_once('=')))
        .chain([(CLUSTER_TAG, "owned")])
        .chain([("kubernetes.io/service-name", owner.as_str())])
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .collect();
    let ports = service.data["spec"]["ports"].as_array().context("ports")?;
    let ports = ports.iter().filter_map(|it| it["port"].as_i64()).collect();
    let address = match service.annotations().get(TYPE).map(String::as_str) {
        Some("nlb") => (sandbox.aws.account.lock()).build_network(&name, ports, &tags),
        _ => (sandbox.aws.account.lock()).build_classic(&name, ports, &tags),
    };
    let status = json!({"status": {"loadBalancer": {"ingress": [{"hostname": address}]}}});
    let services = sandbox.api("", "Service", Some(&namespace));
    sandbox.patch(&services, &service.name_any(), &status).await
}
