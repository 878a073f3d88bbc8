//! Tests adopting a Service that was created by hand, and the IngressController that `import
//! service` prints for such a Service.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;
use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{
    invariants::steps,
    scene::{INTERNAL, TAGS, assert_mentions, built, load_balancer, with},
    simulation::{AWS, HOSTNAME, LBC, POOL, Simulation, all, annotated, automatic, on_aws, scoped},
};
use crate::{
    api::{AwsType, ReplacementPhase, Scope},
    audit::{Adoption, Readings, Snapshot},
    cloud::Reading,
    ledger::LEDGER,
    ownership::OWNER_LABEL,
    platform::{Platform, PlatformSetup},
    string_map::StringMap,
    tags::annotation::{format, parse},
};

const NAME: &str = "web";

/// Returns a simulation with a Service as the API server stores it, and with its load balancer. The
/// IngressController that adopts the Service has not been reconciled yet.
fn hand_made(platform: impl Into<PlatformSetup>, patch: Value, spec: Value) -> Simulation {
    let platform = platform.into();
    let service = json!({
        "metadata": {"name": NAME, "namespace": "ingress"},
        "spec": {
            "type": "LoadBalancer", "selector": {"app": "router"}, "externalTrafficPolicy": "Cluster",
            "ipFamilyPolicy": "SingleStack", "ipFamilies": ["IPv4"], "sessionAffinity": "None",
            "ports": [{"port": 8080, "targetPort": 8080, "protocol": "TCP", "nodePort": 30080}],
        },
    });
    let adopting = json!({"adoptService": {"name": NAME}, "deletionPolicy": "Retain"});
    let mut simulation = Simulation::new(platform, all([adopting, spec]));
    simulation.create(serde_json::from_value(with(service, patch)).unwrap());
    simulation.run_cloud();
    let tagging = platform.profile().tagging.as_ref();
    let text = tagging.and_then(|it| simulation.annotation(NAME, it.annotation));
    simulation
        .cloud_tags()
        .extend(parse(&text.unwrap_or_default()));
    simulation
}

fn adopted(patch: Value, spec: Value) -> Simulation {
    let mut simulation = hand_made(Platform::Aws, patch, spec);
    simulation.settle();
    simulation
}

fn annotations(annotations: Value) -> Value {
    json!({"metadata": {"annotations": annotations}})
}

fn unmarked(service: Service) -> Value {
    let marks = json!({"annotations": {LEDGER: null}, "labels": {OWNER_LABEL: null}});
    with(json!(service), json!({"metadata": marks}))
}

impl Simulation {
    fn cloud_tags(&mut self) -> &mut StringMap {
        &mut self.balancers.values_mut().next_back().unwrap().parts[0]
    }

    /// Runs `import service`. The IngressController counts as present in the cluster only if it has
    /// a status.
    fn import(&self) -> Result<Adoption, String> {
        let (service, scene) = (self.service(NAME), &self.scene);
        let uid = service.uid().unwrap();
        let scope = if self.is_public(NAME) {
            Scope::External
        } else {
            Scope::Internal
        };
        let found = built(&uid, AwsType::Nlb, scope, &self.balancers[&uid].parts);
        let mut readings = Readings::from([(uid, Reading::Found(found))]);
        readings.retain(|_, _| scene.cluster.platform.profile().has_tag_api());
        let applied = scene
            .controller
            .status
            .iter()
            .map(|_| scene.controller.clone());
        let snapshot = Snapshot::new(
            scene.cluster.clone(),
            vec![service.clone()],
            applied.collect(),
        );
        snapshot.adoption(&Arc::new(service), &readings)
    }

    #[track_caller]
    fn assert_untouched(&self) {
        assert_eq!(self.names(), NAME);
        assert_eq!(self.annotation(NAME, LEDGER), None);
    }
}

/// Returns lists of alternative patches. A generated Service gets one patch from each list.
fn features(platform: PlatformSetup) -> Vec<Vec<Value>> {
    let (profile, none) = (platform.profile(), json!({}));
    let spec = |spec: Value| json!({"spec": spec});
    let mut scopes = vec![none.clone(), annotations(json!({POOL: "private"}))];
    // Only the AWS Load Balancer Controller reads the scheme annotation, so `kinds` below adds that
    // annotation together with the controller's class.
    let markers = profile
        .scope_annotations
        .iter()
        .filter(|it| !it.key.ends_with("-scheme"));
    scopes.extend(markers.map(|it| annotations(json!({it.key: it.internal}))));
    let mut tags = vec![none.clone()];
    for text in ["a=1", "z=1, a=2", "flag", ""] {
        tags.extend((profile.tagging.iter()).map(|it| annotations(json!({it.annotation: text}))));
    }
    let mut kinds = vec![none.clone()];
    if platform.kind == Platform::Aws {
        kinds.extend([
            annotations(json!({format!("{AWS}type"): "nlb"})),
            annotations(json!({format!("{AWS}type"): "external", format!("{AWS}nlb-target-type"): "ip"})),
            annotations(json!({format!("{AWS}healthcheck-interval"): "30", format!("{AWS}proxy-protocol"): "*"})),
            spec(json!({"loadBalancerClass": LBC})),
            all([
                spec(json!({"loadBalancerClass": LBC})),
                annotations(json!({format!("{AWS}scheme"): "internal"})),
            ]),
        ]);
    }
    let ports = json!([
        {"name": "tls", "port": 443, "targetPort": "https", "protocol": "TCP", "nodePort": 30443, "appProtocol": "https"},
        {"name": "plain", "port": 80, "targetPort": 8000, "protocol": "TCP", "nodePort": 30001},
    ]);
    let by_helm = json!({"metadata": {
        "labels": {"app.kubernetes.io/managed-by": "Helm", "team": "shop"},
        "annotations": {"meta.helm.sh/release-name": "web"},
    }});
    let optional = [
        spec(json!({"ports": ports})),
        spec(json!({"externalTrafficPolicy": "Local", "healthCheckNodePort": 31000})),
        spec(json!({"loadBalancerSourceRanges": ["192.0.2.0/24", "10.0.0.0/8"]})),
        spec(json!({"sessionAffinity": "ClientIP"})),
        annotations(json!({HOSTNAME: "web.example.com"})),
        by_helm,
    ];
    let optional = optional.map(|it| vec![none.clone(), it]);
    [scopes, tags, kinds].into_iter().chain(optional).collect()
}

fn services() -> impl Strategy<Value = (PlatformSetup, Value)> {
    let platforms = [
        Platform::NAMED,
        &[Platform::Gcp, Platform::Azure],
        &[Platform::Aws; 6],
    ]
    .concat();
    (select(platforms), any::<bool>()).prop_flat_map(|(kind, uses_cloud_api)| {
        let platform = kind.with_cloud_api(uses_cloud_api);
        let chosen: Vec<_> = features(platform).into_iter().map(select).collect();
        chosen.prop_map(move |it| (platform, it.into_iter().fold(json!({}), with)))
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: u32::try_from(steps() / 20).unwrap().min(1_000),
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn importing_and_adopting_changes_only_the_ledger_and_the_owner_label((platform, patch) in services()) {
        let mut simulation = hand_made(platform, patch, json!({}));
        let (before, tags) = (simulation.service(NAME), simulation.cloud_tags().clone());

        let imported = simulation.import().unwrap();
        prop_assert_eq!(imported.differences, [""; 0]);
        simulation.scene.controller.spec = imported.controller.spec;
        simulation.settle();
        simulation.restart();
        simulation.settle();

        simulation.expect("Ready=True", "");
        prop_assert!(simulation.annotation(NAME, LEDGER).is_some());
        prop_assert_eq!(unmarked(simulation.service(NAME)), unmarked(before));
        prop_assert_eq!(simulation.balancers.len(), 1);
        prop_assert_eq!(simulation.cloud_tags(), &tags);
    }
}

#[test]
fn settings_that_the_spec_omits_are_kept_even_when_the_service_is_created_again() {
    let mut simulation = adopted(json!({}), json!({}));
    let before = hand_made(Platform::Aws, json!({}), json!({})).service(NAME);
    assert_eq!(unmarked(simulation.service(NAME)), unmarked(before));

    simulation.delete(NAME);
    simulation.settle();

    assert_eq!(simulation.names(), NAME);
    let spec = json!(simulation.service(NAME).spec);
    assert_eq!(
        spec["ports"],
        json!([{"port": 8080, "targetPort": 8080, "protocol": "TCP"}])
    );
    assert_eq!(spec["externalTrafficPolicy"], "Cluster");
}

#[test]
fn a_misspelt_name_builds_nothing_and_ready_says_so() {
    let mut simulation = hand_made(
        Platform::Aws,
        json!({}),
        json!({"adoptService": {"name": "wbe"}}),
    );
    simulation
        .scene
        .replace_policies(json!({"p": {"defaults": {"env": "dev"}}}));
    simulation.settle();
    simulation.expect("Ready=False/ServiceNotFound", "wbe");
    simulation.assert_untouched();
}

#[test]
fn a_service_that_is_controlled_or_that_the_spec_would_open_is_left_alone() {
    let reference = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "d", "uid": "9", "controller": true});
    for (patch, condition, words) in [
        (
            json!({"metadata": {"ownerReferences": [reference]}}),
            "Conflict",
            "Deployment d",
        ),
        (
            json!({"spec": {"loadBalancerSourceRanges": ["10.0.0.0/8"]}}),
            "InvalidSpec",
            "source ranges",
        ),
        (
            annotations(json!({format!("{AWS}security-groups"): "sg-1"})),
            "InvalidSpec",
            "security-groups",
        ),
    ] {
        let simulation = adopted(patch, json!({}));
        simulation.expect(&format!("Admitted=False/{condition}"), words);
        simulation.assert_untouched();
    }
}

#[test]
fn a_second_ingresscontroller_gets_the_service_only_once_the_first_is_gone() {
    let mut simulation = adopted(json!({}), json!({"tags": {"a": "1"}}));
    let first = simulation.scene.controller.clone();
    simulation.scene.controller.metadata.name = Some("second".into());
    simulation.scene.controller.status = None;
    simulation.scene.observed.claimants = vec![Arc::new(first)];
    simulation.settle();
    simulation.expect("Admitted=False/Conflict", "IngressController public");

    simulation.scene.observed.claimants.clear();
    simulation.scene.controller.status = None;
    simulation.scene.controller.spec = simulation.import().unwrap().controller.spec;
    simulation.settle();
    assert_eq!(simulation.service(NAME).labels()[OWNER_LABEL], "second");
    assert_eq!(simulation.annotation(NAME, TAGS).unwrap(), "a=1");
}

#[test]
fn adoption_waits_for_a_cloud_read_and_defaults_do_not_overwrite_the_owners_values() {
    let mut simulation = hand_made(
        Platform::Aws,
        annotations(json!({TAGS: "a=theirs"})),
        json!({}),
    );
    simulation.cloud_tags().extend(parse("b=theirs,c=theirs"));
    let policy = json!({"defaults": {"a": "p", "b": "p", "d": "p"}, "enforced": {"c": "p"}});
    simulation.scene.replace_policies(json!({"p": policy}));
    simulation.restart();
    simulation.reconcile();
    simulation.expect(
        "UpToDate=False/Pending",
        "once its load balancer has been read",
    );
    simulation.assert_untouched();

    simulation.settle();
    assert_eq!(
        format(simulation.cloud_tags()),
        "a=theirs,b=theirs,c=p,d=p,theirs=1"
    );

    simulation.delete(NAME);
    simulation.settle();
    assert_eq!(
        simulation.annotation(NAME, TAGS).unwrap(),
        "a=theirs,b=theirs,c=p,d=p"
    );
}

#[test]
fn a_difference_that_needs_a_new_load_balancer_waits_also_under_automatic() {
    let internal = annotations(json!({INTERNAL: "true"}));
    for (patch, spec) in [
        (json!({}), scoped("Internal")),
        (json!({}), on_aws(json!({"type": "NLB"}))),
        (internal.clone(), scoped("External")),
        (internal, json!({})),
    ] {
        let mut simulation = hand_made(Platform::Aws, patch, all([spec, automatic()]));
        let before = simulation.service(NAME);
        simulation.settle();
        assert_eq!(
            simulation.phase().unwrap().0,
            ReplacementPhase::AwaitingApproval
        );
        assert_eq!(unmarked(simulation.service(NAME)), unmarked(before));

        simulation.approve();
        simulation.drain();
        assert_eq!(simulation.names(), "public-lb-2");
        assert_eq!(
            json!(simulation.service("public-lb-2").spec)["ports"][0]["port"],
            8080
        );
        simulation.expect("Ready=True", "");
        assert_eq!(simulation.status().warnings, [""; 0]);
    }
}

#[test]
fn an_ingresscontroller_that_has_a_service_adopts_none_and_warns() {
    let simulation = &mut adopted(json!({}), json!({"adoptService": null}));
    simulation.edit(json!({"adoptService": {"name": NAME}}));
    simulation.drain();
    assert_eq!(simulation.names(), "public-lb web");
    assert_eq!(simulation.annotation(NAME, LEDGER), None);
    assert_mentions(
        &simulation.status().warnings[0],
        &["Service web is not adopted"],
    );
}

#[test]
fn import_carries_an_existing_service_over_to_an_adoption() {
    let guest = json!({"adoptService": null, "selector": null, "existingService": {"name": NAME}, "tags": {"b": "2"}});
    let mut simulation = adopted(
        annotations(json!({TAGS: "a=1"})),
        all([guest, annotated("example.com/a", "1")]),
    );
    let before = simulation.service(NAME);

    let imported = simulation.import().unwrap();
    assert_eq!(imported.controller.name_any(), "public");
    assert_eq!(imported.differences, [""; 0]);
    simulation.scene.controller.spec = imported.controller.spec;
    simulation.settle();

    assert_eq!(simulation.service(NAME).labels()[OWNER_LABEL], "public");
    assert_eq!(unmarked(simulation.service(NAME)), unmarked(before));
    assert_eq!(format(simulation.cloud_tags()), "a=1,b=2,theirs=1");
}

#[test]
fn import_reports_a_tag_whose_value_in_the_cloud_differs_from_the_annotation() {
    let mut simulation = hand_made(
        Platform::Aws,
        annotations(json!({TAGS: "a=1,b=1"})),
        json!({}),
    );
    simulation.cloud_tags().extend(parse("b=2"));
    let differences = simulation.import().unwrap().differences;
    assert_mentions(&differences.concat(), &["set tag \"b\" on"]);
}

#[test]
fn an_adopted_service_that_loses_its_metadata_and_source_ranges_gets_them_back() {
    let guards = json!({"scope": "Internal", "allowedSourceRanges": ["10.0.0.0/8"]});
    let mut simulation = adopted(
        annotations(json!({INTERNAL: "true"})),
        load_balancer(guards),
    );
    let before = simulation.service(NAME);

    let wiped = json!({"annotations": null, "labels": null});
    simulation.tamper(
        NAME,
        json!({"metadata": wiped, "spec": {"loadBalancerSourceRanges": null}}),
    );
    simulation.settle();

    assert_eq!(simulation.names(), NAME);
    assert_eq!(unmarked(simulation.service(NAME)), unmarked(before));
    simulation.expect("Ready=True", "");
}

#[test]
fn a_spec_cannot_take_over_a_retained_service_without_declaring_its_source_ranges() {
    let ranges = json!({"allowedSourceRanges": ["10.0.0.0/8"]});
    let guarded = all([
        load_balancer(ranges.clone()),
        json!({"deletionPolicy": "Retain"}),
    ]);
    let patch = json!({"spec": {"loadBalancerSourceRanges": ["10.0.0.0/8"]}});
    for (mut simulation, name) in [
        (adopted(patch, guarded.clone()), NAME),
        (Simulation::serving(Platform::Aws, guarded), "public-lb"),
    ] {
        let before = simulation.service(name).spec;
        simulation.scene.controller.metadata.uid = Some("another".into());
        simulation.scene.controller.status = None;

        simulation.edit(load_balancer(json!({"allowedSourceRanges": null})));
        simulation.expect("Admitted=False/InvalidSpec", "source ranges");
        assert_eq!(simulation.service(name).spec, before);

        simulation.edit(load_balancer(ranges.clone()));
        simulation.expect("Ready=True", "");
    }
}

#[test]
fn a_successor_gets_the_certificate_and_the_tags_that_the_spec_lacks() {
    let certificate = format!("{AWS}ssl-cert");
    let mut simulation = adopted(
        annotations(json!({&certificate: "arn", TAGS: "a=1"})),
        json!({}),
    );
    simulation.edit(scoped("Internal"));

    simulation.approve();
    simulation.drain();

    assert_eq!(simulation.names(), "public-lb-2");
    assert_eq!(
        simulation.annotation("public-lb-2", &certificate).unwrap(),
        "arn"
    );
    // Every simulated load balancer has the tag `theirs=1` in the cloud, but not in its annotation.
    assert_eq!(
        simulation.annotation("public-lb-2", TAGS).unwrap(),
        "a=1,theirs=1"
    );
}

#[test]
fn a_replacement_waits_for_what_it_cannot_copy_and_names_it() {
    let recreate = json!({"replacement": {"strategy": "Recreate"}});
    for (key, strategy, words) in [
        (HOSTNAME, json!({}), "hostname\" of Service web"),
        (
            "example.com/note",
            recreate,
            "note\", tag \"theirs\" of Service web",
        ),
    ] {
        let mut simulation = adopted(annotations(json!({key: "a.example.com"})), strategy);
        simulation.edit(scoped("Internal"));
        simulation.expect("UpToDate=False/ReplacementRequired", words);
        let uid = simulation.service(NAME).uid();

        simulation.approve();
        simulation.drain();
        assert_eq!(simulation.scene.observed.services.len(), 1);
        assert_eq!(simulation.service(NAME).uid(), uid);

        simulation.edit(all([
            annotated(key, "a.example.com"),
            json!({"tags": {"theirs": "1"}}),
        ]));
        simulation.drain();
        assert!(!simulation.is_public(&simulation.status().service_name.unwrap()));
    }
}

#[test]
fn an_adopted_service_keeps_its_name_once_adopt_service_is_dropped() {
    let mut simulation = adopted(json!({}), json!({}));
    simulation.edit(json!({"adoptService": null}));
    simulation.delete(NAME);
    simulation.settle();
    assert_eq!(simulation.names(), NAME);
}
