//! The HTTP client for the JSON APIs of Google Cloud and Azure. It limits the rate of calls and the
//! size of responses, follows pagination, and converts errors into `Failure` values.

use std::{collections::HashSet, num::NonZeroU32, time::Duration};

use lbsteward_core::cloud::{Failure, FailureKind};
use reqwest::{Client, Method, RequestBuilder, StatusCode, Url, header::RETRY_AFTER};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{interface::Observer, rate_limiter::AdaptiveRateLimiter};
use crate::http::{self, root_cause};

const CALL_TIMEOUT: Duration = Duration::from_secs(20);

/// The cloud-specific rules for interpreting an error response.
pub struct ErrorDialect {
    /// The cloud's name, for messages.
    pub cloud: &'static str,
    /// Extracts the cloud's error code from a response body.
    pub code: fn(&Value) -> Option<&str>,
    /// Classifies an error code. If this returns `None`, the HTTP status decides.
    pub kind: fn(&str) -> Option<FailureKind>,
    /// Returns special advice for an error code that denies access. `None` selects the usual
    /// advice, which is to add the permission to lbsteward's role.
    pub remedy: fn(&str) -> Option<&'static str>,
}

/// A rate-limited client for one cloud's JSON API.
pub struct Rest {
    dialect: ErrorDialect,
    origin: Url,
    client: Client,
    rate_limiter: AdaptiveRateLimiter,
    observer: Observer,
}

/// Describes a call for messages and metrics: the permission that it needs, and the resource that
/// it acts on.
#[derive(Clone, Copy)]
pub struct Call<'a>(pub &'static str, pub &'a str);

impl Rest {
    pub fn new(
        dialect: ErrorDialect,
        origin: Url,
        calls_per_second: NonZeroU32,
        observer: Observer,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            dialect,
            origin,
            client: http::client(CALL_TIMEOUT).build()?,
            rate_limiter: AdaptiveRateLimiter::new(calls_per_second),
            observer,
        })
    }

    /// Builds a URL on the configured origin from path segments, and escapes each segment.
    pub fn url<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.origin.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.clear().extend(segments);
        }
        url
    }

    /// Converts a link from a response into a URL on the configured origin. Only the link's path
    /// and query are used, so that the access token is never sent to another host.
    pub fn link(&self, link: &str) -> Option<Url> {
        let (link, mut url) = (Url::parse(link).ok()?, self.origin.clone());
        url.set_path(link.path());
        url.set_query(link.query());
        Some(url)
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        call: Call<'_>,
        url: Url,
        token: &str,
    ) -> Result<T, Failure> {
        self.send(call, self.request(Method::GET, url, token)).await
    }

    pub fn request(&self, method: Method, url: Url, token: &str) -> RequestBuilder {
        self.client.request(method, url).bearer_auth(token)
    }

    /// Sends a request within the rate limit, and parses the JSON response. An empty body is parsed
    /// as `null`.
    pub async fn send<T: DeserializeOwned>(
        &self,
        call: Call<'_>,
        request: RequestBuilder,
    ) -> Result<T, Failure> {
        self.rate_limiter.wait_for_turn().await;
        let result = self.answer(call, request).await;
        (self.observer)(call.0, result.as_ref().err().map(|failure| failure.kind));
        result
    }

    async fn answer<T: DeserializeOwned>(
        &self,
        call: Call<'_>,
        request: RequestBuilder,
    ) -> Result<T, Failure> {
        let response = request
            .send()
            .await
            .map_err(|error| self.unanswered(call, &root_cause(&error)))?;
        let status = response.status();
        let retry_after = response
            .headers()
            .get(RETRY_AFTER)
            .and_then(|it| it.to_str().ok()?.parse().ok());
        let body = http::body(response)
            .await
            .map_err(|cause| self.unanswered(call, &cause))?;
        if status.is_success() {
            let body = if body.is_empty() { b"null" } else { &body[..] };
            return serde_json::from_slice(body).map_err(|_| {
                self.unanswered(call, "the response is cut off or has an unexpected format")
            });
        }
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let failure = self.failure(call, status, (self.dialect.code)(&body).unwrap_or_default());
        if failure.kind == FailureKind::Throttled {
            self.rate_limiter
                .throttled(retry_after.map(Duration::from_secs));
        }
        Err(failure)
    }

    /// Builds the `Failure` for an error response with this HTTP status and error code. The code
    /// appears in the message, so only its first 64 letters and digits are kept.
    pub fn failure(&self, Call(action, resource): Call, status: StatusCode, code: &str) -> Failure {
        let (cloud, code) = (
            self.dialect.cloud,
            code.chars()
                .filter(char::is_ascii_alphanumeric)
                .take(64)
                .collect::<String>(),
        );
        let is_write =
            !action.ends_with("read") && !action.ends_with("get") && !action.ends_with("list");
        let kind = (self.dialect.kind)(&code).unwrap_or(match status {
            StatusCode::FORBIDDEN => FailureKind::Denied,
            StatusCode::TOO_MANY_REQUESTS => FailureKind::Throttled,
            // A list call (`read` on Azure) that gets a 404 does not mean that a resource is gone.
            // More likely, a flag or the endpoint is wrong.
            StatusCode::NOT_FOUND if !action.ends_with("read") && !action.ends_with("list") => {
                FailureKind::NotFound
            }
            StatusCode::PRECONDITION_FAILED => FailureKind::Conflict,
            StatusCode::BAD_REQUEST if is_write => FailureKind::Refused,
            _ => FailureKind::Unreachable,
        });
        let message = match kind {
            FailureKind::Denied => format!(
                "{cloud} denies {action} on {resource} ({code}); {}",
                (self.dialect.remedy)(&code).unwrap_or("allow it in lbsteward's role")
            ),
            FailureKind::Throttled => format!(
                "{cloud} throttles {action} on {resource}; lbsteward backs off and tries again"
            ),
            FailureKind::NotFound => format!("{resource} is gone"),
            FailureKind::Conflict => {
                format!("{resource} is being changed by something else; lbsteward tries again")
            }
            FailureKind::TooManyTags => {
                format!("{resource} has reached its limit of tags; remove some")
            }
            FailureKind::Refused => format!("{cloud} refuses {action} on {resource} with {code}"),
            FailureKind::Unreachable => format!(
                "{action} on {resource} failed with HTTP {} {code:?}; if this lasts, check the credentials, the flags and the endpoint",
                status.as_u16()
            ),
        };
        Failure { kind, message }
    }

    /// Builds the `Failure` for a call that got no response, or a response that cannot be used.
    pub fn unanswered(&self, Call(action, resource): Call, cause: &str) -> Failure {
        let message = format!(
            "no usable answer to {action} on {resource} ({cause}); if this lasts, check the network, the proxy settings and the endpoint"
        );
        FailureKind::Unreachable.because(message)
    }

    /// Reads all pages of a list. The function `page` returns a response's items and the URL of the
    /// next page, or `None` if the response is not a valid page.
    pub async fn list<P: DeserializeOwned, T>(
        &self,
        call: Call<'_>,
        first: Url,
        token: &str,
        page: impl Fn(P) -> Option<(Vec<T>, Option<Url>)>,
    ) -> Result<Vec<T>, Failure> {
        let (mut all, mut next, mut seen) = (Vec::new(), Some(first), HashSet::new());
        while let Some(url) = next {
            if !seen.insert(url.clone()) {
                return Err(self.unanswered(
                    call,
                    "the server keeps returning a link to a page that was already read",
                ));
            }
            let items;
            (items, next) = page(self.get(call, url, token).await?).ok_or_else(|| {
                self.unanswered(call, "the response is not a page of the requested list")
            })?;
            all.extend(items);
        }
        Ok(all)
    }
}
