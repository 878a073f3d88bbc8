//! Polls a cloud that cannot be watched (OpenStack or vSphere) for the VMs behind the Nodes. One
//! login session is reused until it expires or the credentials change.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use lbsteward_core::{
    api::SecretName,
    condition::{ConditionValue, Reason},
    nodes::{Identity, Inventory, Vms},
};
use tokio::time::{Instant, sleep, timeout};

use super::{clear_text::ClearTextWarnings, credentials::Credentials, handle::SourceHandle};
use crate::kube::backoff::backoff;

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(15);

/// A client for a cloud whose VMs are read by polling.
pub trait PolledCloud: Sized + Send {
    type Spec: Sync;

    /// Creates the client without calling the cloud.
    fn new(spec: &Self::Spec, credentials: &Credentials) -> Result<Self, ConditionValue>;

    /// Reads the VMs of the Nodes in `wanted`, and logs in first if necessary. If the client was
    /// already logged in, the caller takes `AccessDenied` to mean that the session has expired.
    fn read(
        &mut self,
        spec: &Self::Spec,
        wanted: &BTreeSet<Identity>,
    ) -> impl Future<Output = Result<Vms, ConditionValue>> + Send;

    /// Returns the name and address of each service that receives the password or token, so that
    /// the caller can warn about plain HTTP. Some addresses are known only after a login.
    fn endpoints(&self) -> Vec<(&'static str, &str)>;

    fn is_logged_in(&self) -> bool;

    fn log_out(&mut self) -> impl Future<Output = ()> + Send;
}

struct Poller<P> {
    /// The current client, with the credentials that it was created from.
    session: Option<(Credentials, P)>,
    /// Set if the cloud denied the last read. Holds the rejected credentials, the time when they
    /// may be tried again, and the error. Retries are delayed because clouds lock an account after
    /// a few failed logins.
    refused: Option<(Credentials, Instant, ConditionValue)>,
    /// Remembers which plain HTTP endpoints have already caused a warning.
    clear_text: ClearTextWarnings,
}

/// Polls the cloud and publishes each result to `handle`. Logs out when the controller stops this
/// source.
pub async fn follow<P: PolledCloud>(secret: SecretName, spec: P::Spec, mut handle: SourceHandle) {
    let mut poller = Poller::<P> {
        session: None,
        refused: None,
        clear_text: ClearTextWarnings::default(),
    };
    SourceHandle::until_closed(handle.wanted.clone(), async {
        let new_backoff = || backoff(FIRST_RETRY, LONGEST_RETRY);
        let mut retries = new_backoff();
        loop {
            let (started, wanted) = (Instant::now(), handle.wanted.borrow_and_update().clone());
            let result = poller.poll(&handle, &secret, &spec, &wanted).await;
            let wait = match &result {
                Ok(vms) if vms.unread.is_empty() => {
                    retries = new_backoff();
                    handle.interval.saturating_sub(started.elapsed())
                }
                _ => retries.next().unwrap_or(LONGEST_RETRY),
            };
            handle.publish(result.map(|mut vms| {
                vms.read_for = wanted;
                Arc::new(Inventory::Vms(vms))
            }));
            if timeout(wait, handle.wanted.changed()).await.is_ok() {
                // A Node was added. Nodes tend to join in groups, so wait a moment for the others.
                sleep(FIRST_RETRY).await;
            }
        }
    })
    .await;
    if let Some((_, mut cloud)) = poller.session {
        cloud.log_out().await;
    }
}

impl<P: PolledCloud> Poller<P> {
    /// Reads the VMs once, with the Secret's current credentials. If the cloud has recently
    /// rejected those credentials, returns that error again without calling the cloud.
    async fn poll(
        &mut self,
        handle: &SourceHandle,
        secret: &SecretName,
        spec: &P::Spec,
        wanted: &BTreeSet<Identity>,
    ) -> Result<Vms, ConditionValue> {
        let credentials = Credentials::read(&handle.client, secret).await?;
        if let Some((.., why)) = self
            .refused
            .as_ref()
            .filter(|(refused, until, _)| *refused == credentials && Instant::now() < *until)
        {
            return Err(why.clone());
        }
        if let Some((_, mut outdated)) = self.session.take_if(|(used, _)| *used != credentials) {
            outdated.log_out().await;
        }
        let (_, cloud) = match self.session.take() {
            Some(session) => self.session.insert(session),
            None => self
                .session
                .insert((credentials.clone(), P::new(spec, &credentials)?)),
        };
        let is_denied = |result: &Result<Vms, ConditionValue>| {
            result
                .as_ref()
                .is_err_and(|why| why.reason == Reason::AccessDenied)
        };
        let had_session = cloud.is_logged_in();
        let mut result = cloud.read(spec, wanted).await;
        if had_session && is_denied(&result) {
            // The session may have expired, so try once more with a new login.
            cloud.log_out().await;
            result = cloud.read(spec, wanted).await;
        }
        for (service, address) in cloud.endpoints() {
            if let Some(warning) = self.clear_text.warning(service, address) {
                handle.warn(warning);
            }
        }
        let refusal = result.as_ref().err().filter(|_| is_denied(&result));
        self.refused =
            refusal.map(|why| (credentials, Instant::now() + handle.interval, why.clone()));
        result
    }
}
