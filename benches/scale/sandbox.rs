//! Starts a fresh API server and an in-memory AWS account for one measurement. No cloud controller
//! or garbage collector runs, so that they do not compete with the operator for CPU.

use std::{
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use kube::{
    Api, Client, Config,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams, PostParams},
    config::Kubeconfig,
    core::Request,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{aws::Aws, observer::Observer, wait::PATIENCE};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// Widens the node port range. Each Service uses three node ports: one for each of its two ports,
/// and one for its health check.
const NODE_PORTS: &str = "--node-ports=20000-59999";

/// The fields that the benchmark needs from the JSON line that `tests/sandbox/run serve` prints.
#[derive(Deserialize)]
struct Endpoints {
    kubeconfig: PathBuf,
    kubectl: PathBuf,
}

/// A running API server with lbsteward's CRDs, and the stand-in for AWS.
pub struct Sandbox {
    pub kubeconfig: PathBuf,
    pub aws: Aws,
    pub observer: Observer,
    pub controllers: Api<DynamicObject>,
    pub services: Api<DynamicObject>,
    client: Client,
    _supervisor: Supervisor,
}

/// The `tests/sandbox/run` process, which runs etcd and the API server.
struct Supervisor(Child);

impl Sandbox {
    pub async fn start() -> Result<Self> {
        let supervisor = Command::new(format!("{ROOT}/tests/sandbox/run"))
            .args(["serve", "--no-cloud-provider", "--no-garbage-collector"])
            .arg(NODE_PORTS)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut supervisor = Supervisor(supervisor);
        let mut line = String::new();
        BufReader::new(supervisor.0.stdout.as_mut().context("a pipe")?).read_line(&mut line)?;
        let endpoints: Endpoints =
            serde_json::from_str(&line).context("the sandbox did not come up")?;
        for verb in [&["create"][..], &["wait", "--for=condition=Established"]] {
            let mut kubectl = Command::new(&endpoints.kubectl);
            kubectl
                .env("KUBECONFIG", &endpoints.kubeconfig)
                .env("KUBECACHEDIR", endpoints.kubeconfig.with_file_name("cache"));
            let output = kubectl
                .args(verb)
                .arg("-f")
                .arg(format!("{ROOT}/crds"))
                .output()?;
            ensure!(
                output.status.success(),
                "{}",
                String::from_utf8_lossy(&output.stderr)
            );
        }
        let kubeconfig = Kubeconfig::read_from(&endpoints.kubeconfig)?;
        let client = Client::try_from(
            Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await?,
        )?;
        let api =
            |group, kind| Api::default_namespaced_with(client.clone(), &resource(group, kind));
        let sandbox = Self {
            controllers: api("lbsteward.io", "IngressController"),
            services: api("", "Service"),
            kubeconfig: endpoints.kubeconfig,
            aws: Aws::start().await?,
            observer: Observer::start(
                client.clone(),
                &resource("lbsteward.io", "IngressController"),
            )
            .await?,
            client,
            _supervisor: supervisor,
        };
        // For the first five seconds after a CRD is established, the API server delays each create
        // by two seconds. These dry runs use up that period, so that it is not measured.
        let rehearsal = PostParams {
            dry_run: true,
            ..PostParams::default()
        };
        for _ in 0..4 {
            sandbox
                .controllers
                .create(
                    &rehearsal,
                    &serde_json::from_value(crate::timing::controller(0))?,
                )
                .await?;
        }
        Ok(sandbox)
    }

    /// Creates an object. Like `patch`, it saves time by not decoding the response.
    pub async fn create(&self, api: &Api<DynamicObject>, object: &Value) -> Result<()> {
        let request = Request::new(api.resource_url())
            .create(&PostParams::default(), serde_json::to_vec(object)?)?;
        self.client.request_text(request).await?;
        Ok(())
    }

    pub async fn patch(&self, api: &Api<DynamicObject>, name: &str, patch: &Value) -> Result<()> {
        let (request, params) = (Request::new(api.resource_url()), PatchParams::default());
        let request = match patch.get("status") {
            Some(_) => request.patch_subresource("status", name, &params, &Patch::Merge(patch)),
            None => request.patch(name, &params, &Patch::Merge(patch)),
        };
        self.client.request_text(request?).await?;
        Ok(())
    }

    /// Enforces the tag `revision` on every load balancer.
    pub async fn set_policy(&self, revision: u32) -> Result<()> {
        let spec = json!({"enforced": {"revision": revision.to_string()}});
        self.apply_policy("TagPolicy", "all", spec).await
    }

    pub async fn set_exposure_policy(&self, spec: Value) -> Result<()> {
        self.apply_policy("ExposurePolicy", "all", spec).await
    }

    pub async fn apply_policy(&self, kind: &str, name: &str, spec: Value) -> Result<()> {
        let api = self.api("lbsteward.io", kind, None);
        let policy = json!({"apiVersion": "lbsteward.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
        api.patch(name, &PatchParams::apply("bench"), &Patch::Apply(policy))
            .await?;
        Ok(())
    }

    /// Waits until a policy's status counts `matched` objects, of which all but `others` comply.
    pub async fn until_counted(
        &self,
        kind: &str,
        name: &str,
        matched: usize,
        others: usize,
    ) -> Result<()> {
        let (api, start) = (self.api("lbsteward.io", kind, None), Instant::now());
        loop {
            let policy = api.get(name).await?;
            let status = &policy.data["status"];
            let is_current = status["observedGeneration"].as_i64() == policy.metadata.generation;
            if is_current && status["matched"] == matched && status["compliant"] == matched - others
            {
                return Ok(());
            }
            ensure!(
                start.elapsed() < 3 * PATIENCE,
                "{kind} {name} does not come to count {matched} objects: {status}"
            );
            sleep(Duration::from_millis(50)).await;
        }
    }

    pub async fn create_alb_class(&self) -> Result<()> {
        let class =
            json!({"metadata": {"name": "alb"}, "spec": {"controller": "ingress.k8s.aws/alb"}});
        let classes = self.api("networking.k8s.io", "IngressClass", None);
        self.create(&classes, &class).await
    }

    /// Returns a client for one kind. Pass no namespace for a cluster-scoped kind, or to address
    /// all namespaces.
    pub fn api(&self, group: &str, kind: &str, namespace: Option<&str>) -> Api<DynamicObject> {
        let (client, resource) = (self.client.clone(), resource(group, kind));
        match namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, &resource),
            None => Api::all_with(client, &resource),
        }
    }

    /// Returns the path of a file in the sandbox's folder.
    pub fn file(&self, name: &str) -> PathBuf {
        self.kubeconfig.with_file_name(name)
    }

    /// Returns how many Kubernetes writes the operator has made, according to the API server's
    /// metrics. It counts writes to Services (but not to their status) and patches of
    /// IngressControllers, including rejected ones. The benchmark makes no such writes itself
    /// during a measurement.
    pub async fn operator_writes(&self) -> Result<f64> {
        let request = Request::new("").get("metrics", &Default::default())?;
        let metrics = self.client.request_text(request).await?;
        let is_operators = |line: &&str| {
            let has = |label| line.contains(label);
            let is_write = ["POST", "PUT", "PATCH", "DELETE"]
                .iter()
                .any(|verb| line.contains(&format!("verb=\"{verb}\"")));
            let of_service = has("resource=\"services\"") && has("subresource=\"\"");
            let of_controller = has("resource=\"ingresscontrollers\"") && has("verb=\"PATCH\"");
            line.starts_with("apiserver_request_total") && is_write && (of_service || of_controller)
        };
        Ok(metrics.lines().filter(is_operators).map(sample_value).sum())
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        // `wait` first closes the child's stdin, which is the signal for the sandbox to stop.
        let _ = self.0.wait();
    }
}

fn sample_value(line: &str) -> f64 {
    line.rsplit(' ')
        .next()
        .and_then(|value| value.parse().ok())
        .unwrap_or(f64::NAN)
}

fn resource(group: &str, kind: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind))
}
