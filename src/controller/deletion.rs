//! Adds and removes an IngressController's finalizer, and cleans up when the IngressController is
//! deleted. This file makes the API calls; `lbsteward_core::plan::deletion` decides what to delete
//! and what to keep.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, CustomResourceExt};
use lbsteward_core::{
    api::IngressController,
    plan::{
        ObservedState, Step, Write,
        deletion::{self, KeepReason},
    },
};

use super::{context::Context, gather};
use crate::kube::{
    client::{scoped, within_deadline},
    object_id::ObjectId,
};

/// Handles an IngressController that is being deleted. The objects that it owns are either deleted,
/// or kept with their owner references removed. Then the finalizer is removed. Under
/// `--audit-only`, this only records a warning, and the deletion waits.
pub async fn finalize(
    controller: &IngressController,
    observed: &ObservedState,
    id: &ObjectId,
    context: &Context,
) -> kube::Result<()> {
    if let Some(reason) = context.withheld() {
        let message = format!("the deletion waits for lbsteward's finalizer, as {reason}");
        context.events.warning(id, "WritesWithheld", message);
        return Ok(());
    }
    let mut keep_reason =
        deletion::why_kept(controller, observed, context.caches.cascade(controller));
    let mut writes = deletion::teardown(controller, observed);
    if keep_reason.is_none() && !writes.is_empty() {
        // Deleting cannot be undone, so first check with the API server that the cached
        // IngressController is current, and that lbsteward is not being uninstalled.
        if !gather::is_current(controller, &context.writer.client).await? {
            return Ok(());
        }
        keep_reason = is_uninstall(controller, context)
            .await?
            .then_some(KeepReason::Uninstalled);
    }
    if keep_reason.is_some() {
        writes = deletion::release(controller, observed);
    }
    write_all(&writes, id, context).await?;
    // Stop here if the only write was an update that prepares the DNSRecord for deletion. That
    // update's watch event triggers the next reconcile, which deletes the objects.
    if keep_reason.is_none()
        && matches!(writes[..], [Write::OpenShiftObject(_, Step::Update { .. })])
    {
        return Ok(());
    }
    update_finalizer(controller, observed, false, context).await?;
    if let Some(reason) = keep_reason {
        for name in deletion::staying_services(controller, observed) {
            let message = format!("Service {name} is kept, as {}", reason.explanation());
            match reason {
                KeepReason::MaybeOrphaned => context.events.warning(id, "ServiceKept", message),
                _ => context.events.normal(id, "ServiceKept", message),
            }
        }
    }
    Ok(())
}

/// Returns whether the IngressController is being deleted because its CRD is being deleted. The CRD
/// is read from the API server, because a cache could show the object's deletion before the CRD's.
async fn is_uninstall(controller: &IngressController, context: &Context) -> kube::Result<bool> {
    let crds = Api::<CustomResourceDefinition>::all(context.writer.client.clone());
    let crd = within_deadline(crds.get_metadata_opt(IngressController::crd_name())).await?;
    Ok(deletion::is_uninstall(
        controller,
        crd.as_ref().map(|it| &it.metadata),
    ))
}

pub async fn write_all(writes: &[Write], id: &ObjectId, context: &Context) -> kube::Result<()> {
    for write in writes {
        context.writer.apply(id, write).await?;
    }
    Ok(())
}

/// Adds or removes the finalizer as needed. Returns the updated IngressController, or `None` if
/// nothing had to change. `will_own` means that this reconcile is about to create or adopt a
/// Service.
pub async fn update_finalizer(
    controller: &IngressController,
    observed: &ObservedState,
    will_own: bool,
    context: &Context,
) -> kube::Result<Option<IngressController>> {
    let Some(mut next) = deletion::with_updated_finalizer(controller, observed, will_own) else {
        return Ok(None);
    };
    let api = scoped(
        &context.writer.client,
        controller.metadata.namespace.as_deref(),
    );
    let stored = context.writer.update(&api, controller, &next).await?;
    next.metadata.resource_version = stored.metadata.resource_version;
    Ok(Some(next))
}
