//! Detects that another tool keeps undoing one of lbsteward's writes, and makes lbsteward back off
//! instead of fighting it. A key for which that happens is called contested.

use std::time::{Duration, Instant};

/// The number of writes of the same value after which a key counts as contested.
const CONTESTED_AFTER: u32 = 4;

/// The first pause before a contested key is written again, in multiples of
/// `RewriteBackoff::period`. The pause doubles with each further write, at most `MAX_DOUBLINGS`
/// times.
const FIRST_PAUSE: u32 = 8;
const MAX_DOUBLINGS: u32 = 3;

/// The number of periods without a write after which a key's write count can be reset.
const FORGET_AFTER: u32 = 6;

/// How often, and when last, lbsteward has written one value to one key.
#[derive(Debug, Clone)]
struct RewriteHistory {
    key: Box<str>,
    value: Option<String>,
    count: u32,
    last: Instant,
}

/// The recent writes for one object, which decide when each key may be written again.
#[derive(Debug, Clone)]
pub struct RewriteBackoff {
    /// The unit in which pauses are measured. For tags in the cloud, it is the drift interval.
    period: Duration,
    /// Sorted by key. This is a `Vec` because every object has a few entries after an edit, and
    /// even the smallest map would take 800 bytes.
    keys: Vec<RewriteHistory>,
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

    fn rewrites(&self, key: &str, value: Option<&str>) -> Option<&RewriteHistory> {
        let rewrites = &self.keys[self.position(key).ok()?];
        (rewrites.value.as_deref() == value).then_some(rewrites)
    }

    /// Whether this value has been written to this key too often. `value` is `None` for a removal.
    pub fn is_contested(&self, key: &str, value: Option<&str>) -> bool {
        self.rewrites(key, value)
            .is_some_and(|s| s.count >= CONTESTED_AFTER)
    }

    pub fn contested(&self) -> impl Iterator<Item = &str> {
        let keys = self.keys.iter();
        keys.filter(|it| it.count >= CONTESTED_AFTER)
            .map(|it| &*it.key)
    }

    /// Returns false during the pause that follows a write of a contested key and value.
    pub fn may_write(&self, key: &str, value: Option<&str>, now: Instant) -> bool {
        self.rewrites(key, value).is_none_or(|rewrites| {
            rewrites
                .count
                .checked_sub(CONTESTED_AFTER)
                .is_none_or(|retries| {
                    let periods = FIRST_PAUSE << retries.min(MAX_DOUBLINGS);
                    now - rewrites.last >= self.period.saturating_mul(periods)
                })
        })
    }

    /// Counts one write. Writing another value than last time restarts the count.
    pub fn wrote(&mut self, key: &str, value: Option<&str>, now: Instant) {
        let rewrites = RewriteHistory {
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

    /// Forgets the keys that have not been written for `FORGET_AFTER` periods, except those for
    /// which `keep` returns true. `keep` receives a key and whether that key is contested.
    pub fn forget_settled(&mut self, keep: impl Fn(&str, bool) -> bool, now: Instant) {
        let quiet = self.period.saturating_mul(FORGET_AFTER);
        self.keys
            .retain(|it| keep(&it.key, it.count >= CONTESTED_AFTER) || now - it.last < quiet);
        self.keys.shrink_to_fit();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERIOD: Duration = Duration::from_secs(60);

    /// Returns the periods in which lbsteward writes the key, if another tool undoes the write in
    /// each period for which `undone` returns true.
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
    fn the_pauses_grow_while_another_tool_keeps_undoing_the_write() {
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
    fn each_key_has_its_own_count() {
        let (now, mut backoff) = (Instant::now(), RewriteBackoff::new(PERIOD));
        for key in "cabdcacadcab".split_inclusive(|_| true) {
            backoff.wrote(key, None, now);
        }
        assert_eq!(Vec::from_iter(backoff.contested()), ["a", "c"]);
    }

    #[test]
    fn a_new_value_is_not_contested() {
        let (now, mut backoff) = (Instant::now(), RewriteBackoff::new(PERIOD));
        (0..CONTESTED_AFTER).for_each(|_| backoff.wrote("owner", Some("a"), now));
        assert!(backoff.is_contested("owner", Some("a")));
        assert!(backoff.may_write("owner", Some("b"), now));
    }
}
