//! What an audit says of a load balancer.

use serde_json::json;

use super::scene::{Scene, load_balancer};
use crate::{
    api::{AwsType, Scope},
    audit::{Judgement, Seen, audit},
    string_map::StringMap,
    sync::Balancer,
};

#[test]
fn a_public_load_balancer_that_is_declared_internal_is_a_violation_while_it_waits() {
    let mut scene = Scene::new(json!({}));
    scene.edit(load_balancer(json!({"scope": "Internal"})));
    let balancer = Balancer {
        id: "lb".into(),
        kind: AwsType::Classic,
        scope: Scope::External,
    };
    for seen in [
        Seen::NotAsked,
        Seen::Found {
            balancer,
            parts: Vec::new(),
            unread: None,
        },
    ] {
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
