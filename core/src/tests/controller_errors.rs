//! Tests what is reported when a controller fails to apply an object whose load balancer already
//! has an address.

use serde_json::json;

use super::estate::{Answer, Estate, controller, exposure_policy, ingress, object, service};
use crate::{
    condition::{ConditionType, ConditionValue, Reason},
    platform::Platform,
};

const ERROR: &str = "unsupported IPv6 range";

fn failing(mut estate: Estate, name: &str) -> Estate {
    estate.errors.insert(name.to_owned(), ERROR.to_owned());
    estate.run()
}

fn condition(estate: &Estate, kind: ConditionType) -> ConditionValue {
    ConditionValue::recall(kind, &estate.controller_status().conditions).unwrap()
}

#[test]
fn an_ingresscontroller_is_not_ready_on_any_platform_until_its_controller_succeeds() {
    for platform in [Platform::Aws, Platform::Gcp, Platform::Azure] {
        let estate = Estate::new(platform, [controller("shop/edge", json!({}))]).run();
        let mut estate = failing(estate, "edge-lb");
        for kind in [ConditionType::UpToDate, ConditionType::Ready] {
            let value = condition(&estate, kind);
            assert_eq!(value.reason, Reason::ProvisioningFailed, "{platform}");
            assert!(!value.is_true() && value.message.ends_with(ERROR));
        }
        assert!(condition(&estate, ConditionType::LoadBalancerReady).is_true());

        estate.errors.clear();
        assert!(condition(&estate.run(), ConditionType::Ready).is_true());
    }
}

#[test]
fn a_drift_keeps_its_reason_and_names_the_error_too() {
    let mut estate = Estate::new(Platform::Gcp, [controller("shop/edge", json!({}))]).run();
    let drift = |it: &Estate| it.compliance(&it.frontends()[0]).has_exposure_drift();
    assert_eq!(drift(&estate), Some(false));
    let mut widened = estate.stored("Service", "edge-lb").clone();
    let ports = widened["spec"]["ports"].as_array_mut().unwrap();
    ports.push(json!({"name": "ssh", "port": 22, "protocol": "TCP"}));
    estate.apply(widened);

    let estate = failing(estate, "edge-lb");

    let value = condition(&estate, ConditionType::UpToDate);
    assert_eq!(value.reason, Reason::ExposureDrift);
    assert!(value.message.ends_with(ERROR), "{value:?}");
    assert_eq!(drift(&estate), Some(true));
}

#[test]
fn ranges_that_a_controller_has_failed_to_apply_do_not_comply() {
    let ranges = json!(["203.0.113.0/24"]);
    let policy = json!({"allowedScopes": ["External"], "external": {"sourceRanges": ranges}});
    let spec = json!({"type": "LoadBalancer", "ports": [{"port": 443}], "loadBalancerSourceRanges": ranges});
    let web = object("Service", "shop/web", json!({"spec": spec}));
    let estate = Estate::new(Platform::Gcp, [exposure_policy(policy), web]).run();
    assert_eq!(estate.verdict("private").0, "True");

    let (verdict, violations) = failing(estate, "web").verdict("private");

    assert_eq!(verdict, "Unknown");
    assert!(
        violations.contains("failed to apply Service web"),
        "{violations}"
    );
}

#[test]
fn an_unmanaged_object_reports_the_error_and_its_drift_is_unknown_without_a_cloud_read() {
    let class = json!({"spec": {"controller": "ingress.k8s.aws/alb"}});
    for web in [
        service("shop/web", json!({})),
        ingress("shop/web", json!({})),
    ] {
        let class = object("IngressClass", "alb", class.clone());
        let estate = Estate::on_aws([exposure_policy(json!({})), class, web]);
        let denied = Answer::Failed(crate::cloud::FailureKind::Denied);
        let estate = failing(estate.answering("web", denied), "web");
        let compliance = estate.compliance(&estate.frontends()[0]);
        assert!(
            compliance
                .controller_error()
                .unwrap()
                .message
                .ends_with(ERROR)
        );
        assert_eq!(compliance.has_exposure_drift(), None);
    }
}
