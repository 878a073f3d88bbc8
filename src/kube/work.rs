//! The objects that are due for a reconcile. Unlike kube's own queue it has an order: the urgent go first.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

use super::object_id::Name;

/// Of this many turns, one goes to the others while urgent objects wait.
const FAIR_SHARE: u32 = 4;

/// What a reconcile leaves to do: to look again after this long, or only on a change.
pub type Again = Option<Duration>;

#[derive(Default)]
pub struct WorkQueue {
    /// `None` until it is run, so that a standby replica hoards nothing.
    state: Mutex<Option<State>>,
    added: Notify,
}

#[derive(Default)]
struct State {
    /// The others, and the urgent. A name counts only where `waiting` has it.
    lines: [VecDeque<Name>; 2],
    /// Whether each is urgent.
    waiting: HashMap<Name, bool>,
    /// The same for those that fell due again while they run.
    running: HashMap<Name, Option<bool>>,
    timers: BTreeSet<(Instant, Name)>,
    timer_of: HashMap<Name, Instant>,
    turns: u32,
}

impl State {
    fn add(&mut self, name: Name, is_urgent: bool) {
        if let Some(again) = self.running.get_mut(&name) {
            *again = Some(is_urgent).max(*again);
        } else if self.waiting.get(&name) < Some(&is_urgent) {
            self.waiting.insert(name.clone(), is_urgent);
            self.lines[usize::from(is_urgent)].push_back(name);
        }
    }

    fn take(&mut self) -> Option<Name> {
        let urgent_first = !(self.turns + 1).is_multiple_of(FAIR_SHARE);
        for is_urgent in [urgent_first, !urgent_first] {
            while let Some(name) = self.lines[usize::from(is_urgent)].pop_front() {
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

    fn finish(&mut self, name: Name, again: Again) {
        if let Some(is_urgent) = self.running.remove(&name).flatten() {
            self.add(name, is_urgent);
        } else if let Some(at) = again.map(|delay| Instant::now() + delay) {
            self.timer_of.insert(name.clone(), at);
            self.timers.insert((at, name));
        }
    }

    /// Returns those whose time has come.
    fn ring(&mut self) -> Vec<Name> {
        let later = self
            .timers
            .split_off(&(Instant::now() + Duration::from_nanos(1), Name::default()));
        let rung = std::mem::replace(&mut self.timers, later).into_iter();
        rung.map(|(_, name)| name)
            .inspect(|name| _ = self.timer_of.remove(name))
            .collect()
    }
}

impl WorkQueue {
    /// Begins to take requests.
    pub fn open(&self) {
        self.state.lock().get_or_insert_default();
    }

    pub fn add(&self, name: Name, is_urgent: bool) {
        if let Some(state) = &mut *self.state.lock() {
            state.add(name, is_urgent);
            self.added.notify_one();
        }
    }

    /// Whether more than `count` objects wait for their turn.
    pub fn is_longer_than(&self, count: usize) -> bool {
        (self.state.lock().as_ref()).is_some_and(|it| it.waiting.len() > count)
    }

    /// Reconciles at most `concurrency` objects at a time, and none twice at once. `is_urgent` is for those
    /// that come again by a timer.
    pub async fn run(
        &self,
        concurrency: usize,
        is_urgent: impl Fn(&Name) -> bool,
        reconcile: impl AsyncFn(&Name) -> Again,
    ) {
        let mut running = FuturesUnordered::new();
        let one = async |name: Name| (Box::pin(reconcile(&name)).await, name);
        loop {
            for name in self.with(State::ring) {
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
            // A reconcile with nothing to write never waits, and thousands of them would hold up the Lease.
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

    /// Runs one at a time, a second each, and gives each name with the second at which it began.
    async fn order(queue: &WorkQueue, seconds: u64, reconcile: impl Fn(&str) -> Again) -> String {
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
    async fn the_urgent_go_first_and_the_others_do_not_starve() {
        assert_eq!(
            order(&queue("abcaUVBWXu"), 20, |_| None).await,
            "u0 v1 b2 a3 w4 x5 c6"
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_change_during_a_reconcile_brings_one_more_and_a_timer_another() {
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
