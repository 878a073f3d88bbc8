//! A third-party mutating webhook, which the API server calls for the Services of one namespace.

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::{Json, Router, routing::post};
use axum_server::tls_rustls::RustlsConfig;
use k8s_openapi::ByteString;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::{RUNTIME, World, eventually};

const CONFIGURATIONS: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";

pub struct Mutator<'a> {
    world: &'a World,
    server: JoinHandle<std::io::Result<()>>,
}

impl World {
    /// Passes each Service that is created or updated through `mutate`, until the returned value is
    /// dropped.
    pub fn mutate_services(&self, mutate: fn(&mut Value)) -> Mutator<'_> {
        let was_called = Arc::<AtomicBool>::default();
        let called = was_called.clone();
        let review = post(move |Json(review): Json<Value>| async move {
            called.store(true, Ordering::SeqCst);
            Json(answer(&review["request"], mutate))
        });
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        listener.set_nonblocking(true).expect("a socket");
        let url = format!(
            "https://{}/",
            listener.local_addr().expect("a bound address")
        );
        // The sandbox's temporary certificate is valid for any server on loopback.
        let endpoints = &self.cluster.endpoints;
        let folder = endpoints.ca_file.parent().expect("a folder");
        let tls =
            RustlsConfig::from_pem_file(folder.join("apiserver.crt"), folder.join("apiserver.key"));
        let tls = RUNTIME.block_on(tls).expect("the sandbox's certificate");
        let app = Router::new().route("/", review).into_make_service();
        let server = RUNTIME.spawn(async {
            axum_server::from_tcp_rustls(listener, tls)?
                .serve(app)
                .await
        });

        let authority = ByteString(std::fs::read(&endpoints.ca_file).expect("the sandbox's CA"));
        let configuration = json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "webhooks": [{
                "name": "services.example.com",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "clientConfig": {"url": url, "caBundle": authority},
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.namespace}},
                "rules": [{
                    "apiGroups": [""], "apiVersions": ["v1"], "resources": ["services"],
                    "operations": ["CREATE", "UPDATE"],
                }],
            }],
        });
        let mutator = Mutator {
            world: self,
            server,
        };
        self.cluster
            .apply(&mutator.path(), &configuration)
            .expect("a webhook");
        let probe = || {
            self.kubectl(
                "create service loadbalancer probe --tcp=80 --dry-run=server",
                "",
            )
            .success();
            was_called.load(Ordering::SeqCst)
        };
        eventually("the apiserver to call the webhook", probe, |called| *called);
        mutator
    }
}

fn answer(request: &Value, mutate: fn(&mut Value)) -> Value {
    let mut service = request["object"].clone();
    mutate(&mut service);
    let patch = json_patch::diff(&request["object"], &service);
    json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "response": {
            "uid": request["uid"],
            "allowed": true,
            "patchType": "JSONPatch",
            "patch": ByteString(json!(patch).to_string().into_bytes()),
        },
    })
}

impl Mutator<'_> {
    fn path(&self) -> String {
        format!("{CONFIGURATIONS}/{}", self.world.namespace)
    }
}

impl Drop for Mutator<'_> {
    fn drop(&mut self) {
        self.world.cluster.delete(&self.path());
        self.server.abort();
    }
}
