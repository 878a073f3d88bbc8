//! Shared setup for the HTTP clients that use reqwest: the TLS provider, a size limit for response
//! bodies, and short error texts.

use std::time::Duration;

use reqwest::{Client, ClientBuilder, Response, redirect::Policy};

/// The largest response body that is accepted. The limit is high because, on Azure, a single load
/// balancer holds the rules of every Service.
const MAX_ANSWER_MIB: usize = 32;

/// Returns a builder for a client with this timeout. The client follows no redirects, because a
/// redirect could send the access token to another host.
pub fn client(timeout: Duration) -> ClientBuilder {
    install_tls_provider();
    Client::builder().redirect(Policy::none()).timeout(timeout)
}

/// Reads a response's body. The error says why the body cannot be used.
pub async fn body(mut response: Response) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| root_cause(&error))? {
        body.extend(chunk);
        if body.len() > MAX_ANSWER_MIB << 20 {
            return Err(format!(
                "it is larger than the limit of {MAX_ANSWER_MIB} MiB"
            ));
        }
    }
    Ok(body)
}

/// Makes ring the process's default cryptography provider for rustls. Calling this twice is safe.
pub fn install_tls_provider() {
    // An error only means that a provider is already installed.
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but it is what kube and the AWS client use"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Returns the text of the innermost error in the chain of causes.
pub fn root_cause(error: &reqwest::Error) -> String {
    let chain = std::iter::successors(Some(error as &dyn std::error::Error), |&error| {
        error.source()
    });
    chain.last().map(ToString::to_string).unwrap_or_default()
}
