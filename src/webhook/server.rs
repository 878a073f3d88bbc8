//! The admission webhook's HTTPS server. It reloads its certificate when the files change.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use axum::{Json, Router, extract::State, routing::post};
use axum_server::tls_rustls::RustlsConfig;
use kube::core::{
    DynamicObject,
    admission::{AdmissionRequest, AdmissionResponse, AdmissionReview},
};
use serde_json::Value;
use tracing::{info, warn};

use super::review::Webhook;
use crate::listen::ListenAddress;

/// How often to read the certificate files. They are polled because the kubelet updates a mounted
/// Secret by swapping a symbolic link, which file notifications report unreliably.
const RELOAD_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, PartialEq)]
struct KeyPair {
    certificate: Vec<u8>,
    key: Vec<u8>,
}

impl KeyPair {
    fn read(directory: &Path) -> std::io::Result<Self> {
        Ok(Self {
            certificate: std::fs::read(directory.join("tls.crt"))?,
            key: std::fs::read(directory.join("tls.key"))?,
        })
    }
}

/// Starts serving the webhook in the background, with `tls.crt` and `tls.key` from `directory`.
pub async fn serve(
    webhook: Webhook,
    address: ListenAddress,
    directory: PathBuf,
) -> anyhow::Result<()> {
    let unusable = || {
        format!(
            "cannot use tls.crt and tls.key in {}; check --webhook-cert-dir",
            directory.display()
        )
    };
    let pair = KeyPair::read(&directory).with_context(unusable)?;
    let tls = RustlsConfig::from_pem(pair.certificate.clone(), pair.key.clone())
        .await
        .with_context(unusable)?;
    let listeners = address
        .bind()
        .await
        .with_context(|| format!("cannot listen on {address}; choose another --webhook-addr"))?;
    let routes = Router::new()
        .fallback(post(answer))
        .with_state(Arc::new(webhook));
    for listener in listeners {
        info!(address = %listener.local_addr()?, "serving the webhook");
        let server = axum_server::from_tcp_rustls(listener.into_std()?, tls.clone())?;
        tokio::spawn(server.serve(routes.clone().into_make_service()));
    }
    tokio::spawn(reload(tls, pair, directory));
    Ok(())
}

/// Reloads the certificate and key whenever they change. If the files are missing, half written or
/// mismatched, the last good pair stays in use.
async fn reload(tls: RustlsConfig, mut last_read: KeyPair, directory: PathBuf) {
    loop {
        tokio::time::sleep(RELOAD_EVERY).await;
        let Some(pair) = KeyPair::read(&directory).ok().filter(|it| *it != last_read) else {
            continue;
        };
        last_read = pair.clone();
        match tls.reload_from_pem(pair.certificate, pair.key).await {
            Ok(()) => info!("reloaded the webhook's certificate"),
            Err(error) => warn!(%error, "the webhook's new certificate cannot be used"),
        }
    }
}

async fn answer(
    State(webhook): State<Arc<Webhook>>,
    Json(body): Json<Value>,
) -> Json<AdmissionReview<DynamicObject>> {
    let uid = body["request"]["uid"]
        .as_str()
        .unwrap_or_default()
        .to_owned();
    let review = serde_json::from_value::<AdmissionReview<DynamicObject>>(body).ok();
    let request: Option<AdmissionRequest<DynamicObject>> =
        review.and_then(|review| review.try_into().ok());
    let response = match request {
        Some(request) => webhook.review(&request).await,
        // The webhook never denies a request, so allow this one although it cannot be decoded.
        None => {
            let mut response = AdmissionResponse::invalid("");
            (response.uid, response.allowed, response.result) = (uid, true, Default::default());
            response
        }
    };
    let mut review = response.into_review();
    review.types.api_version = "admission.k8s.io/v1".to_owned();
    Json(review)
}
