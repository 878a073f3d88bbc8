//! An administrator's access to the API server, through plain JSON requests or kubectl.

use std::process::Command;

use reqwest::{Certificate, Client, Method, StatusCode};
use serde_json::{Value, json};

use super::sandbox::Endpoints;
use super::{Outcome, RUNTIME, http_client, text, with};

pub struct Cluster {
    pub(super) endpoints: Endpoints,
    pub(super) client: Client,
}

impl Cluster {
    pub(super) fn new(endpoints: &Endpoints) -> Self {
        let pem = std::fs::read(&endpoints.ca_file).expect("the apiserver's CA");
        let trusted = Certificate::from_pem_bundle(&pem).expect("PEM certificates");
        Self {
            endpoints: endpoints.clone(),
            client: http_client(trusted),
        }
    }

    pub fn install_crds(&self, yaml: &str) {
        self.kubectl(&["apply", "--server-side", "-f", "-"], yaml)
            .success();
        self.kubectl(
            &[
                "wait",
                "--for=condition=Established",
                "--timeout=90s",
                "-f",
                "-",
            ],
            yaml,
        )
        .success();
    }

    pub fn kubectl_folder(&self) -> &std::path::Path {
        self.endpoints.kubectl.parent().expect("an absolute path")
    }

    pub fn kubectl(&self, args: &[&str], stdin: &str) -> Outcome {
        let mut command = Command::new(&self.endpoints.kubectl);
        command.env_clear().env("HOME", &self.endpoints.dir);
        command.env("KUBECONFIG", &self.endpoints.kubeconfig);
        Outcome::of(command.args(args), stdin)
    }

    /// Returns the object or list at `path`, or null if there is none.
    pub fn get(&self, path: &str) -> Value {
        match self.send(Method::GET, path, "application/json", String::new()) {
            (StatusCode::NOT_FOUND, _) => Value::Null,
            answer => accepted(answer),
        }
    }

    /// Applies the object with server-side apply. Its name is taken from the end of `path`. The
    /// error is the API server's message.
    pub fn apply(&self, path: &str, object: &Value) -> Result<Value, String> {
        let name = path.rsplit('/').next();
        let object = with(object.clone(), json!({"metadata": {"name": name}}));
        let path = format!("{path}?fieldManager=tests&force=true&fieldValidation=Strict");
        match self.send(
            Method::PATCH,
            &path,
            "application/apply-patch+yaml",
            object.to_string(),
        ) {
            (status, object) if status.is_success() => Ok(object),
            (_, failure) => Err(text(&failure["message"])),
        }
    }

    /// Sends a JSON merge patch, in which null removes a key.
    #[track_caller]
    pub fn patch(&self, path: &str, patch: &Value) -> Value {
        accepted(self.send(
            Method::PATCH,
            path,
            "application/merge-patch+json",
            patch.to_string(),
        ))
    }

    #[track_caller]
    pub fn delete(&self, path: &str) {
        accepted(self.send(Method::DELETE, path, "application/json", String::new()));
    }

    /// Sends a creation or a merge patch as a dry run. The error is the API server's message.
    pub fn try_out(&self, method: Method, path: &str, body: &Value) -> Result<(), String> {
        let format = if method == Method::PATCH {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        match self.send(
            method,
            &format!("{path}?dryRun=All"),
            format,
            body.to_string(),
        ) {
            (status, _) if status.is_success() => Ok(()),
            (_, failure) => Err(text(&failure["message"])),
        }
    }

    fn send(&self, method: Method, path: &str, format: &str, body: String) -> (StatusCode, Value) {
        let request = self
            .client
            .request(method, format!("{}{path}", self.endpoints.server))
            .bearer_auth(&self.endpoints.token)
            .header("content-type", format)
            .body(body);
        RUNTIME.block_on(async {
            let response = request.send().await.expect("the apiserver answers");
            (
                response.status(),
                response.json().await.expect("a JSON answer"),
            )
        })
    }
}

#[track_caller]
fn accepted((status, body): (StatusCode, Value)) -> Value {
    assert!(
        status.is_success(),
        "the apiserver answered {status}: {body}"
    );
    body
}
