//! Updates Kubernetes objects and their status with merge patches. Each patch carries the resource
//! version that it was computed from, so the API server rejects a write that is based on a stale
//! cache.

use std::{collections::HashMap, fmt::Debug};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{Patch, PatchParams, PostParams},
};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    client::{MANAGER, within_deadline},
    events::Events,
    object_id::{HasKind, object_id},
};

/// Writes to Kubernetes, and remembers which cached objects its writes have made outdated.
pub struct Writer {
    pub client: Client,
    pub events: Events,
    /// For each object's UID, the resource version that lbsteward's last write replaced.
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

    /// Returns whether a cached object predates lbsteward's last write to it. If so, the watch
    /// event for that write is still on its way.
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

    /// Patches the object from `live` to `next`, and returns it as stored.
    pub async fn update<K>(&self, api: &Api<K>, live: &K, next: &K) -> kube::Result<K>
    where
        K: Resource + Clone + Serialize + DeserializeOwned + Debug,
    {
        let patch = guarded(live, merge_patch(&json!(live), &json!(next)));
        let stored = within_deadline(api.patch(&live.name_any(), &patch_params(), &patch)).await?;
        self.remember(live, &stored);
        Ok(stored)
    }

    /// Writes a status, and then an Event for each condition that changed. `before` is the status
    /// that `live` has, `after` is the new status, and `conditions` extracts the conditions from
    /// either.
    pub async fn status<K, S>(
        &self,
        api: &Api<K>,
        live: &K,
        before: Option<&S>,
        after: &S,
        conditions: fn(&S) -> &[Condition],
    ) -> kube::Result<()>
    where
        K: HasKind + Clone + DeserializeOwned + Debug,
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
            &object_id(live),
            before.map_or(&[], conditions),
            conditions(after),
        );
        Ok(())
    }

    /// Drops the record of the last write to an object. Normally [`Self::is_outdated`] drops that
    /// record, so call this function for objects that are never passed to `is_outdated`.
    pub fn forget(&self, uid: &str) {
        self.replaced.lock().remove(uid);
    }

    fn remember<K: Resource>(&self, before: &K, after: &K) {
        let replaced = before
            .resource_version()
            .filter(|v| Some(v) != after.meta().resource_version.as_ref());
        self.replaced.lock().extend(before.uid().zip(replaced));
    }
}

/// Returns whether a write failed because another client changed, created or deleted the object
/// first.
pub fn is_race(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if matches!(status.code, 404 | 409))
}

pub fn post_params() -> PostParams {
    PostParams {
        field_manager: Some(MANAGER.to_owned()),
        ..PostParams::default()
    }
}

pub fn patch_params() -> PatchParams {
    PatchParams {
        field_manager: Some(MANAGER.to_owned()),
        ..PatchParams::default()
    }
}

/// Adds the resource version of `live` to a merge patch, so that the patch fails with a conflict if
/// the object has changed since.
pub fn guarded(live: &impl Resource, mut patch: Value) -> Patch<Value> {
    patch["metadata"]["resourceVersion"] = json!(live.meta().resource_version);
    Patch::Merge(patch)
}

/// Returns the JSON merge patch that turns `before` into `after`.
///
/// Server-side apply is not used, because it cannot remove a field once a restore from backup has
/// given that field a second manager.
pub fn merge_patch(before: &Value, after: &Value) -> Value {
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
        // Remove annotations one by one. The stored object may have annotations that were stripped
        // from the cached copy, and `null` would delete those too.
        Value::Object(_) if key == "annotations" => (key.clone(), merge_patch(value, &json!({}))),
        _ => (key.clone(), Value::Null),
    });
    changed.chain(removed).collect()
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn a_patch_contains_only_what_changed() {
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
