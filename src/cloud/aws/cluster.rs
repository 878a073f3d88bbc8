//! Which cluster this is, as AWS's controllers write it on what they build.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use aws_sdk_ec2::types::Filter;
use lbsteward_core::cloud::{Failure, FailureKind};
use tracing::{info, warn};

use super::{client::Aws, described::pairs, identity};

/// A right that is missing stays missing for a while.
const ASK_AGAIN: Duration = Duration::from_mins(10);

impl Aws {
    /// Empty where it cannot be learnt, and any cluster's mark then has to do.
    pub(super) async fn cluster_ids(&self) -> Result<BTreeSet<String>, Failure> {
        let (ids, asked) = &mut *self.cluster.known.lock().await;
        if !ids.is_empty() || asked.is_some_and(|at| at.elapsed() < ASK_AGAIN) {
            return Ok(ids.clone());
        }
        let cause = match self.ids_on_instances().await {
            Ok(found) if found.is_empty() => "no Node's instance has a cluster tag".to_owned(),
            Ok(found) => {
                info!(ids = ?found, "learnt the cluster's ID from its Nodes");
                *ids = found;
                return Ok(ids.clone());
            }
            Err(failure) if failure.kind == FailureKind::Denied => failure.message,
            Err(failure) => return Err(failure),
        };
        if asked.replace(Instant::now()).is_none() {
            warn!(
                "the cluster's ID is unknown ({cause}), so any cluster's mark is accepted; pass --cluster-id"
            );
        }
        Ok(BTreeSet::new())
    }

    async fn ids_on_instances(&self) -> Result<BTreeSet<String>, Failure> {
        if self.cluster.instances.is_empty() {
            return Ok(BTreeSet::new());
        }
        // Unlike a list of ids, a filter is not failed by one that is gone.
        let filter = Filter::builder()
            .name("instance-id")
            .set_values(Some(self.cluster.instances.clone()));
        let request = self.ec2.describe_instances().filters(filter.build()).send();
        let answer = self
            .caller
            .call("ec2:DescribeInstances", "the Nodes' instances", request)
            .await?;
        let instances = answer.reservations().iter().flat_map(|it| it.instances());
        let tags = instances.map(|it| pairs(it.tags().iter().map(|tag| (tag.key(), tag.value()))));
        Ok(tags.flat_map(|tags| identity::clusters(&tags)).collect())
    }
}
