//! Builds lbsteward's CustomResourceDefinitions, which `lbsteward crds` prints.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{CustomResourceExt, ResourceExt};

use super::{
    exposure_policy::ExposurePolicy, ingress_controller::IngressController,
    node_metadata::NodeMetadata, tag_policy::TagPolicy,
};

/// Returns every CRD, sorted by name.
pub fn crds() -> Vec<CustomResourceDefinition> {
    let mut crds = vec![
        ExposurePolicy::crd(),
        IngressController::crd(),
        NodeMetadata::crd(),
        TagPolicy::crd(),
    ];
    // Deleting a CRD deletes every object of its kind, so Argo CD is told never to do that.
    for crd in &mut crds {
        crd.annotations_mut().insert(
            "argocd.argoproj.io/sync-options".into(),
            "Prune=false,Delete=false".into(),
        );
    }
    crds
}
