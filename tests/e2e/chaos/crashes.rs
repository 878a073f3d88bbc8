//! Kills the operator with SIGKILL between any two writes, and changes the spec while it is down.
//!
//! The cloud controller's tags annotation cannot hold a value that contains `=`. So only lbsteward
//! writes the tags `sum` and `window`.

use serde_json::{Value, json};

use crate::harness::{Kind, Scenario};

#[test]
fn a_crash_during_creation_leaves_no_tag_that_is_dropped_meanwhile() {
    Scenario {
        given: None,
        change: json!({"tags": {"owner": "devops", "team": "edge", "sum": "YQ==", "window": "a=1"}}),
        meanwhile: json!({"tags": {"team": null, "sum": null}}),
        writes_to: &["POST services", "AddTags loadbalancer", "CreateTags group"],
        final_kind: Kind::Classic,
        final_tags: json!({"owner": "devops", "window": "a=1"}),
    }
    .assert_survives_every_crash();
}

#[test]
fn a_tag_change_can_be_reverted_after_a_crash_at_any_write() {
    Scenario {
        given: Some(Kind::Nlb.spec(json!({"tags": {"owner": "devops", "window": "a=1"}}))),
        change: json!({"tags": {"owner": "web", "window": "a=2", "team": "edge", "sum": "YQ=="}}),
        meanwhile: json!({"tags": {"owner": "devops", "team": null, "sum": null}}),
        writes_to: &["PATCH public-lb", "AddTags listener", "AddTags targetgroup"],
        final_kind: Kind::Nlb,
        final_tags: json!({"owner": "devops", "window": "a=2"}),
    }
    .assert_survives_every_crash();
}

#[test]
fn tag_removal_finishes_after_a_crash_and_keeps_tags_that_are_declared_again() {
    let tags = json!({"owner": "devops", "team": "edge", "sum": "YQ==", "window": "a=1"});
    Scenario {
        given: Some(json!({"tags": tags})),
        change: json!({"tags": null}),
        meanwhile: json!({"tags": {"owner": "devops", "window": "a=1"}}),
        writes_to: &[
            "PATCH public-lb",
            "RemoveTags loadbalancer",
            "DeleteTags group",
        ],
        final_kind: Kind::Classic,
        final_tags: json!({"owner": "devops", "window": "a=1"}),
    }
    .assert_survives_every_crash();
}

/// Returns a scenario that replaces a Classic load balancer with an NLB. Whichever of the two
/// remains must lose the tags that are removed from the spec while the operator is down.
fn replacement(meanwhile: Value, final_kind: Kind) -> Scenario {
    Scenario {
        given: Some(json!({
            "domain": "apps.example.com",
            "tags": {"owner": "devops", "team": "edge", "sum": "YQ==", "window": "a=1"},
            "replacement": {"approval": "Automatic", "drain": "1s"},
        })),
        change: Kind::Nlb.spec(json!({})),
        meanwhile,
        writes_to: &["POST services", "AddTags listener", "DELETE public-lb"],
        final_kind,
        final_tags: json!({"owner": "devops", "window": "a=1"}),
    }
}

#[test]
fn a_replacement_continues_after_a_crash_at_any_write() {
    let meanwhile = json!({"tags": {"team": null, "sum": null}});
    replacement(meanwhile, Kind::Nlb).assert_survives_every_crash();
}

#[test]
fn a_replacement_can_be_reverted_after_a_crash_at_any_write() {
    let meanwhile =
        json!({"tags": {"team": null, "sum": null}, "endpointPublishingStrategy": null});
    replacement(meanwhile, Kind::Classic).assert_survives_every_crash();
}

#[test]
fn a_recreation_can_be_reverted_after_a_crash_at_any_write() {
    let meanwhile =
        json!({"tags": {"team": null, "sum": null}, "endpointPublishingStrategy": null});
    Scenario {
        change: Kind::Nlb.spec(json!({"replacement": {"strategy": "Recreate"}})),
        ..replacement(meanwhile, Kind::Classic)
    }
    .assert_survives_every_crash();
}
