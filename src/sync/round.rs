//! Runs one round of the cloud sync. A round reads a batch of load balancers, writes the tags that
//! differ from the expected ones, and reads the changed load balancers again to verify the writes.
//! Each round belongs to a lane (a priority queue), and pauses while a more urgent lane has work.

use std::{collections::HashMap, sync::OnceLock};

use futures::StreamExt;
use lbsteward_core::{
    cloud::{CloudResource, Failure, FailureKind, LoadBalancer, Reading, ResourceSharing},
    string_map::{Diff, quoted},
    sync::{Repair, SyncAttempt, SyncOutcome, SyncRequest, Writes},
};
use tokio::{sync::Mutex, time::Instant};

use super::lanes::Lanes;
use super::listener::{SyncEvent, SyncListener};
use crate::state::Lane;
use crate::{cloud::Cloud, kube::object_id::ObjectId};
use lbsteward_core::cloud::Lookup;
use std::sync::Arc;

/// How many load balancers a round writes tags to at the same time.
const CONCURRENT_BALANCERS: usize = 8;

/// Returns how many load balancers a round repairs before it reads their tags back. This is a
/// fraction of the read batch size, because each load balancer needs several write calls.
pub fn write_batch_size(cloud: &dyn Cloud) -> usize {
    cloud.batch_size() / 5
}

type IsCurrent<'a> = &'a (dyn Fn(&ObjectId, &SyncRequest) -> bool + Sync);

/// The state of one round.
pub struct Round<'a> {
    cloud: &'a dyn Cloud,
    listener: &'a dyn SyncListener,
    /// Checks that a request is still the object's latest. If a reconcile replaces a request during
    /// the round, the old request's tags are not written.
    is_current: IsCurrent<'a>,
    /// Set by the first throttled write. After that, the round makes no more writes.
    throttled: OnceLock<Failure>,
    /// The writes that this round has made to resources that several Ingresses share, by resource
    /// ID. All those Ingresses read the resource before the first write, so without this record
    /// each of them would repeat the write.
    joint_writes: Mutex<HashMap<String, Diff>>,
    lanes: &'a Lanes,
    lane: Lane,
}

/// The work on one object's load balancer during a round.
struct SyncJob {
    id: Arc<ObjectId>,
    /// The reconcile's request, and what is remembered from earlier rounds.
    attempt: SyncAttempt,
    /// The writes that this round has made for the object, and those that failed.
    writes: Writes,
}

impl SyncJob {
    /// Updates the cached list of listeners, rules and target groups from a read.
    fn update_cached_parts(&mut self, reading: &Reading) {
        match reading {
            Reading::Found(balancer) => self.attempt.history.parts.clone_from(&balancer.parts),
            Reading::Missing(_) | Reading::NotOwned(_) => self.attempt.history.parts = None,
            Reading::Failed(_) => {}
        }
    }

    /// Whether a tag has to be written. A tag that is forbidden or does not fit counts too, so that
    /// `Round::repair` records it as a failure.
    fn needs_repair(&self, reading: &Reading) -> bool {
        let Reading::Found(balancer) = reading else {
            return false;
        };
        let repairs = self.attempt.repairs(balancer, Instant::now().into_std());
        repairs
            .iter()
            .any(|it| it.diff != Diff::default() || !it.left_out.is_empty())
    }
}

impl<'a> Round<'a> {
    pub fn new(
        cloud: &'a dyn Cloud,
        listener: &'a dyn SyncListener,
        is_current: IsCurrent<'a>,
        (lanes, lane): (&'a Lanes, Lane),
    ) -> Self {
        Self {
            lanes,
            lane,
            cloud,
            listener,
            is_current,
            throttled: OnceLock::new(),
            joint_writes: Mutex::default(),
        }
    }

    /// Processes the `due` load balancers. Calls `record` with each load balancer's outcome as soon
    /// as it is known.
    pub async fn run(
        self,
        due: Vec<(Arc<ObjectId>, SyncAttempt)>,
        record: impl Fn(&Arc<ObjectId>, SyncOutcome),
    ) {
        let jobs: Vec<SyncJob> = due
            .into_iter()
            .map(|(id, attempt)| SyncJob {
                id,
                attempt,
                writes: Writes::default(),
            })
            .collect();
        let readings = self.read(jobs.iter()).await;
        let mut remaining: Vec<_> = jobs.into_iter().zip(readings).collect();
        for (job, reading) in &mut remaining {
            job.update_cached_parts(reading);
        }
        while !remaining.is_empty() {
            let mut to_repair = Vec::new();
            for (job, reading) in std::mem::take(&mut remaining) {
                // Finish the job at once if it has nothing to write, or if its request is outdated.
                // The object's new request cannot be scheduled until this job has finished.
                if !self.is_current(&job) || !job.needs_repair(&reading) {
                    record(
                        &job.id.clone(),
                        self.conclude(job, &reading, &reading).await,
                    );
                } else if to_repair.len() < write_batch_size(self.cloud) {
                    to_repair.push((job, reading));
                } else {
                    remaining.push((job, reading));
                }
            }
            self.repair_and_verify(to_repair, &record).await;
        }
    }

    fn is_current(&self, job: &SyncJob) -> bool {
        (self.is_current)(&job.id, &job.attempt.request)
    }

    /// Writes the tags of the load balancers in `to_repair`, reads back those that were changed,
    /// and records all outcomes.
    async fn repair_and_verify(
        &self,
        to_repair: Vec<(SyncJob, Reading)>,
        record: &impl Fn(&Arc<ObjectId>, SyncOutcome),
    ) {
        let repair = async |(mut job, reading): (SyncJob, Reading)| {
            if let Reading::Found(balancer) = &reading {
                self.repair(&mut job, balancer).await;
            }
            (job, reading)
        };
        let repaired: Vec<_> = futures::stream::iter(to_repair)
            .map(repair)
            .buffer_unordered(CONCURRENT_BALANCERS)
            .collect()
            .await;
        let (untouched, written): (Vec<_>, Vec<_>) = repaired
            .into_iter()
            .partition(|(job, _)| job.writes.made.is_empty());
        for (job, reading) in untouched {
            record(
                &job.id.clone(),
                self.conclude(job, &reading, &reading).await,
            );
        }
        if written.is_empty() {
            return;
        }
        self.lanes.give_way(self.lane).await;
        let read_back = self.read(written.iter().map(|(job, _)| job)).await;
        for ((mut job, before), after) in written.into_iter().zip(read_back) {
            job.update_cached_parts(&after);
            record(&job.id.clone(), self.conclude(job, &before, &after).await);
        }
    }

    async fn read(&self, jobs: impl Iterator<Item = &SyncJob> + Clone) -> Vec<Reading> {
        let lookup = |SyncJob { attempt, .. }: &SyncJob| Lookup {
            reads_settings: attempt.request.reads_settings,
            known_parts: attempt.history.parts.clone(),
            ..attempt.request.expected.lookup.clone()
        };
        let lookups: Vec<Lookup> = jobs.clone().map(lookup).collect();
        if lookups.is_empty() {
            return Vec::new();
        }
        let mut readings = self.cloud.read(&lookups).await;
        jobs.zip(&mut readings)
            .for_each(|(job, reading)| job.attempt.request.respell(reading));
        readings
    }

    /// Builds the job's outcome from the reads before and after its writes. Also reads the targets'
    /// health if the request asks for that.
    async fn conclude(&self, job: SyncJob, before: &Reading, after: &Reading) -> SyncOutcome {
        let mut outcome =
            job.attempt
                .conclude(before, &job.writes, after, Instant::now().into_std());
        if let Reading::Found(balancer) = after
            && outcome.request.reads_health
        {
            let answer = match balancer.unread.first() {
                // The listeners could not be read, so there are no ports whose health could be
                // checked.
                Some(failure) if balancer.backends.is_empty() => Err(failure.clone()),
                _ => self.cloud.healthy_ports(balancer).await,
            };
            outcome.report.health = Some(answer.into());
        }
        outcome
    }

    /// Writes the tag changes to each resource of one load balancer, and records the writes and
    /// failures in `job`. Stops early if the cloud is unreachable.
    async fn repair(&self, job: &mut SyncJob, balancer: &LoadBalancer) {
        for Repair {
            resource,
            diff,
            left_out,
        } in job.attempt.repairs(balancer, Instant::now().into_std())
        {
            job.writes.failures.extend(left_out);
            if diff == Diff::default() || !self.is_current(job) {
                continue;
            }
            self.lanes.give_way(self.lane).await;
            // Check again, because the request may have been replaced during that wait.
            if !self.is_current(job) {
                continue;
            }
            let result = match self.throttled.get() {
                Some(failure) => Err(failure.clone()),
                None => self.write(job, resource.clone(), diff).await,
            };
            let Err(failure) = result else { continue };
            job.writes.failures.push(failure.clone());
            match failure.kind {
                FailureKind::Throttled => drop(self.throttled.set(failure)),
                FailureKind::Unreachable => break,
                _ => {}
            }
        }
    }

    /// Applies a diff to one resource. Removals come first, to make room on a resource that has the
    /// maximum number of tags. A failure that does not stop the remaining writes is recorded in
    /// `job`, and any other failure is returned.
    async fn write(
        &self,
        job: &mut SyncJob,
        mut resource: CloudResource,
        Diff { set, remove }: Diff,
    ) -> Result<(), Failure> {
        match self
            .apply(
                job,
                &mut resource,
                Diff {
                    remove,
                    ..Diff::default()
                },
            )
            .await
        {
            // lbsteward may have permission to add tags but not to remove them. Continue, so that
            // the required tags are still set.
            Err(failure) if matches!(failure.kind, FailureKind::Denied | FailureKind::Refused) => {
                job.writes.failures.push(failure)
            }
            other => other?,
        }
        // One tag that the cloud refuses makes the whole call fail. So split a refused batch in
        // half until that tag is alone. That way the other tags are still written.
        let mut batches = vec![set];
        while let Some(mut set) = batches.pop() {
            let diff = Diff {
                set: set.clone(),
                ..Diff::default()
            };
            let failure = match self.apply(job, &mut resource, diff).await {
                Err(failure) if failure.kind == FailureKind::Refused => failure,
                other => {
                    other?;
                    continue;
                }
            };
            match set.keys().nth(set.len() / 2).cloned() {
                Some(middle) if set.len() > 1 => batches.extend([set.split_off(&middle), set]),
                _ => {
                    let message = format!(
                        "tag {}: {}; check it against your organisation's tag policy",
                        quoted(set.keys()),
                        failure.message
                    );
                    job.writes.failures.push(Failure { message, ..failure });
                }
            }
        }
        Ok(())
    }

    /// Writes a diff. If several Ingresses share the resource, this leaves out the changes that the
    /// round has already made to it. Every tag write goes through this function.
    async fn apply(
        &self,
        job: &mut SyncJob,
        resource: &mut CloudResource,
        diff: Diff,
    ) -> Result<(), Failure> {
        if resource.sharing != ResourceSharing::Joint {
            return self.send(job, resource, diff).await;
        }
        let mut joint_writes = self.joint_writes.lock().await;
        let made = joint_writes.entry(resource.id.clone()).or_default();
        let mut new = diff.clone();
        new.set
            .retain(|key, value| made.set.get(key) != Some(value));
        new.remove.retain(|key| !made.remove.contains(key));
        self.send(job, resource, new.clone()).await?;
        made.set.extend(new.set);
        made.remove.extend(new.remove);
        // Each Ingress records the whole diff as its own write. That way every Ingress reads the
        // tags back, and they all back off together if something else keeps overwriting the tag.
        job.writes.note(resource, &diff);
        Ok(())
    }

    /// Sends one write to the cloud and reports it to the listener. Updates the tags and version in
    /// `resource` to match the cloud.
    async fn send(
        &self,
        job: &mut SyncJob,
        resource: &mut CloudResource,
        diff: Diff,
    ) -> Result<(), Failure> {
        if diff == Diff::default() {
            return Ok(());
        }
        resource.version = self.cloud.apply(resource, &diff).await?;
        job.writes.note(resource, &diff);
        let verified = &job.attempt.history.verified;
        let (restored, new): (Vec<_>, Vec<_>) = diff
            .set
            .keys()
            .cloned()
            .partition(|key| verified.get(key) == diff.set.get(key));
        let notify = |keys: Vec<String>, event: fn(String, Vec<String>) -> SyncEvent| {
            if !keys.is_empty() {
                self.listener
                    .hear(&job.id, event(resource.to_string(), keys));
            }
        };
        notify(diff.remove.iter().cloned().collect(), |resource, keys| {
            SyncEvent::Removed { resource, keys }
        });
        notify(new, |resource, keys| SyncEvent::Written { resource, keys });
        notify(restored, |resource, keys| SyncEvent::Restored {
            resource,
            keys,
        });
        diff.apply(&mut resource.tags);
        Ok(())
    }
}
