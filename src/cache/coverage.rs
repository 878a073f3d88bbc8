//! Decides which cached objects the policies could cover. Only those objects are counted in a
//! policy's status and get a PolicyReport.

use std::sync::{Arc, atomic::Ordering};

use lbsteward_core::{api::FrontendKind, frontend::Catalog, policy::Policies};
use strum::VariantArray;

use super::{optional::CacheUnavailable, stores::Caches};
use crate::kube::object_id::{Kind, ObjectId};

/// The cluster-wide state that decides which objects are covered. When this state changes, the
/// counts of objects in the policies' status must be rebuilt from scratch.
pub struct Coverage {
    pub policies: Arc<Policies>,
    /// `Ok` once the Ingresses and Gateways have been listed, and otherwise the reason why not.
    pub catalog: Result<(), CacheUnavailable>,
    /// Whether the policies need all Services, and the list of Services is not complete yet.
    pub awaits_services: bool,
    /// The kinds for which some policy also covers objects that have no IngressController.
    kinds: Vec<FrontendKind>,
}

// `kinds` is derived from `policies`, so it is not compared.
impl PartialEq for Coverage {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.policies, &other.policies)
            && (&self.catalog, self.awaits_services) == (&other.catalog, other.awaits_services)
    }
}

impl Coverage {
    /// Returns whether some policy covers objects of this kind that have no IngressController.
    pub fn has(&self, kind: FrontendKind) -> bool {
        self.kinds.contains(&kind)
    }

    /// Returns whether the policies need the cached Ingresses and Gateways (the catalog).
    pub fn needs_catalog(&self) -> bool {
        self.has(FrontendKind::Ingress) || self.has(FrontendKind::Gateway)
    }
}

impl Caches {
    pub fn coverage(&self) -> Coverage {
        let policies = self.policies();
        let all = FrontendKind::VARIANTS.iter().copied();
        let kinds = Vec::from_iter(all.filter(|&it| policies.cover(it)));
        Coverage {
            catalog: self.frontends.read(|_| ()),
            awaits_services: !kinds.is_empty() && !self.has_all_services.load(Ordering::Relaxed),
            kinds,
            policies,
        }
    }

    /// Returns whether the policies could cover an object. Some objects, such as a Gateway's
    /// Service, cannot be evaluated until the Ingresses and Gateways are listed. Until then, those
    /// objects count as not covered.
    pub fn is_covered(&self, coverage: &Coverage, id: &ObjectId) -> bool {
        let covers_gateways = coverage.has(FrontendKind::Gateway);
        match id.kind {
            Kind::IngressController => {
                self.controllers.summary(&id.name, |it| it.is_deleting) == Some(false)
            }
            Kind::Service if covers_gateways || coverage.has(FrontendKind::Service) => {
                let lacks_gateways = covers_gateways && coverage.catalog.is_err();
                // A Service that has an IngressController is counted as that IngressController.
                let is_left_out = self.services.summary(&id.name, |it| {
                    self.has_controller(&id.name, it) || (lacks_gateways && it.gateway.is_some())
                });
                is_left_out == Some(false)
            }
            Kind::Direct(kind) => {
                kind.frontend_kind().is_some_and(|it| coverage.has(it))
                    && self.watches(id.name.namespace())
                    && self.exists(id)
            }
            _ => false,
        }
    }

    /// Returns all covered objects. This visits every cached object, so call it only when the
    /// coverage has changed or a kind has been listed again.
    pub fn covered_objects(&self, coverage: &Coverage) -> Vec<ObjectId> {
        let mut ids = (self.controllers).select("", |it, _| Some(it.id(Kind::IngressController)));
        ids.extend(self.services.select("", |it, _| Some(it.id(Kind::Service))));
        let add_frontends = |catalog: &Catalog| {
            let all = catalog.stacks.objects_in(self.only_namespace.as_deref());
            ids.extend(all.map(|(it, _)| ObjectId::of_key(it)));
        };
        let _ = self.frontends.read(add_frontends);
        ids.retain(|it| self.is_covered(coverage, it));
        ids
    }
}
