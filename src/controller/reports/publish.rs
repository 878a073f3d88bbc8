//! Creates, updates and deletes PolicyReports so that they match each object's latest results
//! against the policies. A failed write is retried with a separate backoff for each report.

use std::{collections::HashMap, time::Duration};

use backon::ExponentialBackoff;
use futures::StreamExt;
use k8s_openapi::{api::core::v1::ObjectReference, jiff::Timestamp};
use kube::{ResourceExt, api::DeleteParams, core::Status};
use lbsteward_core::report::PolicyReport;
use tokio::time::Instant;
use tracing::warn;

use super::{
    differences::{Difference, ReportIndex},
    stored::{StoredHashes, api, follow},
};
use crate::{
    controller::{context::Context, policy::DEBOUNCE},
    kube::{
        backoff::backoff,
        client::{cause, within_deadline},
        object_id::{Name, ObjectId},
        writer::{is_race, post_params},
    },
    state::WantedReport,
};

/// How many reports are written at once. This is lower than the limit for reconciles, because
/// reports are less urgent.
const CONCURRENT_WRITES: usize = 4;
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_mins(5);

/// The retry state of a report whose last write failed.
struct RetryState {
    retry_at: Instant,
    waits: ExponentialBackoff,
    /// The class of the last failure, or `None` if it needed no warning.
    failure_class: Option<FailureClass>,
}

/// The class of a failed write that deserves a warning in the log.
#[derive(Clone, Copy, PartialEq)]
enum FailureClass {
    Denied,
    Other,
}

/// Keeps the PolicyReports up to date forever, or returns at once if they are turned off.
pub async fn publish(context: &Context) {
    if context.settings.policy_reports {
        let stored = StoredHashes::default();
        tokio::join!(follow(&stored, context), write_forever(&stored, context));
    }
}

/// Writes the reports that differ, whenever something changes or a retry is due.
async fn write_forever(stored: &StoredHashes, context: &Context) {
    let mut retries = HashMap::<Name, RetryState>::new();
    let mut index = ReportIndex::default();
    loop {
        let retry_at = retries.values().map(|it| it.retry_at).min();
        tokio::select! {
            () = context.reports_due.wait() => {}
            () = tokio::time::sleep_until(retry_at.unwrap_or_else(Instant::now)), if retry_at.is_some() => {}
        }
        tokio::time::sleep(DEBOUNCE).await;
        let (due, failed) = (context.reports_due.take(), retries.keys().cloned());
        // While the reports cannot be listed, the changes are discarded. That is safe because all
        // reports are compared after the next successful list.
        let due = (stored.lock().as_ref()).map(|it| index.differences(due, failed, it, context));
        write_all(due.unwrap_or_default(), &mut retries, context).await;
    }
}

/// Writes the reports in `due`, except those that are still waiting for their retry. Afterwards,
/// `retries` holds only the reports that are waiting or have just failed. A report that keeps
/// failing in the same way is logged only the first time.
async fn write_all(
    due: Vec<Difference>,
    retries: &mut HashMap<Name, RetryState>,
    context: &Context,
) {
    let (mut before, mut ready) = (std::mem::take(retries), Vec::new());
    let was_denied = (before.values()).any(|it| it.failure_class == Some(FailureClass::Denied));
    for (name, id) in due {
        match before.remove(&name) {
            Some(retry) if retry.retry_at > Instant::now() => _ = retries.insert(name, retry),
            last => ready.push((name, id, last)),
        }
    }
    let attempts = ready.into_iter().map(async |(name, id, last)| {
        let result = write(&name, id.as_ref(), context).await;
        (name, last, result)
    });
    let mut attempts = futures::stream::iter(attempts).buffer_unordered(CONCURRENT_WRITES);
    let (mut first, mut count) = (None, 0);
    while let Some((name, last, result)) = attempts.next().await {
        let Err(error) = result else { continue };
        let failure_class = failure_class(&error);
        // A missing permission makes every report fail, so warn about it only once.
        let is_already_logged = (was_denied && failure_class == Some(FailureClass::Denied))
            || last
                .as_ref()
                .is_some_and(|it| it.failure_class == failure_class);
        if failure_class.is_some() && !is_already_logged {
            first.get_or_insert_with(|| (name.clone(), cause(&error)));
            count += 1;
        }
        let mut waits = last.map_or_else(|| backoff(FIRST_RETRY, LONGEST_RETRY), |it| it.waits);
        let retry = RetryState {
            retry_at: Instant::now() + waits.next().unwrap_or(LONGEST_RETRY),
            waits,
            failure_class,
        };
        retries.insert(name, retry);
    }
    if let Some((name, cause)) = first {
        let first = &**name.text();
        warn!(
            count,
            first, cause, "PolicyReports could not be written, and will be tried again"
        );
    }
}

/// Classifies a failed write. Returns `None` for the failures that need no warning: a conflict with
/// another client's write, and a namespace that is being deleted.
fn failure_class(error: &kube::Error) -> Option<FailureClass> {
    match error {
        kube::Error::Api(status) if status.code == 403 => {
            let mut causes = status.details.iter().flat_map(|it| &it.causes);
            (!causes.any(|it| it.reason == "NamespaceTerminating")).then_some(FailureClass::Denied)
        }
        _ => (!is_race(error)).then_some(FailureClass::Other),
    }
}

/// Creates or updates one report, or deletes it if `id` is `None`. `id` is the object that the
/// report describes. The stored report is read first, because it has timestamps to preserve and may
/// be newer than what the watch has shown.
async fn write(name: &Name, id: Option<&ObjectId>, context: &Context) -> kube::Result<()> {
    let api = api(context, Some(name.namespace()));
    let stored = within_deadline(api.get_opt(name.name())).await?;
    let Some(id) = id else {
        if stored.is_some_and(|it| it.metadata.deletion_timestamp.is_none()) {
            within_deadline(api.delete(name.name(), &DeleteParams::default())).await?;
        }
        return Ok(());
    };
    // The object's results may have been dropped since the hashes were compared. Skipping the write
    // is safe, because that change queues the report again.
    let Some(report) = wanted(id, context) else {
        return Ok(());
    };
    let hash = report.hash();
    let next = report.stamped(stored.as_ref(), Timestamp::now());
    let written = match stored {
        Some(stored) if PolicyReport::hash_of(&stored) == hash => return Ok(()),
        Some(stored) => {
            let written = context.writer.update(&api, &stored, &next).await?;
            // Reports are never read from a cache, so the writer need not remember this write.
            context.writer.forget(&written.uid().unwrap_or_default());
            written
        }
        None => within_deadline(api.create(&post_params(), &next)).await?,
    };
    // If the API server stored something different, treat the write as failed so that it backs off.
    // Otherwise lbsteward would rewrite the report in a tight loop.
    if PolicyReport::hash_of(&written) != hash {
        let message = "a webhook or the CRD's schema changes what lbsteward writes";
        let status = Status::failure(message, "Invalid").with_code(422);
        return Err(kube::Error::Api(status.boxed()));
    }
    Ok(())
}

/// Builds the report that the object should have, from its last recorded results. Returns `None` if
/// it should have no report, or if that is not known yet.
fn wanted(id: &ObjectId, context: &Context) -> Option<PolicyReport> {
    context.states.if_known(id, |state| {
        let WantedReport::Present { owner_uid, .. } = &state.report else {
            return None;
        };
        let (compliance, policies) = state.compliance.as_ref()?;
        let object = ObjectReference {
            uid: Some(owner_uid.to_string()),
            ..id.reference()
        };
        PolicyReport::of(&object, compliance, policies)
    })
}
