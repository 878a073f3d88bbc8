//! The main loop of the cloud sync, which reads load balancers and writes their tags. It accepts
//! requests from reconciles, and schedules each load balancer in one of three lanes (priority
//! queues). Each lane processes its due load balancers in batches, called rounds.
//!
//! A slot ([`SyncSlot`]) is the state of one load balancer of one object. While a slot waits in a
//! lane, it holds a ticket, which identifies its entry in that lane.

use std::{sync::Arc, time::Duration};

use lbsteward_core::sync::{ExpectedTags, LastSync, SyncAttempt, SyncOutcome, SyncRequest};
use tokio::time::Instant;

use super::{
    lanes::{LANES, Lanes},
    listener::{SyncEvent, SyncListener},
    round::{Round, write_batch_size},
};
use crate::{
    cloud::Cloud,
    kube::object_id::ObjectId,
    state::{Lane, ObjectStates, SweepSchedule, SyncSlot},
};
use futures::future::join_all;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

/// How long a lane waits before it starts a round, so that requests that arrive close together
/// share their cloud calls.
const GATHER: Duration = Duration::from_millis(50);

/// A Service, Ingress or Gateway counts as new until it is this old. The first read of a new
/// object's load balancer has the highest priority.
const NEW_FOR: SignedDuration = SignedDuration::from_mins(15);

/// Schedules and runs the operator's reads of load balancers and writes of tags.
pub struct CloudSync {
    sweeps: SweepSchedule,
    states: Arc<ObjectStates>,
    listener: Box<dyn SyncListener>,
    lanes: Lanes,
}

impl CloudSync {
    pub fn new(
        interval: Duration,
        states: Arc<ObjectStates>,
        listener: Box<dyn SyncListener>,
    ) -> Self {
        Self {
            sweeps: SweepSchedule {
                epoch: Instant::now(),
                interval,
            },
            states,
            listener,
            lanes: Lanes::default(),
        }
    }

    /// Replaces the object's requests, of which there is one for each load balancer. `created` is
    /// the creation time of the newest Service, Ingress or Gateway that the requests are for.
    pub fn submit(&self, id: &ObjectId, requests: Vec<SyncRequest>, created: Option<Timestamp>) {
        let is_new = created.is_some_and(|it| Timestamp::now().duration_since(it) < NEW_FOR);
        self.states.update_shared(id, |id, state| {
            let mut old = std::mem::replace(&mut state.syncs, Vec::with_capacity(requests.len()));
            for request in requests {
                let Some(index) = old.iter().position(|it| it.is_about(&request.expected)) else {
                    let mut slot = SyncSlot::new(request, is_new, self.sweeps);
                    self.schedule(id, &mut slot);
                    state.syncs.push(slot);
                    continue;
                };
                let mut slot = old.swap_remove(index);
                let (lane, due) = (slot.lane, slot.due);
                slot.renew(request, self.sweeps);
                // Reschedule the slot if its lane or due time has changed. A slot without a ticket
                // is in a running round, and `record` schedules it afterwards. So a slot is never
                // in two rounds at once.
                if let Some(ticket) = slot.ticket.filter(|_| (lane, due) != (slot.lane, slot.due)) {
                    self.lanes.cancel(lane, due, ticket);
                    self.schedule(id, &mut slot);
                }
                state.syncs.push(slot);
            }
        });
    }

    fn schedule(&self, id: &Arc<ObjectId>, slot: &mut SyncSlot) {
        let lookup = &slot.request.expected.lookup;
        let group = lookup.is_in_group().then_some(lookup.address.as_str());
        slot.ticket = Some(self.lanes.add(slot.lane, slot.due, id.clone(), group));
    }

    /// Returns what is known about the load balancer from earlier reads. The result has a report
    /// only if `expected` equals the `ExpectedTags` of the latest request.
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

    /// Runs all lanes. Never returns.
    pub async fn run(&self, cloud: &dyn Cloud) {
        let lanes = join_all(LANES.map(|lane| self.run_lane(lane, cloud)));
        tokio::join!(lanes, self.announce_sweeps());
    }

    /// Notifies the [`SyncListener`] at the end of each sweep (the periodic read of every load
    /// balancer).
    async fn announce_sweeps(&self) {
        loop {
            let start = self.sweeps.next();
            tokio::time::sleep_until(start).await;
            self.lanes.wait_until_done(start).await;
            self.listener.swept();
        }
    }

    async fn run_lane(&self, lane: Lane, cloud: &dyn Cloud) {
        let limit = match lane {
            Lane::Edit => write_batch_size(cloud),
            Lane::New | Lane::Sweep => cloud.batch_size(),
        };
        let is_current = |id: &ObjectId, request: &SyncRequest| self.is_current(id, request);
        loop {
            self.lanes.wait_until_due(lane).await;
            tokio::time::sleep(GATHER).await;
            self.lanes.give_way(lane).await;
            let round = Round::new(cloud, &*self.listener, &is_current, (&self.lanes, lane));
            round
                .run(self.take_due(lane, limit), |id, outcome| {
                    self.record(id, outcome)
                })
                .await;
        }
    }

    /// Removes up to `limit` due load balancers from the lane. Returns a `SyncAttempt` for each
    /// object that uses them. The members of an Ingress group share one load balancer, so there can
    /// be more than `limit` attempts.
    fn take_due(&self, lane: Lane, limit: usize) -> Vec<(Arc<ObjectId>, SyncAttempt)> {
        let attempt = |(ticket, id): (u64, Arc<ObjectId>)| {
            if !self.listener.exists(&id) {
                self.states.forget(&id);
            }
            let attempt = self.states.if_known(&id, |state| {
                let slot = state
                    .syncs
                    .iter_mut()
                    .find(|it| it.ticket == Some(ticket))?;
                slot.ticket = None;
                Some(slot.attempt())
            })?;
            Some((id, attempt))
        };
        std::iter::from_fn(|| self.lanes.take(lane))
            .map(|objects| Vec::from_iter(objects.into_iter().filter_map(&attempt)))
            .filter(|attempts| !attempts.is_empty())
            .take(limit)
            .flatten()
            .collect()
    }

    /// Whether the object still exists, and its latest request asks for the same writes as
    /// `request`.
    fn is_current(&self, id: &ObjectId, request: &SyncRequest) -> bool {
        let is_same = self.with_slot(id, &request.expected, |it| it.request.is_same_work(request));
        is_same == Some(true) && self.listener.exists(id)
    }

    /// Stores the outcome of a round for one load balancer, schedules its next read, and notifies
    /// the [`SyncListener`].
    fn record(&self, id: &Arc<ObjectId>, outcome: SyncOutcome) {
        let expected = outcome.request.expected.clone();
        let events = self.with_slot(id, &expected, |slot| {
            // The request was removed and submitted again during the round. The new slot is already
            // scheduled, so discard this outcome.
            if slot.ticket.is_some() {
                return [None, None];
            }
            let is_verified =
                outcome.report.tags.is_true() && slot.request.is_same_work(&outcome.request);
            let needs_reconcile = slot.record(outcome, self.sweeps);
            self.schedule(id, slot);
            [
                is_verified.then_some(SyncEvent::Verified),
                needs_reconcile.then_some(SyncEvent::Reported),
            ]
        });
        for event in events.into_iter().flatten().flatten() {
            self.listener.hear(id, event);
        }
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
