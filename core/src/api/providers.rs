//! `providerParameters`: the settings of one platform's load balancer, as OpenShift spells them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema;

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProviderParameters {
    /// The platform that these settings are for. It must be the cluster's.
    #[serde(rename = "type")]
    pub kind: Option<ProviderType>,

    /// Settings for AWS.
    pub aws: Option<AwsParameters>,

    /// Settings for Google Cloud.
    pub gcp: Option<GcpParameters>,

    /// Settings for IBM Cloud and PowerVS.
    pub ibm: Option<IbmParameters>,

    /// Settings for OpenStack.
    pub openstack: Option<OpenStackParameters>,
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AwsParameters {
    /// The kind of load balancer. Default: what `service.annotations` say, else what OpenShift would
    /// give a new shard, else `Classic`. A change needs a new load balancer.
    #[serde(rename = "type")]
    pub kind: Option<AwsType>,

    /// Settings that apply while the type is `Classic`.
    pub classic_load_balancer: Option<ClassicParameters>,

    /// Settings that apply while the type is `NLB`.
    pub network_load_balancer: Option<NetworkParameters>,
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClassicParameters {
    /// How long a connection may be idle, such as `2m`; at most 4000s. Default, or `0s`: AWS's own.
    #[schemars(length(max = 32), pattern(schema::DURATION))]
    pub connection_idle_timeout: Option<String>,

    /// Where the load balancer stands. Default: found by the cloud controller. A change needs a new
    /// load balancer.
    pub subnets: Option<Subnets>,

    /// `PROXY` if the router expects the PROXY protocol. Default: `PROXY` for a shard, else `TCP`.
    pub protocol: Option<RouterProtocol>,
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NetworkParameters {
    /// Where the load balancer stands. Default: found by the cloud controller. A change needs a new
    /// load balancer.
    pub subnets: Option<Subnets>,

    /// Elastic IPs, one for each subnet; not with scope `Internal`. A change needs a new load balancer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_SUBNETS), inner(length(max = 64), pattern("^eipalloc-[0-9a-zA-Z]+$")))]
    pub eip_allocations: Vec<String>,

    /// `PROXY` sends the PROXY protocol, and `TCP` keeps the client's address instead. Default: the
    /// target groups are left as their controller makes them, or as OpenShift would make a new shard's.
    pub protocol: Option<RouterProtocol>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Subnets {
    /// Subnets by ID. With `names`, at most 10.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_SUBNETS), inner(length(max = 64), pattern("^subnet-[0-9a-zA-Z]+$")))]
    pub ids: Vec<String>,

    /// Subnets by their `Name` tag.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_SUBNETS), inner(length(max = 256), pattern("^[^,]+$")))]
    pub names: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GcpParameters {
    /// With scope `Internal`: `Global` admits clients from every region, `Local` from its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_access: Option<ClientAccess>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IbmParameters {
    /// `PROXY` if the router expects the PROXY protocol. Default: `TCP`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol: Option<RouterProtocol>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OpenStackParameters {
    /// The floating IP to use; not with scope `Internal`. A change needs a new load balancer.
    #[serde(rename = "floatingIP", skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 45))]
    pub floating_ip: Option<String>,
}

choice!(ClientAccess { Global, Local });

choice!(RouterProtocol {
    #[serde(rename = "TCP")]
    #[strum(to_string = "TCP")]
    Tcp,
    #[serde(rename = "PROXY")]
    #[strum(to_string = "PROXY")]
    Proxy,
    // OpenShift's spelling of the default.
    #[serde(rename = "")]
    Unset,
});

choice!(
    #[derive(strum::IntoStaticStr)]
    AwsType {
        Classic,
        #[serde(rename = "NLB")]
        #[strum(to_string = "NLB")]
        Nlb,
    }
);

choice!(ProviderType {
    #[serde(rename = "AWS")]
    #[strum(to_string = "AWS")]
    Aws,
    Azure,
    BareMetal,
    #[serde(rename = "GCP")]
    #[strum(to_string = "GCP")]
    Gcp,
    #[serde(rename = "IBM")]
    #[strum(to_string = "IBM")]
    Ibm,
    Nutanix,
    OpenStack,
    VSphere,
});

impl ProviderParameters {
    /// The kind of load balancer, if these settings name one.
    pub fn kind_of_load_balancer(&self) -> Option<String> {
        Some(self.aws.as_ref()?.kind?.to_string())
    }

    /// Every platform that these settings name or configure.
    pub fn providers(&self) -> impl Iterator<Item = ProviderType> {
        let configured = [
            self.aws.as_ref().map(|_| ProviderType::Aws),
            self.gcp.as_ref().map(|_| ProviderType::Gcp),
            self.ibm.as_ref().map(|_| ProviderType::Ibm),
            self.openstack.as_ref().map(|_| ProviderType::OpenStack),
        ];
        self.kind
            .into_iter()
            .chain(configured.into_iter().flatten())
    }
}
