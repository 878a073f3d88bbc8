//! Exposure behaviour that only real servers can show. The rules have unit tests in the core crate.

use serde_json::{Value, json};

use crate::harness::{
    Kind, OLD, ROUTER_NAMESPACE, Request, World, assert_mentions, aws, eventually, eventually_eq,
    lbsteward, manifest, scoped, with,
};

fn network(settings: Value) -> Value {
    let parameters = json!({"aws": {"type": "NLB", "networkLoadBalancer": settings}});
    json!({"endpointPublishingStrategy": {"loadBalancer": {"providerParameters": parameters}}})
}

#[test]
fn a_public_load_balancer_that_is_annotated_internal_is_a_violation_everywhere() {
    let world = World::new();
    let policy = world.policy("all", json!({"services": "All"}));
    let late = world.foreign_service("late", json!({}));
    late.load_balancer();
    late.edit_metadata(json!({"annotations": {aws::INTERNAL: "true"}}));
    let unread = world.foreign_service("unread", json!({"annotations": {aws::SCHEME: "internal"}}));
    assert_eq!(unread.load_balancer().scheme, "internet-facing");

    // Each Service is listed as Pending until its load balancer has been read.
    let status = policy.wait_for_status(|it| {
        (0..2).all(|index| it["violations"][index]["reason"] == "ScopeMismatch")
    });
    assert_eq!([&status["matched"], &status["compliant"]], [2, 0]);
    let rows: Value = serde_json::from_str(&world.audit(&["-o", "json"], "").exit(1)).unwrap();
    for (index, service, cause) in [
        (0, late, "keeps the scope"),
        (1, unread, "does not use that annotation"),
    ] {
        assert_eq!(rows[index]["result"], "violation");
        assert_mentions(&rows[index]["notes"].to_string(), &[cause]);
        assert_mentions(&status["violations"][index].to_string(), &[cause]);
        service.wait_for_event("ScopeMismatch", cause);
    }
}

#[test]
fn a_spec_that_lbsteward_or_the_api_server_refuses_does_not_stop_repair() {
    // The API server refuses this node port, because it is below the sandbox's range.
    let invalid = json!({"ports": [{"port": 80, "nodePort": 1}]});
    for mistake in [
        json!({"service": {"annotations": {aws::TAGS: "dept=R&D"}}}),
        invalid,
    ] {
        let world = World::new();
        let ingress = world.create_ready(with(
            scoped("Internal"),
            json!({"tags": {"owner": "devops"}}),
        ));
        ingress.edit(mistake);
        ingress.wait_for("Admitted=False");

        ingress.edit_service(json!({"metadata": {"annotations": {aws::INTERNAL: null}}}));
        ingress.wait_for_annotation(aws::INTERNAL, "true");
        ingress.delete_service();

        let rebuilt = ingress.load_balancer();
        assert_eq!(rebuilt.scheme, "internal");
        rebuilt.assert_tags(json!({"owner": "devops"}));
        assert!(ingress.has("Admitted=False"));
    }
}

#[test]
fn a_dropped_scope_stays_internal_through_a_deletion_and_a_restart() {
    let world = World::new();
    let ingress = world.create_ready(with(
        scoped("Internal"),
        json!({"replacement": {"approval": "Automatic"}}),
    ));
    world.operator.stop();

    ingress.edit(json!({"endpointPublishingStrategy": null}));
    ingress.delete_service();
    world.operator.start();

    assert_eq!(ingress.load_balancer().scheme, "internal");
    ingress.wait_at("AwaitingApproval", &[]);
    assert_eq!(world.service_names(), [OLD]);
}

#[test]
fn the_younger_claim_on_an_elastic_ip_is_a_conflict_in_a_cluster_and_in_render() {
    let spec = Kind::NeverBuilt.spec(network(json!({"eipAllocations": ["eipalloc-1"]})));
    let world = World::new();
    let older = world.create_named("older", spec.clone());
    older.wait_for_service();

    let younger = world.create_named("a-younger", spec.clone());

    assert_mentions(
        &younger.wait_for("Admitted=False/Conflict"),
        &["eipalloc-1", "older"],
    );
    assert_eq!(world.service_names(), ["older-lb"]);
    older.delete();
    younger.wait_for_service();

    let input =
        ["older", "a-younger"].map(|name| manifest("ingress", name, spec.clone()).to_string());
    let printed = lbsteward(
        &["render", "-f", "-", "--platform", "aws"],
        &input.join("\n---\n"),
    )
    .exit(1);
    assert!(
        printed.contains("older-lb") && !printed.contains("a-younger-lb"),
        "{printed}"
    );
}

#[test]
fn an_edit_that_swaps_an_nlbs_target_groups_is_made_with_a_warning() {
    let world = World::new();
    let ingress = world.create_ready(Kind::Nlb.spec(json!({})));
    let before = ingress.load_balancer().parts;

    ingress.edit(json!({"service": {"externalTrafficPolicy": "Cluster"}}));

    ingress.wait_for_event("TargetGroupsReplaced", "externalTrafficPolicy");
    eventually(
        "new target groups",
        || ingress.load_balancer().parts,
        |it| *it != before,
    );
}

#[test]
fn a_dropped_proxy_protocol_is_turned_off_on_the_nlb_and_the_router_together() {
    let world = World::for_shards(ROUTER_NAMESPACE);
    world.operator.start();
    let shard = world.create_shard("unproxied", network(json!({"protocol": "PROXY"})));
    shard.wait_until_ready();

    shard.edit(network(json!({"protocol": null})));

    (world.native("unproxied"))
        .wait_for("/spec/endpointPublishingStrategy/private/protocol", "TCP");
    assert_eq!(
        shard.annotation(&format!("{}target-group-attributes", aws::PREFIX)),
        "preserve_client_ip.enabled=true,proxy_protocol_v2.enabled=false"
    );
}

#[test]
fn replacing_existing_service_with_a_selector_needs_approval_for_a_second_load_balancer() {
    let world = World::new();
    world.foreign_service("theirs", json!({"annotations": {aws::INTERNAL: "true"}}));
    let ingress =
        world.create_ready(json!({"selector": null, "existingService": {"name": "theirs"}}));

    ingress.edit(json!({"selector": {"app": "theirs"}, "existingService": null}));

    ingress.pending_id();
    world.traffic.assert_none(Request::creates_service);
    ingress.approve();
    eventually_eq(|| world.service_names(), [OLD, "theirs"]);
}
