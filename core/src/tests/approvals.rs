//! Tests edits that need a new load balancer on AWS: which ones wait for an approval, and what an
//! approval covers.

use serde_json::{Value, json};

use super::{
    scene::{INTERNAL, TAGS},
    simulation::{AWS, Simulation, all, annotated, on_aws, scoped},
};
use crate::platform::Platform;

const OLD: &str = "public-lb";
const WAITS: &str = "UpToDate=False/ReplacementRequired";

fn serving(spec: Value) -> Simulation {
    Simulation::serving(Platform::Aws, all([json!({"domain": "example.com"}), spec]))
}

fn nlb() -> Value {
    on_aws(json!({"type": "NLB"}))
}

fn pending_id(simulation: &Simulation) -> String {
    simulation.status().pending_replacement.unwrap().id
}

#[test]
fn an_edit_of_scope_or_type_is_held_back_while_tag_edits_are_applied() {
    let [scheme, kind] = ["scheme", "type"].map(|it| format!("{AWS}{it}"));
    for (edit, change) in [
        (scoped("Internal"), "scope"),
        (nlb(), "type"),
        (annotated(INTERNAL, "true"), "scope"),
        (annotated(&scheme, "internal"), "scope"),
        (annotated(&kind, "nlb"), "type"),
    ] {
        let mut simulation = serving(json!({}));
        let uid = simulation.service(OLD).metadata.uid;

        simulation.edit(all([edit.clone(), json!({"tags": {"round": "1"}})]));

        simulation.expect(WAITS, "");
        let pending = json!(simulation.status().pending_replacement);
        let named = pending["changes"][0].as_str().unwrap();
        assert!(named.contains(change), "{edit}: {named}");
        let annotation = |key| simulation.annotation(OLD, key);
        assert_eq!(annotation(TAGS).as_deref(), Some("round=1"), "{edit}");
        assert_eq!([INTERNAL, &kind].map(annotation), [None, None], "{edit}");
        assert_ne!(annotation(&scheme).as_deref(), Some("internal"), "{edit}");

        simulation.edit(json!({"endpointPublishingStrategy": null, "service": null}));
        simulation.expect("Ready=True", "");
        assert!(simulation.status().pending_replacement.is_none(), "{edit}");
        assert_eq!(simulation.service(OLD).metadata.uid, uid, "{edit}");
    }
}

#[test]
fn an_internal_nlb_stays_one_when_both_settings_are_dropped() {
    let mut simulation = serving(all([nlb(), scoped("Internal")]));

    simulation.edit(json!({"endpointPublishingStrategy": null}));

    simulation.expect("Ready=False/ReplacementRequired", "");
    let annotation = |key: &str| simulation.annotation(OLD, key).unwrap();
    assert_eq!(annotation(INTERNAL), "true");
    assert_eq!(annotation(&format!("{AWS}type")), "nlb");
}

#[test]
fn an_approval_left_over_from_an_earlier_change_approves_nothing() {
    let mut simulation = serving(json!({}));
    simulation.edit(scoped("Internal"));
    let used = pending_id(&simulation);
    simulation.approve();
    simulation.drain();
    assert_eq!(simulation.names(), "public-lb-2*");

    simulation.edit(scoped("External"));
    simulation.drain();

    simulation.expect(WAITS, "");
    assert_ne!(pending_id(&simulation), used);
    assert_eq!(simulation.names(), "public-lb-2*");
}

#[test]
fn an_approval_does_not_cover_a_change_that_has_grown_since() {
    let mut simulation = serving(json!({}));
    simulation.edit(scoped("Internal"));
    let approved = pending_id(&simulation);
    simulation.give_approval();
    simulation.restart();

    simulation.edit(nlb());
    simulation.drain();

    simulation.expect(WAITS, "");
    assert_ne!(pending_id(&simulation), approved);
    assert_eq!(simulation.names(), "public-lb*");
}
