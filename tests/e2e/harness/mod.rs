//! Set-up for the tests. They share a sandbox; each has a [`World`] of its own in it:
//!
//! ```text
//! operator ──> proxy ──> apiserver <── cloud provider
//!     └──────> proxy ──> moto <─────────────┘
//! ```
//!
//! Both proxies report to one [`Traffic`](traffic::Traffic), which records requests and injects
//! faults. The tests themselves reach the apiserver and moto directly, and are synchronous.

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

/// The annotation with which the operator makes a cloud controller look at a Service again.
pub const RESYNC: &str = "lbsteward.io/resync-requested";

/// The annotation in which the operator lists what it has written.
pub const LEDGER: &str = "lbsteward.io/ledger";

/// Runs the proxies, and the harness's own requests.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("a tokio runtime"));

/// For the harness's own requests over plain HTTP.
static HTTP: LazyLock<reqwest::Client> = LazyLock::new(|| http_client(Vec::new()));

/// A path in the checkout.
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

/// Asserts that `text` reads well on a terminal of 80 columns. Only a host name may be wider.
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

/// `count` distinct tags, whose keys start with `prefix`.
pub fn numbered_tags(prefix: &str, count: usize) -> serde_json::Value {
    (0..count)
        .map(|n| (format!("{prefix}{n:02}"), "x"))
        .collect()
}

/// The items of a JSON list; none if it is absent.
pub fn items(list: &serde_json::Value) -> &[serde_json::Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The content of a JSON string.
#[track_caller]
pub fn text(value: &serde_json::Value) -> String {
    match value.as_str() {
        Some(text) => text.to_owned(),
        None => panic!("expected a string, found {value}"),
    }
}

fn http_client(trusted: Vec<reqwest::Certificate>) -> reqwest::Client {
    // An error only says that another thread has installed it already.
    #[expect(deprecated, reason = "loopback needs no post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only(trusted);
    builder.build().expect("an HTTP client")
}
