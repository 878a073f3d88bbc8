//! Tests load balancers that admit more clients than their objects declare, and deletion protection
//! during a replacement.

use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{
    estate::{Estate, controller},
    listeners::{CDN, alb, having, open, summary, web},
    scene::{Scene, assert_mentions, load_balancer},
    simulation::{AWS, LBC, Simulation, all, annotated, scoped},
};
use crate::{
    access::{Access, Listener, Origin, Source, Sources},
    api::IngressControllerStatus,
    frontend::Frontend,
    ledger::Ledger,
    plan::{Step, Write},
    platform::Platform,
    string_map::StringMap,
    sync::{
        ExpectedTags, History, RESYNC_REQUESTED, Report, SyncAttempt, SyncRequest, Writes,
        follow_up, report_once,
    },
};

fn ranged() -> Value {
    load_balancer(json!({"allowedSourceRanges": [CDN]}))
}

fn ready(status: &IngressControllerStatus) -> String {
    let ready = status.conditions.last().unwrap();
    format!("{} {}", ready.status, ready.reason)
}

/// Returns a cluster with one Service that has one source range, and whose load balancer has these
/// listeners.
fn serving(access: Access) -> Estate {
    let mut estate = Estate::on_aws([web(&[443], &[CDN], json!({}))]).run();
    estate.listeners.insert("web".into(), access);
    estate
}

fn expected(estate: &Estate) -> (Frontend, ExpectedTags) {
    let frontend = estate.frontends().remove(0);
    let expected = ExpectedTags::of(&frontend, estate.platform).unwrap();
    (frontend, expected)
}

fn report(estate: &Estate) -> Report {
    let (frontend, expected) = expected(estate);
    report_once(expected, &estate.reading(&frontend).unwrap())
}

#[test]
fn only_what_the_object_does_not_declare_is_drift() {
    let from = |origin, source| {
        having([Listener {
            sources: Sources::from_iter([(origin, source)]),
            ..open(443, &[])
        }])
    };
    let (everyone, peer) = (
        Source::Range("0.0.0.0/0".parse().unwrap()),
        Source::Group("sg-9".into()),
    );
    let unread = Listener {
        doubt: Some("denied".into()),
        ..open(443, &[])
    };
    for (access, expected) in [
        (having([open(443, &[CDN])]), ""),
        (having([open(443, &["203.0.113.0/25"])]), ""),
        (
            having([open(443, &[CDN, "0.0.0.0/0"])]),
            "ExposureDrift 443",
        ),
        (having([open(443, &[CDN, "::/0"])]), "ExposureDrift 443"),
        (
            having([open(443, &[CDN]), open(22, &[CDN])]),
            "ExposureDrift 22",
        ),
        (from(Origin::Listed, peer.clone()), "ExposureDrift 443"),
        (from(Origin::Cluster, peer), ""),
        (from(Origin::Named, everyone), ""),
        (having([unread]), "? 443"),
    ] {
        let estate = serving(access);
        assert_eq!(
            summary(&estate.audit()[0].findings),
            expected,
            "{:?}",
            estate.listeners
        );
    }
}

#[test]
fn a_listener_of_another_ingress_of_the_group_is_no_drift() {
    let member = |name, port: i32| {
        alb(
            name,
            json!({"group.name": "all", "listen-ports": json!([{"HTTP": port}]).to_string()}),
        )
    };
    let mut estate = Estate::on_aws([member("blog/admin", 8080), member("shop/web", 80)]).run();
    for (ports, expected) in [
        (vec![80, 8080], ""),
        (vec![22, 80, 8080], "ExposureDrift 22"),
    ] {
        let access = having(ports.into_iter().map(|it| open(it, &["0.0.0.0/0"])));
        estate.listeners.insert("web".into(), access);
        assert_eq!(summary(&estate.audit()[1].findings), expected);
    }
}

#[test]
fn an_ingress_controller_is_not_ready_while_its_security_group_is_too_wide_or_unread() {
    let both = |listener: &dyn Fn(i32) -> Listener| having([80, 443].map(listener));
    let unread = both(&|port| Listener {
        doubt: Some("denied".into()),
        ..open(port, &[])
    });
    for (spec, access, expected) in [
        (ranged(), both(&|port| open(port, &[CDN])), "True Ready"),
        (
            ranged(),
            both(&|port| open(port, &["0.0.0.0/0"])),
            "False ExposureDrift",
        ),
        (ranged(), unread.clone(), "Unknown Pending"),
        (json!({}), unread, "True Ready"),
    ] {
        let mut estate = Estate::on_aws([controller("shop/web", spec)]);
        estate.listeners.insert("web-lb".into(), access.clone());
        let status = estate.run().controller_status();
        assert_eq!(ready(&status), expected);
        let listed = status.load_balancer.unwrap().listeners;
        assert_eq!(listed[1].sources, access.listed()[1].sources);
    }
}

#[test]
fn a_port_or_a_security_group_that_someone_adds_to_our_service_is_drift() {
    let ports = json!([{"name": "http", "port": 80}, {"name": "https", "port": 443}, {"name": "ssh", "port": 22}]);
    let annotation = |key: String, value| json!({"metadata": {"annotations": {key: value}}});
    let tags = "service.beta.kubernetes.io/azure-allowed-service-tags".to_owned();
    for (platform, edit, words) in [
        (
            Platform::Aws,
            annotation(format!("{AWS}security-groups"), "sg-1"),
            "sg-1 on port 80",
        ),
        (Platform::Gcp, json!({"spec": {"ports": ports}}), "port 22"),
        (
            Platform::Azure,
            annotation(tags, "Internet"),
            "Internet on port 80",
        ),
    ] {
        let mut scene = Scene::unconverged(ranged());
        scene.cluster.platform = platform.into();
        assert_eq!(scene.compliance().exposure_drift(), None);

        scene.tamper(edit);

        assert_mentions(
            &scene.compliance().exposure_drift().unwrap().message,
            &[words],
        );
    }
    let mut simulation = Simulation::serving(Platform::Aws, json!({}));
    simulation.tamper("public-lb", json!({"spec": {"ports": ports}}));
    simulation.settle();
    assert_eq!(ready(&simulation.status()), "False ExposureDrift");
    simulation.edit(json!({"ports": ports}));
    assert_eq!(ready(&simulation.status()), "True Ready");
}

#[test]
fn a_resync_is_requested_only_for_an_owned_service_and_a_rule_that_the_controller_resets() {
    for (is_own, is_filtered_by_targets, wakes) in [
        (true, false, true),
        (false, false, false),
        (true, true, false),
    ] {
        let estate = serving(Access {
            is_filtered_by_targets,
            ..having([open(443, &["0.0.0.0/0"])])
        });
        let mut annotations = StringMap::new();
        follow_up(
            &mut annotations,
            &mut Ledger::default(),
            &report(&estate),
            is_own,
            Timestamp::UNIX_EPOCH,
        );
        assert_eq!(annotations.contains_key(RESYNC_REQUESTED), wakes);
    }
}

#[test]
fn an_edit_that_the_controller_has_not_had_time_for_is_no_drift_yet() {
    let estate = serving(having([open(443, &["0.0.0.0/0"])]));
    let (frontend, expected) = expected(&estate);
    let reading = estate.reading(&frontend).unwrap();
    let before = having([open(443, &["0.0.0.0/0"])]).into();
    for (last, is_settled, reason) in [
        (&before, false, "Pending"),
        (&before, true, "ExposureDrift"),
        (&expected.access, false, "ExposureDrift"),
    ] {
        let attempt = SyncAttempt {
            request: SyncRequest {
                expected: expected.clone(),
                may_write: true,
                reads_health: false,
                reads_settings: false,
                checks_tls: false,
                keys_to_read: Default::default(),
            },
            history: History {
                access: Some(last.clone()),
                ..History::new(Duration::ZERO)
            },
            started: Timestamp::UNIX_EPOCH,
            is_settled,
        };
        let report = attempt
            .conclude(&reading, &Writes::default(), &reading, Instant::now())
            .report;
        assert_eq!(report.exposure.unwrap().verdict.reason.to_string(), reason);
    }
}

#[test]
fn a_replacement_lifts_deletion_protection_from_the_old_service_only() {
    let (key, on) = (
        format!("{AWS}attributes"),
        "a=b,deletion_protection.enabled=true",
    );
    for strategy in ["BlueGreen", "Recreate"] {
        let settings =
            json!({"service": {"loadBalancerClass": LBC}, "replacement": {"strategy": strategy}});
        let mut simulation = Simulation::serving(
            Platform::Aws,
            all([scoped("External"), settings, annotated(&key, on)]),
        );
        simulation.edit(scoped("Internal"));
        assert_eq!(simulation.annotation("public-lb", &key).unwrap(), on);
        simulation.give_approval();
        let mut deleted = Vec::new();
        for _ in 0..30 {
            deleted.extend(simulation.plan().writes.iter().filter_map(|it| match it {
                Write::Service(Step::Delete(old)) => Some(old.annotations()[&key].clone()),
                _ => None,
            }));
            simulation.reconcile();
            simulation.run_cloud();
            simulation.scene.observed.now += Duration::from_mins(1);
        }
        assert_eq!(
            deleted,
            ["a=b,deletion_protection.enabled=false"],
            "{strategy}"
        );
        let name = simulation.status().service_name.unwrap();
        assert!(!simulation.is_public(&name));
        assert_eq!(simulation.annotation(&name, &key).unwrap(), on);
    }
}
