//! Events and their log lines. They are sent from a queue, so that no reconcile waits for one.

use std::sync::Arc;

use futures::{StreamExt, channel::mpsc};
use k8s_openapi::{
    api::core::v1::{Event, EventSource},
    apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta, Time},
    jiff::Timestamp,
};
use kube::{Api, Client, api::PostParams};
use lbsteward_core::{condition, hash::short_hash};
use parking_lot::Mutex;
use tracing::{info, warn};

use super::{
    client::{self, cause, within_deadline},
    object_id::ObjectId,
};

/// Past this backlog, only the log gets an Event.
const BACKLOG: usize = 4096;

/// kube's own recorder folds Events of one reason together, and would lose which tag each named.
#[derive(Clone)]
pub struct Events(Arc<Mutex<mpsc::Sender<Box<Event>>>>);

impl Events {
    pub fn new(client: Client) -> (Self, impl Future<Output = ()>) {
        let (sender, receiver) = mpsc::channel::<Box<Event>>(BACKLOG);
        let publishing = receiver.for_each(move |event| {
            let namespace = event.metadata.namespace.as_deref().unwrap_or("default");
            let api = Api::<Event>::namespaced(client.clone(), namespace);
            async move {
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
        self.send(event(id, "Normal", reason, message));
    }

    pub fn warning(&self, id: &ObjectId, reason: &str, message: String) {
        warn!(object = %id, reason, "{message}");
        self.send(event(id, "Warning", reason, message));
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
        let mut event = event(id, "Warning", &trouble.reason, sentence(trouble));
        let content = format!("{:?} {:?}", id.extra.uid, event.message);
        event.metadata.name = Some(format!("{}.{}", id.name, short_hash(&content)));
        self.send(event);
    }

    fn send(&self, event: Event) {
        let _ = self.0.lock().try_send(Box::new(event));
    }
}

fn sentence(condition: &Condition) -> String {
    format!(
        "{} is {}: {}",
        condition.type_, condition.status, condition.message
    )
}

fn event(id: &ObjectId, kind: &str, reason: &str, message: String) -> Event {
    let now = Some(Time(Timestamp::now()));
    Event {
        metadata: ObjectMeta {
            generate_name: Some(format!("{}-", id.name)),
            namespace: id.namespace.clone(),
            ..ObjectMeta::default()
        },
        involved_object: id.clone().into(),
        type_: Some(kind.to_owned()),
        reason: Some(reason.to_owned()),
        message: Some(condition::clip(message)),
        source: Some(EventSource {
            component: Some(client::MANAGER.to_owned()),
            host: None,
        }),
        count: Some(1),
        first_timestamp: now.clone(),
        last_timestamp: now,
        ..Event::default()
    }
}
