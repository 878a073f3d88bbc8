//! Which resources count as parts of a load balancer, and what happens when one cannot be tagged.

use serde_json::json;

use crate::harness::{Fault, Kind, World, assert_mentions, numbered_tags};

const GROUPS: &str = "service.beta.kubernetes.io/aws-load-balancer-security-groups";
const EXTRA_GROUPS: &str = "service.beta.kubernetes.io/aws-load-balancer-extra-security-groups";

#[test]
fn a_denial_on_target_groups_is_named_and_the_other_parts_are_still_tagged() {
    let world = World::new();
    let ingress = world.create_ready(Kind::Nlb.spec(json!({})));
    let nlb = ingress.load_balancer();
    world.traffic.inject(
        |it| it.is_aws_write() && it.mentions(":targetgroup/"),
        Fault::aws(403, "AccessDenied"),
    );

    ingress.edit(json!({"tags": {"owner": "devops"}}));

    let message = ingress.wait_for("TagsSynced=False/AccessDenied");
    assert_mentions(&message, &["elasticloadbalancing:AddTags", ":targetgroup/"]);
    for part in &nlb.parts {
        let is_tagged = nlb.all_tags(part).contains_key("owner");
        assert_eq!(is_tagged, !part.contains(":targetgroup/"), "{part}");
    }
    world.traffic.heal();
    ingress.wait_until_ready();
    nlb.assert_tags(json!({"owner": "devops"}));
}

#[test]
fn a_denial_on_the_security_group_is_named_and_the_load_balancer_is_still_tagged() {
    for action in ["CreateTags", "DescribeSecurityGroups"] {
        let world = World::new();
        let ingress = world.create_ready(json!({}));
        let classic = ingress.load_balancer();
        let group = &classic.security_groups[0];
        world.traffic.inject(
            move |it| it.is_action(action),
            Fault::ec2(403, "UnauthorizedOperation"),
        );

        // A value with "=" stays out of the annotation, so only the operator can write it.
        ingress.edit(json!({"tags": {"owner": "a=1"}}));

        let message = ingress.wait_for("TagsSynced=False/AccessDenied");
        assert_mentions(&message, &[&format!("ec2:{action}"), "security group"]);
        assert!(
            action != "CreateTags" || message.contains(group),
            "{message}"
        );
        classic.wait_for_tags(json!({"owner": "a=1"}));
        world.traffic.heal();
        ingress.wait_until_ready();
        assert_eq!(
            world.cloud.security_group_tags(group),
            json!({"owner": "a=1"})
        );
    }
}

#[test]
fn only_the_security_group_made_for_the_load_balancer_is_tagged() {
    let world = World::new();
    let create_group = |name| {
        world
            .cloud
            .create_security_group(&format!("{name}-{}", world.namespace))
    };
    let (users, shared) = (create_group("edge"), create_group("k8s-elb-shared"));
    let spec = |annotations| json!({"service": {"annotations": annotations}, "tags": {"old": "x"}});
    let ingresses = [
        world.create_named("a", spec(json!({EXTRA_GROUPS: shared}))),
        world.create_named("b", spec(json!({GROUPS: users, EXTRA_GROUPS: shared}))),
    ];

    for ingress in &ingresses {
        ingress.wait_until_ready();
        ingress.edit(json!({"tags": {"old": null, "owner": "devops"}}));
    }

    let [mut a, b] = ingresses.map(|ingress| {
        ingress.wait_until_ready();
        ingress.load_balancer().security_groups
    });
    assert!(a.contains(&shared) && b.contains(&shared) && b.contains(&users));
    a.retain(|group| *group != shared);
    assert_eq!(
        world.cloud.security_group_tags(&a[0]),
        json!({"owner": "devops"})
    );
    for group in [users, shared] {
        assert_eq!(world.cloud.security_group_tags(&group), json!({}));
        world
            .traffic
            .assert_none(|it| it.is_aws_write() && it.mentions(&group));
    }
}

#[test]
fn foreign_tags_that_fill_a_load_balancer_are_reported_and_never_removed() {
    let world = World::new();
    let ingress = world.create_ready(Kind::Nlb.spec(json!({"tags": {"owner": "devops"}})));
    let nlb = ingress.load_balancer();
    nlb.tag(numbered_tags("foreign", 47));

    ingress.edit(json!({"tags": {"owner": "platform", "team": "edge"}}));

    assert_mentions(&ingress.wait_for("TagsSynced=False/TooManyTags"), &["team"]);
    assert_eq!(nlb.all_tags(&nlb.id)["owner"], "platform");
    nlb.parts
        .iter()
        .for_each(|part| nlb.untag(part, "foreign00"));
    ingress.wait_until_ready();
    assert_eq!(nlb.all_tags(&nlb.id)["team"], "edge");
    world.traffic.assert_none(|it| it.is_action("RemoveTags"));
}
