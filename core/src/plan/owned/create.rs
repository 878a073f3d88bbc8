//! Builds new Services: an IngressController's first Service, the new Service of a replacement, and
//! a Service that takes the place of a deleted one. It also decides when creation has to wait, for
//! example for an approval or because a policy blocks it.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{
    approval::Approval,
    changes::{Cause, Change, EXISTING_SERVICE, is_public_by_default},
    desired::DesiredState,
    edit::Role,
    exclusive,
    planner::{Planner, deletion_wait_message},
    stored::{self, StoredService},
};
use crate::{
    api::{ReplacedService, ReplacementPhase, ReplacementStatus, Scope},
    condition::{ConditionValue, Reason},
    ledger::Ledger,
    naming::{self, first_service_name},
    plan::{
        annotations::checked_annotations,
        input::GlobalTags,
        last_admitted::LastAdmitted,
        openshift::{dns, shard},
        output::Plan,
        write::{Step, Write},
    },
    platform,
    subject::DeclaredConfig,
    tags::ResolvedTags,
};

impl Planner<'_> {
    /// Plans the creation of a Service. This runs when the IngressController has no Service that
    /// may carry the traffic. If creation has to wait, the reason is recorded in `plan`. Fails if
    /// another Service already has the name.
    pub(super) fn plan_creation(&self, plan: &mut Plan) -> Result<(), ConditionValue> {
        let controller = self.input.controller;
        let name = first_service_name(controller);
        if let Some(old) = self
            .services
            .leaving
            .iter()
            .find(|it| it.name_any() == name)
        {
            self.wait_for_deletion(old, plan);
            return Ok(());
        }
        let home = naming::service_namespace(controller);
        let has_same_name = |it: &Arc<Service>| it.name_any() == name && it.namespace() == home;
        if self.input.observed.services.iter().any(has_same_name) {
            return Err(ConditionValue::no(
                Reason::Conflict,
                format!(
                    "Service {name} exists, and lbsteward did not create it for this object; \
                     name it in spec.adoptService, remove it, or give this IngressController another name"
                ),
            ));
        }
        let last = plan.last_admitted.clone();
        let service = match (self.wanted(), &last) {
            // The last Service was internal and the spec has no scope, so the new one stays
            // internal.
            (Some(wanted), Some(last)) if last.stays_internal && is_public_by_default(wanted) => {
                self.rebuild_deleted(name, last, &wanted.tags)
            }
            (Some(wanted), _) => {
                let new = self.new_service(name, wanted, Role::Serving);
                let blocker = self.missing_approval(wanted, plan);
                blocker
                    .or_else(|| self.creation_blocker(&wanted.declared, &new))
                    .map_or(Ok(new), Err)
            }
            // The spec is refused, so use the last admitted one.
            (None, Some(last)) if last.is_from_ledger() => {
                self.rebuild_deleted(name, last, &last.tags)
            }
            (None, _) => return Ok(()),
        };
        match service {
            Err(no_service_reason) => plan.no_service_reason = Some(no_service_reason),
            Ok(service) => {
                if self.admitted_spec().is_some() {
                    plan.writes
                        .extend(shard::write_native(self.input, &service));
                }
                plan.writes
                    .push(Write::Service(Step::Create(Box::new(service.clone()))));
                plan.last_admitted = LastAdmitted::from_service(&service, None);
                plan.active = Some(service.into());
            }
        }
        Ok(())
    }

    /// Reports that the new Service cannot be created until `old`, which has the same name, is
    /// gone.
    fn wait_for_deletion(&self, old: &Arc<Service>, plan: &mut Plan) {
        let message = format!(
            "{}; it is created again once it is gone",
            deletion_wait_message(old)
        );
        let stored = StoredService::open(self.input, old.clone());
        // Take the tags from the Service's ledger, its record of what lbsteward wrote. Status may
        // have older tags, if the operator crashed between writing the Service and writing status.
        if let (Ok(stored), Some(last)) = (&stored, &mut plan.last_admitted)
            && stored.ledger.platform.is_some()
            && self.input.controller.reported_service() == old.metadata.name.as_deref()
        {
            last.tags.clone_from(&stored.ledger.tags);
        }
        if stored.is_ok_and(|stored| !self.changes(&stored).is_empty()) {
            plan.progress = Some(ConditionValue::no(Reason::Replacing, &message));
            plan.replacement = Some(ReplacementStatus::new(
                ReplacementPhase::Removing,
                stored::named(old),
            ));
        }
        plan.no_service_reason = Some(ConditionValue::no(Reason::Pending, message));
        plan.active = Some(Service::clone(old).into());
    }

    /// Requests an approval if the IngressController switches from `spec.existingService` to a
    /// Service of its own, because that puts a second load balancer in front of the same routers.
    /// Returns the condition to report while the approval is missing.
    fn missing_approval(&self, wanted: &DesiredState, plan: &mut Plan) -> Option<ConditionValue> {
        let controller = self.input.controller;
        let had_own_service = plan.last_admitted.iter().any(LastAdmitted::is_from_ledger);
        let existing = (controller.reported_service()).filter(|name| {
            !had_own_service && naming::ordinal(&controller.name_any(), name).is_none()
        })?;
        let change = Change {
            property: EXISTING_SERVICE,
            from: existing.to_owned(),
            to: format!("a new Service with scope {}", wanted.scope),
            // The scope of the existing Service is no longer known, so assume that it was internal.
            cause: if is_public_by_default(wanted) {
                Cause::Default
            } else {
                Cause::Edit
            },
            is_in_place: false,
            becomes_public: wanted.scope == Scope::External,
        };
        let approval = Approval::of(controller, controller.uid(), None, &[change], true);
        if approval.is_given {
            return None;
        }
        let from = ReplacedService {
            service_name: existing.to_owned(),
            address: None,
        };
        plan.replacement = Some(ReplacementStatus::new(
            ReplacementPhase::AwaitingApproval,
            from,
        ));
        approval.request(controller, Reason::ReplacementRequired, &[], plan);
        plan.progress.clone()
    }

    /// Returns the reason why `new` must not be created now, if there is one.
    pub(super) fn creation_blocker(
        &self,
        declared: &DeclaredConfig,
        new: &Service,
    ) -> Option<ConditionValue> {
        if let GlobalTags::Unreadable(cause) = &self.input.cluster.global_tags {
            let message = format!("no Service is created until its global tags are known: {cause}");
            return Some(ConditionValue::no(Reason::Pending, message));
        }
        let blocker = self.input.blocker(
            Some(declared.clone()),
            self.input.proposed_scope(new.clone()),
        );
        let cause = (blocker.map(|it| it.sentence()))
            .or_else(|| Some(self.creation_problem.as_ref()?.message.clone()))?;
        Some(ConditionValue::no(
            Reason::ServiceNotFound,
            format!("no Service is created: {cause}"),
        ))
    }

    /// Rebuilds a deleted Service from `last`, the record in `status.lastAdmitted`, and gives it
    /// `tags`. The error says why no Service can be created now.
    fn rebuild_deleted(
        &self,
        name: String,
        last: &LastAdmitted,
        tags: &ResolvedTags,
    ) -> Result<Service, ConditionValue> {
        let controller = self.input.controller;
        let recorded = (last.template.as_ref())
            .and_then(|it| it.whole_service(&controller.spec, None))
            .filter(|_| last.shard == naming::is_shard(controller));
        // A restore from backup may drop status. Then the only known fact about the last Service is
        // that it was internal, so build an internal Service from the spec.
        let from_spec = || {
            let wanted = self
                .wanted()
                .filter(|_| !last.is_from_ledger() && self.profile.has_scope())?;
            let mut template = wanted.template.clone();
            dns::annotate(self.input, &mut template);
            Some((template, Scope::Internal))
        };
        let Some((mut template, mut scope)) = recorded.zip(last.scope).or_else(from_spec) else {
            let message = match self.wanted() {
                Some(_) => {
                    "no Service is created: the last one was internal, and the spec specifies no scope; set the scope explicitly"
                }
                None => "there is no Service until the spec is admitted",
            };
            return Err(ConditionValue::no(Reason::ServiceNotFound, message));
        };
        // Policies can deny only annotations that the user wrote. Select the recorded annotations
        // that may have come from the user.
        let may_be_from_user = |key: &&String| {
            let declared = controller.spec.service.as_ref();
            self.profile.scope_annotation(key).is_none()
                && last
                    .annotations
                    .written
                    .keys()
                    .all(|it| it.annotation() != *key)
                && (declared.is_some_and(|it| it.annotations.contains_key(*key))
                    || self.profile.bears_on_exposure(key))
        };
        let user_keys = template.annotations().keys().filter(may_be_from_user);
        let mut declared =
            DeclaredConfig::complete(tags, user_keys.map(|key| (key.clone(), true)).collect());
        declared.by_policy.checked =
            checked_annotations(self.input.selection, template.annotations());
        if last.stays_internal {
            scope = Scope::Internal;
            let was = template.clone();
            self.profile.annotate_internal(&mut template, &was);
        }
        let ledger = Ledger {
            shard: last.shard,
            defaults: last.defaults.clone(),
            adopted_tags: last.adopted_tags.clone(),
            policy_annotations: last.annotations.clone(),
            ..Ledger::default()
        };
        let new = self.build_service(name, ledger, template, scope, tags, Role::Serving);
        self.creation_blocker(&declared, &new).map_or(Ok(new), Err)
    }

    pub(super) fn new_service(&self, name: String, wanted: &DesiredState, role: Role) -> Service {
        let mut template = wanted.template.clone();
        dns::annotate(self.input, &mut template);
        self.build_service(
            name,
            Ledger::default(),
            template,
            wanted.scope,
            &wanted.tags,
            role,
        )
    }

    /// Builds a Service from `template`, which holds the fields that lbsteward sets. The Service's
    /// ledger records its role in a replacement, its scope and its immutable properties.
    fn build_service(
        &self,
        name: String,
        mut ledger: Ledger,
        mut template: Service,
        scope: Scope,
        tags: &ResolvedTags,
        role: Role,
    ) -> Service {
        self.adapt(&mut template, scope, None);
        // Leave out the node ports, addresses and other claims that another Service still holds.
        if role == Role::Serving {
            for other in &self.services.staying {
                exclusive::omit_claims_held_by(
                    self.profile,
                    &other.service,
                    &mut template,
                    &Service::default(),
                );
            }
        }
        ledger.created_with = self.profile.immutable_values(&template);
        ledger
            .created_with
            .insert(platform::SCOPE.to_owned(), scope.to_string());
        ledger.succession.successor = role == Role::Successor;
        // The most recently activated Service carries the traffic. If there was an earlier Service,
        // record the time, so that this Service wins if a restore from backup brings the earlier
        // one back.
        if role == Role::Serving && self.input.controller.reported_service().is_some() {
            ledger.succession.activated_at = Some(self.input.observed.now);
        }
        let mut service = Service::default();
        service.metadata.name = Some(name);
        service.metadata.namespace = naming::service_namespace(self.input.controller);
        self.write(service, ledger, template, tags, role)
    }
}
