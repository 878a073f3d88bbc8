//! Follows the Events in which the load balancers' controllers report their failures and successes.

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

/// How often the failures that are no longer repeated are looked for.
const EXPIRY_INTERVAL: Duration = Duration::from_secs(15);

/// The errors of the objects of one kind.
#[derive(Default)]
pub struct ErrorCache {
    errors: Mutex<ControllerErrors>,
    /// The first list has been taken in, or has failed.
    is_answered: watch::Sender<bool>,
}

impl ErrorCache {
    pub fn get(&self, uid: Option<&str>) -> Option<String> {
        self.errors.lock().get(uid)
    }

    pub async fn wait_until_answered(&self) {
        let _ = self.is_answered.subscribe().wait_for(|it| *it).await;
    }

    /// Calls `changed` for each object whose error begins, changes or ends.
    pub async fn follow(
        &self,
        api: Api<DeserializeGuard<Event>>,
        kind: FrontendKind,
        changed: impl Fn(InvolvedObject),
    ) {
        let config = Config::default().fields(&from_controllers(kind));
        let mut updates = std::pin::pin!(events(api, config));
        let mut ticks = tokio::time::interval(EXPIRY_INTERVAL);
        // A list has no order, so a part of it could show a failure without the success that ended it.
        let mut listed = ControllerErrors::default();
        loop {
            let due = tokio::select! {
                Some(update) = updates.next() => self.take_in(update, &mut listed),
                _ = ticks.tick() => self.errors.lock().expire(Timestamp::now()),
            };
            due.into_iter().for_each(&changed);
        }
    }

    fn take_in(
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
            // The API server deletes every Event after an hour, which says nothing about its object.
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
