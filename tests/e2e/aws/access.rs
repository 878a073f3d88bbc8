//! Reading back from AWS who can connect to a load balancer.

use serde_json::{Value, json};

use crate::harness::{
    CERTIFICATE, Fault, Ingress, Kind, RESYNC, Request, World, assert_mentions, aws, eventually_eq,
    items, scoped, text, with,
};

const OFFICE: &str = "203.0.113.0/24";
const EVERYONE: &str = "0.0.0.0/0";

fn restricted(kind: Kind) -> Value {
    kind.spec(json!({"endpointPublishingStrategy": {
        "type": "LoadBalancerService",
        "loadBalancer": {"allowedSourceRanges": [OFFICE]},
    }}))
}

fn annotated(suffix: &str, value: &str) -> Value {
    json!({"service": {"annotations": {format!("{}{suffix}", aws::PREFIX): value}}})
}

fn on_port(listeners: &Value, port: i32) -> Value {
    let found = items(listeners).iter().find(|it| it["port"] == port);
    found.cloned().unwrap_or_default()
}

fn listener(ingress: &Ingress, port: i32) -> Value {
    on_port(&ingress.status()["loadBalancer"]["listeners"], port)
}

fn has(policy_status: &Value, reason: &str) -> bool {
    items(&policy_status["violations"])
        .iter()
        .any(|it| it["reason"] == reason)
}

/// Returns the row of the namespace's only load balancer.
fn audited(world: &World, exit: i32) -> Value {
    let report = world.audit(&["-o", "json"], "").exit(exit);
    let mut report: Value = serde_json::from_str(&report).expect("JSON");
    report[0].take()
}

#[test]
fn a_hand_edit_of_our_security_group_is_reported_and_then_repaired_by_the_cloud_controller() {
    let world = World::new();
    let ingress = world.create_ready(restricted(Kind::Classic));
    let group = &ingress.load_balancer().security_groups[0];
    let read = listener(&ingress, 443);
    assert_eq!(
        json!([read["sources"], read["basis"]]),
        json!([[OFFICE], "ReadBack"])
    );

    // Block the repair, which would otherwise clear the report before the test can see it.
    world.traffic.inject(
        Request::writes_service,
        Fault::kubernetes(500, "InternalError"),
    );
    world.cloud.allow(group, 443, EVERYONE);

    let message = ingress.wait_for("UpToDate=False/ExposureDrift");
    assert_mentions(&message, &["0.0.0.0/0 on port 443"]);
    ingress.wait_for("Ready=False");

    world.traffic.heal();
    eventually_eq(|| world.cloud.allowed(group, 443), vec![OFFICE.to_owned()]);
    ingress.wait_until_ready();
    ingress.wait_for_annotation(RESYNC, Value::Null);
    world.assert_quiet();
}

#[test]
fn a_listener_added_by_hand_is_removed_and_ready_returns_without_a_sweep() {
    let world = World::new();
    let ingress = world.create_ready(Kind::Nlb.spec(json!({})));
    let before = ingress.load_balancer();
    world.operator.stop();
    world.cloud.add_listener(&before, 22);

    world
        .operator
        .start_with(|it| it.env("LBSTEWARD_DRIFT_INTERVAL", "1h"));

    ingress.wait_for_event("ExposureDrift", "port 22");
    eventually_eq(|| ingress.load_balancer().parts, before.parts.clone());
    ingress.wait_until_ready();
}

#[test]
fn the_nodes_security_group_decides_for_an_nlb_that_has_none() {
    World::alone_with(&["--node-rules"], |world| {
        world.operator.start();
        // With this policy, health checks use the same node port as clients.
        let spec = with(
            restricted(Kind::Nlb),
            json!({"service": {"externalTrafficPolicy": "Cluster"}}),
        );
        let ingress = world.create_ready(spec);
        let read = listener(&ingress, 443);
        assert_eq!(read["sources"], json!([OFFICE]));
        assert_mentions(&read["clusterSources"].to_string(), &["10.0.0.0/"]);
        world.assert_quiet();

        world.cloud.hide_clients(&ingress.load_balancer());
        world.operator.restart();
        let message = ingress.wait_for("UpToDate=False/ExposureDrift");
        assert_mentions(&message, &[EVERYONE, "no security group"]);

        // The cloud controller ignores this annotation on an NLB, and opens the nodes to everyone.
        let group = world.cloud.create_security_group("ignored");
        let ingress = world.create_named(
            "named",
            Kind::Nlb.spec(annotated("security-groups", &group)),
        );
        let message = ingress.wait_for("UpToDate=False/ExposureDrift");
        assert_mentions(&message, &[EVERYONE, "no security group"]);
        assert_eq!(ingress.annotation(RESYNC), Value::Null);
    });
}

#[test]
fn an_audit_reads_an_albs_tls_version_its_redirect_and_every_page_of_a_prefix_list() {
    let world = World::with_lb_controller();
    let alb = world.alb_ingress("web", json!({})).load_balancer();
    let ranges = Vec::from_iter((0..120).map(|n| format!("198.18.{}.0/24", 2 * n)));
    let list = world.cloud.create_prefix_list(&world.namespace, &ranges);
    world.cloud.allow(&alb.security_groups[0], 443, &list);
    world
        .cloud
        .add_redirect(&alb, 443, Some("ELBSecurityPolicy-TLS13-1-2-2021-06"));
    world.cloud.add_redirect(&alb, 8080, None);

    let row = audited(&world, 1);

    let [plain, tls, redirect] = [80, 443, 8080].map(|port| on_port(&row["listeners"], port));
    assert_eq!(
        json!([tls["minTLS"], tls["sources"]]),
        json!(["1.2", ranges])
    );
    assert_eq!(redirect["redirects"], true);
    assert_ne!(plain["redirects"], true);
    assert_eq!(plain["basis"], "ReadBack");
    assert_mentions(&row.to_string(), &["ExposureDrift", "port 8080"]);
}

#[test]
fn tls_versions_and_settings_are_read_from_a_classic_load_balancer_and_an_nlb() {
    let world = World::new();
    let tls = with(
        annotated("ssl-cert", CERTIFICATE),
        annotated(
            "ssl-negotiation-policy",
            "ELBSecurityPolicy-TLS-1-1-2017-01",
        ),
    );
    let ingresses = [("classic", Kind::Classic), ("nlb", Kind::Nlb)]
        .map(|(name, kind)| world.create_named(name, kind.spec(tls.clone())));
    for ingress in &ingresses {
        ingress.wait_until_ready();
        assert_eq!(listener(ingress, 443)["minTLS"], "1.1");
    }
    world
        .traffic
        .assert_none(|it| it.is_action("DescribeLoadBalancerAttributes"));

    let rules =
        json!({"allowedScopes": ["External"], "external": {"require": ["DeletionProtection"]}});
    let policy = world.exposure_policy(rules);

    // A Classic load balancer has no such setting.
    policy.wait_for_status(|it| it["compliant"] == 1 && has(it, "SettingRequired"));
    let nlb = ingresses[1].load_balancer();
    world
        .cloud
        .set_attribute(&nlb, "deletion_protection.enabled", "true");
    policy.wait_for_status(|it| it["compliant"] == 2);
    world
        .cloud
        .set_attribute(&nlb, "deletion_protection.enabled", "false");
}

#[test]
fn a_missing_permission_makes_only_what_needs_it_unknown_and_a_throttled_call_is_retried() {
    let world = World::without_operator();
    let is_new = |it: &Request| it.is_action("DescribeTargetGroups");
    world
        .traffic
        .inject(is_new, Fault::aws(403, "AccessDenied"));
    world.operator.start();
    let open = world.create_named("open", Kind::Nlb.spec(json!({})));
    let closed = world.create_named("closed", restricted(Kind::Nlb));

    open.wait_until_ready();
    let action = "elasticloadbalancing:DescribeTargetGroups";
    assert_eq!(listener(&open, 443)["sources"], json!(["unknown"]));
    assert_mentions(&text(&listener(&open, 443)["note"]), &[action]);
    closed.wait_for("TagsSynced=True");
    assert_mentions(&closed.wait_for("UpToDate=Unknown"), &[action]);
    closed.wait_for("Ready=Unknown");

    // With a one-hour drift interval, only a retry can repeat the throttled call.
    world.operator.stop();
    world.traffic.heal();
    world.traffic.inject(is_new, Fault::aws(400, "Throttling"));
    world
        .operator
        .start_with(|it| it.env("LBSTEWARD_DRIFT_INTERVAL", "1h"));
    let is_throttled = || text(&listener(&open, 443)["note"]).contains("throttles");
    eventually_eq(is_throttled, true);
    world.traffic.heal();
    eventually_eq(|| listener(&open, 443)["note"].take(), Value::Null);
    closed.wait_until_ready();
}

#[test]
fn an_internal_nlb_that_admits_the_internet_over_ipv6_is_public() {
    let world = World::new();
    let ingress = world.create_ready(with(scoped("Internal"), Kind::Nlb.spec(json!({}))));
    let policy = world.exposure_policy(json!({"allowedScopes": ["Internal"]}));
    policy.wait_for_status(|it| it["compliant"] == 1);
    let nlb = ingress.load_balancer();
    let reads_attributes = |it: &Request| it.is_action("DescribeLoadBalancerAttributes");

    world
        .traffic
        .inject(reads_attributes, Fault::aws(403, "AccessDenied"));
    world.cloud.make_dual_stack(&nlb);
    policy.wait_for_status(|it| it["matched"] == 1 && it["compliant"] == 0);
    world.traffic.heal();
    policy.wait_for_status(|it| it["compliant"] == 1);

    world
        .cloud
        .set_attribute(&nlb, "ipv6.deny_all_igw_traffic", "false");
    policy.wait_for_status(|it| has(it, "ScopeNotAllowed"));
    ingress.wait_for_status(|it| it["loadBalancer"]["scope"] == "External");
    ingress.wait_for("UpToDate=False/ScopeMismatch");
}
