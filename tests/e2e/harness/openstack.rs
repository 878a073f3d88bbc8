//! A fake Keystone v3, and a fake Nova for the regions `east` and `west`. Both are written from the
//! published API references, and answer only requests that those describe.

use std::collections::{BTreeMap, BTreeSet};
use std::net::TcpListener;
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use axum_server::tls_rustls::RustlsConfig;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use sha2::{Digest, Sha224};
use tokio::task::JoinHandle;

use super::{NodeWorld, RUNTIME, eventually, with};

const PROJECT: &str = "5f1c0d2e7a9b4c38";

pub struct OpenStack {
    /// The CA certificate that signed the server's certificate, in PEM format.
    pub authority: String,
    state: Shared,
    servers: Vec<JoinHandle<std::io::Result<()>>>,
}

type Shared = Arc<Mutex<Deployment>>;

#[derive(Default)]
pub struct Deployment {
    url: String,
    /// The origin of the endpoints in the catalog. `None` means Keystone's own origin.
    pub catalog_url: Option<String>,
    pub servers: BTreeMap<String, Server>,
    /// Nova's `max_limit`.
    pub page_size: usize,
    pub token_lifetime: SignedDuration,
    /// Whether the user may see `OS-EXT-SRV-ATTR`.
    pub is_admin: bool,
    pub regions_down: BTreeSet<&'static str>,
    /// The tokens that have not been revoked, with their expiry times.
    pub tokens: BTreeMap<String, Timestamp>,
    pub logins: usize,
    /// One entry for each call to Nova: its region, and whether it asked for the first page.
    pub listings: Vec<(String, bool)>,
    pub refused_listings: usize,
}

#[derive(Clone)]
pub struct Server {
    pub id: String,
    pub region: &'static str,
    pub host: &'static str,
    pub metadata: Value,
}

impl Server {
    /// Returns Nova's `hostId`, which is a hash of the project and the host's name.
    pub fn host_id(host: &str) -> String {
        let hash = Sha224::digest(format!("{PROJECT}{host}"));
        hash.iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

impl OpenStack {
    pub const PASSWORD: &str = "correct-horse";
    pub const APPLICATION_SECRET: &str = "battery-staple";
    pub const TOKEN_PREFIX: &str = "gAAAAAB";

    /// Serves HTTPS with the sandbox's temporary certificate, which is valid for loopback.
    pub fn start(world: &NodeWorld) -> Self {
        let ca_file = &world.cluster.endpoints.ca_file;
        let file = |name| ca_file.with_file_name(name);
        let tls = RustlsConfig::from_pem_file(file("apiserver.crt"), file("apiserver.key"));
        let tls = RUNTIME.block_on(tls).expect("the sandbox's certificate");
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        listener.set_nonblocking(true).expect("a socket");
        let state = Arc::new(Mutex::new(Deployment {
            url: format!("https://{}", listener.local_addr().expect("an address")),
            page_size: 1000,
            token_lifetime: SignedDuration::from_hours(1),
            ..Deployment::default()
        }));
        let router = router(&state);
        let server = RUNTIME.spawn(async {
            let server = axum_server::from_tcp_rustls(listener, tls)?;
            server.serve(router.into_make_service()).await
        });
        Self {
            authority: std::fs::read_to_string(ca_file).expect("the sandbox's CA"),
            state,
            servers: vec![server],
        }
    }

    /// Also serves both APIs over plain HTTP on a new port, and returns that origin.
    pub fn also_in_the_clear(&mut self) -> String {
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"));
        let listener = listener.expect("a free port");
        let url = format!("http://{}", listener.local_addr().expect("an address"));
        let serving = axum::serve(listener, router(&self.state));
        self.servers.push(RUNTIME.spawn(serving.into_future()));
        url
    }

    pub fn state(&self) -> MutexGuard<'_, Deployment> {
        self.state.lock()
    }

    /// Returns a `clouds.yaml` with this `auth` section, and with `east` as the default region.
    pub fn clouds_yaml(&self, auth: Value) -> String {
        let auth = with(
            json!({"auth_url": format!("{}/identity/v3", self.state().url)}),
            auth,
        );
        let cloud = json!({"auth": auth, "region_name": "east", "identity_api_version": 3});
        serde_saphyr::to_string(&json!({"clouds": {"openstack": cloud}})).expect("YAML")
    }

    /// Creates a server, and returns its ID.
    pub fn boot(&self, name: &str, region: &'static str, host: &'static str) -> String {
        let servers = &mut self.state().servers;
        let id = format!("9ab4c1de-52f7-4e0a-8c3b-{:012x}", servers.len());
        let server = Server {
            id: id.clone(),
            region,
            host,
            metadata: json!({}),
        };
        servers.insert(name.into(), server);
        id
    }

    pub fn change(&self, name: &str, change: impl FnOnce(&mut Server)) {
        change(self.state().servers.get_mut(name).expect("a server"));
    }

    /// Waits until `lbsteward nodes` has listed `east` in full `count` more times. Use this before
    /// asserting that something did not happen.
    #[track_caller]
    pub fn wait_for_polls(&self, count: usize) {
        let begun = || {
            let is_first = |(region, is_first): &&(String, bool)| region == "east" && *is_first;
            self.state().listings.iter().filter(is_first).count()
        };
        let so_far = begun();
        eventually("further listings", begun, |seen| *seen > so_far + count);
    }
}

impl Drop for OpenStack {
    fn drop(&mut self) {
        self.servers.iter().for_each(JoinHandle::abort);
    }
}

impl Deployment {
    fn accepts(&self, headers: &HeaderMap) -> bool {
        let expiry = self.tokens.get(header(headers, "X-Auth-Token"));
        expiry.is_some_and(|expiry| Timestamp::now() < *expiry)
    }

    fn catalog(&self) -> Value {
        let endpoint = |region: &str, interface: &str, path: &str| {
            let origin = self.catalog_url.as_ref().unwrap_or(&self.url);
            let url = format!("{origin}/{region}/{interface}/{path}");
            json!({"region": region, "region_id": region, "interface": interface, "url": url})
        };
        let nova =
            ["east", "west"].map(|it| ["public", "internal"].map(|to| endpoint(it, to, "v2.1")));
        json!([
            {"type": "compute", "name": "nova", "endpoints": nova.concat()},
            {"type": "image", "name": "glance", "endpoints": [endpoint("east", "public", "v2")]},
        ])
    }

    fn describe(&self, name: &str, server: &Server, names_flavor: bool) -> Value {
        let mut described = json!({
            "id": server.id, "name": name, "status": "ACTIVE", "tenant_id": PROJECT,
            "hostId": Server::host_id(server.host), "metadata": server.metadata, "image": "",
            "OS-EXT-AZ:availability_zone": format!("{}-1", server.region),
            "flavor": {"id": "3", "links": []},
        });
        if names_flavor {
            described["flavor"] = json!({"original_name": "m1.large", "vcpus": 4, "ram": 8192});
        }
        if self.is_admin {
            described["OS-EXT-SRV-ATTR:hypervisor_hostname"] = server.host.into();
        }
        described
    }
}

fn router(state: &Shared) -> Router {
    Router::new()
        .route("/identity/v3/auth/tokens", post(issue).delete(revoke))
        .route("/{region}/public/v2.1/servers/detail", get(list))
        .with_state(state.clone())
}

async fn issue(State(state): State<Shared>, Json(body): Json<Value>) -> Response {
    let mut state = state.lock();
    state.logins += 1;
    let domain = json!({"name": "Corp"});
    let user = json!({"name": "steward", "domain": domain, "password": OpenStack::PASSWORD});
    let by_password = json!({"auth": {
        "identity": {"methods": ["password"], "password": {"user": user}},
        "scope": {"project": {"name": "routers", "domain": {"id": "default"}}},
    }});
    // Keystone refuses a request that has both a scope and an application credential.
    let by_application = json!({"auth": {"identity": {
        "methods": ["application_credential"],
        "application_credential": {"id": "app-1", "secret": OpenStack::APPLICATION_SECRET},
    }}});
    if body != by_password && body != by_application {
        // Quote the request, as a careless gateway might, so that tests can detect a leaked
        // password.
        return failure(StatusCode::UNAUTHORIZED, &body.to_string());
    }
    let secret = format!("{}{}", OpenStack::TOKEN_PREFIX, state.logins);
    let expiry = Timestamp::now() + state.token_lifetime;
    state.tokens.insert(secret.clone(), expiry);
    let token = json!({"token": {
        "methods": body["auth"]["identity"]["methods"], "project": {"id": PROJECT},
        "expires_at": format!("{expiry:.6}"), "catalog": state.catalog(),
    }});
    (
        StatusCode::CREATED,
        [("X-Subject-Token", secret)],
        Json(token),
    )
        .into_response()
}

async fn revoke(State(state): State<Shared>, headers: HeaderMap) -> StatusCode {
    let mut state = state.lock();
    if !state.accepts(&headers) {
        return StatusCode::UNAUTHORIZED;
    }
    let revoked = state.tokens.remove(header(&headers, "X-Subject-Token"));
    revoked.map_or(StatusCode::NOT_FOUND, |_| StatusCode::NO_CONTENT)
}

async fn list(
    State(state): State<Shared>,
    Path(region): Path<String>,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    let mut state = state.lock();
    let query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let mut query: BTreeMap<_, _> = query.into_owned().collect();
    let (marker, limit) = (query.remove("marker"), query.remove("limit"));
    state.listings.push((region.clone(), marker.is_none()));
    if state.regions_down.contains(region.as_str()) {
        return failure(StatusCode::SERVICE_UNAVAILABLE, "down for maintenance");
    }
    if !state.accepts(&headers) {
        state.refused_listings += 1;
        return failure(StatusCode::UNAUTHORIZED, header(&headers, "X-Auth-Token"));
    }
    let version = header(&headers, "X-OpenStack-Nova-API-Version").strip_prefix("2.");
    let (Ok(minor), Ok(limit), true) = (
        version.map_or(Ok(1), str::parse::<u32>),
        limit.map_or(Ok(usize::MAX), |it| it.parse()),
        query.is_empty(),
    ) else {
        return failure(StatusCode::BAD_REQUEST, "invalid version or query");
    };
    let mut servers = state.servers.iter().filter(|(_, it)| it.region == region);
    if marker.is_some_and(|marker| !servers.any(|(_, it)| it.id == marker)) {
        return failure(StatusCode::BAD_REQUEST, "marker not found");
    }
    let limit = limit.min(state.page_size);
    let page: Vec<_> = servers.take(limit).collect();
    let described = page
        .iter()
        .map(|(name, it)| state.describe(name, it, minor >= 47));
    let mut answer = json!({"servers": described.collect::<Vec<_>>()});
    // A full page links to the next page, even if that page is empty.
    if let Some((_, last)) = page.last().filter(|_| page.len() == limit) {
        let href = format!("{}{}?marker={}", state.url, uri.path(), last.id);
        answer["servers_links"] = json!([{"rel": "next", "href": href}]);
    }
    Json(answer).into_response()
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    let value = headers.get(name).and_then(|it| it.to_str().ok());
    value.unwrap_or_default()
}

fn failure(status: StatusCode, message: &str) -> Response {
    let error = json!({"error": {"code": status.as_u16(), "message": message}});
    (status, Json(error)).into_response()
}
