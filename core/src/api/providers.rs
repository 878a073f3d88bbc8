//! An IngressController's `providerParameters`: the load balancer settings that are specific to one
//! platform. They have the same format as on OpenShift's IngressController.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema;

/// Load balancer settings that are specific to one platform.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProviderParameters {
    /// The platform that these settings are for. It must be the platform that the cluster runs on.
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

/// Load balancer settings for AWS.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AwsParameters {
    /// The type of load balancer. Changing it requires a new load balancer.
    ///
    /// If you omit this field, the type comes from `spec.service.annotations`. If those do not set
    /// it, a new OpenShift router shard gets the type that OpenShift would choose, and any other
    /// router gets `Classic`.
    #[serde(rename = "type")]
    pub kind: Option<AwsType>,

    /// Settings that apply only if the type is `Classic`.
    pub classic_load_balancer: Option<ClassicParameters>,

    /// Settings that apply only if the type is `NLB`.
    pub network_load_balancer: Option<NetworkParameters>,
}

/// Settings for an AWS Classic load balancer.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClassicParameters {
    /// How long a connection may be idle before the load balancer closes it, such as `2m`. The
    /// maximum is `4000s`. If you omit this field or set it to `0s`, AWS's default applies.
    #[schemars(length(max = 32), pattern(schema::DURATION))]
    pub connection_idle_timeout: Option<String>,

    /// The subnets in which the load balancer is placed. By default, the controller that creates
    /// the load balancer chooses them. Changing them requires a new load balancer.
    pub subnets: Option<Subnets>,

    /// The protocol between the load balancer and the router. Set it to `PROXY` if the router
    /// expects the PROXY protocol. The default is `PROXY` for an OpenShift router shard, and `TCP`
    /// for any other router.
    pub protocol: Option<RouterProtocol>,
}

/// Settings for an AWS Network Load Balancer (NLB).
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NetworkParameters {
    /// The subnets in which the load balancer is placed. By default, the controller that creates
    /// the load balancer chooses them. Changing them requires a new load balancer.
    pub subnets: Option<Subnets>,

    /// The allocation IDs of the load balancer's Elastic IPs, one for each subnet. You cannot use
    /// them with the scope `Internal`. Changing them requires a new load balancer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_SUBNETS), inner(length(max = 64), pattern("^eipalloc-[0-9a-zA-Z]+$")))]
    pub eip_allocations: Vec<String>,

    /// How the router learns the client's address. With `PROXY`, the NLB sends the PROXY protocol.
    /// With `TCP`, the NLB preserves the client's IP address as the source address.
    ///
    /// If you omit this field, the target groups keep the defaults of the controller that creates
    /// them. A new OpenShift router shard gets the protocol that OpenShift would choose.
    pub protocol: Option<RouterProtocol>,
}

/// The AWS subnets of a load balancer.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Subnets {
    /// The IDs of the subnets. `ids` and `names` together may have at most 10 entries.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_SUBNETS), inner(length(max = 64), pattern("^subnet-[0-9a-zA-Z]+$")))]
    pub ids: Vec<String>,

    /// The names of the subnets, as given by their `Name` tag.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_SUBNETS), inner(length(max = 256), pattern("^[^,]+$")))]
    pub names: Vec<String>,
}

/// Load balancer settings for Google Cloud.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GcpParameters {
    /// Which regions can reach an internal load balancer. `Global` allows clients from every
    /// region, and `Local` only from the load balancer's own region. This field is ignored unless
    /// the scope is `Internal`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_access: Option<ClientAccess>,
}

/// Load balancer settings for IBM Cloud and PowerVS.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IbmParameters {
    /// The protocol between the load balancer and the router. Set it to `PROXY` if the router
    /// expects the PROXY protocol. The default is `TCP`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol: Option<RouterProtocol>,
}

/// Load balancer settings for OpenStack.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OpenStackParameters {
    /// The floating IP address of the load balancer. You cannot use it with the scope `Internal`.
    /// Changing it requires a new load balancer.
    #[serde(rename = "floatingIP", skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 45))]
    pub floating_ip: Option<String>,
}

choice!(
    /// Which regions can reach an internal load balancer on Google Cloud.
    ClientAccess { Global, Local }
);

choice!(
    /// The protocol between a load balancer and its router.
    RouterProtocol {
        #[serde(rename = "TCP")]
        #[strum(to_string = "TCP")]
        Tcp,
        #[serde(rename = "PROXY")]
        #[strum(to_string = "PROXY")]
        Proxy,
        // OpenShift accepts an empty string, which selects the default.
        #[serde(rename = "")]
        Unset,
    }
);

choice!(
    /// The type of an AWS load balancer.
    #[derive(strum::IntoStaticStr)]
    AwsType {
        Classic,
        #[serde(rename = "NLB")]
        #[strum(to_string = "NLB")]
        Nlb,
    }
);

choice!(
    /// A platform, by the name that OpenShift's IngressController uses for it.
    ProviderType {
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
    }
);

impl ProviderParameters {
    /// Returns `aws.type` as text, if it is set.
    pub fn kind_of_load_balancer(&self) -> Option<String> {
        Some(self.aws.as_ref()?.kind?.to_string())
    }

    /// Returns the platform in `type`, and every platform whose section is present.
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
