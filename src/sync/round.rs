//! One round: read a batch of load balancers, write what differs, and read those again.

use std::{collections::BTreeSet, sync::OnceLock, time::Instant};

use futures::future::join_all;
use lbsteward_core::{
    cloud::{CloudResource, Failure, FailureKind, LoadBalancer, Reading},
    string_map::{Diff, StringMap, quoted},
};
use tokio::sync::Semaphore;

use super::{
    attempt::SyncAttempt,
    delegated,
    finding::{self, lookup, spot},
    queue::CloudSync,
};
use crate::cloud::Cloud;

const CONCURRENT_BALANCERS: usize = 8;

/// What came of the writes to one load balancer.
#[derive(Default)]
struct Repair {
    /// Each spot written, with its value; `None` for a removal.
    written: BTreeSet<(String, Option<String>)>,
    failures: Vec<Failure>,
}

impl CloudSync {
    pub(super) async fn run_round(&self, cloud: &impl Cloud, attempts: &mut [SyncAttempt]) {
        let lookups: Vec<_> = attempts
            .iter()
            .map(|attempt| lookup(&attempt.request.expected))
            .collect();
        let mut readings = cloud.read(&lookups).await;

        let (turns, throttled) = (Semaphore::new(CONCURRENT_BALANCERS), OnceLock::new());
        let repairs = join_all(
            attempts
                .iter()
                .zip(&readings)
                .map(async |(attempt, reading)| {
                    let _turn = turns.acquire().await;
                    match reading {
                        Reading::Found(balancer) if attempt.request.may_write => {
                            self.repair(cloud, attempt, balancer, &throttled).await
                        }
                        _ => Repair::default(),
                    }
                }),
        )
        .await;

        let written: Vec<usize> = (0..attempts.len())
            .filter(|&i| !repairs[i].written.is_empty())
            .collect();
        let again: Vec<_> = written.iter().map(|&i| lookups[i].clone()).collect();
        let before = readings.clone();
        for (i, reading) in written.into_iter().zip(cloud.read(&again).await) {
            readings[i] = reading;
        }

        let now = Instant::now();
        for (((attempt, before), after), repair) in
            attempts.iter_mut().zip(before).zip(readings).zip(repairs)
        {
            if let Reading::Found(balancer) = &before {
                let wrong = finding::wrong_spots(balancer, &attempt.request.expected);
                attempt
                    .history
                    .backoff
                    .forget_settled(|key, _| wrong.contains(key), now);
            }
            attempt.inspection = finding::inspection(attempt, &before);
            let mut report = finding::report(attempt, &after, &repair.failures, &repair.written);
            if let Reading::Found(balancer) = &after
                && attempt.request.reads_health
            {
                // Without its listeners, no port is known.
                let answer = match balancer
                    .unread
                    .first()
                    .filter(|_| balancer.backends.is_empty())
                {
                    Some(failure) => Err(failure.clone()),
                    None => cloud.healthy_ports(balancer).await,
                };
                report.health = Some(finding::health(answer));
            }
            for (key, value) in &repair.written {
                attempt.history.backoff.wrote(key, value.as_deref(), now);
            }
            if let Reading::Found(balancer) = &after
                && (report.tags.is_true() || report.is_final)
            {
                let wrong = finding::wrong_keys(balancer, &attempt.request.expected);
                attempt.history.verified = attempt.request.expected.tags.clone();
                attempt
                    .history
                    .verified
                    .retain(|key, _| !wrong.contains(key));
            }
            attempt.report = Some(report);
        }
    }

    async fn repair(
        &self,
        cloud: &impl Cloud,
        attempt: &SyncAttempt,
        balancer: &LoadBalancer,
        throttled: &OnceLock<Failure>,
    ) -> Repair {
        let mut repair = Repair::default();
        let (backoff, now) = (&attempt.history.backoff, Instant::now());
        let wrong = finding::wrong_keys(balancer, &attempt.request.expected);
        let defaults = delegated::default_keys(attempt, balancer, &wrong);
        for part in &balancer.parts {
            let mut diff = finding::difference(balancer, part, &attempt.request.expected);
            if balancer.tagged_by_controller {
                delegated::restrict(attempt, &defaults, &mut diff);
            }
            diff.set
                .retain(|key, value| backoff.may_write(&spot(part, key), Some(value), now));
            diff.remove
                .retain(|key| backoff.may_write(&spot(part, key), None, now));
            repair
                .failures
                .extend(finding::leave_out_overflow(part, &mut diff));
            if diff == Diff::default() || !self.is_current(attempt) {
                continue;
            }
            let result = match throttled.get() {
                Some(failure) => Err(failure.clone()),
                None => self.write(cloud, attempt, part, diff, &mut repair).await,
            };
            let Err(failure) = result else { continue };
            repair.failures.push(failure.clone());
            match failure.kind {
                FailureKind::Throttled => drop(throttled.set(failure)),
                FailureKind::Unreachable => break,
                _ => {}
            }
        }
        repair
    }

    /// Every tag write goes through here. Removals come first, to make room on a full resource.
    async fn write(
        &self,
        cloud: &impl Cloud,
        attempt: &SyncAttempt,
        part: &CloudResource,
        diff: Diff,
        repair: &mut Repair,
    ) -> Result<(), Failure> {
        if !diff.remove.is_empty() {
            match cloud.remove_tags(part, &diff.remove).await {
                Ok(()) => {
                    let message = format!("removed {} from {part}", quoted(&diff.remove));
                    self.events.normal(&attempt.id, "TagsRemoved", message);
                    repair
                        .written
                        .extend(diff.remove.into_iter().map(|key| (spot(part, &key), None)));
                }
                // A role that may add but not remove should still get the required tags on.
                Err(failure)
                    if matches!(failure.kind, FailureKind::Denied | FailureKind::Refused) =>
                {
                    repair.failures.push(failure)
                }
                Err(failure) => return Err(failure),
            }
        }
        // One tag that the cloud refuses fails a whole call, so that is halved until the tag stands alone.
        let mut batches = Vec::from_iter((!diff.set.is_empty()).then_some(diff.set));
        while let Some(mut tags) = batches.pop() {
            match cloud.set_tags(part, &tags).await {
                Ok(()) => self.note_written(attempt, part, tags, repair),
                Err(failure) if failure.kind != FailureKind::Refused => return Err(failure),
                Err(_)
                    if let Some(middle) = tags
                        .keys()
                        .nth(tags.len() / 2)
                        .filter(|_| tags.len() > 1)
                        .cloned() =>
                {
                    let second = tags.split_off(&middle);
                    batches.extend([second, tags]);
                }
                Err(failure) => {
                    let message = format!(
                        "tag {}: {}; check it against your organisation's tag policy",
                        quoted(tags.keys()),
                        failure.message
                    );
                    repair.failures.push(Failure { message, ..failure });
                }
            }
        }
        Ok(())
    }

    fn note_written(
        &self,
        attempt: &SyncAttempt,
        part: &CloudResource,
        tags: StringMap,
        repair: &mut Repair,
    ) {
        let (drifted, new): (Vec<_>, Vec<_>) =
            (tags.keys()).partition(|&key| attempt.history.verified.get(key) == tags.get(key));
        if !new.is_empty() {
            let message = format!("set {} on {part}", quoted(new));
            self.events.normal(&attempt.id, "TagsWritten", message);
        }
        if !drifted.is_empty() {
            self.metrics.drift_repairs.inc_by(drifted.len() as u64);
            let message = format!(
                "restored {} on {part}, where it was changed or removed",
                quoted(drifted)
            );
            self.events.warning(&attempt.id, "DriftRepaired", message);
        }
        repair.written.extend(
            tags.into_iter()
                .map(|(key, value)| (spot(part, &key), Some(value))),
        );
    }
}
