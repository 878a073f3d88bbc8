//! Reading a Service's scope and exposure as a platform does, and marking it internal.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{marker::ScopeMarker, openshift::LOCAL_WITH_FALLBACK, profile::Profile};
use crate::{
    api::Scope,
    exposure::{Basis, Exposure},
    frontend::service::{SOURCE_RANGES, is_dual_stack, load_balancer_class, source_ranges},
    string_map::StringMap,
};

impl Profile {
    /// Where it has none, only the user's own annotations can make a load balancer internal.
    pub fn has_scope(&self) -> bool {
        !self.scope_markers.is_empty()
    }

    pub fn marker(&self, key: &str) -> Option<&'static ScopeMarker> {
        self.scope_markers.iter().find(|marker| marker.key == key)
    }

    /// The scope that a Service's annotations ask for, whether its controller reads them or not.
    pub fn annotated_scope(&self, service: &Service) -> Scope {
        let mut markers = self.scope_markers.iter();
        markers
            .find_map(|marker| marker.of(service))
            .unwrap_or(Scope::External)
    }

    pub fn class_scope(&self, service: &Service) -> Option<Scope> {
        let class = load_balancer_class(service)?;
        let mut known = self.scope_classes.iter();
        known.find_map(|&(name, scope)| (name == class).then_some(scope))
    }

    /// The scope that the Service's controller would build; `None` where that cannot be told.
    pub fn scope(&self, service: &Service) -> Option<Scope> {
        match self.scope_by_controller {
            Some(read) => read(service),
            None if self.has_scope() => Some(
                self.class_scope(service)
                    .unwrap_or_else(|| self.annotated_scope(service)),
            ),
            None => None,
        }
    }

    /// The scope by the class, or else by markers that all agree. An unknown class reads none for certain.
    pub(super) fn agreed_scope(&self, service: &Service) -> Option<Scope> {
        if !self.has_scope() {
            return None;
        }
        let said: Vec<Scope> = self
            .scope_markers
            .iter()
            .filter_map(|it| it.of(service))
            .collect();
        match (self.class_scope(service), load_balancer_class(service)) {
            (Some(scope), _) => Some(scope),
            (None, Some(_)) => None,
            (None, None) if !said.contains(&Scope::Internal) => Some(Scope::External),
            (None, None) => (!said.contains(&Scope::External)).then_some(Scope::Internal),
        }
    }

    /// What to do about a Service that is not certainly internal.
    pub fn advice_for_internal(&self, service: &Service) -> String {
        let mut marked = service.clone();
        let markers = self.scope_markers.iter();
        marked.annotations_mut().extend(
            markers
                .clone()
                .map(|it| (it.key.to_owned(), it.internal.to_owned())),
        );
        if (self.certain_scope)(self, &marked) == Some(Scope::Internal) {
            let annotations: Vec<String> = markers
                .map(|it| format!("{}: {:?}", it.key, it.internal))
                .collect();
            format!("annotate it {}", annotations.join(" and "))
        } else if let Some(advice) = (self.overrides_scope)(&marked) {
            advice.to_owned()
        } else if self.has_scope() {
            "no annotation settles that beside its loadBalancerClass or a shared load balancer; drop that".to_owned()
        } else {
            "have it take its address from a pool inside --internal-ranges".to_owned()
        }
    }

    /// Why a Service that is annotated internal has a public load balancer; `None` if it is not so annotated.
    pub fn why_public(&self, service: &Service) -> Option<String> {
        let mut markers = self.scope_markers.iter();
        let key = markers
            .find(|marker| marker.of(service) == Some(Scope::Internal))?
            .key;
        let cause = if let Some(advice) = (self.overrides_scope)(service) {
            advice
        } else if self.scope(service) == Some(Scope::Internal) && !self.is_scope_immutable {
            "its controller has not changed it yet; see the Service's Events"
        } else if self.scope(service) == Some(Scope::Internal) {
            "a load balancer keeps the scope that it was created with, so have the Service created again"
        } else {
            "the controller that runs it does not go by that annotation"
        };
        Some(format!(
            "annotation {key} says internal, but the load balancer is public: {cause}"
        ))
    }

    /// Makes `template` say internal, by every marker that it or `live` has.
    pub fn mark_internal(&self, template: &mut Service, live: &Service) {
        let says_internal = |marker: &ScopeMarker| marker.of(template) == Some(Scope::Internal);
        let is_unmarked = !self.scope_markers.iter().any(says_internal)
            && self.scope(live) != Some(Scope::Internal);
        for marker in self.scope_markers {
            let said = marker.of(template).or(marker.of(live));
            if is_unmarked || said == Some(Scope::External) {
                let annotations = template.annotations_mut();
                annotations.insert(marker.key.to_owned(), marker.internal.to_owned());
            }
        }
    }

    /// Whether an annotation bears on who can connect. Without a notion of scope, any might.
    pub fn bears_on_exposure(&self, key: &str) -> bool {
        self.marker(key).is_some()
            || key == SOURCE_RANGES
            || self.restricts(key)
            || self.allowances.contains(&key)
    }

    fn restricts(&self, key: &str) -> bool {
        self.restrictions.contains(&key) || (!self.has_scope() && key != LOCAL_WITH_FALLBACK)
    }

    /// Who can connect, as far as the Service tells.
    pub fn exposure(&self, service: &Service) -> Exposure {
        let ranges = source_ranges(service);
        let has_one_family =
            ranges.iter().all(|it| it.contains(':')) != ranges.iter().all(|it| !it.contains(':'));
        let is_half_open =
            has_one_family && is_dual_stack(service) && (self.opens_unlisted_family)(service);
        let by_family = "an ipFamilyPolicy with both IP families while they list only one, as the other is then open to everyone";
        let annotations = |wanted: &dyn Fn(&str) -> bool| -> StringMap {
            let all = service.annotations().iter();
            all.filter(|(key, _)| wanted(key))
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect()
        };
        // Ranges that cannot be parsed still keep somebody out, as far as lbsteward can tell.
        let is_opaque = ranges.iter().any(|it| it.parse::<ipnet::IpNet>().is_err());
        Exposure {
            scope: self.scope(service),
            scope_basis: Basis::Declared,
            source_ranges: ranges.iter().flat_map(|range| range.parse()).collect(),
            ranges_voided_by: (self.voids_source_ranges)(service)
                .or(is_half_open.then_some(by_family)),
            restrictions: annotations(&|key| {
                self.restricts(key) || (is_opaque && key == SOURCE_RANGES)
            }),
            allowances: annotations(&|key| self.allowances.contains(&key)),
        }
    }
}
