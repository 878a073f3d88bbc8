//! What OpenShift's ingress operator does to its own Services, on any platform.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{aws, azure, gcp, ibm};

pub const ROUTER_LABEL: &str = "ingresscontroller.operator.openshift.io/owning-ingresscontroller";

/// A node without a router then forwards traffic instead of dropping it.
pub const LOCAL_WITH_FALLBACK: &str =
    "traffic-policy.network.alpha.openshift.io/local-with-fallback";

pub fn is_router_service(service: &Service) -> bool {
    service.labels().contains_key(ROUTER_LABEL)
}

/// It reverts these annotations, and blocks cluster upgrades while they differ.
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
