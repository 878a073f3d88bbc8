//! One watch that feeds one cache.

use std::{fmt::Debug, hash::Hash, time::Duration};

use backon::ExponentialBackoff;
use futures::{Stream, StreamExt};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::{
    Api, Resource, ResourceExt,
    core::{DeserializeGuard, DynamicObject},
    runtime::{
        WatchStreamExt,
        reflector::store::Writer,
        utils::Backoff,
        watcher::{self, Event, watcher},
    },
};
use lbsteward_core::api::validate::UNREADABLE;
use serde::de::DeserializeOwned;
use tracing::warn;

use super::{backoff::backoff, client};

const UNSERVED_PAUSE: Duration = Duration::from_secs(10);
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Shorter than kube's default, since a cache that is behind holds up new Services.
struct Rewatch(ExponentialBackoff);

impl Default for Rewatch {
    fn default() -> Self {
        Self(backoff(Duration::from_millis(250), Duration::from_secs(4)))
    }
}

impl Iterator for Rewatch {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        self.0.next()
    }
}

impl Backoff for Rewatch {
    fn reset(&mut self) {
        *self = Self::default();
    }
}

/// For a kind that most clusters lack. After an error it asks again only now and then.
pub fn events_if_served(
    api: Api<DynamicObject>,
    config: watcher::Config,
) -> impl Stream<Item = watcher::Result<Event<DynamicObject>>> {
    let pause = |event: &watcher::Result<_>| match event {
        Err(watcher::Error::InitialListFailed(kube::Error::Api(status)))
            if matches!(status.code, 403 | 404) =>
        {
            UNSERVED_PAUSE
        }
        _ => Duration::ZERO,
    };
    futures::stream::unfold(
        (Box::pin(events(api, config)), Duration::ZERO),
        move |(mut events, wait)| async move {
            tokio::time::sleep(wait).await;
            let event = events.next().await?;
            let wait = pause(&event);
            Some((event, (events, wait)))
        },
    )
}

pub fn events<K>(
    api: Api<K>,
    config: watcher::Config,
) -> impl Stream<Item = watcher::Result<Event<K>>>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    watcher(api, config).backoff(Rewatch::default())
}

/// Drops what lbsteward never reads, and what would otherwise be most of its memory.
pub fn strip_metadata<K: Resource>(object: &mut K) {
    let metadata = object.meta_mut();
    metadata.managed_fields = None;
    if let Some(annotations) = &mut metadata.annotations {
        annotations.remove(LAST_APPLIED);
    }
}

/// What a cache has just taken in.
pub enum Changed<'a, K> {
    One(&'a K),
    Everything,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Unreadable {
    Keep,
    LeaveOut,
}

/// Caches the objects that `keep` accepts, and calls `changed` after each change, kept or not.
/// An object that cannot be decoded comes as its metadata with the annotation [`UNREADABLE`]: it must
/// neither stop the others, nor count as deleted where that would take something away.
pub async fn watch_into_store<K>(
    api: Api<DeserializeGuard<K>>,
    config: watcher::Config,
    cache: &mut Writer<K>,
    unreadable: Unreadable,
    keep: impl Fn(&mut K) -> bool,
    changed: impl Fn(Changed<K>),
) where
    K: Resource + Clone + Default + DeserializeOwned + Debug + Send + 'static,
    K::DynamicType: Eq + Hash + Clone,
{
    let mut events = std::pin::pin!(decoded_events(api, config, unreadable, keep));
    while let Some(event) = events.next().await {
        cache.apply_watcher_event(&event);
        match &event {
            Event::Apply(object) | Event::Delete(object) => changed(Changed::One(object)),
            Event::InitDone => changed(Changed::Everything),
            Event::Init | Event::InitApply(_) => {}
        }
    }
}

/// An object that `keep` turns down comes as deleted.
pub fn decoded_events<K>(
    api: Api<DeserializeGuard<K>>,
    config: watcher::Config,
    unreadable: Unreadable,
    keep: impl Fn(&mut K) -> bool,
) -> impl Stream<Item = Event<K>>
where
    K: Resource + Clone + Default + DeserializeOwned + Debug + Send + 'static,
{
    let path = api.resource_url().to_owned();
    events(api, config).filter_map(move |event| {
        let decode = |guard: DeserializeGuard<K>| match guard.0 {
            Ok(mut object) => {
                strip_metadata(&mut object);
                (keep(&mut object), object)
            }
            Err(invalid) => {
                warn!(path, name = invalid.metadata.name, error = ?invalid.error, "an object cannot be read");
                let stub = marked_unreadable(invalid.metadata, invalid.error);
                (unreadable == Unreadable::Keep, stub)
            }
        };
        std::future::ready(match event {
            Ok(Event::Init) => Some(Event::Init),
            Ok(Event::InitDone) => Some(Event::InitDone),
            Ok(Event::InitApply(guard)) => match decode(guard) {
                (true, object) => Some(Event::InitApply(object)),
                (false, _) => None,
            },
            Ok(Event::Apply(guard)) => match decode(guard) {
                (true, object) => Some(Event::Apply(object)),
                (false, object) => Some(Event::Delete(object)),
            },
            Ok(Event::Delete(guard)) => Some(Event::Delete(decode(guard).1)),
            Err(error) => {
                warn!(path, cause = describe(&error), "a watch failed and will be restarted");
                None
            }
        })
    })
}

pub fn describe(error: &watcher::Error) -> String {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => {
            client::cause(error)
        }
        WatchError(status) => status.message.clone(),
        other => other.to_string(),
    }
}

/// An object that cannot be decoded comes as its metadata with the annotation [`UNREADABLE`].
pub fn decode_or_mark<K: Resource + Default + DeserializeOwned>(object: &DynamicObject) -> K {
    serde_json::from_value(serde_json::json!(object))
        .unwrap_or_else(|error| marked_unreadable(object.metadata.clone(), error.to_string()))
}

fn marked_unreadable<K: Resource + Default>(metadata: ObjectMeta, error: String) -> K {
    let mut stub = K::default();
    *stub.meta_mut() = metadata;
    strip_metadata(&mut stub);
    stub.annotations_mut().insert(UNREADABLE.to_owned(), error);
    stub
}

pub fn is_forbidden(error: &watcher::Error) -> bool {
    use watcher::Error::{InitialListFailed, WatchStartFailed};
    matches!(error, InitialListFailed(kube::Error::Api(status)) | WatchStartFailed(kube::Error::Api(status)) if status.code == 403)
        || matches!(error, watcher::Error::WatchError(status) if status.code == 403)
}
