//! Sends one planned write (a create, dry run, update or delete) to the API server, and records an
//! Event if the write changed anything.

use std::fmt::Debug;

use k8s_openapi::api::core::v1::Service;
use kube::{
    Api, Resource, ResourceExt,
    api::{ApiResource, DeleteParams, DynamicObject, PostParams, Preconditions},
    core::{GroupVersionKind, Status},
};
use lbsteward_core::{
    api, ownership,
    plan::{Step, Write, openshift::object::pruned_fields, quota},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use crate::kube::{
    client::within_deadline,
    object_id::ObjectId,
    watch::strip_metadata,
    writer::{Writer, guarded, merge_patch, patch_params, post_params},
};

impl Writer {
    /// Makes one write, and records its Event on `id`, the object that is being reconciled. If the
    /// write created or updated a Service, returns that Service as stored.
    pub async fn apply(&self, id: &ObjectId, write: &Write) -> kube::Result<Option<Service>> {
        let client = self.client.clone();
        let (changed, mut service) = match write {
            Write::Service(step) => {
                let api = Api::namespaced(client, &step.object().namespace().unwrap_or_default());
                let is_ours = |existing: &Service| {
                    ownership::owner_of(existing) == ownership::owner_of(step.object())
                };
                match (self.step(&api, step, is_ours).await, step) {
                    // The Services in `in_place_of` will be deleted before the real creation. If
                    // that frees enough quota, a dry run that exceeds the quota is a success.
                    (Err(kube::Error::Api(status)), Step::DryRunCreate { in_place_of, .. })
                        if quota::has_room_without(&status.message, in_place_of) =>
                    {
                        (false, None)
                    }
                    (result, _) => result?,
                }
            }
            Write::Ingress(step) => {
                let api = Api::namespaced_with(client, id.name.namespace(), &id.kind.resource());
                (self.step(&api, step, |_| true).await?.0, None)
            }
            Write::Configuration(step, _) => {
                let namespace = step.object().namespace().unwrap_or_default();
                let api = Api::namespaced_with(client, &namespace, &resource_of(step.object())?);
                (self.step(&api, step, |_| true).await?.0, None)
            }
            Write::OpenShiftObject(resource, step) => {
                let api = Api::namespaced_with(
                    client,
                    &step.object().namespace().unwrap_or_default(),
                    resource,
                );
                if *resource == api::native_controller_resource() {
                    refuse_unknown_fields(&api, step).await?;
                }
                let (changed, stored) = self.step(&api, step, |_| true).await?;
                // OpenShift's objects are never read from a cache, so there is no need to remember
                // this write.
                self.forget(&stored.and_then(|it| it.metadata.uid).unwrap_or_default());
                (changed, None)
            }
        };
        if changed {
            let (reason, message) = write.done();
            self.events.normal(id, &reason, message);
        }
        service.iter_mut().for_each(strip_metadata);
        Ok(service)
    }

    /// Carries out one step. Returns whether anything changed, and the stored object after a
    /// creation or an update. An update changes nothing if a webhook undoes it. If a creation finds
    /// an existing object, `is_ours` says whether lbsteward meant to create that same object.
    async fn step<K>(
        &self,
        api: &Api<K>,
        step: &Step<K>,
        is_ours: impl Fn(&K) -> bool,
    ) -> kube::Result<(bool, Option<K>)>
    where
        K: Resource + Clone + Serialize + DeserializeOwned + Debug,
    {
        let name = step.object().name_any();
        let mut params = post_params();
        match step {
            Step::Create(object) => match within_deadline(api.create(&params, object)).await {
                // If the existing object is the one that lbsteward meant to create, the cache is
                // just behind. Keep the 409 in that case, so that the reconcile is retried without
                // a warning. If the object has another owner, turn the error into a 403 so that it
                // is reported.
                Err(kube::Error::Api(status)) if status.is_already_exists() => {
                    let existing = within_deadline(api.get(&name)).await?;
                    let code = if is_ours(&existing) { status.code } else { 403 };
                    Err(kube::Error::Api(status.with_code(code).boxed()))
                }
                created => Ok((true, Some(created?))),
            },
            Step::DryRunCreate { new, .. } => {
                params.dry_run = true;
                within_deadline(api.create(&params, new))
                    .await
                    .map(|_| (false, None))
            }
            Step::Update { live, next } => {
                let stored = self.update(api, live, next).await?;
                Ok((
                    stored.resource_version() != live.resource_version(),
                    Some(stored),
                ))
            }
            Step::Delete(live) if live.meta().deletion_timestamp.is_some() => Ok((false, None)),
            Step::Delete(live) => {
                let planned_from = Preconditions {
                    uid: live.uid(),
                    resource_version: live.resource_version(),
                };
                let params = DeleteParams::default().preconditions(planned_from);
                within_deadline(api.delete(&name, &params))
                    .await
                    .map(|_| (true, None))
            }
        }
    }
}

/// Returns the resource for the API version in which `object` was read. The write must use the same
/// version, because the cluster may serve no other.
fn resource_of(object: &DynamicObject) -> kube::Result<ApiResource> {
    let kind = object.types.as_ref().map(GroupVersionKind::try_from);
    let kind = kind.and_then(Result::ok).ok_or_else(|| {
        let status = Status::failure(
            "the API server returned the object without an apiVersion",
            "BadRequest",
        );
        kube::Error::Api(status.with_code(400).boxed())
    })?;
    Ok(ApiResource::from_gvk(&kind))
}

/// Fails if the write contains a field that OpenShift's IngressController CRD does not know. The
/// API server would silently drop a misspelt field, so a dry run checks which fields it keeps. An
/// unknown field that was already written to the live object does not cause a failure.
async fn refuse_unknown_fields(
    api: &Api<DynamicObject>,
    step: &Step<DynamicObject>,
) -> kube::Result<()> {
    let (already_dropped, dry_run_result) = match step {
        Step::Create(new) => {
            let params = PostParams {
                dry_run: true,
                ..post_params()
            };
            (Vec::new(), within_deadline(api.create(&params, new)).await?)
        }
        // An annotation holds the spec that lbsteward last wrote, so a new spec changes the
        // annotations too.
        Step::Update { live, next } if live.annotations() != next.annotations() => {
            let patch = guarded(&**live, merge_patch(&json!(**live), &json!(next)));
            let params = patch_params().dry_run();
            (
                pruned_fields(live),
                within_deadline(api.patch(&live.name_any(), &params, &patch)).await?,
            )
        }
        _ => return Ok(()),
    };
    match pruned_fields(&dry_run_result)
        .iter()
        .find(|it| !already_dropped.contains(it))
    {
        None => Ok(()),
        Some(field) => {
            let status = Status::failure(&format!("unknown field {field:?}"), "Invalid");
            Err(kube::Error::Api(status.with_code(422).boxed()))
        }
    }
}
