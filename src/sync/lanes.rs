//! Decides the order in which load balancers are read from the cloud. There are three queues,
//! called lanes: for new load balancers, for edits and retries, and for the periodic check for
//! drift. Each lane processes its due load balancers in batches, called rounds, and pauses while a
//! more urgent lane has work.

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

/// The longest time that a lane waits for more urgent lanes, each time that it calls `give_way`.
/// The limit keeps a lane from starving.
const LONGEST_GIVE_WAY: Duration = Duration::from_secs(5);

/// All lanes, with the most urgent first.
pub const LANES: [Lane; 3] = [Lane::New, Lane::Edit, Lane::Sweep];

/// The schedules of the three lanes. Each array is indexed by `Lane`.
#[derive(Default)]
pub struct Lanes {
    schedule: Mutex<Schedule>,
    /// Notified when an entry is added to the lane.
    added: [Notify; 3],
    /// Whether each lane has work that is due or in progress.
    busy: watch::Sender<[bool; 3]>,
    /// Wakes `wait_until_done`, so that it checks the schedules again.
    round_ended: Notify,
}

#[derive(Default)]
struct Schedule {
    /// Each lane's entries, ordered by due time and then by ticket. A ticket is a unique number for
    /// an entry. An entry is ignored if its load balancer's `SyncSlot` no longer holds that ticket.
    due: [BTreeMap<(Instant, u64), Entry>; 3],
    /// The positions in `due` of the members of each Ingress group, by the address of the group's
    /// load balancer. `cancel` leaves an entry's position in this list, and `take` skips such
    /// positions.
    groups: HashMap<Box<str>, Vec<(Lane, Instant, u64)>>,
    last_ticket: u64,
    /// For each lane that is running a round, the earliest due time among that round's entries.
    taken: [Option<Instant>; 3],
}

struct Entry {
    id: Arc<ObjectId>,
    /// The entry's key in `Schedule::groups`, if the object is in an Ingress group.
    group: Option<Box<str>>,
}

impl Lanes {
    /// Schedules an object, and returns the new entry's ticket. If the object is in an Ingress
    /// group, `group` is the address of the group's load balancer.
    pub fn add(&self, lane: Lane, due: Instant, id: Arc<ObjectId>, group: Option<&str>) -> u64 {
        let mut schedule = self.schedule.lock();
        schedule.last_ticket += 1;
        let ticket = schedule.last_ticket;
        let group = group.map(Box::from);
        if let Some(group) = group.clone() {
            let positions = schedule.groups.entry(group).or_default();
            positions.push((lane, due, ticket));
        }
        schedule.due[lane as usize].insert((due, ticket), Entry { id, group });
        self.added[lane as usize].notify_one();
        ticket
    }

    pub fn cancel(&self, lane: Lane, due: Instant, ticket: u64) {
        self.schedule.lock().due[lane as usize].remove(&(due, ticket));
    }

    /// Removes the lane's next due load balancer, and returns its objects with their tickets.
    /// Returns `None` if nothing is due. One read serves all members of an Ingress group, so those
    /// members are all returned together, whatever their own lanes and due times are.
    pub fn take(&self, lane: Lane) -> Option<Vec<(u64, Arc<ObjectId>)>> {
        let mut schedule = self.schedule.lock();
        let first = schedule.due[lane as usize]
            .first_entry()
            .filter(|it| it.key().0 <= Instant::now())?;
        let ((due, ticket), group) = (*first.key(), first.get().group.clone());
        let positions = group.and_then(|it| schedule.groups.remove(&it));
        let take = |(its_lane, due, ticket): (Lane, Instant, u64)| {
            let entry = schedule.due[its_lane as usize].remove(&(due, ticket))?;
            let earliest = schedule.taken[lane as usize].get_or_insert(due);
            *earliest = due.min(*earliest);
            Some((ticket, entry.id))
        };
        let positions = positions.unwrap_or_else(|| vec![(lane, due, ticket)]);
        Some(positions.into_iter().filter_map(take).collect())
    }

    /// Ends the lane's current round, and waits until one of its entries is due. The lane counts as
    /// idle while it waits.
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

    /// Waits until every load balancer that was due by `moment` has been processed.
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

    /// Waits until all more urgent lanes are idle, but for no longer than `LONGEST_GIVE_WAY`.
    pub async fn give_way(&self, lane: Lane) {
        let mut busy = self.busy.subscribe();
        let _ = tokio::time::timeout(
            LONGEST_GIVE_WAY,
            busy.wait_for(|it| !it[..lane as usize].contains(&true)),
        )
        .await;
    }
}
