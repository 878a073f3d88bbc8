//! HTTP helpers for calling OpenStack and vCenter. Failures are returned as condition values for
//! the NodeMetadata's status. The parameter `call` describes the request in those messages, such as
//! "logging in to Keystone". A message never quotes the response body, which may hold a token.

use std::time::Duration;

use lbsteward_core::condition::{ConditionValue, Reason};
use reqwest::{Certificate, Client, RequestBuilder, Response, StatusCode};
use serde::de::DeserializeOwned;

use super::credentials::Credentials;
use crate::http::{self, root_cause};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(30);

/// Builds an HTTP client. TLS certificates are always verified: against the Secret's `ca.crt` (or
/// `cacert`) if it has one, and otherwise against the system's roots.
pub fn client(credentials: &Credentials) -> Result<Client, ConditionValue> {
    let mut builder = http::client(TIMEOUT).connect_timeout(CONNECT_TIMEOUT);
    let entry = |key| Some((key, credentials.bytes(key)?));
    if let Some((key, pem)) = entry("ca.crt").or(entry("cacert")) {
        let trusted = Certificate::from_pem_bundle(pem)
            .ok()
            .filter(|all| !all.is_empty());
        builder = builder.tls_certs_only(
            trusted
                .ok_or_else(|| credentials.invalid(&format!("{key} holds no PEM certificate")))?,
        );
    }
    builder
        .build()
        .map_err(|error| credentials.invalid(&root_cause(&error)))
}

/// Sends a request, and returns the response whatever its HTTP status.
pub async fn send(call: &str, request: RequestBuilder) -> Result<Response, ConditionValue> {
    request
        .send()
        .await
        .map_err(|error| unreachable(call, &root_cause(&error)))
}

pub async fn expect_success(
    call: &str,
    request: RequestBuilder,
) -> Result<Response, ConditionValue> {
    let response = send(call, request).await?;
    match response.status() {
        status if status.is_success() => Ok(response),
        status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
            Err(denied(call, status.as_str()))
        }
        status => Err(unreachable(call, &format!("HTTP {status}"))),
    }
}

pub async fn json<T: DeserializeOwned>(
    call: &str,
    response: Response,
) -> Result<T, ConditionValue> {
    let body = http::body(response).await;
    serde_json::from_slice(&body.map_err(|cause| unreachable(call, &cause))?).map_err(|_| {
        unreachable(
            call,
            "the response is truncated or has an unexpected format",
        )
    })
}

/// Returns the condition for a failed call that is not reported as [`denied`].
pub fn unreachable(call: &str, cause: &str) -> ConditionValue {
    ConditionValue::unknown(
        Reason::CloudUnreachable,
        format!("{call} failed ({cause}); Nodes keep their current metadata"),
    )
}

/// Returns the condition for a call that failed authentication or authorization.
pub fn denied(call: &str, cause: &str) -> ConditionValue {
    ConditionValue::no(
        Reason::AccessDenied,
        format!("{call} was refused ({cause}); check the credentials and their permissions"),
    )
}
