//! The labels and annotations that OpenShift's ingress operator manages on the router Services that
//! it creates, on any platform.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{aws, azure, gcp, ibm};

/// The label that OpenShift's ingress operator puts on its router Services.
pub const ROUTER_LABEL: &str = "ingresscontroller.operator.openshift.io/owning-ingresscontroller";

/// With this annotation, a node that runs no router pod forwards traffic instead of dropping it.
pub const LOCAL_WITH_FALLBACK: &str =
    "traffic-policy.network.alpha.openshift.io/local-with-fallback";

pub fn is_router_service(service: &Service) -> bool {
    service.labels().contains_key(ROUTER_LABEL)
}

/// Returns true if OpenShift's ingress operator manages this annotation. That operator reverts
/// changes to the annotation, and blocks cluster upgrades while the annotation differs from the
/// value that it would set.
pub fn manages(annotation: &str) -> bool {
    [
        LOCAL_WITH_FALLBACK,
        aws::HEALTH_INTERVAL,
        aws::IDLE_TIMEOUT,
        aws::PROXY_PROTOCOL,
        aws::TARGET_GROUP_ATTRIBUTES,
        azure::INTERNAL,
        gcp::TYPE,
        gcp::GLOBAL_ACCESS,
        ibm::FEATURES,
    ]
    .contains(&annotation)
}
