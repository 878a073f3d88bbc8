//! `spec.endpointPublishingStrategy`, spelled as OpenShift spells it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{providers::ProviderParameters, schema};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EndpointPublishingStrategy {
    /// How the router is published. Only `LoadBalancerService` involves a load balancer.
    #[serde(default, rename = "type")]
    pub kind: StrategyType,

    /// Settings of the load balancer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load_balancer: Option<LoadBalancer>,
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoadBalancer {
    /// `Internal` is reachable only from the cluster's private network. Default: what
    /// `service.annotations` say, else `External`; that default never makes an internal load balancer
    /// public without an approval. Most platforms need a new load balancer to change it.
    pub scope: Option<Scope>,

    /// The only address ranges that may connect, in CIDR notation. Default: all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_SOURCE_RANGES), inner(length(max = 49), pattern(schema::CIDR)))]
    pub allowed_source_ranges: Vec<String>,

    /// `Unmanaged` leaves the DNS of `spec.domain` to you. Default: `Managed`.
    pub dns_management_policy: Option<DnsPolicy>,

    /// Settings for one platform.
    pub provider_parameters: Option<ProviderParameters>,
}

choice!(
    #[derive(Default)]
    StrategyType {
        #[default]
        LoadBalancerService,
    }
);

choice!(Scope { External, Internal });

choice!(DnsPolicy { Managed, Unmanaged });
