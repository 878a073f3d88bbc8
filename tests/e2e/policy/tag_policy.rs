//! TagPolicies: what they put on load balancers, what they forbid, and what they report.

use serde_json::json;

use crate::harness::{Fault, Kind, Request, World, assert_mentions, aws, lbsteward, manifest};

#[test]
fn policy_and_namespace_edits_reach_the_load_balancer_by_watch() {
    let world = World::without_operator();
    // With this interval, no sweep runs during the test, so a sweep cannot hide a missing watch.
    world
        .operator
        .start_with(|command| command.args(["--drift-interval", "1h"]));
    world.label_namespace(json!({"example.com/team": "edge"}));
    let policy = world.policy(
        "finance",
        json!({
            "defaults": {"environment": "dev", "tier": "web"},
            "enforced": {"cost-center": "4711"},
            "fromNamespaceLabels": {"team": "example.com/team"},
        }),
    );
    let ingress = world.create_ready(json!({
        "tags": {"environment": "prod", "team": "mine"},
        "service": {"annotations": {aws::TAGS: "cost-center=0"}},
    }));
    let at_creation = &world.traffic.created_services()[0]["metadata"]["annotations"][aws::TAGS];
    assert_eq!(
        at_creation,
        "cost-center=4711,environment=prod,team=edge,tier=web"
    );
    assert_eq!(
        ingress.tag_status("cost-center")["source"],
        format!("TagPolicy/{}:enforced", policy.name)
    );

    let balancer = ingress.load_balancer();
    policy.edit(json!({"enforced": {"cost-center": "42"}, "defaults": {"tier": null}}));
    balancer.wait_for_tags(json!({"cost-center": "42", "environment": "prod", "team": "edge"}));
    world.label_namespace(json!({"example.com/team": "core"}));
    balancer.wait_for_tags(json!({"cost-center": "42", "environment": "prod", "team": "core"}));
    policy.delete_with_tags();
    balancer.wait_for_tags(json!({"cost-center": "0", "environment": "prod", "team": "mine"}));
}

#[test]
fn block_prevents_a_new_service_but_only_reports_an_existing_one() {
    let world = World::new();
    let policy = world.policy(
        "owner",
        json!({"required": [{"key": "owner"}], "onViolation": "Block"}),
    );
    let ingress = world.create(json!({}));
    assert_mentions(
        &ingress.wait_for("Ready=False/MissingRequiredTag"),
        &["owner", &policy.name],
    );
    let status = policy.wait_for_status(|status| status["matched"] == 1);
    assert_eq!(
        (&status["compliant"], &status["violations"][0]["name"]),
        (&json!(0), &json!("public"))
    );
    world.traffic.assert_none(Request::creates_service);

    ingress.edit(json!({"tags": {"owner": "devops"}}));
    ingress.wait_until_ready();
    policy.wait_for_status(|status| status["compliant"] == 1 && status["violations"] == json!([]));

    policy.edit(json!({"required": [{"key": "owner", "values": ["platform"]}]}));
    ingress.wait_for("PolicyCompliant=False/ValueNotAllowed");
    world.wait_for_sweeps(1);
    ingress.wait_for("LoadBalancerReady=True");
    world
        .traffic
        .assert_none(|request| request.is_method("DELETE"));

    ingress.delete();
    policy.wait_for_status(|status| status["matched"] == 0);
}

#[test]
fn a_denied_annotation_never_reaches_the_service() {
    let world = World::new();
    let _policy = world.policy(
        "groups",
        json!({"deniedAnnotations": ["example.com/*groups"]}),
    );
    let annotations = json!({"example.com/extra-groups": "sg-1", "example.com/other": "kept"});
    let ingress =
        world.create(Kind::NeverBuilt.spec(json!({"service": {"annotations": annotations}})));

    assert_mentions(
        &ingress.wait_for("PolicyCompliant=False/DeniedAnnotation"),
        &["example.com/extra-groups"],
    );
    ingress.wait_for_annotation("example.com/other", "kept");
    world
        .traffic
        .assert_none(|request| request.writes_service() && request.mentions("sg-1"));
}

#[test]
fn selectors_and_priority_decide_and_a_tie_is_a_conflict() {
    let world = World::new();
    let _all = world.policy("all", json!({"enforced": {"tier": "any"}}));
    let gold = world.policy(
        "gold",
        json!({"selector": {"matchLabels": {"tier": "gold"}}, "enforced": {"tier": "gold"}}),
    );
    let ingress = world.create(Kind::NeverBuilt.spec(json!({})));
    ingress.wait_for("PolicyCompliant=True");

    ingress.edit_metadata(json!({"labels": {"tier": "gold"}}));
    assert_mentions(
        &ingress.wait_for("PolicyCompliant=False/PolicyConflict"),
        &["tier", &gold.name],
    );
    assert_eq!(ingress.annotation(aws::TAGS), "tier=any");

    gold.edit(json!({"priority": 1}));
    ingress.wait_for_annotation(aws::TAGS, "tier=gold");
}

#[test]
fn a_broken_policy_reports_its_error_and_removes_no_tag_even_after_a_restart() {
    let world = World::new();
    let policy = world.policy("finance", json!({"enforced": {"cost-center": "4711"}}));
    let ingress = world.create_ready(json!({}));

    policy.edit(json!({"selector": {"matchExpressions": [{"key": "a", "operator": "Like"}]}}));
    assert_mentions(&policy.wait_until_broken(), &["spec.selector", "Like"]);
    world.operator.restart();
    ingress.edit(json!({"tags": {"owner": "devops"}}));

    ingress.wait_until_ready();
    ingress
        .load_balancer()
        .assert_tags(json!({"cost-center": "4711", "owner": "devops"}));
}

#[test]
fn no_service_is_created_before_the_policies_are_known() {
    for unknown in ["/tagpolicies", "/v1/namespaces"] {
        let world = World::without_operator();
        let _policy = world.apply_policy("finance", json!({"enforced": {"cost-center": "4711"}}));
        let ingress = world.create(Kind::NeverBuilt.spec(json!({})));
        let is_its_list = move |it: &Request| matches!(it, Request::Kubernetes { path, .. } if path.ends_with(unknown));
        world
            .traffic
            .inject(is_its_list, Fault::kubernetes(500, "InternalError"));
        world.operator.start();

        world.traffic.wait_for(3, is_its_list);
        assert_eq!(world.operator.probe("/readyz"), Some(503));
        world.traffic.assert_none(Request::creates_service);

        world.traffic.heal();
        assert_eq!(
            ingress.wait_for_service()["metadata"]["annotations"][aws::TAGS],
            "cost-center=4711"
        );
    }
}

#[test]
fn an_unchanged_policy_is_not_written_again_after_a_restart() {
    let world = World::new();
    let policy = world.policy("finance", json!({"required": [{"key": "owner"}]}));
    let ingress = world.create(json!({}));
    ingress.wait_for("TagsSynced=True");
    policy.wait_for_status(|status| status["matched"] == 1);

    world.operator.stop();
    world.traffic.forget();
    world.operator.start();

    world.wait_for_sweeps(3);
    world.traffic.assert_none(|request| {
        request.is_write() && (request.mentions(&policy.name) || request.path_has(&policy.name))
    });
}

#[test]
fn render_checks_a_pull_request_against_policy() {
    let render = |spec, on_violation| {
        let policy = json!({
            "apiVersion": "lbsteward.io/v1", "kind": "TagPolicy", "metadata": {"name": "finance"},
            "spec": {"fromNamespaceLabels": {"team": "team"}, "required": [{"key": "owner"}], "onViolation": on_violation},
        });
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ingress", "labels": {"team": "edge"}}});
        let input = format!(
            "{}\n---\n{policy}\n---\n{namespace}",
            manifest("ingress", "public", spec)
        );
        lbsteward(&["render", "-f", "-", "--platform", "aws"], &input)
    };
    let service = render(json!({"tags": {"owner": "devops"}}), "Block").document();
    assert_eq!(
        service["metadata"]["annotations"][aws::TAGS],
        "owner=devops,team=edge"
    );
    assert_eq!(render(json!({}), "Report").documents().len(), 1);
    assert_mentions(
        &render(json!({}), "Block").refusal(),
        &["stdin", "ingress/public", "MissingRequiredTag", "owner"],
    );
}
