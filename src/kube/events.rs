//! Events and their log lines. They are sent from a queue, so that no reconcile waits for one.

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

/// Past this backlog, only the log gets an Event.
const BACKLOG: usize = 4096;

/// An Event costs the API server as much as a write that somebody waits for, so it gives way for this long.
const GIVE_WAY: Duration = Duration::from_secs(1);

/// Returns a field selector for the Events in which a controller may report on an object of this kind. A selector
/// cannot ask for one of several reasons, so it leaves out lbsteward's own Events and the most frequent others.
pub fn from_controllers(kind: FrontendKind) -> String {
    let us = client::MANAGER;
    format!("involvedObject.kind={kind},source!={us},reason!=UpdatedLoadBalancer,reason!=Sync")
}

/// kube's own recorder folds Events of one reason together, and would lose which tag each named.
#[derive(Clone)]
pub struct Events(Arc<Mutex<mpsc::Sender<Queued>>>);

/// Much smaller than an Event, since the backlog fills whenever many objects change.
struct Queued {
    about: ObjectId,
    kind: &'static str,
    reason: String,
    message: String,
    at: Timestamp,
    is_once: bool,
}

impl Events {
    /// `is_busy` tells whether reconciles wait for their turn.
    pub fn new(client: Client, is_busy: impl Fn() -> bool) -> (Self, impl Future<Output = ()>) {
        let (sender, receiver) = mpsc::channel::<Queued>(BACKLOG);
        let publishing = receiver.map(Event::from).for_each(move |event| {
            let namespace = event.metadata.namespace.as_deref().unwrap_or("default");
            let api = Api::<Event>::namespaced(client.clone(), namespace);
            let must_give_way = is_busy();
            async move {
                if must_give_way {
                    tokio::time::sleep(GIVE_WAY).await;
                }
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
        (Self(Arc::new(Mutex::new(sender))), publishing)
    }

    pub fn normal(&self, id: &ObjectId, reason: &str, message: String) {
        info!(object = %id, reason, "{message}");
        self.send(Queued::new(id, "Normal", reason, message));
    }

    pub fn warning(&self, id: &ObjectId, reason: &str, message: String) {
        warn!(object = %id, reason, "{message}");
        self.send(Queued::new(id, "Warning", reason, message));
    }

    pub fn transitions(&self, id: &ObjectId, before: &[Condition], after: &[Condition]) {
        for changed in condition::transitions(before, after) {
            let message = sentence(changed);
            if condition::is_trouble(changed) {
                self.warning(id, &changed.reason, message);
            } else {
                self.normal(id, &changed.reason, message);
            }
        }
    }

    /// For an object without a status to remember what was said: the Event's name follows from its
    /// content, so that a restart does not say it again.
    pub fn once(&self, id: &ObjectId, trouble: &Condition) {
        self.send(Queued {
            is_once: true,
            ..Queued::new(id, "Warning", &trouble.reason, sentence(trouble))
        });
    }

    fn send(&self, event: Queued) {
        let refused = self.0.lock().try_send(event).err();
        // The others were logged before they were queued.
        if let Some(event) = refused.map(|it| it.into_inner()).filter(|it| it.is_once) {
            let Queued { about, reason, .. } = &event;
            warn!(object = %about, reason, "{}", event.message);
        }
    }
}

fn sentence(condition: &Condition) -> String {
    format!(
        "{} is {}: {}",
        condition.type_, condition.status, condition.message
    )
}

impl Queued {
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

impl From<Queued> for Event {
    fn from(queued: Queued) -> Self {
        let (about, at) = (queued.about.reference(), queued.at);
        let message = Some(queued.message);
        let object = about.name.as_deref().unwrap_or_default();
        let content = short_hash(&format!("{:?} {message:?}", about.uid));
        Self {
            metadata: ObjectMeta {
                name: queued.is_once.then(|| format!("{object}.{content}")),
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
