//! Discovers the cluster's ID and VPCs from the EC2 instances of its Nodes. The ID is the one that
//! AWS's controllers put in the ownership tags of the resources that they create.

use std::collections::BTreeSet;

use aws_sdk_ec2::types::Instance;
use lbsteward_core::cloud::{Failure, FailureKind};

use super::{
    call::filter,
    client::Aws,
    described::{Vpcs, pairs},
    identity,
};
use crate::cloud::cluster_id::{ClusterIds, provider_ids};

impl Aws {
    /// Returns the IDs from `--cluster-id`, or else those in the tags of the Nodes' instances.
    pub(super) async fn cluster_ids(&self) -> ClusterIds {
        self.cluster.get_or_learn(self.ids_on_instances()).await
    }

    /// Returns the VPCs of the cluster's Nodes. The cluster's ID alone is not always enough to
    /// identify its resources, because a cluster in another VPC of the same account and region can
    /// have the same ID.
    pub(super) async fn vpcs(&self) -> Result<&Vpcs, Failure> {
        let learn = async || {
            let instances = self.node_instances().await?;
            Ok(Vpcs(
                instances.into_iter().filter_map(|it| it.vpc_id).collect(),
            ))
        };
        self.vpcs.get_or_try_init(learn).await
    }

    /// Returns the EC2 instances of a small sample of the Nodes.
    async fn node_instances(&self) -> Result<Vec<Instance>, Failure> {
        let provider_ids = provider_ids(&self.cluster.kubernetes).await?;
        let instances: Vec<String> = provider_ids
            .iter()
            .filter_map(|id| id.strip_prefix("aws://")?.rsplit('/').next())
            .filter(|id| id.starts_with("i-"))
            .map(str::to_owned)
            .collect();
        if instances.is_empty() {
            return Ok(Vec::new());
        }
        let request = self.ec2.describe_instances();
        let request = request.filters(filter("instance-id", &instances)).send();
        let answer = self
            .caller
            .call("ec2:DescribeInstances", "the Nodes' instances", request)
            .await?;
        let instances = answer.reservations().iter().flat_map(|it| it.instances());
        Ok(instances.cloned().collect())
    }

    async fn ids_on_instances(&self) -> ClusterIds {
        let instances = self.node_instances().await?;
        let tags = instances
            .iter()
            .map(|it| pairs(it.tags().iter().map(|tag| (tag.key(), tag.value()))));
        let ids: BTreeSet<String> = tags.flat_map(|tags| identity::clusters(&tags)).collect();
        if ids.is_empty() {
            return Err(
                FailureKind::NotFound.because("no Node is an EC2 instance with a cluster tag")
            );
        }
        Ok(ids)
    }
}
