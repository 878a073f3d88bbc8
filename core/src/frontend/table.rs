//! The one table of what each Ingress controller and Gateway controller builds. A controller that it lacks is unknown.

use super::gateway::has_word;
use crate::api::{
    FrontendKind::{self, Gateway, Ingress},
    Scope::{self, External, Internal},
};

/// What a controller builds for an Ingress or a Gateway.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Builds {
    /// The controller sits behind a Service or on the nodes.
    Nothing,
    /// The controller creates a Service, and that Service is judged.
    Service(ServiceRule),
    LoadBalancer(ScopeRule),
    Unknown,
}

/// Where a controller takes the annotations and the type of its Service from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ServiceRule {
    Istio,
    IstioWaypoint,
    EnvoyGateway,
    CiliumGateway,
    CiliumIngress,
}

/// What decides the scope of a cloud load balancer. The admission policy has the same rules in CEL.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ScopeRule {
    Always(Scope),
    /// The class's IngressClassParams decide, and else the annotations of the Ingress and its group.
    Alb,
    /// EKS Auto Mode is like `Alb`, but it reads neither the class nor the group from an annotation.
    AutoMode,
    /// The LoadBalancerConfigurations of the Gateway and its class decide.
    AwsGateway,
    /// The annotation `use-private-ip` makes it internal. Without it, a setting of the controller decides.
    ApplicationGateway,
}

pub struct Implementation {
    pub kind: FrontendKind,
    /// How the controller's name begins in a class. It is empty where only the class's name counts.
    pub controllers: &'static [&'static str],
    /// The usual names of its classes, for a class that is not at hand. See [`Implementation::has_name`].
    pub names: &'static [&'static str],
    /// How the keys of its annotations begin. They are the last resort for such a class.
    pub annotations: Option<&'static str>,
    pub builds: Builds,
}

impl Implementation {
    /// A class whose name only contains `alb` is taken for an ALB, because that guess has it judged. A guess that
    /// a class builds no load balancer would hide one, so there the whole name has to fit.
    pub fn fits_part_of_a_name(&self) -> bool {
        matches!(self.builds, LoadBalancer(_))
    }

    pub fn has_name(&self, class: &str) -> bool {
        let fits =
            |name: &&str| class == *name || (self.fits_part_of_a_name() && has_word(class, name));
        self.names.iter().any(fits)
    }
}

const fn row(
    kind: FrontendKind,
    controllers: &'static [&'static str],
    names: &'static [&'static str],
    annotations: Option<&'static str>,
    builds: Builds,
) -> Implementation {
    Implementation {
        kind,
        controllers,
        names,
        annotations,
        builds,
    }
}

use Builds::{LoadBalancer, Nothing, Service};
use ScopeRule::{Alb, Always, ApplicationGateway, AutoMode, AwsGateway};

/// The first row that fits counts, so those that build a load balancer come first, and longer names before shorter ones.
#[rustfmt::skip]
pub const TABLE: &[Implementation] = &[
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
    // Kong's operator creates a Service for a class of the same usual name.
    row(Gateway, &["konghq.com/kic-gateway-controller"], &[], None, Nothing),
];

/// The kinds of a Gateway's parameters that show its controller, where its class is not at hand.
pub const PARAMETERS: [(&str, Builds); 2] = [
    ("LoadBalancerConfiguration", LoadBalancer(AwsGateway)),
    ("EnvoyProxy", Service(ServiceRule::EnvoyGateway)),
];

/// GKE's one controller builds for all of its Gateway classes, so their names decide.
pub const GKE_GATEWAYS: &str = "networking.gke.io/gateway";

/// How the finalizers begin that a controller keeps on an object for as long as it has a load balancer.
pub const FINALIZERS: [(&str, Builds); 8] = [
    ("ingress.k8s.aws/resources", LoadBalancer(Alb)),
    ("group.ingress.k8s.aws/", LoadBalancer(Alb)),
    (
        "ingress.eks.amazonaws.com/resources",
        LoadBalancer(AutoMode),
    ),
    ("group.ingress.eks.amazonaws.com/", LoadBalancer(AutoMode)),
    ("gateway.k8s.aws/alb", LoadBalancer(AwsGateway)),
    ("gateway.k8s.aws/nlb", LoadBalancer(AwsGateway)),
    ("networking.gke.io/ingress-finalizer", Builds::Unknown),
    ("gateway.finalizer.networking.gke.io", Builds::Unknown),
];

/// Whether an address is the name of one of AWS's load balancers.
pub fn is_aws_name(address: &str) -> bool {
    address.contains(".elb.") && address.contains(".amazonaws.")
}

/// Whether an address can only be that of a cloud's load balancer.
pub fn is_cloud_name(address: &str) -> bool {
    is_aws_name(address) || address.ends_with(".alb.azure.com")
}
