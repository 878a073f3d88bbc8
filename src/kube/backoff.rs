//! Exponential backoff for everything that is retried, such as watches, reconciles and polls.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

/// Returns an endless sequence of delays that grow from `first` to `longest`. Jitter then makes
/// each delay up to twice as long, so a delay can exceed `longest`.
pub fn backoff(first: Duration, longest: Duration) -> ExponentialBackoff {
    ExponentialBuilder::new()
        .with_min_delay(first)
        .with_max_delay(longest)
        .with_jitter()
        .without_max_times()
        .build()
}
