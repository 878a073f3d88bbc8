//! An IngressController's finalizer, and the deletion that it holds up. The rules are in `plan::deletion`.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, CustomResourceExt};
use lbsteward_core::{
    api::IngressController,
    plan::{
        Observed, Step, Write,
        deletion::{self, Kept},
    },
};

use super::{context::Context, gather};
use crate::kube::{
    client::{scoped, within_deadline},
    object_id::ObjectId,
};

/// Deletes or releases the objects of an IngressController that is being deleted, and then lets it go.
pub async fn finalize(
    controller: &IngressController,
    observed: &Observed,
    id: &ObjectId,
    context: &Context,
) -> kube::Result<()> {
    if let Some(reason) = context.withheld() {
        let message = format!("the deletion waits for lbsteward's finalizer, as {reason}");
        context.events.warning(id, "WritesWithheld", message);
        return Ok(());
    }
    let mut kept = deletion::why_kept(controller, observed, context.caches.cascade(controller));
    let mut writes = deletion::teardown(controller, observed);
    if kept.is_none() && !writes.is_empty() {
        if !gather::is_current(controller, &context.writer.client).await? {
            return Ok(());
        }
        kept = is_uninstall(controller, context)
            .await?
            .then_some(Kept::Uninstalled);
    }
    if kept.is_some() {
        writes = deletion::release(controller, observed);
    }
    write_all(&writes, id, context).await?;
    // A record that was only prepared for its deletion brings the next reconcile by its watch event.
    if kept.is_none() && matches!(writes[..], [Write::OpenShiftObject(_, Step::Update { .. })]) {
        return Ok(());
    }
    refinalize(controller, observed, false, context).await?;
    if let Some(kept) = kept {
        for name in deletion::staying_services(controller, observed) {
            let message = format!("Service {name} is kept, as {}", kept.explanation());
            match kept {
                Kept::MaybeOrphaned => context.events.warning(id, "ServiceKept", message),
                _ => context.events.normal(id, "ServiceKept", message),
            }
        }
    }
    Ok(())
}

/// The CRD is read live: a cache could show the deleted object before it shows the deleted CRD.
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

/// Puts the finalizer on or takes it off. Returns the IngressController as it is now stored, if it wrote.
pub async fn refinalize(
    controller: &IngressController,
    observed: &Observed,
    will_own: bool,
    context: &Context,
) -> kube::Result<Option<IngressController>> {
    let Some(mut next) = deletion::refinalized(controller, observed, will_own) else {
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
