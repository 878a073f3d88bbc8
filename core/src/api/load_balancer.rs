//! An IngressController's `spec.endpointPublishingStrategy`, which has the same format as on
//! OpenShift's IngressController.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{providers::ProviderParameters, schema};

/// How the router is exposed to clients.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EndpointPublishingStrategy {
    /// How the router is exposed. lbsteward supports only `LoadBalancerService`, because
    /// OpenShift's other strategies use no load balancer.
    #[serde(default, rename = "type")]
    pub kind: StrategyType,

    /// The settings of the load balancer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load_balancer: Option<LoadBalancer>,
}

/// The settings of a load balancer.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoadBalancer {
    /// Whether the load balancer is public (`External`) or reachable only from the cluster's
    /// private network (`Internal`). On most platforms, changing the scope requires a new load
    /// balancer.
    ///
    /// If you omit this field, the scope comes from `spec.service.annotations`, or else is
    /// `External`. Removing the field never makes an internal load balancer public without your
    /// approval.
    pub scope: Option<Scope>,

    /// The address ranges that may connect to the load balancer, in CIDR notation. By default,
    /// every address may connect.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = schema::MAX_SOURCE_RANGES), inner(length(max = 49), pattern(schema::CIDR)))]
    pub allowed_source_ranges: Vec<String>,

    /// Who maintains the DNS record for `spec.domain`. With `Managed`, which is the default,
    /// lbsteward points the record at the load balancer. With `Unmanaged`, you do that yourself.
    pub dns_management_policy: Option<DnsPolicy>,

    /// Settings that are specific to one platform.
    pub provider_parameters: Option<ProviderParameters>,
}

choice!(
    /// How a router is exposed.
    #[derive(Default)]
    StrategyType {
        #[default]
        LoadBalancerService,
    }
);

choice!(
    /// Whether a load balancer is public (`External`) or reachable only from a private network
    /// (`Internal`).
    Scope { External, Internal }
);

choice!(
    /// Whether lbsteward maintains the DNS record for `spec.domain`.
    DnsPolicy { Managed, Unmanaged }
);
