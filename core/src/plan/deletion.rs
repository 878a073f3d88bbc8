//! What is deleted with an IngressController, and what is kept.
//!
//! The garbage collector never deletes a Service, because it cannot tell the deletion of one
//! IngressController from the removal of lbsteward. A finalizer holds the IngressController, and the
//! operator decides. [`ownership::write_owner`] explains the owner references.

use std::sync::Arc;

use k8s_openapi::{api::core::v1::Service, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use kube::{ResourceExt, core::DynamicObject};

use super::{
    input::Observed,
    last_admitted::LastAdmitted,
    openshift::{dns, native},
    write::{Step, Write},
};
use crate::{
    api::{self, DeletionPolicy, IngressController},
    naming, ownership,
};

/// A shard has [`native::FINALIZER`] in its place, which also records that it has a native object.
pub const FINALIZER: &str = "lbsteward.io/service";

/// How a deletion was asked for, unless it was an ordinary one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cascade {
    Foreground,
    Orphan,
}

impl Cascade {
    /// The API server says it by a finalizer, which the garbage collector removes a moment later.
    pub fn of(controller: &IngressController) -> Option<Self> {
        controller.metadata.deletion_timestamp.as_ref()?;
        let has = |name: &str| controller.finalizers().iter().any(|it| it == name);
        (has("orphan").then_some(Self::Orphan))
            .or(has("foregroundDeletion").then_some(Self::Foreground))
    }
}

/// Why the objects of a deleted IngressController are kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kept {
    Retained,
    Orphaned,
    /// They have lost their owner references, and the operator did not see why. That happens with
    /// `--cascade=orphan` and with `--cascade=foreground`.
    MaybeOrphaned,
    Uninstalled,
}

impl Kept {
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

/// `None` if the deletion asks for its objects to be deleted too. `seen` is what the watch has shown
/// of this deletion. The caller must also ask [`is_uninstall`] before it deletes anything.
pub fn why_kept(
    controller: &IngressController,
    observed: &Observed,
    seen: Option<Cascade>,
) -> Option<Kept> {
    match Cascade::of(controller).or(seen) {
        _ if controller.spec.deletion_policy == DeletionPolicy::Retain => Some(Kept::Retained),
        Some(Cascade::Orphan) => Some(Kept::Orphaned),
        Some(Cascade::Foreground) => None,
        None => has_lost_references(controller, observed).then_some(Kept::MaybeOrphaned),
    }
}

/// Whether the IngressController is being deleted because its CRD is, or was. `crd` must have been
/// read after the IngressController.
pub fn is_uninstall(controller: &IngressController, crd: Option<&ObjectMeta>) -> bool {
    crd.is_none_or(|crd| {
        // If someone strips the CRD's own finalizer, its half-deleted objects return with the next install.
        crd.deletion_timestamp.is_some()
            || controller.metadata.deletion_timestamp <= crd.creation_timestamp
    })
}

/// The writes that keep the garbage collector away from the objects. They come before all others,
/// also while the IngressController is paused or refused.
pub fn protect(controller: &IngressController, observed: &Observed) -> Vec<Write> {
    match controller.spec.deletion_policy {
        DeletionPolicy::Retain => release(controller, observed),
        // With no finalizer of ours, that deletion is the garbage collector's.
        DeletionPolicy::Delete if controller.metadata.deletion_timestamp.is_some() => Vec::new(),
        DeletionPolicy::Delete => edit_each(controller, observed, |object| {
            ownership::add_namespace_owner(object, observed.namespace.uid.as_deref())
        }),
    }
}

/// The writes that take lbsteward's owner references off the objects.
pub fn release(controller: &IngressController, observed: &Observed) -> Vec<Write> {
    edit_each(controller, observed, ownership::disown)
}

pub fn is_finalized(controller: &IngressController) -> bool {
    native::is_finalized(controller) || controller.finalizers().iter().any(|it| it == FINALIZER)
}

/// The IngressController with its finalizer put on or taken off, if that is due. `will_own` says that
/// the plan creates or takes a Service, so the finalizer is there before the Service is.
pub fn refinalized(
    controller: &IngressController,
    observed: &Observed,
    will_own: bool,
) -> Option<IngressController> {
    let was_shard = native::is_finalized(controller);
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

/// Deletes the DNSRecord, the Services and a shard's routers, in that order.
pub fn teardown(controller: &IngressController, observed: &Observed) -> Vec<Write> {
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

/// The names of the Services that stay if nothing is deleted.
pub fn staying_services(controller: &IngressController, observed: &Observed) -> Vec<String> {
    let staying =
        services(controller, observed).filter(|it| it.metadata.deletion_timestamp.is_none());
    staying.map(|it| it.name_any()).collect()
}

fn has_lost_references(controller: &IngressController, observed: &Observed) -> bool {
    let dependents: Vec<&ObjectMeta> = objects(controller, observed)
        .filter(|it| it.namespace == controller.metadata.namespace)
        .collect();
    // An older release put no reference on the native object.
    let had_references = naming::home(controller) == controller.namespace()
        || LastAdmitted::of(controller).is_some_and(|it| it.was_admitted());
    had_references
        && !dependents.is_empty()
        && !(dependents.iter()).any(|it| ownership::refers_to(it, controller))
}

fn edit_each(
    controller: &IngressController,
    observed: &Observed,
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
        let live = object.ours(controller)?;
        let next = DynamicObject {
            metadata: edited(&live.metadata)?,
            ..DynamicObject::clone(live)
        };
        let step = Step::between(Some(live), Some(next))?;
        Some(Write::OpenShiftObject(resource, step))
    });
    services.chain(others).collect()
}

/// The IngressController's Services, DNSRecord and native object.
fn objects<'a>(
    controller: &'a IngressController,
    observed: &'a Observed,
) -> impl Iterator<Item = &'a ObjectMeta> {
    let others = [&observed.record, &observed.native].map(|it| it.ours(controller));
    (services(controller, observed).map(|it| &it.metadata))
        .chain(others.into_iter().flatten().map(|it| &it.metadata))
}

fn services<'a>(
    controller: &'a IngressController,
    observed: &'a Observed,
) -> impl Iterator<Item = &'a Arc<Service>> {
    observed
        .services
        .iter()
        .filter(|service| ownership::is_managed_by(service, controller))
}
