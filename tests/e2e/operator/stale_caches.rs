//! The operator creates nothing from a cache that is behind the API server, and it backs off when a
//! list request keeps failing.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::{
    Fault, Ingress, Kind, Request, World, assert_mentions, aws, eventually, eventually_eq, scoped,
    with,
};

/// Waits until the operator's caches are filled, and then withholds all watch events for `path`.
fn lose_watch(world: &World, path: &'static str) {
    eventually_eq(|| world.operator.probe("/readyz"), Some(200));
    world.traffic.hold_watches(path);
    world.traffic.forget();
}

#[track_caller]
fn assert_waits_for_cache(world: &World, ingress: &Ingress, plural: &str) {
    let says_so = format!("cache of {plural} is behind");
    ingress.wait_for_status(|it| it.to_string().contains(&says_so));
    (world.traffic).assert_none(|it| it.creates_service() || it.deletes_service());
}

#[test]
fn a_blocking_policy_that_the_watch_has_missed_still_blocks() {
    let world = World::new();
    lose_watch(&world, "/exposurepolicies");
    let _policy = world.apply_exposure_policy(json!({"onViolation": "Block"}));

    let ingress = world.create(Kind::NeverBuilt.spec(scoped("External")));

    assert_waits_for_cache(&world, &ingress, "exposurepolicies");
    world.traffic.heal();
    ingress.wait_for("PolicyCompliant=False/ScopeNotAllowed");
    world.traffic.assert_none(Request::creates_service);
}

#[test]
fn the_first_policy_gets_no_status_before_other_peoples_services_are_listed() {
    let world = World::new();
    let _public = world.foreign_service("public", json!({}));
    eventually_eq(|| world.operator.probe("/readyz"), Some(200));
    let lists_services = |it: &Request| it.path_has("/services$") && !it.has_query("watch", "true");
    (world.traffic).inject(lists_services, Fault::kubernetes(500, "InternalError"));
    world.traffic.forget();

    let policy = world.apply_exposure_policy(json!({}));

    world.traffic.wait_for(4, lists_services);
    (world.traffic).assert_none(|it| it.is_write() && it.path_has("/exposurepolicies/"));
    world.traffic.heal();
    policy.wait_for_status(|it| it["matched"] == 1 && it["compliant"] == 0);
}

#[test]
fn a_service_is_recreated_only_with_the_current_namespace_labels() {
    let world = World::new();
    world.label_namespace(json!({"team": "old"}));
    let _policy = world.policy("teams", json!({"fromNamespaceLabels": {"team": "team"}}));
    let ingress = world.create(Kind::NeverBuilt.spec(json!({})));
    ingress.wait_for_annotation(aws::TAGS, "team=old");
    lose_watch(&world, "/api/v1/namespaces$");
    world.label_namespace(json!({"team": "new"}));

    ingress.delete_service();

    assert_waits_for_cache(&world, &ingress, "namespaces");
    world.traffic.heal();
    ingress.wait_for_service();
    let created = &world.traffic.created_services()[0];
    assert_eq!(created["metadata"]["annotations"][aws::TAGS], "team=new");
}

#[test]
fn a_replacement_neither_creates_nor_deletes_while_a_tag_policy_is_unseen() {
    for strategy in ["BlueGreen", "Recreate"] {
        let world = World::new();
        let settings = json!({"replacement": {"approval": "Automatic", "strategy": strategy}});
        let ingress = world.create_ready(with(scoped("External"), settings));
        lose_watch(&world, "/tagpolicies");
        let _policy = world.apply_policy("finance", json!({"enforced": {"env": "prod"}}));

        ingress.edit(scoped("Internal"));

        assert_waits_for_cache(&world, &ingress, "tagpolicies");
        world.traffic.heal();
        world.traffic.wait_for(1, Request::creates_service);
        (world.traffic).assert_none(|it| it.creates_service() && !it.mentions("env=prod"));
    }
}

#[test]
fn a_new_service_waits_for_global_tags_that_the_watch_has_missed() {
    let world = World::on_openshift(json!({"site": "fra"}));
    lose_watch(&world, "/infrastructures");
    world.set_global_tags(json!({"site": "ams"}));

    let ingress = world.create(Kind::NeverBuilt.spec(json!({})));

    assert_waits_for_cache(&world, &ingress, "infrastructures");
    world.traffic.heal();
    ingress.wait_for_annotation(aws::TAGS, "site=ams");
}

#[test]
fn a_service_is_not_created_again_from_a_spec_that_has_since_changed() {
    let world = World::new();
    let ingress = world.create_ready(scoped("External"));
    world.assert_quiet();
    lose_watch(&world, "/ingresscontrollers");
    ingress.edit(scoped("Internal"));

    ingress.delete_service();

    (world.traffic).wait_for(1, |it| {
        it.has_query("fieldSelector", "metadata.name=public")
    });
    world.traffic.heal();
    ingress.wait_for_service();
    (world.traffic).assert_none(|it| it.creates_service() && !it.mentions(aws::INTERNAL));
}

#[test]
fn a_list_that_keeps_failing_is_retried_with_exponential_backoff() {
    let world = World::without_operator();
    let is_list = |it: &Request| it.path_has("/tagpolicies");
    (world.traffic).inject(is_list, Fault::kubernetes(500, "InternalError"));
    let began = Instant::now();

    world.operator.start();

    world.traffic.wait_for(6, is_list);
    // This is a lower bound, so a slow machine cannot make it fail.
    assert!(began.elapsed() >= Duration::from_millis(250 + 500 + 1000 + 2000 + 4000));
}

#[test]
fn without_permission_to_list_exposure_policies_nothing_is_created_and_the_error_says_why() {
    let world = World::without_operator();
    let ingress = world.create(Kind::NeverBuilt.spec(json!({})));
    let forbidden = Fault::kubernetes(403, "Forbidden");
    (world.traffic).inject(|it| it.path_has("/exposurepolicies"), forbidden);
    let complaint = "cannot list exposurepolicies";

    world.operator.start();

    eventually(
        complaint,
        || world.operator.log(),
        |it| it.contains(complaint),
    );
    assert_ne!(world.operator.probe("/readyz"), Some(200));
    assert_eq!(ingress.service(), Value::Null);
    let (code, _, stderr) = world.audit(&[], "").into_parts();
    assert_eq!(code, Some(2));
    assert_mentions(&stderr, &[complaint]);
    world.traffic.heal();
    ingress.wait_for_service();
}
