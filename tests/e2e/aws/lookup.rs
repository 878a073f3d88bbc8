//! Finding a Service's load balancer, including one that is in another AWS partition, belongs to
//! someone else, was deleted or was never built.

use serde_json::{Value, json};

use crate::harness::{Fault, Kind, RESYNC, Request, World, assert_mentions, eventually};

/// Returns a spec whose load balancer no controller builds. The tag's value contains "=", so only
/// the operator can write it.
fn unbuilt(kind: Kind, scope: &str) -> Value {
    Kind::NeverBuilt.spec(kind.spec(json!({
        "endpointPublishingStrategy": {"type": "LoadBalancerService", "loadBalancer": {"scope": scope}},
        "tags": {"owner": "a=1"},
    })))
}

#[test]
fn a_load_balancer_is_found_by_its_hostname_in_any_scope_and_partition() {
    const CLASSIC: &str = ".us-east-1.elb.amazonaws.com";
    const NLB: &str = ".elb.us-east-1.amazonaws.com";
    for (kind, scope, from, to) in [
        (
            Kind::Classic,
            "Internal",
            CLASSIC,
            ".us-gov-west-1.elb.amazonaws.com",
        ),
        (
            Kind::Classic,
            "External",
            CLASSIC,
            ".cn-north-1.elb.amazonaws.com.cn",
        ),
        (
            Kind::Nlb,
            "Internal",
            NLB,
            ".elb.us-gov-west-1.amazonaws.com",
        ),
        (
            Kind::Nlb,
            "External",
            NLB,
            ".elb.cn-north-1.amazonaws.com.cn",
        ),
    ] {
        let world = World::new();
        world.traffic.inject(
            |it| it.is_action("DescribeLoadBalancers"),
            Fault::Rewrite { from, to },
        );
        let ingress = world.create(unbuilt(kind, scope));
        let service = ingress.wait_for_service();
        let load_balancer = world.build_load_balancer(&service);
        let address = load_balancer.address.replace(from, to);
        assert_ne!(address, load_balancer.address);

        world.set_address(&service, &address);

        ingress.wait_until_ready();
        assert_eq!(ingress.status()["loadBalancer"]["scope"], scope);
        load_balancer.assert_tags(json!({"owner": "a=1"}));
    }
}

#[test]
fn a_load_balancer_of_the_same_name_at_another_address_is_not_ours() {
    let world = World::new();
    let ingress = world.create(unbuilt(Kind::Classic, "External"));
    let service = ingress.wait_for_service();
    let namesake = world.build_load_balancer(&service);

    world.set_address(
        &service,
        &format!("{}-1.us-east-1.elb.amazonaws.com", namesake.id),
    );

    assert_mentions(
        &ingress.wait_for("TagsSynced=False/NotOwned"),
        &[&namesake.id],
    );
    world.wait_for_sweeps(1);
    world.traffic.assert_none(Request::is_aws_write);
}

#[test]
fn the_load_balancer_of_an_earlier_service_of_the_same_name_is_not_ours() {
    let world = World::new();
    let ingress = world.create(unbuilt(Kind::Classic, "External"));
    let earlier = world.build_load_balancer(&ingress.wait_for_service());
    ingress.delete_service();

    world.set_address(&ingress.wait_for_service(), &earlier.address);

    ingress.wait_for("TagsSynced=False/NotOwned");
    world.wait_for_sweeps(1);
    world.traffic.assert_none(Request::is_aws_write);
}

#[test]
fn a_deleted_load_balancer_is_reported_missing_and_built_again_for_the_same_service() {
    for kind in [Kind::Classic, Kind::Nlb] {
        let world = World::new();
        let tags = json!({"owner": "devops", "checksum": "YQ=="});
        let ingress = world.create_ready(kind.spec(json!({"tags": tags})));
        let (old, uid) = (
            ingress.load_balancer(),
            ingress.service()["metadata"]["uid"].take(),
        );

        old.delete();

        ingress.wait_for_event("Missing", &old.address);
        let address = || ingress.status()["loadBalancer"]["address"].take();
        eventually("a new address", address, |it| {
            it.is_string() && *it != old.address
        });
        ingress.wait_until_ready();
        ingress.load_balancer().assert_tags(tags);
        ingress.wait_for_annotation(RESYNC, Value::Null);
        assert_eq!(ingress.service()["metadata"]["uid"], uid);
    }
}

#[test]
fn the_cloud_providers_failure_is_reported_in_its_own_words_until_it_succeeds() {
    const SUBNETS: &str = "service.beta.kubernetes.io/aws-load-balancer-subnets";
    let world = World::new();

    let ingress = world.create(json!({"service": {"annotations": {SUBNETS: "nowhere"}}}));

    let message = ingress.wait_for("LoadBalancerReady=False/ProvisioningFailed");
    assert_mentions(&message, &["public-lb", "expected to find 1"]);
    ingress.edit(json!({"service": {"annotations": {SUBNETS: null}}}));
    ingress.wait_for("Admitted=True");
    ingress.delete_service();
    ingress.wait_until_ready();
}

#[test]
fn a_service_without_an_address_is_pending_and_costs_no_aws_call() {
    let world = World::new();
    let ingress = world.create(unbuilt(Kind::Classic, "External"));
    ingress.wait_for("LoadBalancerReady=False/Pending");
    world.traffic.assert_none(Request::is_aws);

    world.provision(&ingress.wait_for_service());

    ingress.wait_until_ready();
}
