//! Limits the rate of lbsteward's calls to a cloud account, and lowers that rate when the cloud
//! throttles a call. lbsteward shares the account's API quota with the cloud controller, so
//! lbsteward must not use up that quota.

use std::{num::NonZeroU32, time::Duration};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tokio::time::Instant;

/// The largest factor by which throttling divides the configured rate.
const MAX_SLOWDOWN: u32 = 16;
/// The slowdown is halved after this long without a throttled call.
const RECOVERY: Duration = Duration::from_secs(10);
/// The upper limit for a pause that the cloud requests with `Retry-After`.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// A rate limiter that slows down after a throttled call, and recovers over time.
#[derive(Debug)]
pub struct AdaptiveRateLimiter {
    limiter: DefaultDirectRateLimiter,
    slowdown: parking_lot::Mutex<Slowdown>,
}

#[derive(Debug)]
struct Slowdown {
    /// The factor by which the rate was divided at the time `since`, the last throttled call.
    factor: u32,
    since: Instant,
    paused_until: Instant,
}

impl Slowdown {
    /// Returns the current factor: the stored one, halved for each `RECOVERY` that has passed.
    fn factor(&self) -> u32 {
        let halvings =
            (self.since.elapsed().as_secs() / RECOVERY.as_secs()).min(MAX_SLOWDOWN.into());
        (self.factor >> halvings).max(1)
    }
}

impl AdaptiveRateLimiter {
    pub fn new(calls_per_second: NonZeroU32) -> Self {
        let now = Instant::now();
        Self {
            limiter: RateLimiter::direct(Quota::per_second(calls_per_second)),
            slowdown: parking_lot::Mutex::new(Slowdown {
                factor: 1,
                since: now,
                paused_until: now,
            }),
        }
    }

    /// Returns the factor by which the configured rate is currently divided.
    pub fn slowdown(&self) -> u32 {
        self.slowdown.lock().factor()
    }

    /// Waits until the next call may be made.
    pub async fn wait_for_turn(&self) {
        let factor = self.slowdown();
        let paused_until = self.slowdown.lock().paused_until;
        if paused_until > Instant::now() {
            tokio::time::sleep_until(paused_until).await;
        }
        // Taking `factor` permits for one call divides the rate by `factor`.
        for _ in 0..factor {
            self.limiter.until_ready().await;
        }
    }

    /// Records a throttled call. Halves the rate of all calls, and pauses them for `retry_after`.
    pub fn throttled(&self, retry_after: Option<Duration>) {
        let (mut slowdown, now) = (self.slowdown.lock(), Instant::now());
        *slowdown = Slowdown {
            factor: (2 * slowdown.factor()).min(MAX_SLOWDOWN),
            since: now,
            paused_until: slowdown
                .paused_until
                .max(now + retry_after.unwrap_or_default().min(LONGEST_PAUSE)),
        };
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU32;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn throttling_lowers_the_rate_and_the_rate_recovers_over_time() {
        let rate_limiter = AdaptiveRateLimiter::new(NonZeroU32::MAX);
        let factor = || rate_limiter.slowdown();
        (0..10).for_each(|_| rate_limiter.throttled(None));
        rate_limiter.throttled(Some(RECOVERY));
        assert_eq!(factor(), MAX_SLOWDOWN);

        let start = Instant::now();
        rate_limiter.wait_for_turn().await;

        assert_eq!((start.elapsed(), factor()), (RECOVERY, MAX_SLOWDOWN / 2));
        tokio::time::advance(100 * RECOVERY).await;
        assert_eq!(factor(), 1);
    }
}
