//! Takes requests, and gives each round the load balancers that are due.

use std::{sync::Arc, time::Duration};

use lbsteward_core::sync::{Conclusion, ExpectedTags, SyncAttempt, SyncRequest};
use tokio::{sync::Notify, time::Instant};

use super::{
    listener::{SyncEvent, SyncListener},
    round::Round,
};
use crate::{
    cloud::Cloud,
    kube::object_id::ObjectId,
    state::{LastSync, ObjectStates, Sweeps, SyncSlot},
};

/// Requests that arrive this close together share their calls.
const GATHER: Duration = Duration::from_millis(50);

pub struct CloudSync {
    sweeps: Sweeps,
    states: Arc<ObjectStates>,
    listener: Box<dyn SyncListener>,
    submitted: Notify,
}

impl CloudSync {
    pub fn new(
        interval: Duration,
        states: Arc<ObjectStates>,
        listener: Box<dyn SyncListener>,
    ) -> Self {
        Self {
            sweeps: Sweeps {
                epoch: Instant::now(),
                interval,
            },
            states,
            listener,
            submitted: Notify::new(),
        }
    }

    /// Replaces the object's requests.
    pub fn submit(&self, id: &ObjectId, requests: Vec<SyncRequest>) {
        self.states.update(id, |state| {
            let mut old = std::mem::take(&mut state.syncs);
            for request in requests {
                let slot = match old.iter().position(|it| it.is_about(&request.expected)) {
                    Some(index) => {
                        let mut slot = old.swap_remove(index);
                        slot.renew(request);
                        slot
                    }
                    None => SyncSlot::new(request, self.sweeps),
                };
                if slot.due <= Instant::now() {
                    self.submitted.notify_one();
                }
                state.syncs.push(slot);
            }
        });
    }

    pub fn last_sync(&self, id: &ObjectId, expected: &ExpectedTags) -> LastSync {
        let last = self.with_slot(id, expected, |slot| {
            let mut last = slot.last_sync.clone();
            if slot.request.expected != *expected {
                last.report = None;
            }
            last
        });
        last.unwrap_or_default()
    }

    pub async fn run(&self, cloud: &dyn Cloud) {
        loop {
            let mut next = self.sweeps.next();
            self.states.for_each(|_, state| {
                next = state.syncs.iter().map(|it| it.due).fold(next, Instant::min)
            });
            let _ = tokio::time::timeout_at(next, self.submitted.notified()).await;
            tokio::time::sleep(GATHER).await;
            let is_current = |id: &ObjectId, request: &SyncRequest| self.is_current(id, request);
            let round = Round::new(cloud, &*self.listener, &is_current);
            for (id, conclusion) in round.run(self.take_due(cloud.batch_size())).await {
                self.record(&id, conclusion);
            }
        }
    }

    /// Those that have no report yet come first.
    fn take_due(&self, most: usize) -> Vec<(ObjectId, SyncAttempt)> {
        self.states.forget_unless(|id| self.listener.exists(id));
        let (now, mut due) = (Instant::now(), Vec::new());
        self.states.for_each(|id, state| {
            let slots = state.syncs.iter().filter(|it| it.due <= now);
            due.extend(slots.map(|it| {
                (
                    (it.last_sync.report.is_some(), it.due),
                    id.clone(),
                    it.uid().to_owned(),
                )
            }));
        });
        due.sort_by_key(|(rank, ..)| *rank);
        let attempt = |(_, id, uid): (_, ObjectId, String)| {
            let attempt = self.states.if_known(&id, |state| {
                Some(state.syncs.iter().find(|it| it.uid() == uid)?.attempt())
            })?;
            Some((id, attempt))
        };
        due.into_iter().take(most).filter_map(attempt).collect()
    }

    fn is_current(&self, id: &ObjectId, request: &SyncRequest) -> bool {
        let is_same = self.with_slot(id, &request.expected, |it| it.request.is_same_work(request));
        is_same == Some(true) && self.listener.exists(id)
    }

    fn record(&self, id: &ObjectId, conclusion: Conclusion) {
        let expected = conclusion.request.expected.clone();
        self.with_slot(id, &expected, |slot| {
            if conclusion.report.tags.is_true() && slot.request.is_same_work(&conclusion.request) {
                self.listener.hear(id, SyncEvent::Verified);
            }
            if slot.record(conclusion, self.sweeps) {
                self.listener.hear(id, SyncEvent::Reported);
            }
        });
    }

    fn with_slot<T>(
        &self,
        id: &ObjectId,
        expected: &ExpectedTags,
        action: impl FnOnce(&mut SyncSlot) -> T,
    ) -> Option<T> {
        self.states.if_known(id, |state| {
            state
                .syncs
                .iter_mut()
                .find(|it| it.is_about(expected))
                .map(action)
        })
    }
}
