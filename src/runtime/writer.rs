//! Every write to Kubernetes but Events. Each carries the resource version that it was planned
//! from, so a plan made from a stale cache changes nothing.

use std::{collections::HashMap, fmt::Debug};

use k8s_openapi::{api::core::v1::Service, apimachinery::pkg::apis::meta::v1::Condition};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DeleteParams, DynamicObject, Patch, PatchParams, PostParams, Preconditions},
    core::Status,
};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    discover::within_deadline,
    events::Events,
    queue::{Subject, subject},
    watch::slim,
};
use crate::api;
use crate::plan::{Step, Write, naming, pruned_fields, quota};

pub const MANAGER: &str = "lbsteward";

pub struct Writer {
    pub client: Client,
    events: Events,
    /// By UID, the resource version that our last write replaced.
    replaced: Mutex<HashMap<String, String>>,
}

impl Writer {
    pub fn new(client: Client, events: Events) -> Self {
        Self {
            client,
            events,
            replaced: Mutex::default(),
        }
    }

    /// Whether a cached object predates our own last write. Its watch event is then on the way.
    pub fn is_outdated(&self, cached: &impl Resource) -> bool {
        let uid = cached.meta().uid.as_deref().unwrap_or_default();
        let mut replaced = self.replaced.lock();
        let outdated = replaced
            .get(uid)
            .is_some_and(|version| Some(version) == cached.meta().resource_version.as_ref());
        if !outdated {
            replaced.remove(uid);
        }
        outdated
    }

    /// Returns the Service as it is now stored, if the write left one.
    pub async fn apply(&self, subject: &Subject, write: &Write) -> kube::Result<Option<Service>> {
        let client = self.client.clone();
        let (changed, mut service) = match write {
            Write::Service(step) => {
                let api = Api::namespaced(client, &step.object().namespace().unwrap_or_default());
                let is_ours = |existing: &Service| {
                    naming::owner_of(existing) == naming::owner_of(step.object())
                };
                match (self.step(&api, step, is_ours).await, step) {
                    (Err(kube::Error::Api(status)), Step::Rehearse { in_place_of, .. })
                        if quota::has_room_without(&status.message, in_place_of) =>
                    {
                        (false, None)
                    }
                    (result, _) => result?,
                }
            }
            Write::Companion(resource, step) => {
                let api = Api::namespaced_with(
                    client,
                    &step.object().namespace().unwrap_or_default(),
                    resource,
                );
                if *resource == api::native_controller_resource() {
                    refuse_unknown_fields(&api, step).await?;
                }
                let (changed, stored) = self.step(&api, step, |_| true).await?;
                // They are never read from a cache.
                self.replaced
                    .lock()
                    .remove(&stored.and_then(|it| it.metadata.uid).unwrap_or_default());
                (changed, None)
            }
        };
        if changed {
            let (reason, message) = write.done();
            self.events.normal(subject, &reason, message);
        }
        service.iter_mut().for_each(slim);
        Ok(service)
    }

    /// Returns whether anything changed (a webhook can turn an update into nothing), and the object.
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
                // Our own, which the cache has yet to show, is a race; someone else's is a refusal.
                Err(kube::Error::Api(status)) if status.is_already_exists() => {
                    let existing = within_deadline(api.get(&name)).await?;
                    let code = if is_ours(&existing) { status.code } else { 403 };
                    Err(kube::Error::Api(status.with_code(code).boxed()))
                }
                created => Ok((true, Some(created?))),
            },
            Step::Rehearse { new, .. } => {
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

    pub async fn update<K>(&self, api: &Api<K>, live: &K, next: &K) -> kube::Result<K>
    where
        K: Resource + Clone + Serialize + DeserializeOwned + Debug,
    {
        let patch = guarded(live, merge_patch(&json!(live), &json!(next)));
        let stored = within_deadline(api.patch(&live.name_any(), &patch_params(), &patch)).await?;
        self.remember(live, &stored);
        Ok(stored)
    }

    /// Writes a status, and then an Event for each of its conditions that changed.
    pub async fn status<K, S>(
        &self,
        api: &Api<K>,
        live: &K,
        before: Option<&S>,
        after: &S,
        conditions: fn(&S) -> &[Condition],
    ) -> kube::Result<()>
    where
        K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug,
        S: Serialize,
    {
        let patch = guarded(
            live,
            json!({"status": merge_patch(&json!(before), &json!(after))}),
        );
        let stored =
            within_deadline(api.patch_status(&live.name_any(), &patch_params(), &patch)).await?;
        self.remember(live, &stored);
        self.events.transitions(
            &subject(live),
            before.map_or(&[], conditions),
            conditions(after),
        );
        Ok(())
    }

    fn remember<K: Resource>(&self, before: &K, after: &K) {
        let replaced = before
            .resource_version()
            .filter(|v| Some(v) != after.meta().resource_version.as_ref());
        self.replaced.lock().extend(before.uid().zip(replaced));
    }
}

/// The API server would drop a misspelt field in silence, so a dry run shows what it keeps. One that
/// an older release wrote already stops nothing.
async fn refuse_unknown_fields(
    api: &Api<DynamicObject>,
    step: &Step<DynamicObject>,
) -> kube::Result<()> {
    let (tolerated, kept) = match step {
        Step::Create(new) => {
            let params = PostParams {
                dry_run: true,
                ..post_params()
            };
            (Vec::new(), within_deadline(api.create(&params, new)).await?)
        }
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
    match pruned_fields(&kept)
        .iter()
        .find(|it| !tolerated.contains(it))
    {
        None => Ok(()),
        Some(field) => {
            let status = Status::failure(&format!("unknown field {field:?}"), "Invalid");
            Err(kube::Error::Api(status.with_code(422).boxed()))
        }
    }
}

/// Someone else changed the object first.
pub fn is_race(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if matches!(status.code, 404 | 409))
}

fn post_params() -> PostParams {
    PostParams {
        field_manager: Some(MANAGER.to_owned()),
        ..PostParams::default()
    }
}

fn patch_params() -> PatchParams {
    PatchParams {
        field_manager: Some(MANAGER.to_owned()),
        ..PatchParams::default()
    }
}

fn guarded(live: &impl Resource, mut patch: Value) -> Patch<Value> {
    patch["metadata"]["resourceVersion"] = json!(live.meta().resource_version);
    Patch::Merge(patch)
}

/// The JSON merge patch from one value to another. Server-side apply is not used, as it cannot
/// remove a field once a restore from backup has given that field a second manager.
fn merge_patch(before: &Value, after: &Value) -> Value {
    let (Value::Object(before), Value::Object(after)) = (before, after) else {
        return after.clone();
    };
    let changed = after
        .iter()
        .filter(|(key, value)| before.get(*key) != Some(value));
    let changed = changed.map(|(key, value)| {
        (
            key.clone(),
            merge_patch(before.get(key).unwrap_or(&Value::Null), value),
        )
    });
    let removed = before.iter().filter(|(key, _)| !after.contains_key(*key));
    let removed = removed.map(|(key, value)| match value {
        // The cached copy may lack annotations that the stored one has.
        Value::Object(_) if key == "annotations" => (key.clone(), merge_patch(value, &json!({}))),
        _ => (key.clone(), Value::Null),
    });
    changed.chain(removed).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_names_only_what_changed() {
        let before = json!({"same": 1, "gone": 1, "map": {"a": 1, "b": 1}, "list": [1], "annotations": {"a": ""}});
        let after = json!({"same": 1, "new": {"a": 1}, "map": {"a": 2}, "list": [1, 2]});
        assert_eq!(
            merge_patch(&before, &after),
            json!({
                "gone": null, "new": {"a": 1}, "map": {"a": 2, "b": null}, "list": [1, 2],
                "annotations": {"a": null},
            })
        );
    }
}
