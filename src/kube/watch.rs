//! Runs a watch and feeds its events into a cache. On top of kube's watcher, this adds backoff
//! after errors, and handles kinds that the cluster does not serve and objects that cannot be
//! decoded.

use std::{fmt::Debug, hash::Hash, time::Duration};

use backon::ExponentialBackoff;
use futures::{Stream, StreamExt};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::{
    Api, Client, Resource, ResourceExt,
    core::{ApiResource, DeserializeGuard, DynamicObject, Status},
    runtime::{
        reflector::store::Writer,
        watcher::{
            self,
            Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed},
            Event, watcher,
        },
    },
};
use lbsteward_core::api::validate::UNREADABLE;
use serde::de::DeserializeOwned;
use tracing::warn;

use super::{backoff::backoff, client, discovery::means_unserved};

/// The page size for listing a kind that has many objects. A page is held in memory fully decoded,
/// including the fields that are stripped before caching.
pub const PAGE: u32 = 100;
/// The pause after finding that a kind is not served. The backoff adds to this pause, so lbsteward
/// looks for the kind about once every 10 seconds.
const UNSERVED_PAUSE: Duration = Duration::from_secs(5);
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// After this many consecutive 403 errors, the watch restarts with a new list, which shows whether
/// the permission to list is missing too. It does not restart at once, because an API server that
/// has just started can return a few 403 errors.
const DENIALS_BEFORE_LIST: u32 = 5;
/// The upper limit for a pause that the API server requests with `retryAfterSeconds`.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

/// Returns the delays between attempts to watch. They are shorter than kube's default, because a
/// stale cache delays the creation of Services.
fn waits() -> ExponentialBackoff {
    backoff(Duration::from_millis(250), Duration::from_secs(4))
}

/// Why a kind that the cluster serves could not be listed or watched.
pub struct Failure {
    /// A message with the verb, the resource and the cause.
    pub message: String,
    /// Whether lbsteward lacks the permission to list the kind.
    pub is_denied: bool,
}

/// Watches a kind that most clusters do not serve. If the kind is not served, the stream yields one
/// empty list and then checks for the kind periodically. Failures are logged here.
pub fn events_if_served(
    client: &Client,
    resource: &ApiResource,
    config: watcher::Config,
) -> impl Stream<Item = Result<Event<DynamicObject>, Failure>> {
    let events = Box::pin(events(Api::all_with(client.clone(), resource), config));
    let start = (events, Listing::None, Duration::ZERO);
    futures::stream::unfold(start, move |(mut events, listing, pause)| async move {
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
        let event = events.next().await?;
        let (items, listing, pause) = interpret(client, resource, event, listing).await;
        Some((futures::stream::iter(items), (events, listing, pause)))
    })
    .flatten()
}

/// The last list that [`events_if_served`] has yielded.
#[derive(Clone, Copy, PartialEq)]
enum Listing {
    /// No usable list has been yielded.
    None,
    /// An empty list was yielded because the kind is not served.
    Unserved,
    /// A real list was yielded. A later "not found" error does not produce an empty list, because
    /// that error may come from an API server that is starting.
    Served,
}

/// Handles one event for [`events_if_served`]. Returns the items to yield, the new [`Listing`], and
/// how long to pause before the next event.
async fn interpret(
    client: &Client,
    resource: &ApiResource,
    event: watcher::Result<Event<DynamicObject>>,
    listing: Listing,
) -> (
    Vec<Result<Event<DynamicObject>, Failure>>,
    Listing,
    Duration,
) {
    let error = match event {
        Ok(Event::InitDone) => return (vec![Ok(Event::InitDone)], Listing::Served, Duration::ZERO),
        Ok(event) => return (vec![Ok(event)], listing, Duration::ZERO),
        Err(error) => error,
    };
    if let InitialListFailed(cause) | WatchStartFailed(cause) = &error
        && means_unserved(client, resource, cause).await
    {
        let empty = vec![Ok(Event::Init), Ok(Event::InitDone)];
        return match listing {
            Listing::None => (empty, Listing::Unserved, UNSERVED_PAUSE),
            Listing::Unserved => (Vec::new(), listing, UNSERVED_PAUSE),
            Listing::Served => (Vec::new(), listing, Duration::ZERO),
        };
    }
    let is_list = matches!(error, InitialListFailed(_));
    let verb = if is_list { "list" } else { "watch" };
    let message = format!("cannot {verb} {}: {}", resource.plural, describe(&error));
    warn!("{message}; it will be tried again");
    let is_denied = is_list && is_forbidden(&error);
    let listing = match listing {
        Listing::Unserved if is_denied => Listing::None,
        other => other,
    };
    (
        vec![Err(Failure { message, is_denied })],
        listing,
        Duration::ZERO,
    )
}

/// Runs kube's watcher with a growing delay after each error.
///
/// kube's own backoff would never grow: any event resets that backoff, and the watcher emits `Init`
/// before every attempt to list.
pub fn events<K>(
    api: Api<K>,
    config: watcher::Config,
) -> impl Stream<Item = watcher::Result<Event<K>>>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let start = move || watcher(api.clone(), config.clone()).boxed();
    let state = (start(), start, Retries::new());
    futures::stream::unfold(state, |(mut events, start, mut retries)| async move {
        if let Some(wait) = retries.due.take() {
            tokio::time::sleep(wait).await;
        }
        let event = events.next().await?;
        retries.record(&event);
        if retries.denials >= DENIALS_BEFORE_LIST {
            (events, retries.denials) = (start(), 0);
        }
        Some((event, (events, start, retries)))
    })
}

/// The backoff state of a watcher, which is reset whenever the watcher makes progress.
struct Retries {
    waits: ExponentialBackoff,
    /// The wait before the next attempt.
    due: Option<Duration>,
    /// The number of consecutive 403 errors.
    denials: u32,
}

impl Retries {
    fn new() -> Self {
        Self {
            waits: waits(),
            due: None,
            denials: 0,
        }
    }

    /// Sets the wait after an error, or resets the backoff after a complete list or a change.
    fn record<K>(&mut self, event: &watcher::Result<Event<K>>) {
        match event {
            Ok(Event::Init | Event::InitApply(_)) => {}
            Ok(Event::InitDone | Event::Apply(_) | Event::Delete(_)) => *self = Self::new(),
            Err(error) => {
                let details = status_of(error).and_then(|it| it.details.as_ref());
                let asked = details.map(|it| Duration::from_secs(it.retry_after_seconds.into()));
                self.due = (self.waits.next()).max(asked.min(Some(LONGEST_RETRY_AFTER)));
                self.denials = if is_forbidden(error) {
                    self.denials + 1
                } else {
                    0
                };
            }
        }
    }
}

/// Removes `managedFields` and kubectl's last-applied annotation. The controllers never read them,
/// and they would otherwise take most of the caches' memory.
pub fn strip_metadata<K: Resource>(object: &mut K) {
    let metadata = object.meta_mut();
    metadata.managed_fields = None;
    if let Some(annotations) = &mut metadata.annotations {
        annotations.remove(LAST_APPLIED);
    }
}

/// A change that has just been applied to a cache.
pub enum StoreChange<'a, K> {
    /// One object was created, edited or deleted.
    One(&'a K),
    /// Any object may have changed, for example because the kind was listed again.
    Everything,
}

/// What a cache does with an object that cannot be decoded.
#[derive(Clone, Copy, PartialEq)]
pub enum OnUnreadable {
    /// Keep a stub: the object's metadata with the annotation [`UNREADABLE`].
    Keep,
    /// Treat the object as if it did not exist.
    LeaveOut,
}

/// Caches the objects that `keep` accepts. `keep` may also remove unused fields from an object.
/// Calls `changed` after each change, even if the changed object is not kept.
///
/// An object that cannot be decoded must not stop the watch, so `unreadable` decides what happens
/// to it. Use [`OnUnreadable::Keep`] if treating the object as deleted would make lbsteward remove
/// something.
pub async fn watch_into_store<K>(
    api: Api<DeserializeGuard<K>>,
    config: watcher::Config,
    cache: &mut Writer<K>,
    unreadable: OnUnreadable,
    keep: impl Fn(&mut K) -> bool,
    changed: impl Fn(StoreChange<K>),
) where
    K: Resource + Clone + Default + DeserializeOwned + Debug + Send + 'static,
    K::DynamicType: Eq + Hash + Clone,
{
    let mut events = std::pin::pin!(decoded_events(api, config, unreadable, keep));
    while let Some(event) = events.next().await {
        cache.apply_watcher_event(&event);
        match &event {
            Event::Apply(object) | Event::Delete(object) => changed(StoreChange::One(object)),
            Event::InitDone => changed(StoreChange::Everything),
            Event::Init | Event::InitApply(_) => {}
        }
    }
}

/// Watches a kind, and yields its objects decoded and stripped of unused metadata. An object that
/// `keep` rejects is omitted from lists. An update to such an object is yielded as a deletion, so
/// that a cache drops it. Watch errors are logged, and are not yielded.
pub fn decoded_events<K>(
    api: Api<DeserializeGuard<K>>,
    config: watcher::Config,
    unreadable: OnUnreadable,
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
                let stub = unreadable_stub(invalid.metadata, invalid.error);
                (unreadable == OnUnreadable::Keep, stub)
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

/// Returns the cause of a watch error as text.
pub fn describe(error: &watcher::Error) -> String {
    match error {
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => {
            client::cause(error)
        }
        WatchError(status) => status.message.clone(),
        other => other.to_string(),
    }
}

/// Decodes an object. If that fails, returns a stub: the object's metadata, with the error in the
/// annotation [`UNREADABLE`].
pub fn decode_or_stub<K: Resource + Default + DeserializeOwned>(object: &DynamicObject) -> K {
    serde_json::from_value(serde_json::json!(object))
        .unwrap_or_else(|error| unreadable_stub(object.metadata.clone(), error.to_string()))
}

fn unreadable_stub<K: Resource + Default>(metadata: ObjectMeta, error: String) -> K {
    let mut stub = K::default();
    *stub.meta_mut() = metadata;
    strip_metadata(&mut stub);
    stub.annotations_mut().insert(UNREADABLE.to_owned(), error);
    stub
}

pub fn is_forbidden(error: &watcher::Error) -> bool {
    status_of(error).is_some_and(|status| status.code == 403)
}

fn status_of(error: &watcher::Error) -> Option<&Status> {
    match error {
        InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status))
        | WatchError(status) => Some(status),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn failed_list(status: serde_json::Value) -> watcher::Result<Event<()>> {
        let status = serde_json::from_value(status).unwrap();
        Err(InitialListFailed(kube::Error::Api(status)))
    }

    #[test]
    fn the_wait_grows_until_a_list_completes_and_respects_retry_after() {
        let mut retries = Retries::new();
        for _ in 0..5 {
            retries.record(&Ok(Event::<()>::Init));
            retries.record(&Ok(Event::InitApply(())));
            retries.record(&failed_list(json!({"code": 500})));
        }
        assert!(retries.due >= Some(Duration::from_secs(4)));

        retries.record(&Ok(Event::<()>::InitDone));
        retries.record(&failed_list(json!({"code": 500})));
        assert!(retries.due < Some(Duration::from_secs(1)));

        retries.record(&failed_list(
            json!({"code": 429, "details": {"retryAfterSeconds": 30}}),
        ));
        assert_eq!(retries.due, Some(Duration::from_secs(30)));
    }
}
