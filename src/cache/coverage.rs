//! Which of the cached objects the policies could cover. Their counts and the PolicyReports are about those.

use std::sync::{Arc, atomic::Ordering};

use lbsteward_core::{api::FrontendKind, frontend::Catalog, policy::Policies};
use strum::VariantArray;

use super::{optional::Unlisted, stores::Caches};
use crate::kube::object_id::{Kind, ObjectId};

/// All that decides whether an object is covered, apart from the object. A count that was made under one
/// coverage is void under another.
pub struct Coverage {
    pub policies: Arc<Policies>,
    /// Whether the Ingresses and Gateways have been listed.
    pub catalog: Result<(), Unlisted>,
    /// The policies cover other people's objects, and the Services are still being listed for that.
    pub awaits_services: bool,
    /// The kinds of other people's objects that some policy looks at.
    kinds: Vec<FrontendKind>,
}

impl PartialEq for Coverage {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.policies, &other.policies)
            && (&self.catalog, self.awaits_services) == (&other.catalog, other.awaits_services)
    }
}

impl Coverage {
    pub fn has(&self, kind: FrontendKind) -> bool {
        self.kinds.contains(&kind)
    }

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

    /// With no catalog, this leaves out what cannot be judged without one.
    pub fn is_covered(&self, coverage: &Coverage, id: &ObjectId) -> bool {
        let covers_gateways = coverage.has(FrontendKind::Gateway);
        match id.kind {
            Kind::IngressController => {
                self.controllers.summary(&id.name, |it| it.is_leaving) == Some(false)
            }
            Kind::Service if covers_gateways || coverage.has(FrontendKind::Service) => {
                let lacks_gateways = covers_gateways && coverage.catalog.is_err();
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

    /// This visits every object, so it is only for when the coverage has changed or a kind has been listed again.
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
