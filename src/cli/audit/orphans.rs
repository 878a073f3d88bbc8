//! Looks for what the cluster has left behind in the cloud.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use anyhow::{Context, anyhow};
use indicatif::ProgressBar;
use k8s_openapi::jiff::Timestamp;
use lbsteward_core::audit::{Claims, Orphans};

use crate::cli::{
    live::{Live, load_balancer_services},
    output::{self, counted},
};

/// Off a terminal, progress is a line for this many resources.
const LINE_EVERY: usize = 200;

pub async fn find(live: &Live<'_>, min_age: Duration) -> anyhow::Result<Orphans> {
    let platform = live.snapshot.cluster.platform;
    let cloud = live
        .cloud()
        .await?
        .with_context(|| format!("the cloud of platform {platform} is not read"))?;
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
    let marked = cloud.survey(&progress).await;
    bar.finish_and_clear();
    let marked = marked.map_err(|failure| anyhow!(failure.message))?;
    let namespace = live.snapshot.only_namespace.as_deref();
    let services = load_balancer_services(&live.client, namespace, platform).await?;
    let claims = Claims::new(&services, &live.catalog(services.iter()).await?);
    Ok(claims.orphans(&marked, namespace, min_age, Timestamp::now()))
}

/// What was found and is not named.
pub fn caveats(orphans: &Orphans) -> Vec<String> {
    let young = (orphans.too_young > 0).then(|| {
        format!(
            "not named, as younger than --orphan-age: {}",
            counted(
                orphans.too_young,
                "unused load balancer",
                "unused load balancers"
            )
        )
    });
    let ageless = (orphans.of_unknown_age > 0).then(|| {
        format!(
            "not named, as AWS gives no age and their objects still exist: {}; --orphan-age 0s names them",
            counted(
                orphans.of_unknown_age,
                "unused target group or security group",
                "unused target groups or security groups"
            )
        )
    });
    young.into_iter().chain(ageless).collect()
}
