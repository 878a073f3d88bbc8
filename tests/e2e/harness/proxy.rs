//! A loopback HTTP proxy in front of the apiserver or a cloud, which reports to [`Traffic`].

use std::net::TcpListener;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::header::{AUTHORIZATION, CONNECTION, CONTENT_TYPE, HOST};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum_server::tls_rustls::RustlsConfig;
use futures::StreamExt;
use parking_lot::Mutex;
use tokio::task::JoinHandle;

use super::RUNTIME;
use super::sandbox::Sandbox;
use super::traffic::{Fault, Request, Traffic};

#[derive(Clone, Copy)]
pub enum Upstream {
    /// The API server. The proxy authenticates with this token.
    Kubernetes(&'static str),
    Aws,
    /// GCP's or Azure's API, at this origin.
    Rest(&'static str),
}

pub struct Proxy {
    pub url: String,
    authorizations: Arc<Mutex<Vec<String>>>,
    server: JoinHandle<std::io::Result<()>>,
}

#[derive(Clone)]
struct Route {
    sandbox: &'static Sandbox,
    upstream: Upstream,
    traffic: Arc<Traffic>,
    authorizations: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    pub(super) fn start(
        sandbox: &'static Sandbox,
        upstream: Upstream,
        traffic: Arc<Traffic>,
    ) -> Self {
        Self::serve(sandbox, upstream, traffic, None)
    }

    /// Serves HTTPS with the sandbox's temporary certificate, which is valid for loopback.
    pub(super) fn start_with_tls(
        sandbox: &'static Sandbox,
        upstream: Upstream,
        traffic: Arc<Traffic>,
    ) -> Self {
        let file = |name| sandbox.endpoints.ca_file.with_file_name(name);
        let tls = RustlsConfig::from_pem_file(file("apiserver.crt"), file("apiserver.key"));
        let tls = RUNTIME.block_on(tls).expect("the sandbox's certificate");
        Self::serve(sandbox, upstream, traffic, Some(tls))
    }

    fn serve(
        sandbox: &'static Sandbox,
        upstream: Upstream,
        traffic: Arc<Traffic>,
        tls: Option<RustlsConfig>,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        listener.set_nonblocking(true).expect("a socket");
        let address = listener.local_addr().expect("a bound address");
        let scheme = if tls.is_some() { "https" } else { "http" };
        let authorizations = Arc::<Mutex<_>>::default();
        let router = Router::new()
            .fallback(handle)
            .layer(DefaultBodyLimit::disable())
            .with_state(Route {
                sandbox,
                upstream,
                traffic,
                authorizations: authorizations.clone(),
            });
        let server = RUNTIME.spawn(async {
            match tls {
                Some(tls) => {
                    let server = axum_server::from_tcp_rustls(listener, tls)?;
                    server.serve(router.into_make_service()).await
                }
                None => axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await,
            }
        });
        Self {
            url: format!("{scheme}://{address}"),
            authorizations,
            server,
        }
    }

    /// Returns the `Authorization` header of each request that had one.
    pub fn authorizations(&self) -> Vec<String> {
        self.authorizations.lock().clone()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn handle(
    State(route): State<Route>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let authorization = headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok());
    route
        .authorizations
        .lock()
        .extend(authorization.map(String::from));
    let request = route.describe(&method, &uri, &body);
    route.traffic.observe(&request);
    let fault = route.traffic.record(request.clone());
    let forward = route.forward(method, &uri, headers, body);
    let pass_on = |answer| stream(answer, request.clone(), route.traffic.clone());
    let answer = match fault {
        None => forward.await.map(pass_on),
        Some(Fault::Answer { status, body }) => {
            Ok((StatusCode::from_u16(status).expect("an HTTP status"), body).into_response())
        }
        Some(Fault::Hang) => std::future::pending().await,
        Some(Fault::CutBefore) => Ok(broken_connection()),
        Some(Fault::CutAfter) => forward.await.map(|_| broken_connection()),
        Some(Fault::Trip(wire)) => wire.guard(&request, forward).await.map(pass_on),
        Some(Fault::Rewrite { from, to }) => rewrite(forward.await, from, to).await,
    };
    answer.unwrap_or_else(|_| broken_connection())
}

impl Route {
    fn describe(&self, method: &Method, uri: &Uri, body: &[u8]) -> Request {
        let query = || {
            form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
                .into_owned()
                .collect()
        };
        match self.upstream {
            Upstream::Rest(_) => Request::Rest {
                method: method.to_string(),
                path: uri.path().into(),
                query: query(),
                body: serde_json::from_slice(body).unwrap_or_default(),
            },
            Upstream::Kubernetes(_) => Request::Kubernetes {
                method: method.to_string(),
                path: uri.path().into(),
                query: query(),
                body: serde_json::from_slice(body).unwrap_or_default(),
            },
            Upstream::Aws => {
                let form = || form_urlencoded::parse(body).into_owned();
                let action = form().find(|(name, _)| name == "Action");
                Request::Aws {
                    action: action.map(|(_, action)| action).unwrap_or_default(),
                    parameters: form().collect(),
                }
            }
        }
    }

    async fn forward(
        &self,
        method: Method,
        uri: &Uri,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> reqwest::Result<reqwest::Response> {
        let Sandbox {
            endpoints, cluster, ..
        } = self.sandbox;
        // The fake Azure API needs the original host to build the link to a list's next page.
        if let (Some(host), Upstream::Rest(_)) = (headers.remove(HOST), self.upstream) {
            headers.insert("x-forwarded-host", host);
        }
        headers.remove(CONNECTION);
        // A client that uses this server as its HTTP proxy sends an absolute URL. Ignore that URL's
        // host, so that requests only ever go to the sandbox.
        let path = uri.path_and_query().map_or("/", |it| it.as_str());
        let to = |server: &str| {
            cluster
                .client
                .request(method, format!("{server}{path}"))
                .headers(headers)
        };
        let request = match self.upstream {
            Upstream::Kubernetes(token) => to(&endpoints.server).bearer_auth(token),
            Upstream::Aws => to(&endpoints.aws_endpoint),
            Upstream::Rest(origin) => to(origin),
        };
        request.body(body).send().await
    }
}

/// Streams the response as it arrives, so that watches work. A test can hold it back with
/// [`Traffic::hold_watches`].
fn stream(answer: reqwest::Response, request: Request, traffic: Arc<Traffic>) -> Response {
    let format = answer
        .headers()
        .get(CONTENT_TYPE)
        .map(|it| [(CONTENT_TYPE, it.clone())]);
    let status = answer.status();
    let chunks = answer.bytes_stream().then(move |chunk| {
        let (request, traffic) = (request.clone(), traffic.clone());
        async move {
            traffic.clearance(&request).await;
            chunk
        }
    });
    (status, format, Body::from_stream(chunks)).into_response()
}

async fn rewrite(
    answer: reqwest::Result<reqwest::Response>,
    from: &str,
    to: &str,
) -> reqwest::Result<Response> {
    let answer = answer?;
    Ok((answer.status(), answer.text().await?.replace(from, to)).into_response())
}

/// Returns a response whose body fails, which makes the server close the connection.
fn broken_connection() -> Response {
    let failure = Err::<Bytes, _>(std::io::Error::other("cut off"));
    Body::from_stream(futures::stream::iter([failure])).into_response()
}
