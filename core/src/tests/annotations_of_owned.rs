//! Tests the annotations that a policy sets on an IngressController's own Service.

use serde_json::{Value, json};

use super::{
    scene::{INTERNAL, assert_mentions, load_balancer},
    simulation::{AWS, LBC, Simulation, all, annotated, automatic, on_aws, scoped},
};
use crate::platform::Platform;

const OLD: &str = "public-lb";
const NOTE: &str = "example.com/note";
const GCP_INTERNAL: &str = "networking.gke.io/load-balancer-type";

impl Simulation {
    /// Replaces all policies with one that has these `annotations` and `deletionPolicy: Delete`. A
    /// null value only deletes the policies.
    fn annotate_by_policy(&mut self, annotations: Value) {
        let spec = json!({"annotations": annotations, "deletionPolicy": "Delete"});
        self.scene.replace_policies(if annotations.is_null() {
            json!({})
        } else {
            json!({"all": spec})
        });
        self.settle();
    }

    fn serving_name(&self) -> String {
        self.status().service_name.unwrap()
    }

    fn verdict(&self) -> String {
        let conditions = self.status().conditions;
        format!("{}: {}", conditions[1].reason, conditions[1].message)
    }
}

fn private_by_default() -> Value {
    json!({"defaults": {INTERNAL: "true", GCP_INTERNAL: "Internal"}})
}

fn created_under(platform: Platform, spec: Value, annotations: Value) -> Simulation {
    let mut simulation = Simulation::new(platform, spec);
    simulation.annotate_by_policy(annotations);
    simulation
}

#[test]
fn the_spec_overrides_a_default_and_an_enforced_value_overrides_the_spec() {
    let mut simulation = Simulation::serving(Platform::Aws, annotated(NOTE, "spec"));
    for (annotations, expected) in [
        (json!({"defaults": {NOTE: "policy"}}), "spec"),
        (json!({"enforced": {NOTE: "policy"}}), "policy"),
        (Value::Null, "spec"),
    ] {
        simulation.annotate_by_policy(annotations);
        assert_eq!(simulation.annotation(OLD, NOTE).unwrap(), expected);
    }
}

#[test]
fn annotations_added_by_hand_are_merged_and_later_restored() {
    let key = format!("{AWS}attributes");
    let mut simulation = Simulation::serving(
        Platform::Aws,
        json!({"service": {"loadBalancerClass": LBC}}),
    );
    simulation.tamper(
        OLD,
        json!({"metadata": {"annotations": {NOTE: "theirs", &key: "a=1,b=1"}}}),
    );
    let both = |it: &Simulation| [NOTE, &key].map(|key| it.annotation(OLD, key).unwrap());

    simulation.annotate_by_policy(json!({"defaults": {NOTE: "policy", &key: "a=2,c=2"}}));
    assert_eq!(both(&simulation), ["theirs", "a=1,b=1,c=2"]);
    simulation.annotate_by_policy(json!({"enforced": {NOTE: "policy", &key: "a=2"}}));
    assert_eq!(both(&simulation), ["policy", "a=2,b=1"]);
    simulation.annotate_by_policy(Value::Null);
    assert_eq!(both(&simulation), ["theirs", "a=1,b=1"]);
}

#[test]
fn a_new_service_gets_the_scope_of_a_default_only_if_the_spec_names_none() {
    let enforced = json!({"enforced": {INTERNAL: "true"}});
    for (spec, annotations, is_public) in [
        (json!({}), private_by_default(), false),
        (
            json!({"service": {"loadBalancerClass": LBC}}),
            private_by_default(),
            false,
        ),
        (scoped("External"), private_by_default(), true),
        (
            annotated(&format!("{AWS}scheme"), "internet-facing"),
            private_by_default(),
            true,
        ),
        (scoped("External"), enforced, false),
        (
            scoped("Internal"),
            json!({"enforced": {INTERNAL: "false"}}),
            false,
        ),
    ] {
        let simulation = created_under(Platform::Aws, spec.clone(), annotations);
        assert_eq!(simulation.is_public(OLD), is_public, "{spec}");
        assert_eq!(simulation.status().pending_replacement, None, "{spec}");
    }
}

#[test]
fn a_live_service_is_offered_a_replacement_that_only_a_person_can_approve() {
    for (platform, strategy) in [
        (Platform::Aws, "BlueGreen"),
        (Platform::Aws, "Recreate"),
        (Platform::Gcp, "BlueGreen"),
    ] {
        let mut simulation = Simulation::serving(
            platform,
            all([automatic(), json!({"replacement": {"strategy": strategy}})]),
        );
        simulation.annotate_by_policy(private_by_default());
        assert!(simulation.is_public(OLD));
        assert_eq!(
            simulation.status().pending_replacement.unwrap().changes,
            ["scope: External to Internal"]
        );
        assert_mentions(&simulation.verdict(), &["AnnotationHeldBack"]);

        simulation.edit(load_balancer(
            json!({"allowedSourceRanges": ["10.0.0.0/8"]}),
        ));
        assert_eq!(
            json!(simulation.service(OLD))["spec"]["loadBalancerSourceRanges"],
            json!(["10.0.0.0/8"])
        );

        simulation.approve();
        simulation.drain();
        assert!(
            !simulation.is_public(&simulation.serving_name()),
            "{platform} {strategy}"
        );
        assert_eq!(
            (
                simulation.scene.observed.services.len(),
                simulation.status().pending_replacement
            ),
            (1, None)
        );
        assert!(!simulation.verdict().contains("AnnotationHeldBack"));
    }
}

#[test]
fn a_successor_and_a_recreated_service_keep_the_scope_that_they_had() {
    let public = || {
        let mut simulation = Simulation::serving(Platform::Aws, automatic());
        simulation.annotate_by_policy(private_by_default());
        simulation
    };
    let internal = || {
        let mut simulation = created_under(Platform::Aws, automatic(), private_by_default());
        simulation.annotate_by_policy(Value::Null);
        simulation
    };
    for (start, is_public) in [
        (&public as &dyn Fn() -> Simulation, true),
        (&internal, false),
    ] {
        let mut simulation = start();
        simulation.delete(OLD);
        simulation.settle();
        assert_eq!(simulation.is_public(OLD), is_public);

        let mut simulation = start();
        simulation.edit(on_aws(json!({"type": "NLB"})));
        simulation.drain();
        assert_eq!(
            (
                simulation.names().trim_end_matches('*'),
                simulation.is_public("public-lb-2")
            ),
            ("public-lb-2", is_public)
        );
    }
}

#[test]
fn a_recreated_service_keeps_the_proxy_protocol_that_its_pods_expect() {
    let key = format!("{AWS}proxy-protocol");
    let mut simulation = created_under(Platform::Aws, json!({}), json!({"enforced": {&key: "*"}}));
    simulation.annotate_by_policy(Value::Null);
    simulation.delete(OLD);
    simulation.settle();
    assert_eq!(simulation.annotation(OLD, &key).unwrap(), "*");
}

#[test]
fn an_explicit_scope_overrides_the_default_that_a_deleted_policy_left() {
    let mut simulation = created_under(Platform::Aws, json!({}), private_by_default());
    simulation.annotate_by_policy(Value::Null);
    simulation.edit(scoped("External"));
    simulation.approve();
    simulation.drain();
    assert!(simulation.is_public("public-lb-2"));
}

#[test]
fn moving_a_setting_from_the_spec_to_a_policy_needs_no_replacement() {
    let mut simulation = Simulation::serving(
        Platform::Aws,
        all([scoped("Internal"), on_aws(json!({"type": "NLB"}))]),
    );
    simulation
        .annotate_by_policy(json!({"defaults": {INTERNAL: "true", format!("{AWS}type"): "nlb"}}));
    simulation.edit(json!({"endpointPublishingStrategy": null}));
    assert_eq!(
        (
            simulation.status().pending_replacement,
            simulation.is_public(OLD)
        ),
        (None, false)
    );
    assert_mentions(&simulation.verdict(), &["Compliant"]);
}

#[test]
fn an_enforced_value_that_contradicts_a_field_is_reported_and_stops_nothing() {
    let timeout = format!("{AWS}connection-idle-timeout");
    let spec = on_aws(json!({"classicLoadBalancer": {"connectionIdleTimeout": "90s"}}));
    let simulation = created_under(
        Platform::Aws,
        spec,
        json!({"enforced": {&timeout: "60", NOTE: "policy"}}),
    );
    assert_eq!(
        [&*timeout, NOTE].map(|it| simulation.annotation(OLD, it).unwrap()),
        ["90", "policy"]
    );
    assert_mentions(
        &simulation.verdict(),
        &["AnnotationHeldBack", "connectionIdleTimeout"],
    );
}

#[test]
fn block_creates_no_service_that_lacks_a_required_annotation() {
    let mut simulation = Simulation::new(Platform::Aws, json!({}));
    simulation.scene.replace_policies(
        json!({"all": {"annotations": {"required": [{"key": NOTE}]}, "onViolation": "Block"}}),
    );
    simulation.settle();
    assert_eq!(simulation.names(), "");
    simulation.edit(annotated(NOTE, "spec"));
    assert_eq!(simulation.names(), "public-lb");
}
