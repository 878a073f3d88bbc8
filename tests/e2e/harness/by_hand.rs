//! Lets a test do the cloud provider's work for a Service that the provider ignores
//! ([`Kind::NeverBuilt`](super::Kind)). Such a Service stays pending until the test builds its load
//! balancer.

use serde_json::{Value, json};

use super::account::{CLUSTER_TAG, Tags};
use super::cloud::{LoadBalancer, provider_name};
use super::{World, aws, text};

impl World {
    /// Builds the load balancer of `service`, and gives the Service its address.
    pub fn provision(&self, service: &Value) -> LoadBalancer<'static> {
        let load_balancer = self.build_load_balancer(service);
        self.set_address(service, &load_balancer.address);
        load_balancer
    }

    /// Builds the load balancer that the cloud provider would build, with the name, type, scheme
    /// and tags that `service` asks for. This does not update the Service's status.
    pub fn build_load_balancer(&self, service: &Value) -> LoadBalancer<'static> {
        let annotations = &service["metadata"]["annotations"];
        let name = provider_name(service);
        let is_internal = annotations[aws::INTERNAL]
            .as_str()
            .is_some_and(|it| !["", "false"].contains(&it));
        let scheme = if is_internal {
            "internal"
        } else {
            "internet-facing"
        };
        let declared = annotated_tags(service);
        let owner = format!("{}/{}", self.namespace, text(&service["metadata"]["name"]));
        let mut tags = declared.clone();
        tags.insert("kubernetes.io/service-name".into(), owner);
        tags.insert(CLUSTER_TAG.into(), "owned".into());
        if annotations[aws::TYPE] == "nlb" {
            return self.cloud.create_nlb(&name, scheme, &tags);
        }
        let group = self
            .cloud
            .create_group_with(&format!("k8s-elb-{name}"), &declared);
        self.cloud.create_classic(&name, scheme, &group, &tags)
    }

    /// Builds an NLB with this name, and with the ownership tags that the AWS Load Balancer
    /// Controller would set for `service`.
    pub fn build_as_lb_controller(&self, service: &Value, name: &str) -> LoadBalancer<'static> {
        let stack = format!("{}/{}", self.namespace, text(&service["metadata"]["name"]));
        let marks = [
            ("elbv2.k8s.aws/cluster".into(), "sandbox".into()),
            ("service.k8s.aws/stack".into(), stack),
        ];
        self.cloud
            .create_nlb(name, "internet-facing", &marks.into())
    }

    /// Puts a hostname in the status of `service`.
    pub fn set_address(&self, service: &Value, hostname: &str) {
        let path = self.service_path(&text(&service["metadata"]["name"]));
        let status = json!({"status": {"loadBalancer": {"ingress": [{"hostname": hostname}]}}});
        self.cluster.patch(&format!("{path}/status"), &status);
    }
}

/// Parses the tags annotation. Each item is split at its first "=".
fn annotated_tags(service: &Value) -> Tags {
    let annotation = service["metadata"]["annotations"][aws::TAGS].as_str();
    let items = annotation.unwrap_or_default().split_terminator(',');
    items
        .map(|item| item.split_once('=').expect("key=value"))
        .map(|(key, value)| (key.trim().into(), value.trim().into()))
        .collect()
}
