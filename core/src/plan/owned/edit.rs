//! Computes the next version of an existing Service. Every edit that its load balancer can take in
//! place is applied, and the edits that need a replacement are held back. What lbsteward writes is
//! recorded in the ledger, an annotation on the Service. A "template" is a `Service` value that
//! holds only the fields that lbsteward sets.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{
    annotations,
    changes::{self, Cause, Change},
    desired::DesiredState,
    exclusive, merge,
    planner::Planner,
    problems,
    stored::StoredService,
};
use crate::{
    api::{ProviderParameters, Scope},
    exposure::Evidence,
    frontend::service,
    ledger::{Ledger, Template},
    naming, ownership,
    plan::{openshift::dns, tagging},
    platform::{self, ServiceDraft},
    sync,
    tags::ResolvedTags,
};

/// A Service's role in the replacement of a load balancer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The Service carries the traffic. This is the only role outside a replacement.
    Serving,
    /// The Service is being prepared to take the traffic over.
    Successor,
    /// The Service has been replaced, and is deleted after the drain period.
    Draining,
}

impl Planner<'_> {
    /// Returns the changes in the spec that `stored` cannot take without a replacement or an
    /// approval.
    pub(super) fn changes(&self, stored: &StoredService) -> Vec<Change> {
        (self.wanted()).map_or(Vec::new(), |it| changes::between(self.profile, stored, it))
    }

    /// Returns `stored` with the spec applied, except for the changes in `held`. The caller has
    /// already recorded the Service's role in `ledger`.
    pub(super) fn edited(
        &self,
        stored: &StoredService,
        role: Role,
        held: &[Change],
        mut ledger: Ledger,
    ) -> Service {
        // `until_approved` is the desired state without the policy annotations that need a new load
        // balancer. It is set when only a policy asks for the replacement. The serving Service
        // follows that state, so it still gets every edit of the spec.
        let until_approved = self.wanted().and_then(|it| it.until_approved.as_deref());
        let until_approved = until_approved.filter(|_| role == Role::Serving && !held.is_empty());
        let (mut template, scope) = match self.wanted() {
            _ if let Some(wanted) = until_approved => self.template(wanted, stored, role, &[]),
            Some(wanted) => self.template(wanted, stored, role, held),
            None => (stored.applied.clone(), stored.asked_scope),
        };
        if scope == Some(Scope::Internal) && !stored.has_implicit_scope(self.profile) {
            self.profile
                .annotate_internal(&mut template, &stored.service);
        }
        ledger
            .created_with
            .extend(scope.map(|it| (platform::SCOPE.to_owned(), it.to_string())));
        // A property that this Service's controller ignores needs no replacement, so record its new
        // value right away.
        for property in self
            .profile
            .immutable
            .iter()
            .filter(|it| !(it.matters)(&stored.running))
        {
            ledger
                .created_with
                .insert(property.name.to_owned(), (property.read)(&template));
        }
        let mut next = Service::clone(&stored.service);
        if let Some(report) = self.input.observed.sync(&stored.name()).report.as_ref() {
            sync::follow_up(
                next.annotations_mut(),
                &mut ledger,
                report,
                true,
                self.input.observed.now,
            );
        }
        tagging::heed_provisioning_error(
            &stored.name(),
            self.profile.tagging.as_ref(),
            self.input.observed,
            &mut ledger,
        );
        match self.admitted_spec() {
            Some(wanted) if role == Role::Serving => {
                let tags = self.back_up(stored, &mut ledger, &wanted.tags);
                self.write(next, ledger, template, &tags, role)
            }
            Some(wanted) => self.write(next, ledger, template, &wanted.tags, role),
            None => self.write(
                next,
                ledger,
                template,
                &tagging::last_admitted(self.input, &stored.ledger),
                role,
            ),
        }
    }

    /// Returns the template to apply to `stored`, and the scope that this template asks for.
    fn template(
        &self,
        wanted: &DesiredState,
        stored: &StoredService,
        role: Role,
        held: &[Change],
    ) -> (Service, Option<Scope>) {
        let (mut template, mut scope) = (wanted.template.clone(), wanted.scope);
        if stored.ledger.adopted {
            self.leave_out_implied(&mut template, wanted, stored);
        }
        // A Service that is draining, or that has changes held back, keeps its scope and its access
        // restrictions, whichever field of the spec changes.
        if role == Role::Draining || !held.is_empty() {
            let asked =
                (self.profile.exposure(&template)).with_scope(Some(scope), wanted.scope_basis);
            self.hold_back(&mut template, &stored.applied, held);
            // If the old load balancer admits more clients than the spec allows, keep its ports and
            // selector too. New ports and pods are meant only for the clients that the spec allows.
            if stored.exposure(self.profile).is_wider_than(&asked) {
                let applied = stored.applied.spec.clone().unwrap_or_default();
                let spec = template.spec.get_or_insert_default();
                (spec.ports, spec.selector) = (applied.ports, applied.selector);
            }
            scope = stored.asked_scope.unwrap_or(scope);
        }
        dns::annotate(self.input, &mut template);
        // Kubernetes does not allow these fields to change after creation.
        let (spec, applied) = (
            template.spec.get_or_insert_default(),
            stored.applied.spec.clone().unwrap_or_default(),
        );
        spec.load_balancer_class = applied.load_balancer_class;
        spec.ip_families = applied.ip_families;

        let before = stored.with_injected_class(&stored.applied);
        self.adapt(&mut template, scope, Some(&before));
        let siblings = self.services.staying.iter().map(|it| &it.service);
        for sibling in siblings.chain(&self.services.leaving) {
            if sibling.metadata.name != stored.service.metadata.name {
                exclusive::omit_claims_held_by(
                    self.profile,
                    sibling,
                    &mut template,
                    &stored.applied,
                );
            }
        }
        // A setting that is valid for the next load balancer, such as a protocol, may be invalid
        // for this one. If the template brings a new problem, keep the last applied settings.
        let problems =
            |it: &Service| problems::of_service(self.profile, it, scope, Evidence::Declared);
        let tolerated = problems(&before);
        if problems(&stored.with_injected_class(&template))
            .iter()
            .any(|it| !tolerated.contains(it))
        {
            return (stored.applied.clone(), stored.asked_scope);
        }
        (template, Some(scope))
    }

    /// Removes lbsteward's default annotations from the template of an adopted Service, except
    /// those that the scope depends on.
    fn leave_out_implied(
        &self,
        template: &mut Service,
        wanted: &DesiredState,
        stored: &StoredService,
    ) {
        let scope = |it: &Service| self.profile.scope(&stored.with_injected_class(it));
        let mut keys = Vec::from_iter(&wanted.implied);
        // Try first the annotations that the live Service lacks. If the scope needs only one of
        // several annotations, the one that stays is then one that the Service already has.
        keys.sort_by_key(|key| stored.service.annotations().contains_key(*key));
        for key in keys {
            let mut without = template.clone();
            without.annotations_mut().remove(key);
            if scope(&without) == scope(template) || stored.has_implicit_scope(self.profile) {
                *template = without;
            }
        }
    }

    /// Resets settings in `template` to their values in `applied`, the last applied template. Three
    /// kinds of setting are reset: those that affect who can connect, those that belong to a change
    /// in `held`, and claims such as a fixed address or a node port.
    fn hold_back(&self, template: &mut Service, applied: &Service, held: &[Change]) {
        let is_changing = |name: &str| held.iter().any(|change| change.property == name);
        // A change of controller also changes the type of load balancer, so the settings that
        // depend on the type are held back too. They are also held back while a scope annotation
        // must not be rewritten.
        let is_type_held = is_changing(platform::TYPE)
            || is_changing(platform::CLASS.name)
            || held
                .iter()
                .any(|it| it.cause == Cause::MismatchAndScopeAnnotationEdit);
        let properties = (self.profile.immutable_properties())
            .filter(|it| is_changing(it.name) || (it.name == platform::TYPE && is_type_held));
        let exposure_keys = (template
            .annotations()
            .keys()
            .chain(applied.annotations().keys()))
        .filter(|key| self.profile.bears_on_exposure(key) && !dns::is_hostname_annotation(key));
        let keys: Vec<String> = (properties.flat_map(|it| it.annotations).copied())
            .chain(exclusive::annotations(self.profile))
            .map(str::to_owned)
            .chain(exposure_keys.cloned())
            .collect();
        for key in keys {
            service::copy_annotation(template, &key, applied);
        }
        // On a platform without scopes, labels can affect who can connect: MetalLB and Cilium can
        // choose the address pool by labels.
        if !self.profile.has_scope() {
            template
                .metadata
                .labels
                .clone_from(&applied.metadata.labels);
        }

        let (spec, was) = (
            template.spec.get_or_insert_default(),
            applied.spec.clone().unwrap_or_default(),
        );
        spec.load_balancer_source_ranges = was.load_balancer_source_ranges;
        spec.load_balancer_ip = was.load_balancer_ip;
        if is_type_held {
            spec.ip_family_policy = was.ip_family_policy;
        }
        for port in spec.ports.iter_mut().flatten() {
            let same =
                service::ports(applied).find(|it| service::port_key(it) == service::port_key(port));
            port.node_port = same.and_then(|it| it.node_port);
        }
    }

    /// Lets the platform add to `template` the annotations that depend on the Service's current
    /// settings. `running` is the existing Service, or `None` if the Service is about to be
    /// created.
    pub(super) fn adapt(&self, template: &mut Service, scope: Scope, running: Option<&Service>) {
        let mut draft = ServiceDraft {
            scope,
            is_shard: naming::is_shard(self.input.controller),
            parameters: &ProviderParameters::default(),
            service: template,
        };
        (self.profile.adapt)(&mut draft, running);
    }

    /// Returns `service` with `template` and `tags` merged into it and recorded in its ledger.
    pub(super) fn write(
        &self,
        mut service: Service,
        mut ledger: Ledger,
        mut template: Service,
        tags: &ResolvedTags,
        role: Role,
    ) -> Service {
        let controller = self.input.controller;
        ledger.managed.applied = Some(Template::of(&template));
        // Only the Service that carries the traffic may have the DNS name.
        if role != Role::Serving {
            template
                .annotations_mut()
                .retain(|key, _| !dns::is_hostname_annotation(key));
        }
        if let Some(wanted) = self.admitted_spec() {
            ledger.defaults.clone_from(&wanted.defaults);
            ledger.shard = naming::is_shard(controller);
            ledger.adopted_tags.clone_from(&wanted.adopted_tags);
        }
        ledger.name = (service.metadata.name.clone())
            .filter(|name| naming::ordinal(&controller.name_any(), name).is_none());
        ledger.owner = Some(controller.name_any());
        ledger.owner_namespace =
            (controller.namespace()).filter(|own| Some(own) != service.metadata.namespace.as_ref());
        ledger.platform = Some(self.input.cluster.platform.kind);
        ledger.forget_foreign_owner();
        if self.may_own {
            let namespace_uid = self.input.observed.namespace.uid.as_deref();
            ownership::write_owner(&mut service.metadata, controller, namespace_uid);
        } else {
            ownership::disown(&mut service.metadata);
        }
        merge::write_metadata(&mut service, &mut ledger, &template);
        let by_policy = self.wanted().map(|it| &it.annotations);
        annotations::record(
            service.annotations_mut(),
            &mut ledger.policy_annotations,
            by_policy,
        );
        merge::write_spec(&mut service, &mut ledger, &template);
        let tagging = self.profile.service_tagging(&service);
        tagging::write(
            service.annotations_mut(),
            tagging.as_ref(),
            &mut ledger,
            tags,
        );
        let balancer = self
            .input
            .observed
            .sync(&service.name_any())
            .balancer
            .as_ref();
        ledger.keep_required_tags(balancer.map(|it| &*it.id), |key| {
            self.input.selection.requires(key)
        });
        ledger.store(service.annotations_mut());
        service
    }
}
