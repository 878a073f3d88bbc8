//! The NLB in front of an ALB, when an annotation gives it tags of its own.

use serde_json::{Value, json};

use super::{for_ingresses, running, wait_until_compliant};
use crate::harness::{World, alb, assert_mentions, eventually_eq, items};

const NLB_TAGS: &str = "alb.ingress.kubernetes.io/frontend-nlb-tags";

/// Returns the metadata of an Ingress in a group that has a frontend NLB.
fn member(world: &World, nlb_tags: Option<&str>) -> Value {
    let mut annotations = json!({
        alb::GROUP: world.namespace, "alb.ingress.kubernetes.io/enable-frontend-nlb": "true",
    });
    if let Some(text) = nlb_tags {
        annotations[NLB_TAGS] = json!(text);
    }
    json!({"annotations": annotations})
}

#[test]
fn a_groups_tags_reach_the_nlb_through_its_one_annotation_which_is_later_restored() {
    let world = running();
    let owners = member(&world, Some("env=qa, tier=gold"));
    let holder = world.alb_ingress("edge", owners.clone());
    let mut covered = member(&world, None);
    covered["labels"] = json!({"covered": "yes"});
    world.alb_ingress("web", covered).load_balancer();
    let nlb = holder.frontend_nlb();

    let spec = json!({
        "selector": {"matchLabels": {"covered": "yes"}},
        "enforced": {"env": "prod"}, "defaults": {"tier": "iron", "team": "shop"},
    });
    let policy = world.policy("finance", for_ingresses(spec));

    let tagged = json!({"env": "prod", "tier": "gold", "team": "shop"});
    nlb.wait_for_tags(tagged.clone());
    wait_until_compliant(&policy, 1);
    world.assert_quiet();

    nlb.untag(&nlb.id, "env");
    nlb.wait_for_tags(tagged);

    policy.delete_with_tags();
    nlb.wait_for_tags(json!({"env": "qa", "tier": "gold"}));
    eventually_eq(|| holder.annotations(), owners["annotations"].clone());
}

#[test]
fn an_nlb_tags_annotation_on_two_ingresses_is_reported_and_the_nlb_is_not_written_to() {
    let world = running();
    let [first, second] =
        ["web", "cart"].map(|name| world.alb_ingress(name, member(&world, Some("tier=gold"))));
    second.load_balancer();
    let nlb = first.frontend_nlb();

    let spec = json!({"enforced": {"env": "prod"}});
    let policy = world.policy("finance", for_ingresses(spec));

    let status = policy.wait_for_status(|it| {
        let violations = items(&it["violations"]).iter();
        violations.filter(|it| it["reason"] == "Contested").count() == 2
    });
    assert_mentions(&status["violations"].to_string(), &[NLB_TAGS, "several"]);
    for ingress in [&first, &second] {
        ingress.wait_for_event("Contested", "TagsSynced");
    }
    world.wait_for_sweeps(3);
    world
        .traffic
        .assert_none(|it| it.is_aws_write() && it.mentions("/net/"));
    world.assert_quiet();
    nlb.assert_tags(json!({"tier": "gold"}));

    second.edit_metadata(json!({"annotations": {NLB_TAGS: null}}));
    nlb.wait_for_tags(json!({"tier": "gold", "env": "prod"}));
    wait_until_compliant(&policy, 2);
}
