//! Watches the TagPolicies and ExposurePolicies, and compiles them into the form that the
//! reconcilers use. The policies are compiled again whenever one changes. They are also compiled
//! again when an exception in an ExposurePolicy nears its expiry, and when it expires.

use std::{sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;
use kube::{Client, ResourceExt, core::DynamicObject, runtime::reflector::store::Writer};
use lbsteward_core::{
    api::{ExposurePolicy, TagPolicy},
    policy::{CompiledExposurePolicy, Deletions, Policies, Policy},
};

use super::{stores::Caches, tag_policies};
use crate::kube::{
    object_id::policy_id,
    watch::{StoreChange, decode_or_stub},
};

/// The longest sleep while waiting for an exception to expire. Timers stop while the machine is
/// suspended, so the wall clock has to be checked regularly.
const LONGEST_SLEEP: Duration = Duration::from_mins(1);

impl Caches {
    pub(super) async fn follow_policies(&self, client: &Client, cache: Writer<TagPolicy>) {
        // Most changes to a policy are lbsteward's own status writes, which leave the compiled
        // policy unchanged. For such a change, both callbacks only queue the policy for a check of
        // its status. Any other change compiles all policies again.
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
        let exposure_changed = |change: StoreChange<DynamicObject>| {
            let stored = match change {
                StoreChange::One(policy) => self.exposure_policies.get(None, &policy.name_any()),
                StoreChange::Everything => None,
            };
            match stored
                .map(|it| CompiledExposurePolicy::compile(&decode_or_stub(&it), Timestamp::now()))
            {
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

    /// Compiles the policies again each time an exception nears its expiry or expires.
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

    /// Compiles the cached policies. If the result has changed, publishes it and queues every
    /// object for a reconcile.
    fn compile_policies(&self) {
        // The first compilation waits until both kinds of policy are listed. Later compilations go
        // ahead even if the ExposurePolicies cannot be listed, and use the last known ones.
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
            .map(|it| decode_or_stub(it))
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
