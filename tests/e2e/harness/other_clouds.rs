//! Direct access to the fake GCP and Azure APIs, and one interface for the tags of a load balancer
//! on any cloud.

use std::sync::atomic::{AtomicU32, Ordering};

use reqwest::{Client, Method, StatusCode};
use serde_json::{Value, json};

use super::cloud::{LoadBalancer, provider_name};
use super::sandbox::Endpoints;
use super::{Fault, RUNTIME, World, aws, eventually, http_client, items, text, with};

const NETWORK_VERSION: &str = "api-version=2023-09-01";
/// The ownership tags that Azure's cloud provider puts on a public IP that it created.
const AZURE_MARKS: [&str; 3] = ["service", "kubernetes-cluster-name", "k8s-azure-service"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Vendor {
    Aws,
    Gcp,
    Azure,
}

impl Vendor {
    /// Returns the cloud's name, as it appears in `--platform` and in the metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Aws => "aws",
            Self::Gcp => "gcp",
            Self::Azure => "azure",
        }
    }

    /// Returns the metadata of a Service that asks for an internal load balancer.
    pub fn internal(self) -> Value {
        let (key, value) = match self {
            Self::Aws => (aws::INTERNAL, "true"),
            Self::Gcp => ("networking.gke.io/load-balancer-type", "Internal"),
            Self::Azure => (
                "service.beta.kubernetes.io/azure-load-balancer-internal",
                "true",
            ),
        };
        json!({"annotations": {key: value}})
    }

    pub fn denial(self) -> Fault {
        match self {
            Self::Aws => Fault::aws(403, "AccessDenied"),
            Self::Gcp => Fault::gcp(403, "forbidden"),
            Self::Azure => Fault::azure(403, "AuthorizationFailed"),
        }
    }

    pub fn throttling(self) -> Fault {
        match self {
            Self::Aws => Fault::aws(400, "Throttling"),
            Self::Gcp => Fault::gcp(403, "rateLimitExceeded"),
            Self::Azure => Fault::azure(429, "SubscriptionRequestsThrottled"),
        }
    }
}

/// A client for the fake GCP or Azure API. It does not go through the operator's proxy.
#[derive(Clone)]
pub struct RestApi {
    pub(super) vendor: Vendor,
    /// The environment variable that sets the operator's endpoint for this API.
    pub(super) variable: &'static str,
    pub(super) origin: String,
    /// The path prefix that all resource collections share.
    base: String,
    client: Client,
}

impl RestApi {
    /// Returns `None` for an AWS sandbox.
    pub(super) fn of(endpoints: &Endpoints) -> Option<Self> {
        let get = |name: &str| endpoints.cloud_environment.get(name);
        let (vendor, variable, base) = if let Some(project) = get("LBSTEWARD_GCP_PROJECT") {
            let region = get("LBSTEWARD_GCP_REGION")?;
            let base = format!("/compute/v1/projects/{project}/regions/{region}");
            (Vendor::Gcp, "LBSTEWARD_GCP_ENDPOINT", base)
        } else {
            let subscription = get("LBSTEWARD_AZURE_SUBSCRIPTION")?;
            let group = get("LBSTEWARD_AZURE_RESOURCE_GROUP")?;
            let base = format!(
                "/subscriptions/{subscription}/resourceGroups/{group}/providers/Microsoft.Network"
            );
            (Vendor::Azure, "LBSTEWARD_AZURE_ENDPOINT", base)
        };
        let origin = get(variable)
            .expect("the stand-in's address")
            .trim_end_matches('/')
            .into();
        Some(Self {
            vendor,
            variable,
            origin,
            base,
            client: http_client(Vec::new()),
        })
    }

    fn send(&self, method: Method, path: &str, body: Option<&Value>) -> (StatusCode, Value) {
        let request = self
            .client
            .request(method, format!("{}{path}", self.origin));
        let request = body.into_iter().fold(request, |it, body| it.json(body));
        RUNTIME.block_on(async {
            let answer = request
                .bearer_auth("tests")
                .send()
                .await
                .expect("the stand-in answers");
            (answer.status(), answer.json().await.unwrap_or_default())
        })
    }

    #[track_caller]
    fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Value {
        let (status, answer) = self.send(method, path, body);
        assert!(status.is_success(), "{path} answered {status}: {answer}");
        answer
    }

    /// Waits until a GCP operation ends, and returns whether it succeeded.
    fn follow(&self, operation: &Value) -> bool {
        let path = format!("{}/operations/{}", self.base, text(&operation["name"]));
        let poll = || self.call(Method::GET, &path, None);
        eventually("the operation to end", poll, |it| it["status"] == "DONE")["error"].is_null()
    }

    fn resource(&self, kind: &str, name: &str) -> Resource {
        Resource {
            api: self.clone(),
            path: format!("{}/{kind}/{name}", self.base),
        }
    }

    /// Creates a forwarding rule. The fields in `rule` override the defaults, which make it public.
    #[track_caller]
    pub fn create_rule(&self, name: &str, rule: Value) -> Resource {
        let usual = json!({
            "name": name, "IPAddress": unused_address(), "IPProtocol": "TCP",
            "portRange": "80-80", "loadBalancingScheme": "EXTERNAL",
        });
        let path = format!("{}/forwardingRules", self.base);
        assert!(self.follow(&self.call(Method::POST, &path, Some(&with(usual, rule)))));
        self.resource("forwardingRules", name)
    }

    #[track_caller]
    pub fn create_public_ip(&self, name: &str, tags: Value) -> Resource {
        let properties = json!({"publicIPAllocationMethod": "Static"});
        self.put(
            "publicIPAddresses",
            name,
            json!({"tags": tags, "properties": properties}),
        )
    }

    #[track_caller]
    fn put(&self, kind: &str, name: &str, body: Value) -> Resource {
        let resource = self.resource(kind, name);
        let body = with(
            json!({"location": "westeurope", "sku": {"name": "Standard"}}),
            body,
        );
        self.call(
            Method::PUT,
            &format!("{}?{NETWORK_VERSION}", resource.path),
            Some(&body),
        );
        resource
    }

    /// Creates enough unrelated forwarding rules or public IPs to fill the first page of their
    /// list.
    pub fn fill_a_page(&self) {
        if self.vendor == Vendor::Gcp {
            (0..500).for_each(|n| drop(self.create_rule(&format!("a-{n}"), json!({}))));
        } else {
            (0..100).for_each(|n| drop(self.create_public_ip(&format!("a-{n}"), json!({}))));
        }
    }

    /// Returns every Azure resource of this kind.
    pub fn list(&self, kind: &str) -> Vec<Value> {
        let mut next = Some(format!("{}/{kind}?{NETWORK_VERSION}", self.base));
        let mut all = Vec::new();
        while let Some(path) = next {
            let page = self.call(Method::GET, &path, None);
            all.extend_from_slice(items(&page["value"]));
            let link = page["nextLink"].as_str();
            next = link.and_then(|it| Some(it[it.find("/subscriptions/")?..].to_owned()));
        }
        all
    }

    /// Returns the forwarding rule or public IP that the cloud provider created for `service`.
    #[track_caller]
    pub fn behind(&self, service: &Value) -> Resource {
        let name = provider_name(service);
        if self.vendor == Vendor::Gcp {
            return self.resource("forwardingRules", &name);
        }
        let mut names = self
            .list("publicIPAddresses")
            .into_iter()
            .map(|it| text(&it["name"]));
        let name = names
            .find(|it| it.contains(&name))
            .expect("the Service's public IP");
        self.resource("publicIPAddresses", &name)
    }
}

/// Returns a new address from the range reserved for benchmarks, which the fake clouds never
/// assign.
pub fn unused_address() -> String {
    static COUNT: AtomicU32 = AtomicU32::new(1);
    let count = COUNT.fetch_add(1, Ordering::Relaxed);
    format!("198.19.{}.{}", count / 256, count % 256)
}

/// A forwarding rule or a public IP. It is identified by name, so this value stays valid when the
/// resource is recreated.
#[derive(Clone)]
pub struct Resource {
    api: RestApi,
    path: String,
}

impl Resource {
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// Returns the current resource, or null if there is none.
    pub fn object(&self) -> Value {
        let query = if self.api.vendor == Vendor::Azure {
            NETWORK_VERSION
        } else {
            "alt=json"
        };
        let (status, object) = self
            .api
            .send(Method::GET, &format!("{}?{query}", self.path), None);
        if status.is_success() {
            object
        } else {
            Value::Null
        }
    }

    pub fn address(&self) -> String {
        let object = self.object();
        text(
            object
                .get("IPAddress")
                .unwrap_or(&object["properties"]["ipAddress"]),
        )
    }

    /// Returns the labels or tags without the cloud provider's own, or null if the resource does
    /// not exist.
    pub fn tags(&self) -> Value {
        let object = self.object();
        if object.is_null() {
            return object;
        }
        let tags = object["labels"].as_object().or(object["tags"].as_object());
        let mut tags = tags.cloned().unwrap_or_default();
        tags.retain(|key, _| !AZURE_MARKS.contains(&key.as_str()));
        tags.into()
    }

    #[track_caller]
    pub fn wait_for_tags(&self, expected: Value) {
        super::eventually_eq(|| self.tags(), expected);
    }

    /// Sets these tags, and keeps all others.
    #[track_caller]
    pub fn tag(&self, tags: Value) {
        if self.api.vendor == Vendor::Azure {
            self.patch_tags("Merge", tags);
        } else {
            self.patch_labels(&tags);
        }
    }

    #[track_caller]
    pub fn untag(&self, key: &str) {
        if self.api.vendor == Vendor::Azure {
            self.patch_tags("Delete", json!({key: self.tags()[key]}));
        } else {
            self.patch_labels(&json!({key: null}));
        }
    }

    #[track_caller]
    fn patch_tags(&self, operation: &str, tags: Value) {
        let path = format!(
            "{}/providers/Microsoft.Resources/tags/default?api-version=2021-04-01",
            self.path
        );
        let body = json!({"operation": operation, "properties": {"tags": tags}});
        self.api.call(Method::PATCH, &path, Some(&body));
    }

    #[track_caller]
    fn patch_labels(&self, patch: &Value) {
        let attempt = || {
            let rule = self.object();
            let labels = with(rule["labels"].clone(), patch.clone());
            let body = json!({"labels": labels, "labelFingerprint": rule["labelFingerprint"]});
            let (status, operation) = self.api.send(
                Method::POST,
                &format!("{}/setLabels", self.path),
                Some(&body),
            );
            status.is_success() && self.api.follow(&operation)
        };
        eventually("the labels to be set", attempt, |is_set| *is_set);
    }
}

/// The cloud resource that holds the tags of one Service, on any cloud.
pub enum Tagged {
    Aws(LoadBalancer<'static>),
    Other(Resource),
}

impl Tagged {
    #[track_caller]
    pub fn wait_for_tags(&self, expected: Value) {
        match self {
            Self::Aws(it) => it.wait_for_tags(expected),
            Self::Other(it) => it.wait_for_tags(expected),
        }
    }

    #[track_caller]
    pub fn assert_tags(&self, expected: Value) {
        match self {
            Self::Aws(it) => it.assert_tags(expected),
            Self::Other(it) => assert_eq!(it.tags(), expected),
        }
    }

    #[track_caller]
    pub fn tag(&self, tags: Value) {
        match self {
            Self::Aws(it) => it.tag(tags),
            Self::Other(it) => it.tag(tags),
        }
    }

    #[track_caller]
    pub fn untag(&self, key: &str) {
        match self {
            Self::Aws(it) => it.untag(&it.parts[0], key),
            Self::Other(it) => it.untag(key),
        }
    }
}

impl World {
    /// Returns the client for the fake GCP or Azure API. Panics in an AWS sandbox.
    #[track_caller]
    pub fn api(&self) -> &'static RestApi {
        self.sandbox
            .rest_api
            .as_ref()
            .expect("a sandbox on GCP or Azure")
    }

    fn vendor(&self) -> Vendor {
        self.sandbox
            .rest_api
            .as_ref()
            .map_or(Vendor::Aws, |it| it.vendor)
    }

    /// Waits until the Service of this name has an address, and returns it.
    #[track_caller]
    pub fn built_service(&self, name: &str) -> Value {
        let has_address = |it: &Value| it["status"]["loadBalancer"]["ingress"][0].is_object();
        eventually(
            "the Service's address",
            || self.cluster.get(&self.service_path(name)),
            has_address,
        )
    }

    /// Waits until the cloud provider has built the load balancer of this public Service, and
    /// returns the resource that holds its tags.
    #[track_caller]
    pub fn tagged(&self, name: &str) -> Tagged {
        let service = self.built_service(name);
        match self.vendor() {
            Vendor::Aws => Tagged::Aws(self.cloud.behind(&service)),
            _ => Tagged::Other(self.api().behind(&service)),
        }
    }

    /// Builds a public load balancer for each of `services`, and writes its address to the Service.
    /// The scope and tags that a Service asks for are ignored. The Services must have a class that
    /// the cloud provider ignores.
    pub fn provision_public(&self, services: &[Value]) -> Vec<Tagged> {
        let owner =
            |service: &Value| format!("{}/{}", self.namespace, text(&service["metadata"]["name"]));
        let resources: Vec<Resource> = match self.vendor() {
            Vendor::Aws => {
                let bare =
                    |it: &Value| with(it.clone(), json!({"metadata": {"annotations": null}}));
                return services
                    .iter()
                    .map(|it| Tagged::Aws(self.provision(&bare(it))))
                    .collect();
            }
            Vendor::Gcp => {
                let rule = |service| {
                    let description =
                        json!({"kubernetes.io/service-name": owner(service)}).to_string();
                    self.api()
                        .create_rule(&provider_name(service), json!({"description": description}))
                };
                services.iter().map(rule).collect()
            }
            Vendor::Azure => {
                let public_ip = |service| {
                    let name = format!("seeded-{}", provider_name(service));
                    self.api()
                        .create_public_ip(&name, json!({"k8s-azure-service": owner(service)}))
                };
                let public_ips: Vec<_> = services.iter().map(public_ip).collect();
                self.build_frontends(services, &public_ips);
                public_ips
            }
        };
        for (service, resource) in services.iter().zip(&resources) {
            self.set_ip(service, &resource.address());
        }
        resources.into_iter().map(Tagged::Other).collect()
    }

    /// Creates one Azure load balancer with a frontend for each Service.
    fn build_frontends(&self, services: &[Value], public_ips: &[Resource]) {
        let frontend = |(service, ip): (&Value, &Resource)| json!({"name": provider_name(service), "properties": {"publicIPAddress": {"id": ip.path}}});
        let frontends: Vec<_> = services.iter().zip(public_ips).map(frontend).collect();
        let body = json!({"properties": {"frontendIPConfigurations": frontends}});
        self.api().put("loadBalancers", &self.namespace, body);
    }

    /// Puts an IP address in the status of `service`.
    pub fn set_ip(&self, service: &Value, ip: &str) {
        let path = self.service_path(&text(&service["metadata"]["name"]));
        let status = json!({"status": {"loadBalancer": {"ingress": [{"ip": ip}]}}});
        self.cluster.patch(&format!("{path}/status"), &status);
    }

    /// Installs OpenShift's CRDs and an Infrastructure object. Use this only in a test that has its
    /// own sandbox.
    pub fn pose_as_openshift(&self, platform_status: Value) {
        let crds =
            std::fs::read_to_string(super::in_repo("tests/sandbox/ingress_operator/crds.yaml"));
        self.cluster.install_crds(&crds.expect("OpenShift's CRDs"));
        let object = json!({"apiVersion": "config.openshift.io/v1", "kind": "Infrastructure"});
        self.cluster
            .apply(super::world::INFRASTRUCTURE, &object)
            .expect("an Infrastructure");
        let status = json!({"status": {"platformStatus": platform_status}});
        self.cluster
            .patch(&format!("{}/status", super::world::INFRASTRUCTURE), &status);
    }

    /// Returns one of the environment variables that configure the operator for GCP or Azure.
    #[track_caller]
    pub fn cloud_variable(&self, name: &str) -> &str {
        &self.sandbox.endpoints.cloud_environment[name]
    }
}
