//! Ingress groups, which share an ALB. If two Ingresses give one tag different values, the AWS Load
//! Balancer Controller stops reconciling the whole group.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::{
    for_ingresses, running, tags, wait_for_violation, wait_until_compliant, writes_ingress,
};
use crate::harness::{Fault, Frontend, World, alb, assert_mentions, eventually, eventually_eq};

/// Groups span namespaces, so the group's name includes the test's namespace to keep tests apart.
fn in_group(world: &World, group: &str) -> Value {
    json!({"annotations": {alb::GROUP: format!("{}-{group}", world.namespace)}})
}

/// Creates an Ingress with the label `app: NAME`, and waits until it has the group's ALB.
fn member<'a>(world: &'a World, group: &str, name: &str, tags: Option<&str>) -> Frontend<'a> {
    let mut metadata = in_group(world, group);
    metadata["labels"] = json!({"app": name});
    if let Some(tags) = tags {
        metadata["annotations"][alb::TAGS] = tags.into();
    }
    let ingress = world.alb_ingress(name, metadata);
    ingress.load_balancer();
    ingress
}

fn enforcing(tags: Value) -> Value {
    for_ingresses(json!({"enforced": tags}))
}

fn enforcing_on(app: &str, tags: Value) -> Value {
    for_ingresses(json!({"selector": {"matchLabels": {"app": app}}, "enforced": tags}))
}

/// Returns the parts of the Ingress's ALB that have the tag `key`, each as `PART=VALUE`. A target
/// group is named after its Ingress and backend Service.
fn holders(ingress: &Frontend, key: &str) -> Vec<String> {
    let built = ingress.load_balancer();
    let holder = |arn: &String| {
        let tags = built.all_tags(arn);
        let kind = arn.split([':', '/']).nth(5)?;
        let backend = tags["ingress.k8s.aws/resource"].split_once('/');
        let part = backend.map_or(kind, |(_, backend)| backend);
        Some(format!("{part}={}", tags.get(key)?))
    };
    built.parts.iter().filter_map(holder).collect()
}

/// Returns what [`holders`] should return for a tag that only `member` has.
fn expected_holders(member: &str, value: &str) -> Vec<String> {
    let target_group = format!("{member}-{member}-backend:80");
    let parts = ["loadbalancer", "listener", "listener-rule", &target_group];
    parts.map(|part| format!("{part}={value}")).into()
}

#[test]
fn a_members_tag_goes_only_on_the_shared_parts_and_its_own_rules_and_target_groups() {
    let world = running();
    // One name is a prefix of the other, so the ownership tags of their target groups share that
    // prefix too.
    let web = member(&world, "shop", "web", None);
    let other = member(&world, "shop", "web-admin", None);
    let policy = world.policy("web", enforcing_on("web", json!({"team": "web"})));
    wait_until_compliant(&policy, 1);
    let expected = expected_holders("web", "web");
    eventually_eq(|| holders(&web, "team"), expected.clone());

    let built = web.load_balancer();
    for part in &built.parts {
        built.untag(part, "team");
    }

    eventually_eq(|| holders(&web, "team"), expected.clone());
    world.assert_quiet();
    assert_eq!(holders(&web, "team"), expected);
    assert_eq!(other.annotations(), in_group(&world, "shop")["annotations"]);
}

#[test]
fn a_change_of_value_survives_a_kill_after_each_write() {
    let world = running();
    let members = ["cart", "pay", "web"].map(|name| member(&world, "shop", name, Some("env=qa")));
    let originals = members.each_ref().map(Frontend::annotations);
    let watch = world.watch_groups();
    world.operator.stop();
    let policy = world.apply_policy("finance", enforcing(json!({"env": "prod"})));
    let annotations = || members.each_ref().map(Frontend::annotations);

    while annotations().iter().any(|it| it[alb::TAGS] != "env=prod") {
        let (before, has_written) = (annotations(), AtomicBool::new(false));
        world.traffic.inject(
            move |it| writes_ingress(it) && has_written.swap(true, Ordering::Relaxed),
            Fault::Hang,
        );
        world.operator.start();
        eventually("one write", annotations, |it| *it != before);
        world.operator.kill();
        world.traffic.heal();
    }

    world.operator.start();
    wait_until_compliant(&policy, 3);
    policy.delete_with_tags();
    eventually_eq(annotations, originals);
    watch.assert_no_conflict();
    watch.assert_never_without("env");
}

#[test]
fn a_member_in_a_namespace_that_is_not_watched_counts_and_is_not_written() {
    let (world, elsewhere) = (running(), World::with_lb_controller());
    let mut metadata = in_group(&world, "shop");
    metadata["annotations"][alb::TAGS] = "env=qa".into();
    let theirs = elsewhere.alb_ingress("theirs", metadata.clone());
    theirs.load_balancer();
    let web = member(&world, "shop", "web", None);

    let policy = world.policy("finance", enforcing(json!({"env": "prod"})));

    assert_mentions(
        &wait_for_violation(&policy, "Ingress/web: PolicyConflict"),
        &["theirs"],
    );
    web.wait_for_annotated_tags(json!({}));
    assert_eq!(theirs.annotations(), metadata["annotations"]);

    theirs.delete();
    wait_until_compliant(&policy, 1);
    web.load_balancer()
        .wait_for_tags(tags(json!({"env": "prod"})));
}

#[test]
fn an_ingress_loses_our_tag_while_it_is_in_a_group_that_has_another_value() {
    let world = running();
    let cart = member(&world, "back", "cart", Some("team=cart"));
    let web = member(&world, "front", "web", None);
    let policy = world.policy("web", enforcing_on("web", json!({"team": "web"})));
    wait_until_compliant(&policy, 1);
    let address = |it: &Frontend| it.object()["status"].take();

    web.edit_metadata(in_group(&world, "back"));

    wait_for_violation(&policy, "Ingress/web: PolicyConflict");
    eventually_eq(|| address(&web), address(&cart));
    assert_eq!(holders(&cart, "team"), expected_holders("cart", "cart"));

    web.edit_metadata(in_group(&world, "front"));

    // The controller removes the Ingress's rule and target group from the ALB that it left.
    eventually_eq(|| cart.load_balancer().parts.len(), 4);
    eventually(
        "a new address",
        || address(&web),
        |it| *it != address(&cart),
    );
    web.load_balancer()
        .wait_for_tags(tags(json!({"team": "web"})));
    wait_until_compliant(&policy, 1);
    cart.load_balancer()
        .wait_for_tags(tags(json!({"team": "cart"})));
}

#[test]
fn a_key_that_the_controller_refuses_is_written_and_removed_directly_for_all_members() {
    let world = running();
    let members = ["cart", "web"].map(|name| member(&world, "shop", name, None));
    let originals = members.each_ref().map(Frontend::annotations);
    let built = members[0].load_balancer();
    let enforced = json!({"env": "prod", "external": "yes"});

    let policy = world.policy("finance", enforcing(enforced.clone()));

    built.wait_for_tags(tags(enforced));
    for member in &members {
        member.wait_for_annotated_tags(json!({"env": "prod"}));
    }
    wait_until_compliant(&policy, 2);
    policy.delete_with_tags();
    built.wait_for_tags(tags(json!({})));
    eventually_eq(|| members.each_ref().map(Frontend::annotations), originals);
}

#[test]
fn two_values_for_a_directly_written_key_do_not_overwrite_each_other() {
    let world = running();
    let [_, web] = ["cart", "web"].map(|name| member(&world, "shop", name, None));
    let _first = world.policy("web", enforcing_on("web", json!({"external": "web"})));
    eventually_eq(|| holders(&web, "external"), expected_holders("web", "web"));

    let second = world.policy("cart", enforcing_on("cart", json!({"external": "cart"})));

    wait_for_violation(&second, "Ingress/cart: PolicyConflict");
    world.wait_for_sweeps(2);
    world.assert_quiet();
    assert_eq!(holders(&web, "external"), expected_holders("web", "web"));
}

#[test]
fn a_member_that_leaves_the_policy_removes_no_tag_from_the_other_members() {
    let world = running();
    let [cart, web] = ["cart", "web"].map(|name| member(&world, "shop", name, None));
    let policy = world.policy("finance", enforcing(json!({"env": "prod"})));
    let built = web.load_balancer();
    built.wait_for_tags(tags(json!({"env": "prod"})));

    policy.edit(json!({"deletionPolicy": "Delete", "selector": {"matchLabels": {"app": "web"}}}));

    eventually_eq(
        || cart.annotations(),
        in_group(&world, "shop")["annotations"].take(),
    );
    eventually_eq(|| holders(&web, "env"), expected_holders("web", "prod"));
    wait_until_compliant(&policy, 1);
    world
        .traffic
        .assert_none(|it| it.is_action("RemoveTags") && it.mentions(&built.id));
}

#[test]
fn a_member_that_leaves_while_its_group_is_being_written_is_checked_in_its_new_state() {
    let world = running();
    // No controller serves this class, so no controller's edit can make lbsteward check the
    // Ingresses again.
    let unserved = |name: &str| {
        let mut metadata = in_group(&world, "shop");
        metadata["labels"] = json!({"app": name});
        metadata["annotations"][alb::SCHEME] = "internal".into();
        world.ingress_of_class("alb-unserved", name, metadata)
    };
    let (_first, second) = (unserved("first"), unserved("second"));
    let exposure = world.exposure_policy(json!({}));
    wait_until_compliant(&exposure, 2);
    let (policy, hold) = world.traffic.hold_writes(writes_ingress, || {
        world.apply_policy("web", enforcing_on("first", json!({"team": "web"})))
    });
    let allowed = |name| world.operator.metric("lbsteward_exposure_allowed", &[name]);

    second
        .edit_metadata(json!({"annotations": {alb::GROUP: null, alb::SCHEME: "internet-facing"}}));
    eventually_eq(|| allowed("second"), Some(0.0));
    drop(hold);

    policy.wait_for_status(|it| it["matched"] == 1);
    wait_for_violation(&exposure, "Ingress/second: ScopeNotAllowed");

    // Once the policies are deleted, the first Ingress keeps its ledger and its retained tag, but
    // its metric must disappear.
    assert_eq!(allowed("first"), Some(1.0));
    drop((exposure, policy));
    eventually_eq(|| allowed("first"), None);
}

#[test]
fn the_webhook_gives_a_new_member_no_value_that_its_group_contradicts() {
    let world = World::with_lb_controller();
    let _webhook = world.start_with_webhook();
    member(&world, "shop", "cart", Some("team=cart"));
    let policy = world.policy(
        "web",
        enforcing_on("web", json!({"team": "web", "env": "prod"})),
    );

    let web = member(&world, "shop", "web", None);

    assert_eq!(
        web.at_creation["metadata"]["annotations"][alb::TAGS],
        "env=prod"
    );
    wait_for_violation(&policy, "Ingress/web: PolicyConflict");
}

#[test]
fn the_group_and_scheme_of_a_class_beat_the_annotations() {
    let world = running();
    let class =
        world.alb_class(json!({"group": {"name": world.namespace}, "scheme": "internet-facing"}));
    let annotated = json!({"annotations": {alb::SCHEME: "internal", alb::GROUP: "ignored"}});
    let web = world.ingress_of_class(class, "web", annotated);
    web.load_balancer();
    let exposure = world.exposure_policy(json!({}));
    let message = wait_for_violation(&exposure, "Ingress/web: ScopeNotAllowed");
    assert_mentions(&message, &["IngressClassParams"]);

    let cart = world.ingress_of_class(class, "cart", json!({}));
    cart.load_balancer();
    let policy = world.policy("finance", enforcing(json!({"env": "prod"})));

    wait_until_compliant(&policy, 2);
    assert_eq!(web.load_balancer().id, cart.load_balancer().id);
    web.load_balancer()
        .wait_for_tags(tags(json!({"env": "prod"})));
}

#[test]
fn under_eks_auto_mode_the_annotation_makes_no_group() {
    let world = running();
    let web = world.ingress_of_class("eks-auto", "web", in_group(&world, "shop"));
    let built = web.load_balancer();

    let policy = world.policy("finance", enforcing(json!({"env": "prod"})));

    wait_until_compliant(&policy, 1);
    built.wait_for_tags(json!({"env": "prod"}));
}
