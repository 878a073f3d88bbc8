//! The IngressController resource: one router's load balancer.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    load_balancer::{EndpointPublishingStrategy, LoadBalancer},
    replacement::ReplacementSettings,
    schema,
    status::IngressControllerStatus,
};

type Object = serde_json::Map<String, serde_json::Value>;

/// The router, and the load balancer wanted in front of it.
#[serde_with::skip_serializing_none]
#[derive(CustomResource, Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "lbsteward.io",
    version = "v1",
    kind = "IngressController",
    namespaced,
    status = "IngressControllerStatus",
    shortname = "lbic",
    category = "lbsteward",
    derive = "Default",
    doc = "Keeps the LoadBalancer Service of an ingress router, and the cloud load balancer behind it, tagged and scoped as declared.",
    printcolumn = r#"{"name":"Scope","type":"string","jsonPath":".status.loadBalancer.scope"}"#,
    printcolumn = r#"{"name":"Address","type":"string","jsonPath":".status.loadBalancer.address"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Service","type":"string","priority":1,"jsonPath":".status.serviceName"}"#,
    printcolumn = r#"{"name":"Scope-Source","type":"string","priority":1,"jsonPath":".status.scopeSource"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.selector) || !has(self.existingService)",
    "message": "give selector or existingService, not both",
}, {
    "rule": "!has(self.adoptService) || has(self.selector)",
    "message": "adoptService needs a selector; lbsteward import service prints both",
}]))]
pub struct IngressControllerSpec {
    /// Labels of the router's pods. lbsteward owns a Service named `<name>-lb` in front of them.
    /// Without it, in OpenShift's namespace `openshift-ingress` or `openshift-ingress-operator`, this object
    /// is a router shard.
    #[serde(default)]
    #[schemars(schema_with = "schema::labels", extend("minProperties" = 1))]
    pub selector: Option<BTreeMap<String, String>>,

    /// In place of `selector`: a Service in this namespace that someone else owns. lbsteward adds
    /// annotations, labels and tags, and never creates, deletes, replaces or re-scopes it.
    pub existing_service: Option<ExistingService>,

    /// Beside `selector`: a hand-made Service in this namespace that lbsteward takes over, with its
    /// node ports and its load balancer, in place of creating one. `lbsteward import service` prints
    /// a spec that changes nothing.
    pub adopt_service: Option<ExistingService>,

    /// Ports of the load balancer. Default: `http` 80 and `https` 443, to the pod ports of those names.
    #[serde(default)]
    #[schemars(length(min = 1, max = schema::MAX_PORTS), extend("x-kubernetes-validations" = [
        {
            "rule": "self.all(a, self.exists_one(b, a.port == b.port && a.protocol == b.protocol))",
            "message": "each port and protocol may stand once",
        },
        {
            "rule": "size(self) == 1 || self.all(a, has(a.name) && self.exists_one(b, has(b.name) && a.name == b.name))",
            "message": "each of several ports needs a name of its own",
        },
    ]))]
    pub ports: Option<Vec<Port>>,

    /// `*.<domain>` is pointed at the load balancer: by a DNSRecord on OpenShift, by external-dns
    /// elsewhere. A shard serves Routes under it.
    #[schemars(length(max = 251), pattern(schema::DNS_NAME))]
    pub domain: Option<String>,

    /// The kind of load balancer, spelled as on OpenShift's IngressController.
    pub endpoint_publishing_strategy: Option<EndpointPublishingStrategy>,

    /// Metadata and settings that go to the Service as they are.
    pub service: Option<ServiceSettings>,

    /// Tags for the load balancer and its parts. Keys have 1 to 128 characters and values up to 256,
    /// from letters, digits, spaces and `_ . : / = + - @`. Quote values such as `"true"` and `"0123"`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "schema::tags")]
    pub tags: BTreeMap<String, String>,

    /// What happens when an edit needs a new load balancer.
    pub replacement: Option<ReplacementSettings>,

    /// With `Delete`, the operator deletes the Service, and so the load balancer, when this object is
    /// deleted. With `Retain`, the Service stays. Deleting the CRD keeps the Service in both cases.
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,

    /// While true, lbsteward reports on the Service and the load balancer but writes to neither.
    #[serde(default)]
    pub paused: bool,

    // Not a flattened struct: that would hide misspelt fields from `render`.
    /// For a shard: how many routers run.
    #[schemars(range(min = 0, max = i32::MAX))]
    pub replicas: Option<i32>,

    /// For a shard, as on OpenShift's IngressController: where the routers run.
    #[serde(default)]
    #[schemars(schema_with = "schema::opaque")]
    pub node_placement: Option<Object>,

    /// For a shard, as on OpenShift's IngressController: the namespaces whose Routes it serves.
    #[serde(default)]
    #[schemars(schema_with = "schema::opaque")]
    pub namespace_selector: Option<Object>,

    /// For a shard, as on OpenShift's IngressController: the Routes that it serves.
    #[serde(default)]
    #[schemars(schema_with = "schema::opaque")]
    pub route_selector: Option<Object>,

    /// For a shard, as on OpenShift's IngressController: the Secret with its default certificate.
    #[serde(default)]
    #[schemars(schema_with = "schema::opaque")]
    pub default_certificate: Option<Object>,

    /// For a shard, as on OpenShift's IngressController: client certificates.
    #[serde(rename = "clientTLS", default)]
    #[schemars(schema_with = "schema::opaque")]
    pub client_tls: Option<Object>,

    /// For a shard, as on OpenShift's IngressController: compression.
    #[serde(default)]
    #[schemars(schema_with = "schema::opaque")]
    pub http_compression: Option<Object>,

    /// For a shard, as on OpenShift's IngressController: error pages.
    #[serde(default)]
    #[schemars(schema_with = "schema::opaque")]
    pub http_error_code_pages: Option<Object>,

    /// For a shard, as on OpenShift's IngressController: HTTP headers.
    #[serde(default)]
    #[schemars(schema_with = "schema::opaque")]
    pub http_headers: Option<Object>,

    /// For a shard, as on OpenShift's IngressController: access logs.
    #[serde(default)]
    #[schemars(schema_with = "schema::opaque")]
    pub logging: Option<Object>,

    /// For a shard, as on OpenShift's IngressController: which Routes are admitted.
    #[serde(default)]
    #[schemars(schema_with = "schema::opaque")]
    pub route_admission: Option<Object>,

    /// For a shard, as on OpenShift's IngressController: TLS versions and ciphers.
    #[serde(default)]
    #[schemars(schema_with = "schema::opaque")]
    pub tls_security_profile: Option<Object>,

    /// For a shard, as on OpenShift's IngressController: time-outs and limits.
    #[serde(default)]
    #[schemars(schema_with = "schema::opaque")]
    pub tuning_options: Option<Object>,

    /// For a shard, as on OpenShift's IngressController: unsupported settings.
    #[serde(default)]
    #[schemars(schema_with = "schema::opaque")]
    pub unsupported_config_overrides: Option<Object>,

    /// For a shard, as on OpenShift's IngressController: what happens when a client closes early.
    pub closed_client_connection_policy: Option<String>,

    /// For a shard, as on OpenShift's IngressController: the version of HAProxy.
    pub haproxy_version: Option<String>,

    /// For a shard, as on OpenShift's IngressController: what happens to empty requests.
    pub http_empty_requests_policy: Option<String>,

    /// For a shard, as on OpenShift's IngressController: when idle connections end.
    pub idle_connection_termination_policy: Option<String>,
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Port {
    /// Name of the port; needed when there are several.
    #[schemars(length(max = 63), pattern(schema::DNS_LABEL))]
    pub name: Option<String>,

    /// The port that the load balancer listens on.
    #[schemars(range(min = 1, max = 65535))]
    pub port: i32,

    /// Number or name of the port on the router's pods. Default: the same as `port`.
    #[serde(default)]
    #[schemars(schema_with = "schema::target_port")]
    pub target_port: Option<IntOrString>,

    /// The IP protocol.
    #[serde(default)]
    pub protocol: PortProtocol,

    /// A fixed node port. Default: Kubernetes picks one, which then stays.
    #[schemars(range(min = 1, max = 65535))]
    pub node_port: Option<i32>,

    /// The application protocol, as on a Service port.
    #[schemars(length(min = 1, max = 317))]
    pub app_protocol: Option<String>,
}

choice!(
    #[derive(Default)]
    PortProtocol {
        #[default]
        #[serde(rename = "TCP")]
        #[strum(to_string = "TCP")]
        Tcp,
        #[serde(rename = "UDP")]
        #[strum(to_string = "UDP")]
        Udp,
        #[serde(rename = "SCTP")]
        #[strum(to_string = "SCTP")]
        Sctp,
    }
);

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServiceSettings {
    /// Annotations for the Service, copied byte for byte. Tags in the platform's tags annotation
    /// are merged with the other tags.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = schema::MAX_ANNOTATIONS))]
    pub annotations: BTreeMap<String, String>,

    /// Labels for the Service. The labels of this object are not copied.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "schema::labels")]
    pub labels: BTreeMap<String, String>,

    /// The controller that is to build the load balancer. A change needs a new load balancer.
    #[schemars(length(min = 1, max = 317))]
    pub load_balancer_class: Option<String>,

    /// The address to ask for, on platforms that take one.
    #[serde(rename = "loadBalancerIP")]
    #[schemars(length(min = 2, max = 45))]
    pub load_balancer_ip: Option<String>,

    /// `Local` sends traffic only to nodes that run a router pod. Default: `Local`; on IBM Cloud and
    /// PowerVS, `Cluster`.
    pub external_traffic_policy: Option<TrafficPolicy>,

    /// Whether the Service is single-stack or dual-stack. Dropping this field leaves the Service as it is.
    pub ip_family_policy: Option<IpFamilyPolicy>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExistingService {
    /// The Service's name.
    #[schemars(length(max = 63), pattern(schema::DNS_LABEL))]
    pub name: String,
}

choice!(TrafficPolicy { Local, Cluster });

choice!(IpFamilyPolicy {
    SingleStack,
    PreferDualStack,
    RequireDualStack,
});

choice!(
    #[derive(Default)]
    DeletionPolicy {
        #[default]
        Delete,
        Retain,
    }
);

impl IngressController {
    /// For judging a manifest offline, where the Service to adopt is not at hand.
    pub fn without_adoption(&self) -> Self {
        let mut new = self.clone();
        new.spec.adopt_service = None;
        new
    }

    /// The Service that carried the traffic when status was last written.
    pub fn reported_service(&self) -> Option<&str> {
        self.status.as_ref()?.service_name.as_deref()
    }
}

impl IngressControllerSpec {
    pub fn replacement(&self) -> ReplacementSettings {
        self.replacement.clone().unwrap_or_default()
    }

    pub fn existing_service_name(&self) -> Option<&str> {
        Some(&self.existing_service.as_ref()?.name)
    }
    pub fn adopt_service_name(&self) -> Option<&str> {
        Some(&self.adopt_service.as_ref()?.name)
    }

    /// The Service of someone else's making that it names, to add to it or to take it over.
    pub fn named_service(&self) -> Option<&str> {
        self.existing_service_name().or(self.adopt_service_name())
    }

    /// The fields that only a shard's routers read.
    pub fn router_settings(&self) -> Object {
        const OTHERS: [&str; 11] = [
            "adoptService",
            "existingService",
            "selector",
            "ports",
            "domain",
            "endpointPublishingStrategy",
            "service",
            "tags",
            "replacement",
            "deletionPolicy",
            "paused",
        ];
        let serde_json::Value::Object(mut fields) = serde_json::json!(self) else {
            unreachable!("a struct is a JSON object");
        };
        fields.retain(|name, _| !OTHERS.contains(&name.as_str()));
        fields
    }
    pub fn traffic_policy(&self, default: TrafficPolicy) -> TrafficPolicy {
        let declared = self
            .service
            .as_ref()
            .and_then(|service| service.external_traffic_policy);
        declared.unwrap_or(default)
    }

    pub fn load_balancer(&self) -> Option<&LoadBalancer> {
        self.endpoint_publishing_strategy
            .as_ref()?
            .load_balancer
            .as_ref()
    }
}
