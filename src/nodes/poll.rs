//! Reads a cloud that has no watch, keeping one session for as long as its credentials stand.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use lbsteward_core::{
    api::SecretName,
    condition::{ConditionValue, Reason},
    nodes::{Identity, Inventory, Vms},
};
use tokio::time::{Instant, sleep, timeout};

use super::{clear_text::ClearText, credentials::Credentials, handle::SourceHandle};
use crate::kube::backoff::backoff;

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(15);

pub trait Polled: Sized + Send {
    type Spec: Sync;

    /// Makes no call yet.
    fn new(spec: &Self::Spec, credentials: &Credentials) -> Result<Self, ConditionValue>;

    /// Logs in if it has to. `AccessDenied` with a session at hand means that the session has expired.
    fn read(
        &mut self,
        spec: &Self::Spec,
        wanted: &BTreeSet<Identity>,
    ) -> impl Future<Output = Result<Vms, ConditionValue>> + Send;

    /// Each service that gets its password or token, as far as that is known yet, with its address.
    fn endpoints(&self) -> Vec<(&'static str, &str)>;

    fn is_logged_in(&self) -> bool;

    fn log_out(&mut self) -> impl Future<Output = ()> + Send;
}

struct Poller<P> {
    session: Option<(Credentials, P)>,
    /// Credentials that were turned down, and when they may be tried again. Clouds lock an account
    /// after a few failed logins.
    refused: Option<(Credentials, Instant, ConditionValue)>,
    clear_text: ClearText,
}

pub async fn follow<P: Polled>(secret: SecretName, spec: P::Spec, mut handle: SourceHandle) {
    let mut poller = Poller::<P> {
        session: None,
        refused: None,
        clear_text: ClearText::default(),
    };
    SourceHandle::until_closed(handle.wanted.clone(), async {
        let fresh = || backoff(FIRST_RETRY, LONGEST_RETRY);
        let mut retries = fresh();
        loop {
            let (started, wanted) = (Instant::now(), handle.wanted.borrow_and_update().clone());
            let result = poller.poll(&handle, &secret, &spec, &wanted).await;
            let wait = match &result {
                Ok(vms) if vms.unread.is_empty() => {
                    retries = fresh();
                    handle.interval.saturating_sub(started.elapsed())
                }
                _ => retries.next().unwrap_or(LONGEST_RETRY),
            };
            handle.publish(result.map(|mut vms| {
                vms.read_for = wanted;
                Arc::new(Inventory::Vms(vms))
            }));
            if timeout(wait, handle.wanted.changed()).await.is_ok() {
                // Nodes tend to join in groups.
                sleep(FIRST_RETRY).await;
            }
        }
    })
    .await;
    if let Some((_, mut cloud)) = poller.session {
        cloud.log_out().await;
    }
}

impl<P: Polled> Poller<P> {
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
