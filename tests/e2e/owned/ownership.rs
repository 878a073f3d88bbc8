//! Which Services and load balancers lbsteward treats as its own, and what happens to a Service
//! when its IngressController is deleted.

use serde_json::{Value, json};

use crate::harness::{
    Ingress, Kind, Request, World, assert_mentions, aws, eventually_eq, items, with,
};

fn with_policy(policy: &str) -> Value {
    Kind::NeverBuilt.spec(json!({"deletionPolicy": policy}))
}

fn is_owned(ingress: &Ingress) -> bool {
    !items(&ingress.service()["metadata"]["ownerReferences"]).is_empty()
}

#[test]
fn a_foreign_service_of_the_same_name_is_never_taken_over() {
    for kind in [
        json!({"type": "LoadBalancer", "loadBalancerClass": "example.com/nobody"}),
        json!({"type": "ClusterIP"}),
    ] {
        let world = World::new();
        let spec = with(kind, json!({"ports": [{"port": 80}]}));
        let service = json!({"apiVersion": "v1", "kind": "Service", "spec": spec});
        let foreign = world
            .cluster
            .apply(&world.service_path("public-lb"), &service)
            .unwrap();

        let ingress = world.create(Kind::NeverBuilt.spec(json!({"tags": {"owner": "devops"}})));

        assert_mentions(&ingress.wait_for("Admitted=False/Conflict"), &["public-lb"]);
        assert_eq!(ingress.service(), foreign);
        ingress.delete_service();
        ingress.wait_for_annotation(aws::TAGS, "owner=devops");
    }
}

#[test]
fn a_load_balancer_without_the_services_ownership_tag_is_never_written_to() {
    let world = World::new();
    let ingress = world.create_ready(Kind::Nlb.spec(json!({})));
    ingress
        .load_balancer()
        .tag(json!({"kubernetes.io/service-name": "someone/else"}));
    ingress.wait_for("TagsSynced=False/NotOwned");

    ingress.edit(json!({"tags": {"owner": "devops"}}));

    ingress.wait_for("TagsSynced=False/NotOwned");
    world.traffic.assert_none(Request::is_aws_write);
}

#[test]
fn the_deletion_policy_last_set_decides_whether_the_service_outlives_its_ingresscontroller() {
    let world = World::new();
    let start = |name, first, last| {
        let ingress = world.create_named(name, with_policy(first));
        ingress.wait_for_service();
        ingress.edit(with_policy(last));
        eventually_eq(|| is_owned(&ingress), last == "Delete");
        ingress
    };
    let retained = [
        start("a", "Retain", "Retain"),
        start("b", "Delete", "Retain"),
    ];
    let deleted = [
        start("c", "Delete", "Delete"),
        start("d", "Retain", "Delete"),
    ];

    retained.iter().chain(&deleted).for_each(Ingress::delete);

    for ingress in &deleted {
        eventually_eq(|| ingress.service(), Value::Null);
    }
    for ingress in &retained {
        eventually_eq(|| ingress.object(), Value::Null);
        assert!(ingress.service().is_object());
    }
}

#[test]
fn a_retained_service_is_reused_by_an_ingresscontroller_of_the_same_name() {
    let world = World::new();
    let first = world.create(with(with_policy("Retain"), json!({"tags": {"old": "x"}})));
    let uid = first.wait_for_service()["metadata"]["uid"].take();
    first.delete();

    let second = world.create(with(with_policy("Retain"), json!({"tags": {"new": "x"}})));

    second.wait_for_annotation(aws::TAGS, "new=x");
    assert_eq!(second.service()["metadata"]["uid"], uid);
}
