//! Dry runs that show what the admission policy lets in. Only for a test that runs [`World::alone_with`].

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::wait::repeat_until;
use super::{Outcome, RUNTIME, World, eventually, in_repo, text};

/// The ClusterRole into which the operator compiles the policies.
pub const RULES: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles/lbsteward-admission-rules";

/// How a load balancer is refused while that ClusterRole has no rules yet.
pub const UNWRITTEN: &str = "until lbsteward has written its rules";

/// A Service of type LoadBalancer, which is public unless the annotations say otherwise.
pub fn lb_service(namespace: &str, name: &str, annotations: Value) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Service",
        "metadata": {"namespace": namespace, "name": name, "annotations": annotations},
        "spec": {"type": "LoadBalancer", "ports": [{"port": 80}]},
    })
}

impl World {
    /// Runs kubectl with these arguments on `manifests/admission`.
    pub fn kubectl_on_admission(&self, args: &str) -> Outcome {
        let folder = in_repo("manifests/admission");
        let args = args.split(' ').chain(["-k", folder.to_str().unwrap()]);
        self.cluster.kubectl(&args.collect::<Vec<_>>(), "")
    }

    /// A dry run of the creation of a Service or an Ingress. The error is the API server's message.
    pub fn try_creating(&self, object: &Value) -> Result<(), String> {
        self.answer_to(object).expect("the API server answers")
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

    /// Restarts the API server while each object is tried again and again. Returns every answer for
    /// each, from before the server is ready until one that was asked for after that.
    pub fn answers_around_a_restart(&self, objects: &[Value]) -> Vec<Vec<Result<(), String>>> {
        let is_ready = AtomicBool::new(false);
        let keep_trying = |object| {
            let mut answers = Vec::new();
            repeat_until(
                || is_ready.load(Ordering::SeqCst),
                || answers.extend(self.answer_to(object)),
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

    /// `None` while nothing listens.
    fn answer_to(&self, object: &Value) -> Option<Result<(), String>> {
        let (api, plural) = match text(&object["kind"]).as_str() {
            "Ingress" => ("apis/networking.k8s.io", "ingresses"),
            _ => ("api", "services"),
        };
        let (endpoints, namespace) = (&self.cluster.endpoints, &object["metadata"]["namespace"]);
        let url = format!(
            "{}/{api}/v1/namespaces/{}/{plural}?dryRun=All",
            endpoints.server,
            text(namespace)
        );
        let request = self.cluster.client.post(url).bearer_auth(&endpoints.token);
        RUNTIME.block_on(async {
            let response = request.json(object).send().await.ok()?;
            let is_admitted = response.status().is_success();
            let body = response.text().await.ok()?;
            Some(if is_admitted { Ok(()) } else { Err(body) })
        })
    }
}
