//! Reports throttled AWS requests to lbsteward's rate limiter. The SDK retries a throttled request
//! itself, and the retry may succeed. Without this interceptor, the rate limiter would then not
//! learn that it should slow down.

use std::sync::Arc;

use aws_smithy_runtime_api::{
    box_error::BoxError,
    client::{
        interceptors::{Intercept, context::BeforeDeserializationInterceptorContextRef},
        runtime_components::RuntimeComponents,
    },
};
use aws_smithy_types::config_bag::{ConfigBag, Storable, StoreReplace};

use crate::cloud::rate_limiter::AdaptiveRateLimiter;

pub fn is_throttling(code: &str, status: Option<u16>) -> bool {
    status == Some(429)
        || matches!(
            code,
            "Throttling" | "ThrottlingException" | "RequestLimitExceeded" | "DependencyThrottle"
        )
}

/// An SDK interceptor that slows down the rate limiter when a request is throttled.
#[derive(Debug, Clone)]
pub struct ThrottleInterceptor(pub Arc<AdaptiveRateLimiter>);

/// Stored in a call's state after its first throttled attempt, so that the call slows down the rate
/// limiter only once.
#[derive(Debug)]
struct ThrottleCounted;

impl Storable for ThrottleCounted {
    type Storer = StoreReplace<Self>;
}

impl Intercept for ThrottleInterceptor {
    fn name(&self) -> &'static str {
        "ThrottleInterceptor"
    }

    fn read_after_transmit(
        &self,
        context: &BeforeDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        call: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let (status, body) = (context.response().status(), context.response().body());
        if status.is_success() || call.load::<ThrottleCounted>().is_some() {
            return Ok(());
        }
        // The body is already in memory, because `CheckedConnector` has loaded it.
        let code = body.bytes().and_then(error_code).unwrap_or_default();
        if is_throttling(&code, Some(status.as_u16())) {
            call.interceptor_state().store_put(ThrottleCounted);
            self.0.throttled(None);
        }
        Ok(())
    }
}

fn error_code(body: &[u8]) -> Option<String> {
    let document = roxmltree::Document::parse(str::from_utf8(body).ok()?).ok()?;
    let code = document.descendants().find(|it| it.has_tag_name("Code"))?;
    code.text().map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use std::{
        num::NonZeroU32,
        sync::atomic::{AtomicU32, Ordering},
    };

    use aws_sdk_elasticloadbalancing::{
        Client, Config,
        config::{Credentials, Region, retry::RetryConfig},
    };
    use aws_smithy_runtime_api::client::{
        http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn},
        orchestrator::{HttpRequest, HttpResponse},
    };

    use super::*;

    /// A connector that fails twice with this error code, and then succeeds.
    #[derive(Debug)]
    struct FailsTwice(&'static str, AtomicU32);

    impl HttpConnector for FailsTwice {
        fn call(&self, _: HttpRequest) -> HttpConnectorFuture {
            let (status, body) = match self.1.fetch_add(1, Ordering::Relaxed) {
                0 | 1 => (
                    503,
                    format!(
                        "<ErrorResponse><Error><Code>{}</Code></Error></ErrorResponse>",
                        self.0
                    ),
                ),
                _ => (
                    200,
                    "<AddTagsResponse><AddTagsResult/></AddTagsResponse>".to_owned(),
                ),
            };
            HttpConnectorFuture::ready(Ok(HttpResponse::new(
                status.try_into().unwrap(),
                body.into(),
            )))
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_call_that_succeeds_after_throttled_attempts_halves_the_rate_once() {
        for (code, slowdown) in [("Throttling", 2), ("ServiceUnavailable", 1)] {
            let rate_limiter = Arc::new(AdaptiveRateLimiter::new(NonZeroU32::MAX));
            let aws = SharedHttpConnector::new(FailsTwice(code, AtomicU32::new(0)));
            let config = Config::builder()
                .behavior_version_latest()
                .region(Region::new("us-east-1"))
                .endpoint_url("http://127.0.0.1:1")
                .credentials_provider(Credentials::new("dummy", "dummy", None, None, "test"))
                .retry_config(RetryConfig::standard())
                .http_client(http_client_fn(move |_, _| aws.clone()))
                .interceptor(ThrottleInterceptor(rate_limiter.clone()));

            Client::from_conf(config.build())
                .add_tags()
                .send()
                .await
                .unwrap();

            assert_eq!(rate_limiter.slowdown(), slowdown, "slowdown after {code}");
        }
    }
}
