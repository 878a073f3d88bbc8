//! What every use of reqwest needs.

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
