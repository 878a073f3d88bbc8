//! AWS responses that are incomplete, too large or errors, and load balancers of another cluster.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::harness::{Fault, Kind, Request, World, assert_mentions};

fn answer(body: impl Into<String>) -> Fault {
    Fault::Answer {
        status: 200,
        body: body.into(),
    }
}

fn without_a_list(action: &str) -> Fault {
    answer(format!(
        "<{action}Response><{action}Result></{action}Result></{action}Response>"
    ))
}

#[test]
fn a_partial_or_oversized_response_counts_as_unknown_and_not_as_a_missing_load_balancer() {
    let world = World::new();
    let (classic, nlb) = (
        world.create_named("classic", json!({})),
        world.create_named("nlb", Kind::Nlb.spec(json!({}))),
    );
    let half = "<DescribeLoadBalancersResponse><DescribeLoadBalancersResult><LoadBalancerDescriptions><member>";
    for (ingress, action, fault, words) in [
        (&classic, "DescribeLoadBalancers", answer(half), "cut off"),
        (
            &classic,
            "DescribeLoadBalancers",
            without_a_list("DescribeLoadBalancers"),
            "lacks",
        ),
        (
            &nlb,
            "DescribeTags",
            without_a_list("DescribeTags"),
            "lacks",
        ),
        (
            &nlb,
            "DescribeListeners",
            without_a_list("DescribeListeners"),
            "list of listeners",
        ),
        (
            &classic,
            "DescribeSecurityGroups",
            answer("<DescribeSecurityGroupsResponse></DescribeSecurityGroupsResponse>"),
            "list of security groups",
        ),
        (
            &nlb,
            "DescribeListeners",
            answer(format!("<a>{}</a>", " ".repeat(16 << 20))),
            "16 MiB",
        ),
    ] {
        ingress.wait_until_ready();
        world.traffic.inject(move |it| it.is_action(action), fault);
        assert_mentions(
            &ingress.wait_for("TagsSynced=Unknown/CloudUnreachable"),
            &[words],
        );
        assert!(!ingress.has("LoadBalancerReady=False"));
        world.traffic.heal();
    }
}

#[test]
fn a_tag_that_aws_refuses_is_named_and_the_other_tags_and_parts_are_still_written() {
    for (action, fault) in [
        ("CreateTags", Fault::ec2(400, "TagPolicyViolation")),
        ("AddTags", Fault::aws(400, "ValidationError")),
    ] {
        let world = World::new();
        let ingress = world.create_ready(json!({}));
        let classic = ingress.load_balancer();
        world.traffic.inject(
            move |it| it.is_action(action) && it.mentions("stage"),
            fault,
        );

        // A value with "=" stays out of the annotation, so only the operator can write it.
        ingress.edit(json!({"tags": {"owner": "a=1", "stage": "b=2", "team": "c=3"}}));

        let message = ingress.wait_for("TagsSynced=False/TagRefused");
        assert!(
            message.contains("\"stage\"")
                && !message.contains("owner")
                && !message.contains("credentials"),
            "{message}"
        );
        let mut counts = [
            classic.tags_by_part()[&*classic.id].clone(),
            world.cloud.security_group_tags(&classic.security_groups[0]),
        ]
        .map(|tags| tags.as_object().unwrap().len());
        counts.sort();
        assert_eq!(counts, [2, 3]);
    }
}

#[test]
fn throttling_between_the_parts_of_one_nlb_is_not_reported_as_contested() {
    let world = World::new();
    let ingress = world.create_ready(Kind::Nlb.spec(json!({})));
    // Let one AWS write succeed after each AWS read, and throttle the other writes.
    let has_written = AtomicBool::new(false);
    let is_throttled = move |it: &Request| {
        has_written.swap(
            it.is_aws_write() || (!it.is_aws() && has_written.load(Ordering::SeqCst)),
            Ordering::SeqCst,
        ) && it.is_aws_write()
    };
    world
        .traffic
        .inject(is_throttled, Fault::aws(400, "Throttling"));

    ingress.edit(json!({"tags": {"owner": "devops"}}));

    ingress.wait_until_ready();
    assert_eq!(ingress.load_balancer().parts.len(), 5);
    world.traffic.assert_none(|it| it.mentions("Contested"));
}

#[test]
fn another_clusters_load_balancer_is_left_alone_unless_cluster_id_lists_that_cluster() {
    let world = World::new();
    let ingress = world.create(Kind::NeverBuilt.spec(json!({"tags": {"owner": "a=1"}})));
    let service = ingress.wait_for_service();
    let theirs = world.build_load_balancer(&service);
    theirs.untag(&theirs.id, "kubernetes.io/cluster/sandbox");
    theirs.tag(json!({"kubernetes.io/cluster/other": "owned"}));

    world.set_address(&service, &theirs.address);

    assert_mentions(
        &ingress.wait_for("TagsSynced=False/NotOwned"),
        &["other", "sandbox", "--cluster-id"],
    );
    world.traffic.assert_none(Request::is_aws_write);
    world.operator.stop();
    world
        .operator
        .start_with(|it| it.args(["--cluster-id", "sandbox,other"]));
    ingress.wait_until_ready();
}
