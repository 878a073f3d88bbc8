//! Reads and writes an IngressController's `status.lastAdmitted`. The Service that carries the
//! traffic has a ledger annotation, which records what lbsteward wrote to it. `status.lastAdmitted`
//! is a copy of part of that ledger. The copy is needed because it has to survive the deletion of
//! that Service.

use crate::tags::Tags;
use k8s_openapi::{api::core::v1::Service, jiff::Timestamp};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use crate::{
    annotations::AnnotationRecord,
    api::{IngressController, Scope},
    ledger::{Ledger, ShardDefault, Template},
    naming,
    sparse::is_default,
    tags::ResolvedTags,
};

/// An annotation that lbsteward puts on an IngressController whose load balancer is internal
/// although its spec no longer specifies a scope. Backups keep annotations but often drop status.
/// This annotation prevents a restored IngressController from getting a public load balancer.
pub const HELD_SCOPE: &str = "lbsteward.io/held-scope";

/// The settings of the Service that last carried an IngressController's traffic, kept so that the
/// Service can be created again. They come from the last admitted (valid) spec.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LastAdmitted {
    pub scope: Option<Scope>,
    /// Whether a deleted Service must be created again as an internal one. This keeps a load
    /// balancer from becoming public just because `scope` was removed from the spec. The field has
    /// no effect if a valid spec explicitly asks for a public load balancer.
    pub stays_internal: bool,
    /// When the Service took over the traffic.
    pub activated_at: Option<Timestamp>,
    /// Whether the Service belongs to an OpenShift router shard.
    pub shard: bool,
    /// The OpenShift defaults that were applied to the shard, such as an NLB or the PROXY protocol.
    pub defaults: Vec<ShardDefault>,
    pub tags: ResolvedTags,
    /// The tags that the load balancer already had when it was adopted.
    pub adopted_tags: Tags,
    /// The annotations that policies have set.
    pub annotations: AnnotationRecord,
    /// The annotations, labels and spec that lbsteward set on the Service.
    pub template: Option<Template>,
}

impl LastAdmitted {
    pub fn of(controller: &IngressController) -> Option<Self> {
        let status = controller.status.as_ref();
        if let Some(text) = status.and_then(|it| it.last_admitted.as_ref()) {
            return serde_json::from_str(text).ok();
        }
        // Without `lastAdmitted`, only `stays_internal` can be recovered. It has two sources:
        // - The annotation `HELD_SCOPE`, after a restore from a backup.
        // - `status.loadBalancer.scope`, after an upgrade from version 0.1.0. That scope counts
        //   only if `status.serviceName` is a name that lbsteward generates for this object.
        let reported_scope = || {
            naming::ordinal(&controller.name_any(), controller.reported_service()?)?;
            status?.load_balancer.as_ref()?.scope
        };
        let is_held = controller.annotations().contains_key(HELD_SCOPE);
        (is_held || reported_scope() == Some(Scope::Internal)).then(|| Self {
            stays_internal: true,
            ..Self::default()
        })
    }

    /// Copies the fields from the Service's ledger. `read_scope` is the load balancer's scope, if
    /// it has been read from the cloud.
    pub fn from_service(service: &Service, read_scope: Option<Scope>) -> Option<Self> {
        let ledger = Ledger::of(service).ok()?;
        Some(Self {
            scope: ledger.scope(),
            stays_internal: [ledger.scope(), read_scope].contains(&Some(Scope::Internal)),
            activated_at: ledger.succession.activated_at,
            shard: ledger.shard,
            defaults: ledger.defaults,
            tags: ledger.tags,
            adopted_tags: ledger.adopted_tags,
            annotations: ledger.policy_annotations,
            template: ledger.managed.applied,
        })
    }

    /// Whether this was copied from a Service's ledger. The fallback in [`Self::of`] sets only
    /// `stays_internal`, and leaves `scope` empty.
    pub fn is_from_ledger(&self) -> bool {
        self.scope.is_some()
    }

    /// Returns the recorded Service. It lacks the annotations that were too large to record.
    pub fn service(&self) -> Option<Service> {
        self.template.as_ref().map(Template::service)
    }

    pub fn text(&self) -> String {
        serde_json::to_string(self).expect("it has only string keys")
    }
}
