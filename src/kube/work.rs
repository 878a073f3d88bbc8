//! The work queue of objects that need a reconcile. Unlike kube's own queue, it has two priorities:
//! urgent objects are reconciled before normal ones.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

use super::object_id::Name;

/// One in this many reconciles goes to a normal object even while urgent objects wait, so that
/// normal objects do not starve.
const FAIR_SHARE: u32 = 4;

/// The delay until an object's next reconcile, or `None` to reconcile it only when something
/// changes.
pub type RequeueAfter = Option<Duration>;

/// A queue of object names, in which each object waits at most once.
#[derive(Default)]
pub struct WorkQueue {
    /// `None` until the queue is opened, so that a standby replica does not accumulate names.
    state: Mutex<Option<State>>,
    added: Notify,
}

#[derive(Default)]
struct State {
    /// The normal queue at index 0 and the urgent queue at index 1. When a waiting object becomes
    /// urgent, its entry in the normal queue stays behind. So an entry counts only if `waiting` has
    /// the name with the same urgency.
    queues: [VecDeque<Name>; 2],
    /// The waiting objects, each with whether it is urgent.
    waiting: HashMap<Name, bool>,
    /// The objects that are being reconciled. The value is `Some(is_urgent)` if the object was
    /// added again during its reconcile.
    running: HashMap<Name, Option<bool>>,
    /// The delayed reconciles, ordered by time.
    timers: BTreeSet<(Instant, Name)>,
    /// The time of each object's entry in `timers`, which is needed to cancel that entry.
    timer_of: HashMap<Name, Instant>,
    /// The number of reconciles started, modulo [`FAIR_SHARE`].
    turns: u32,
}

impl State {
    fn add(&mut self, name: Name, is_urgent: bool) {
        if let Some(again) = self.running.get_mut(&name) {
            *again = Some(is_urgent).max(*again);
        } else if self.waiting.get(&name) < Some(&is_urgent) {
            // The object is not waiting yet, or it is waiting as normal and has become urgent.
            self.waiting.insert(name.clone(), is_urgent);
            self.queues[usize::from(is_urgent)].push_back(name);
        }
    }

    /// Returns the next object to reconcile, marks it as running, and cancels its timer.
    fn take(&mut self) -> Option<Name> {
        let urgent_first = !(self.turns + 1).is_multiple_of(FAIR_SHARE);
        for is_urgent in [urgent_first, !urgent_first] {
            while let Some(name) = self.queues[usize::from(is_urgent)].pop_front() {
                if self.waiting.get(&name) == Some(&is_urgent) {
                    self.waiting.remove(&name);
                    if let Some(at) = self.timer_of.remove(&name) {
                        self.timers.remove(&(at, name.clone()));
                    }
                    self.running.insert(name.clone(), None);
                    self.turns = (self.turns + 1) % FAIR_SHARE;
                    return Some(name);
                }
            }
        }
        None
    }

    /// Ends an object's reconcile. If the object was added during the reconcile, it is queued at
    /// once. Otherwise a timer is set, if `again` asks for one.
    fn finish(&mut self, name: Name, again: RequeueAfter) {
        if let Some(is_urgent) = self.running.remove(&name).flatten() {
            self.add(name, is_urgent);
        } else if let Some(at) = again.map(|delay| Instant::now() + delay) {
            self.timer_of.insert(name.clone(), at);
            self.timers.insert((at, name));
        }
    }

    /// Removes the timers that have expired, and returns their objects.
    fn take_expired(&mut self) -> Vec<Name> {
        let later = self
            .timers
            .split_off(&(Instant::now() + Duration::from_nanos(1), Name::default()));
        let expired = std::mem::replace(&mut self.timers, later).into_iter();
        expired
            .map(|(_, name)| name)
            .inspect(|name| _ = self.timer_of.remove(name))
            .collect()
    }
}

impl WorkQueue {
    /// Starts accepting objects. Until then, [`Self::add`] does nothing.
    pub fn open(&self) {
        self.state.lock().get_or_insert_default();
    }

    pub fn add(&self, name: Name, is_urgent: bool) {
        if let Some(state) = &mut *self.state.lock() {
            state.add(name, is_urgent);
            self.added.notify_one();
        }
    }

    /// Returns whether more than `count` objects are waiting.
    pub fn is_longer_than(&self, count: usize) -> bool {
        (self.state.lock().as_ref()).is_some_and(|it| it.waiting.len() > count)
    }

    /// Reconciles queued objects forever, at most `concurrency` at a time. One object is never
    /// reconciled twice at once. `is_urgent` gives the priority of an object whose timer has
    /// expired.
    pub async fn run(
        &self,
        concurrency: usize,
        is_urgent: impl Fn(&Name) -> bool,
        reconcile: impl AsyncFn(&Name) -> RequeueAfter,
    ) {
        let mut running = FuturesUnordered::new();
        let one = async |name: Name| (Box::pin(reconcile(&name)).await, name);
        loop {
            for name in self.with(State::take_expired) {
                let is_urgent = is_urgent(&name);
                self.with(|state| state.add(name, is_urgent));
            }
            while running.len() < concurrency
                && let Some(name) = self.with(State::take)
            {
                running.push(one(name));
            }
            let timer = self.with(|state| state.timers.first().map(|(at, _)| *at));
            tokio::select! {
                Some((again, name)) = running.next() => self.with(|state| state.finish(name, again)),
                () = self.added.notified() => {}
                () = tokio::time::sleep_until(timer.unwrap_or_else(Instant::now)), if timer.is_some() => {}
            }
            // Yield to other tasks. A reconcile with nothing to write never awaits, so thousands of
            // them in a row would delay the renewal of the Lease.
            tokio::task::coop::consume_budget().await;
        }
    }

    fn with<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        action(self.state.lock().get_or_insert_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs the queue with one reconcile at a time, each taking a second. Returns the names in
    /// order, each followed by the second at which its reconcile began.
    async fn order(
        queue: &WorkQueue,
        seconds: u64,
        reconcile: impl Fn(&str) -> RequeueAfter,
    ) -> String {
        let (seen, start) = (Mutex::new(Vec::new()), Instant::now());
        let running = queue.run(
            1,
            |_| false,
            async |name: &Name| {
                seen.lock()
                    .push(format!("{}{}", name.name(), start.elapsed().as_secs()));
                let again = reconcile(name.name());
                tokio::time::sleep(Duration::from_secs(1)).await;
                again
            },
        );
        let _ = tokio::time::timeout(Duration::from_secs(seconds), running).await;
        seen.into_inner().join(" ")
    }

    /// Builds a queue with one object for each letter in `names`. A capital letter adds the object
    /// as urgent.
    fn queue(names: &str) -> WorkQueue {
        let queue = WorkQueue::default();
        queue.add(Name::new(None, "before it was opened"), true);
        queue.open();
        for name in names.chars() {
            queue.add(
                Name::new(None, &name.to_lowercase().to_string()),
                name.is_uppercase(),
            );
        }
        queue
    }

    #[tokio::test(start_paused = true)]
    async fn urgent_objects_go_first_and_normal_ones_do_not_starve() {
        assert_eq!(
            order(&queue("abcaUVBWXu"), 20, |_| None).await,
            "u0 v1 b2 a3 w4 x5 c6"
        );
    }

    #[tokio::test(start_paused = true)]
    async fn an_object_runs_again_after_a_change_during_its_reconcile_and_after_its_timer() {
        let (queue, count) = (queue("a"), std::cell::Cell::new(0));
        let seen = order(&queue, 60, |name| {
            if count.replace(count.get() + 1) == 0 {
                queue.add(Name::new(None, name), false);
                queue.add(Name::new(None, name), false);
            }
            (count.get() < 3).then_some(Duration::from_secs(10))
        });
        assert_eq!(seen.await, "a0 a1 a12");
    }
}
