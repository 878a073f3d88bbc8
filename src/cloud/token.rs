//! Gets an access token from Google's or Microsoft's credential library, and explains a failure.
//!
//! The libraries' error messages can contain secrets. So lbsteward never repeats their text, and
//! reports only numeric codes and the fixed strings in this file.

use std::{error::Error, io, time::Duration};

use google_cloud_auth::build_errors;
use lbsteward_core::cloud::{Failure, FailureKind};

/// How long to wait for a token. Without a deadline, the libraries would retry for minutes.
const DEADLINE: Duration = Duration::from_secs(20);

/// The error codes of OAuth's token endpoints, and of Google's API for service accounts.
const KNOWN_CODES: [&str; 8] = [
    "invalid_grant",
    "invalid_client",
    "invalid_request",
    "invalid_scope",
    "invalid_target",
    "unauthorized_client",
    "access_denied",
    "PERMISSION_DENIED",
];

/// Waits up to `DEADLINE` for `token`. On failure, the message ends with `advice`. If lbsteward
/// recognises the cause, the message begins with that cause.
pub async fn token_within_deadline<T>(
    token: impl Future<Output = anyhow::Result<T>>,
    advice: &str,
) -> Result<T, Failure> {
    let cause = match tokio::time::timeout(DEADLINE, token).await {
        Ok(Ok(token)) => return Ok(token),
        Ok(Err(error)) => error
            .chain()
            .find_map(describe_refusal)
            .or_else(|| error.chain().find_map(describe_fault)),
        Err(_) => Some(format!("no token came within {} s", DEADLINE.as_secs())),
    };
    Err(FailureKind::Unreachable
        .because(cause.map_or(advice.to_owned(), |cause| format!("{cause}, so {advice}"))))
}

/// Describes a login that the token service refused. Returns `None` unless the error's text has one
/// of Microsoft's `AADSTS` numbers or one of `KNOWN_CODES`. The text has to be searched because the
/// libraries do not expose the code in any other way.
fn describe_refusal(error: &(dyn Error + 'static)) -> Option<String> {
    let text = error.to_string();
    let number = text.split("AADSTS").skip(1).find_map(|rest| {
        let digits = rest.split(|c: char| !c.is_ascii_digit()).next()?;
        digits.parse::<u32>().ok()
    });
    let known = || KNOWN_CODES.into_iter().find(|code| text.contains(code));
    let code = number
        .map(|number| format!("AADSTS{number}"))
        .or_else(|| known().map(str::to_owned))?;
    Some(format!("the token service refuses the login with {code}"))
}

/// Describes an HTTP or file error, using only its type and status code. Returns `None` for any
/// other error.
fn describe_fault(error: &(dyn Error + 'static)) -> Option<String> {
    if let Some(error) = error.downcast_ref::<reqwest::Error>() {
        return Some(match error.status() {
            Some(status) => format!("the token service answers HTTP {}", status.as_u16()),
            None => "the token service cannot be reached".to_owned(),
        });
    }
    if let Some(error) = error.downcast_ref::<build_errors::Error>() {
        let problem = if error.is_loading() {
            "cannot be opened"
        } else {
            "is not valid"
        };
        return Some(format!("the credentials file {problem}"));
    }
    let kind = error.downcast_ref::<io::Error>()?.kind();
    Some(format!("reading the credentials fails with \"{kind}\""))
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_token_error_shows_its_cause_and_none_of_its_text() {
        let missing = io::Error::new(io::ErrorKind::NotFound, "hunter2");
        for (error, expected) in [
            (
                anyhow!("AADSTS700213: no match for hunter2").context("the login failed"),
                "the token service refuses the login with AADSTS700213, so ADVICE",
            ),
            (
                anyhow!(r#"body=<{{"error":"invalid_grant","assertion":"hunter2"}}>"#),
                "the token service refuses the login with invalid_grant, so ADVICE",
            ),
            (
                anyhow::Error::new(missing),
                "reading the credentials fails with \"entity not found\", so ADVICE",
            ),
            (anyhow!("AADSTShunter2"), "ADVICE"),
        ] {
            let failure = token_within_deadline::<()>(async { Err(error) }, "ADVICE").await;
            assert_eq!(failure.unwrap_err().message, expected);
        }
        let failure = token_within_deadline::<()>(std::future::pending(), "ADVICE").await;
        assert_eq!(
            failure.unwrap_err().message,
            "no token came within 20 s, so ADVICE"
        );
    }
}
