//! Who goes first. Each lane has a schedule and rounds of its own, and gives way to those above it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    time::Instant,
};

use crate::{kube::object_id::ObjectId, state::Lane};

/// A lane gives way for at most this long before each step, so that none starves.
const PATIENCE: Duration = Duration::from_secs(5);

pub const LANES: [Lane; 3] = [Lane::New, Lane::Edit, Lane::Sweep];

#[derive(Default)]
pub struct Lanes {
    schedule: Mutex<Schedule>,
    added: [Notify; 3],
    /// Which of them have work at hand.
    busy: watch::Sender<[bool; 3]>,
    round_ended: Notify,
}

#[derive(Default)]
struct Schedule {
    /// By the time and the ticket. A ticket that its load balancer no longer holds is void.
    due: [BTreeMap<(Instant, u64), Arc<ObjectId>>; 3],
    last_ticket: u64,
    /// For each lane that is in a round, when the first load balancer of that round fell due.
    taken: [Option<Instant>; 3],
}

impl Lanes {
    /// Returns the ticket.
    pub fn add(&self, lane: Lane, due: Instant, id: Arc<ObjectId>) -> u64 {
        let mut schedule = self.schedule.lock();
        schedule.last_ticket += 1;
        let ticket = schedule.last_ticket;
        schedule.due[lane as usize].insert((due, ticket), id);
        self.added[lane as usize].notify_one();
        ticket
    }

    pub fn cancel(&self, lane: Lane, due: Instant, ticket: u64) {
        self.schedule.lock().due[lane as usize].remove(&(due, ticket));
    }

    /// The next that is due by now, with its ticket.
    pub fn take(&self, lane: Lane) -> Option<(u64, Arc<ObjectId>)> {
        let mut schedule = self.schedule.lock();
        let first = schedule.due[lane as usize]
            .first_entry()
            .filter(|it| it.key().0 <= Instant::now())?;
        let ((due, ticket), id) = first.remove_entry();
        schedule.taken[lane as usize].get_or_insert(due);
        Some((ticket, id))
    }

    /// The lane is idle until this returns.
    pub async fn wait_until_due(&self, lane: Lane) {
        self.schedule.lock().taken[lane as usize] = None;
        loop {
            self.round_ended.notify_waiters();
            let next = self.schedule.lock().due[lane as usize]
                .first_key_value()
                .map(|((at, _), _)| *at);
            let is_due = next.is_some_and(|at| at <= Instant::now());
            self.busy.send_if_modified(|busy| {
                std::mem::replace(&mut busy[lane as usize], is_due) != is_due
            });
            let added = self.added[lane as usize].notified();
            match next {
                Some(_) if is_due => return,
                Some(at) => drop(tokio::time::timeout_at(at, added).await),
                None => added.await,
            }
        }
    }

    /// Returns once every load balancer that was due by `moment` has had its round.
    pub async fn wait_until_done(&self, moment: Instant) {
        let is_done = || {
            let schedule = self.schedule.lock();
            let waiting = schedule.due.iter().filter_map(|it| it.keys().next());
            let taken = schedule.taken.iter().flatten();
            waiting
                .map(|(at, _)| at)
                .chain(taken)
                .all(|at| *at > moment)
        };
        loop {
            let round_ended = self.round_ended.notified();
            if is_done() {
                return;
            }
            round_ended.await;
        }
    }

    pub async fn give_way(&self, lane: Lane) {
        let mut busy = self.busy.subscribe();
        let _ = tokio::time::timeout(
            PATIENCE,
            busy.wait_for(|it| !it[..lane as usize].contains(&true)),
        )
        .await;
    }
}
