//! Follows the policies of both kinds, and compiles them whenever one changes, or an exception nears or reaches its expiry.

use std::{sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;
use kube::{Client, ResourceExt, core::DynamicObject, runtime::reflector::store::Writer};
use lbsteward_core::{
    api::{ExposurePolicy, TagPolicy},
    policy::{Deletions, ExposureRule, Policies, Policy},
};

use super::{stores::Caches, tag_policies};
use crate::kube::{
    object_id::policy_id,
    watch::{Changed, decode_or_mark},
};

/// The timer's clock stands still while a machine is suspended, and the calendar does not.
const LONGEST_SLEEP: Duration = Duration::from_mins(1);

impl Caches {
    pub(super) async fn follow_policies(&self, client: &Client, cache: Writer<TagPolicy>) {
        // Most changes are lbsteward's own status writes, after which a policy compiles to what is in force.
        let tags_changed = |deletions: &Deletions, applied: Option<&TagPolicy>| match applied
            .map(Policy::compile)
        {
            Some(policy) if self.policies().tags.contains(&policy) => {
                self.recount.add(policy_id(&policy.header.id));
            }
            _ => {
                *self.deleted_tag_policies.lock() = Some(deletions.clone());
                self.compile_policies();
            }
        };
        let exposure_changed = |change: Changed<DynamicObject>| {
            let stored = match change {
                Changed::One(policy) => self.exposure_policies.get(None, &policy.name_any()),
                Changed::Everything => None,
            };
            match stored.map(|it| ExposureRule::compile(&decode_or_mark(&it), Timestamp::now())) {
                Some(policy) if self.policies().exposure.contains(&policy) => {
                    self.recount.add(policy_id(&policy.header.id));
                }
                _ => self.compile_policies(),
            }
        };
        tokio::join!(
            tag_policies::follow(client, cache, tags_changed),
            (self.exposure_policies).follow(client, |_| (), exposure_changed),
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
            let slept = tokio::time::timeout(wait.min(LONGEST_SLEEP), policies.changed()).await;
            if slept.is_err() && Timestamp::now() >= next {
                self.compile_policies();
            }
        }
    }

    fn compile_policies(&self) {
        // After the first list, the last known policies stay in force while a list fails.
        let has_exposure_policies =
            self.exposure_policies.listed().is_ok() || self.policies.borrow().is_some();
        let deletions = self.deleted_tag_policies.lock().clone();
        let Some(deletions) = deletions.filter(|_| has_exposure_policies) else {
            return;
        };
        let tags = self.tag_policies.state();
        let exposure: Vec<ExposurePolicy> = self
            .exposure_policies
            .store
            .state()
            .iter()
            .map(|it| decode_or_mark(it))
            .collect();
        let compiled = Policies {
            deletions,
            ..Policies::compile(tags.iter().map(Arc::as_ref), &exposure, Timestamp::now())
        };
        if self.policies.borrow().as_deref() != Some(&compiled) {
            self.policies.send_replace(Some(Arc::new(compiled)));
            self.wake_all();
        }
        self.recount.add_everything();
    }
}
