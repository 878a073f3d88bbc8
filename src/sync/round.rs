//! One round: read a batch of load balancers, write what differs, and read those again.

use std::{collections::HashMap, sync::OnceLock};

use futures::StreamExt;
use lbsteward_core::{
    cloud::{CloudResource, Failure, FailureKind, LoadBalancer, Reading, Sharing},
    string_map::{Diff, quoted},
    sync::{Conclusion, Repair, SyncAttempt, SyncRequest, Writes},
};
use tokio::{sync::Mutex, time::Instant};

use super::lanes::Lanes;
use super::listener::{SyncEvent, SyncListener};
use crate::state::Lane;
use crate::{cloud::Cloud, kube::object_id::ObjectId};
use lbsteward_core::cloud::Lookup;
use std::sync::Arc;

const CONCURRENT_BALANCERS: usize = 8;

/// A load balancer takes several writes, so only a part of a batch is written to at a time.
pub fn write_batch_size(cloud: &dyn Cloud) -> usize {
    cloud.batch_size() / 5
}

type IsCurrent<'a> = &'a (dyn Fn(&ObjectId, &SyncRequest) -> bool + Sync);

pub struct Round<'a> {
    cloud: &'a dyn Cloud,
    listener: &'a dyn SyncListener,
    /// A request that a reconcile has replaced meanwhile is no longer written.
    is_current: IsCurrent<'a>,
    /// Once the cloud throttles, the round writes no more.
    throttled: OnceLock<Failure>,
    /// What this round has written to each resource that several frontends have, by its id. All of them read it before
    /// the first write, so each would repeat that write.
    joint_writes: Mutex<HashMap<String, Diff>>,
    lanes: &'a Lanes,
    lane: Lane,
}

/// One object's load balancer on its way through the round.
struct Pass {
    id: Arc<ObjectId>,
    attempt: SyncAttempt,
    writes: Writes,
}

impl Pass {
    fn remember(&mut self, reading: &Reading) {
        match reading {
            Reading::Found(balancer) => self.attempt.history.parts.clone_from(&balancer.parts),
            Reading::Missing(_) | Reading::NotOwned(_) => self.attempt.history.parts = None,
            Reading::Failed(_) => {}
        }
    }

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

    /// `record` gets each conclusion as soon as there is one.
    pub async fn run(
        self,
        due: Vec<(Arc<ObjectId>, SyncAttempt)>,
        record: impl Fn(&Arc<ObjectId>, Conclusion),
    ) {
        let passes: Vec<Pass> = due
            .into_iter()
            .map(|(id, attempt)| Pass {
                id,
                attempt,
                writes: Writes::default(),
            })
            .collect();
        let readings = self.read(passes.iter()).await;
        let mut open: Vec<_> = passes.into_iter().zip(readings).collect();
        for (pass, reading) in &mut open {
            pass.remember(reading);
        }
        while !open.is_empty() {
            let mut wrong = Vec::new();
            for (pass, reading) in std::mem::take(&mut open) {
                // One that was edited meanwhile is let go, since its edit waits for that.
                if !self.is_current(&pass) || !pass.needs_repair(&reading) {
                    record(
                        &pass.id.clone(),
                        self.conclude(pass, &reading, &reading).await,
                    );
                } else if wrong.len() < write_batch_size(self.cloud) {
                    wrong.push((pass, reading));
                } else {
                    open.push((pass, reading));
                }
            }
            self.put_right(wrong, &record).await;
        }
    }

    fn is_current(&self, pass: &Pass) -> bool {
        (self.is_current)(&pass.id, &pass.attempt.request)
    }

    async fn put_right(
        &self,
        wrong: Vec<(Pass, Reading)>,
        record: &impl Fn(&Arc<ObjectId>, Conclusion),
    ) {
        let repair = async |(mut pass, reading): (Pass, Reading)| {
            if let Reading::Found(balancer) = &reading {
                self.repair(&mut pass, balancer).await;
            }
            (pass, reading)
        };
        let repaired: Vec<_> = futures::stream::iter(wrong)
            .map(repair)
            .buffer_unordered(CONCURRENT_BALANCERS)
            .collect()
            .await;
        let (untouched, written): (Vec<_>, Vec<_>) = repaired
            .into_iter()
            .partition(|(pass, _)| pass.writes.made.is_empty());
        for (pass, reading) in untouched {
            record(
                &pass.id.clone(),
                self.conclude(pass, &reading, &reading).await,
            );
        }
        if written.is_empty() {
            return;
        }
        self.lanes.give_way(self.lane).await;
        let again = self.read(written.iter().map(|(pass, _)| pass)).await;
        for ((mut pass, before), after) in written.into_iter().zip(again) {
            pass.remember(&after);
            record(&pass.id.clone(), self.conclude(pass, &before, &after).await);
        }
    }

    async fn read(&self, passes: impl Iterator<Item = &Pass> + Clone) -> Vec<Reading> {
        let lookup = |Pass { attempt, .. }: &Pass| Lookup {
            reads_settings: attempt.request.reads_settings,
            known_parts: attempt.history.parts.clone(),
            ..attempt.request.expected.lookup.clone()
        };
        let lookups: Vec<Lookup> = passes.clone().map(lookup).collect();
        if lookups.is_empty() {
            return Vec::new();
        }
        let mut readings = self.cloud.read(&lookups).await;
        passes
            .zip(&mut readings)
            .for_each(|(pass, reading)| pass.attempt.request.respell(reading));
        readings
    }

    async fn conclude(&self, pass: Pass, before: &Reading, after: &Reading) -> Conclusion {
        let mut conclusion =
            pass.attempt
                .conclude(before, &pass.writes, after, Instant::now().into_std());
        if let Reading::Found(balancer) = after
            && conclusion.request.reads_health
        {
            let answer = match balancer.unread.first() {
                // Without its listeners, no port is known.
                Some(failure) if balancer.backends.is_empty() => Err(failure.clone()),
                _ => self.cloud.healthy_ports(balancer).await,
            };
            conclusion.report.health = Some(answer.into());
        }
        conclusion
    }

    async fn repair(&self, pass: &mut Pass, balancer: &LoadBalancer) {
        for Repair {
            resource,
            diff,
            left_out,
        } in pass.attempt.repairs(balancer, Instant::now().into_std())
        {
            pass.writes.failures.extend(left_out);
            if diff == Diff::default() || !self.is_current(pass) {
                continue;
            }
            self.lanes.give_way(self.lane).await;
            if !self.is_current(pass) {
                continue;
            }
            let result = match self.throttled.get() {
                Some(failure) => Err(failure.clone()),
                None => self.write(pass, resource.clone(), diff).await,
            };
            let Err(failure) = result else { continue };
            pass.writes.failures.push(failure.clone());
            match failure.kind {
                FailureKind::Throttled => drop(self.throttled.set(failure)),
                FailureKind::Unreachable => break,
                _ => {}
            }
        }
    }

    /// Removals come first, to make room on a full resource.
    async fn write(
        &self,
        pass: &mut Pass,
        mut resource: CloudResource,
        Diff { set, remove }: Diff,
    ) -> Result<(), Failure> {
        match self
            .apply(
                pass,
                &mut resource,
                Diff {
                    remove,
                    ..Diff::default()
                },
            )
            .await
        {
            // A role that may add but not remove should still get the required tags on.
            Err(failure) if matches!(failure.kind, FailureKind::Denied | FailureKind::Refused) => {
                pass.writes.failures.push(failure)
            }
            other => other?,
        }
        // One tag that the cloud refuses fails a whole call, so that is halved until the tag stands alone.
        let mut batches = vec![set];
        while let Some(mut set) = batches.pop() {
            let diff = Diff {
                set: set.clone(),
                ..Diff::default()
            };
            let failure = match self.apply(pass, &mut resource, diff).await {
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
                    pass.writes.failures.push(Failure { message, ..failure });
                }
            }
        }
        Ok(())
    }

    /// Every tag write goes through here.
    async fn apply(
        &self,
        pass: &mut Pass,
        resource: &mut CloudResource,
        diff: Diff,
    ) -> Result<(), Failure> {
        if resource.sharing != Sharing::Joint {
            return self.send(pass, resource, diff).await;
        }
        let mut joint_writes = self.joint_writes.lock().await;
        let made = joint_writes.entry(resource.id.clone()).or_default();
        let mut new = diff.clone();
        new.set
            .retain(|key, value| made.set.get(key) != Some(value));
        new.remove.retain(|key| !made.remove.contains(key));
        self.send(pass, resource, new.clone()).await?;
        made.set.extend(new.set);
        made.remove.extend(new.remove);
        // Each frontend counts the write as its own, so that all read it back and all back off from a rival together.
        pass.writes.note(resource, &diff);
        Ok(())
    }

    /// Leaves `resource` as the cloud now has it.
    async fn send(
        &self,
        pass: &mut Pass,
        resource: &mut CloudResource,
        diff: Diff,
    ) -> Result<(), Failure> {
        if diff == Diff::default() {
            return Ok(());
        }
        resource.version = self.cloud.apply(resource, &diff).await?;
        pass.writes.note(resource, &diff);
        let verified = &pass.attempt.history.verified;
        let (restored, new): (Vec<_>, Vec<_>) = diff
            .set
            .keys()
            .cloned()
            .partition(|key| verified.get(key) == diff.set.get(key));
        let tell = |keys: Vec<String>, event: fn(String, Vec<String>) -> SyncEvent| {
            if !keys.is_empty() {
                self.listener
                    .hear(&pass.id, event(resource.to_string(), keys));
            }
        };
        tell(diff.remove.iter().cloned().collect(), |resource, keys| {
            SyncEvent::Removed { resource, keys }
        });
        tell(new, |resource, keys| SyncEvent::Written { resource, keys });
        tell(restored, |resource, keys| SyncEvent::Restored {
            resource,
            keys,
        });
        diff.apply(&mut resource.tags);
        Ok(())
    }
}
