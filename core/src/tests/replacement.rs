//! Tests which edits need a replacement under each controller, and the gates of a replacement.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{
    scene::{Scene, load_balancer},
    simulation::{AWS, LBC, POOL, Simulation, all, annotated, automatic, on_aws, scoped},
};
use crate::{
    api::{
        Gate,
        ReplacementPhase::{AwaitingApproval, Building, Draining, Switching},
    },
    platform::Platform,
    sync::Health,
};

const OLD: &str = "public-lb";
const NEW: &str = "public-lb-2";

fn healthy<const N: usize>(ports: [i32; N]) -> Health {
    Health::Healthy(ports.into())
}

fn under_lbc(spec: Value) -> Value {
    all([json!({"service": {"loadBalancerClass": LBC}}), spec])
}

fn aws(suffix: &str, value: impl Into<Value>) -> Value {
    annotated(&format!("{AWS}{suffix}"), value)
}

fn nlb() -> Value {
    on_aws(json!({"type": "NLB"}))
}

fn node_port(number: i32) -> Value {
    json!({"ports": [{"name": "http", "port": 80, "nodePort": number}]})
}

/// Returns a simulation that has replaced a public load balancer with an internal one, and a backup
/// of the old Service.
fn replaced() -> (Simulation, Service) {
    let mut simulation = Simulation::serving(Platform::Aws, scoped("External"));
    let backup = simulation.service(OLD);
    simulation.edit(scoped("Internal"));
    simulation.approve();
    simulation.drain();
    assert_eq!(simulation.names(), "public-lb-2*");
    (simulation, backup)
}

#[test]
fn status_names_each_phase_and_both_services() {
    let mut simulation = Simulation::serving(Platform::Aws, json!({}));
    simulation.edit(nlb());
    let mut phases = vec![simulation.phase()];
    simulation.give_approval();
    while simulation.reconcile() {
        phases.push(simulation.phase());
        simulation.run_cloud();
    }
    let mut phases: Vec<_> = phases.into_iter().map(|it| it.unwrap().0).collect();
    phases.dedup();
    assert_eq!(phases, [AwaitingApproval, Building, Switching, Draining]);
    let status = simulation.status().replacement.unwrap();
    let to = status.to.unwrap();
    assert_eq!((&*status.from.service_name, &*to.service_name), (OLD, NEW));
    assert_eq!(
        to.address,
        simulation.status().load_balancer.unwrap().address
    );
    assert_eq!(
        status.drain_until.unwrap().0.as_second(),
        simulation.scene.observed.now.as_second() + 300
    );
    simulation.drain();
    assert_eq!(
        (simulation.phase(), &*simulation.names()),
        (None, "public-lb-2*")
    );
}

#[test]
fn a_failed_load_balancer_never_takes_the_traffic() {
    let mut simulation = Simulation::serving(Platform::Aws, automatic());
    simulation.failed.insert(NEW.into());
    simulation.edit(nlb());
    simulation.drain();
    assert_eq!(simulation.phase(), Some((Building, vec![Gate::Active])));
    assert_eq!(simulation.names(), "public-lb* public-lb-2");
}

#[test]
fn a_successor_needs_a_healthy_target_on_each_port_where_the_old_service_has_one() {
    let unreachable = || Health::Unreadable("no answer".into());
    for (old, new, moves) in [
        (healthy([80, 443]), healthy([80, 443]), true),
        (healthy([80, 443]), healthy([80]), false),
        (healthy([80]), healthy([80]), true),
        (healthy([]), healthy([]), true),
        (healthy([80]), unreachable(), false),
        (unreachable(), healthy([80]), false),
        (unreachable(), healthy([80, 443]), true),
    ] {
        let mut simulation = Simulation::serving(Platform::Aws, automatic());
        simulation.health = [(OLD.into(), old), (NEW.into(), new)].into();
        simulation.edit(nlb());
        let expected = if moves {
            (Draining, vec![])
        } else {
            (Building, vec![Gate::HealthyTargets])
        };
        assert_eq!(
            simulation.phase(),
            Some(expected),
            "{:?}",
            simulation.health
        );
    }
}

#[test]
fn health_is_read_again_before_the_old_service_is_deleted() {
    let mut simulation = Simulation::serving(Platform::Aws, automatic());
    simulation.edit(nlb());
    simulation.health.insert(NEW.into(), healthy([]));
    simulation.drain();
    assert_eq!(
        simulation.phase(),
        Some((Draining, vec![Gate::HealthyTargets]))
    );
    simulation.health.clear();
    simulation.settle();
    assert_eq!(simulation.names(), "public-lb-2*");
}

#[test]
fn health_that_cannot_be_read_keeps_the_old_service_and_says_why() {
    let denied = || Health::Unreadable("AWS denies DescribeTargetHealth".into());
    for (old, new) in [(healthy([80]), denied()), (denied(), healthy([80]))] {
        let mut simulation = Simulation::serving(Platform::Aws, automatic());
        simulation.edit(nlb());
        simulation.health = [(OLD.into(), old), (NEW.into(), new)].into();
        simulation.drain();
        assert_eq!(simulation.names(), "public-lb public-lb-2*");
        let status = json!(simulation.scene.controller.status);
        assert_eq!(
            status["replacement"]["waitingFor"],
            json!(["HealthyTargets"])
        );
        assert!(status.to_string().contains("denies DescribeTargetHealth"));
    }
}

#[test]
fn a_cloud_that_reports_no_health_is_not_waited_for() {
    for platform in [Platform::Gcp, Platform::Azure].map(|it| it.with_cloud_api(true)) {
        let mut simulation = Simulation::serving(platform, automatic());
        let unread = Health::Unreadable("it is read on AWS only".into());
        simulation.health.insert(NEW.into(), unread);
        let service = json!({"loadBalancerClass": "example.com/other"});
        simulation.edit(json!({"service": service, "tags": {"theirs": "1"}}));
        simulation.drain();
        assert_eq!(simulation.names(), "public-lb-2*");
    }
}

/// Every simulated load balancer has the tag `theirs=1` in the cloud, but not in its annotation.
#[test]
fn a_tag_that_exists_only_in_the_cloud_is_copied_or_else_waited_for() {
    let mut simulation = Simulation::serving(Platform::Aws, automatic());
    simulation.edit(nlb());
    let tags = format!("{AWS}additional-resource-tags");
    assert_eq!(simulation.annotation(NEW, &tags).unwrap(), "theirs=1");

    // In a second replacement, the value in the cloud overrides the one that was copied before. The
    // controller's own tags are not copied.
    simulation.drain();
    let set_in_cloud = |simulation: &mut Simulation, key: &str, value: &str| {
        let uid = simulation.service(NEW).uid().unwrap();
        simulation.balancers.get_mut(&uid).unwrap().parts[0].insert(key.into(), value.into());
    };
    for key in ["theirs", "service.eks.amazonaws.com/stack", "aws:owner"] {
        set_in_cloud(&mut simulation, key, "2");
    }
    set_in_cloud(&mut simulation, "padded", " x");
    simulation.edit(scoped("Internal"));
    simulation.expect("UpToDate=False/ReplacementRequired", "tag \"padded\" of");
    set_in_cloud(&mut simulation, "padded", "x");
    simulation.settle();
    assert_eq!(
        simulation.annotation("public-lb-3", &tags).unwrap(),
        "padded=x,theirs=2"
    );

    // On Google Cloud, no annotation can give the new load balancer a tag.
    let mut simulation = Simulation::serving(Platform::Gcp.with_cloud_api(true), automatic());
    simulation.edit(json!({"service": {"loadBalancerClass": "example.com/other"}}));
    simulation.expect("UpToDate=False/ReplacementRequired", "tag \"theirs\"");
    assert_eq!(simulation.names(), "public-lb*");
}

#[test]
fn a_restored_service_takes_no_traffic_and_is_drained() {
    for rolled_back in [
        json!({}),
        scoped("External"),
        all([scoped(Value::Null), automatic()]),
    ] {
        for keeps_status in [true, false] {
            let (mut simulation, backup) = replaced();
            simulation.create(backup);
            simulation
                .scene
                .controller
                .status
                .take_if(|_| !keeps_status);
            simulation.edit(rolled_back.clone());
            assert_eq!(simulation.names(), "public-lb public-lb-2*");
            simulation.drain();
            assert_eq!(simulation.names(), "public-lb-2*");
        }
    }
}

#[test]
fn a_drain_finishes_while_the_spec_is_refused_but_no_traffic_switch_starts() {
    let broken = json!({"tags": {"dept": "R&D"}});
    let mut draining = Simulation::serving(Platform::Aws, automatic());
    draining.edit(scoped("Internal"));
    draining.edit(broken.clone());
    draining.drain();
    assert_eq!(draining.names(), "public-lb-2*");

    let mut building = Simulation::serving(Platform::Aws, automatic());
    building.failed.insert(NEW.into());
    building.edit(scoped("Internal"));
    building.failed.clear();
    building.edit(broken);
    building.drain();
    assert_eq!(building.names(), "public-lb* public-lb-2");
}

#[test]
fn a_service_that_no_controller_would_serve_is_refused_and_never_written() {
    let (bare, key) = (aws("type", "external"), format!("{AWS}nlb-target-type"));
    Simulation::serving(Platform::Aws, bare.clone()).expect("Admitted=False/InvalidSpec", &key);
    Simulation::serving(Platform::Aws, under_lbc(bare.clone())).expect("Ready=True", "");
    for target_type in ["ip", "instance"] {
        let spec = all([bare.clone(), annotated(&key, target_type), automatic()]);
        let mut simulation = Simulation::serving(Platform::Aws, spec);
        let before = simulation.service(OLD);
        simulation.edit(annotated(&key, Value::Null));
        simulation.expect("UpToDate=False/InvalidSpec", &key);
        assert_eq!(
            (simulation.service(OLD), &*simulation.names()),
            (before, "public-lb*")
        );
    }
}

#[test]
fn what_the_controller_would_rebuild_or_ignore_needs_a_replacement() {
    for (spec, suffix, value, change) in [
        (
            under_lbc(json!({})),
            "nlb-target-type",
            "ip",
            "targetType: instance to ip",
        ),
        (under_lbc(aws("name", "a")), "name", "b", "name: a to b"),
        (
            nlb(),
            "private-ipv4-addresses",
            "10.0.0.9",
            "privateIPv4Addresses: none to 10.0.0.9",
        ),
    ] {
        let mut simulation = Simulation::serving(Platform::Aws, spec);
        let before = simulation.service(OLD);
        simulation.edit(aws(suffix, value));
        simulation.expect("UpToDate=False/ReplacementRequired", change);
        assert_eq!(simulation.service(OLD), before);
    }
}

#[test]
fn an_edit_that_has_no_effect_under_the_current_controller_needs_no_replacement() {
    for (spec, injects_class, edit) in [
        (under_lbc(json!({})), false, nlb()),
        (json!({}), true, nlb()),
        (json!({}), true, under_lbc(json!({}))),
        (
            under_lbc(json!({})),
            false,
            aws("nlb-target-type", "instance"),
        ),
        (nlb(), false, aws("name", "ignored")),
    ] {
        let mut simulation = Simulation::new(Platform::Aws, all([spec, automatic()]));
        simulation.injects_class = injects_class;
        simulation.settle();
        simulation.edit(edit);
        simulation.expect("Ready=True", "");
        assert_eq!((&*simulation.names(), simulation.balancers.len()), (OLD, 1));
    }
}

#[test]
fn an_edit_that_replaces_the_target_groups_is_applied_with_a_warning() {
    let policy = json!({"service": {"externalTrafficPolicy": "Cluster"}});
    for (spec, edit, warnings) in [
        (nlb(), policy.clone(), 1),
        (nlb(), node_port(30001), 1),
        (nlb(), aws("healthcheck-interval", "30"), 1),
        (nlb(), aws("healthcheck-timeout", "3"), 0),
        (json!({}), policy, 0),
    ] {
        let mut simulation = Simulation::serving(Platform::Aws, spec);
        simulation.edit(edit);
        simulation.expect("Ready=True", "");
        assert_eq!(simulation.notices.len(), warnings);
    }
}

#[test]
fn a_dropped_proxy_protocol_is_turned_off_explicitly() {
    let protocol =
        |value: Value| on_aws(json!({"type": "NLB", "networkLoadBalancer": {"protocol": value}}));
    let mut simulation = Simulation::serving(Platform::Aws, protocol(json!("PROXY")));
    simulation.edit(protocol(Value::Null));
    assert_eq!(
        simulation
            .annotation(OLD, &format!("{AWS}target-group-attributes"))
            .unwrap(),
        "preserve_client_ip.enabled=true,proxy_protocol_v2.enabled=false"
    );
}

#[test]
fn a_protocol_that_the_controller_cannot_serve_is_refused_and_spares_the_old_load_balancer() {
    let port =
        |protocol: &str| json!({"name": protocol.to_lowercase(), "port": 53, "protocol": protocol});
    let (udp, mixed) = (
        json!({"ports": [port("UDP")]}),
        json!({"ports": [port("UDP"), port("TCP")]}),
    );
    for (spec, verdict) in [
        (udp.clone(), "Admitted=False/InvalidSpec"),
        (all([nlb(), udp.clone()]), "Ready=True"),
        (
            all([nlb(), json!({"ports": [port("SCTP")]})]),
            "Admitted=False/InvalidSpec",
        ),
        (all([nlb(), mixed.clone()]), "Admitted=False/InvalidSpec"),
        (under_lbc(mixed), "Ready=True"),
    ] {
        Simulation::serving(Platform::Aws, spec).expect(verdict, "");
    }
    let mut classic = Simulation::serving(Platform::Aws, json!({}));
    let before = classic.service(OLD);
    classic.edit(all([nlb(), udp]));
    assert_eq!(classic.service(OLD), before);
    classic.approve();
    classic.drain();
    assert_eq!(classic.names(), "public-lb-2*");
}

#[test]
fn switching_from_an_existing_service_to_a_selector_waits_for_approval() {
    let mut simulation = Simulation::new(Platform::Aws, automatic());
    simulation.scene = Scene::existing(json!({"uid": "theirs"}), automatic());
    simulation.settle();
    simulation.scene.observed.services.clear();
    simulation.edit(json!({"existingService": null, "selector": {"app": "router"}}));
    simulation.expect("UpToDate=False/ReplacementRequired", "theirs");
    assert_eq!(simulation.names(), "");
    simulation.approve();
    simulation.expect("Ready=True", "");
}

#[test]
fn switching_to_recreate_completes_a_replacement_whose_successor_has_failed() {
    let mut simulation = Simulation::serving(Platform::Aws, json!({}));
    simulation.failed.insert(NEW.into());
    simulation.edit(scoped("Internal"));
    simulation.approve();
    simulation.edit(json!({"replacement": {"strategy": "Recreate"}}));
    simulation.expect("Ready=True", "");
    assert_eq!(simulation.names(), "public-lb*");
    assert!(!simulation.is_public(OLD));
}

#[test]
fn a_node_port_is_on_one_service_at_a_time() {
    let mut simulation = Simulation::serving(Platform::Aws, all([automatic(), node_port(30001)]));
    let port =
        |it: &Simulation, name| json!(it.service(name))["spec"]["ports"][0]["nodePort"].take();
    simulation.edit(all([nlb(), node_port(30002)]));
    for (wanted, on_new) in [(30003, 30003), (30001, 30003)] {
        simulation.edit(node_port(wanted));
        assert_eq!(
            [port(&simulation, OLD), port(&simulation, NEW)],
            [30001, on_new]
        );
    }
    simulation.drain();
    assert_eq!(port(&simulation, NEW), 30001);
}

#[test]
fn an_upgrade_continues_a_running_replacement_and_starts_no_new_one() {
    for &platform in Platform::NAMED {
        let spec = all([automatic(), annotated(POOL, "private"), scoped("Internal")]);
        let mut simulation = Simulation::serving(platform, spec);
        simulation.as_first_released();
        simulation.restart();
        simulation.reconcile();
        simulation.drain();
        simulation.expect("Ready=True", "");
        assert_eq!(
            (&*simulation.names(), simulation.balancers.len()),
            ("public-lb*", 1)
        );
    }
    let mut building = Simulation::serving(Platform::Aws, under_lbc(aws("nlb-target-type", "ip")));
    building.failed.insert(NEW.into());
    building.edit(scoped("Internal"));
    building.approve();
    for names in ["public-lb public-lb-2*", "public-lb-2*"] {
        building.as_first_released();
        building.failed.clear();
        building.drain();
        assert_eq!((&*building.names(), building.balancers.len()), (names, 2));
    }
}

#[test]
fn nothing_is_deleted_for_a_successor_that_is_valid_only_with_an_injected_class() {
    let recreate = json!({"replacement": {"strategy": "Recreate", "approval": "Automatic"}});
    let mut simulation = Simulation::new(Platform::Aws, all([scoped("External"), nlb(), recreate]));
    simulation.injects_class = true;
    simulation.settle();
    let uid = simulation.service(OLD).uid();
    simulation.edit(all([
        on_aws(json!({"networkLoadBalancer": {"protocol": "PROXY"}})),
        load_balancer(json!({"allowedSourceRanges": ["10.0.0.0/8"]})),
    ]));
    simulation.edit(scoped("Internal"));
    simulation.expect("UpToDate=False/ReplacementRequired", "no effect");
    assert_eq!(simulation.service(OLD).uid(), uid);
}

#[test]
fn a_successor_on_other_ports_needs_a_healthy_target_too() {
    let mut simulation = Simulation::serving(Platform::Aws, automatic());
    simulation
        .health
        .extend([(OLD.into(), healthy([443])), (NEW.into(), healthy([]))]);
    simulation.edit(all([nlb(), json!({"ports": [{"port": 8443}]})]));
    assert_eq!(
        simulation.phase(),
        Some((Building, vec![Gate::HealthyTargets]))
    );
}

#[test]
fn status_names_a_draining_service_while_a_further_change_awaits_approval() {
    let mut simulation = Simulation::serving(Platform::Aws, scoped("External"));
    simulation.edit(scoped("Internal"));
    simulation.approve();
    simulation.edit(nlb());
    simulation.expect(
        "UpToDate=False/ReplacementRequired",
        "Service public-lb still",
    );
}
