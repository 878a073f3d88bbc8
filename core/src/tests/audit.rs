//! What an audit says of a load balancer.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;
use serde_json::json;

use super::scene::{Scene, built, load_balancer};
use crate::{
    api::{AwsType, Scope},
    audit::{Judgement, Readings, Snapshot},
    cloud::Reading,
};

#[test]
fn a_public_load_balancer_that_is_declared_internal_is_a_violation_while_it_waits() {
    let mut scene = Scene::new(json!({}));
    scene.edit(load_balancer(json!({"scope": "Internal"})));
    let found = Reading::Found(built("lb", AwsType::Classic, Scope::External, &[]));
    let service = Service::clone(&scene.observed.services[0]);
    let snapshot = Snapshot::new(
        scene.cluster.clone(),
        vec![service.clone()],
        vec![scene.controller.clone()],
    );
    for readings in [
        Readings::new(),
        Readings::from([(service.uid().unwrap(), found)]),
    ] {
        let row = &snapshot.rows(&readings)[0];
        assert_eq!(row.result, Judgement::Violation, "{row:?}");
    }
}
