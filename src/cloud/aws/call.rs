//! Sends lbsteward's requests to the AWS APIs. This module applies the rate limit, handles batches
//! and pagination, and converts SDK errors into `Failure` values with a message for the user.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    error::Error,
    fmt::Display,
    sync::Arc,
};

use aws_credential_types::provider::error::CredentialsError;
use aws_sdk_ec2::types::Filter;
use aws_sdk_elasticloadbalancing::error::{ProvideErrorMetadata, SdkError};
use lbsteward_core::cloud::{Failure, FailureKind};

use super::{checked_connector::BadResponse, throttles::is_throttling};
use crate::cloud::{interface::Observer, rate_limiter::AdaptiveRateLimiter};

/// The maximum number of names or ARNs in one call to the ELB APIs.
pub const ELB_BATCH: usize = 20;
/// The maximum number of filter values in one call to EC2.
pub const FILTER_VALUES: usize = 200;

/// Builds an EC2 filter. lbsteward selects resources by filter, because a call with a list of IDs
/// fails if one of those resources no longer exists.
pub fn filter(name: &str, values: &[String]) -> Filter {
    let values = Some(values.to_vec());
    Filter::builder().name(name).set_values(values).build()
}

pub fn credentials_advice(error: &CredentialsError) -> &'static str {
    match error {
        CredentialsError::CredentialsNotLoaded(_) => {
            "no AWS credentials were found; give the pod an IAM role, or set AWS_PROFILE, or \
             AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        }
        _ => {
            "the configured AWS credentials cannot be loaded; check the role's trust policy, the token file and the connection to STS"
        }
    }
}

/// Sends AWS requests within the rate limit, and reports each outcome to the observer.
pub struct Caller {
    pub rate_limiter: Arc<AdaptiveRateLimiter>,
    pub observer: Observer,
}

impl Caller {
    /// Sends one request. `action` is the IAM permission that the request needs, and `resource`
    /// describes its target in error messages.
    pub async fn call<T, E: ProvideErrorMetadata + Error + 'static>(
        &self,
        action: &'static str,
        resource: impl Display,
        request: impl Future<Output = Result<T, SdkError<E>>>,
    ) -> Result<T, Failure> {
        self.rate_limiter.wait_for_turn().await;
        let result = Box::pin(request).await;
        let result = result.map_err(|error| explain(action, resource, &error));
        (self.observer)(action, result.as_ref().err().map(|failure| failure.kind));
        result
    }

    /// Reads all pages of a list. Unlike the SDK's paginators, this applies the rate limit to each
    /// page.
    ///
    /// `action` and `resource` are as in [`Self::call`], and `list` describes the list in error
    /// messages. `request` sends the request for one page, given its pagination token. `split`
    /// extracts a page's items and the pagination token of the next page.
    pub async fn list<T, Page, E: ProvideErrorMetadata + Error + 'static, Request>(
        &self,
        action: &'static str,
        resource: &str,
        list: &str,
        request: impl Fn(Option<String>) -> Request,
        split: impl Fn(Page) -> (Option<Vec<T>>, Option<String>),
    ) -> Result<Vec<T>, Failure>
    where
        Request: Future<Output = Result<Page, SdkError<E>>>,
    {
        let (mut all, mut marker, mut seen) = (Vec::new(), None, HashSet::new());
        loop {
            let (items, next) = split(self.call(action, resource, request(marker)).await?);
            all.extend(items.ok_or_else(|| incomplete(list))?);
            marker = next.filter(|it| !it.is_empty());
            match &marker {
                None => return Ok(all),
                Some(marker) if !seen.insert(marker.clone()) => {
                    return Err(incomplete("a last page, because a page token repeats"));
                }
                Some(_) => {}
            }
        }
    }
}

/// Builds the failure for a response that lacks `what`. Such a response must not be taken to mean
/// that the resource does not exist.
pub fn incomplete(what: impl Display) -> Failure {
    FailureKind::Unreachable.because(format!(
        "AWS's answer lacks {what}; if this lasts, check the proxy and the endpoint"
    ))
}

/// Calls `ask` for `ids` in batches of `size`, and collects the result for each ID.
///
/// One unknown ID makes a whole call fail with `NotFound`, so such a batch is halved until that ID
/// is isolated. That ID then gets no entry in the result. Any other failure becomes the result for
/// the batch and for all IDs not yet requested, because more calls would make throttling worse.
pub async fn batched<T, Answer>(
    ids: BTreeSet<String>,
    size: usize,
    ask: impl Fn(Vec<String>) -> Answer,
) -> BatchResults<T>
where
    Answer: Future<Output = Result<Vec<(String, T)>, Failure>>,
{
    let ids = Vec::from_iter(ids);
    let mut batches: Vec<&[String]> = ids.chunks(size).collect();
    let mut answers = BatchResults::new();
    while let Some(batch) = batches.pop() {
        match ask(batch.to_vec()).await {
            Ok(found) => {
                // An ID that a successful response omits counts as a failure, not as deleted.
                answers.extend(batch.iter().map(|id| (id.clone(), Err(incomplete(id)))));
                for (id, item) in found {
                    // AWS matches names case-insensitively, and responds with the stored spelling.
                    let asked = batch.iter().find(|it| it.eq_ignore_ascii_case(&id));
                    answers.extend(asked.map(|id| (id.clone(), Ok(item))));
                }
            }
            Err(failure) if failure.kind != FailureKind::NotFound => {
                let unasked = batches.drain(..).chain([batch]).flatten();
                answers.extend(unasked.map(|id| (id.clone(), Err(failure.clone()))));
            }
            Err(_) if batch.len() > 1 => batches.extend(batch.chunks(batch.len().div_ceil(2))),
            Err(_) => {}
        }
    }
    answers
}

/// Classifies an SDK error, and builds a message that says what failed and what to do.
fn explain<E: ProvideErrorMetadata + Error + 'static>(
    action: &str,
    resource: impl Display,
    error: &SdkError<E>,
) -> Failure {
    let call = format!("{action} on {resource}");
    let status = error
        .raw_response()
        .map(|response| response.status().as_u16());
    let causes = || std::iter::successors(Some(error as &dyn Error), |&error| error.source());
    let credentials = causes().find_map(<dyn Error>::downcast_ref::<CredentialsError>);
    let (kind, message) = match (error.code().unwrap_or_default(), status) {
        ("AccessDenied" | "AccessDeniedException" | "UnauthorizedOperation", _) => (
            FailureKind::Denied,
            format!("AWS denies {call}; allow it in lbsteward's IAM policy"),
        ),
        (code, status) if is_throttling(code, status) => (
            FailureKind::Throttled,
            format!("AWS throttles {call}; lbsteward backs off and tries again"),
        ),
        ("TooManyTags" | "TagLimitExceeded", _) => (
            FailureKind::TooManyTags,
            format!("{resource} has reached its limit of tags; remove some"),
        ),
        (code, _) if code.ends_with("NotFound") => {
            (FailureKind::NotFound, format!("{resource} is gone"))
        }
        (
            code @ ("TagPolicyViolation"
            | "TagPolicyException"
            | "ValidationError"
            | "InvalidParameterValue"),
            _,
        ) => {
            // `Refused` means that AWS rejected a tag, so a read never gets that kind.
            let kind = if action.contains(":Describe") || action.contains(":Get") {
                FailureKind::Unreachable
            } else {
                FailureKind::Refused
            };
            (kind, format!("AWS refuses {call} with {code}"))
        }
        _ if let Some(problem) = causes().find_map(<dyn Error>::downcast_ref::<BadResponse>) => (
            FailureKind::Unreachable,
            format!("{call}: {problem}; if this lasts, check the proxy and the endpoint"),
        ),
        _ if let Some(error) = credentials => (
            FailureKind::Unreachable,
            credentials_advice(error).to_owned(),
        ),
        ("", None) => {
            let cause = causes().last().map(ToString::to_string).unwrap_or_default();
            let advice = "check the network, the proxy settings and the endpoint";
            (
                FailureKind::Unreachable,
                format!("no answer to {call} ({cause}); {advice}"),
            )
        }
        (code, status) => (
            FailureKind::Unreachable,
            format!(
                "{call} failed with HTTP {} {code:?}; if this lasts, check the credentials and the endpoint",
                status.unwrap_or_default()
            ),
        ),
    };
    Failure { kind, message }
}

/// The result of a batched call for each ID. If a requested ID has no entry, that resource does not
/// exist.
pub type BatchResults<T> = HashMap<String, Result<T, Failure>>;

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Requests 100 IDs, where any batch that contains "042" fails with `kind`. Returns the results
    /// and the number of calls.
    async fn ask_hundred(kind: FailureKind) -> (BatchResults<()>, u32) {
        let calls = Cell::new(0);
        let ids = (0..100).map(|n| format!("{n:03}")).collect();
        let answers = batched(ids, ELB_BATCH, async |batch: Vec<String>| {
            calls.set(calls.get() + 1);
            if batch.iter().any(|id| id == "042") {
                let message = String::new();
                return Err(Failure { kind, message });
            }
            Ok(batch.into_iter().map(|id| (id, ())).collect())
        })
        .await;
        (answers, calls.get())
    }

    #[tokio::test]
    async fn an_unknown_id_is_isolated_in_a_few_calls_and_the_other_ids_get_results() {
        let (answers, calls) = ask_hundred(FailureKind::NotFound).await;
        assert_eq!(answers.values().flatten().count(), 99);
        assert!(!answers.contains_key("042"));
        assert!(calls <= 15, "isolating one unknown ID took {calls} calls");
    }

    #[tokio::test]
    async fn throttling_stops_the_calls_and_every_id_still_gets_an_entry() {
        let (answers, calls) = ask_hundred(FailureKind::Throttled).await;
        assert_eq!((answers.len(), calls), (100, 3));
    }
}
