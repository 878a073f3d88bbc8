//! Lists the Ingress and Gateway controllers that lbsteward knows, and what each one creates: a
//! cloud load balancer, a Service, or nothing. Any controller that is not in this table is treated
//! as unknown.

use super::gateway::has_word;
use crate::api::{
    FrontendKind::{self, Gateway, Ingress},
    Scope::{self, External, Internal},
};

/// What a controller creates for an Ingress or a Gateway.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ControllerOutput {
    /// The controller creates nothing. It receives traffic through an existing Service, or on the
    /// nodes' own addresses.
    Nothing,
    /// The controller creates a Service, and policies are evaluated against that Service.
    Service(ServiceRule),
    /// The controller creates a cloud load balancer, with no Service in between.
    LoadBalancer(ScopeRule),
    Unknown,
}

/// Selects how to predict the annotations and type of the Service that a controller creates.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ServiceRule {
    Istio,
    IstioWaypoint,
    EnvoyGateway,
    CiliumGateway,
    CiliumIngress,
}

/// How the scope (internal or public) of a cloud load balancer is determined.
/// `manifests/admission/ingresses.yaml` implements the same rules in CEL.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ScopeRule {
    /// The class always creates a load balancer with this scope.
    Always(Scope),
    /// The scheme comes from the IngressClassParams, or else from the annotations of the Ingress
    /// and the other Ingresses in its group.
    Alb,
    /// EKS Auto Mode. Like `Alb`, except that annotations can set neither the class nor the group.
    AutoMode,
    /// The scheme comes from the LoadBalancerConfigurations of the Gateway and of its class.
    AwsGateway,
    /// Azure Application Gateway. The annotation `use-private-ip` makes the Ingress internal.
    /// Without that annotation, the scope depends on a setting of the controller.
    ApplicationGateway,
}

/// A row of [`TABLE`]: how to recognise one controller, and what it creates.
pub struct KnownController {
    pub kind: FrontendKind,
    /// Prefixes of the controller name in an IngressClass or GatewayClass. Empty if the controller
    /// is recognised only by the class name.
    pub controllers: &'static [&'static str],
    /// The usual names of the controller's classes. They are used when the class object is missing,
    /// or when its controller is [`GKE_GATEWAYS`]. See [`KnownController::has_name`].
    pub names: &'static [&'static str],
    /// The prefix of the controller's annotations, used when the class object is missing and no
    /// class name matches.
    pub annotations: Option<&'static str>,
    pub builds: ControllerOutput,
}

impl KnownController {
    /// Whether a class name only has to contain one of `names` as a whole word, as `my-alb`
    /// contains `alb`.
    ///
    /// This is allowed only for controllers that create a load balancer, where a wrong guess just
    /// causes an extra policy check. For any other controller a wrong guess could hide a load
    /// balancer, so the whole name must match.
    pub fn allows_partial_name(&self) -> bool {
        matches!(self.builds, LoadBalancer(_))
    }

    /// Whether `class` matches one of the controller's usual class names.
    pub fn has_name(&self, class: &str) -> bool {
        let fits =
            |name: &&str| class == *name || (self.allows_partial_name() && has_word(class, name));
        self.names.iter().any(fits)
    }
}

const fn row(
    kind: FrontendKind,
    controllers: &'static [&'static str],
    names: &'static [&'static str],
    annotations: Option<&'static str>,
    builds: ControllerOutput,
) -> KnownController {
    KnownController {
        kind,
        controllers,
        names,
        annotations,
        builds,
    }
}

use ControllerOutput::{LoadBalancer, Nothing, Service};
use ScopeRule::{Alb, Always, ApplicationGateway, AutoMode, AwsGateway};

/// The known controllers. If several rows match, the first is used. Controllers that create a load
/// balancer come first, so that an ambiguous match never hides a load balancer. A name such as
/// `gce-internal` comes before the shorter name that it contains.
#[rustfmt::skip]
pub const TABLE: &[KnownController] = &[
    row(Ingress, &["alb.networking.azure.io/"], &["azure-alb-external"], Some("alb.networking.azure.io/"), LoadBalancer(Always(External))),
    row(Ingress, &["azure/application-gateway"], &["azure-application-gateway", "azure/application-gateway"], Some("appgw.ingress.kubernetes.io/"), LoadBalancer(ApplicationGateway)),
    row(Ingress, &["ingress.k8s.aws/alb"], &["alb"], Some("alb.ingress.kubernetes.io/"), LoadBalancer(Alb)),
    row(Ingress, &["eks.amazonaws.com/alb"], &[], None, LoadBalancer(AutoMode)),
    row(Ingress, &[], &["gce-internal"], None, LoadBalancer(Always(Internal))),
    row(Ingress, &[], &["gce"], None, LoadBalancer(Always(External))),
    row(Ingress, &["cilium.io/ingress-controller"], &["cilium"], Some("ingress.cilium.io/"), Service(ServiceRule::CiliumIngress)),
    row(Ingress, &["k8s.io/ingress-nginx", "k8s.io/internal-ingress-nginx", "webapprouting.kubernetes.azure.com/", "approuting.kubernetes.azure.com/"], &["nginx", "webapprouting.kubernetes.azure.com"], Some("nginx.ingress.kubernetes.io/"), Nothing),
    row(Ingress, &["openshift.io/ingress-to-route"], &["openshift-default"], Some("route.openshift.io/"), Nothing),
    row(Ingress, &["istio.io/ingress-controller"], &["istio"], None, Nothing),
    row(Ingress, &["traefik.io/ingress-controller"], &["traefik"], Some("traefik.ingress.kubernetes.io/"), Nothing),
    row(Ingress, &["ingress-controllers.konghq.com/kong"], &["kong"], Some("konghq.com/"), Nothing),

    row(Gateway, &["alb.networking.azure.io/"], &["azure-alb-external"], Some("alb.networking.azure.io/"), LoadBalancer(Always(External))),
    row(Gateway, &["gateway.k8s.aws/alb", "gateway.k8s.aws/nlb"], &["alb", "nlb"], None, LoadBalancer(AwsGateway)),
    row(Gateway, &[], &["gke-l7-global-external-managed", "gke-l7-regional-external-managed", "gke-l7-gxlb"], None, LoadBalancer(Always(External))),
    row(Gateway, &[], &["gke-l7-rilb", "gke-l7-cross-regional-internal-managed"], None, LoadBalancer(Always(Internal))),
    row(Gateway, &["istio.io/unmanaged-gateway"], &["istio-remote"], None, Nothing),
    row(Gateway, &["istio.io/mesh-controller"], &["istio-waypoint"], None, Service(ServiceRule::IstioWaypoint)),
    row(Gateway, &["istio.io/gateway-controller", "istio.io/eastwest-controller", "openshift.io/gateway-controller"], &["istio", "openshift-default"], Some("networking.istio.io/"), Service(ServiceRule::Istio)),
    row(Gateway, &["gateway.envoyproxy.io/gatewayclass-controller"], &["eg", "envoy", "envoy-gateway"], None, Service(ServiceRule::EnvoyGateway)),
    row(Gateway, &["io.cilium/gateway-controller"], &["cilium"], None, Service(ServiceRule::CiliumGateway)),
    row(Gateway, &["traefik.io/gateway-controller"], &["traefik"], None, Nothing),
    // This row lists no class name. This controller and Kong's operator usually use the same class
    // name, but only the operator creates a Service.
    row(Gateway, &["konghq.com/kic-gateway-controller"], &[], None, Nothing),
];

/// The kinds in a Gateway's `parametersRef` that identify its controller when the GatewayClass is
/// missing.
pub const PARAMETERS: [(&str, ControllerOutput); 2] = [
    ("LoadBalancerConfiguration", LoadBalancer(AwsGateway)),
    ("EnvoyProxy", Service(ServiceRule::EnvoyGateway)),
];

/// The controller name that all GKE GatewayClasses share. Such classes are therefore distinguished
/// by their own names.
pub const GKE_GATEWAYS: &str = "networking.gke.io/gateway";

/// Prefixes of the finalizers that controllers keep on an object while it has a load balancer,
/// each with what its controller creates.
pub const FINALIZERS: [(&str, ControllerOutput); 8] = [
    ("ingress.k8s.aws/resources", LoadBalancer(Alb)),
    ("group.ingress.k8s.aws/", LoadBalancer(Alb)),
    (
        "ingress.eks.amazonaws.com/resources",
        LoadBalancer(AutoMode),
    ),
    ("group.ingress.eks.amazonaws.com/", LoadBalancer(AutoMode)),
    ("gateway.k8s.aws/alb", LoadBalancer(AwsGateway)),
    ("gateway.k8s.aws/nlb", LoadBalancer(AwsGateway)),
    (
        "networking.gke.io/ingress-finalizer",
        ControllerOutput::Unknown,
    ),
    (
        "gateway.finalizer.networking.gke.io",
        ControllerOutput::Unknown,
    ),
];

/// Whether an address is the DNS name of an AWS load balancer.
pub fn is_aws_name(address: &str) -> bool {
    address.contains(".elb.") && address.contains(".amazonaws.")
}

/// Whether an address is a DNS name that only a cloud load balancer can have.
pub fn is_cloud_name(address: &str) -> bool {
    is_aws_name(address) || address.ends_with(".alb.azure.com")
}
