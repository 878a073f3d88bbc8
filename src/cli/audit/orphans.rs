//! Searches the cloud account for orphans, for `lbsteward audit --all`. An orphan is a load
//! balancer, target group or security group that was created for this cluster, but that no object
//! in the cluster uses any more.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use anyhow::{Context, anyhow};
use indicatif::ProgressBar;
use k8s_openapi::jiff::Timestamp;
use lbsteward_core::audit::{ClusterClaims, Orphans};

use crate::cli::{
    live::{LiveCluster, load_balancer_services},
    output::{self, counted},
};

/// The number of resources between two progress lines. These lines replace the progress bar when
/// stderr is not a terminal.
const LINE_EVERY: usize = 200;

/// Returns the cluster's orphans. Resources younger than `min_age` are counted but not listed.
pub async fn find(live: &LiveCluster<'_>, min_age: Duration) -> anyhow::Result<Orphans> {
    let platform = live.snapshot.cluster.platform;
    let cloud = live
        .cloud()
        .await?
        .with_context(|| format!("lbsteward does not use the cloud API on platform {platform}"))?;
    let (bar, printed) = (ProgressBar::no_length(), AtomicUsize::new(0));
    let progress = |done: usize, total: usize| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
        if bar.is_hidden()
            && printed.fetch_max(done / LINE_EVERY, Ordering::Relaxed) < done / LINE_EVERY
        {
            output::complain(&format!("reading the account's tags: {done} of {total}"));
        }
    };
    let resources = cloud.survey(&progress).await;
    bar.finish_and_clear();
    let resources = resources.map_err(|failure| anyhow!(failure.message))?;
    let namespace = live.snapshot.only_namespace.as_deref();
    let services = load_balancer_services(&live.client, namespace, platform).await?;
    let claims = ClusterClaims::new(&services, &live.catalog(services.iter()).await?);
    Ok(claims.orphans(&resources, namespace, min_age, Timestamp::now()))
}

/// Returns notes about unused resources that are not listed as orphans, because they are too young
/// or their age is unknown.
pub fn caveats(orphans: &Orphans) -> Vec<String> {
    let young = (orphans.too_young > 0).then(|| {
        format!(
            "not listed because they are younger than --orphan-age: {}",
            counted(
                orphans.too_young,
                "unused load balancer",
                "unused load balancers"
            )
        )
    });
    let ageless = (orphans.of_unknown_age > 0).then(|| {
        format!(
            "not listed because AWS reports no age for them and their Kubernetes objects still exist: {}; --orphan-age 0s lists them",
            counted(
                orphans.of_unknown_age,
                "unused target group or security group",
                "unused target groups or security groups"
            )
        )
    });
    young.into_iter().chain(ageless).collect()
}
