//! Events that must not trigger a replacement: a restore from backup, and an edit by a webhook.

use serde_json::{Value, json};

use crate::harness::{Ingress, Kind, NEW, OLD, Request, World, aws, scoped};
use crate::replacement::strategies::{automatic, tags};

fn creates_or_deletes(request: &Request) -> bool {
    request.creates_service() || request.deletes_service()
}

#[test]
fn a_restore_after_a_finished_replacement_reuses_the_new_service() {
    let world = World::new();
    let ingress = world.create_ready(automatic("1s"));
    ingress.edit(scoped("Internal"));
    ingress.wait_until_settled_on(NEW);

    ingress.restore_from_backup();

    ingress.wait_until_settled_on(NEW);
    world.traffic.assert_none(creates_or_deletes);
    assert_eq!(
        world.service_named(NEW)["metadata"]["ownerReferences"][0]["uid"],
        ingress.object()["metadata"]["uid"]
    );
    world.load_balancer_of(NEW).assert_tags(tags());
    world.assert_quiet();
}

#[test]
fn a_restore_before_the_switch_continues_with_the_same_two_services() {
    let world = World::new();
    let ingress = world.create_ready(automatic("1s"));
    ingress.edit(Kind::NeverBuilt.spec(scoped("Internal")));
    world.service_named(NEW);

    ingress.restore_from_backup();

    ingress.wait_for_progress("no address");
    assert_eq!(ingress.status()["serviceName"], OLD);
    world.traffic.assert_none(creates_or_deletes);
    world.provision(&world.service_named(NEW));
    ingress.wait_until_settled_on(NEW);
    world.traffic.assert_none(Request::creates_service);
}

#[test]
fn a_restore_during_the_drain_stays_on_the_new_service() {
    let world = World::new();
    let ingress = world.create_ready(automatic("1h"));
    ingress.edit(scoped("Internal"));
    ingress.wait_until_served_by(NEW);

    ingress.restore_from_backup();

    ingress.wait_for("TagsSynced=True");
    ingress.wait_for_progress("drains");
    assert_eq!(ingress.status()["serviceName"], NEW);
    assert_eq!(world.services_in_dns(), [NEW]);
    world.traffic.assert_none(creates_or_deletes);
}

#[test]
fn a_class_that_a_webhook_injects_is_kept_and_replaces_nothing() {
    let world = World::new();
    let inject =
        |service: &mut Value| service["spec"]["loadBalancerClass"] = json!("example.com/injected");
    let _webhook = world.mutate_services(inject);
    let ingress = world.create(automatic("1s"));
    let load_balancer = world.provision(&ingress.wait_for_service());
    ingress.wait_until_ready();

    ingress.edit(json!({"tags": {"owner": "platform"}}));

    ingress.wait_until_settled_on(OLD);
    load_balancer.assert_tags(json!({"owner": "platform"}));
    assert_eq!(
        ingress.service()["spec"]["loadBalancerClass"],
        "example.com/injected"
    );
    assert_eq!(world.traffic.matching(creates_or_deletes).len(), 1);
    world.assert_quiet();
}

#[test]
fn a_tag_that_a_webhook_prepends_is_kept_without_a_write_loop() {
    fn prepend(service: &mut Value) {
        let annotations = &mut service["metadata"]["annotations"];
        let items = annotations[aws::TAGS]
            .as_str()
            .unwrap_or_default()
            .split_terminator(',');
        let others = items.filter(|it| *it != "webhook=yes");
        let items: Vec<_> = ["webhook=yes"].into_iter().chain(others).collect();
        annotations[aws::TAGS] = items.join(",").into();
    }
    let world = World::new();
    let _webhook = world.mutate_services(prepend);
    let ingress = world.create_ready(automatic("1s"));

    ingress.edit(json!({"tags": {"owner": "platform"}}));

    ingress.wait_until_settled_on(OLD);
    ingress
        .load_balancer()
        .assert_tags(json!({"owner": "platform", "webhook": "yes"}));
    assert_eq!(ingress.annotation(aws::TAGS), "webhook=yes,owner=platform");
    assert_eq!(world.traffic.matching(creates_or_deletes).len(), 1);
    world.assert_quiet();
}

#[test]
fn a_restore_with_no_service_is_internal_while_a_dropped_scope_awaits_approval() {
    let world = World::new();
    let ingress = world.create_ready(scoped("Internal"));
    ingress.edit(json!({"endpointPublishingStrategy": null}));
    ingress.wait_for("UpToDate=False/ReplacementRequired");
    let backup = ingress.object();

    // Restore under another name, so that the copy has neither a status nor a Service.
    let restored = json!({
        "apiVersion": backup["apiVersion"], "kind": backup["kind"], "spec": backup["spec"],
        "metadata": {"name": "restored", "annotations": backup["metadata"]["annotations"]},
    });
    world
        .kubectl("create -f -", &restored.to_string())
        .success();

    let restored = Ingress::new(&world, "restored");
    restored.wait_for_status(|it| it["loadBalancer"]["scope"].is_string());
    assert_eq!(restored.status()["loadBalancer"]["scope"], "Internal");
    restored.wait_for("UpToDate=False/ReplacementRequired");
}
