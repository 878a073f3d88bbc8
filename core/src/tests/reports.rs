//! Tests how `exposure`, `check` and `diff` show listeners and exceptions.

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    estate::{Answer, Estate, controller, exposure_policy, service},
    scene::with,
};
use crate::{
    api::Scope,
    audit::{AppliedObjects, Client, ComplianceResult, Row, Snapshot},
    cloud::FailureKind,
    platform::Platform,
    site::SiteSettings,
    subject::ObjectTitle,
};

const EVIDENCE: &str = "ExposurePolicy private has an exception for Service shop/smtp on port 25: SEC-142, approved by security, expires 2099-06-01T00:00:00Z";

fn listening(name: &str, port: i32, annotations: Value) -> Value {
    let spec = json!({"spec": {"ports": [{"port": port}]}});
    with(service(&format!("shop/{name}"), annotations), spec)
}

fn policy(external: Value) -> Value {
    exposure_policy(json!({
        "allowedScopes": ["Internal", "External"],
        "external": external,
        "exceptions": [{
            "namespace": "shop", "kind": "Service", "name": "smtp", "ports": [25],
            "reason": "SEC-142", "approvedBy": "security", "expires": "2099-06-01T00:00:00Z",
        }],
    }))
}

/// Returns the notes of `diff` for one policy or IngressController.
fn notes(estate: &mut Estate, manifest: Value) -> Vec<(ComplianceResult, String)> {
    let (before, readings) = (estate.snapshot(), estate.readings());
    estate.apply(manifest);
    let after = estate.snapshot();
    let (policies, controllers) = (after.cluster.policies.headers(), after.controllers());
    let applied = AppliedObjects {
        policies: policies.map(|it| it.id.clone()).collect(),
        controllers: controllers
            .map(|it| ObjectTitle::of(None, &it.metadata))
            .collect(),
    };
    after.preview(&before, &applied, &readings).notes
}

#[track_caller]
fn assert_notes(notes: &[(ComplianceResult, String)], expected: &[(ComplianceResult, &str)]) {
    assert_eq!(notes.len(), expected.len(), "{notes:#?}");
    for (result, words) in expected {
        let is_it = |it: &(ComplianceResult, String)| it.0 == *result && it.1.contains(words);
        assert!(notes.iter().any(is_it), "no {words:?} in {notes:#?}");
    }
}

#[test]
fn an_internal_annotation_hides_no_load_balancer_that_could_not_be_read() {
    let internal = json!({"service.beta.kubernetes.io/aws-load-balancer-internal": "true"});
    let services = ["read", "unread"].map(|it| listening(it, 443, internal.clone()));
    let rows = Estate::on_aws(services)
        .answering("unread", Answer::Failed(FailureKind::Denied))
        .run()
        .audit();
    let stranger = Client {
        from: "198.51.100.7".parse().ok(),
        port: None,
    };
    let all = rows.iter().flat_map(Row::open_ports);
    let (open, closed): (Vec<_>, Vec<_>) =
        all.partition(|it| it.may_admit(stranger, &SiteSettings::default()));
    let open = (open.iter()).map(|it| json!([it.name, it.scope, it.port, it.result]));
    assert_eq!(
        Value::from_iter(open),
        json!([
            ["unread", null, 443, "unknown"],
            ["unread", null, null, "unknown"]
        ])
    );
    assert_eq!(closed[0].scope, Some(Scope::Internal));
    let listeners = rows.iter().flat_map(|it| it.listeners.iter().flatten());
    assert_eq!(
        Vec::from_iter(listeners.map(|it| it.result)),
        [ComplianceResult::Compliant, ComplianceResult::Unknown]
    );
}

#[test]
fn diff_of_a_policy_names_new_violations_new_unknowns_and_the_exceptions() {
    let by_tag = json!({"service.beta.kubernetes.io/azure-allowed-service-tags": "AzureCloud"});
    let cdn = json!({"spec": {"loadBalancerSourceRanges": ["203.0.113.0/24"]}});
    let services = [
        with(listening("ssh", 22, json!({})), cdn.clone()),
        with(listening("smtp", 25, json!({})), cdn),
        listening("tagged", 443, by_tag),
    ];
    let mut estate = Estate::new(Platform::Azure, services);
    let rules = policy(json!({"ports": [443], "sourceRanges": ["203.0.113.0/24"]}));
    assert_notes(
        &notes(&mut estate, rules.clone()),
        &[
            (ComplianceResult::Violation, "ssh: PortNotAllowed"),
            (ComplianceResult::Unknown, "AzureCloud"),
            (ComplianceResult::Compliant, EVIDENCE),
        ],
    );
    let checked = estate.check();
    let exceptions = checked.iter().flat_map(|it| &it.exceptions);
    assert_eq!(
        Vec::from_iter(exceptions.map(|it| it.to_string())),
        [EVIDENCE]
    );

    assert_notes(
        &notes(
            &mut estate,
            with(rules, json!({"spec": {"exceptions": []}})),
        ),
        &[
            (ComplianceResult::Violation, "smtp: PortNotAllowed"),
            (ComplianceResult::Compliant, "this no longer applies"),
        ],
    );
}

#[test]
fn diff_of_an_ingress_controller_names_what_it_opens_even_if_it_needs_a_replacement() {
    let router = |scope: &str, ports: &[i32], ranges: &[&str]| {
        let ports = (ports.iter()).map(|it| json!({"name": format!("p{it}"), "port": it}));
        let spec = json!({
            "ports": Value::from_iter(ports),
            "endpointPublishingStrategy": {"type": "LoadBalancerService", "loadBalancer": {"scope": scope, "allowedSourceRanges": ranges}},
        });
        controller("shop/router", spec)
    };
    let opened = |edit| {
        let mut estate = Estate::on_aws([router("Internal", &[443], &["10.1.0.0/16"])]).run();
        let mut notes = notes(&mut estate, edit);
        notes.retain(|it| it.1.contains(" port "));
        notes
    };
    assert_notes(&opened(router("Internal", &[443], &["10.1.2.0/24"])), &[]);
    for scope in ["Internal", "External"] {
        assert_notes(
            &opened(router(scope, &[443, 22], &["10.0.0.0/8"])),
            &[
                (ComplianceResult::Compliant, "opens port 22 to 10.0.0.0/8"),
                (
                    ComplianceResult::Compliant,
                    "admits traffic from 10.0.0.0/8 on port 443",
                ),
            ],
        );
    }
}

#[test]
fn declared_ranges_exclude_no_client_while_the_controller_fails_to_apply_them() {
    let cdn = json!({"spec": {"loadBalancerSourceRanges": ["203.0.113.0/24"]}});
    let estate = Estate::new(
        Platform::Azure,
        [with(listening("web", 443, json!({})), cdn)],
    )
    .run();
    let stranger = Client {
        from: "198.51.100.7".parse().ok(),
        port: Some(443),
    };
    let is_listed = |view: &Snapshot| {
        let open_ports = view.rows(&estate.readings())[0].open_ports();
        open_ports[0].may_admit(stranger, &SiteSettings::default())
    };
    let mut view = estate.snapshot();
    assert!(!is_listed(&view));

    let event = json!({
        "metadata": {"namespace": "shop", "name": "web.1", "resourceVersion": "1"},
        "involvedObject": {"kind": "Service", "namespace": "shop", "name": "web", "uid": "Service-web"},
        "type": "Warning", "reason": "SyncLoadBalancerFailed", "message": "no quota",
        "lastTimestamp": Timestamp::UNIX_EPOCH.to_string(),
    });
    let event = serde_json::from_value(event).unwrap();
    view.controller_errors.hear(&event, Timestamp::UNIX_EPOCH);
    assert!(is_listed(&view));
}
