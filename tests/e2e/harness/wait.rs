//! Waiting for a condition. This is the only place where the tests sleep.

use std::fmt::Debug;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// How long to wait for a condition. The default is generous, because other tests and other
/// programs may keep the machine busy.
static PATIENCE: LazyLock<Duration> = LazyLock::new(|| {
    let seconds = std::env::var("LBSTEWARD_TEST_PATIENCE").unwrap_or("150".into());
    Duration::from_secs(
        seconds
            .parse()
            .expect("LBSTEWARD_TEST_PATIENCE is in seconds"),
    )
});
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(400);
/// The pause after a probe, as a multiple of the probe's duration. Probes take longer on a busy
/// machine, and would otherwise take CPU time from the work that they are waiting for.
const PAUSE_FOR_A_PROBE: u32 = 25;

/// Calls `probe` until `accept` returns true for its result, and returns that result. Panics on a
/// timeout.
#[track_caller]
pub fn eventually<T: Debug>(
    what: &str,
    mut probe: impl FnMut() -> T,
    accept: impl Fn(&T) -> bool,
) -> T {
    let deadline = Instant::now() + *PATIENCE;
    loop {
        let began = Instant::now();
        let seen = probe();
        if accept(&seen) {
            return seen;
        }
        assert!(
            Instant::now() < deadline,
            "gave up waiting for {what}; last saw {seen:#?}"
        );
        let pause = began.elapsed() * PAUSE_FOR_A_PROBE;
        std::thread::sleep(pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    }
}

/// Repeats `step` until `is_done` returns true, with no timeout.
pub(super) fn repeat_until(is_done: impl Fn() -> bool, mut step: impl FnMut()) {
    while !is_done() {
        step();
        std::thread::sleep(SHORTEST_PAUSE);
    }
}

/// Calls `probe` until it returns `expected`. Panics on a timeout.
#[track_caller]
pub fn eventually_eq<T: Debug + PartialEq<E>, E: Debug>(probe: impl FnMut() -> T, expected: E) {
    eventually(&format!("{expected:?}"), probe, |seen| *seen == expected);
}
