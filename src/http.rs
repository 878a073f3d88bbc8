//! What every use of reqwest needs.

use std::time::Duration;

use reqwest::{Client, ClientBuilder, Response, redirect::Policy};

/// Azure's one load balancer holds the rules of every Service.
const MAX_ANSWER_MIB: usize = 32;

/// The client follows no redirect, as that would carry the token to wherever it leads.
pub fn client(timeout: Duration) -> ClientBuilder {
    install_tls_provider();
    Client::builder().redirect(Policy::none()).timeout(timeout)
}

/// Reads an answer's body, or says why it cannot be used.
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

pub fn install_tls_provider() {
    // An error only says that one is installed.
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but it is what kube and the AWS client use"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

pub fn root_cause(error: &reqwest::Error) -> String {
    let chain = std::iter::successors(Some(error as &dyn std::error::Error), |&error| {
        error.source()
    });
    chain.last().map(ToString::to_string).unwrap_or_default()
}
