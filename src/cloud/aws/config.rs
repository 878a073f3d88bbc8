//! Builds the AWS SDK's configuration. It uses the SDK's default credential and region providers,
//! and adds timeouts, proxy and CA settings, and support for OpenShift's STS role.

use std::time::Duration;

use anyhow::{Context, ensure};
use aws_config::{
    Region, SdkConfig,
    provider_config::ProviderConfig,
    retry::RetryConfig,
    timeout::TimeoutConfig,
    web_identity_token::{StaticConfiguration, WebIdentityTokenCredentialsProvider},
};
use aws_smithy_http_client::{
    Builder, Connector,
    proxy::ProxyConfig,
    tls::{Provider, TlsContext, TrustStore, rustls_provider::CryptoMode},
};
use aws_smithy_runtime_api::client::http::{
    HttpClient, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use rustls::pki_types::{CertificateDer, pem::PemObject};

use super::checked_connector::CheckedConnector;

const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(5);
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// The SDK's first retry delay. The delay is short because longer retries are left to
/// `crate::sync`, which can wait without blocking other load balancers.
const FIRST_RETRY_AFTER: Duration = Duration::from_millis(250);

/// Where OpenShift expects an operator to mount the token for its STS role.
const OPENSHIFT_TOKEN: &str = "/var/run/secrets/openshift/serviceaccount/token";

/// Loads the configuration. `fallback_region` is used if the SDK's providers find no region.
pub async fn load(fallback_region: Option<&str>) -> anyhow::Result<SdkConfig> {
    let http = http_client()?;
    let timeouts = TimeoutConfig::builder()
        .operation_attempt_timeout(ATTEMPT_TIMEOUT)
        .operation_timeout(CALL_TIMEOUT)
        .build();
    let loader = || {
        aws_config::from_env()
            .http_client(http.clone())
            .timeout_config(timeouts.clone())
            .retry_config(RetryConfig::standard().with_initial_backoff(FIRST_RETRY_AFTER))
    };
    let region = loader().load().await.region().map(ToString::to_string);
    let region = region
        .filter(|name| !name.is_empty())
        .or(fallback_region.map(str::to_owned));
    let region = Region::new(region.context("no AWS region is configured; set AWS_REGION")?);
    let mut loader = loader().region(region.clone());
    // When the operator is installed from OpenShift's console, the OLM Subscription passes the IAM
    // role in this environment variable.
    if let Some(role_arn) = env_var("ROLEARN") {
        let identity = StaticConfiguration {
            web_identity_token_file: env_var("AWS_WEB_IDENTITY_TOKEN_FILE")
                .unwrap_or(OPENSHIFT_TOKEN.to_owned())
                .into(),
            role_arn,
            session_name: "lbsteward".to_owned(),
        };
        let sts = ProviderConfig::without_region()
            .with_region(Some(region))
            .with_http_client(http);
        let provider = WebIdentityTokenCredentialsProvider::builder()
            .configure(&sts)
            .static_configuration(identity);
        loader = loader.credentials_provider(provider.build());
    }
    Ok(loader.load().await)
}

/// Builds an HTTP client that uses the `ring` crate for TLS, as the `kube` crate does. The SDK's
/// default client would add a second cryptography library to the binary.
fn http_client() -> anyhow::Result<SharedHttpClient> {
    let mut trusted = TrustStore::default();
    if let Some(path) = env_var("AWS_CA_BUNDLE") {
        let pem =
            read_bundle(&path).with_context(|| format!("AWS_CA_BUNDLE {path} cannot be used"))?;
        trusted = trusted.with_pem_certificate(pem);
    }
    let tls = TlsContext::builder().with_trust_store(trusted).build()?;
    let client = Builder::new().build_with_connector_fn(move |settings, components| {
        let mut connector = Connector::builder()
            .proxy_config(ProxyConfig::from_env())
            .tls_provider(Provider::Rustls(CryptoMode::Ring))
            .tls_context(tls.clone());
        connector.set_connector_settings(settings.cloned());
        connector.set_sleep_impl(components.and_then(|components| components.sleep_impl()));
        connector.build()
    });
    Ok(http_client_fn(move |settings, components| {
        SharedHttpConnector::new(CheckedConnector(
            client.http_connector(settings, components),
        ))
    }))
}

/// Reads a CA bundle and checks its certificates, because the SDK would panic on a certificate that
/// it cannot parse.
fn read_bundle(path: &str) -> anyhow::Result<Vec<u8>> {
    let (pem, mut roots) = (std::fs::read(path)?, rustls::RootCertStore::empty());
    for certificate in CertificateDer::pem_slice_iter(&pem) {
        roots.add(certificate?)?;
    }
    ensure!(!roots.is_empty(), "it holds no PEM certificate");
    Ok(pem)
}

fn env_var(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
