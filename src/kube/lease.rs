//! Leader election on a Lease, following client-go's rules. Every write to the Lease is conditional
//! on the resource version that was read, and no replica compares its clock with another's.
//!
//! kube has no leader election of its own. The kube-lease-manager crate is not used because it
//! clears an expired Lease unconditionally, which can result in two leaders.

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

/// The pause after a failed attempt to acquire or renew the Lease.
const RETRY: Duration = Duration::from_millis(500);
/// How long to wait for the Lease to be released at shutdown.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);

/// This replica's participation in the election for one Lease.
pub struct Election {
    api: Api<Lease>,
    name: String,
    /// The Lease as `namespace/name`, for messages.
    title: String,
    /// The value that this replica writes to `holderIdentity`.
    identity: String,
    /// The Lease's duration, in whole seconds.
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
        // The pod's name alone is not enough for the identity. A restarted container has the same
        // name, and must not mistake the previous container's Lease for its own.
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

    /// Waits until this replica is the leader, and then runs `work`. Fails as soon as the replica
    /// loses the Lease, or has not renewed it in time.
    pub async fn lead(&self, work: impl Future<Output = ()>) -> anyhow::Result<()> {
        let lease = &self.title;
        info!(lease, "waiting to lead");
        let deadline = Mutex::new(self.acquire().await + self.term());
        info!(lease, identity = self.identity, "leading");
        let mut work = pin!(work);
        // Check the deadline before every poll of `work`, because a timer alone is not enough. When
        // a frozen process resumes, a ready socket can wake `work` before the expired timers have
        // fired, and `work` could then write without holding the Lease.
        let work_until_deadline = poll_fn(|context| match Instant::now() < *deadline.lock() {
            true => work.as_mut().poll(context).map(|()| true),
            false => Poll::Ready(false),
        });
        tokio::select! {
            biased;
            () = self.displaced() => {}
            () = self.renew(&deadline) => {}
            is_done = work_until_deadline => if is_done { return Ok(()) },
        }
        bail!("lost the Lease {lease}, and stopped writing; a restart makes this replica a standby")
    }

    /// Releases the Lease, so that another replica can take over at once. Call this only after the
    /// work has stopped.
    pub async fn resign(&self) {
        let release = self.patch_if_held(|| json!({"spec": {"holderIdentity": null}}));
        if !matches!(timeout(RELEASE_TIMEOUT, release).await, Ok(Ok(_))) {
            warn!("the Lease could not be released, and will expire instead");
        }
    }

    /// Patches the Lease if this replica holds it, and returns whether it did.
    async fn patch_if_held(&self, patch: fn() -> Value) -> kube::Result<bool> {
        let lease = self.api.get_opt(&self.name).await?;
        let Some(lease) = lease.filter(|it| self.holds(it)) else {
            return Ok(false);
        };
        let patch = guarded(&lease, patch());
        self.api.patch(&self.name, &patch_params(), &patch).await?;
        Ok(true)
    }

    /// Returns how long the leader may write after a renewal. This is shorter than the Lease's
    /// duration, so the leader stops well before another replica may take over.
    fn term(&self) -> Duration {
        self.duration * 3 / 4
    }

    fn holds(&self, lease: &Lease) -> bool {
        holder(lease) == Some(&self.identity)
    }

    /// Waits until this replica has won the Lease. Returns the time at which the winning write
    /// began.
    async fn acquire(&self) -> Instant {
        let mut states = pin!(self.states());
        // `current` is the Lease as last seen, and `is_known` means that the watch has reported at
        // least once. `free_at` is the earliest time at which this replica may claim the Lease.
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
                    // Another replica's Lease expires once it has not changed for its duration, so
                    // each change restarts the wait. Also wait if that Lease was deleted, because
                    // its last holder may not know that yet.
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
            // `free_at` has passed, so try to claim the Lease.
            let started = Instant::now();
            match timeout(self.term() / 2, self.claim(current.as_ref())).await {
                Ok(Ok(())) => return started,
                // Losing a race to another replica needs no warning. But if creating the Lease
                // fails with "not found", that is not a race: the namespace is missing.
                Ok(Err(error))
                    if !is_race(&error) || (current.is_none() && is_not_found(&error)) =>
                {
                    warn!(
                        lease = self.title,
                        cause = cause(&error),
                        "cannot acquire or watch the Lease"
                    );
                }
                _ => {}
            }
            free_at = Instant::now() + RETRY;
        }
    }

    /// Writes this replica into the Lease as its holder. `seen` is the Lease as last seen, or
    /// `None` to create it. Fails if the Lease has changed since.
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

    /// Keeps renewing the Lease and extending `deadline`. Returns when the deadline has passed or
    /// this replica no longer holds the Lease.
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

    /// Returns as soon as the watch shows that the Lease was deleted or has another holder.
    async fn displaced(&self) {
        // The watch starts with a list made after this replica won the Lease, so it cannot show an
        // earlier holder.
        let is_lost = |lease: &Option<Lease>| !lease.as_ref().is_some_and(|it| self.holds(it));
        pin!(self.states().filter(|it| std::future::ready(is_lost(it))))
            .next()
            .await;
    }

    /// Watches the Lease and yields each of its states, or `None` when it does not exist.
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
                        "cannot acquire or watch the Lease"
                    );
                    None
                }
            })
        })
    }
}
