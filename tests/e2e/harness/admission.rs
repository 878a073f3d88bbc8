//! Dry runs that show what the admission policy allows. The policy affects the whole cluster, so
//! use these only in a test that runs in [`World::alone_with`].

use std::sync::atomic::{AtomicBool, Ordering};

use reqwest::Method;
use serde_json::{Value, json};

use super::wait::repeat_until;
use super::{Outcome, RUNTIME, World, eventually, in_repo, text};

/// The ClusterRole into which the operator compiles the policies.
pub const RULES: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles/lbsteward-admission-rules";

/// Part of the message with which a load balancer is refused while [`RULES`] has no rules yet.
pub const UNWRITTEN: &str = "until lbsteward has written its rules";

/// Returns a Service of type LoadBalancer, which is public unless the annotations make it internal.
pub fn lb_service(namespace: &str, name: &str, annotations: Value) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Service",
        "metadata": {"namespace": namespace, "name": name, "annotations": annotations},
        "spec": {"type": "LoadBalancer", "ports": [{"port": 80}]},
    })
}

/// The API server's response to a request, with its warnings or its error message.
#[derive(Debug, Clone, PartialEq)]
pub enum Answer {
    Admitted,
    Warned(String),
    Refused(String),
}

impl Answer {
    fn into_result(self) -> Result<(), String> {
        match self {
            Self::Refused(message) => Err(message),
            _ => Ok(()),
        }
    }
}

/// Returns the API path of a namespaced object.
pub fn path_of(object: &Value) -> String {
    let name = text(&object["metadata"]["name"]);
    format!("{}/{name}", collection_of(object))
}

fn collection_of(object: &Value) -> String {
    let (version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
    let root = if version == "v1" { "api" } else { "apis" };
    let ending = if kind.ends_with('s') { "es" } else { "s" };
    let (namespace, kind) = (text(&object["metadata"]["namespace"]), kind.to_lowercase());
    format!("/{root}/{version}/namespaces/{namespace}/{kind}{ending}")
}

impl World {
    /// Runs kubectl with these arguments on `manifests/admission`.
    pub fn kubectl_on_admission(&self, args: &str) -> Outcome {
        let folder = in_repo("manifests/admission");
        let args = args.split(' ').chain(["-k", folder.to_str().unwrap()]);
        self.cluster.kubectl(&args.collect::<Vec<_>>(), "")
    }

    /// Creates the object as a dry run. The error is the API server's response.
    pub fn try_creating(&self, object: &Value) -> Result<(), String> {
        self.answer_to_creating(object).into_result()
    }

    pub fn answer_to_creating(&self, object: &Value) -> Answer {
        self.answer_to(object).expect("the API server answers")
    }

    /// Sends a merge patch as a dry run.
    pub fn answer_to_patching(&self, path: &str, patch: &Value) -> Answer {
        let answer = self.dry_run(Method::PATCH, path, "application/merge-patch+json", patch);
        answer.expect("the API server answers")
    }

    #[track_caller]
    pub fn wait_until_refused(&self, object: &Value, words: &str) {
        let has_words = |it: &Option<String>| it.as_ref().is_some_and(|it| it.contains(words));
        eventually(words, || self.try_creating(object).err(), has_words);
    }

    #[track_caller]
    pub fn wait_until_admitted(&self, object: &Value) {
        eventually(
            "admission",
            || self.try_creating(object).err(),
            Option::is_none,
        );
    }

    /// Restarts the API server while repeatedly creating each object as a dry run. Returns all
    /// responses for each object. The last one is for a request sent after the server became ready.
    pub fn answers_around_a_restart(&self, objects: &[Value]) -> Vec<Vec<Result<(), String>>> {
        let is_ready = AtomicBool::new(false);
        let keep_trying = |object| {
            let mut answers = Vec::new();
            repeat_until(
                || is_ready.load(Ordering::SeqCst),
                || answers.extend(self.answer_to(object).map(Answer::into_result)),
            );
            answers.push(self.try_creating(object));
            answers
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = (objects.iter())
                .map(|object| scope.spawn(move || keep_trying(object)))
                .collect();
            // The threads have to end even if the restart fails.
            let restart = scope.spawn(|| self.restart_apiserver()).join();
            is_ready.store(true, Ordering::SeqCst);
            restart.expect("the API server restarts");
            threads.into_iter().map(|it| it.join().unwrap()).collect()
        })
    }

    fn answer_to(&self, object: &Value) -> Option<Answer> {
        self.dry_run(
            Method::POST,
            &collection_of(object),
            "application/json",
            object,
        )
    }

    /// Returns `None` if the API server does not respond.
    fn dry_run(&self, method: Method, path: &str, format: &str, body: &Value) -> Option<Answer> {
        let endpoints = &self.cluster.endpoints;
        let url = format!(
            "{}{path}?dryRun=All&fieldValidation=Ignore",
            endpoints.server
        );
        let request = (self.cluster.client.request(method, url))
            .bearer_auth(&endpoints.token)
            .header("content-type", format)
            .body(body.to_string());
        RUNTIME.block_on(async {
            let response = request.send().await.ok()?;
            // Kubernetes has warnings of its own, such as one for the class annotation.
            let warnings = response.headers().get_all("warning").iter();
            let ours: String = (warnings.map(|it| String::from_utf8_lossy(it.as_bytes())))
                .filter(|it| it.contains("lbsteward-exposure"))
                .collect();
            let is_admitted = response.status().is_success();
            let body = response.text().await.ok()?;
            Some(match is_admitted {
                false => Answer::Refused(body),
                true if ours.is_empty() => Answer::Admitted,
                true => Answer::Warned(ours),
            })
        })
    }
}
