//! Follows the policies of both kinds, and compiles them whenever one changes or an exception expires.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use k8s_openapi::jiff::Timestamp;
use kube::{
    Api, Client,
    runtime::{reflector::store::Writer, watcher::Config},
};
use lbsteward_core::{
    api::{ExposurePolicy, TagPolicy},
    policy::Policies,
};

use super::stores::Caches;
use crate::kube::watch::{Changed, Unreadable, decode_or_mark, watch_into_store};

/// The timer's clock stands still while a machine is suspended, and the calendar does not.
const LONGEST_SLEEP: Duration = Duration::from_mins(1);

impl Caches {
    pub(super) async fn follow_policies(&self, client: &Client, mut cache: Writer<TagPolicy>) {
        let changed = |_: Changed<TagPolicy>| {
            self.has_tag_policies.store(true, Ordering::Relaxed);
            self.compile_policies();
        };
        tokio::join!(
            watch_into_store(
                Api::all(client.clone()),
                Config::default(),
                &mut cache,
                Unreadable::Keep,
                |_| true,
                changed
            ),
            self.exposure_policies
                .follow(client, |_| (), |_| self.compile_policies()),
            self.follow_expiries(),
        );
    }

    async fn follow_expiries(&self) {
        let mut policies = self.policies.subscribe();
        loop {
            let next = policies
                .borrow_and_update()
                .as_ref()
                .and_then(|it| it.next_expiry());
            let Some(next) = next else {
                let _ = policies.changed().await;
                continue;
            };
            let wait =
                Duration::try_from(next.duration_since(Timestamp::now())).unwrap_or_default();
            if tokio::time::timeout(wait.min(LONGEST_SLEEP), policies.changed())
                .await
                .is_err()
            {
                self.compile_policies();
            }
        }
    }

    fn compile_policies(&self) {
        // After the first list, the last known policies stay in force while a list fails.
        let has_exposure_policies =
            self.exposure_policies.listed().is_ok() || self.policies.borrow().is_some();
        if !self.has_tag_policies.load(Ordering::Relaxed) || !has_exposure_policies {
            return;
        }
        let tags = self.tag_policies.state();
        let exposure: Vec<ExposurePolicy> = self
            .exposure_policies
            .store
            .state()
            .iter()
            .map(|it| decode_or_mark(it))
            .collect();
        let compiled = Policies::compile(tags.iter().map(Arc::as_ref), &exposure, Timestamp::now());
        // Most changes are our own status writes.
        if self.policies.borrow().as_deref() != Some(&compiled) {
            self.policies.send_replace(Some(Arc::new(compiled)));
            self.wake_all();
        }
        self.recount.notify_one();
    }
}
