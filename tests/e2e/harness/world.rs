//! The environment of one test: a namespace, an operator that watches it, and a record of the
//! operator's requests.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use reqwest::Method;
use serde_json::{Value, json};

use super::cloud::Cloud;
use super::cluster::Cluster;
use super::operator::Operator;
use super::pool::{Pool, Turn};
use super::proxy::{Proxy, Upstream};
use super::sandbox::{AZURE, GCP, KUBERNETES, LB_CONTROLLER, Namespace, Sandbox};
use super::traffic::Traffic;
use super::{HTTP, Ingress, Outcome, RUNTIME, Vendor, eventually_eq, manifest};

pub(super) const INFRASTRUCTURE: &str = "/apis/config.openshift.io/v1/infrastructures/cluster";

/// These sandboxes have CRDs modelled on OpenShift's, and a fake of its ingress operator.
static OPENSHIFT: Pool = Pool::new(&["--openshift"]);

/// One test's environment. If the test has the cluster to itself, the operator watches all
/// namespaces. Otherwise it watches only `namespace`.
pub struct World {
    pub namespace: String,
    pub operator: Operator,
    pub traffic: Arc<Traffic>,
    pub cluster: &'static Cluster,
    pub cloud: &'static Cloud,
    /// The proxy that the operator uses as its cloud endpoint. In a GCP or Azure sandbox, it
    /// forwards to that cloud instead of AWS.
    pub aws: Proxy,
    pub(super) sandbox: &'static Sandbox,
    _kubernetes: [Proxy; 2],
    /// These two fields come last, so that they are dropped after the operator.
    leftovers: Option<Namespace>,
    turn: Option<Turn>,
}

impl World {
    /// Sets up plain Kubernetes on AWS, and starts the operator.
    pub fn new() -> Self {
        let world = Self::without_operator();
        world.operator.start();
        world
    }

    /// Sets up plain Kubernetes on AWS, without starting the operator.
    pub fn without_operator() -> Self {
        Self::inside(&KUBERNETES)
    }

    /// Sets up plain Kubernetes on this cloud. The operator is configured for it, but not started.
    pub fn on(vendor: Vendor) -> Self {
        let sandbox = match vendor {
            Vendor::Aws => &KUBERNETES,
            Vendor::Gcp => &GCP,
            Vendor::Azure => &AZURE,
        };
        Self::inside(sandbox)
    }

    /// Sets up Kubernetes on AWS with the AWS Load Balancer Controller, without starting the
    /// operator.
    pub fn with_lb_controller() -> Self {
        Self::inside(&LB_CONTROLLER)
    }

    /// Makes the AWS Load Balancer Controller's webhook set its `loadBalancerClass` on this
    /// namespace's new Services.
    pub fn turn_class_injection_on(&self) {
        self.label_namespace(json!({"example.com/lb-controller-webhook": "on"}));
        let probe = "create service loadbalancer probe --tcp=80 --dry-run=server -o jsonpath={.spec.loadBalancerClass}";
        eventually_eq(|| self.kubectl(probe, "").success(), "service.k8s.aws/nlb");
    }

    /// Sets the `state` and `unhealthyPorts` of a Service's load balancer, which need not exist
    /// yet.
    pub fn set_cloud_fault(&self, service: &str, fault: Value) {
        self.control(
            Method::PUT,
            &format!("services/{}/{service}", self.namespace),
            &fault,
        );
    }

    /// Calls the sandbox's control API, which is served at the AWS endpoint, and returns the
    /// response.
    pub(super) fn control(&self, method: Method, path: &str, body: &Value) -> String {
        let url = format!("{}/sandbox/{path}", self.sandbox.endpoints.aws_endpoint);
        let request = HTTP.request(method, url).json(body);
        let answer =
            RUNTIME.block_on(async { request.send().await?.error_for_status()?.text().await });
        answer.expect("the sandbox takes the request")
    }

    pub fn wipe_infrastructure_status(&self) {
        self.cluster.patch(
            &format!("{INFRASTRUCTURE}/status"),
            &json!({"status": null}),
        );
    }

    /// Sets up OpenShift on AWS with these global tags, and starts the operator.
    pub fn on_openshift(global_tags: Value) -> Self {
        let world = Self::openshift_without_operator(global_tags);
        world.operator.start();
        world
    }

    pub fn openshift_without_operator(global_tags: Value) -> Self {
        // A cluster has one Infrastructure, so each of these tests has a cluster to itself.
        let (sandbox, turn) = OPENSHIFT.take();
        let mut world = Self::inside(sandbox);
        world.turn = Some(turn);
        world.operator.namespace.clear();
        world.remove_earlier_shards();
        let object = json!({"apiVersion": "config.openshift.io/v1", "kind": "Infrastructure"});
        world
            .cluster
            .apply(INFRASTRUCTURE, &object)
            .expect("an Infrastructure");
        world.set_global_tags(global_tags);
        world
    }

    /// Runs a test in its own sandbox, with the operator started. Use this for a test that would
    /// disturb other tests.
    pub fn alone(test: impl FnOnce(&Self)) {
        Self::alone_with(&[], |world| {
            world.operator.start();
            test(world);
        });
    }

    /// Runs a test in its own sandbox, which is started with these flags. The operator is not
    /// started.
    pub fn alone_with(flags: &[&str], test: impl FnOnce(&Self)) {
        let sandbox = Box::leak(Box::new(Sandbox::start(flags)));
        let mut world = Self::inside(sandbox);
        world.operator.namespace.clear();
        test(&world);
        drop(world);
        sandbox.stop();
    }

    /// Restarts the API server. Use this only in a test that runs in [`Self::alone`].
    pub fn restart_apiserver(&self) {
        self.sandbox.restart_apiserver();
    }

    /// Restarts the garbage collector, so that it discovers new CRDs immediately. Use this only in
    /// a test that runs in [`Self::alone`].
    pub fn restart_garbage_collector(&self) {
        self.sandbox.command("restart-garbage-collector");
    }

    /// Returns a `World` for the same namespace with a second operator, which is not started. Its
    /// requests are recorded separately.
    pub fn replica(&self) -> Self {
        Self::around(self.namespace.clone(), self.sandbox)
    }

    /// Starts an HTTPS proxy for AWS. Also returns the path of the CA certificate that signed the
    /// proxy's certificate.
    pub fn aws_over_tls(&self) -> (Proxy, &Path) {
        let proxy = Proxy::start_with_tls(self.sandbox, Upstream::Aws, self.traffic.clone());
        (proxy, &self.sandbox.endpoints.ca_file)
    }

    fn inside(sandbox: &'static Sandbox) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let namespace = format!("test-{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let object = json!({"apiVersion": "v1", "kind": "Namespace"});
        let path = format!("/api/v1/namespaces/{namespace}");
        sandbox.cluster.apply(&path, &object).expect("a namespace");
        let mut world = Self::around(namespace.clone(), sandbox);
        world.leftovers = Some(Namespace {
            sandbox,
            name: namespace,
        });
        world
    }

    fn around(namespace: String, sandbox: &'static Sandbox) -> Self {
        let traffic = Arc::<Traffic>::default();
        let [run, audit] = [&sandbox.operator_token, &sandbox.audit_token]
            .map(|token| Proxy::start(sandbox, Upstream::Kubernetes(token), traffic.clone()));
        let api = sandbox.rest_api.as_ref();
        let upstream = api.map_or(Upstream::Aws, |it| Upstream::Rest(&it.origin));
        let aws = Proxy::start(sandbox, upstream, traffic.clone());
        let mut operator = Operator::new(
            &namespace,
            [("run", &run.url), ("audit", &audit.url)],
            &aws.url,
            &sandbox.endpoints,
        );
        if let Some(api) = api {
            let ours = [
                ("LBSTEWARD_PLATFORM", api.vendor.name()),
                (api.variable, &aws.url),
            ];
            operator.environment = sandbox.endpoints.cloud_environment.clone();
            operator
                .environment
                .extend(ours.map(|(name, value)| (name.into(), value.into())));
        }
        Self {
            operator,
            namespace,
            traffic,
            cluster: &sandbox.cluster,
            cloud: &sandbox.cloud,
            aws,
            sandbox,
            _kubernetes: [run, audit],
            leftovers: None,
            turn: None,
        }
    }

    /// Replaces the `resourceTags` of OpenShift's Infrastructure.
    pub fn set_global_tags(&self, tags: Value) {
        let tags = tags.as_object().expect("a map of tags").iter();
        let tags: Vec<_> = tags
            .map(|(key, value)| json!({"key": key, "value": value}))
            .collect();
        let aws = json!({"region": self.sandbox.endpoints.region, "resourceTags": tags});
        let patch = json!({"status": {"platformStatus": {"type": "AWS", "aws": aws}}});
        self.cluster
            .patch(&format!("{INFRASTRUCTURE}/status"), &patch);
    }

    /// Applies the IngressController `public`.
    #[track_caller]
    pub fn create(&self, spec: Value) -> Ingress<'_> {
        self.create_named("public", spec)
    }

    /// Applies the IngressController `public`, and waits until it is Ready.
    #[track_caller]
    pub fn create_ready(&self, spec: Value) -> Ingress<'_> {
        let ingress = self.create(spec);
        ingress.wait_until_ready();
        ingress
    }

    #[track_caller]
    pub fn create_named(&self, name: &str, spec: Value) -> Ingress<'_> {
        let ingress = Ingress::new(self, name);
        let object = manifest(&self.namespace, name, spec);
        self.cluster
            .apply(&ingress.path(), &object)
            .expect("the apiserver accepts the spec");
        ingress
    }

    /// Asserts that the apiserver refuses this spec, and returns its message.
    #[track_caller]
    pub fn refusal_of(&self, spec: Value) -> String {
        let object = manifest(&self.namespace, "refused", spec);
        let answer = self
            .cluster
            .apply(&Ingress::new(self, "refused").path(), &object);
        answer.expect_err("the apiserver refuses the spec")
    }

    /// Runs kubectl in the test's namespace. The arguments are split at spaces.
    pub fn kubectl(&self, args: &str, stdin: &str) -> Outcome {
        let args: Vec<_> = ["-n", &self.namespace]
            .into_iter()
            .chain(args.split(' '))
            .collect();
        self.cluster.kubectl(&args, stdin)
    }

    /// Waits until the garbage collector has caught up, by deleting a ConfigMap and waiting for its
    /// dependent to be collected.
    pub fn wait_for_garbage_collector(&self) {
        let path = |name| format!("/api/v1/namespaces/{}/configmaps/{name}", self.namespace);
        let mut object = json!({"apiVersion": "v1", "kind": "ConfigMap"});
        let owner = self
            .cluster
            .apply(&path("owner"), &object)
            .expect("a ConfigMap");
        let owner = json!({"name": "owner", "uid": owner["metadata"]["uid"]});
        object["metadata"] = json!({"ownerReferences": [super::with(object.clone(), owner)]});
        self.cluster
            .apply(&path("dependent"), &object)
            .expect("a ConfigMap");
        self.cluster.delete(&path("owner"));
        eventually_eq(|| self.cluster.get(&path("dependent")), Value::Null);
    }

    pub fn service_path(&self, name: &str) -> String {
        format!("/api/v1/namespaces/{}/services/{name}", self.namespace)
    }
}
