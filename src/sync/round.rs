//! One round: read a batch of load balancers, write what differs, and read those again.

use std::{collections::BTreeSet, sync::OnceLock, time::Instant};

use futures::future::join_all;
use lbsteward_core::{
    cloud::{Failure, FailureKind, LoadBalancer, Part, Reading},
    string_map::{Diff, Pairs, quoted},
};
use tokio::sync::Semaphore;

use super::{
    attempt::Check,
    delegated,
    finding::{self, lookup, spot},
    queue::Verifier,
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

impl Verifier {
    pub(super) async fn check_all(&self, cloud: &impl Cloud, checks: &mut [Check]) {
        let lookups: Vec<_> = checks
            .iter()
            .map(|check| lookup(&check.job.target))
            .collect();
        let mut readings = cloud.read(&lookups).await;

        let (turns, throttled) = (Semaphore::new(CONCURRENT_BALANCERS), OnceLock::new());
        let repairs = join_all(checks.iter().zip(&readings).map(async |(check, reading)| {
            let _turn = turns.acquire().await;
            match reading {
                Reading::Found(balancer) if check.job.may_write => {
                    self.repair(cloud, check, balancer, &throttled).await
                }
                _ => Repair::default(),
            }
        }))
        .await;

        let written: Vec<usize> = (0..checks.len())
            .filter(|&i| !repairs[i].written.is_empty())
            .collect();
        let again: Vec<_> = written.iter().map(|&i| lookups[i].clone()).collect();
        let before = readings.clone();
        for (i, reading) in written.into_iter().zip(cloud.read(&again).await) {
            readings[i] = reading;
        }

        let now = Instant::now();
        for (((check, before), after), repair) in
            checks.iter_mut().zip(before).zip(readings).zip(repairs)
        {
            if let Reading::Found(balancer) = &before {
                let wrong = finding::wrong_spots(balancer, &check.job.target);
                check
                    .history
                    .contest
                    .forget_settled(|key, _| wrong.contains(key), now);
            }
            check.inspection = finding::inspection(check, &before);
            let mut report = finding::report(check, &after, &repair.failures, &repair.written);
            if let Reading::Found(balancer) = &after
                && check.job.reads_health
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
                check.history.contest.wrote(key, value.as_deref(), now);
            }
            if let Reading::Found(balancer) = &after
                && (report.tags.holds() || report.is_final)
            {
                let wrong = finding::wrong_keys(balancer, &check.job.target);
                check.history.verified = check.job.target.tags.clone();
                check.history.verified.retain(|key, _| !wrong.contains(key));
            }
            check.report = Some(report);
        }
    }

    async fn repair(
        &self,
        cloud: &impl Cloud,
        check: &Check,
        balancer: &LoadBalancer,
        throttled: &OnceLock<Failure>,
    ) -> Repair {
        let mut repair = Repair::default();
        let (contest, now) = (&check.history.contest, Instant::now());
        let wrong = finding::wrong_keys(balancer, &check.job.target);
        let defaults = delegated::default_keys(check, balancer, &wrong);
        for part in &balancer.parts {
            let mut diff = finding::difference(balancer, part, &check.job.target);
            if balancer.tagged_by_controller {
                delegated::restrict(check, &defaults, &mut diff);
            }
            diff.set
                .retain(|key, value| contest.may_write(&spot(part, key), Some(value), now));
            diff.remove
                .retain(|key| contest.may_write(&spot(part, key), None, now));
            repair
                .failures
                .extend(finding::leave_out_overflow(part, &mut diff));
            if diff == Diff::default() || !self.is_current(check) {
                continue;
            }
            let result = match throttled.get() {
                Some(failure) => Err(failure.clone()),
                None => self.write(cloud, check, part, diff, &mut repair).await,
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
        check: &Check,
        part: &Part,
        diff: Diff,
        repair: &mut Repair,
    ) -> Result<(), Failure> {
        if !diff.remove.is_empty() {
            match cloud.remove_tags(part, &diff.remove).await {
                Ok(()) => {
                    let message = format!("removed {} from {part}", quoted(&diff.remove));
                    self.events.normal(&check.subject, "TagsRemoved", message);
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
                Ok(()) => self.note_written(check, part, tags, repair),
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

    fn note_written(&self, check: &Check, part: &Part, tags: Pairs, repair: &mut Repair) {
        let (drifted, new): (Vec<_>, Vec<_>) =
            (tags.keys()).partition(|&key| check.history.verified.get(key) == tags.get(key));
        if !new.is_empty() {
            let message = format!("set {} on {part}", quoted(new));
            self.events.normal(&check.subject, "TagsWritten", message);
        }
        if !drifted.is_empty() {
            self.metrics.drift_repairs.inc_by(drifted.len() as u64);
            let message = format!(
                "restored {} on {part}, where it was changed or removed",
                quoted(drifted)
            );
            self.events
                .warning(&check.subject, "DriftRepaired", message);
        }
        repair.written.extend(
            tags.into_iter()
                .map(|(key, value)| (spot(part, &key), Some(value))),
        );
    }
}
