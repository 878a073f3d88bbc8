//! Decides which objects are deleted together with an IngressController, and which are kept. Those
//! objects are its Services, its DNSRecord and, for an OpenShift router shard, OpenShift's own
//! ("native") IngressController.
//!
//! The garbage collector must never delete a Service, because it cannot distinguish the deletion of
//! one IngressController from the uninstallation of lbsteward. So a finalizer holds the
//! IngressController until the operator has decided; [`ownership::write_owner`] explains the owner
//! references.

use std::sync::Arc;

use k8s_openapi::{api::core::v1::Service, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use kube::{ResourceExt, core::DynamicObject};

use super::{
    input::ObservedState,
    last_admitted::LastAdmitted,
    openshift::{dns, native},
    write::{Step, Write},
};
use crate::{
    api::{self, DeletionPolicy, IngressController},
    naming, ownership,
};

/// The finalizer on an IngressController that owns Services. A shard has [`native::FINALIZER`]
/// instead, which also records that a native IngressController exists.
pub const FINALIZER: &str = "lbsteward.io/service";

/// The propagation policy of a deletion, if it is not the default (background).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeletionPropagation {
    Foreground,
    Orphan,
}

impl DeletionPropagation {
    /// Returns the propagation policy of a deletion in progress. The API server records the policy
    /// as a finalizer, which the garbage collector removes a moment later.
    pub fn of(controller: &IngressController) -> Option<Self> {
        controller.metadata.deletion_timestamp.as_ref()?;
        let has = |name: &str| controller.finalizers().iter().any(|it| it == name);
        (has("orphan").then_some(Self::Orphan))
            .or(has("foregroundDeletion").then_some(Self::Foreground))
    }
}

/// Why the objects of a deleted IngressController are kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeepReason {
    /// `spec.deletionPolicy` is `Retain`.
    Retained,
    /// The IngressController was deleted with `--cascade=orphan`.
    Orphaned,
    /// The objects have lost their owner references, and the operator did not see why. Both
    /// `--cascade=orphan` and `--cascade=foreground` can have that effect.
    MaybeOrphaned,
    /// The IngressController was deleted together with its CRD.
    Uninstalled,
}

impl KeepReason {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Retained => "spec.deletionPolicy is Retain",
            Self::Orphaned => "the IngressController was deleted with --cascade=orphan",
            Self::MaybeOrphaned => {
                "the IngressController may have been deleted with --cascade=orphan, which looks the same as \
                 --cascade=foreground to an operator that was not watching; delete what you no longer need"
            }
            Self::Uninstalled => {
                "the IngressController was deleted together with its CRD; apply it again to manage the load balancer again"
            }
        }
    }
}

/// Returns why the IngressController's objects are kept, or `None` if they should be deleted.
/// `seen` is the propagation policy that the watch observed for this deletion. The caller must also
/// check [`is_uninstall`] before it deletes anything.
pub fn why_kept(
    controller: &IngressController,
    observed: &ObservedState,
    seen: Option<DeletionPropagation>,
) -> Option<KeepReason> {
    match DeletionPropagation::of(controller).or(seen) {
        _ if controller.spec.deletion_policy == DeletionPolicy::Retain => {
            Some(KeepReason::Retained)
        }
        Some(DeletionPropagation::Orphan) => Some(KeepReason::Orphaned),
        Some(DeletionPropagation::Foreground) => None,
        None => has_lost_references(controller, observed).then_some(KeepReason::MaybeOrphaned),
    }
}

/// Whether the IngressController is being deleted as a result of the deletion of its CRD. `crd` is
/// `None` if the CRD is gone, and must have been read after the IngressController.
pub fn is_uninstall(controller: &IngressController, crd: Option<&ObjectMeta>) -> bool {
    crd.is_none_or(|crd| {
        // If someone removes the CRD's own finalizer, the half-deleted objects reappear when the
        // CRD is installed again. Their deletion is then older than the CRD.
        crd.deletion_timestamp.is_some()
            || controller.metadata.deletion_timestamp <= crd.creation_timestamp
    })
}

/// Returns the writes that prevent the garbage collector from deleting the objects. These writes
/// come before all others, and are made even while the IngressController is paused or not admitted.
pub fn protect(controller: &IngressController, observed: &ObservedState) -> Vec<Write> {
    match controller.spec.deletion_policy {
        DeletionPolicy::Retain => release(controller, observed),
        // The caller has already handled a deletion that lbsteward's finalizer holds. This
        // IngressController lacks the finalizer, so its objects are left to the garbage collector.
        DeletionPolicy::Delete if controller.metadata.deletion_timestamp.is_some() => Vec::new(),
        DeletionPolicy::Delete => edit_each(controller, observed, |object| {
            ownership::add_namespace_owner(object, observed.namespace.uid.as_deref())
        }),
    }
}

/// Returns the writes that remove lbsteward's owner references from the objects.
pub fn release(controller: &IngressController, observed: &ObservedState) -> Vec<Write> {
    edit_each(controller, observed, ownership::disown)
}

/// Whether the IngressController has one of lbsteward's finalizers.
pub fn has_finalizer(controller: &IngressController) -> bool {
    native::has_finalizer(controller) || controller.finalizers().iter().any(|it| it == FINALIZER)
}

/// Returns the IngressController with its finalizer added or removed, or `None` if it needs no
/// change. It needs the finalizer if it owns objects, has `deletionPolicy: Delete` and is not being
/// deleted. `will_own` means that the plan is about to create or adopt a Service, and the finalizer
/// must be in place before that.
pub fn with_updated_finalizer(
    controller: &IngressController,
    observed: &ObservedState,
    will_own: bool,
) -> Option<IngressController> {
    let was_shard = native::has_finalizer(controller);
    let owns = will_own
        || was_shard
        || objects(controller, observed).any(|it| ownership::refers_to(it, controller));
    let is_needed = owns
        && controller.spec.deletion_policy == DeletionPolicy::Delete
        && controller.metadata.deletion_timestamp.is_none();
    let name = if was_shard || naming::is_shard(controller) {
        native::FINALIZER
    } else {
        FINALIZER
    };
    let wanted = is_needed.then_some(name);
    let is_ours = |name: &&String| [FINALIZER, native::FINALIZER].contains(&name.as_str());
    let present = controller.finalizers().iter().filter(is_ours);
    (!present.eq(wanted)).then(|| {
        let mut next = controller.clone();
        next.finalizers_mut().retain(|name| !is_ours(&name));
        next.finalizers_mut().extend(wanted.map(str::to_owned));
        next
    })
}

/// Returns the writes that delete the DNSRecord, the Services and a shard's native
/// IngressController, in that order. If the DNSRecord first needs OpenShift's finalizer, returns
/// only the update that adds it.
pub fn teardown(controller: &IngressController, observed: &ObservedState) -> Vec<Write> {
    let record = dns::remove_record(controller, &observed.record);
    if let Some(first @ Write::OpenShiftObject(_, Step::Update { .. })) = record {
        return vec![first];
    }
    let services = services(controller, observed)
        .filter(|it| it.metadata.deletion_timestamp.is_none())
        .map(|it| Write::Service(Step::Delete(it.clone())));
    let routers = native::native_key(controller)
        .and_then(|key| observed.native.write(controller, key, None, |_| ()));
    record.into_iter().chain(services).chain(routers).collect()
}

/// Returns the names of the Services that remain if lbsteward deletes nothing.
pub fn staying_services(controller: &IngressController, observed: &ObservedState) -> Vec<String> {
    let staying =
        services(controller, observed).filter(|it| it.metadata.deletion_timestamp.is_none());
    staying.map(|it| it.name_any()).collect()
}

/// Whether all the objects have lost the owner references that they had to the IngressController.
fn has_lost_references(controller: &IngressController, observed: &ObservedState) -> bool {
    // Only the objects in the IngressController's own namespace get an owner reference.
    let dependents: Vec<&ObjectMeta> = objects(controller, observed)
        .filter(|it| it.namespace == controller.metadata.namespace)
        .collect();
    // If the Services are in another namespace, the only dependent is the native IngressController.
    // It never had a reference if it was created before lbsteward recorded `status.lastAdmitted`.
    let had_references = naming::service_namespace(controller) == controller.namespace()
        || LastAdmitted::of(controller).is_some_and(|it| it.is_from_ledger());
    had_references
        && !dependents.is_empty()
        && !(dependents.iter()).any(|it| ownership::refers_to(it, controller))
}

/// Returns the updates that apply `edit` to the metadata of each of the IngressController's
/// objects.
fn edit_each(
    controller: &IngressController,
    observed: &ObservedState,
    edit: impl Fn(&mut ObjectMeta),
) -> Vec<Write> {
    let edited = |before: &ObjectMeta| {
        let mut after = before.clone();
        edit(&mut after);
        (after != *before).then_some(after)
    };
    let services = services(controller, observed).filter_map(|live| {
        let next = Service {
            metadata: edited(&live.metadata)?,
            ..Service::clone(live)
        };
        Step::between(Some(live), Some(next)).map(Write::Service)
    });
    let kinds = [
        (&observed.record, api::dns_record_resource()),
        (&observed.native, api::native_controller_resource()),
    ];
    let others = kinds.into_iter().filter_map(|(object, resource)| {
        let live = object.if_owned_by(controller)?;
        let next = DynamicObject {
            metadata: edited(&live.metadata)?,
            ..DynamicObject::clone(live)
        };
        let step = Step::between(Some(live), Some(next))?;
        Some(Write::OpenShiftObject(resource, step))
    });
    services.chain(others).collect()
}

/// The IngressController's Services, DNSRecord and native IngressController.
fn objects<'a>(
    controller: &'a IngressController,
    observed: &'a ObservedState,
) -> impl Iterator<Item = &'a ObjectMeta> {
    let others = [&observed.record, &observed.native].map(|it| it.if_owned_by(controller));
    (services(controller, observed).map(|it| &it.metadata))
        .chain(others.into_iter().flatten().map(|it| &it.metadata))
}

fn services<'a>(
    controller: &'a IngressController,
    observed: &'a ObservedState,
) -> impl Iterator<Item = &'a Arc<Service>> {
    observed
        .services
        .iter()
        .filter(|service| ownership::is_managed_by(service, controller))
}
