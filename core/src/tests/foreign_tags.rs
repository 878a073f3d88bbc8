//! Tests tags that someone else set. lbsteward reads them before it overwrites them, and restores
//! them later. A forged ledger never decides their values.

use proptest::{
    collection::{btree_map, vec},
    option,
    prelude::*,
    sample::select,
    test_runner::RngSeed,
};
use serde_json::{Value, json};

use super::{
    scene::TAGS,
    simulation::{AWS, LBC, Simulation, all, scoped},
};
use crate::{
    hash::short_hash,
    ledger::LEDGER,
    ownership,
    platform::Platform,
    string_map::StringMap,
    subject::NAMESPACE_NAME,
    tags::annotation::{self, parse},
};

pub const NAME: &str = "theirs";

impl Simulation {
    /// Returns a simulation of someone else's NLB. Its Service has this tags annotation, and its
    /// parts have these tags.
    pub fn foreign(annotation: Option<&str>, parts: Vec<StringMap>) -> Self {
        let mut simulation = Self::new(Platform::Aws, json!({}));
        simulation.is_policy_only = true;
        let mut annotations = json!({format!("{AWS}type"): "nlb"});
        if let Some(text) = annotation {
            annotations[TAGS] = text.into();
        }
        let metadata = json!({"name": NAME, "namespace": "ingress", "annotations": annotations});
        simulation.create(
            serde_json::from_value(json!({"metadata": metadata, "spec": {"type": "LoadBalancer"}}))
                .unwrap(),
        );
        simulation.run_cloud();
        *simulation.parts_mut() = parts;
        simulation
    }

    pub fn parts_mut(&mut self) -> &mut Vec<StringMap> {
        &mut self.balancers.values_mut().next_back().unwrap().parts
    }

    pub fn cloud(&mut self) -> Vec<String> {
        self.parts_mut().iter().map(annotation::format).collect()
    }

    fn cover(&mut self, mut spec: Value) {
        spec["services"] = "All".into();
        spec["deletionPolicy"] = "Delete".into();
        self.scene.replace_policies(json!({"p": spec}));
        self.settle();
    }

    fn uncover(&mut self) {
        self.scene.replace_policies(json!({}));
        self.settle();
    }

    fn forge(&mut self, name: &str, ledger: Value) {
        self.tamper(
            name,
            json!({"metadata": {"annotations": {LEDGER: ledger.to_string()}}}),
        );
    }
}

fn parts<const N: usize>(texts: [&str; N]) -> Vec<StringMap> {
    texts.map(parse).into()
}

#[test]
fn a_default_keeps_a_value_in_the_cloud_and_an_enforced_tag_restores_it_afterwards() {
    for (layer, before, during) in [
        ("defaults", ["env=prod", ""], ["env=prod", ""]),
        ("defaults", ["", "env=prod"], ["env=dev", "env=prod"]),
        ("defaults", ["env=dev", ""], ["env=dev", "env=dev"]),
        ("enforced", ["env=prod", ""], ["env=dev", "env=dev"]),
    ] {
        let mut simulation = Simulation::foreign(None, parts(before));
        simulation.cover(json!({layer: {"env": "dev"}, "required": [{"key": "env"}]}));
        assert_eq!(simulation.cloud(), during);
        simulation.expect("Ready=True", "");
        simulation.uncover();
        assert_eq!(simulation.cloud(), before);
    }
}

#[test]
fn a_default_waits_for_a_reading_and_says_so() {
    let mut simulation = Simulation::foreign(None, parts([""]));
    simulation
        .scene
        .replace_policies(json!({"p": {"services": "All", "defaults": {"env": "dev"}}}));
    simulation.reconcile();
    simulation.reconcile();
    simulation.expect("UpToDate=Unknown/Pending", "\"env\"");
    simulation.expect("PolicyCompliant=Unknown/Pending", "has been read");
    assert_eq!(simulation.annotation(NAME, TAGS), None);
}

#[test]
fn a_tag_that_changes_from_enforced_to_default_applies_only_without_an_owners_value() {
    let mut simulation = Simulation::foreign(None, parts(["env=prod"]));
    simulation.cover(json!({"enforced": {"env": "dev"}}));
    simulation.cover(json!({"defaults": {"env": "dev"}}));
    assert_eq!(simulation.cloud(), ["env=prod"]);
    simulation.parts_mut()[0].clear();
    simulation.settle();
    assert_eq!(simulation.cloud(), ["env=dev"]);
}

#[test]
fn a_value_that_was_set_since_the_last_sweep_is_not_missed() {
    let mut simulation = Simulation::foreign(None, parts(["env=qa"]));
    simulation.cover(json!({"required": [{"key": "env"}]}));
    *simulation.parts_mut() = parts(["env=prod"]);
    simulation.scene.replace_policies(
        json!({"p": {"services": "All", "deletionPolicy": "Delete", "enforced": {"env": "dev"}}}),
    );
    simulation.reconcile();
    simulation.settle();
    simulation.uncover();
    assert_eq!(simulation.cloud(), ["env=prod"]);
}

#[test]
fn an_owners_value_comes_back_on_azure_though_aws_would_refuse_it() {
    let key = "service.beta.kubernetes.io/azure-pip-tags";
    let mut simulation = Simulation::foreign(None, Vec::new());
    simulation.scene.cluster.platform = Platform::Azure.into();
    simulation.tamper(
        NAME,
        json!({"metadata": {"annotations": {key: "dept=R&D"}}}),
    );
    simulation.cover(json!({"enforced": {"dept": "it"}}));
    assert_eq!(simulation.annotation(NAME, key).unwrap(), "dept=it");
    simulation.uncover();
    assert_eq!(simulation.annotation(NAME, key).unwrap(), "dept=R&D");
}

#[test]
fn a_required_tag_that_loses_its_source_keeps_its_last_value() {
    let policy = |label: &str| json!({"fromNamespaceLabels": {"team": label}, "required": [{"key": "team"}]});
    for mut simulation in [
        Simulation::foreign(None, parts([""])),
        Simulation::serving(Platform::Aws, json!({})),
    ] {
        simulation.scene.observed.namespace.labels =
            parse(&format!("team=edge,{NAMESPACE_NAME}=shop"));
        simulation.cover(policy("team"));
        simulation.cover(policy("taem"));
        simulation.expect(
            "PolicyCompliant=False/MissingRequiredTag",
            "\"taem\", which namespace shop lacks",
        );
        assert_eq!(simulation.parts_mut()[0]["team"], "edge");
        simulation.uncover();
        assert_eq!(simulation.parts_mut()[0].get("team"), None);
    }
}

#[test]
fn a_ledger_hides_no_service_from_a_policy() {
    let mut simulation = Simulation::foreign(None, parts(["owner=shop"]));
    simulation.service_mut(NAME).metadata.name = Some("public-lb".into());
    let forged =
        json!({"v": 1, "owner": "public", "ownerNamespace": "elsewhere", "removing": ["owner"]});
    simulation.forge("public-lb", forged);
    assert_eq!(
        ownership::owner_of(&simulation.service("public-lb"))
            .unwrap()
            .0,
        "ingress"
    );
    simulation.scene.replace_policies(
        json!({"p": {"services": "All", "enforced": {"a": "1"}, "required": [{"key": "owner"}]}}),
    );
    simulation.reconcile();
    simulation.settle();
    assert_eq!(simulation.cloud(), ["a=1,owner=shop"]);

    simulation.tamper(
        "public-lb",
        json!({"metadata": {"annotations": {LEDGER: "{"}}}),
    );
    simulation.settle();
    simulation.expect("PolicyCompliant=False/Conflict", "cannot be read");
}

#[test]
fn an_enforced_value_that_is_edited_in_the_ledger_of_a_refused_spec_is_put_back() {
    let mut existing = Simulation::foreign(None, parts([""]));
    existing.is_policy_only = false;
    existing.edit(json!({"selector": null, "existingService": {"name": NAME}}));
    for (mut simulation, name) in [
        (Simulation::serving(Platform::Aws, json!({})), "public-lb"),
        (existing, NAME),
    ] {
        simulation.cover(json!({"enforced": {"cost": "4711"}}));
        simulation.edit(json!({"tags": {"dept": "R&D"}}));
        let forged = simulation
            .annotation(name, LEDGER)
            .unwrap()
            .replace("4711", "0");
        simulation.tamper(name, json!({"metadata": {"annotations": {LEDGER: forged}}}));
        simulation.reconcile();
        simulation.settle();
        assert_eq!(simulation.parts_mut()[0]["cost"], "4711");
    }
}

#[test]
fn the_ledger_of_a_service_that_nothing_covers_adds_no_tag() {
    let tag = json!({"evil": {"value": "1", "source": "spec.tags"}});
    for forged in [
        json!({"inherited": tag, "removing": ["a"]}),
        json!({"inherited": tag, "tags": tag}),
        json!({"displaced": {"evil": "1"}, "reliedOn": {"worse": "1"}}),
        json!({"removing": ["evil"], "found": {"evil": [{"value": "1", "parts": [short_hash("uid-1/0")]}]}}),
    ] {
        let mut simulation = Simulation::foreign(None, parts([""]));
        simulation.forge(NAME, all([json!({"v": 1, "platform": "aws"}), forged]));
        simulation.reconcile();
        simulation.settle();
        assert_eq!(
            (simulation.cloud(), simulation.annotation(NAME, TAGS)),
            (vec![String::new()], None)
        );
    }
}

/// Fills the owner's tags annotation, so that no tag of a policy fits.
fn crowd(simulation: &mut Simulation) {
    let entries = Vec::from_iter((0..49).map(|n| format!("k{n}=v")));
    simulation.tamper(
        NAME,
        json!({"metadata": {"annotations": {TAGS: entries.join(",")}}}),
    );
}

#[test]
fn with_a_full_annotation_a_forged_ledger_is_ignored_and_values_are_still_restored() {
    let mut simulation = Simulation::foreign(None, parts(["env=prod"]));
    simulation.cover(json!({"enforced": {"env": "dev"}}));
    let forged = simulation
        .annotation(NAME, LEDGER)
        .unwrap()
        .replace("dev", "evil");
    simulation.forge(NAME, forged.parse().unwrap());
    crowd(&mut simulation);
    simulation.reconcile();
    simulation.settle();
    assert_eq!(simulation.cloud(), ["env=dev"]);
    simulation.expect("PolicyCompliant=False/TooManyTags", "");

    simulation.uncover();
    assert_eq!(
        (simulation.cloud(), simulation.annotation(NAME, LEDGER)),
        (vec!["env=prod".into()], None)
    );
}

#[test]
fn a_forged_ledger_neither_removes_nor_hides_a_required_tag() {
    for forged in [
        json!({"removing": ["owner"], "found": {"owner": [{"value": "x", "parts": []}]}}),
        json!({"spared": ["owner"]}),
    ] {
        let mut simulation = Simulation::foreign(None, parts(["owner=shop"]));
        simulation.cover(json!({"required": [{"key": "owner"}]}));
        simulation.forge(NAME, all([json!({"v": 1, "platform": "aws"}), forged]));
        simulation.reconcile();
        simulation.settle();
        assert_eq!(simulation.cloud(), ["owner=shop"]);
        simulation.expect("PolicyCompliant=True", "");
    }
}

#[test]
fn what_a_deleted_ingress_controller_left_comes_back_after_a_policy() {
    let mut simulation = Simulation::foreign(None, parts([""]));
    simulation.is_policy_only = false;
    simulation
        .edit(json!({"selector": null, "existingService": {"name": NAME}, "tags": {"cost": "1"}}));
    simulation.is_policy_only = true;
    simulation.cover(json!({"enforced": {"cost": "4711"}}));
    assert_eq!(simulation.cloud(), ["cost=4711"]);
    simulation.uncover();
    assert_eq!(simulation.cloud(), ["cost=1"]);
}

#[test]
fn a_value_overwritten_from_the_annotation_is_restored_when_the_annotation_drops_it() {
    let mut simulation = Simulation::foreign(Some("owner=a"), parts(["owner=byhand"]));
    simulation.cover(json!({"required": [{"key": "owner"}]}));
    assert_eq!(simulation.cloud(), ["owner=a"]);
    simulation.tamper(NAME, json!({"metadata": {"annotations": {TAGS: null}}}));
    simulation.settle();
    assert_eq!(simulation.cloud(), ["owner=byhand"]);
}

#[test]
fn an_annotated_tag_that_cannot_reach_the_cloud_meets_no_requirement() {
    for annotation in ["owner=a#b", "owner=x=y"] {
        let mut simulation = Simulation::foreign(Some(annotation), parts([""]));
        simulation.cover(json!({"required": [{"key": "owner"}]}));
        simulation.expect("PolicyCompliant=False/MissingRequiredTag", "owner");
    }
}

#[test]
fn azure_refuses_its_own_keys_and_slashes_by_name() {
    for key in ["example.com/team", "Service", "k8s-azure-cluster-name"] {
        Simulation::serving(Platform::Azure, json!({"tags": {key: "a"}}))
            .expect("Admitted=False/InvalidTag", key);
        Simulation::serving(Platform::Aws, json!({"tags": {key: "a"}})).expect("Ready=True", "");
    }
}

#[test]
fn a_scope_that_is_internal_by_the_controllers_default_is_admitted() {
    let mut simulation = Simulation::foreign(None, parts([""]));
    simulation.is_policy_only = false;
    simulation.tamper(NAME, json!({"spec": {"loadBalancerClass": LBC}}));
    simulation.edit(all([
        json!({"selector": null, "existingService": {"name": NAME}}),
        scoped("Internal"),
    ]));
    simulation.expect("Ready=True", "");
}

#[derive(Debug, Clone)]
enum Event {
    Reconcile,
    /// The operator is killed before the plan's write, or just after it.
    Kill {
        is_written: bool,
    },
    /// The operator is killed after it has tagged this many parts.
    KillInCloud(usize),
    Cloud,
}

fn pairs() -> impl Strategy<Value = StringMap> {
    btree_map(
        "[a-d]",
        select(vec!["1", "2", "3", "x=y"]).prop_map(str::to_owned),
        0..4,
    )
}

fn policies() -> impl Strategy<Value = Value> {
    (pairs(), pairs(), vec("[a-d]", 0..3), option::of("[a-d]")).prop_map(|(defaults, enforced, required, labelled)| {
        json!({"p": {
            "services": "All", "deletionPolicy": "Delete", "defaults": defaults, "enforced": enforced,
            "required": Vec::from_iter(required.iter().map(|key| json!({"key": key}))),
            "fromNamespaceLabels": StringMap::from_iter(labelled.map(|key| (key, "team".to_owned()))),
        }})
    })
}

fn events() -> impl Strategy<Value = Vec<Event>> {
    let event = prop_oneof![
        4 => Just(Event::Reconcile),
        3 => Just(Event::Cloud),
        1 => any::<bool>().prop_map(|is_written| Event::Kill { is_written }),
        1 => (0..3usize).prop_map(Event::KillInCloud),
    ];
    vec(event, 0..14)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: super::invariants::steps().div_ceil(10).min(600) as u32,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_policy_that_comes_and_goes_leaves_annotations_and_cloud_tags_as_they_were(
        annotation in option::of("( ?[a-d](=[1-3])?, ?){0,3}"),
        cloud in vec(pairs(), 1..4),
        rounds in vec((policies(), events()), 1..4),
        after in events(),
    ) {
        let mut simulation = Simulation::foreign(annotation.as_deref(), cloud.clone());
        simulation.scene.observed.namespace.labels = parse("team=edge");
        let before = simulation.service(NAME);
        for (policies, events) in rounds.into_iter().chain([(json!({}), after)]) {
            simulation.scene.replace_policies(policies);
            for event in events {
                match event {
                    Event::Reconcile => drop(simulation.reconcile()),
                    Event::Cloud => simulation.run_cloud(),
                    Event::Kill { is_written } => {
                        let writes = simulation.plan().writes;
                        writes.iter().filter(|_| is_written).for_each(|it| simulation.store(it));
                        simulation.restart();
                    }
                    Event::KillInCloud(parts) => {
                        simulation.run_cloud_for(parts);
                        simulation.restart();
                    }
                }
            }
        }
        simulation.settle();
        prop_assert_eq!(simulation.service(NAME).metadata, before.metadata);
        prop_assert_eq!(&*simulation.parts_mut(), &cloud);
    }
}

#[test]
fn a_value_that_was_set_by_hand_on_our_own_load_balancer_comes_back() {
    let mut simulation = Simulation::serving(Platform::Aws, json!({}));
    *simulation.parts_mut() = parts(["owner=finance", ""]);

    simulation
        .scene
        .patch_spec(&json!({"tags": {"owner": "devops"}}));
    simulation.reconcile();
    simulation.expect("Ready=Unknown/Pending", "has been read");
    simulation.settle();
    assert_eq!(simulation.cloud(), ["owner=devops", "owner=devops"]);

    simulation.edit(json!({"tags": null}));
    assert_eq!(simulation.cloud(), ["owner=finance", ""]);
}
