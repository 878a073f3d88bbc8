//! Shared set-up for the tests. A sandbox is a real API server, a cloud provider and an emulated
//! cloud (moto, for AWS). Most tests share a sandbox, and each test has its own [`World`] in it:
//!
//! ```text
//! operator ──> proxy ──> apiserver <── cloud provider
//!     └──────> proxy ──> moto <─────────────┘
//! ```
//!
//! Both proxies report to one [`Traffic`](traffic::Traffic), which records requests and injects
//! faults. The tests are synchronous, and reach the API server and moto without a proxy.

mod account;
mod admission;
mod by_hand;
mod cloud;
mod cluster;
mod command;
mod crash;
mod editor;
mod firewall;
mod foreign;
mod frontends;
mod ingress;
mod mutator;
mod nodes;
mod openstack;
mod operator;
mod other_clouds;
mod pod;
mod policy;
mod pool;
mod port;
mod proxy;
mod release;
mod replacement;
mod rival;
mod sandbox;
mod shard;
mod sweeps;
mod timeline;
mod traffic;
mod vsphere;
mod wait;
mod webhook;
mod world;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use tokio::runtime::Runtime;

pub use admission::{Answer, RULES, UNWRITTEN, lb_service, path_of};
pub use cloud::Kind;
pub use command::{Outcome, lbsteward, lbsteward_in, render};
pub use crash::Scenario;
pub use firewall::CERTIFICATE;
pub use frontends::{Frontend, alb};
pub use ingress::{Ingress, manifest, with};
pub use nodes::{Machines, NodeWorld};
pub use openstack::{OpenStack, Server};
pub use other_clouds::{Tagged, Vendor, unused_address};
pub use pod::{ARBITRARY_USER, Network, Pod};
pub use policy::Policy;
pub use port::Port;
pub use release::{V0_1, V0_2, drain_start};
pub use replacement::{NEW, OLD, scoped};
pub use shard::{OPERATOR_NAMESPACE, ROUTER_NAMESPACE};
pub use timeline::Timeline;
pub use traffic::{Fault, Request};
pub use vsphere::{Sessions, VCenter};
pub use wait::{eventually, eventually_eq};
pub use world::World;

/// The annotations that AWS's controllers read.
pub mod aws {
    pub const PREFIX: &str = "service.beta.kubernetes.io/aws-load-balancer-";
    pub const TAGS: &str = "service.beta.kubernetes.io/aws-load-balancer-additional-resource-tags";
    pub const INTERNAL: &str = "service.beta.kubernetes.io/aws-load-balancer-internal";
    pub const SCHEME: &str = "service.beta.kubernetes.io/aws-load-balancer-scheme";
    pub const TYPE: &str = "service.beta.kubernetes.io/aws-load-balancer-type";
}

/// The annotation that the operator changes to make a cloud controller reconcile a Service.
pub const RESYNC: &str = "lbsteward.io/resync-requested";

/// The annotation in which the operator lists what it has written.
pub const LEDGER: &str = "lbsteward.io/ledger";

/// Runs the proxies, and the harness's own requests.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("a tokio runtime"));

/// The client for the harness's own plain HTTP requests.
static HTTP: LazyLock<reqwest::Client> = LazyLock::new(|| http_client(Vec::new()));

/// Returns the absolute path of a file in the repository.
pub fn in_repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Asserts that `text` mentions every one of `words`.
#[track_caller]
pub fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is missing from:\n{text}");
    }
}

/// Asserts that `text` fits a terminal of 80 columns and has no control characters. A line without
/// spaces, such as a host name, may be wider.
#[track_caller]
pub fn assert_fits(text: &str) {
    for line in text.lines() {
        let fits = line.chars().count() <= 80 || !line.contains(' ');
        assert!(
            fits && !line.contains(char::is_control),
            "{line:?} in:\n{text}"
        );
    }
}

/// Returns `count` distinct tags whose keys start with `prefix`.
pub fn numbered_tags(prefix: &str, count: usize) -> serde_json::Value {
    (0..count)
        .map(|n| (format!("{prefix}{n:02}"), "x"))
        .collect()
}

/// Returns the items of a JSON list, or an empty slice if the value is not a list.
pub fn items(list: &serde_json::Value) -> &[serde_json::Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Returns the content of a JSON string, and panics on any other value.
#[track_caller]
pub fn text(value: &serde_json::Value) -> String {
    match value.as_str() {
        Some(text) => text.to_owned(),
        None => panic!("expected a string, found {value}"),
    }
}

fn http_client(trusted: Vec<reqwest::Certificate>) -> reqwest::Client {
    // An error only means that the provider is already installed.
    #[expect(deprecated, reason = "loopback needs no post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only(trusted);
    builder.build().expect("an HTTP client")
}
