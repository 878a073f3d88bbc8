//! Derives a Service's scope (internal or public) and exposure (who can connect) from its
//! annotations and class, by the rules of the platform's controllers. It also adds the annotations
//! that make a Service internal. A scope annotation is an annotation that sets the scope.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{openshift::LOCAL_WITH_FALLBACK, profile::Profile, scope_annotation::ScopeAnnotation};
use crate::{
    api::Scope,
    exposure::{Evidence, Exposure},
    frontend::service::{SOURCE_RANGES, is_dual_stack, load_balancer_class, source_ranges},
    string_map::StringMap,
};

impl Profile {
    /// Returns true if the platform has a known scope annotation. If it has none, only the user's
    /// own annotations can make a load balancer internal.
    pub fn has_scope(&self) -> bool {
        !self.scope_annotations.is_empty()
    }

    /// Returns the platform's scope annotation with this key, if there is one.
    pub fn scope_annotation(&self, key: &str) -> Option<&'static ScopeAnnotation> {
        self.scope_annotations
            .iter()
            .find(|candidate| candidate.key == key)
    }

    /// Returns the scope that the Service's annotations request, even if its controller ignores
    /// them. The first scope annotation that is present decides. With none, the scope is public.
    pub fn annotated_scope(&self, service: &Service) -> Scope {
        let mut candidates = self.scope_annotations.iter();
        candidates
            .find_map(|candidate| candidate.of(service))
            .unwrap_or(Scope::External)
    }

    /// Returns the scope that the Service's `loadBalancerClass` sets, if any.
    pub fn class_scope(&self, service: &Service) -> Option<Scope> {
        let class = load_balancer_class(service)?;
        let mut known = self.scope_classes.iter();
        known.find_map(|&(name, scope)| (name == class).then_some(scope))
    }

    /// Returns the scope that the Service's controller would give the load balancer, or `None` if
    /// that cannot be determined.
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

    /// Returns the scope that the Service's class sets, or else the scope on which all its scope
    /// annotations agree. With no such annotation, the scope is public.
    ///
    /// Returns `None` if the annotations disagree, or if the platform has no scope annotation. It
    /// also returns `None` for an unknown class, whose controller may ignore the annotations.
    pub(super) fn agreed_scope(&self, service: &Service) -> Option<Scope> {
        if !self.has_scope() {
            return None;
        }
        let requested: Vec<Scope> = self
            .scope_annotations
            .iter()
            .filter_map(|it| it.of(service))
            .collect();
        match (self.class_scope(service), load_balancer_class(service)) {
            (Some(scope), _) => Some(scope),
            (None, Some(_)) => None,
            (None, None) if !requested.contains(&Scope::Internal) => Some(Scope::External),
            (None, None) => (!requested.contains(&Scope::External)).then_some(Scope::Internal),
        }
    }

    /// Returns advice, for a message, on how to make sure that the Service's load balancer is
    /// internal.
    pub fn advice_for_internal(&self, service: &Service) -> String {
        // Test on a copy whether setting every scope annotation would be enough.
        let mut annotated = service.clone();
        let candidates = self.scope_annotations.iter();
        annotated.annotations_mut().extend(
            candidates
                .clone()
                .map(|it| (it.key.to_owned(), it.internal.to_owned())),
        );
        if (self.certain_scope)(self, &annotated) == Some(Scope::Internal) {
            let annotations: Vec<String> = candidates
                .map(|it| format!("{}: {:?}", it.key, it.internal))
                .collect();
            format!("annotate it {}", annotations.join(" and "))
        } else if let Some(advice) = (self.overrides_scope)(&annotated) {
            advice.to_owned()
        } else if self.has_scope() {
            "no annotation is certain to make it internal while it has this loadBalancerClass or shares a load balancer; drop that setting".to_owned()
        } else {
            "assign it an address from a pool inside --internal-ranges".to_owned()
        }
    }

    /// Explains why a Service that is annotated as internal has a public load balancer. Returns
    /// `None` if the Service is not annotated as internal.
    pub fn why_public(&self, service: &Service) -> Option<String> {
        let mut candidates = self.scope_annotations.iter();
        let key = candidates
            .find(|candidate| candidate.of(service) == Some(Scope::Internal))?
            .key;
        let cause = if let Some(advice) = (self.overrides_scope)(service) {
            advice
        } else if self.scope(service) == Some(Scope::Internal) && !self.is_scope_immutable {
            "its controller has not changed it yet; see the Service's Events"
        } else if self.scope(service) == Some(Scope::Internal) {
            "a load balancer keeps the scope that it was created with, so delete the Service and create it again"
        } else {
            "the controller that runs it does not use that annotation"
        };
        Some(format!(
            "annotation {key} says internal, but the load balancer is public: {cause}"
        ))
    }

    /// Annotates `template`, the desired Service, so that the load balancer is internal. `live` is
    /// the existing Service.
    ///
    /// Each scope annotation is read from `template`, or from `live` if `template` lacks it. If the
    /// annotation requests a public load balancer, it is set to internal. If neither Service is
    /// internal yet, all of the platform's scope annotations are set.
    pub fn annotate_internal(&self, template: &mut Service, live: &Service) {
        let says_internal =
            |candidate: &ScopeAnnotation| candidate.of(template) == Some(Scope::Internal);
        let neither_is_internal = !self.scope_annotations.iter().any(says_internal)
            && self.scope(live) != Some(Scope::Internal);
        for candidate in self.scope_annotations {
            let requested = candidate.of(template).or(candidate.of(live));
            if neither_is_internal || requested == Some(Scope::External) {
                let annotations = template.annotations_mut();
                annotations.insert(candidate.key.to_owned(), candidate.internal.to_owned());
            }
        }
    }

    /// Returns true if the annotation can affect who can connect. On a platform with no known scope
    /// annotation, almost any annotation might.
    pub fn bears_on_exposure(&self, key: &str) -> bool {
        self.scope_annotation(key).is_some()
            || key == SOURCE_RANGES
            || self.restricts(key)
            || self.allowances.contains(&key)
    }

    /// Whether removing the annotation might allow more clients. On a platform with no known scope
    /// annotation, lbsteward assumes this of every annotation except [`LOCAL_WITH_FALLBACK`].
    fn restricts(&self, key: &str) -> bool {
        self.restrictions.contains(&key) || (!self.has_scope() && key != LOCAL_WITH_FALLBACK)
    }

    /// Returns who can connect, as far as that can be determined from the Service alone.
    pub fn exposure(&self, service: &Service) -> Exposure {
        let ranges = source_ranges(service);
        // Both sides are true if there are no ranges, and false if there are both families.
        let has_one_family =
            ranges.iter().all(|it| it.contains(':')) != ranges.iter().all(|it| !it.contains(':'));
        let is_half_open =
            has_one_family && is_dual_stack(service) && (self.opens_unlisted_family)(service);
        let half_open_phrase = "a dual-stack ipFamilyPolicy if the ranges cover only one IP family, as the other is then open to everyone";
        let annotations = |wanted: &dyn Fn(&str) -> bool| -> StringMap {
            let all = service.annotations().iter();
            all.filter(|(key, _)| wanted(key))
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect()
        };
        // A range that lbsteward cannot parse may still block some clients, so the source-ranges
        // annotation then counts as a restriction.
        let has_unparsable_range = ranges.iter().any(|it| it.parse::<ipnet::IpNet>().is_err());
        Exposure {
            scope: self.scope(service),
            scope_basis: Evidence::Declared,
            source_ranges: ranges.iter().flat_map(|range| range.parse()).collect(),
            ranges_voided_by: (self.voids_source_ranges)(service)
                .or(is_half_open.then_some(half_open_phrase)),
            restrictions: annotations(&|key| {
                self.restricts(key) || (has_unparsable_range && key == SOURCE_RANGES)
            }),
            allowances: annotations(&|key| self.allowances.contains(&key)),
        }
    }
}
