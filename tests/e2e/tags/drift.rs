//! What the operator does when nobody edits the spec: repair drift, and otherwise nothing.

use serde_json::json;

use crate::harness::{Kind, Request, World, assert_mentions, aws, eventually};

#[test]
fn a_converged_ingresscontroller_causes_no_write_at_rest_or_after_a_restart() {
    for kind in [Kind::Classic, Kind::Nlb] {
        let world = World::new();
        world.create_ready(kind.spec(json!({
            "tags": {"owner": "devops", "checksum": "YQ==", "flag": ""},
            "ports": [{"name": "https", "port": 443, "targetPort": 8443}],
            "service": {"annotations": {"example.com/a": "b"}, "labels": {"team": "edge"}},
        })));
        // Wait for the Ready Event, which may be written after the status.
        world.wait_for_sweeps(1);
        world.traffic.forget();

        world.wait_for_sweeps(3);
        world.operator.restart();
        world.wait_for_sweeps(3);

        world.traffic.assert_none(Request::is_write);
    }
}

#[test]
fn a_tag_removed_or_changed_in_the_cloud_is_repaired_with_an_event() {
    for kind in [Kind::Classic, Kind::Nlb] {
        let world = World::new();
        // Values with "=" stay out of the annotation, so only the operator can put them back.
        let tags = json!({"environment": "a=1", "owner": "b=2"});
        let ingress = world.create_ready(kind.spec(json!({"tags": tags})));
        let load_balancer = ingress.load_balancer();

        load_balancer.untag(load_balancer.parts.last().expect("a part"), "environment");
        ingress.wait_for_event("DriftRepaired", "environment");
        load_balancer.tag(json!({"owner": "nobody"}));
        ingress.wait_for_event("DriftRepaired", "owner");

        load_balancer.wait_for_tags(tags);
    }
}

#[test]
fn a_paused_ingresscontroller_reports_and_writes_nothing_until_it_is_resumed() {
    let world = World::new();
    let ingress = world.create_ready(Kind::Nlb.spec(json!({"tags": {"owner": "devops"}})));
    let nlb = ingress.load_balancer();
    world.traffic.forget();

    ingress.edit(json!({"paused": true, "tags": {"owner": "platform"}}));
    ingress.wait_for("Admitted=True");
    nlb.untag(&nlb.id, "owner");

    ingress.wait_for("TagsSynced=False/Drifted");
    world.wait_for_sweeps(2);
    world
        .traffic
        .assert_none(|it| it.writes_service() || it.is_aws_write());

    ingress.edit(json!({"paused": false}));
    ingress.wait_until_ready();
    nlb.assert_tags(json!({"owner": "platform"}));
    assert_eq!(ingress.annotation(aws::TAGS), "owner=platform");
}

#[test]
fn an_ingresscontroller_that_is_created_paused_creates_no_service() {
    let world = World::new();

    let ingress = world.create(Kind::NeverBuilt.spec(json!({"paused": true})));

    ingress.wait_for("LoadBalancerReady=False");
    world.traffic.assert_none(Request::writes_service);
    ingress.edit(json!({"paused": false}));
    ingress.wait_for_service();
}

#[test]
fn a_tag_that_another_writer_keeps_overwriting_is_contested_until_that_stops() {
    let world = World::new();
    let ingress = world.create_ready(json!({"tags": {"owner": "devops", "team": "edge"}}));
    let classic = ingress.load_balancer();
    let rival_runs_until = |what, is_over: &dyn Fn() -> bool| {
        let rewrite = || classic.tag(json!({"owner": "rival"}));
        eventually(what, rewrite, |()| is_over());
    };

    rival_runs_until("Contested", &|| ingress.has("TagsSynced=False/Contested"));
    assert_mentions(&ingress.wait_for("TagsSynced=False/Contested"), &["owner"]);
    world.traffic.forget();
    classic.untag(&classic.id, "team");
    rival_runs_until("ten reads", &|| {
        world
            .traffic
            .matching(Request::reads_load_balancer_tags)
            .len()
            >= 10
    });

    // Without a back-off, the operator would write after every second read.
    let writes = world
        .traffic
        .matching(|it| it.is_aws_write() && it.mentions("owner"));
    assert!(writes.len() <= 2, "{writes:#?}");
    assert_eq!(classic.all_tags(&classic.id)["team"], "edge");
    classic.wait_for_tags(json!({"owner": "devops", "team": "edge"}));
    ingress.wait_until_ready();
}

#[test]
fn a_sweep_over_100_converged_classic_load_balancers_makes_at_most_25_calls_and_no_write() {
    let world = World::without_operator();
    world
        .operator
        .start_with(|it| it.args(["--drift-interval", "5s", "--aws-rate", "1000"]));
    let spec = json!({"tags": {"owner": "devops"}, "ports": [{"name": "https", "port": 443}]});
    let ingresses: Vec<_> = (0..100)
        .map(|n| world.create_named(&format!("edge{n}"), Kind::NeverBuilt.spec(spec.clone())))
        .collect();
    // Set the addresses last, so that sweeps make no calls while the load balancers are built.
    let services: Vec<_> = ingresses.iter().map(|it| it.wait_for_service()).collect();
    let built: Vec<_> = services
        .iter()
        .map(|it| world.build_load_balancer(it))
        .collect();
    for (service, load_balancer) in services.iter().zip(&built) {
        world.set_address(service, &load_balancer.address);
    }
    ingresses.iter().for_each(|it| it.wait_until_ready());
    world.traffic.forget();

    // One whole sweep lies between two reads of the same load balancer.
    let reads_first =
        |it: &Request| it.is_action("DescribeLoadBalancers") && it.mentions(&built[0].id);
    world.traffic.wait_for(3, reads_first);
    world.operator.stop();

    let calls = world.traffic.matching(Request::is_aws);
    let sweep = calls
        .split_inclusive(reads_first)
        .nth(2)
        .expect("three reads of the first load balancer");
    assert!(sweep.len() <= 25, "{} calls", sweep.len());
    // The three sweeps share one listing, which takes a call to each of the two APIs.
    assert!(calls.iter().filter(|it| it.lists_load_balancers()).count() <= 2);
    world
        .traffic
        .assert_none(|it| it.is_aws_write() || it.writes_service() || it.scans_account());
    for load_balancer in &built {
        let group = &load_balancer.security_groups[0];
        let was_read = |action, id| {
            sweep
                .iter()
                .any(|it| it.is_action(action) && it.mentions(id))
        };
        assert!(was_read("DescribeTags", &load_balancer.id));
        assert!(was_read("DescribeSecurityGroups", group));
        // Clean up, because the cloud controller lists all security groups in every other test too.
        load_balancer.delete();
        world.cloud.delete_security_group(group);
    }
}
