//! Records one operator's requests to Kubernetes and the cloud in a single sequence, and injects
//! faults into them.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::crash::Tripwire;
use super::eventually;

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    Kubernetes {
        method: String,
        path: String,
        query: BTreeMap<String, String>,
        body: Value,
    },
    Aws {
        action: String,
        parameters: BTreeMap<String, String>,
    },
    /// A request to GCP or Azure.
    Rest {
        method: String,
        path: String,
        query: BTreeMap<String, String>,
        body: Value,
    },
}

impl Request {
    pub fn is_write(&self) -> bool {
        match self {
            Self::Kubernetes { method, .. } | Self::Rest { method, .. } => method != "GET",
            Self::Aws { action, .. } => {
                !["Describe", "Get"].iter().any(|it| action.starts_with(it))
            }
        }
    }

    pub fn is_aws(&self) -> bool {
        matches!(self, Self::Aws { .. })
    }

    pub fn is_aws_write(&self) -> bool {
        self.is_aws() && self.is_write()
    }

    pub fn is_cloud(&self) -> bool {
        !matches!(self, Self::Kubernetes { .. })
    }

    pub fn is_cloud_write(&self) -> bool {
        self.is_cloud() && self.is_write()
    }

    pub fn asks_for_a_later_page(&self) -> bool {
        matches!(self, Self::Rest { query, .. } if query.keys().any(|it| it.to_lowercase().ends_with("token")))
    }

    pub fn is_action(&self, name: &str) -> bool {
        matches!(self, Self::Aws { action, .. } if action == name)
    }

    pub fn is_method(&self, name: &str) -> bool {
        matches!(self, Self::Kubernetes { method, .. } if method == name)
    }

    /// Returns whether this is a Kubernetes request whose path contains `piece`. A `$` in `piece`
    /// matches the end of the path.
    pub fn path_has(&self, piece: &str) -> bool {
        matches!(self, Self::Kubernetes { path, .. } if format!("{path}$").contains(piece))
    }

    pub fn has_query(&self, name: &str, value: &str) -> bool {
        matches!(self, Self::Kubernetes { query, .. } if query.get(name).is_some_and(|it| it == value))
    }

    pub fn writes_service(&self) -> bool {
        self.is_write() && self.path_has("/services")
    }

    pub fn writes_only_finalizers(&self) -> bool {
        let rest = json!({"metadata": {"finalizers": null, "resourceVersion": null}});
        matches!(self, Self::Kubernetes { body, .. } if super::with(body.clone(), rest) == json!({"metadata": {}}))
            && self.mentions("finalizers")
    }

    pub fn creates_service(&self) -> bool {
        self.is_method("POST") && self.path_has("/services")
    }

    pub fn deletes_service(&self) -> bool {
        self.is_method("DELETE") && self.path_has("/services")
    }

    /// Returns whether `piece` occurs in a Kubernetes request's body, in an AWS parameter, or in
    /// the path or body of a request to GCP or Azure.
    pub fn mentions(&self, piece: &str) -> bool {
        match self {
            Self::Kubernetes { body, .. } => body.to_string().contains(piece),
            Self::Aws { parameters, .. } => parameters.values().any(|it| it.contains(piece)),
            Self::Rest { path, body, .. } => {
                path.contains(piece) || body.to_string().contains(piece)
            }
        }
    }

    pub fn lists_load_balancers(&self) -> bool {
        self.is_action("DescribeLoadBalancers") && self.names_nothing()
    }

    /// Returns whether this is an unfiltered AWS list call for anything other than load balancers.
    pub fn scans_account(&self) -> bool {
        self.names_nothing() && !self.lists_load_balancers()
    }

    /// Returns whether this is an AWS `Describe…` call without a filter.
    fn names_nothing(&self) -> bool {
        let is_filter = |name: &String| {
            !["Action", "Version", "PageSize", "MaxResults"].contains(&name.as_str())
        };
        matches!(self, Self::Aws { action, parameters }
            if action.starts_with("Describe")
                && !parameters.iter().any(|(name, value)| is_filter(name) && !value.is_empty()))
    }

    /// Returns whether this call reads the tags of load balancers. Additional calls for an NLB's
    /// parts, or for later pages of a list, do not count.
    pub fn reads_load_balancer_tags(&self) -> bool {
        if let Self::Rest { path, .. } = self {
            let is_list = path.ends_with("/forwardingRules") || path.ends_with("/loadBalancers");
            return is_list && !self.asks_for_a_later_page();
        }
        self.is_action("DescribeTags")
            && (self.mentions(":loadbalancer/") || !self.mentions("arn:"))
    }
}

#[derive(Clone, Debug)]
pub enum Fault {
    /// Responds without forwarding the request.
    Answer { status: u16, body: String },
    /// Neither forwards nor answers.
    Hang,
    /// Drops the connection without forwarding.
    CutBefore,
    /// Forwards the request, then drops the connection instead of responding.
    CutAfter,
    /// Lets the [`Tripwire`] decide whether to forward the request, and whether to respond.
    Trip(Arc<Tripwire>),
    /// Replaces text in the server's answer.
    Rewrite {
        from: &'static str,
        to: &'static str,
    },
}

impl Fault {
    pub fn kubernetes(status: u16, reason: &str) -> Self {
        let body = json!({
            "apiVersion": "v1", "kind": "Status", "status": "Failure",
            "code": status, "reason": reason, "message": "injected by the test",
        });
        Self::Answer {
            status,
            body: body.to_string(),
        }
    }

    pub fn aws(status: u16, code: &str) -> Self {
        let error = format!("<Code>{code}</Code><Message>injected by the test</Message>");
        let body = format!("<ErrorResponse><Error>{error}</Error></ErrorResponse>");
        Self::Answer { status, body }
    }

    pub fn gcp(status: u16, reason: &str) -> Self {
        let error = json!({"code": status, "message": "injected by the test", "errors": [{"reason": reason}]});
        Self::Answer {
            status,
            body: json!({"error": error}).to_string(),
        }
    }

    pub fn azure(status: u16, code: &str) -> Self {
        let error = json!({"code": code, "message": "injected by the test"});
        Self::Answer {
            status,
            body: json!({"error": error}).to_string(),
        }
    }

    /// Returns an EC2 error, whose XML differs from that of the load balancer APIs.
    pub fn ec2(status: u16, code: &str) -> Self {
        let error = format!("<Code>{code}</Code><Message>injected by the test</Message>");
        let body = format!("<Response><Errors><Error>{error}</Error></Errors></Response>");
        Self::Answer { status, body }
    }
}

struct Rule {
    applies: Box<dyn Fn(&Request) -> bool + Send>,
    fault: Fault,
}

type Observer = Arc<dyn Fn(&Request) + Send + Sync>;

#[derive(Default)]
pub struct Traffic {
    observer: Mutex<Option<Observer>>,
    requests: Mutex<Vec<Request>>,
    rules: Mutex<Vec<Rule>>,
    held_watches: tokio::sync::watch::Sender<Option<&'static str>>,
}

impl Traffic {
    /// Records a request when it arrives, and returns the fault to inject, if any.
    pub(super) fn record(&self, request: Request) -> Option<Fault> {
        let rules = self.rules.lock();
        let rule = rules.iter().find(|rule| (rule.applies)(&request));
        self.requests.lock().push(request);
        rule.map(|rule| rule.fault.clone())
    }

    /// Holds each write back until `observer` has run.
    pub(super) fn before_each_write(&self, observer: impl Fn() + Send + Sync + 'static) {
        *self.observer.lock() = Some(Arc::new(move |_| observer()));
    }

    /// Holds the next write to the cloud back until `action` has run.
    pub fn before_next_cloud_write(&self, action: impl Fn() + Send + Sync + 'static) {
        let once = std::sync::Once::new();
        *self.observer.lock() = Some(Arc::new(move |request| {
            if request.is_cloud() {
                once.call_once(&action);
            }
        }));
    }

    /// Runs `cause`, and waits for a matching write. Matching writes are held back until the
    /// returned `Sender` is dropped.
    #[track_caller]
    pub fn hold_writes<T>(
        &self,
        applies: fn(&Request) -> bool,
        cause: impl FnOnce() -> T,
    ) -> (T, std::sync::mpsc::Sender<()>) {
        let (hold, released) = std::sync::mpsc::channel();
        let released = Arc::new(Mutex::new(released));
        let waiting = released.clone();
        *self.observer.lock() = Some(Arc::new(move |request| {
            if applies(request) {
                let _ = waiting.lock().recv();
            }
        }));
        let result = cause();
        eventually("a write to hold", || released.is_locked(), |it| *it);
        (result, hold)
    }

    pub(super) fn observe(&self, request: &Request) {
        let observer = self.observer.lock().clone();
        if let Some(observer) = observer.filter(|_| request.is_write()) {
            tokio::task::block_in_place(|| observer(request));
        }
    }

    /// Injects `fault` into every matching request until [`Self::heal`] is called.
    pub fn inject(&self, applies: impl Fn(&Request) -> bool + Send + 'static, fault: Fault) {
        self.rules.lock().push(Rule {
            applies: Box::new(applies),
            fault,
        });
    }

    /// Holds back the events of each watch whose path contains `piece`, until [`Self::heal`] is
    /// called.
    pub fn hold_watches(&self, piece: &'static str) {
        self.held_watches.send_replace(Some(piece));
    }

    /// Waits until the response to `request` is no longer held back.
    pub(super) async fn clearance(&self, request: &Request) {
        let is_held = |piece| request.has_query("watch", "true") && request.path_has(piece);
        let mut held = self.held_watches.subscribe();
        let cleared = held.wait_for(|piece| !piece.is_some_and(is_held)).await;
        cleared.expect("the sender is in self");
    }

    pub fn heal(&self) {
        self.held_watches.send_replace(None);
        self.rules.lock().clear();
    }

    /// Clears the recorded requests.
    pub fn forget(&self) {
        self.requests.lock().clear();
    }

    pub fn matching(&self, wanted: impl Fn(&Request) -> bool) -> Vec<Request> {
        self.requests
            .lock()
            .iter()
            .filter(|it| wanted(it))
            .cloned()
            .collect()
    }

    /// Returns the body of each recorded request to create a Service.
    pub fn created_services(&self) -> Vec<Value> {
        let creations = self.matching(Request::creates_service).into_iter();
        creations
            .filter_map(|request| match request {
                Request::Kubernetes { body, .. } => Some(body),
                _ => None,
            })
            .collect()
    }

    #[track_caller]
    pub fn assert_none(&self, unwanted: impl Fn(&Request) -> bool) {
        let found = self.matching(unwanted);
        assert!(found.is_empty(), "unexpected requests: {found:#?}");
    }

    /// Asserts that both kinds of request were made, and that the first of them matches `earlier`.
    #[track_caller]
    pub fn assert_order(
        &self,
        earlier: impl Fn(&Request) -> bool,
        later: impl Fn(&Request) -> bool,
    ) {
        let seen = self.matching(|it| earlier(it) || later(it));
        let in_order = seen.first().is_some_and(earlier) && seen.iter().any(later);
        assert!(in_order, "missing or out of order: {seen:#?}");
    }

    /// Waits until the record holds `count` matching requests.
    #[track_caller]
    pub fn wait_for(&self, count: usize, wanted: impl Fn(&Request) -> bool) {
        let what = format!("{count} matching requests");
        eventually(
            &what,
            || self.matching(&wanted).len(),
            |seen| *seen >= count,
        );
    }
}
