//! Tracks which Services, Ingresses and Gateways a load balancer controller fails to apply. The
//! source is the Events that the controller records.
//!
//! When a controller rejects an edit, the address stays in the object's status and the load
//! balancer stays as it was. An Event is the only sign of the failure.

use std::collections::HashMap;

use k8s_openapi::{
    api::core::v1::Event,
    jiff::{SignedDuration, Timestamp},
};

/// A failure expires when no Event has reported a retry for this long. The expiry is needed because
/// controllers rate-limit their Events, so the Event for a success may be dropped. The cloud
/// controller retries after at most 300 seconds, and the AWS Load Balancer Controller after at most
/// 1,000 seconds.
const LONGEST_SILENCE: SignedDuration = SignedDuration::from_mins(20);

const MAX_MESSAGE_BYTES: usize = 2048;

/// What an Event says about a controller's work on an object.
enum EventMeaning {
    Failure,
    Success,
    /// The controller has begun to apply the object. A rate-limited controller may record only this
    /// Event for each retry, and drop the failure Event that follows.
    Attempt,
}

impl EventMeaning {
    /// Classifies an Event by its reason. `UpdatedLoadBalancer` does not count as a success,
    /// because it only reports an update after a change of the Nodes.
    fn of(reason: &str) -> Option<Self> {
        Some(match reason {
            // Kubernetes' service controller, which every cloud controller runs.
            "EnsuringLoadBalancer" => Self::Attempt,
            "SyncLoadBalancerFailed" => Self::Failure,
            "EnsuredLoadBalancer" | "DeletedLoadBalancer" => Self::Success,
            // The AWS Load Balancer Controller.
            "FailedBuildModel" | "FailedDeployModel" => Self::Failure,
            "SuccessfullyReconciled" => Self::Success,
            // GKE's own controllers for Services. The controller for internal load balancers
            // reports a failure with the service controller's reason, which is listed above.
            "SyncExternalLoadBalancerFailed" => Self::Failure,
            "SyncLoadBalancerSuccessful" => Self::Success,
            _ => return None,
        })
    }
}

/// The object that an Event is about.
#[derive(Debug, Clone, PartialEq)]
pub struct InvolvedObject {
    pub namespace: String,
    pub name: String,
}

#[derive(Debug, Clone)]
struct Failure {
    object: InvolvedObject,
    message: String,
}

/// The last known outcome for one object. The outcome does not depend on the order in which the
/// Events are read.
#[derive(Debug, Clone, Default)]
struct Record {
    /// The time and the resource version of the last failure or success Event. The version breaks
    /// ties between Events of the same second.
    outcome_at: (Timestamp, u64),
    /// `None` if the last outcome was a success.
    failure: Option<Box<Failure>>,
    /// The time of the last Event about the object, including an `Attempt`.
    last_event_at: Timestamp,
}

/// The last outcome for each object that a controller has recently worked on, by the object's UID.
#[derive(Debug, Clone, Default)]
pub struct ControllerErrors(HashMap<Box<str>, Record>);

impl ControllerErrors {
    /// Returns the controller's error message, if its last attempt to apply the object failed.
    pub fn get(&self, uid: Option<&str>) -> Option<String> {
        Some(self.0.get(uid?)?.failure.as_ref()?.message.clone())
    }

    /// Records an Event. Returns the Event's object if that object's error has appeared, changed or
    /// cleared.
    pub fn hear(&mut self, event: &Event, now: Timestamp) -> Option<InvolvedObject> {
        let meaning = EventMeaning::of(event.reason.as_deref()?)?;
        // Ignore an Event that is dated far in the future, because no later Event could supersede
        // it.
        let at = last_seen(event).filter(|it| it.duration_since(now) < LONGEST_SILENCE)?;
        let version = event.metadata.resource_version.as_deref();
        let version = version.and_then(|it| it.parse().ok()).unwrap_or_default();
        let (outcome_at, failure) = match meaning {
            // An attempt is not an outcome. It gets the earliest time, so it replaces no outcome.
            EventMeaning::Attempt => Default::default(),
            EventMeaning::Success => ((at, version), None),
            EventMeaning::Failure => ((at, version), Some(Box::new(failure(event)))),
        };
        let record = Record {
            outcome_at,
            failure,
            last_event_at: at,
        };
        self.add(event.involved_object.uid.as_deref()?.into(), record)
    }

    /// Merges in the outcomes from a full list of Events. Returns the objects whose error has
    /// appeared, changed or cleared. A known failure is kept until it expires, even if the API
    /// server has already deleted its Event.
    pub fn merge(&mut self, listed: Self, now: Timestamp) -> Vec<InvolvedObject> {
        let records = listed.0.into_iter();
        let mut changed = Vec::from_iter(records.filter_map(|(uid, it)| self.add(uid, it)));
        changed.extend(self.expire(now));
        changed
    }

    /// Forgets the objects that have had no Event for [`LONGEST_SILENCE`]. Returns the objects
    /// whose error is cleared as a result.
    pub fn expire(&mut self, now: Timestamp) -> Vec<InvolvedObject> {
        let silent =
            (self.0).extract_if(|_, it| now.duration_since(it.last_event_at) > LONGEST_SILENCE);
        let ended = Vec::from_iter(silent.filter_map(|(_, it)| Some(it.failure?.object)));
        self.0.shrink_to(2 * self.0.len());
        ended
    }

    /// Merges `new` into the object's record, where the later outcome wins. Returns the object if
    /// its error has appeared, changed or cleared.
    fn add(&mut self, uid: Box<str>, new: Record) -> Option<InvolvedObject> {
        let record = self.0.entry(uid).or_default();
        record.last_event_at = record.last_event_at.max(new.last_event_at);
        if new.outcome_at <= record.outcome_at {
            return None;
        }
        record.outcome_at = new.outcome_at;
        let before = std::mem::replace(&mut record.failure, new.failure);
        match (before, &record.failure) {
            (Some(before), Some(after)) if before.message == after.message => None,
            (_, Some(after)) => Some(after.object.clone()),
            (before, None) => before.map(|it| it.object),
        }
    }
}

/// Returns when the Event last occurred. A repeat updates the original Event: the core API stores
/// the time in `lastTimestamp`, and the `events.k8s.io` API in `series`.
fn last_seen(event: &Event) -> Option<Timestamp> {
    let series = event.series.as_ref();
    let repeated = series.and_then(|it| it.last_observed_time.as_ref());
    let precise = repeated.or(event.event_time.as_ref()).map(|it| it.0);
    let at = precise.max(event.last_timestamp.as_ref().map(|it| it.0));
    at.or(event.metadata.creation_timestamp.as_ref().map(|it| it.0))
}

fn failure(event: &Event) -> Failure {
    let about = &event.involved_object;
    let text = event.message.as_ref().or(event.reason.as_ref());
    let text = text.map_or("", String::as_str);
    Failure {
        object: InvolvedObject {
            namespace: about.namespace.clone().unwrap_or_default(),
            name: about.name.clone().unwrap_or_default(),
        },
        message: text[..text.floor_char_boundary(MAX_MESSAGE_BYTES)].replace(char::is_control, " "),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const FAILED: &str = "SyncLoadBalancerFailed";
    const ENSURED: &str = "EnsuredLoadBalancer";
    const ENSURING: &str = "EnsuringLoadBalancer";

    fn minute(count: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + 60 * count).unwrap()
    }

    fn event(reason: &str, at: i64, version: usize) -> Event {
        let event = json!({
            "metadata": {"resourceVersion": version.to_string()},
            "involvedObject": {"namespace": "shop", "name": "web", "uid": "1"},
            "reason": reason,
            "message": format!("it says\n{reason}"),
            "lastTimestamp": minute(at).to_string(),
        });
        serde_json::from_value(event).unwrap()
    }

    #[test]
    fn the_last_outcome_counts_in_whichever_order_the_events_are_listed() {
        // Each case lists its Events as (reason, minute), in the order in which they were written.
        // The flag is whether the object should have an error at minute 60.
        let cases: [(&[(&str, i64)], bool); 12] = [
            (&[(ENSURED, 50), (FAILED, 55)], true),
            (&[(FAILED, 50), (ENSURED, 55)], false),
            (&[(ENSURED, 55), (FAILED, 55)], true),
            (&[(FAILED, 55), (ENSURED, 55)], false),
            (&[(FAILED, 50), ("UpdatedLoadBalancer", 55)], true),
            (&[("FailedDeployModel", 50)], true),
            (
                &[("FailedBuildModel", 50), ("SuccessfullyReconciled", 55)],
                false,
            ),
            (&[(FAILED, 50), ("SyncLoadBalancerSuccessful", 55)], false),
            // Rate limiting dropped the success Event, so the failure expires.
            (&[(FAILED, 30), (ENSURING, 35)], false),
            // Rate limiting dropped the later failure Events, but the retry keeps the error alive.
            (&[(FAILED, 10), (ENSURING, 55)], true),
            (&[(FAILED, 10), (ENSURED, 11), (ENSURING, 55)], false),
            // An Event from the far future is ignored.
            (&[(FAILED, 55), (ENSURED, 9999)], true),
        ];
        for (written, fails) in cases {
            let numbered = written.iter().enumerate();
            let mut events =
                Vec::from_iter(numbered.map(|(i, &(reason, at))| event(reason, at, 9 + i)));
            for _ in 0..2 {
                let (mut listed, mut errors) = <(ControllerErrors, ControllerErrors)>::default();
                for event in &events {
                    listed.hear(event, minute(60));
                }
                errors.merge(listed, minute(60));
                assert_eq!(
                    errors.get(Some("1")).is_some(),
                    fails,
                    "whether the object has an error after the Events {written:?}"
                );
                events.reverse();
            }
        }
    }

    #[test]
    fn an_object_is_returned_only_when_its_error_begins_changes_or_ends() {
        let mut errors = ControllerErrors::default();
        let story = [
            (ENSURING, false),
            (ENSURED, false),
            (FAILED, true),
            (ENSURING, false),
            (FAILED, false),
            ("FailedBuildModel", true),
            (ENSURED, true),
            (ENSURED, false),
        ];
        for (version, (reason, is_due)) in story.into_iter().enumerate() {
            let due = errors.hear(&event(reason, 0, version), minute(0));
            assert_eq!(
                due.is_some(),
                is_due,
                "whether Event {version} ({reason}) changes the object's error"
            );
        }
    }

    #[test]
    fn a_failure_is_kept_after_its_event_is_deleted_and_expires_without_retries() {
        let mut errors = ControllerErrors::default();
        let web = errors.hear(&event(FAILED, 0, 1), minute(0)).unwrap();
        assert_eq!(errors.merge(ControllerErrors::default(), minute(17)), []);
        assert_eq!(
            errors.get(Some("1")).unwrap(),
            "it says SyncLoadBalancerFailed"
        );
        assert_eq!(errors.expire(minute(21)), [web]);
        assert!(errors.0.is_empty());
    }

    #[test]
    fn a_repeated_event_is_dated_by_its_last_occurrence() {
        let mut errors = ControllerErrors::default();
        let mut repeated = json!(event(FAILED, 0, 1));
        repeated["series"] = json!({"count": 2, "lastObservedTime": format!("{:.6}", minute(2))});
        errors.hear(&event(ENSURED, 1, 2), minute(2));
        errors.hear(&serde_json::from_value(repeated).unwrap(), minute(2));
        assert!(errors.get(Some("1")).is_some());
    }
}
