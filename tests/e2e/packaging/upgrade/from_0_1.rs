//! Tests the current operator, with the current IAM policy, on the state that release 0.1.0 left.
//!
//! The policy `finance` covers every Service. The IngressControllers `classic`, `nlb` and
//! `automatic` have no replacement pending. `waiting` awaits approval for one, and `draining` is in
//! a drain of one hour. `guest` tags the existing Service `named`. The existing Service `unnamed`
//! gets tags only from the policy.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::steps::{
    POLICY, delete_the_policy_with_its_tags, services, start_and_settle, upgrade_crds,
};
use crate::harness::{
    LEDGER, Request, V0_1, World, aws, drain_start, eventually, eventually_eq, items, text, with,
};

const DRAIN: SignedDuration = SignedDuration::from_hours(1);
const HALF_THE_DRAIN: SignedDuration = SignedDuration::from_mins(30);
const AT_REST: [&str; 4] = ["automatic", "classic", "guest", "nlb"];
const UNDER_WAY: [&str; 2] = ["draining", "waiting"];

fn names() -> impl Iterator<Item = &'static str> {
    AT_REST.into_iter().chain(UNDER_WAY)
}

/// Returns the status fields that alerts and scripts read, including each condition's transition
/// time.
fn observed_status(world: &World, name: &str) -> Value {
    let status = world.ingress(name).status();
    let conditions: Vec<_> = (items(&status["conditions"]).iter())
        .map(|it| with(it.clone(), json!({"message": null})))
        .collect();
    // The listeners are added by the upgrade.
    let balancer = with(status["loadBalancer"].clone(), json!({"listeners": null}));
    let kept = [&status["serviceName"], &balancer, &status["tags"]];
    let pending = ["id", "changes"].map(|field| &status["pendingReplacement"][field]);
    json!([name, conditions, kept, pending])
}

#[test]
fn an_upgrade_leaves_every_load_balancer_and_tag_as_it_is() {
    World::alone_with(&[], |world| {
        world.restore_release(V0_1, Some(HALF_THE_DRAIN));
        let statuses = || -> Vec<_> { names().map(|name| observed_status(world, name)).collect() };
        let (mut services_before, statuses_before) = (services(world), statuses());

        upgrade_crds(world);
        start_and_settle(world, names());

        for name in names() {
            world
                .ingress(name)
                .wait_for_status(|it| it["scopeSource"] == "Verified");
        }
        for name in AT_REST {
            assert!(world.ingress(name).has("Ready=True"), "{name}");
        }
        assert_eq!(statuses(), statuses_before);
        assert_eq!(world.cluster.get(POLICY)["status"]["compliant"], 7);
        let replacement = &world.ingress("draining").status()["replacement"];
        let drain_until: Timestamp = text(&replacement["drainUntil"]).parse().unwrap();
        let drain_began = drain_start(&[world.service_named("draining-lb")]);
        assert_eq!(replacement["phase"], "Draining");
        assert_eq!(drain_until.as_second(), (drain_began + DRAIN).as_second());

        (world.traffic)
            .assert_none(|it| it.creates_service() || it.deletes_service() || it.is_aws_write());
        // Apart from the ledgers, there is one change: the domain is also written to external-dns's
        // newer annotation.
        let in_dns = (services_before.iter_mut())
            .find(|it| it["metadata"]["name"] == "draining-lb-2")
            .unwrap();
        in_dns["metadata"]["annotations"]["external-dns.kubernetes.io/hostname"] =
            json!("*.apps.example.com");
        assert_eq!(services(world), services_before);
        world.assert_quiet();
    });
}

#[test]
fn a_drain_ends_on_schedule_and_an_approval_id_from_before_the_upgrade_still_works() {
    World::alone_with(&[], |world| {
        world.restore_release(V0_1, Some(DRAIN - SignedDuration::from_secs(20)));
        upgrade_crds(world);
        let (draining, waiting) = (world.ingress("draining"), world.ingress("waiting"));
        let id = waiting.pending_id();
        let due = drain_start(&[world.service_named("draining-lb")]) + DRAIN;
        let [old, new] = ["draining-lb", "draining-lb-2"].map(|it| world.load_balancer_of(it));

        world.operator.start();

        world.traffic.wait_for(1, Request::deletes_service);
        let now = Timestamp::now();
        assert!(now >= due, "deleted at {now}, before {due}");
        draining.wait_until_ready();
        assert_eq!(draining.status()["loadBalancer"]["address"], *new.address);
        assert!(!world.service_names().contains(&"draining-lb".into()));
        assert!(!old.exists() && new.exists());
        world.traffic.assert_none(Request::creates_service);

        waiting.edit_metadata(json!({"annotations": {"lbsteward.io/approve-replacement": id}}));

        waiting.wait_until_served_by("waiting-lb-2");
        waiting.wait_until_ready();
        assert_eq!(world.load_balancer_of("waiting-lb-2").scheme, "internal");
        assert!(!world.service_names().contains(&"waiting-lb".into()));
    });
}

#[test]
fn tags_written_by_the_first_release_can_be_changed_removed_and_restored() {
    World::alone_with(&[], |world| {
        world.restore_release(V0_1, Some(HALF_THE_DRAIN));
        upgrade_crds(world);
        world.operator.start();

        (world.ingress("classic")).edit(json!({"tags": {"owner": "platform", "query": null}}));
        (world.ingress("nlb")).edit(json!({"tags": {"owner": "platform"}}));
        (world.ingress("guest")).edit(json!({"tags": {"owner": null, "trial": null}}));
        delete_the_policy_with_its_tags(world);

        let classic = world.load_balancer_of("classic-lb");
        classic.wait_for_tags(json!({"owner": "platform"}));
        eventually_eq(
            || world.cloud.security_group_tags(&classic.security_groups[0]),
            json!({"owner": "platform"}),
        );
        (world.load_balancer_of("nlb-lb"))
            .wait_for_tags(json!({"owner": "platform", "environment": "prod"}));
        // The Services' owner set `backup` directly in AWS, and only on the load balancer itself.
        // The owner set the other tags in the annotation.
        (world.load_balancer_of("named"))
            .wait_for_tags(json!({"backup": "daily", "owner": "shop", "team": "web"}));
        let annotations = eventually(
            "the ledger to be removed",
            || world.service_named("unnamed")["metadata"]["annotations"].take(),
            |it| it[LEDGER].is_null(),
        );
        assert_eq!(annotations[aws::TAGS], "cost-center=1,owner=shop");
        let unnamed = world.load_balancer_of("unnamed");
        for (part, tags) in unnamed.tags_by_part() {
            let backup = (part == unnamed.id).then_some("daily");
            let theirs = json!({"cost-center": "1", "owner": "shop"});
            assert_eq!(tags, with(theirs, json!({"backup": backup})), "on {part}");
        }
    });
}
