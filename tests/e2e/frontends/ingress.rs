//! An Ingress that has its own ALB.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    for_ingresses, running, tags, wait_for_violation, wait_until_compliant, writes_ingress,
};
use crate::harness::{
    Fault, Kind, LEDGER, Request, World, alb, assert_mentions, eventually, eventually_eq, items,
    text,
};

fn tagged(text: &str) -> Value {
    json!({"annotations": {alb::TAGS: text}})
}

#[test]
fn a_policy_tags_every_part_through_the_annotation_and_later_restores_it_exactly() {
    let world = running();
    let metadata = tagged("team=shop, env=qa,app=cart");
    let ingress = world.alb_ingress("web", metadata.clone());
    let built = ingress.load_balancer();
    assert_eq!((built.kind, built.parts.len()), (Kind::Alb, 4));

    let spec = json!({"enforced": {"env": "prod"}, "defaults": {"team": "nobody", "tier": "tin"}});
    let policy = world.policy("finance", for_ingresses(spec));

    let expected = json!({"team": "shop", "env": "prod", "app": "cart", "tier": "tin"});
    ingress.wait_for_annotated_tags(expected.clone());
    assert!(ingress.annotations()[LEDGER].is_string());
    wait_until_compliant(&policy, 1);
    built.wait_for_tags(tags(expected));
    let on_group = |key| world.cloud.security_group_tags(&built.security_groups[0])[key].take();
    assert_eq!(on_group("env"), "prod");
    world.assert_quiet();

    policy.delete_with_tags();

    eventually_eq(|| ingress.annotations(), metadata["annotations"].clone());
    built.wait_for_tags(tags(json!({"team": "shop", "env": "qa", "app": "cart"})));
    eventually_eq(|| on_group("tier"), Value::Null);
}

#[test]
fn drift_that_the_controller_does_not_see_is_repaired_on_each_part() {
    let world = running();
    let policy = world.policy(
        "finance",
        for_ingresses(json!({"enforced": {"env": "prod"}})),
    );
    let built = world.alb_ingress("web", json!({})).load_balancer();
    let expected = tags(json!({"env": "prod"}));
    built.wait_for_tags(expected.clone());
    wait_until_compliant(&policy, 1);

    for part in &built.parts {
        built.untag(part, "env");
    }
    built.wait_for_tags(expected.clone());
    built.tag(json!({"env": "dev"}));
    built.wait_for_tags(expected);
}

#[test]
fn the_webhook_tags_an_ingress_at_creation() {
    let world = World::with_lb_controller();
    let _webhook = world.start_with_webhook();
    let policy = world.policy(
        "finance",
        for_ingresses(json!({"enforced": {"env": "prod"}})),
    );
    wait_until_compliant(&policy, 0);

    let ingress = world.alb_ingress("web", tagged("app=cart"));
    let other = world.ingress_of_class("nginx", "other", json!({}));

    assert_eq!(
        ingress.at_creation["metadata"]["annotations"][alb::TAGS],
        "app=cart,env=prod"
    );
    assert_eq!(other.at_creation["metadata"]["annotations"], Value::Null);
    ingress
        .load_balancer()
        .assert_tags(tags(json!({"app": "cart", "env": "prod"})));
    wait_until_compliant(&policy, 1);
    world
        .traffic
        .assert_none(|it| writes_ingress(it) || it.is_aws_write());
}

#[test]
fn an_ingress_that_is_served_through_a_service_is_neither_written_nor_counted() {
    let world = running();
    // Charts often carry the annotations of several controllers.
    let metadata = json!({"annotations": {alb::SCHEME: "internet-facing"}});
    let other = world.ingress_of_class("nginx", "other", metadata.clone());
    world.alb_ingress("web", json!({}));

    let policy = world.policy(
        "finance",
        for_ingresses(json!({"enforced": {"env": "prod"}})),
    );

    wait_until_compliant(&policy, 1);
    wait_until_compliant(&world.exposure_policy(json!({})), 1);
    assert_eq!(other.annotations(), metadata["annotations"]);
}

#[test]
fn an_ingress_of_eks_auto_mode_is_tagged_and_repaired() {
    let world = running();
    let built = world
        .ingress_of_class("eks-auto", "web", json!({}))
        .load_balancer();

    let policy = world.policy(
        "finance",
        for_ingresses(json!({"enforced": {"env": "prod"}})),
    );

    wait_until_compliant(&policy, 1);
    built.wait_for_tags(json!({"env": "prod"}));
    built.tag(json!({"env": "dev"}));
    built.wait_for_tags(json!({"env": "prod"}));
}

#[test]
fn a_key_that_the_controller_refuses_leaves_the_annotation_and_is_written_directly() {
    let world = running();
    let ingress = world.alb_ingress("web", json!({}));
    let built = ingress.load_balancer();
    let enforced = json!({"env": "prod", "external": "yes"});

    let policy = world.policy("finance", for_ingresses(json!({"enforced": enforced})));

    ingress.wait_for_event("FailedBuildModel", "external managed tag key external");
    ingress.wait_for_annotated_tags(json!({"env": "prod"}));
    built.wait_for_tags(tags(enforced));
    wait_until_compliant(&policy, 1);
    world.assert_quiet();

    policy.delete_with_tags();
    built.wait_for_tags(tags(json!({})));
    eventually_eq(|| ingress.annotations(), Value::Null);
}

#[test]
fn a_refused_key_that_came_before_the_load_balancer_does_not_keep_it_from_being_built() {
    let world = running();
    let enforced = json!({"env": "prod", "external": "yes"});
    let _policy = world.policy("finance", for_ingresses(json!({"enforced": enforced})));
    let with_scheme = |scheme| json!({"annotations": {alb::SCHEME: scheme}});
    let ingress = world.alb_ingress("web", with_scheme("unbuildable"));
    ingress.wait_for_annotated_tags(enforced.clone());

    ingress.edit_metadata(with_scheme("internal"));

    ingress.wait_for_annotated_tags(json!({"env": "prod"}));
    ingress.load_balancer().wait_for_tags(tags(enforced));
}

#[test]
fn a_value_that_the_class_sets_is_reported_as_contested_and_not_overwritten() {
    let world = running();
    let class = world.alb_class(json!({"tags": [{"key": "env", "value": "qa"}]}));
    let built = world
        .ingress_of_class(class, "web", json!({}))
        .load_balancer();

    let spec = json!({"enforced": {"env": "prod", "team": "shop"}});
    let policy = world.policy("finance", for_ingresses(spec));

    built.wait_for_tags(tags(json!({"env": "qa", "team": "shop"})));
    assert_mentions(
        &wait_for_violation(&policy, "Ingress/web: Contested"),
        &["env", "IngressClassParams"],
    );
    world.assert_quiet();
    built.assert_tags(tags(json!({"env": "qa", "team": "shop"})));
}

#[test]
fn a_backends_own_value_overrides_a_default_on_its_target_group() {
    let world = running();
    let ingress = world.alb_ingress("web", json!({}));
    let built = ingress.load_balancer();
    let backend = world.service_path("web-backend");
    world
        .cluster
        .patch(&backend, &json!({"metadata": tagged("tier=gold")}));
    ingress.edit_metadata(tagged("app=cart"));
    let tiers = || -> Value {
        built
            .parts
            .iter()
            .map(|it| json!(built.all_tags(it).get("tier")))
            .collect()
    };
    eventually_eq(tiers, json!([null, null, null, "gold"]));

    let policy = world.policy(
        "finance",
        for_ingresses(json!({"defaults": {"tier": "tin"}})),
    );

    eventually_eq(tiers, json!(["tin", "tin", "tin", "gold"]));
    wait_until_compliant(&policy, 1);
    world.assert_quiet();
    assert_eq!(tiers(), json!(["tin", "tin", "tin", "gold"]));
}

#[test]
fn a_bare_key_that_the_controller_cannot_parse_becomes_an_empty_tag_and_blocks_no_other() {
    let world = running();
    let ingress = world.alb_ingress("web", json!({}));
    let built = ingress.load_balancer();
    ingress.edit_metadata(tagged("oops"));
    ingress.wait_for_event("FailedBuildModel", "failed to parse");

    let policy = world.policy(
        "finance",
        for_ingresses(json!({"enforced": {"env": "prod"}})),
    );

    built.wait_for_tags(tags(json!({"env": "prod", "oops": ""})));
    ingress.edit_metadata(tagged("app=cart"));
    built.wait_for_tags(tags(json!({"app": "cart", "env": "prod"})));
    wait_until_compliant(&policy, 1);
}

#[test]
fn a_public_alb_is_reported_until_it_is_replaced_by_an_internal_one() {
    let world = running();
    world.alb_ingress("inside", json!({}));
    let public = world.alb_ingress(
        "public",
        json!({"annotations": {alb::SCHEME: "internet-facing"}}),
    );
    public.load_balancer();

    let policy = world.exposure_policy(json!({}));

    assert_mentions(
        &wait_for_violation(&policy, "Ingress/public: ScopeNotAllowed"),
        &[alb::SCHEME],
    );
    let allowed = |name| {
        let labels = ["kind=\"Ingress\"", name];
        world.operator.metric("lbsteward_exposure_allowed", &labels)
    };
    eventually_eq(|| ["inside", "public"].map(allowed), [1.0, 0.0].map(Some));

    public.edit_metadata(json!({"annotations": {alb::SCHEME: "internal"}}));
    wait_until_compliant(&policy, 2);
    public.delete();
    wait_until_compliant(&policy, 1);
    eventually_eq(|| allowed("public"), None);
    world
        .traffic
        .assert_none(|it| writes_ingress(it) || it.is_aws_write());
}

#[test]
fn diff_previews_the_changes_that_a_policy_then_makes_to_an_ingress() {
    let world = running();
    let built = world.alb_ingress("web", tagged("env=qa")).load_balancer();
    let spec = for_ingresses(json!({"enforced": {"env": "prod"}, "defaults": {"tier": "tin"}}));
    let manifest = world.policy_manifest("finance", spec.clone()).to_string();
    let diff = || {
        world.read_only(
            "diff",
            &["-n", &world.namespace, "-f", "-", "-o", "json"],
            &manifest,
        )
    };

    let previewed: Vec<Value> = serde_json::from_str(&diff().exit(1)).unwrap();

    let changes = previewed
        .iter()
        .map(|it| json!([it["kind"], it["name"], it["key"], it["from"], it["to"]]));
    assert_eq!(
        changes.collect::<Value>(),
        json!([
            ["Ingress", "web", "env", "qa", "prod"],
            ["Ingress", "web", "tier", null, "tin"]
        ])
    );
    let parts = built.parts.iter().chain(&built.security_groups[..1]);
    let parts: BTreeSet<_> = parts.cloned().collect();
    for change in &previewed {
        let id = |resource| text(resource).rsplit(' ').next().unwrap().to_owned();
        assert_eq!(
            BTreeSet::from_iter(items(&change["resources"]).iter().map(id)),
            parts
        );
    }
    let policy = world.policy("finance", spec);
    wait_until_compliant(&policy, 1);
    built.wait_for_tags(tags(json!({"env": "prod", "tier": "tin"})));
    diff().success();
}

#[test]
fn without_permission_to_read_ingresses_services_are_still_tagged_and_the_policy_reports_it() {
    let world = World::with_lb_controller();
    let forbidden = Fault::kubernetes(403, "Forbidden");
    world
        .traffic
        .inject(|it| it.path_has("/ingresses"), forbidden);
    world.operator.start();
    let ingress = world.alb_ingress("web", json!({}));
    let service = world.foreign_service("theirs", json!({}));
    let spec =
        json!({"kinds": ["Service", "Ingress"], "services": "All", "enforced": {"env": "prod"}});

    let policy = world.apply_policy("finance", spec);

    service
        .load_balancer()
        .wait_for_tags(json!({"env": "prod"}));
    let says_so = |it: &Value| {
        it["status"] == "Unknown" && text(&it["message"]).contains("cannot list ingresses")
    };
    policy.wait_for_status(|it| items(&it["conditions"]).iter().any(says_so));
    eventually(
        "readiness",
        || world.operator.probe("/readyz"),
        |it| *it == Some(200),
    );
    world.traffic.assert_none(writes_ingress);

    world.traffic.heal();
    ingress.wait_for_annotated_tags(json!({"env": "prod"}));
    wait_until_compliant(&policy, 2);
}

#[test]
fn a_refused_write_is_reported_and_tried_again() {
    let world = running();
    world
        .traffic
        .inject(writes_ingress, Fault::kubernetes(403, "Forbidden"));
    let built = world.alb_ingress("web", json!({})).load_balancer();

    let policy = world.policy(
        "finance",
        for_ingresses(json!({"enforced": {"env": "prod"}})),
    );

    let is_refusal = |it: &Value| it["kind"] == "Ingress" && it["reason"] == "WriteFailed";
    policy.wait_for_status(|it| items(&it["violations"]).iter().any(is_refusal));
    world.traffic.assert_none(Request::is_aws_write);
    world.traffic.heal();
    wait_until_compliant(&policy, 1);
    built.wait_for_tags(tags(json!({"env": "prod"})));
}
