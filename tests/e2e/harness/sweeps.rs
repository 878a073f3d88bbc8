//! Uses the operator's sweeps as a clock, for tests that show that something does not happen.

use super::{Request, World, eventually};

impl World {
    /// Waits for `count` complete sweeps. Use this before asserting that something did not happen.
    #[track_caller]
    pub fn wait_for_sweeps(&self, count: u32) {
        // The sweep that is in progress does not count.
        let first = self.sweeps_ended() + 1;
        // A newly started operator also counts sweeps before it knows any load balancer. So first
        // wait for a call to the cloud.
        let calls = self.traffic.matching(Request::is_cloud).len();
        self.traffic.wait_for(calls + 1, Request::is_cloud);
        self.wait_for_end_of_sweep(first.max(self.sweeps_ended()) + count);
    }

    /// Waits for one sweep, and asserts that the operator writes nothing during the next two.
    #[track_caller]
    pub fn assert_quiet(&self) {
        self.wait_for_sweeps(1);
        self.traffic.forget();
        self.wait_for_end_of_sweep(self.sweeps_ended() + 2);
        self.traffic.assert_none(Request::is_write);
    }

    #[track_caller]
    fn wait_for_end_of_sweep(&self, number: u32) {
        let what = format!("the end of sweep {number}");
        eventually(&what, || self.sweeps_ended(), |it| *it >= number);
    }

    fn sweeps_ended(&self) -> u32 {
        // A newly started operator may not serve its metrics yet.
        let page = self.operator.metrics_page().unwrap_or_default();
        let mut lines = page.lines();
        let count = lines.find_map(|it| it.strip_prefix("lbsteward_drift_sweeps_total "));
        count.map_or(0, |it| it.parse().expect("a whole number"))
    }
}
