//! Installs the shipped webhook configuration, changed to call one test's operator and to apply
//! only to that test's namespace.

use std::fs;
use std::process::Command;

use k8s_openapi::ByteString;
use reqwest::Certificate;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::port::Port;
use super::{Outcome, RUNTIME, World, eventually, eventually_eq, http_client, in_repo, text, with};

const WRITE_CERTIFICATES: &str = "from pathlib import Path; from sandbox import pki; \
    pki.write_serving_certificate(Path('ca.crt'), Path('tls.crt'), Path('tls.key'))";

/// The operator's webhook. It is unregistered when this value is dropped.
pub struct Webhook<'a> {
    world: &'a World,
    certificates: TempDir,
    port: Port,
}

impl World {
    /// Starts the operator with its webhook, and waits until the API server calls the webhook.
    pub fn start_with_webhook(&self) -> Webhook<'_> {
        let webhook = Webhook {
            world: self,
            certificates: TempDir::new().expect("a temporary folder"),
            port: Port::reserve(),
        };
        webhook.issue_certificate();
        webhook.start_operator();
        webhook.register();
        let probe = || {
            let args = "create service loadbalancer probe --tcp=80 --dry-run=server";
            self.kubectl(args, "").success();
            webhook.calls()
        };
        eventually("the apiserver to call the webhook", probe, |&n| n > 0);
        webhook
    }
}

impl Webhook<'_> {
    pub fn start_operator(&self) {
        let operator = &self.world.operator;
        operator.start_with(|command| {
            command
                .args(["--webhook-addr", &self.port.address().to_string()])
                .arg("--webhook-cert-dir")
                .arg(self.certificates.path())
        });
        eventually_eq(|| operator.probe("/readyz"), Some(200));
    }

    /// Replaces the certificate and key with ones from a new CA. [`Self::post`] then trusts only
    /// that CA.
    pub fn issue_certificate(&self) {
        let mut python = Command::new(in_repo(".cache/venv/bin/python"));
        python
            .args(["-B", "-c", WRITE_CERTIFICATES])
            .env("PYTHONPATH", in_repo("tests"))
            .current_dir(self.certificates.path());
        Outcome::of(&mut python, "").success();
    }

    /// Posts `body` as the apiserver would, over a new connection.
    pub fn post(&self, body: &Value) -> reqwest::Result<Value> {
        let trusted = Certificate::from_pem_bundle(&self.authority()).expect("PEM certificates");
        let request = http_client(trusted)
            .post(self.url(&shipped()["webhooks"][0]))
            .json(body);
        RUNTIME.block_on(async { request.send().await?.error_for_status()?.json().await })
    }

    /// Returns how often the API server has called the webhook or tried to, according to the API
    /// server's metrics.
    pub fn calls(&self) -> u64 {
        let page = self.world.kubectl("get --raw /metrics", "").success();
        let label = format!("name=\"{}.", self.world.namespace);
        page.lines()
            .filter(|line| line.starts_with("apiserver_admission_webhook_request_total{"))
            .filter(|line| line.contains(&label))
            .filter_map(|line| line.rsplit(' ').next()?.parse::<u64>().ok())
            .sum()
    }

    fn register(&self) {
        let mut configuration = shipped();
        let here = json!({"kubernetes.io/metadata.name": self.world.namespace});
        for hook in configuration["webhooks"].as_array_mut().expect("a list") {
            let client = json!({
                "service": null, "url": self.url(hook), "caBundle": ByteString(self.authority()),
            });
            let name = format!("{}.{}", self.world.namespace, text(&hook["name"]));
            *hook = with(
                hook.take(),
                json!({
                    "name": name,
                    "clientConfig": client,
                    // This is the maximum. After a timeout, the API server would silently skip the
                    // webhook.
                    "timeoutSeconds": 30,
                    "namespaceSelector": {"matchLabels": here},
                }),
            );
        }
        self.world
            .cluster
            .apply(&self.path(), &configuration)
            .expect("the apiserver accepts the shipped configuration");
    }

    fn authority(&self) -> Vec<u8> {
        fs::read(self.certificates.path().join("ca.crt")).expect("the authority's certificate")
    }

    fn url(&self, hook: &Value) -> String {
        let path = text(&hook["clientConfig"]["service"]["path"]);
        format!("https://{}{path}", self.port.address())
    }

    fn path(&self) -> String {
        let name = format!("{}.lbsteward.io", self.world.namespace);
        format!("/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/{name}")
    }
}

impl Drop for Webhook<'_> {
    fn drop(&mut self) {
        self.world.cluster.delete(&self.path());
    }
}

fn shipped() -> Value {
    let yaml = fs::read_to_string(in_repo("manifests/overlays/webhook/webhook.yaml"));
    serde_saphyr::from_str(&yaml.expect("the shipped configuration")).expect("one YAML document")
}
