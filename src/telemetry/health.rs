//! The HTTP server for the liveness probe (`/healthz`), the readiness probe (`/readyz`) and
//! Prometheus (`/metrics`).

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use anyhow::Context;
use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use tracing::info;

use super::metrics::Metrics;
use crate::listen::ListenAddress;

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// The readiness flag and the metrics that the server exposes.
#[derive(Clone)]
pub struct Health {
    ready: Arc<AtomicBool>,
    pub metrics: Arc<Metrics>,
}

impl Health {
    pub fn new() -> Self {
        Self {
            ready: Arc::default(),
            metrics: Arc::new(Metrics::new()),
        }
    }

    /// Makes `/readyz` succeed. Readiness does not depend on the cloud's API, because lbsteward
    /// still manages Services while that API is unreachable.
    pub fn set_ready(&self) {
        self.ready.store(true, Ordering::Relaxed);
    }

    /// Starts the server in the background, and returns once it is listening.
    pub async fn serve(&self, address: ListenAddress) -> anyhow::Result<()> {
        let listeners = address.bind().await.with_context(|| {
            format!("cannot listen on {address}; choose another --metrics-addr")
        })?;
        let metrics = self.metrics.clone();
        let routes = Router::new()
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(readiness))
            .route(
                "/metrics",
                get(async move || {
                    let text = metrics
                        .encode()
                        .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
                    ([(CONTENT_TYPE, OPENMETRICS)], text)
                }),
            )
            .with_state(self.clone());
        for listener in listeners {
            info!(address = %listener.local_addr()?, "serving health and metrics");
            tokio::spawn(axum::serve(listener, routes.clone()).into_future());
        }
        Ok(())
    }
}

async fn readiness(State(health): State<Health>) -> (StatusCode, &'static str) {
    if health.ready.load(Ordering::Relaxed) {
        (StatusCode::OK, "ok\n")
    } else {
        (
            StatusCode::SERVICE_UNAVAILABLE,
            "the caches have not synced yet\n",
        )
    }
}
