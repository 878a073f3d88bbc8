//! An in-memory stand-in for AWS, served on a loopback port. The end-to-end tests use moto, but
//! moto is too slow for thousands of load balancers.

mod access;
mod account;
mod application;
mod calls;
mod query;

use std::sync::Arc;

use anyhow::{Result, ensure};
use axum::{Router, http::StatusCode, routing::post, serve::ListenerExt};
use parking_lot::Mutex;
use tokio::{net::TcpListener, task::JoinHandle};

pub use account::{Account, CLIENTS, CLUSTER_TAG, REGION, Tags};
pub use application::Member;
pub use calls::Calls;
use query::{ErrorCode, Query};

/// The running stand-in. Dropping it stops the server.
pub struct Aws {
    pub endpoint: String,
    pub account: Arc<Mutex<Account>>,
    pub calls: Calls,
    server: JoinHandle<std::io::Result<()>>,
}

impl Aws {
    pub async fn start() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let endpoint = format!("http://{}", listener.local_addr()?);
        let (account, calls) = (Arc::<Mutex<Account>>::default(), Calls::default());
        let handler = {
            let (account, calls) = (account.clone(), calls.clone());
            move |body: String| std::future::ready(answer(&mut account.lock(), &calls, &body))
        };
        let listener = listener.tap_io(|it| drop(it.set_nodelay(true)));
        let server = axum::serve(listener, Router::new().route("/", post(handler)));
        Ok(Self {
            endpoint,
            account,
            calls,
            server: tokio::spawn(server.into_future()),
        })
    }

    /// Fails unless every resource has the tag `revision` with this value. A low number of calls
    /// would be meaningless if the operator had left resources untagged.
    pub fn ensure_all_have(&self, revision: u32) -> Result<()> {
        self.ensure_all_tagged("revision", &revision.to_string())
    }

    pub fn ensure_all_tagged(&self, key: &str, value: &str) -> Result<()> {
        let behind = self.account.lock().lacking(key, value);
        ensure!(
            behind == 0,
            "the operator reports success, but {behind} resources lack {key}={value}"
        );
        Ok(())
    }
}

impl Drop for Aws {
    fn drop(&mut self) {
        self.server.abort();
    }
}

fn answer(account: &mut Account, calls: &Calls, body: &str) -> (StatusCode, String) {
    let mut query = Query::parse(body);
    let answer = query.answer(account);
    calls.record(query.action(), query.balancers_read());
    match answer {
        Ok(document) => (StatusCode::OK, document),
        Err(ErrorCode(code)) => {
            eprintln!(
                "the stand-in for AWS answers {} with {code}",
                query.action()
            );
            let error =
                format!("<ErrorResponse><Error><Code>{code}</Code></Error></ErrorResponse>");
            (StatusCode::BAD_REQUEST, error)
        }
    }
}
