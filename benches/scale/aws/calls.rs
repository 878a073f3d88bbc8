//! A log of every call that the in-memory AWS received, in order. A position in the log is the
//! number of calls before that point, so a range of positions selects the calls of one step.

use std::{
    collections::{BTreeMap, HashSet},
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use tokio::{sync::watch::Sender, time::timeout};

use crate::wait;

/// A shared handle to the call log.
#[derive(Clone, Default)]
pub struct Calls(Sender<Vec<Call>>);

struct Call {
    action: String,
    at: Instant,
    /// The load balancers whose tags this call returned.
    balancers_read: Vec<String>,
}

impl Calls {
    pub(super) fn record(&self, action: &str, balancers_read: &[String]) {
        self.0.send_modify(|calls| {
            calls.push(Call {
                action: action.to_owned(),
                at: Instant::now(),
                balancers_read: balancers_read.to_vec(),
            });
        });
    }

    /// Returns the current position, which is the number of calls so far.
    pub fn now(&self) -> usize {
        self.0.borrow().len()
    }

    /// Returns how many of the calls in `span` are not `Describe` calls.
    pub fn writes(&self, span: Range<usize>) -> usize {
        let is_write = |call: &&Call| !call.action.starts_with("Describe");
        self.0.borrow()[span].iter().filter(is_write).count()
    }

    /// Formats the number of calls of each action in `span`, such as
    /// `(500 AddTags, 25 DescribeTags)`.
    pub fn by_action(&self, span: Range<usize>) -> String {
        let (calls, mut counts) = (self.0.borrow(), BTreeMap::<_, usize>::new());
        for call in &calls[span] {
            *counts.entry(&call.action).or_default() += 1;
        }
        let counts = counts.iter().map(|(action, n)| format!("{n} {action}"));
        format!("({})", Vec::from_iter(counts).join(", "))
    }

    /// Waits until the log reaches `position`.
    pub async fn until(&self, position: usize) -> Result<()> {
        wait::until(self.0.subscribe(), "AWS calls", |it| it.len() >= position).await
    }

    /// Waits until no call has arrived for `silence`, and returns the position.
    pub async fn until_silent(&self, silence: Duration) -> Result<usize> {
        let (mut calls, start) = (self.0.subscribe(), Instant::now());
        while timeout(silence, calls.changed()).await.is_ok() {
            ensure!(start.elapsed() < wait::PATIENCE, "the calls do not end");
        }
        Ok(self.now())
    }

    /// Waits until the tags of `balancers` different load balancers have been read after the
    /// position `since`. Returns the position at which the last of them had been read.
    pub async fn until_read(&self, balancers: usize, since: usize) -> Result<usize> {
        let (mut read, mut position) = (HashSet::new(), since);
        let holds = |calls: &Vec<Call>| {
            while read.len() < balancers
                && let Some(call) = calls.get(position)
            {
                read.extend(call.balancers_read.iter().cloned());
                position += 1;
            }
            read.len() >= balancers
        };
        wait::until(self.0.subscribe(), "a sweep", holds).await?;
        Ok(position)
    }

    /// Returns the calls of `count` consecutive sweeps (periodic re-readings of every load
    /// balancer). `since` is the position at which the operator started. The operator's initial
    /// read of the load balancers is skipped.
    pub async fn sweeps(
        &self,
        count: usize,
        interval: Duration,
        balancers: usize,
        since: usize,
    ) -> Result<Range<usize>> {
        let mut all_read = vec![self.until_read(balancers, since).await?];
        for sweep in 0..=count {
            all_read.push(self.until_read(balancers, all_read[sweep]).await?);
        }
        let calls = self.0.borrow();
        // After the load balancers' tags, a sweep still reads their listeners and other resources.
        // So the next sweep is taken to start after the longest pause between two calls.
        let start_of = |sweep: usize| {
            (all_read[sweep]..all_read[sweep + 1])
                .max_by_key(|&n| calls[n].at - calls[n - 1].at)
                .expect("a reading takes a call")
        };
        let (start, end) = (start_of(0), start_of(count));
        let intervals = (calls[end].at - calls[start].at).div_duration_f64(interval);
        ensure!(
            intervals > count as f64 - 1.0,
            "{count} readings of every load balancer took {intervals:.1} drift intervals, so they are not sweeps"
        );
        Ok(start..end)
    }
}
