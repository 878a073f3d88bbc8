//! Creates, repairs and deletes the PolicyReports that differ from the findings.

use std::{collections::HashMap, time::Duration};

use backon::ExponentialBackoff;
use futures::StreamExt;
use k8s_openapi::{api::core::v1::ObjectReference, jiff::Timestamp};
use kube::{ResourceExt, api::DeleteParams, core::Status};
use lbsteward_core::report::PolicyReport;
use tokio::time::Instant;
use tracing::warn;

use super::{
    differences::{Difference, Subjects},
    stored::{Stored, api, follow},
};
use crate::{
    controller::{context::Context, policy::GATHER},
    kube::{
        backoff::backoff,
        client::{cause, within_deadline},
        object_id::{Name, ObjectId},
        writer::{is_race, post_params},
    },
    state::WantedReport,
};

/// Fewer than the reconciles have, because reports are less urgent.
const CONCURRENT_WRITES: usize = 4;
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_mins(5);

/// A report whose last write failed.
struct Setback {
    retry_at: Instant,
    waits: ExponentialBackoff,
    trouble: Option<Trouble>,
}

/// A failure that is worth a warning.
#[derive(Clone, Copy, PartialEq)]
enum Trouble {
    Denied,
    Other,
}

pub async fn publish(context: &Context) {
    if context.settings.policy_reports {
        let stored = Stored::default();
        tokio::join!(follow(&stored, context), keep(&stored, context));
    }
}

async fn keep(stored: &Stored, context: &Context) {
    let mut setbacks = HashMap::<Name, Setback>::new();
    let mut subjects = Subjects::default();
    loop {
        let retry_at = setbacks.values().map(|it| it.retry_at).min();
        tokio::select! {
            () = context.reports_due.wait() => {}
            () = tokio::time::sleep_until(retry_at.unwrap_or_else(Instant::now)), if retry_at.is_some() => {}
        }
        tokio::time::sleep(GATHER).await;
        let (due, failed) = (context.reports_due.take(), setbacks.keys().cloned());
        // While the reports cannot be listed, nothing is kept for later, since everything is due after the list.
        let due = (stored.lock().as_ref()).map(|it| subjects.differences(due, failed, it, context));
        write_all(due.unwrap_or_default(), &mut setbacks, context).await;
    }
}

/// A report that fails waits for its own retry, and is in a warning only the first time.
async fn write_all(due: Vec<Difference>, setbacks: &mut HashMap<Name, Setback>, context: &Context) {
    let (mut before, mut ready) = (std::mem::take(setbacks), Vec::new());
    let was_denied = (before.values()).any(|it| it.trouble == Some(Trouble::Denied));
    for (name, id) in due {
        match before.remove(&name) {
            Some(setback) if setback.retry_at > Instant::now() => {
                _ = setbacks.insert(name, setback)
            }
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
        let trouble = trouble(&error);
        // A missing right fails every report in the same way.
        let is_known = (was_denied && trouble == Some(Trouble::Denied))
            || last.as_ref().is_some_and(|it| it.trouble == trouble);
        if trouble.is_some() && !is_known {
            first.get_or_insert_with(|| (name.clone(), cause(&error)));
            count += 1;
        }
        let mut waits = last.map_or_else(|| backoff(FIRST_RETRY, LONGEST_RETRY), |it| it.waits);
        let setback = Setback {
            retry_at: Instant::now() + waits.next().unwrap_or(LONGEST_RETRY),
            waits,
            trouble,
        };
        setbacks.insert(name, setback);
    }
    if let Some((name, cause)) = first {
        let first = &**name.text();
        warn!(
            count,
            first, cause, "PolicyReports could not be written, and will be tried again"
        );
    }
}

/// Returns `None` for a lost race, and for a namespace that is being deleted.
fn trouble(error: &kube::Error) -> Option<Trouble> {
    match error {
        kube::Error::Api(status) if status.code == 403 => {
            let mut causes = status.details.iter().flat_map(|it| &it.causes);
            (!causes.any(|it| it.reason == "NamespaceTerminating")).then_some(Trouble::Denied)
        }
        _ => (!is_race(error)).then_some(Trouble::Other),
    }
}

/// It reads the stored report first. That has the timestamps to keep, and it may be newer than the watch.
async fn write(name: &Name, id: Option<&ObjectId>, context: &Context) -> kube::Result<()> {
    let api = api(context, Some(name.namespace()));
    let stored = within_deadline(api.get_opt(name.name())).await?;
    let Some(id) = id else {
        if stored.is_some_and(|it| it.metadata.deletion_timestamp.is_none()) {
            within_deadline(api.delete(name.name(), &DeleteParams::default())).await?;
        }
        return Ok(());
    };
    // If the findings have gone in the meantime, that brings another round.
    let Some(report) = wanted(id, context) else {
        return Ok(());
    };
    let hash = report.hash();
    let next = report.stamped(stored.as_ref(), Timestamp::now());
    let written = match stored {
        Some(stored) if PolicyReport::hash_of(&stored) == hash => return Ok(()),
        Some(stored) => {
            let written = context.writer.update(&api, &stored, &next).await?;
            // No report is ever read from a cache.
            context.writer.forget(&written.uid().unwrap_or_default());
            written
        }
        None => within_deadline(api.create(&post_params(), &next)).await?,
    };
    // Without the wait that a failure brings, the two sides would rewrite it for ever.
    if PolicyReport::hash_of(&written) != hash {
        let message = "a webhook or the CRD's schema changes what lbsteward writes";
        let status = Status::failure(message, "Invalid").with_code(422);
        return Err(kube::Error::Api(status.boxed()));
    }
    Ok(())
}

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
