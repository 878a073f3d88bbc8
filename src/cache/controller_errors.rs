//! Watches the Events in which load balancer controllers report failures and successes, and
//! remembers the current error of each Service, Ingress and Gateway.

use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::{api::core::v1::Event, jiff::Timestamp};
use kube::{
    Api,
    core::DeserializeGuard,
    runtime::watcher::{self, Config},
};
use lbsteward_core::{
    api::FrontendKind,
    sync::{ControllerErrors, InvolvedObject},
};
use parking_lot::Mutex;
use tokio::sync::watch;
use tracing::warn;

use crate::kube::{
    events::from_controllers,
    watch::{describe, events},
};

/// How often to drop the errors that their controller has stopped repeating.
const EXPIRY_INTERVAL: Duration = Duration::from_secs(15);

/// The current controller errors for the objects of one kind.
#[derive(Default)]
pub struct ErrorCache {
    errors: Mutex<ControllerErrors>,
    /// Whether the watcher's first LIST of Events has completed or failed.
    is_answered: watch::Sender<bool>,
}

impl ErrorCache {
    /// Returns the current error message of the object with this UID, if there is one.
    pub fn get(&self, uid: Option<&str>) -> Option<String> {
        self.errors.lock().get(uid)
    }

    pub async fn wait_until_answered(&self) {
        let _ = self.is_answered.subscribe().wait_for(|it| *it).await;
    }

    /// Watches the Events about objects of this `kind` forever. Calls `changed` for each object
    /// whose error begins, changes or ends.
    pub async fn follow(
        &self,
        api: Api<DeserializeGuard<Event>>,
        kind: FrontendKind,
        changed: impl Fn(InvolvedObject),
    ) {
        let config = Config::default().fields(&from_controllers(kind));
        let mut updates = std::pin::pin!(events(api, config));
        let mut ticks = tokio::time::interval(EXPIRY_INTERVAL);
        // The watcher begins with a LIST of all Events, and delivers them one by one. They are
        // collected in `listed`, and merged into `self.errors` only when the LIST is complete. A
        // LIST is not ordered by time, so a part of it could show a failure without the later
        // success that ended that failure.
        let mut listed = ControllerErrors::default();
        loop {
            let due = tokio::select! {
                Some(update) = updates.next() => self.apply_update(update, &mut listed),
                _ = ticks.tick() => self.errors.lock().expire(Timestamp::now()),
            };
            due.into_iter().for_each(&changed);
        }
    }

    /// Applies one watch event, and returns the objects whose error changed. `listed` collects the
    /// Events of a LIST that is still in progress.
    fn apply_update(
        &self,
        update: watcher::Result<watcher::Event<DeserializeGuard<Event>>>,
        listed: &mut ControllerErrors,
    ) -> Vec<InvolvedObject> {
        let (now, mut due) = (Timestamp::now(), Vec::new());
        match update {
            Ok(watcher::Event::InitApply(DeserializeGuard(Ok(event)))) => {
                listed.hear(&event, now);
            }
            Ok(watcher::Event::InitDone) => {
                due = self.errors.lock().merge(std::mem::take(listed), now);
                self.is_answered.send_replace(true);
            }
            Ok(watcher::Event::Apply(DeserializeGuard(Ok(event)))) => {
                due.extend(self.errors.lock().hear(&event, now));
            }
            // Ignore the start of a LIST, Events that cannot be parsed, and deletions. The API
            // server deletes every Event after an hour, whatever the state of the object.
            Ok(_) => {}
            Err(error) => {
                let cause = describe(&error);
                warn!(cause, "a watch of Events failed and will be restarted");
                self.is_answered.send_replace(true);
            }
        }
        due
    }
}
