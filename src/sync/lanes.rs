//! Who goes first. Each lane has a schedule and rounds of its own, and gives way to those above it.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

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
    due: [BTreeMap<(Instant, u64), Entry>; 3],
    /// Where in `due` the members of each group are, by the address of their load balancer. Cancelled places stay
    /// until the group is next taken.
    groups: HashMap<Box<str>, Vec<(Lane, Instant, u64)>>,
    last_ticket: u64,
    /// For each lane that is in a round, when the first load balancer of that round fell due.
    taken: [Option<Instant>; 3],
}

struct Entry {
    id: Arc<ObjectId>,
    group: Option<Box<str>>,
}

impl Lanes {
    /// Returns the ticket. `group` is the address of a load balancer that the object may share with others.
    pub fn add(&self, lane: Lane, due: Instant, id: Arc<ObjectId>, group: Option<&str>) -> u64 {
        let mut schedule = self.schedule.lock();
        schedule.last_ticket += 1;
        let ticket = schedule.last_ticket;
        let group = group.map(Box::from);
        if let Some(group) = group.clone() {
            let places = schedule.groups.entry(group).or_default();
            places.push((lane, due, ticket));
        }
        schedule.due[lane as usize].insert((due, ticket), Entry { id, group });
        self.added[lane as usize].notify_one();
        ticket
    }

    pub fn cancel(&self, lane: Lane, due: Instant, ticket: u64) {
        self.schedule.lock().due[lane as usize].remove(&(due, ticket));
    }

    /// Takes the next load balancer that is due by now, and returns its objects with their tickets. One reading serves
    /// all members of a group, so they come together, whenever and in whichever lane the others are due.
    pub fn take(&self, lane: Lane) -> Option<Vec<(u64, Arc<ObjectId>)>> {
        let mut schedule = self.schedule.lock();
        let first = schedule.due[lane as usize]
            .first_entry()
            .filter(|it| it.key().0 <= Instant::now())?;
        let ((due, ticket), group) = (*first.key(), first.get().group.clone());
        let places = group.and_then(|it| schedule.groups.remove(&it));
        let take = |(its_lane, due, ticket): (Lane, Instant, u64)| {
            let entry = schedule.due[its_lane as usize].remove(&(due, ticket))?;
            let earliest = schedule.taken[lane as usize].get_or_insert(due);
            *earliest = due.min(*earliest);
            Some((ticket, entry.id))
        };
        let places = places.unwrap_or_else(|| vec![(lane, due, ticket)]);
        Some(places.into_iter().filter_map(take).collect())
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
