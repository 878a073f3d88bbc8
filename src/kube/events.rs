//! Records Kubernetes Events and logs them. Events are sent from a queue, so that a reconcile never
//! waits for one to be written.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, channel::mpsc};
use k8s_openapi::{
    api::core::v1::{Event, EventSource},
    apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta, Time},
    jiff::Timestamp,
};
use kube::{Api, Client, api::PostParams};
use lbsteward_core::{api::FrontendKind, condition, hash::short_hash};
use parking_lot::Mutex;
use tracing::{info, warn};

use super::{
    client::{self, cause, within_deadline},
    object_id::ObjectId,
};

/// The capacity of the queue. While the queue is full, further Events are only logged.
const BACKLOG: usize = 4096;

/// How long each Event is delayed while the reconciles have a backlog. An Event costs the API
/// server as much as any other write, and the reconciles' writes are more urgent.
const BUSY_DELAY: Duration = Duration::from_secs(1);

/// Returns a field selector for the Events about objects of this kind that may come from a load
/// balancer controller.
///
/// A field selector cannot match one of several reasons. So this selector works by exclusion: it
/// leaves out lbsteward's own Events and the most frequent irrelevant reasons.
pub fn from_controllers(kind: FrontendKind) -> String {
    let us = client::MANAGER;
    format!("involvedObject.kind={kind},source!={us},reason!=UpdatedLoadBalancer,reason!=Sync")
}

/// A handle that queues Events.
///
/// kube's own recorder is not used because it merges Events that have the same reason, which would
/// lose the tag keys in each message.
#[derive(Clone)]
pub struct Events(Arc<Mutex<mpsc::Sender<QueuedEvent>>>);

/// An Event that waits in the queue. This struct is much smaller than an `Event`, which matters
/// because the queue fills whenever many objects change.
struct QueuedEvent {
    about: ObjectId,
    /// The Event's type: `Normal` or `Warning`.
    kind: &'static str,
    reason: String,
    message: String,
    at: Timestamp,
    /// Whether to skip the Event if an identical one already exists. See [`Events::once`].
    is_once: bool,
}

impl Events {
    /// Returns the handle, and a future that sends the queued Events for as long as it is polled.
    /// `is_busy` returns whether the reconciles have a backlog, which slows the sending down.
    pub fn new(client: Client, is_busy: impl Fn() -> bool) -> (Self, impl Future<Output = ()>) {
        let (sender, receiver) = mpsc::channel::<QueuedEvent>(BACKLOG);
        let sending = receiver.map(Event::from).for_each(move |event| {
            let namespace = event.metadata.namespace.as_deref().unwrap_or("default");
            let api = Api::<Event>::namespaced(client.clone(), namespace);
            let must_delay = is_busy();
            async move {
                if must_delay {
                    tokio::time::sleep(BUSY_DELAY).await;
                }
                // Only an Event from `once` has a fixed name. Skip it if it exists already.
                if let Some(name) = &event.metadata.name
                    && let Ok(Some(_)) = within_deadline(api.get_metadata_opt(name)).await
                {
                    return;
                }
                if let Err(error) =
                    within_deadline(api.create(&PostParams::default(), &event)).await
                {
                    warn!(cause = cause(&error), "an Event could not be recorded");
                }
            }
        });
        (Self(Arc::new(Mutex::new(sender))), sending)
    }

    pub fn normal(&self, id: &ObjectId, reason: &str, message: String) {
        info!(object = %id, reason, "{message}");
        self.send(QueuedEvent::new(id, "Normal", reason, message));
    }

    pub fn warning(&self, id: &ObjectId, reason: &str, message: String) {
        warn!(object = %id, reason, "{message}");
        self.send(QueuedEvent::new(id, "Warning", reason, message));
    }

    /// Records an Event for each condition whose status or reason has changed. A condition that is
    /// not in `before` gets an Event only if it reports a problem.
    pub fn transitions(&self, id: &ObjectId, before: &[Condition], after: &[Condition]) {
        for changed in condition::transitions(before, after) {
            let message = describe(changed);
            if condition::is_trouble(changed) {
                self.warning(id, &changed.reason, message);
            } else {
                self.normal(id, &changed.reason, message);
            }
        }
    }

    /// Records a warning about a condition, unless the same Event already exists.
    ///
    /// This is for objects that have no status in which lbsteward could remember what it has
    /// reported. The Event's name is derived from its content, so the Event is not repeated after a
    /// restart.
    pub fn once(&self, id: &ObjectId, trouble: &Condition) {
        self.send(QueuedEvent {
            is_once: true,
            ..QueuedEvent::new(id, "Warning", &trouble.reason, describe(trouble))
        });
    }

    fn send(&self, event: QueuedEvent) {
        let refused = self.0.lock().try_send(event).err();
        // If the queue is full, the Event is only logged. `normal` and `warning` have logged theirs
        // already, but `once` has not.
        if let Some(event) = refused.map(|it| it.into_inner()).filter(|it| it.is_once) {
            let QueuedEvent { about, reason, .. } = &event;
            warn!(object = %about, reason, "{}", event.message);
        }
    }
}

fn describe(condition: &Condition) -> String {
    format!(
        "{} is {}: {}",
        condition.type_, condition.status, condition.message
    )
}

impl QueuedEvent {
    fn new(id: &ObjectId, kind: &'static str, reason: &str, message: String) -> Self {
        Self {
            about: id.clone(),
            kind,
            reason: reason.to_owned(),
            message: condition::clip(message),
            at: Timestamp::now(),
            is_once: false,
        }
    }
}

impl From<QueuedEvent> for Event {
    fn from(queued: QueuedEvent) -> Self {
        let (about, at) = (queued.about.reference(), queued.at);
        let message = Some(queued.message);
        let object = about.name.as_deref().unwrap_or_default();
        let content_hash = short_hash(&format!("{:?} {message:?}", about.uid));
        Self {
            metadata: ObjectMeta {
                name: queued.is_once.then(|| format!("{object}.{content_hash}")),
                generate_name: Some(format!("{object}-")),
                namespace: about.namespace.clone(),
                ..ObjectMeta::default()
            },
            involved_object: about,
            type_: Some(queued.kind.to_owned()),
            reason: Some(queued.reason),
            message,
            source: Some(EventSource {
                component: Some(client::MANAGER.to_owned()),
                host: None,
            }),
            count: Some(1),
            first_timestamp: Some(Time(at)),
            last_timestamp: Some(Time(at)),
            ..Self::default()
        }
    }
}
