//! What an audit says of a load balancer.

use serde_json::json;

use super::scene::{Scene, built, load_balancer};
use crate::{
    api::{AwsType, Scope},
    audit::{Judgement, audit},
    cloud::Reading,
    string_map::StringMap,
};

#[test]
fn a_public_load_balancer_that_is_declared_internal_is_a_violation_while_it_waits() {
    let mut scene = Scene::new(json!({}));
    scene.edit(load_balancer(json!({"scope": "Internal"})));
    let found = Reading::Found(built("lb", AwsType::Classic, Scope::External, &[]));
    for seen in [None, Some(&found)] {
        let service = &scene.observed.services[0];
        let row = audit(
            service,
            Some(&scene.controller),
            &scene.cluster,
            &StringMap::new(),
            seen,
        );
        assert_eq!(row.result, Judgement::Violation, "{row:?}");
    }
}
