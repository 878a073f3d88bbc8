//! Checks that a policy's tag is removed from a load balancer only after an edit that asks for
//! that.

use kube::ResourceExt;
use serde_json::{Value, json};

use super::{
    foreign_tags::NAME,
    scene::{TAGS, with},
    simulation::{Simulation, scoped},
};
use crate::{api::DROP_RETAINED, ledger::LEDGER, platform::Platform, tags::annotation::parse};

/// Returns three simulations: a Service that lbsteward owns, one that an IngressController names as
/// its `existingService`, and one that only policies cover.
fn each_kind_of_service() -> [Simulation; 3] {
    let mut named = Simulation::foreign(None, vec![parse("")]);
    named.is_policy_only = false;
    named.edit(json!({"selector": null, "existingService": {"name": NAME}}));
    [
        Simulation::serving(Platform::Aws, json!({})),
        named,
        Simulation::foreign(None, vec![parse("")]),
    ]
    .map(|mut simulation| {
        simulation.scene.observed.namespace.labels = parse("team=edge");
        simulation
    })
}

fn policy(patch: Value) -> Value {
    let spec = json!({"services": "All", "fromNamespaceLabels": {"team": "team"}});
    json!({"p": with(spec, patch)})
}

impl Simulation {
    fn apply_policies(&mut self, specs: Value) {
        self.scene.replace_policies(specs);
        self.reconcile();
        self.settle();
    }

    /// Returns the value of the tag `team` in the cloud, and its source in status.
    fn team(&mut self) -> Option<(String, String)> {
        let value = self.parts_mut()[0].get("team")?.clone();
        let listed = self.status().tags.into_iter().find(|it| it.key == "team");
        Some((value, listed.map(|it| it.source).unwrap_or_default()))
    }
}

fn retained(value: &str) -> Option<(String, String)> {
    Some((value.to_owned(), "Retained".to_owned()))
}

#[test]
fn only_the_three_edits_that_say_so_remove_a_policys_tag() {
    type Event = fn(&mut Simulation, Value);
    let events: [(&str, Event, [bool; 2]); 9] = [
        (
            "the key is dropped",
            |it, base| {
                it.apply_policies(with(
                    policy(base),
                    json!({"p": {"fromNamespaceLabels": null}}),
                ))
            },
            [false, false],
        ),
        (
            "the policy is deleted",
            |it, _| it.apply_policies(json!({})),
            [true, false],
        ),
        (
            "the policy is deleted while the operator is down",
            |it, _| {
                it.scene.replace_policies(json!({}));
                it.restart();
            },
            [true, false],
        ),
        (
            "the selector has a typo",
            |it, base| {
                it.apply_policies(policy(with(
                    base,
                    json!({"selector": {"matchLabels": {"a": "b"}}}),
                )))
            },
            [true, false],
        ),
        (
            "the policy covers other kinds",
            |it, base| it.apply_policies(policy(with(base, json!({"kinds": ["Ingress"]})))),
            [true, false],
        ),
        (
            "the namespace loses the label",
            |it, _| it.scene.observed.namespace.labels.clear(),
            [true, true],
        ),
        (
            "the CRD is deleted",
            |it, _| it.scene.reinstall_policy_crd(),
            [true, true],
        ),
        (
            "the CRD is deleted while the operator is down",
            |it, _| {
                it.scene.reinstall_policy_crd();
                it.restart();
            },
            [true, true],
        ),
        (
            "another policy without the key takes its name",
            |it, _| {
                it.scene.replace_policies(json!({}));
                it.apply_policies(json!({"p": {"services": "All"}}));
            },
            [true, false],
        ),
    ];
    for (name, event, stays) in events {
        for (deletion_policy, stays) in [Value::Null, json!("Delete")].into_iter().zip(stays) {
            for mut simulation in each_kind_of_service() {
                let base = with(json!({}), json!({"deletionPolicy": deletion_policy}));
                simulation.apply_policies(policy(base.clone()));
                assert_eq!(simulation.team().unwrap().0, "edge");

                event(&mut simulation, base);
                simulation.reconcile();
                simulation.settle();

                let expected = retained("edge").filter(|_| stays);
                assert_eq!(
                    simulation.team(),
                    expected,
                    "{name}, with {deletion_policy}"
                );
            }
        }
    }
}

#[test]
fn the_deletion_policy_at_the_time_of_deletion_applies_even_if_no_ledger_recorded_it() {
    for (first, last, expected) in [
        ("Delete", "Retain", retained("edge")),
        ("Retain", "Delete", None),
    ] {
        for mut simulation in each_kind_of_service() {
            simulation.apply_policies(policy(json!({"deletionPolicy": first})));
            simulation
                .scene
                .replace_policies(policy(json!({"deletionPolicy": last})));
            simulation.apply_policies(json!({}));
            simulation.restart();
            simulation.settle();
            assert_eq!(simulation.team(), expected);
        }
    }
}

#[test]
fn the_annotation_drops_a_retained_tag_and_no_other() {
    for mut simulation in each_kind_of_service() {
        simulation.apply_policies(policy(json!({})));
        let request = json!({DROP_RETAINED: "other, team"});
        if simulation.is_policy_only {
            simulation.tamper(NAME, json!({"metadata": {"annotations": request}}));
        } else {
            *simulation.scene.controller.annotations_mut() =
                serde_json::from_value(request).unwrap();
        }
        simulation.settle();
        assert_eq!(simulation.team().unwrap().0, "edge");

        simulation.apply_policies(json!({}));
        assert_eq!(simulation.team(), None);
    }
}

#[test]
fn a_ledger_that_names_no_policy_is_read_as_retained() {
    for mut simulation in each_kind_of_service() {
        simulation.apply_policies(policy(json!({"deletionPolicy": "Delete"})));
        let name = simulation.scene.observed.services[0].name_any();
        let ledger = simulation
            .annotation(&name, LEDGER)
            .unwrap()
            .parse()
            .unwrap();
        let ledger = with(ledger, json!({"tags": {"team": {"policy": null}}}));
        simulation.tamper(
            &name,
            json!({"metadata": {"annotations": {LEDGER: ledger.to_string()}}}),
        );

        simulation.apply_policies(json!({"p": {"services": "All"}}));

        assert_eq!(simulation.team(), retained("edge"));
    }
}

#[test]
fn another_source_overwrites_a_retained_tag() {
    for mut simulation in each_kind_of_service() {
        simulation.apply_policies(policy(json!({})));
        simulation.apply_policies(json!({}));
        simulation.apply_policies(json!({"q": {"services": "All", "defaults": {"team": "new"}}}));
        assert_eq!(
            simulation.team(),
            Some(("new".into(), "TagPolicy/q:defaults".into()))
        );
    }
}

#[test]
fn a_new_service_has_the_retained_tag_from_the_start_and_it_meets_a_requirement() {
    let [mut simulation, ..] = each_kind_of_service();
    simulation.apply_policies(policy(json!({})));
    simulation
        .apply_policies(json!({"q": {"required": [{"key": "team"}], "onViolation": "Block"}}));

    simulation.delete("public-lb");
    simulation.run_cloud();
    simulation.reconcile();
    assert_eq!(
        simulation.annotation("public-lb", TAGS).unwrap(),
        "team=edge"
    );

    simulation.edit(scoped("Internal"));
    simulation.give_approval();
    simulation.reconcile();
    simulation.run_cloud();
    simulation.reconcile();
    // The tag `theirs` is copied from the old load balancer.
    assert_eq!(
        simulation.annotation("public-lb-2", TAGS).unwrap(),
        "team=edge,theirs=1"
    );
    simulation.expect("PolicyCompliant=True", "");
}

#[test]
fn a_namespace_that_loses_its_label_is_reported_and_its_service_is_still_created_again() {
    let [mut simulation, ..] = each_kind_of_service();
    simulation.apply_policies(policy(
        json!({"required": [{"key": "team"}], "onViolation": "Block"}),
    ));
    simulation.scene.observed.namespace.labels.clear();

    simulation.delete("public-lb");
    simulation.settle();

    assert_eq!(simulation.team(), retained("edge"));
    simulation.expect("PolicyCompliant=False/MissingRequiredTag", "lacks");
}

#[test]
fn a_tag_that_only_a_requirement_kept_outlives_that_policy() {
    let required = json!({"p": {"services": "All", "required": [{"key": "team"}]}});
    let mut own = Simulation::serving(Platform::Aws, json!({"tags": {"team": "edge"}}));
    own.apply_policies(required.clone());
    own.edit(json!({"tags": null}));
    own.apply_policies(json!({}));
    assert_eq!(own.team(), retained("edge"));

    // The requirement makes lbsteward copy the owner's tag to the part that lacks it.
    let mut foreign = Simulation::foreign(Some("team=edge"), vec![parse("team=edge"), parse("")]);
    foreign.apply_policies(required);
    foreign.apply_policies(json!({}));
    assert_eq!(foreign.cloud(), ["team=edge", "team=edge"]);
}

#[test]
fn a_retained_tag_keeps_its_value_over_the_owners_until_the_owner_writes_again() {
    let mut simulation = Simulation::foreign(Some("team=old"), vec![parse("team=old")]);
    simulation.apply_policies(json!({"p": {"services": "All", "enforced": {"team": "edge"}}}));
    simulation.apply_policies(json!({}));
    assert_eq!(simulation.team(), retained("edge"));

    // The owner rewrites the annotation as `helm upgrade` does, first without and then with its own
    // value for the tag.
    for (written, expected) in [("a=1", "a=1,team=edge"), ("team=new", "team=new")] {
        simulation.tamper(NAME, json!({"metadata": {"annotations": {TAGS: written}}}));
        simulation.settle();
        assert_eq!(simulation.annotation(NAME, TAGS).unwrap(), expected);
        assert!(simulation.team().is_some());
    }
}

#[test]
fn a_forged_retained_tag_is_not_written_to_the_cloud_where_nothing_covers_the_service() {
    let mut simulation = Simulation::foreign(None, vec![parse("")]);
    let tag = json!({"value": "1", "source": "TagPolicy/p:enforced"});
    let ledger = json!({"v": 1, "platform": "aws", "tags": {"evil": tag}});
    simulation.tamper(
        NAME,
        json!({"metadata": {"annotations": {LEDGER: ledger.to_string()}}}),
    );
    simulation.reconcile();
    simulation.settle();
    assert_eq!(simulation.cloud(), [""]);
}

#[test]
fn a_policy_that_deletes_its_tags_leaves_one_that_was_retained_before_it() {
    for mut simulation in each_kind_of_service() {
        simulation.apply_policies(policy(json!({})));
        simulation.apply_policies(json!({}));

        simulation.apply_policies(policy(json!({"deletionPolicy": "Delete"})));
        simulation.apply_policies(json!({}));

        assert_eq!(simulation.team(), retained("edge"));
    }
}
