//! Leader election on a Lease. The library takes and renews it; a watch beside it notices a loss or
//! a release at once, where the library would sleep until the Lease expires.

use std::{pin::pin, sync::OnceLock, time::Duration};

use anyhow::bail;
use futures::{Stream, StreamExt};
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    jiff::Timestamp,
};
use kube::{
    Api, Client,
    runtime::watcher::{Config, Event},
};
use kube_lease_manager::{LeaseManager, LeaseManagerBuilder, LeaseManagerError};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::{info, warn};

use super::watch::events;

const RETRY: Duration = Duration::from_secs(1);

/// The library clears an expired Lease without a precondition, so a second standby's late write can
/// undo a win. The winner waits this long for that to show.
const TAKEOVER_GRACE: Duration = Duration::from_millis(500);
const RELEASE_PATIENCE: Duration = Duration::from_secs(3);

pub struct Election {
    client: Client,
    namespace: String,
    name: String,
    identity: String,
    seconds: u64,
    won: OnceLock<LeaseManager>,
}

impl Election {
    pub fn new(client: Client, namespace: String, name: String, duration: Duration) -> Self {
        // A restarted container has the pod's name, and must not take its predecessor's Lease for its own.
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "lbsteward".to_owned());
        let identity = format!(
            "{host}_{:x}_{:x}",
            std::process::id(),
            Timestamp::now().as_microsecond()
        );
        Self {
            client,
            namespace,
            name,
            identity,
            seconds: duration.as_secs(),
            won: OnceLock::new(),
        }
    }

    /// Runs `work` while this replica leads, and fails the moment that it no longer does.
    pub async fn lead(&self, work: impl Future<Output = ()>) -> anyhow::Result<()> {
        let lease = format!("{}/{}", self.namespace, self.name);
        info!(lease, "waiting to lead");
        let manager = loop {
            match self.contend().await {
                Ok(Some(manager)) => break self.won.get_or_init(|| manager),
                Ok(None) => {}
                Err(error) => {
                    warn!(lease, %error, "cannot contend for the Lease");
                    sleep(RETRY).await;
                }
            }
        };
        info!(lease, identity = self.identity, "leading");
        let renew = async {
            while !matches!(manager.changed().await, Ok(false)) {
                sleep(RETRY).await;
            }
        };
        tokio::select! {
            biased;
            () = self.lost() => {}
            () = renew => {}
            () = async { sleep(TAKEOVER_GRACE).await; work.await } => return Ok(()),
        }
        bail!("lost the Lease {lease}, and stopped writing; a restart makes this replica a standby")
    }

    /// Hands over at once. Only for when the work has stopped.
    pub async fn resign(&self) {
        if let Some(manager) = self.won.get()
            && !matches!(
                timeout(RELEASE_PATIENCE, manager.release()).await,
                Ok(Ok(()))
            )
        {
            warn!("the Lease could not be released, and will expire instead");
        }
    }

    /// `None` when the Lease has just been released, and it is worth asking again.
    async fn contend(&self) -> Result<Option<LeaseManager>, LeaseManagerError> {
        let manager = LeaseManagerBuilder::new(self.client.clone(), &self.name)
            .with_namespace(&self.namespace)
            .with_identity(&self.identity)
            .with_duration(self.seconds)
            .with_grace(self.seconds - self.seconds / 4)
            .build()
            .await?;
        let released = async {
            let is_held = |lease: &LeaseSpec| std::future::ready(lease.holder_identity.is_some());
            let held = self
                .states()
                .skip_while(|lease| std::future::ready(lease.holder_identity.is_none()));
            pin!(held.skip_while(is_held)).next().await
        };
        let has_won = tokio::select! {
            has_won = manager.changed() => has_won?,
            _ = released => false,
        };
        Ok(has_won.then_some(manager))
    }

    /// Ends when someone else holds the Lease, or well before anyone may take it as expired.
    async fn lost(&self) {
        let patience = Duration::from_secs(self.seconds) * 3 / 4;
        let (mut deadline, mut states) = (Instant::now() + patience, pin!(self.states()));
        while let Ok(Some(lease)) = timeout_at(deadline, states.next()).await {
            let Some(renewed) = lease
                .renew_time
                .filter(|_| lease.holder_identity.as_ref() == Some(&self.identity))
            else {
                return;
            };
            // This replica's own clock wrote that time.
            let age = Timestamp::now().duration_since(renewed.0).unsigned_abs();
            deadline = Instant::now() + patience.saturating_sub(age);
        }
    }

    fn states(&self) -> impl Stream<Item = LeaseSpec> {
        let api = Api::<Lease>::namespaced(self.client.clone(), &self.namespace);
        let config = Config::default().fields(&format!("metadata.name={}", self.name));
        events(api, config).filter_map(async |event| match event.ok()? {
            Event::Apply(lease) | Event::InitApply(lease) => Some(lease.spec.unwrap_or_default()),
            Event::Delete(_) => Some(LeaseSpec::default()),
            Event::Init | Event::InitDone => None,
        })
    }
}
