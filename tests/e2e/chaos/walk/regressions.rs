//! Regression tests for sequences of steps with which the random walk found a broken promise.

use serde_json::json;

use crate::harness::{Kind, World, aws, scoped};

#[test]
fn a_hand_edit_cannot_make_a_service_public_while_that_change_waits_for_approval() {
    let world = World::new();
    let ingress = world.create(Kind::NeverBuilt.spec(scoped("Internal")));
    ingress.wait_for_service();
    ingress.edit(scoped("External"));
    let id = ingress.pending_id();

    for public in [None, Some("false")] {
        ingress.edit_service(json!({"metadata": {"annotations": {aws::INTERNAL: public}}}));

        // Without this annotation, a rebuilt load balancer would be public.
        ingress.wait_for_annotation(aws::INTERNAL, "true");
    }
    assert_eq!(ingress.pending_id(), id);
}
