//! The AWS Load Balancer Controller's `--default-tags`, in cases where lbsteward cannot learn them
//! from the controller's backend security group.

use serde_json::{Value, json};

use crate::harness::{Request, World, alb::SCHEME, assert_mentions, eventually_eq, text};

#[test]
fn a_default_tag_that_was_added_later_is_contested_and_keeps_its_value() {
    World::alone_with(&["--lb-controller"], |world| {
        world.operator.start();
        let earlier = world.create_ready(json!({
            "service": {"loadBalancerClass": "service.k8s.aws/nlb"}, "tags": {"company": "acme"},
        }));
        let ingress = world.alb_ingress("web", json!({}));
        let (alb, nlb) = (ingress.load_balancer(), earlier.load_balancer());
        let theirs = json!({"managed-by": "lbc", "company": "theirs"});
        // The controller retags one resource at a time. Stop the operator, so that it does not see
        // a half-finished state.
        world.operator.stop();
        world.add_default_tag();
        alb.wait_for_tags(theirs.clone());
        nlb.wait_for_tags(theirs.clone());
        let on_group = |id: &String| world.cloud.security_group_tags(id)["company"].take();
        assert!(alb.security_groups.iter().any(|id| on_group(id).is_null()));
        world.operator.start();

        let enforcing = json!({"kinds": ["Ingress"], "enforced": {"company": "acme"}});
        let policy = world.policy("p", enforcing);

        let status = policy.wait_for_status(|it| it["violations"][0]["reason"] == "Contested");
        for message in [
            text(&status["violations"][0]["message"]),
            earlier.wait_for("TagsSynced=False/Contested"),
        ] {
            assert_mentions(&message, &["company", "--default-tags"]);
        }
        world.wait_for_sweeps(2);

        policy.edit(json!({"enforced": {"company": null}}));
        earlier.edit(json!({"tags": null}));

        eventually_eq(|| ingress.annotations(), Value::Null);
        earlier.wait_until_ready();
        alb.assert_tags(theirs.clone());
        nlb.assert_tags(theirs);
        world.traffic.assert_none(Request::is_aws_write);
    });
}

#[test]
fn a_tag_that_the_controllers_cache_never_saw_is_removed_by_lbsteward() {
    let world = World::with_lb_controller();
    world.operator.start();
    let spec = json!({"kinds": ["Ingress"], "enforced": {"env": "prod"}});
    let policy = world.policy("p", json!({"kinds": ["Ingress"]}));
    let ingress = world.alb_ingress("web", json!({}));
    let alb = ingress.load_balancer();
    // While the controller refuses the Ingress, it writes no tags, so lbsteward writes them to AWS
    // directly.
    let scheme = |it: &str| json!({"annotations": {SCHEME: it}});
    ingress.edit_metadata(scheme("unbuildable"));
    policy.edit(spec);
    alb.wait_for_tags(json!({"managed-by": "lbc", "env": "prod"}));

    policy.edit(json!({"enforced": {"env": null}}));

    alb.wait_for_tags(json!({"managed-by": "lbc"}));
    eventually_eq(
        || ingress.annotations(),
        scheme("unbuildable")["annotations"].take(),
    );
}

#[test]
fn a_value_set_by_hand_on_every_resource_is_not_mistaken_for_a_default_tag() {
    let world = World::with_lb_controller();
    world.operator.start();
    let ingress = world.create_ready(json!({
        "service": {"loadBalancerClass": "service.k8s.aws/nlb"}, "tags": {"owner": "devops"},
    }));
    let nlb = ingress.load_balancer();
    ingress.make_lb_controller_look();
    world.operator.stop();
    let has_it = |id: &&String| world.cloud.security_group_tags(id)["owner"].is_string();
    let group = nlb.security_groups.iter().find(has_it).unwrap();
    world.cloud.tag_security_group(group, "owner", "nobody");
    nlb.tag(json!({"owner": "nobody"}));

    world.operator.start();

    nlb.wait_for_tags(json!({"managed-by": "lbc", "owner": "devops"}));
    assert_eq!(world.cloud.security_group_tags(group)["owner"], "devops");
    ingress.wait_until_ready();
}
