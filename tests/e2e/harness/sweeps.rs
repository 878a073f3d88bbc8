//! The operator's drift sweeps as a clock, for tests which show that something does not happen.

use super::{Request, World, eventually};

impl World {
    /// Gives the operator `count` whole drift sweeps in which to do what it should not.
    #[track_caller]
    pub fn wait_for_sweeps(&self, count: u32) {
        // The sweep that is under way is not a whole one.
        let first = self.sweeps_ended() + 1;
        // Sweeps also pass while an operator that has just started knows of no load balancer.
        let calls = self.traffic.matching(Request::is_cloud).len();
        self.traffic.wait_for(calls + 1, Request::is_cloud);
        self.wait_for_end_of_sweep(first.max(self.sweeps_ended()) + count);
    }

    /// Lets one sweep pass, and asserts that the next two bring no write.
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
        // An operator that has just started does not listen yet.
        let page = self.operator.metrics_page().unwrap_or_default();
        let mut lines = page.lines();
        let count = lines.find_map(|it| it.strip_prefix("lbsteward_drift_sweeps_total "));
        count.map_or(0, |it| it.parse().expect("a whole number"))
    }
}
