//! Notices another writer who keeps undoing a write, so that lbsteward backs off instead of fighting.

use std::time::{Duration, Instant};

/// Writes of one value to one key before it counts as contested.
const PATIENCE: u32 = 4;

/// The first pause lasts this many periods, and each further one twice the last.
const FIRST_PAUSE: u32 = 8;
const MAX_DOUBLINGS: u32 = 3;

/// A key that stays right for this many periods starts afresh.
const FORGET_AFTER: u32 = 6;

#[derive(Debug, Clone)]
struct Rewrites {
    key: Box<str>,
    value: Option<String>,
    count: u32,
    last: Instant,
}

#[derive(Debug, Clone)]
pub struct RewriteBackoff {
    period: Duration,
    /// Sorted by key. Every object has a few after an edit, and the smallest map would take 800 bytes.
    keys: Vec<Rewrites>,
}

impl RewriteBackoff {
    pub fn new(period: Duration) -> Self {
        Self {
            period,
            keys: Vec::new(),
        }
    }

    fn position(&self, key: &str) -> Result<usize, usize> {
        self.keys.binary_search_by_key(&key, |it| &it.key)
    }

    fn rewrites(&self, key: &str, value: Option<&str>) -> Option<&Rewrites> {
        let rewrites = &self.keys[self.position(key).ok()?];
        (rewrites.value.as_deref() == value).then_some(rewrites)
    }

    /// `value` is `None` for a removal.
    pub fn is_contested(&self, key: &str, value: Option<&str>) -> bool {
        self.rewrites(key, value)
            .is_some_and(|s| s.count >= PATIENCE)
    }

    pub fn contested(&self) -> impl Iterator<Item = &str> {
        let keys = self.keys.iter();
        keys.filter(|it| it.count >= PATIENCE).map(|it| &*it.key)
    }

    pub fn may_write(&self, key: &str, value: Option<&str>, now: Instant) -> bool {
        self.rewrites(key, value).is_none_or(|rewrites| {
            rewrites.count.checked_sub(PATIENCE).is_none_or(|retries| {
                let periods = FIRST_PAUSE << retries.min(MAX_DOUBLINGS);
                now - rewrites.last >= self.period.saturating_mul(periods)
            })
        })
    }

    pub fn wrote(&mut self, key: &str, value: Option<&str>, now: Instant) {
        let rewrites = Rewrites {
            key: key.into(),
            value: value.map(str::to_owned),
            count: self.rewrites(key, value).map_or(0, |s| s.count) + 1,
            last: now,
        };
        match self.position(key) {
            Ok(index) => self.keys[index] = rewrites,
            Err(index) => {
                self.keys.reserve_exact(1);
                self.keys.insert(index, rewrites);
            }
        }
    }

    /// `is_open` gets a key and whether it is contested, and says whether it is still being rewritten.
    pub fn forget_settled(&mut self, is_open: impl Fn(&str, bool) -> bool, now: Instant) {
        let quiet = self.period.saturating_mul(FORGET_AFTER);
        self.keys
            .retain(|it| is_open(&it.key, it.count >= PATIENCE) || now - it.last < quiet);
        self.keys.shrink_to_fit();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERIOD: Duration = Duration::from_secs(60);

    /// The periods in which a write happens, when a rival undoes it whenever `undone` says so.
    fn writes(periods: u32, undone: impl Fn(u32) -> bool) -> Vec<u32> {
        let (start, mut backoff, mut wrong) = (Instant::now(), RewriteBackoff::new(PERIOD), false);
        (0..periods)
            .filter(|&period| {
                let now = start + PERIOD * period;
                wrong |= undone(period);
                backoff.forget_settled(|_, _| wrong, now);
                let write = wrong && backoff.may_write("owner", Some("devops"), now);
                if write {
                    backoff.wrote("owner", Some("devops"), now);
                    wrong = false;
                }
                write
            })
            .collect()
    }

    #[test]
    fn a_persistent_rival_gets_ever_longer_pauses() {
        assert_eq!(writes(200, |_| true), [0, 1, 2, 3, 11, 27, 59, 123, 187]);
    }

    #[test]
    fn occasional_drift_is_always_repaired_at_once() {
        assert_eq!(
            writes(60, |period| period % 10 == 0),
            [0, 10, 20, 30, 40, 50]
        );
    }

    #[test]
    fn keys_are_counted_apart_in_whatever_order_they_come() {
        let (now, mut backoff) = (Instant::now(), RewriteBackoff::new(PERIOD));
        for key in "cabdcacadcab".split_inclusive(|_| true) {
            backoff.wrote(key, None, now);
        }
        assert_eq!(Vec::from_iter(backoff.contested()), ["a", "c"]);
    }

    #[test]
    fn a_new_value_starts_afresh() {
        let (now, mut backoff) = (Instant::now(), RewriteBackoff::new(PERIOD));
        (0..PATIENCE).for_each(|_| backoff.wrote("owner", Some("a"), now));
        assert!(backoff.is_contested("owner", Some("a")));
        assert!(backoff.may_write("owner", Some("b"), now));
    }
}
