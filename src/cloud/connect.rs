//! Chooses the cloud of a platform, and connects to it.

use std::{num::NonZeroU32, sync::Arc};

use clap::Args;
use kube::Client;
use lbsteward_core::{api::Infrastructure, platform::Platform};

use super::{
    aws::{Aws, ClusterHints},
    interface::{Cloud, Observer},
};
use crate::cache::provider_ids;

#[derive(Args)]
pub struct CloudFlags {
    /// The most AWS calls to make in a second
    #[arg(
        long,
        env = "LBSTEWARD_AWS_RATE",
        default_value = "10",
        value_name = "CALLS"
    )]
    aws_rate: NonZeroU32,

    /// The cluster's ID in AWS tags; several may be given [default: OpenShift's infrastructure name, or the one on the Nodes' instances]
    #[arg(
        long,
        env = "LBSTEWARD_CLUSTER_ID",
        value_name = "ID",
        value_delimiter = ','
    )]
    cluster_id: Vec<String>,
}

impl CloudFlags {
    /// `None` on a platform whose cloud lbsteward cannot read.
    pub async fn connect(
        &self,
        platform: Platform,
        client: &Client,
        infrastructure: Option<&Infrastructure>,
        observer: Observer,
    ) -> anyhow::Result<Option<Arc<dyn Cloud>>> {
        Ok(match platform {
            Platform::Aws => {
                let region = infrastructure.and_then(Infrastructure::aws_region);
                let hints = self.cluster_hints(client, infrastructure).await;
                Some(Arc::new(
                    Aws::connect(region, hints, self.aws_rate, observer).await?,
                ))
            }
            _ => None,
        })
    }

    async fn cluster_hints(
        &self,
        client: &Client,
        infrastructure: Option<&Infrastructure>,
    ) -> ClusterHints {
        let mut hints = ClusterHints::default();
        hints
            .ids
            .extend(self.cluster_id.iter().filter(|id| !id.is_empty()).cloned());
        if hints.ids.is_empty() {
            hints
                .ids
                .extend(infrastructure.and_then(|it| it.status.infrastructure_name.clone()));
        }
        if hints.ids.is_empty() {
            hints.provider_ids = provider_ids(client).await;
        }
        hints
    }
}
