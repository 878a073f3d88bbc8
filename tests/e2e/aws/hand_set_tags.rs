//! Tags that were set by hand, which the AWS Load Balancer Controller removes when it reconciles an
//! edit.

use serde_json::{Value, json};

use crate::harness::{World, assert_mentions, aws};

#[test]
fn import_puts_a_hand_set_tag_in_the_spec_so_that_adoption_keeps_it() {
    let world = World::with_lb_controller();
    world.operator.start();
    let target_type = format!("{}nlb-target-type", aws::PREFIX);
    let annotations =
        json!({aws::TYPE: "external", target_type: "instance", aws::TAGS: "team = shop"});
    let nlb = world
        .foreign_service("web", json!({"annotations": annotations}))
        .load_balancer();
    nlb.tag(json!({"backup": "daily"}));
    let import = || world.read_only("import", &["service", "web", "-n", &world.namespace], "");

    assert_mentions(&import().warnings(), &["\"backup\" was set by hand"]);
    let spec = import().document()["spec"].take();
    assert_eq!(spec["tags"], json!({"backup": "daily", "team": "shop"}));
    let ingress = world.create_named("web", spec);

    ingress.wait_until_ready();
    nlb.assert_tags(json!({"backup": "daily", "managed-by": "lbc", "team": "shop"}));
}

#[test]
fn diff_and_explain_name_the_hand_set_tag_that_the_controller_then_removes() {
    let world = World::with_lb_controller();
    world.operator.start();
    let ingress = world.alb_ingress("web", json!({}));
    let alb = ingress.load_balancer();
    alb.tag(json!({"backup": "daily"}));
    let spec = json!({"kinds": ["Ingress"], "enforced": {"env": "prod"}});
    let manifest = world.policy_manifest("p", spec.clone()).to_string();

    let arguments = ["-n", &world.namespace, "-f", "-", "-o", "json"];
    let previewed = world.read_only("diff", &arguments, &manifest).exit(1);
    let explained = world
        .read_only("explain", &["ingress/web", "-n", &world.namespace], "")
        .success();

    let previewed: Vec<Value> = serde_json::from_str(&previewed).unwrap();
    let changes = previewed
        .iter()
        .map(|it| json!([it["key"], it["from"], it["to"]]));
    assert_eq!(
        changes.collect::<Value>(),
        json!([["env", null, "prod"], ["backup", "daily", null]])
    );
    let explained = explained.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_mentions(
        &explained,
        &[
            "removes at its next sync backup=daily",
            "To keep \"backup\"",
        ],
    );
    assert!(!explained.contains("leaves alone"), "{explained}");
    let policy = world.policy("p", spec);
    policy.wait_for_status(|it| it["compliant"] == 1);
    // Trigger another sync, because the controller's cache may have hidden the tag from the first.
    ingress.edit_metadata(json!({"annotations": {"example.com/touched": "yes"}}));
    alb.wait_for_tags(json!({"managed-by": "lbc", "env": "prod"}));
}
