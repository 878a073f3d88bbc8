//! Waiting for a condition. This is the only place where the tests sleep.

use std::fmt::Debug;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// It is generous, because other tests and other programs may keep the machine busy.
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
/// A pause is this many times as long as the probe before it. On a busy machine the probes slow
/// down, and would otherwise take the processor from the work that they wait for.
const PAUSE_FOR_A_PROBE: u32 = 25;

/// Polls until `accept` likes what `probe` sees, and returns that.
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

/// Does `step` again and again until `is_done`, however long that takes.
pub(super) fn repeat_until(is_done: impl Fn() -> bool, mut step: impl FnMut()) {
    while !is_done() {
        step();
        std::thread::sleep(SHORTEST_PAUSE);
    }
}

/// Polls until `probe` sees `expected`.
#[track_caller]
pub fn eventually_eq<T: Debug + PartialEq<E>, E: Debug>(probe: impl FnMut() -> T, expected: E) {
    eventually(&format!("{expected:?}"), probe, |seen| *seen == expected);
}
