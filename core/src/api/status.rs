//! The status of an IngressController.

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

    /// The name of the Service that carries the traffic. The name can change when the load balancer
    /// is replaced.
    pub service_name: Option<String>,

    /// The load balancer of the Service in `serviceName`.
    pub load_balancer: Option<LoadBalancerStatus>,

    /// How lbsteward determined `loadBalancer.scope`. `Verified` means that it read the scope from
    /// the cloud. `Address` means that it derived the scope from the load balancer's IP address.
    /// `Declared` means that the Service requests this scope, and lbsteward has not confirmed it.
    pub scope_source: Option<ScopeSource>,

    /// The tags that lbsteward maintains on the load balancer. The condition `TagsSynced` reports
    /// whether the load balancer really has them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<TagStatus>,

    /// A requested change that requires a new load balancer or an approval, and that is not
    /// complete yet.
    pub pending_replacement: Option<PendingReplacement>,

    /// The progress of the load balancer's replacement.
    pub replacement: Option<ReplacementStatus>,

    /// Warnings about the running load balancer. They list settings that lbsteward would refuse for
    /// a new load balancer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,

    /// lbsteward's internal copy of the Service, as of the last spec that it accepted. lbsteward
    /// recreates a deleted Service from this copy if the current spec is invalid. It also does so
    /// if the load balancer was internal and the spec no longer sets a scope, because the default
    /// scope would make it public. The format can change, so do not rely on it.
    pub last_admitted: Option<String>,

    /// The conditions of this object. `Admitted` reports whether the spec is accepted, and
    /// `PolicyCompliant` whether all policies are met. `LoadBalancerReady` reports whether the load
    /// balancer is provisioned, `TagsSynced` whether it has its tags, and `UpToDate` whether the
    /// spec is fully applied. On OpenShift, there are also `RouterReady` and `DnsPublished`.
    /// `Ready` summarizes all the others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

/// What lbsteward knows about a load balancer.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LoadBalancerStatus {
    /// The host name or IP address of the load balancer.
    pub address: Option<String>,

    /// The cloud's identifier for the load balancer. It is present only on platforms where
    /// lbsteward reads the cloud's API. On AWS, it is the name of a Classic load balancer or the
    /// ARN of an NLB.
    pub id: Option<String>,

    /// The type of the load balancer as read from AWS: `Classic` or `NLB`. It is absent on other
    /// platforms.
    #[serde(rename = "type")]
    pub kind: Option<String>,

    /// Whether the load balancer is public (`External`) or private (`Internal`).
    /// `status.scopeSource` shows whether this value comes from the cloud, from the IP address or
    /// from the Service.
    pub scope: Option<Scope>,

    /// The ports that the load balancer listens on, and who can connect to each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub listeners: Vec<ListenerStatus>,
}

/// The value that a [`ListenerStatus`] shows for sources or a TLS version that lbsteward could not
/// determine.
pub const UNKNOWN: &str = "unknown";

/// One port of a load balancer, and who can connect to it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListenerStatus {
    /// The port that clients connect to.
    pub port: i32,

    /// The listener's protocol, such as `TCP`, `TLS` or `HTTPS`.
    pub protocol: String,

    /// The CIDR ranges and the IDs of the security groups that can connect. The entry `unknown`
    /// means that lbsteward could not determine all sources, so others may be able to connect too.
    pub sources: Vec<String>,

    /// The oldest TLS version that the listener accepts, or `unknown`. This field is absent if the
    /// listener does not terminate TLS.
    #[serde(rename = "minTLS")]
    pub min_tls: Option<String>,

    /// True if the listener answers plain HTTP only with a redirect to HTTPS.
    pub redirects: bool,

    /// Where this information comes from. `ReadBack` means that lbsteward read it from the cloud.
    /// `Declared` means that the Service requests it, and lbsteward has not confirmed it.
    pub basis: ListenerBasis,

    /// Sources that belong to the cluster itself: the controllers' health checks, and the cluster's
    /// own security groups and subnets. They can connect too, but never count as a policy
    /// violation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cluster_sources: Vec<String>,

    /// An explanation of why `sources` or `minTLS` is `unknown`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

choice!(
    /// Whether a listener was read from the cloud, or only derived from its Kubernetes object.
    ListenerBasis { Declared, ReadBack }
);

choice!(
    /// How lbsteward determined a load balancer's scope.
    ScopeSource {
        Verified,
        Declared,
        Address
    }
);

/// A tag that lbsteward maintains on the load balancer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TagStatus {
    /// The key of the tag.
    pub key: String,

    /// The value of the tag.
    pub value: String,

    /// Where the value comes from, such as `spec.tags` or `TagPolicy/NAME:enforced`. `Retained`
    /// means that a policy no longer sets the tag, and lbsteward keeps its last value.
    pub source: String,

    /// True if the Service's tags annotation cannot express this tag. A new load balancer is then
    /// created without the tag, and lbsteward adds it through the cloud's API right afterwards.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub after_creation: bool,
}

/// A requested change that requires a new load balancer or an approval.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PendingReplacement {
    /// An ID that is valid only for this change to this Service. To approve the change, pass the ID
    /// to `lbsteward approve --id`, or put it in the annotation `lbsteward.io/approve-replacement`.
    pub id: String,

    /// The properties that change, such as `scope: External to Internal`.
    pub changes: Vec<String>,

    /// How lbsteward applies the change. `BlueGreen` and `Recreate` are described under
    /// `spec.replacement.strategy`. `InPlace` edits the current Service. `BesideExisting` is used
    /// when you replace `spec.existingService` with `spec.selector`. It creates a second load
    /// balancer, and leaves the existing Service untouched.
    pub method: Option<ReplacementMethod>,

    /// True if the change makes the load balancer public.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub becomes_public: bool,

    /// A description of what you are asked to approve. It is present only while the change waits
    /// for nothing but your approval.
    pub request: Option<String>,

    /// Additional information to read before you approve, such as why the change is needed although
    /// nobody edited the spec.
    pub note: Option<String>,
}

choice!(
    /// How lbsteward applies a pending change.
    ReplacementMethod {
        InPlace,
        BesideExisting,
        BlueGreen,
        Recreate,
    }
);

/// The progress of a load balancer's replacement.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReplacementStatus {
    /// The current step. The strategy `BlueGreen` goes through `AwaitingApproval`, `Building` (the
    /// new load balancer is created and checked), `Switching` (DNS moves to it), `Draining` (the
    /// old one serves its remaining clients) and `Removing` (the old Service is deleted). The
    /// strategy `Recreate` has only `AwaitingApproval` and `Removing`.
    pub phase: ReplacementPhase,

    /// The old Service, which is being replaced.
    pub from: ReplacedService,

    /// The new Service. It is absent until that Service has been created.
    pub to: Option<ReplacedService>,

    /// The checks (gates) that the new load balancer has not passed yet. It needs an address
    /// (`Address`), and must be active in the cloud (`Active`). It must have the requested scope
    /// (`Scope`), its tags (`Tags`) and healthy targets (`HealthyTargets`). On OpenShift, its DNS
    /// record must be published (`DnsPublished`).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting_for: Vec<Gate>,

    /// The time at which the drain period ends. lbsteward does not delete the old Service before
    /// then.
    pub drain_until: Option<Time>,
}

/// The old or the new Service of a replacement.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReplacedService {
    /// The name of the Service.
    pub service_name: String,

    /// The host name or IP address of the Service's load balancer.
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

choice!(
    /// A step of a replacement.
    ReplacementPhase {
        AwaitingApproval,
        Building,
        Switching,
        Draining,
        Removing,
    }
);

choice!(
    /// A check that the new load balancer must pass during a replacement.
    Gate {
        Address,
        Active,
        Scope,
        Tags,
        HealthyTargets,
        DnsPublished,
    }
);

impl IngressControllerStatus {
    /// Returns true if a replacement is under way, or if the condition `LoadBalancerReady` is not
    /// `True`.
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
