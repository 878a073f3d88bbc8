//! `status.lastAdmitted`: the part of the serving Service's ledger that has to outlast that Service.

use crate::tags::Tags;
use k8s_openapi::{api::core::v1::Service, jiff::Timestamp};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use crate::{
    api::{IngressController, Scope},
    ledger::{Ledger, ShardDefault, Template},
    naming,
    tags::ResolvedTags,
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LastAdmitted {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    /// The load balancer was internal, and nobody has approved a public one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stays_internal: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activated_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub shard: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub defaults: Vec<ShardDefault>,
    #[serde(skip_serializing_if = "ResolvedTags::is_empty")]
    pub tags: ResolvedTags,
    #[serde(skip_serializing_if = "Tags::is_empty")]
    pub adopted_tags: Tags,
    #[serde(skip_serializing_if = "Option::is_none")]
    template: Option<Template>,
}

impl LastAdmitted {
    pub fn of(controller: &IngressController) -> Option<Self> {
        let status = controller.status.as_ref()?;
        if let Some(text) = &status.last_admitted {
            return serde_json::from_str(text).ok();
        }
        // An older release left only the scope.
        naming::ordinal(&controller.name_any(), status.service_name.as_ref()?)?;
        (status.load_balancer.as_ref()?.scope? == Scope::Internal).then(|| Self {
            stays_internal: true,
            ..Self::default()
        })
    }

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
            template: ledger.managed.applied,
        })
    }

    pub fn was_admitted(&self) -> bool {
        self.scope.is_some()
    }

    /// `None` if it was too large to keep.
    pub fn service(&self) -> Option<Service> {
        self.template.as_ref().map(Template::service)
    }

    pub fn text(&self) -> String {
        serde_json::to_string(self).expect("it has only string keys")
    }
}
