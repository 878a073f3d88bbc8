//! OpenShift's global tags, and running alongside OpenShift's own IngressController kind.

use serde_json::json;

use crate::harness::{Fault, Kind, Request, World, assert_mentions, aws};

#[test]
fn global_tags_are_set_at_creation_are_overridden_by_the_spec_and_follow_edits() {
    let world = World::on_openshift(json!({"site": "fra", "owner": "nobody"}));
    let ingress = world.create_ready(Kind::Nlb.spec(json!({"tags": {"owner": "devops"}})));
    let created_with = &world.traffic.created_services()[0]["metadata"]["annotations"];
    assert_eq!(created_with[aws::TAGS], "owner=devops,site=fra");
    assert_eq!(ingress.tag_status("site")["source"], "Infrastructure");
    assert_eq!(ingress.tag_status("owner")["source"], "spec.tags");

    world.set_global_tags(json!({"region": "emea"}));

    ingress
        .load_balancer()
        .wait_for_tags(json!({"owner": "devops", "region": "emea"}));
}

#[test]
fn global_tags_are_not_treated_as_removed_while_infrastructure_cannot_be_read() {
    for fault in [
        Fault::kubernetes(403, "Forbidden"),
        Fault::kubernetes(500, "InternalError"),
    ] {
        let world = World::on_openshift(json!({"site": "fra"}));
        let live = world.create_ready(Kind::Nlb.spec(json!({"tags": {"owner": "devops"}})));
        world
            .traffic
            .inject(|it| it.path_has("/infrastructures"), fault);
        world.operator.restart();
        world.traffic.forget();

        live.edit(json!({"tags": {"owner": "platform"}}));
        let new = world.create_named("new", Kind::NeverBuilt.spec(json!({})));

        live.load_balancer()
            .wait_for_tags(json!({"owner": "platform", "site": "fra"}));
        assert_eq!(live.annotation(aws::TAGS), "owner=platform,site=fra");
        assert_mentions(
            &new.wait_for("LoadBalancerReady=False/Pending"),
            &["Infrastructure"],
        );
        world.traffic.assert_none(Request::creates_service);

        world.traffic.heal();
        new.wait_for_annotation(aws::TAGS, "site=fra");
        world.traffic.assert_none(|it| it.is_action("RemoveTags"));
    }
}

#[test]
fn the_short_name_selects_our_kind_and_not_openshifts() {
    let world = World::on_openshift(json!({}));
    world.create(Kind::NeverBuilt.spec(json!({})));

    let listed = world.kubectl("get lbic -o name", "").success();

    assert_eq!(listed, "ingresscontroller.lbsteward.io/public\n");
}

#[test]
fn a_missing_permission_to_read_openshifts_dns_settings_makes_ready_unknown() {
    let world = World::on_openshift(json!({}));
    let ingress = world.create_ready(json!({}));
    let forbidden = Fault::kubernetes(403, "Forbidden");
    (world.traffic).inject(|it| it.path_has("/dnses/"), forbidden);

    ingress.edit(json!({"domain": "rights.example.com"}));

    let message = ingress.wait_for("Ready=Unknown/AccessDenied");
    assert_mentions(&message, &["lacks a permission", "injected by the test"]);
    world.traffic.heal();
    ingress.wait_until_ready();
}
