//! Checks that a load balancer stays restricted when lbsteward has little stored state: for a very
//! large Service, and after a restore from a backup.

use kube::ResourceExt;
use serde_json::{Value, json};

use super::{
    scene::load_balancer,
    simulation::{Simulation, all, annotated, automatic, scoped},
};
use crate::{api::ReplacementPhase, ledger::LEDGER, plan::HELD_SCOPE, platform::Platform};

fn holds_scope(simulation: &Simulation) -> bool {
    let controller = &simulation.scene.controller;
    controller.annotations().contains_key(HELD_SCOPE)
}

#[test]
fn a_large_service_gets_its_ranges_back_while_a_replacement_waits() {
    let large = "x".repeat(100 * 1024);
    let guards = load_balancer(json!({"scope": "Internal", "allowedSourceRanges": ["10.0.0.0/8"]}));
    let mut simulation =
        Simulation::serving(Platform::Aws, all([guards, annotated("a/large", &*large)]));
    simulation.edit(scoped(Value::Null));
    let before = simulation.service("public-lb");
    assert!(before.annotations()[LEDGER].len() < 4096);

    simulation.tamper(
        "public-lb",
        json!({"spec": {"loadBalancerSourceRanges": null}}),
    );
    simulation.settle();
    assert_eq!(simulation.service("public-lb"), before);

    simulation.edit(json!({"tags": {"broken": "R&D"}}));
    simulation.delete("public-lb");
    simulation.settle();
    assert_eq!(simulation.service("public-lb").spec, before.spec);
    assert_eq!(simulation.annotation("public-lb", "a/large"), Some(large));
}

#[test]
fn a_restore_with_no_status_or_service_stays_internal_while_a_dropped_scope_awaits_approval() {
    for platform in [
        Platform::Aws,
        Platform::Gcp,
        Platform::Azure,
        Platform::OpenStack,
    ] {
        let mut simulation = Simulation::serving(platform, scoped("Internal"));
        assert!(!holds_scope(&simulation));
        simulation.edit(scoped(Value::Null));

        simulation.scene.controller.status = None;
        simulation.scene.observed.services.clear();
        simulation.restart();
        simulation.settle();

        assert_eq!(simulation.names(), "public-lb*");
        assert!(!simulation.is_public("public-lb"), "{platform}");
        assert_eq!(
            simulation.phase().unwrap().0,
            ReplacementPhase::AwaitingApproval
        );

        simulation.approve();
        simulation.drain();
        assert!(simulation.is_public(&simulation.status().service_name.unwrap()));
        assert!(!holds_scope(&simulation));
    }
}

#[test]
fn a_hand_made_service_with_only_the_label_is_left_alone_also_by_a_replacement() {
    let mut simulation = Simulation::serving(Platform::Aws, json!({}));
    let mut copy = simulation.service("public-lb");
    copy.metadata.name = Some("public-lb-2".to_owned());
    (copy.metadata.annotations, copy.metadata.owner_references) = (None, None);
    simulation.create(copy);
    simulation.settle();
    let before = simulation.service("public-lb-2");
    assert!(simulation.status().warnings[0].contains("public-lb-2"));

    simulation.edit(all([scoped("Internal"), automatic()]));

    assert_eq!(simulation.service("public-lb-2"), before);
    assert!(!before.annotations().contains_key(LEDGER) && simulation.find("public-lb-3").is_some());
}
