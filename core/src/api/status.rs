//! What an IngressController reports.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::load_balancer::Scope;

/// What lbsteward last read from the Service and the cloud.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IngressControllerStatus {
    /// The generation of the spec that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// The Service that carries the traffic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_name: Option<String>,

    /// The load balancer behind that Service.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load_balancer: Option<LoadBalancerStatus>,

    /// `Verified` if `loadBalancer.scope` was read back from the cloud, and `Declared` if it is only asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope_source: Option<ScopeSource>,

    /// The tags that lbsteward keeps on the load balancer. `TagsSynced` says whether they are there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<TagStatus>,

    /// A change that needs a new load balancer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending_replacement: Option<PendingReplacement>,

    /// Where a replacement stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replacement: Option<ReplacementStatus>,

    /// Settings of the live load balancer for which a new one would be refused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,

    /// lbsteward's copy of the Service as last admitted, from which it creates a deleted one again
    /// while the spec is refused or would make it public by default. Its content is no contract.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_admitted: Option<String>,

    /// `Admitted`, `PolicyCompliant`, `LoadBalancerReady`, `TagsSynced`, `UpToDate`; on OpenShift
    /// `RouterReady` and `DnsPublished`; and `Ready`, which sums them up.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LoadBalancerStatus {
    /// Host name or IP address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,

    /// The cloud's name for it, where that is read. On AWS, the name of a Classic load balancer or the ARN of an NLB.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,

    /// On AWS, the kind of load balancer, as read back: `Classic` or `NLB`.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,

    /// The scope as read back, or where the cloud is not read, what the Service asks for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
}

choice!(ScopeSource { Verified, Declared });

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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PendingReplacement {
    /// Identifies exactly this change to exactly this Service.
    pub id: String,

    /// What differs, such as `scope: External to Internal`.
    pub changes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReplacementStatus {
    /// The step that it is at. `Recreate` has only `AwaitingApproval` and `Removing`.
    pub phase: ReplacementPhase,

    /// The Service that is being replaced.
    pub from: ReplacedService,

    /// The Service that takes its place, once there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<ReplacedService>,

    /// The gates that are still shut.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting_for: Vec<Gate>,

    /// When the old Service has drained.
    #[serde(skip_serializing_if = "Option::is_none")]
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
