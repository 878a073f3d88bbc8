//! What an IngressController reports.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{load_balancer::Scope, replacement::Strategy};

/// What lbsteward last read from the Service and the cloud.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IngressControllerStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: Option<i64>,

    /// The Service that carries the traffic.
    pub service_name: Option<String>,

    /// The load balancer behind that Service.
    pub load_balancer: Option<LoadBalancerStatus>,

    /// `Verified` if `loadBalancer.scope` was read back from the cloud, `Address` if the IP address shows it, and
    /// `Declared` if it is only asked for.
    pub scope_source: Option<ScopeSource>,

    /// The tags that lbsteward keeps on the load balancer. `TagsSynced` says whether they are there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<TagStatus>,

    /// A change that needs a new load balancer.
    pub pending_replacement: Option<PendingReplacement>,

    /// Where a replacement stands.
    pub replacement: Option<ReplacementStatus>,

    /// Settings of the live load balancer for which a new one would be refused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,

    /// lbsteward's copy of the Service as last admitted, from which it creates a deleted one again
    /// while the spec is refused or would make it public by default. Its content is no contract.
    pub last_admitted: Option<String>,

    /// `Admitted`, `PolicyCompliant`, `LoadBalancerReady`, `TagsSynced`, `UpToDate`; on OpenShift
    /// `RouterReady` and `DnsPublished`; and `Ready`, which sums them up.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LoadBalancerStatus {
    /// Host name or IP address.
    pub address: Option<String>,

    /// The cloud's name for it, where that is read. On AWS, the name of a Classic load balancer or the ARN of an NLB.
    pub id: Option<String>,

    /// On AWS, the kind of load balancer, as read back: `Classic` or `NLB`.
    #[serde(rename = "type")]
    pub kind: Option<String>,

    /// The scope as read back, or where the cloud is not read, what the address shows or the Service asks for.
    pub scope: Option<Scope>,

    /// Each port, with who can connect to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub listeners: Vec<ListenerStatus>,
}

/// In a listener, this word stands for sources or a TLS version that could not be worked out.
pub const UNKNOWN: &str = "unknown";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListenerStatus {
    /// The port that clients connect to.
    pub port: i32,

    /// The listener's protocol, such as `TCP`, `TLS` or `HTTPS`.
    pub protocol: String,

    /// Who can connect: CIDRs, and the ids of security groups. The entry `unknown` says that further sources may get in.
    pub sources: Vec<String>,

    /// The oldest TLS version that it accepts, or `unknown`. It is absent if the listener does not end TLS.
    #[serde(rename = "minTLS")]
    pub min_tls: Option<String>,

    /// True if it answers plain HTTP only with a redirect to HTTPS.
    pub redirects: bool,

    /// `ReadBack` if this was read from the cloud, and `Declared` if it is only asked for.
    pub basis: ListenerBasis,

    /// The controllers' health checks and the cluster's own groups and subnets. They get in too, and break no rule.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cluster_sources: Vec<String>,

    /// Why something is `unknown`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

choice!(ListenerBasis { Declared, ReadBack });

choice!(ScopeSource {
    Verified,
    Declared,
    Address
});

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TagStatus {
    /// The tag's key.
    pub key: String,

    /// The tag's value.
    pub value: String,

    /// Where the winning value was declared.
    pub source: String,

    /// True when the tags annotation cannot carry this tag, so that a new load balancer gets it
    /// just after its creation.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub after_creation: bool,
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PendingReplacement {
    /// Identifies exactly this change to exactly this Service.
    pub id: String,

    /// What differs, such as `scope: External to Internal`.
    pub changes: Vec<String>,

    /// How the change is carried out. `InPlace` edits the Service. `BesideExisting` builds a new load
    /// balancer and leaves the `existingService` alone. The others are as in `spec.replacement.strategy`.
    pub method: Option<ReplacementMethod>,

    /// True if the change makes the load balancer public.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub becomes_public: bool,

    /// What is to be approved, in words. It is present only while an approval is all that the change waits for.
    pub request: Option<String>,

    /// What to know before approving, such as why the change came without an edit that asked for it.
    pub note: Option<String>,
}

choice!(ReplacementMethod {
    InPlace,
    BesideExisting,
    BlueGreen,
    Recreate,
});

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReplacementStatus {
    /// The step that it is at. `Recreate` has only `AwaitingApproval` and `Removing`.
    pub phase: ReplacementPhase,

    /// The Service that is being replaced.
    pub from: ReplacedService,

    /// The Service that takes its place, once there is one.
    pub to: Option<ReplacedService>,

    /// The gates that are still shut.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting_for: Vec<Gate>,

    /// When the old Service has drained.
    pub drain_until: Option<Time>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReplacedService {
    /// The Service's name.
    pub service_name: String,

    /// Host name or IP address of its load balancer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
}

impl From<Strategy> for ReplacementMethod {
    fn from(strategy: Strategy) -> Self {
        match strategy {
            Strategy::BlueGreen => Self::BlueGreen,
            Strategy::Recreate => Self::Recreate,
        }
    }
}

choice!(ReplacementPhase {
    AwaitingApproval,
    Building,
    Switching,
    Draining,
    Removing,
});

choice!(Gate {
    Address,
    Active,
    Scope,
    Tags,
    HealthyTargets,
    DnsPublished,
});

impl IngressControllerStatus {
    /// Whether a load balancer is being built for it, be that its first or a replacement.
    pub fn awaits_load_balancer(&self) -> bool {
        let is_replacing = self
            .replacement
            .as_ref()
            .is_some_and(|it| it.phase != ReplacementPhase::AwaitingApproval);
        is_replacing
            || !self
                .conditions
                .iter()
                .any(|it| it.type_ == "LoadBalancerReady" && it.status == "True")
    }
}

impl ReplacementStatus {
    pub fn new(phase: ReplacementPhase, from: ReplacedService) -> Self {
        Self {
            phase,
            from,
            to: None,
            waiting_for: Vec::new(),
            drain_until: None,
        }
    }
}
