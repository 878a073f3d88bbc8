//! The CustomResourceDefinitions, as `lbsteward crds` prints them.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

use super::{
    exposure_policy::ExposurePolicy, ingress_controller::IngressController,
    node_metadata::NodeMetadata, tag_policy::TagPolicy,
};

/// Every CRD, in the order of their names.
pub fn crds() -> Vec<CustomResourceDefinition> {
    vec![
        ExposurePolicy::crd(),
        IngressController::crd(),
        NodeMetadata::crd(),
        TagPolicy::crd(),
    ]
}
