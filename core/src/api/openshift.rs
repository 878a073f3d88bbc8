//! The OpenShift resources that lbsteward reads or writes. The types have only the fields that
//! lbsteward uses.

use kube::core::{ApiResource, DynamicObject, GroupVersionKind};
use serde::Deserialize;

/// Returns the API resource of OpenShift's own IngressController kind (`operator.openshift.io`),
/// which the code calls "native".
pub fn native_controller_resource() -> ApiResource {
    openshift_resource("operator", "IngressController")
}

pub fn dns_record_resource() -> ApiResource {
    openshift_resource("ingress.operator", "DNSRecord")
}

fn openshift_resource(group: &str, kind: &str) -> ApiResource {
    let group = format!("{group}.openshift.io");
    ApiResource::from_gvk(&GroupVersionKind::gvk(&group, "v1", kind))
}

/// OpenShift's Infrastructure object, which reports the cluster's platform and its cluster-wide
/// tags.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Infrastructure {
    pub status: InfrastructureStatus,
}

/// The `status` of OpenShift's Infrastructure.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct InfrastructureStatus {
    pub infrastructure_name: Option<String>,
    pub platform_status: PlatformStatus,
}

/// The `status.platformStatus` of OpenShift's Infrastructure.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct PlatformStatus {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub aws: Option<CloudStatus>,
    pub azure: Option<CloudStatus>,
    pub gcp: Option<CloudStatus>,
}

/// The `aws`, `azure` or `gcp` section of `platformStatus`. Each cloud sets only some of the
/// fields.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CloudStatus {
    pub region: Option<String>,
    pub resource_tags: Option<Vec<ResourceTag>>,
    resource_labels: Option<Vec<ResourceTag>>,
    #[serde(rename = "projectID")]
    pub project_id: Option<String>,
    pub resource_group_name: Option<String>,
    pub cloud_name: Option<String>,
    pub arm_endpoint: Option<String>,
    ip_family: Option<String>,
    cloud_load_balancer_config: serde_json::Value,
}

/// The cluster's network settings, as OpenShift's Infrastructure reports them.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Network {
    pub is_dual_stack: bool,
    /// True if the cluster hosts its own DNS instead of using the cloud's. OpenShift then cannot
    /// publish a DNSRecord.
    pub hosts_own_dns: bool,
}

/// Settings from OpenShift's cluster-wide DNS and Ingress configuration objects. A field has its
/// default value if its object could not be read.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct OpenShiftConfig {
    pub base_domain: Option<String>,
    /// True if OpenShift gives an NLB to a new router that specifies no load balancer type.
    pub prefers_nlb: bool,
}

impl OpenShiftConfig {
    /// Returns the API resource of the configuration kind `DNS` or `Ingress`.
    pub fn resource(kind: &str) -> ApiResource {
        let mut resource = openshift_resource("config", kind);
        resource.plural = format!("{}es", kind.to_lowercase());
        resource
    }

    /// Extracts the settings from the objects of the kinds `DNS` and `Ingress` in
    /// `config.openshift.io`.
    pub fn of(dns: Option<&DynamicObject>, ingress: Option<&DynamicObject>) -> Self {
        let text = |object: Option<&DynamicObject>, path| {
            Some(object?.data.pointer(path)?.as_str()?.to_owned())
        };
        Self {
            base_domain: text(dns, "/spec/baseDomain"),
            prefers_nlb: text(ingress, "/spec/loadBalancer/platform/aws/type").as_deref()
                == Some("NLB"),
        }
    }
}

/// A cluster-wide tag in OpenShift's Infrastructure.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ResourceTag {
    pub key: String,
    pub value: String,
}

impl Infrastructure {
    /// OpenShift uses only the Infrastructure object with this name.
    pub const NAME: &str = "cluster";

    pub fn resource() -> ApiResource {
        openshift_resource("config", "Infrastructure")
    }

    pub fn aws_region(&self) -> Option<&str> {
        self.status.platform_status.aws.as_ref()?.region.as_deref()
    }

    pub fn network(&self) -> Network {
        let PlatformStatus {
            aws, azure, gcp, ..
        } = &self.status.platform_status;
        let family = aws.as_ref().and_then(|it| it.ip_family.as_deref());
        let mut clouds = [aws, azure, gcp].into_iter().flatten();
        Network {
            is_dual_stack: family.is_some_and(|it| it.starts_with("DualStack")),
            hosts_own_dns: clouds
                .any(|it| it.cloud_load_balancer_config["dnsType"] == "ClusterHosted"),
        }
    }

    /// Returns the cluster-wide tags: `resourceTags` on AWS and Azure, and `resourceLabels` on GCP.
    pub fn resource_tags(&self) -> impl Iterator<Item = &ResourceTag> {
        let PlatformStatus {
            aws, azure, gcp, ..
        } = &self.status.platform_status;
        // On GCP, labels are the equivalent of tags. GCP's `resourceTags` are a different feature.
        let labels = gcp
            .iter()
            .flat_map(|cloud| cloud.resource_labels.iter().flatten());
        aws.iter()
            .chain(azure)
            .flat_map(|cloud| cloud.resource_tags.iter().flatten())
            .chain(labels)
    }
}
