//! Leader election on a Lease, by client-go's rules. Every write is conditional on the version that it
//! was decided from, and no replica's clock is compared with another's. kube has no election, and
//! kube-lease-manager clears an expired Lease unconditionally, which can give two leaders.

use std::{future::poll_fn, pin::pin, task::Poll, time::Duration};

use anyhow::bail;
use futures::{Stream, StreamExt};
use k8s_openapi::{
    api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp,
};
use kube::{
    Api, Client,
    runtime::watcher::{Config, Event},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use tracing::{info, warn};

use super::{
    client::cause,
    watch::{self, events},
    writer::{guarded, is_race, patch_params, post_params},
};

const RETRY: Duration = Duration::from_millis(500);
const RELEASE_PATIENCE: Duration = Duration::from_secs(3);

pub struct Election {
    api: Api<Lease>,
    name: String,
    /// With its namespace, for messages.
    title: String,
    identity: String,
    duration: Duration,
}

fn holder(lease: &Lease) -> Option<&str> {
    lease
        .spec
        .as_ref()?
        .holder_identity
        .as_deref()
        .filter(|it| !it.is_empty())
}

fn is_not_found(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 404)
}

impl Election {
    pub fn new(client: Client, namespace: String, name: String, duration: Duration) -> Self {
        // A restarted container has the pod's name, and must not take its predecessor's Lease for its own.
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "lbsteward".to_owned());
        Self {
            api: Api::namespaced(client, &namespace),
            title: format!("{namespace}/{name}"),
            name,
            identity: format!(
                "{host}_{:x}_{:x}",
                std::process::id(),
                Timestamp::now().as_microsecond()
            ),
            duration: Duration::from_secs(duration.as_secs()),
        }
    }

    /// Runs `work` while this replica leads, and fails the moment that it no longer does.
    pub async fn lead(&self, work: impl Future<Output = ()>) -> anyhow::Result<()> {
        let lease = &self.title;
        info!(lease, "waiting to lead");
        let deadline = Mutex::new(self.acquire().await + self.term());
        info!(lease, identity = self.identity, "leading");
        let mut work = pin!(work);
        // A process that was frozen may wake for a socket before its timers have fired.
        let in_term = poll_fn(|context| match Instant::now() < *deadline.lock() {
            true => work.as_mut().poll(context).map(|()| true),
            false => Poll::Ready(false),
        });
        tokio::select! {
            biased;
            () = self.displaced() => {}
            () = self.renew(&deadline) => {}
            is_done = in_term => if is_done { return Ok(()) },
        }
        bail!("lost the Lease {lease}, and stopped writing; a restart makes this replica a standby")
    }

    /// Hands over at once. Only for when the work has stopped.
    pub async fn resign(&self) {
        let release = self.patch_if_held(|| json!({"spec": {"holderIdentity": null}}));
        if !matches!(timeout(RELEASE_PATIENCE, release).await, Ok(Ok(_))) {
            warn!("the Lease could not be released, and will expire instead");
        }
    }

    /// Returns whether this replica holds the Lease, and so has patched it.
    async fn patch_if_held(&self, patch: fn() -> Value) -> kube::Result<bool> {
        let lease = self.api.get_opt(&self.name).await?;
        let Some(lease) = lease.filter(|it| self.holds(it)) else {
            return Ok(false);
        };
        let patch = guarded(&lease, patch());
        self.api.patch(&self.name, &patch_params(), &patch).await?;
        Ok(true)
    }

    /// How long a renewal lets the leader write: it stops well before anyone may take over.
    fn term(&self) -> Duration {
        self.duration * 3 / 4
    }

    fn holds(&self, lease: &Lease) -> bool {
        holder(lease) == Some(&self.identity)
    }

    /// Returns when the write that won began.
    async fn acquire(&self) -> Instant {
        let mut states = pin!(self.states());
        let (mut current, mut is_known) = (None::<Lease>, false);
        let mut free_at = Instant::now();
        loop {
            let next = if is_known {
                timeout_at(free_at, states.next()).await
            } else {
                Ok(states.next().await)
            };
            if let Ok(next) = next {
                let next = next.flatten();
                let version =
                    |it: &Option<Lease>| it.as_ref().map(|it| it.metadata.resource_version.clone());
                if !is_known || version(&next) != version(&current) {
                    // The holder of a Lease that was deleted may not know it yet.
                    let held = next
                        .as_ref()
                        .or(current.as_ref())
                        .filter(|it| holder(it).is_some() && !self.holds(it));
                    let seconds =
                        held.map(|it| it.spec.as_ref().and_then(|it| it.lease_duration_seconds));
                    let wait = seconds.map(|it| {
                        it.map_or(self.duration, |it| {
                            Duration::from_secs(it.unsigned_abs().into())
                        })
                    });
                    free_at = Instant::now() + wait.unwrap_or_default();
                }
                (current, is_known) = (next, true);
                continue;
            }
            let started = Instant::now();
            match timeout(self.term() / 2, self.claim(current.as_ref())).await {
                Ok(Ok(())) => return started,
                // A creation that gets "not found" lacks its namespace, and has lost no race.
                Ok(Err(error))
                    if !is_race(&error) || (current.is_none() && is_not_found(&error)) =>
                {
                    warn!(
                        lease = self.title,
                        cause = cause(&error),
                        "cannot contend for the Lease"
                    );
                }
                _ => {}
            }
            free_at = Instant::now() + RETRY;
        }
    }

    async fn claim(&self, seen: Option<&Lease>) -> kube::Result<()> {
        let now = MicroTime(Timestamp::now());
        let transitions = seen.map_or(0, |it| {
            it.spec
                .as_ref()
                .and_then(|it| it.lease_transitions)
                .unwrap_or(0)
                .saturating_add(1)
        });
        let lease = json!({"metadata": {"name": self.name}, "spec": {
            "holderIdentity": self.identity, "leaseDurationSeconds": self.duration.as_secs(),
            "acquireTime": now, "renewTime": now, "leaseTransitions": transitions,
        }});
        match seen {
            Some(seen) => {
                self.api
                    .patch(&self.name, &patch_params(), &guarded(seen, lease))
                    .await
            }
            None => {
                self.api
                    .create(
                        &post_params(),
                        &serde_json::from_value(lease).map_err(kube::Error::SerdeError)?,
                    )
                    .await
            }
        }
        .map(drop)
    }

    /// Moves `deadline` on, and ends when it has passed or the Lease is another's.
    async fn renew(&self, deadline: &Mutex<Instant>) {
        let renewal =
            || self.patch_if_held(|| json!({"spec": {"renewTime": MicroTime(Timestamp::now())}}));
        let mut pause = self.duration / 5;
        loop {
            let end = *deadline.lock();
            sleep_until(end.min(Instant::now() + pause)).await;
            let started = Instant::now();
            if started >= end {
                return;
            }
            pause = match timeout_at(end.min(started + self.duration / 4), renewal()).await {
                Ok(Ok(false)) => return,
                Ok(Ok(true)) => {
                    *deadline.lock() = started + self.term();
                    self.duration / 5
                }
                Ok(Err(_)) | Err(_) => RETRY,
            };
        }
    }

    /// Ends as soon as the Lease shows that someone has taken it away.
    async fn displaced(&self) {
        // The watch starts from a list that is newer than our claim.
        let is_lost = |lease: &Option<Lease>| !lease.as_ref().is_some_and(|it| self.holds(it));
        pin!(self.states().filter(|it| std::future::ready(is_lost(it))))
            .next()
            .await;
    }

    /// `None` while there is no Lease.
    fn states(&self) -> impl Stream<Item = Option<Lease>> {
        let config = Config::default().fields(&format!("metadata.name={}", self.name));
        let mut listed = None;
        events(self.api.clone(), config).filter_map(move |event| {
            std::future::ready(match event {
                Ok(Event::InitApply(lease)) => {
                    listed = Some(lease);
                    None
                }
                Ok(Event::Init) => {
                    listed = None;
                    None
                }
                Ok(Event::InitDone) => Some(listed.take()),
                Ok(Event::Apply(lease)) => Some(Some(lease)),
                Ok(Event::Delete(_)) => Some(None),
                Err(error) => {
                    warn!(
                        lease = self.title,
                        cause = watch::describe(&error),
                        "cannot contend for the Lease"
                    );
                    None
                }
            })
        })
    }
}
