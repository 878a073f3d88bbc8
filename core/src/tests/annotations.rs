//! Tests the annotations that a policy sets on Services and Ingresses that lbsteward does not own.

use serde_json::{Value, json};

use super::{
    estate::{ALB, Estate, exposure_policy, ingress, object, tag_policy},
    listeners::{CDN, alb, of_lbc, prefixed, summary, web},
    scene::{INTERNAL, assert_mentions, with},
    simulation::AWS,
};
use crate::{audit::ComplianceResult, platform::Platform, string_map::StringMap};

const NOTE: &str = "example.com/note";
const TLS_1_2: &str = "ELBSecurityPolicy-TLS-1-2-2017-01";

/// Returns the TagPolicy `all`, which writes to every Service and Ingress.
pub fn policy(annotations: Value, more: Value) -> Value {
    let spec =
        json!({"services": "All", "kinds": ["Service", "Ingress"], "annotations": annotations});
    let created = json!({"metadata": {"creationTimestamp": "2026-01-01T00:00:00Z"}});
    with(tag_policy("all", with(spec, more)), created)
}

pub fn deleting() -> Value {
    json!({"deletionPolicy": "Delete"})
}

fn enforcing(annotations: Value) -> Value {
    policy(json!({"enforced": annotations}), deleting())
}

fn private_by_default() -> Value {
    policy(
        json!({"defaults": {INTERNAL: "true", format!("{ALB}scheme"): "internal"}}),
        deleting(),
    )
}

/// Returns an object's annotations without lbsteward's own.
pub fn visible(object: &Value) -> StringMap {
    let all = object["metadata"]["annotations"].clone();
    let mut all: StringMap = serde_json::from_value(all).unwrap_or_default();
    all.retain(|key, _| !key.starts_with("lbsteward.io/"));
    all
}

fn annotation(estate: &Estate, kind: &str, name: &str, key: &str) -> Option<String> {
    visible(estate.stored(kind, name)).remove(key)
}

fn noted(object: Value, note: impl Into<Value>) -> Value {
    with(
        object,
        json!({"metadata": {"annotations": {NOTE: note.into()}}}),
    )
}

fn plain() -> Value {
    web(&[443], &[], json!({}))
}

#[test]
fn only_an_enforced_value_overwrites_the_owners_and_the_owners_is_restored_afterwards() {
    for (rule, owners, expected) in [
        ("defaults", None, "ours"),
        ("defaults", Some("theirs"), "theirs"),
        ("enforced", None, "ours"),
        ("enforced", Some("theirs"), "ours"),
    ] {
        for (kind, object) in [
            ("Service", plain()),
            ("Ingress", alb("shop/web", json!({}))),
        ] {
            let object = noted(object, owners);
            let mut estate = Estate::on_aws([
                object.clone(),
                policy(json!({rule: {NOTE: "ours"}}), deleting()),
            ])
            .run();
            assert_eq!(annotation(&estate, kind, "web", NOTE).unwrap(), expected);
            assert_eq!(estate.verdict("all").0, "True");

            estate.delete("TagPolicy", "all");

            let after = estate.run().stored(kind, "web")["metadata"]["annotations"].clone();
            assert_eq!(
                after.as_object().cloned().unwrap_or_default(),
                *object["metadata"]["annotations"].as_object().unwrap()
            );
        }
    }
}

#[test]
fn a_deleted_policy_leaves_its_annotations_until_an_edit_asks_for_their_removal() {
    let retained = || {
        let mut estate = Estate::on_aws([
            plain(),
            policy(json!({"enforced": {NOTE: "ours"}}), json!({})),
        ])
        .run();
        estate.delete("TagPolicy", "all");
        estate.run()
    };
    assert_eq!(
        annotation(&retained(), "Service", "web", NOTE).unwrap(),
        "ours"
    );
    for (edit, expected) in [
        (json!({"lbsteward.io/drop-retained": NOTE}), None),
        (json!({NOTE: null}), None),
        (json!({NOTE: "theirs"}), Some("theirs")),
    ] {
        let mut estate = retained();
        estate.apply(with(plain(), json!({})));
        estate.apply(json!({"kind": "Service", "metadata": {"namespace": "shop", "name": "web", "annotations": edit}}));
        assert_eq!(
            annotation(&estate.run(), "Service", "web", NOTE).as_deref(),
            expected
        );
    }
}

#[test]
fn attributes_are_merged_by_name() {
    let key = format!("{ALB}load-balancer-attributes");
    let rules = json!({
        "enforced": {&key: "access_logs.s3.enabled=true,access_logs.s3.bucket=central"},
        "defaults": {&key: "idle_timeout.timeout_seconds=60,routing.http2.enabled=true"},
    });
    let theirs = "idle_timeout.timeout_seconds=600, access_logs.s3.bucket=mine";
    let mut estate = Estate::on_aws([
        alb("shop/web", json!({"load-balancer-attributes": theirs})),
        policy(rules, deleting()),
    ])
    .run();
    assert_eq!(
        annotation(&estate, "Ingress", "web", &key).unwrap(),
        "idle_timeout.timeout_seconds=600, access_logs.s3.bucket=central,access_logs.s3.enabled=true,routing.http2.enabled=true"
    );
    estate.delete("TagPolicy", "all");
    assert_eq!(
        annotation(&estate.run(), "Ingress", "web", &key).unwrap(),
        theirs
    );
}

#[test]
fn what_would_harm_a_live_load_balancer_is_held_back_and_the_rest_is_written() {
    let (aws, of_alb) = (|it| prefixed(AWS, it), |it| prefixed(ALB, it));
    let ranged = web(&[443], &[CDN], json!({}));
    let ranges = "service.beta.kubernetes.io/load-balancer-source-ranges";
    let router = with(
        plain(),
        json!({"metadata": {"labels": {crate::platform::openshift::ROUTER_LABEL: "default"}}}),
    );
    use Platform::{Aws, Azure, Gcp};
    #[rustfmt::skip]
    let cases = [
        (Aws, plain(), aws(json!({"internal": "true"})), "scope"),
        (Aws, plain(), aws(json!({"scheme": "internal"})), "scope"),
        (Aws, of_lbc(web(&[443], &[], json!({"scheme": "internal"}))), aws(json!({"scheme": "internet-facing"})), "scope"),
        (Aws, plain(), aws(json!({"type": "nlb"})), "type"),
        (Aws, of_lbc(plain()), aws(json!({"nlb-target-type": "ip"})), "targetType"),
        (Aws, plain(), aws(json!({"proxy-protocol": "*"})), "interrupt"),
        (Aws, ranged.clone(), aws(json!({"extra-security-groups": "sg-1"})), "would allow"),
        (Aws, ranged.clone(), aws(json!({"security-groups": "sg-1"})), "no effect"),
        (Aws, ranged, json!({ranges: "10.0.0.0/8"}), "would be overridden by"),
        (Aws, plain(), aws(json!({"access-log-enabled": "true"})), "bucket"),
        (Aws, plain(), aws(json!({"ssl-negotiation-policy": "ELBSecurityPolicy-TLS13-1-2-2021-06"})), "Classic"),
        (Aws, web(&[443], &[], json!({"type": "nlb"})), aws(json!({"target-group-attributes": "stickiness.enabled=true"})), "refuses"),
        (Aws, of_lbc(plain()), aws(json!({"ssl-ports": "8443"})), "TLS port 8443"),
        (Aws, plain(), aws(json!({"ssl-cert": "arn"})), "interrupt"),
        (Aws, plain(), aws(json!({"target-node-labels": "edge=yes"})), "interrupt"),
        (Aws, of_lbc(web(&[443], &[], json!({"access-log-enabled": "true", "access-log-s3-bucket-name": "mine"}))), aws(json!({"attributes": "access_logs.s3.bucket=central"})), "would be overridden by"),
        (Aws, alb("shop/web", json!({"listen-ports": r#"[{"HTTP": 80}, {"HTTP": 81}]"#})), of_alb(json!({"listen-ports": r#"[{"HTTP": 80}]"#})), "interrupt"),
        (Aws, alb("shop/web", json!({"auth-type": "oidc"})), of_alb(json!({"auth-type": "none"})), "would allow clients that are currently blocked"),
        (Aws, alb("shop/web", json!({})), of_alb(json!({"auth-type": "cognito"})), "auth-idp-cognito"),
        (Aws, router, aws(json!({"connection-idle-timeout": "60"})), "OpenShift"),
        (Gcp, plain(), json!({"networking.gke.io/load-balancer-type": "Internal"}), "scope"),
        (Azure, plain(), json!({"service.beta.kubernetes.io/azure-pip-name": "other"}), "interrupt"),
        (Platform::None, plain(), json!({"metallb.io/address-pool": "private"}), "interrupt"),
        (Aws, alb("shop/web", json!({})), of_alb(json!({"scheme": "internal"})), "scope"),
        (Aws, alb("shop/web", json!({"inbound-cidrs": CDN})), of_alb(json!({"inbound-cidrs": "0.0.0.0/0"})), "would allow 0.0.0.0/0"),
        (Aws, alb("shop/web", json!({})), of_alb(json!({"certificate-arn": "arn"})), "port 443"),
        (Aws, alb("shop/web", json!({})), of_alb(json!({"ssl-redirect": "443"})), "HTTPS listener"),
        (Aws, alb("shop/web", json!({})), of_alb(json!({"enable-frontend-nlb": "true"})), "frontend NLB"),
    ];
    for (platform, object, annotations, words) in cases {
        let kind = object["kind"].as_str().unwrap();
        let estate = Estate::new(
            platform,
            [
                object.clone(),
                enforcing(with(annotations, json!({NOTE: "ours"}))),
            ],
        )
        .run();
        assert_eq!(
            visible(estate.stored(kind, "web")),
            visible(&noted(object.clone(), "ours")),
            "{estate:?}"
        );
        assert_mentions(&estate.verdict("all").1, &["web AnnotationHeldBack", words]);
    }
}

#[test]
fn a_new_object_gets_scope_annotations_and_keeps_them_when_the_policy_is_deleted() {
    let mut estate = Estate::on_aws([private_by_default(), exposure_policy(json!({}))]);
    estate.create_through_webhook(plain());
    estate.create_through_webhook(ingress("shop/site", json!({})));
    let mut estate = estate.run();
    assert_eq!(
        Vec::from_iter(visible(estate.stored("Service", "web")).into_keys()),
        [INTERNAL]
    );
    assert_eq!(
        Vec::from_iter(visible(estate.stored("Ingress", "site")).into_values()),
        ["internal"]
    );
    assert_eq!(
        (estate.verdict("all").0, estate.verdict("private").0),
        ("True".into(), "True".into())
    );

    estate.apply(json!({"kind": "Service", "metadata": {"namespace": "shop", "name": "web", "annotations": {INTERNAL: null}}}));
    let mut estate = estate.run();
    assert_eq!(
        annotation(&estate, "Service", "web", INTERNAL).unwrap(),
        "true"
    );

    estate.delete("TagPolicy", "all");
    let estate = estate.run();
    for row in estate.audit() {
        assert_eq!(row.scope, Some(crate::api::Scope::Internal));
        assert_mentions(&row.notes.concat(), &["no longer sets it", "by hand"]);
    }
}

#[test]
fn a_default_scope_is_not_written_where_the_scope_is_explicit_or_already_internal() {
    let mut estate = Estate::on_aws([
        private_by_default(),
        alb("blog/first", json!({"group.name": "all"})),
        with(
            of_lbc(plain()),
            json!({"metadata": {"name": "old", "uid": "old"}}),
        ),
    ])
    .run();
    estate.create_through_webhook(of_lbc(web(
        &[443],
        &[],
        json!({"scheme": "internet-facing"}),
    )));
    estate.create_through_webhook(ingress(
        "shop/second",
        prefixed(ALB, json!({"group.name": "all"})),
    ));
    let estate = estate.run();
    assert_eq!(annotation(&estate, "Service", "web", INTERNAL), None);
    assert_eq!(annotation(&estate, "Service", "old", INTERNAL), None);
    assert_eq!(
        annotation(&estate, "Ingress", "second", &format!("{ALB}scheme")),
        None
    );
    assert_eq!(estate.verdict("all"), ("True".into(), String::new()));
}

#[test]
fn a_value_changes_for_a_whole_group_unless_an_ingress_outside_the_policy_conflicts() {
    let key = format!("{ALB}ssl-policy");
    let member = |name| {
        alb(
            name,
            json!({"group.name": "all", "certificate-arn": "arn", "ssl-policy": "old"}),
        )
    };
    let only_shop = json!({"namespaceSelector": {"matchLabels": {"team": "web"}}});
    let rule = policy(json!({"enforced": {&key: TLS_1_2}}), only_shop);
    let values = |estate: &Estate| {
        ["a", "b", "c"].map(|it| annotation(estate, "Ingress", it, &key).unwrap())
    };

    let estate = Estate::on_aws([
        member("shop/a"),
        member("shop/b"),
        member("shop/c"),
        rule.clone(),
    ]);
    assert!(
        estate
            .check()
            .iter()
            .all(|it| it.result == ComplianceResult::Compliant)
    );
    let estate = estate.run();
    assert_eq!(
        (values(&estate), estate.verdict("all").0),
        ([TLS_1_2; 3].map(String::from), "True".into())
    );

    let estate = Estate::on_aws([member("shop/a"), member("shop/b"), member("blog/c"), rule]).run();
    assert_eq!(values(&estate), ["old"; 3]);
    assert_mentions(
        &estate.verdict("all").1,
        &["a PolicyConflict", "Ingress blog/c"],
    );
}

#[test]
fn a_policys_value_is_removed_when_an_owner_gives_the_group_a_different_one() {
    let key = format!("{ALB}ssl-policy");
    let member = |name, more| {
        alb(
            name,
            with(json!({"group.name": "all", "certificate-arn": "arn"}), more),
        )
    };
    for (rule, verdict) in [("defaults", "True"), ("enforced", "False")] {
        let rule = policy(
            json!({rule: {&key: TLS_1_2}}),
            json!({"namespaceSelector": {"matchLabels": {"team": "web"}}}),
        );
        let mut estate = Estate::on_aws([
            member("shop/a", json!({})),
            member("shop/b", json!({})),
            rule,
        ])
        .run();
        assert_eq!(annotation(&estate, "Ingress", "b", &key).unwrap(), TLS_1_2);

        estate.apply(member("blog/c", json!({"ssl-policy": "theirs"})));

        let estate = estate.run();
        let values = ["a", "b", "c"].map(|it| annotation(&estate, "Ingress", it, &key));
        assert_eq!(values, [None, None, Some("theirs".to_owned())]);
        assert_eq!(estate.verdict("all").0, verdict);
    }
}

#[test]
fn an_enforced_value_that_the_class_overrules_is_a_violation() {
    let parameters =
        json!({"apiGroup": "elbv2.k8s.aws", "kind": "IngressClassParams", "name": "alb"});
    let (certificate, prefix_list) = (
        json!({"certificate-arn": "arn:1"}),
        json!({"security-group-prefix-lists": "pl-1"}),
    );
    for (fixed, enforced) in [
        (
            json!({"sslPolicy": "ELBSecurityPolicy-2016-08"}),
            json!({"ssl-policy": TLS_1_2}),
        ),
        (json!({"certificateArn": ["arn:2"]}), certificate.clone()),
        (json!({"certificateARNs": ["arn:2"]}), certificate),
        (json!({"prefixListsIDs": ["pl-2"]}), prefix_list.clone()),
        (json!({"PrefixListsIDs": ["pl-2"]}), prefix_list),
    ] {
        let estate = Estate::on_aws([
            object(
                "IngressClass",
                "alb",
                json!({"spec": {"controller": "ingress.k8s.aws/alb", "parameters": parameters}}),
            ),
            object("IngressClassParams", "alb", json!({"spec": fixed})),
            alb("shop/web", json!({})),
            enforcing(prefixed(ALB, enforced)),
        ]);
        assert_mentions(&estate.run().verdict("all").1, &["IngressClassParams"]);
    }
}

#[test]
fn a_required_annotation_is_checked_on_its_own_kind_even_where_the_policy_does_not_write() {
    let key = format!("{AWS}ssl-cert");
    let rule = tag_policy(
        "all",
        json!({"annotations": {"required": [{"key": key, "pattern": "arn:.*"}]}}),
    );
    for (settings, expected) in [
        (json!({}), "MissingRequiredAnnotation"),
        (json!({"ssl-cert": "mine"}), "ValueNotAllowed"),
        (json!({"ssl-cert": "arn:1"}), ""),
    ] {
        let estate = Estate::on_aws([
            web(&[443], &[], settings),
            alb("shop/site", json!({})),
            rule.clone(),
        ])
        .run();
        assert_eq!(
            Vec::from_iter(estate.check().iter().map(|it| summary(&it.findings))),
            [expected, ""]
        );
        assert_eq!(summary(&estate.audit()[0].findings), expected);
    }
}

#[test]
fn check_counts_what_the_operator_would_add_and_audit_does_not() {
    let logs = prefixed(
        AWS,
        json!({"access-log-enabled": "true", "access-log-s3-bucket-name": "logs"}),
    );
    let verifying = exposure_policy(
        json!({"allowedScopes": ["External"], "external": {"require": ["AccessLogs"]}}),
    );
    let mut estate = Estate::on_aws([plain(), verifying]).run();
    estate.apply(enforcing(logs));
    assert_eq!(summary(&estate.check()[0].findings), "");
    assert_eq!(
        summary(&estate.audit()[0].findings),
        "SettingRequired; Drifted; Drifted"
    );
    assert_eq!(summary(&estate.run().audit()[0].findings), "");

    let mut public = Estate::on_aws([plain(), private_by_default(), exposure_policy(json!({}))]);
    assert_eq!(
        summary(&public.check()[0].findings),
        "ScopeNotAllowed; AnnotationHeldBack"
    );
    public.base.assumes_webhook = true;
    assert_eq!(summary(&public.check()[0].findings), "");
}

#[test]
fn a_policy_in_mode_audit_says_what_it_would_change_and_writes_nothing() {
    let estate = Estate::on_aws([
        noted(plain(), "theirs"),
        policy(
            json!({"enforced": {NOTE: "ours"}}),
            json!({"mode": "Audit"}),
        ),
    ])
    .run();
    assert_mentions(
        &estate.verdict("all").1,
        &[r#"would change annotation example.com/note from "theirs" to "ours""#],
    );
    assert!(estate.written.is_empty());
}

#[test]
fn a_policy_can_set_an_annotation_that_it_denies_and_can_annotate_a_gke_ingress() {
    let rule = policy(
        json!({"enforced": {NOTE: "ours"}}),
        json!({"deniedAnnotations": [NOTE]}),
    );
    assert_eq!(
        Estate::on_aws([plain(), rule]).run().verdict("all").0,
        "True"
    );

    let of_gke = with(
        ingress("shop/web", json!({})),
        json!({"spec": {"ingressClassName": "gce"}, "status": {}}),
    );
    let estate = Estate::new(Platform::Gcp, [of_gke, enforcing(json!({NOTE: "ours"}))]).run();
    assert_eq!(annotation(&estate, "Ingress", "web", NOTE).unwrap(), "ours");
}

#[test]
fn the_policy_itself_refuses_what_must_never_be_written() {
    for (key, value, words) in [
        ("lbsteward.io/ledger".to_owned(), "{}", "lbsteward's own"),
        (
            format!("{AWS}additional-resource-tags"),
            "a=b",
            "holds tags",
        ),
        (format!("{ALB}tags"), "a=b", "holds tags"),
        (
            format!("{ALB}group.name"),
            "all",
            "another controller or group",
        ),
        (
            format!("{ALB}scheme"),
            "Internal",
            "internal or internet-facing",
        ),
        (
            format!("{ALB}load-balancer-attributes"),
            "logs",
            "key=value",
        ),
        (
            format!("{ALB}healthcheck-interval-seconds"),
            "10s",
            "a whole number",
        ),
        (format!("{AWS}access-log-enabled"), "yes", "true or false"),
        (
            "service.beta.kubernetes.io/azure-load-balancer-internal".to_owned(),
            "True",
            "does not make",
        ),
        (format!("{AWS}healthcheck-interval"), "1", "from 5 to 300"),
        (format!("{ALB}listen-ports"), r#"[{"TCP": 80}]"#, "HTTPS"),
        ("no key".to_owned(), "", "63 letters"),
        (NOTE.to_owned(), &"x".repeat(20_000), "limit"),
    ] {
        let estate = Estate::on_aws([
            plain(),
            alb("shop/site", json!({})),
            enforcing(json!({&key: value})),
        ])
        .run();
        assert_mentions(
            &estate.policy_status("all").conditions[0].message,
            &["spec.annotations.enforced", words],
        );
        assert!(
            estate
                .written
                .iter()
                .all(|it| !visible(it).contains_key(&key)),
            "{key}"
        );
    }
}
