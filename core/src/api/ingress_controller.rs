//! The IngressController resource, which declares the Service and the load balancer in front of one
//! ingress router.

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

/// The ingress router, and the load balancer that you want in front of it.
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
    doc = "An IngressController manages the LoadBalancer Service of an ingress router. lbsteward keeps the tags and the scope (internal or public) of that Service's cloud load balancer as you declare them.",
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
    /// The labels of the router's pods. lbsteward creates and manages a Service named `<name>-lb`
    /// that selects these pods.
    ///
    /// On OpenShift, an IngressController that has neither `selector` nor `existingService`
    /// declares a router shard, and OpenShift runs the router pods for it. Such an
    /// IngressController must be in the namespace `openshift-ingress` or
    /// `openshift-ingress-operator`.
    #[serde(default)]
    #[schemars(schema_with = "schema::labels", extend("minProperties" = 1))]
    pub selector: Option<BTreeMap<String, String>>,

    /// A Service in this namespace that another tool or team owns. lbsteward adds annotations,
    /// labels and tags to that Service. It never creates, deletes or replaces the Service, and
    /// never changes its scope. You cannot combine this field with `selector`.
    pub existing_service: Option<ExistingService>,

    /// A Service in this namespace that was created by hand, and that lbsteward takes over instead
    /// of creating a new one. The Service keeps its node ports and its load balancer. This field
    /// requires `selector`. Run `lbsteward import service` to print a spec that matches the Service
    /// as it is.
    pub adopt_service: Option<ExistingService>,

    /// The ports of the load balancer. The default is two ports, `http` (80) and `https` (443),
    /// which forward to the pod ports with the same names.
    #[serde(default)]
    #[schemars(length(min = 1, max = schema::MAX_PORTS), extend("x-kubernetes-validations" = [
        {
            "rule": "self.all(a, self.exists_one(b, a.port == b.port && a.protocol == b.protocol))",
            "message": "each combination of port and protocol may appear only once",
        },
        {
            "rule": "size(self) == 1 || self.all(a, has(a.name) && self.exists_one(b, has(b.name) && a.name == b.name))",
            "message": "each of several ports needs a name of its own",
        },
    ]))]
    pub ports: Option<Vec<Port>>,

    /// The router's DNS domain. lbsteward points the wildcard name `*.<domain>` at the load
    /// balancer, with a DNSRecord on OpenShift and with external-dns annotations elsewhere. An
    /// OpenShift router shard requires this field, and serves its Routes under this domain.
    #[schemars(length(max = 251), pattern(schema::DNS_NAME))]
    pub domain: Option<String>,

    /// The scope, type and other settings of the load balancer. This field has the same format as
    /// on OpenShift's IngressController.
    pub endpoint_publishing_strategy: Option<EndpointPublishingStrategy>,

    /// Annotations, labels and settings that lbsteward copies to the Service.
    pub service: Option<ServiceSettings>,

    /// The cloud tags for the load balancer and for its listeners, target groups and security
    /// groups. A key has 1 to 128 characters, and a value has at most 256. Both may contain
    /// letters, digits, spaces and `_ . : / = + - @`. Values are strings, so quote values such as
    /// `"true"` and `"0123"`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "schema::tags")]
    pub tags: BTreeMap<String, String>,

    /// How lbsteward replaces the load balancer when a change cannot be applied to the existing
    /// one, such as a change of scope on AWS.
    pub replacement: Option<ReplacementSettings>,

    /// What happens to the Service when you delete this IngressController. With `Delete`, lbsteward
    /// deletes the Service, which also deletes the load balancer. With `Retain`, the Service stays.
    /// If you delete the CRD itself, the Service stays in both cases.
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,

    /// If true, lbsteward changes neither the Service nor the load balancer. It still reports on
    /// both. Deleting a paused IngressController still deletes its Service, unless `deletionPolicy`
    /// is `Retain`.
    #[serde(default)]
    pub paused: bool,

    // The fields below configure an OpenShift router shard. They are not in a struct of their own,
    // because `#[serde(flatten)]` would hide misspelt fields from `lbsteward render`.
    /// The number of router pods. This field applies only to an OpenShift router shard.
    #[schemars(range(min = 0, max = i32::MAX))]
    pub replicas: Option<i32>,

    /// The nodes on which the router pods run. This field applies only to an OpenShift router
    /// shard, and has the same format as on OpenShift's IngressController.
    #[serde(default)]
    #[schemars(schema_with = "schema::opaque")]
    pub node_placement: Option<Object>,

    /// Selects the namespaces whose Routes the router serves. This field applies only to an
    /// OpenShift router shard, and has the same format as on OpenShift's IngressController.
    #[serde(default)]
    #[schemars(schema_with = "schema::opaque")]
    pub namespace_selector: Option<Object>,

    /// Selects the Routes that the router serves. This field applies only to an OpenShift router
    /// shard, and has the same format as on OpenShift's IngressController.
    #[serde(default)]
    #[schemars(schema_with = "schema::opaque")]
    pub route_selector: Option<Object>,

    /// The Secret that holds the router's default certificate. This field applies only to an
    /// OpenShift router shard, and has the same format as on OpenShift's IngressController.
    #[serde(default)]
    #[schemars(schema_with = "schema::opaque")]
    pub default_certificate: Option<Object>,

    /// How the router verifies client certificates. This field applies only to an OpenShift router
    /// shard, and has the same format as on OpenShift's IngressController.
    #[serde(rename = "clientTLS", default)]
    #[schemars(schema_with = "schema::opaque")]
    pub client_tls: Option<Object>,

    /// Which HTTP responses the router compresses. This field applies only to an OpenShift router
    /// shard, and has the same format as on OpenShift's IngressController.
    #[serde(default)]
    #[schemars(schema_with = "schema::opaque")]
    pub http_compression: Option<Object>,

    /// The router's custom error pages. This field applies only to an OpenShift router shard, and
    /// has the same format as on OpenShift's IngressController.
    #[serde(default)]
    #[schemars(schema_with = "schema::opaque")]
    pub http_error_code_pages: Option<Object>,

    /// How the router handles HTTP headers. This field applies only to an OpenShift router shard,
    /// and has the same format as on OpenShift's IngressController.
    #[serde(default)]
    #[schemars(schema_with = "schema::opaque")]
    pub http_headers: Option<Object>,

    /// The router's access logs. This field applies only to an OpenShift router shard, and has the
    /// same format as on OpenShift's IngressController.
    #[serde(default)]
    #[schemars(schema_with = "schema::opaque")]
    pub logging: Option<Object>,

    /// The rules by which the router admits Routes. This field applies only to an OpenShift router
    /// shard, and has the same format as on OpenShift's IngressController.
    #[serde(default)]
    #[schemars(schema_with = "schema::opaque")]
    pub route_admission: Option<Object>,

    /// The TLS versions and ciphers that the router accepts. This field applies only to an
    /// OpenShift router shard, and has the same format as on OpenShift's IngressController.
    #[serde(default)]
    #[schemars(schema_with = "schema::opaque")]
    pub tls_security_profile: Option<Object>,

    /// The router's timeouts and limits. This field applies only to an OpenShift router shard, and
    /// has the same format as on OpenShift's IngressController.
    #[serde(default)]
    #[schemars(schema_with = "schema::opaque")]
    pub tuning_options: Option<Object>,

    /// Router settings that OpenShift does not support officially. This field applies only to an
    /// OpenShift router shard, and has the same format as on OpenShift's IngressController.
    #[serde(default)]
    #[schemars(schema_with = "schema::opaque")]
    pub unsupported_config_overrides: Option<Object>,

    /// What the router does when a client closes its connection early. This field applies only to
    /// an OpenShift router shard, and has the same format as on OpenShift's IngressController.
    pub closed_client_connection_policy: Option<String>,

    /// The version of HAProxy that the router runs. This field applies only to an OpenShift router
    /// shard, and has the same format as on OpenShift's IngressController.
    pub haproxy_version: Option<String>,

    /// What the router does with a connection that sends no request. This field applies only to an
    /// OpenShift router shard, and has the same format as on OpenShift's IngressController.
    pub http_empty_requests_policy: Option<String>,

    /// When the router closes idle connections. This field applies only to an OpenShift router
    /// shard, and has the same format as on OpenShift's IngressController.
    pub idle_connection_termination_policy: Option<String>,
}

/// A port of the load balancer.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Port {
    /// The name of the port. It is required if there is more than one port.
    #[schemars(length(max = 63), pattern(schema::DNS_LABEL))]
    pub name: Option<String>,

    /// The port that the load balancer listens on.
    #[schemars(range(min = 1, max = 65535))]
    pub port: i32,

    /// The number or name of the port on the router's pods. The default is the value of `port`.
    #[serde(default)]
    #[schemars(schema_with = "schema::target_port")]
    pub target_port: Option<IntOrString>,

    /// The IP protocol of the port.
    #[serde(default)]
    pub protocol: PortProtocol,

    /// A fixed node port. If you omit it, Kubernetes picks a node port, and lbsteward keeps that
    /// one.
    #[schemars(range(min = 1, max = 65535))]
    pub node_port: Option<i32>,

    /// The application protocol of the port. lbsteward copies it to `appProtocol` of the Service's
    /// port.
    #[schemars(length(min = 1, max = 317))]
    pub app_protocol: Option<String>,
}

choice!(
    /// The IP protocol of a port.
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

/// Annotations, labels and settings that lbsteward copies to the Service.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServiceSettings {
    /// Annotations for the Service. lbsteward copies them unchanged, with one exception: if you set
    /// the platform's tags annotation here, its tags are merged with the tags from other sources.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = schema::MAX_ANNOTATIONS))]
    pub annotations: BTreeMap<String, String>,

    /// Labels for the Service. The IngressController's own labels are not copied to the Service.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "schema::labels")]
    pub labels: BTreeMap<String, String>,

    /// The Service's `loadBalancerClass`, which selects the controller that creates the load
    /// balancer. Changing it requires a new load balancer.
    #[schemars(length(min = 1, max = 317))]
    pub load_balancer_class: Option<String>,

    /// The IP address to request for the load balancer, on platforms that support this.
    #[serde(rename = "loadBalancerIP")]
    #[schemars(length(min = 2, max = 45))]
    pub load_balancer_ip: Option<String>,

    /// The Service's `externalTrafficPolicy`. `Local` sends traffic only to nodes that run a router
    /// pod, and `Cluster` sends it to all nodes. The default is `Cluster` on IBM Cloud and PowerVS,
    /// and `Local` everywhere else.
    pub external_traffic_policy: Option<TrafficPolicy>,

    /// Whether the Service is single-stack or dual-stack. If you remove this field later, the
    /// Service keeps its current setting.
    pub ip_family_policy: Option<IpFamilyPolicy>,
}

/// A reference to a Service in the IngressController's namespace.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExistingService {
    /// The name of the Service.
    #[schemars(length(max = 63), pattern(schema::DNS_LABEL))]
    pub name: String,
}

choice!(
    /// A Service's `externalTrafficPolicy`.
    TrafficPolicy { Local, Cluster }
);

choice!(
    /// A Service's `ipFamilyPolicy`.
    IpFamilyPolicy {
        SingleStack,
        PreferDualStack,
        RequireDualStack,
    }
);

choice!(
    /// What happens to the Service when its IngressController is deleted.
    #[derive(Default)]
    DeletionPolicy {
        #[default]
        Delete,
        Retain,
    }
);

impl IngressController {
    /// Returns a copy without `spec.adoptService`. Offline checks of a manifest use the copy,
    /// because they cannot read the Service to adopt.
    pub fn without_adoption(&self) -> Self {
        let mut new = self.clone();
        new.spec.adopt_service = None;
        new
    }

    /// Returns `status.serviceName`: the Service that carried the traffic when the status was last
    /// written.
    pub fn reported_service(&self) -> Option<&str> {
        self.status.as_ref()?.service_name.as_deref()
    }
}

impl IngressControllerSpec {
    /// Returns `spec.replacement`, or its defaults if the field is absent.
    pub fn replacement(&self) -> ReplacementSettings {
        self.replacement.clone().unwrap_or_default()
    }

    pub fn existing_service_name(&self) -> Option<&str> {
        Some(&self.existing_service.as_ref()?.name)
    }

    pub fn adopt_service_name(&self) -> Option<&str> {
        Some(&self.adopt_service.as_ref()?.name)
    }

    /// Returns the name in `existingService` or `adoptService`. Either way, lbsteward did not
    /// create that Service.
    pub fn named_service(&self) -> Option<&str> {
        self.existing_service_name().or(self.adopt_service_name())
    }

    /// Returns the fields that apply only to an OpenShift router shard, as JSON. They are passed on
    /// to OpenShift's own IngressController.
    pub fn router_settings(&self) -> Object {
        const NOT_ROUTER_SETTINGS: [&str; 11] = [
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
        fields.retain(|name, _| !NOT_ROUTER_SETTINGS.contains(&name.as_str()));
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
