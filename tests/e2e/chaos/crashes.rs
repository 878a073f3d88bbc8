//! A SIGKILL between any two writes, with the spec changed while the operator is down.
//!
//! The cloud controller cannot carry a value with `=`, so only lbsteward writes `sum` and `window`.

use serde_json::{Value, json};

use crate::harness::{Kind, Scenario};

#[test]
fn a_creation_cut_anywhere_leaks_no_tag_that_is_dropped_meanwhile() {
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
fn a_tag_change_cut_anywhere_can_be_taken_back() {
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
fn a_removal_cut_anywhere_ends_for_dropped_tags_and_spares_those_declared_again() {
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

/// From Classic to an NLB. Whichever is left has to lose the tags that are dropped meanwhile.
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
fn a_replacement_cut_anywhere_goes_on() {
    let meanwhile = json!({"tags": {"team": null, "sum": null}});
    replacement(meanwhile, Kind::Nlb).assert_survives_every_crash();
}

#[test]
fn a_replacement_cut_anywhere_can_be_reverted() {
    let meanwhile =
        json!({"tags": {"team": null, "sum": null}, "endpointPublishingStrategy": null});
    replacement(meanwhile, Kind::Classic).assert_survives_every_crash();
}

#[test]
fn a_recreation_cut_anywhere_can_be_reverted() {
    let meanwhile =
        json!({"tags": {"team": null, "sum": null}, "endpointPublishingStrategy": null});
    Scenario {
        change: Kind::Nlb.spec(json!({"replacement": {"strategy": "Recreate"}})),
        ..replacement(meanwhile, Kind::Classic)
    }
    .assert_survives_every_crash();
}
