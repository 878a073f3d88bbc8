//! Tests the results that policies, `audit` and `check` report for particular clusters.

use serde_json::{Value, json};

use super::{
    estate::{
        ALB, Answer, Estate, controller, exposure_policy, ingress, object, service, tag_policy,
    },
    scene::{INTERNAL, TAGS, assert_mentions, load_balancer, with},
    simulation::{AWS, LBC},
};
use crate::{
    audit::{ComplianceResult, Row},
    cloud::FailureKind,
    platform::{Platform, gcp},
    policy::Finding,
};

const DENIED: Answer = Answer::Failed(FailureKind::Denied);

fn alb(name: &str, annotations: &[(&str, &str)]) -> Value {
    let annotations = annotations
        .iter()
        .map(|(key, value)| (format!("{ALB}{key}"), json!(value)));
    ingress(name, annotations.collect())
}

fn writing(spec: Value) -> Value {
    tag_policy(
        "p",
        with(
            json!({"services": "All", "kinds": ["Service", "Ingress", "Gateway"]}),
            spec,
        ),
    )
}

fn sentences(row: &Row) -> String {
    Vec::from_iter(row.findings.iter().map(Finding::sentence)).join("\n")
}

fn results(estate: &Estate) -> Vec<ComplianceResult> {
    estate.audit().iter().map(|it| it.result).collect()
}

/// Returns three sets of manifests for the Service `web-lb`. In the first, an IngressController
/// owns it. In the second, one names it as its `existingService`. The third has no
/// IngressController.
fn of_each_owner() -> [Vec<Value>; 3] {
    let theirs = service("shop/web-lb", json!({}));
    let guest = controller(
        "shop/guest",
        json!({"selector": null, "existingService": {"name": "web-lb"}}),
    );
    [
        vec![controller("shop/web", json!({}))],
        vec![theirs.clone(), guest],
        vec![theirs],
    ]
}

#[test]
fn a_policy_and_an_audit_read_the_clouds_answer_alike_whoever_owns_the_service() {
    use ComplianceResult::{Compliant, Unknown, Violation};
    let (enforced, default) = (
        json!({"enforced": {"owner": "a"}}),
        json!({"defaults": {"owner": "a"}}),
    );
    let denying = json!({"deniedAnnotations": ["example.com/*"]});
    for (policy, answer, status, reason, audited) in [
        (&enforced, Answer::AsAsked, "True", "", Compliant),
        (
            &enforced,
            Answer::Tagged("owner=b", "owner=a"),
            "False",
            "ValueNotAllowed",
            Violation,
        ),
        (
            &enforced,
            Answer::Tagged("owner=a", ""),
            "False",
            "MissingRequiredTag",
            Violation,
        ),
        (&enforced, Answer::Untaggable(None), "True", "", Compliant),
        (
            &enforced,
            Answer::Untaggable(Some("OWNER=a")),
            "True",
            "",
            Compliant,
        ),
        (
            &enforced,
            Answer::Untaggable(Some("owner=b")),
            "False",
            "ValueNotAllowed",
            Violation,
        ),
        (
            &enforced,
            Answer::Untaggable(Some("")),
            "False",
            "MissingRequiredTag",
            Violation,
        ),
        (
            &default,
            Answer::Untaggable(Some("")),
            "False",
            "Drifted",
            Violation,
        ),
        (
            &enforced,
            Answer::PartlyRead,
            "Unknown",
            "AccessDenied",
            Unknown,
        ),
        (
            &denying,
            Answer::Failed(FailureKind::Unreachable),
            "Unknown",
            "CloudUnreachable",
            Unknown,
        ),
        (&denying, DENIED, "Unknown", "AccessDenied", Unknown),
        (&denying, Answer::Missing, "Unknown", "Pending", Violation),
    ] {
        for (owner, mut manifests) in of_each_owner().into_iter().enumerate() {
            manifests.push(writing(policy.clone()));
            let estate = Estate::new(Platform::Azure.with_cloud_api(true), manifests)
                .answering("web-lb", answer)
                .run();
            let (condition, violations) = estate.verdict("p");
            assert_eq!(
                (&*condition, results(&estate)),
                (status, vec![audited]),
                "{owner} {policy} {answer:?}"
            );
            assert_mentions(&violations, &[reason]);
        }
    }
}

#[test]
fn declared_tags_count_only_where_the_cloud_is_not_read_or_an_owned_service_is_not_built_yet() {
    for (platform, expected) in [
        (Platform::Azure, ["True"; 3]),
        (Platform::Aws, ["True", "Unknown", "Unknown"]),
    ] {
        let verdicts = of_each_owner().map(|mut manifests| {
            manifests.push(writing(json!({"enforced": {"owner": "a"}})));
            let estate = Estate::new(platform, manifests)
                .answering("web-lb", Answer::Unbuilt)
                .run();
            assert_eq!(results(&estate), [ComplianceResult::Unknown]);
            estate.verdict("p").0
        });
        assert_eq!(verdicts, expected, "{platform}");
    }
}

#[test]
fn a_public_load_balancer_annotated_internal_is_unknown_while_the_cloud_cannot_be_read() {
    let manifests = [
        exposure_policy(json!({})),
        service("shop/web", json!({INTERNAL: "true"})),
    ];
    let mut estate = Estate::on_aws(manifests)
        .answering("web", Answer::Public)
        .run();
    assert_eq!(estate.verdict("private").0, "False");
    for answer in [
        DENIED,
        Answer::Failed(FailureKind::Unreachable),
        Answer::NotOwned,
    ] {
        estate.restart();
        estate.answers.insert("web".into(), answer);
        for _ in 0..3 {
            estate.reconcile_all();
            assert_eq!(estate.verdict("private").0, "Unknown", "{answer:?}");
        }
    }
}

#[test]
fn a_certain_violation_outranks_what_could_not_be_read() {
    let manifests = [exposure_policy(json!({})), service("shop/web", json!({}))];
    for answer in [Answer::PartlyRead, DENIED] {
        let estate = Estate::on_aws(manifests.clone())
            .answering("web", answer)
            .run();
        assert_eq!(
            (&*estate.verdict("private").0, results(&estate)),
            ("False", vec![ComplianceResult::Violation])
        );
    }
}

#[test]
fn a_policy_checks_what_it_does_not_write_to_unless_it_says_otherwise() {
    for (scope, faulted) in [
        (json!({}), vec!["a", "b", "c"]),
        (json!({"services": "ManagedOnly"}), vec!["c"]),
        (json!({"kinds": ["Service"]}), vec!["a", "b"]),
        (
            json!({"kinds": ["Service"], "services": "ManagedOnly"}),
            vec![],
        ),
    ] {
        let policy = tag_policy(
            "p",
            with(
                json!({"required": [{"key": "owner"}], "enforced": {"env": "prod"}}),
                scope,
            ),
        );
        let estate = Estate::on_aws([
            policy,
            service("shop/a", json!({})),
            service("shop/b", json!({})),
            alb("shop/c", &[]),
        ])
        .run();

        let listed: Vec<_> = estate
            .policy_status("p")
            .violations
            .into_iter()
            .map(|it| it.name)
            .collect();
        let mut rows = estate.audit();
        assert!(
            rows.iter().all(|it| it.tags == Some(Default::default())),
            "the policy must not write any tag"
        );
        rows.retain(|it| {
            it.result == ComplianceResult::Violation && it.missing == ["owner".to_owned()].into()
        });
        assert_eq!(listed, faulted);
        assert_eq!(Vec::from_iter(rows.iter().map(|it| &it.name)), faulted);
    }
}

#[test]
fn the_remedy_for_a_public_load_balancer_says_what_following_it_does() {
    let lbc = with(
        service(
            "shop/web",
            json!({format!("{AWS}scheme"): "internet-facing"}),
        ),
        json!({"spec": {"loadBalancerClass": LBC}}),
    );
    let second = "to avoid an outage, create a second";
    for (manifest, answer, words) in [
        (
            lbc.clone(),
            Answer::AsAsked,
            ["deletes the load balancer", second],
        ),
        (
            alb("shop/web", &[("scheme", "internet-facing")]),
            Answer::AsAsked,
            ["deletes the load balancer", second],
        ),
        (
            service("shop/web", json!({})),
            Answer::AsAsked,
            ["has no effect on a live load balancer", second],
        ),
        (lbc, Answer::Unbuilt, ["annotate it", "internal"]),
        (
            controller("shop/web", json!({})),
            Answer::AsAsked,
            ["loadBalancer.scope: Internal", "exception"],
        ),
    ] {
        let estate = Estate::on_aws([exposure_policy(json!({})), manifest])
            .answering("web", answer)
            .run();
        assert_mentions(&estate.verdict("private").1, &words);
    }
}

#[test]
fn ingresses_of_a_group_that_name_different_schemes_are_told_of_the_conflict() {
    let member = |name, scheme| alb(name, &[("group.name", "g"), ("scheme", scheme)]);
    let estate = Estate::on_aws([
        exposure_policy(json!({})),
        member("shop/a", "internal"),
        member("blog/b", "internet-facing"),
    ]);
    let checked = estate.check();
    let message = &checked
        .iter()
        .find(|it| it.object.name == "a")
        .unwrap()
        .violations[0]
        .message;
    assert_mentions(message, &["disagree on the scheme", "blog/b"]);
    assert!(!message.contains("annotate it"), "{message}");
}

#[test]
fn a_tag_from_a_namespace_is_blamed_on_the_namespace_only_if_that_lacks_the_label() {
    let policy =
        writing(json!({"fromNamespaceLabels": {"team": "team"}, "required": [{"key": "team"}]}));
    let gateway = object(
        "Gateway",
        "shop/edge",
        json!({"spec": {"gatewayClassName": "alb"}}),
    );
    let (_, violations) = Estate::on_aws([policy.clone(), gateway]).run().verdict("p");
    assert!(
        violations.contains("LoadBalancerConfiguration") && !violations.contains("lacks"),
        "{violations}"
    );

    let (_, violations) = Estate::on_aws([policy, service("blog/web", json!({}))])
        .run()
        .verdict("p");
    assert_mentions(&violations, &["namespace blog lacks"]);
}

#[test]
fn in_audit_mode_violations_are_listed_before_what_would_change() {
    let policy = writing(
        json!({"mode": "Audit", "enforced": {"env": "prod"}, "required": [{"key": "owner"}]}),
    );
    let owned = (0..25).map(|n| service(&format!("blog/s{n}"), json!({TAGS: "owner=a"})));
    let estate = Estate::on_aws(owned.chain([policy, service("shop/z", json!({}))])).run();
    let listed = estate.policy_status("p").violations;
    assert_eq!(
        (&*listed[0].name, &*listed[0].reason, &*listed[19].reason),
        ("z", "MissingRequiredTag", "WouldChange")
    );
}

#[test]
fn an_exception_applies_to_an_ingress_controller_whose_service_has_a_hashed_name() {
    for name in ["shop.example.com", "3scale"] {
        let policy = exposure_policy(
            json!({"onViolation": "Block", "exceptions": [{"namespace": "shop", "name": name}]}),
        );
        let estate = Estate::on_aws([policy, controller(&format!("shop/{name}"), json!({}))]).run();
        assert_eq!(
            (&*estate.verdict("private").0, results(&estate)),
            ("True", vec![ComplianceResult::Compliant])
        );
    }
}

#[test]
fn an_annotation_that_the_controller_cannot_parse_is_a_violation_that_names_it() {
    let lbc = |key: &str, value| {
        with(
            service("shop/web", json!({format!("{AWS}{key}"): value})),
            json!({"spec": {"loadBalancerClass": LBC}}),
        )
    };
    for (manifest, key) in [
        (
            alb("shop/web", &[("tags", "owner=a,oops")]),
            "kubernetes.io/tags",
        ),
        (
            alb("shop/web", &[("scheme", "Internal")]),
            "kubernetes.io/scheme",
        ),
        (alb("shop/web", &[("listen-ports", "443")]), "listen-ports"),
        (lbc("nlb-target-type", "pod"), "nlb-target-type"),
    ] {
        let estate =
            Estate::on_aws([writing(json!({})), manifest]).answering("web", Answer::Unbuilt);
        assert_eq!(estate.check()[0].result, ComplianceResult::Violation);
        let estate = estate.run();
        assert_mentions(&estate.verdict("p").1, &["InvalidSpec", key]);
        assert_eq!(results(&estate), [ComplianceResult::Violation]);
    }
}

#[test]
fn a_part_that_keeps_its_own_value_beside_a_default_is_no_drift() {
    let mut estate = Estate::on_aws([service("shop/web", json!({}))])
        .answering("web", Answer::Tagged("", "env=prod"))
        .run();
    estate.apply(writing(json!({"defaults": {"env": "dev"}})));
    let estate = estate.run();
    let estate = estate
        .answering("web", Answer::Tagged("env=dev", "env=prod"))
        .run();
    assert_eq!(
        (&*estate.verdict("p").0, results(&estate)),
        ("True", vec![ComplianceResult::Compliant])
    );
}

#[test]
fn where_an_annotation_replaces_all_labels_only_its_own_entries_count() {
    use ComplianceResult::{Compliant, Violation};
    let enforced = json!({"enforced": {"company": "acme"}});
    let required = json!({"defaults": {"company": "acme"}, "required": [{"key": "company"}]});
    for (labels, expected) in [
        (json!({}), Compliant),
        (json!({gcp::LABELS: "team=till"}), Violation),
        (json!({gcp::LABELS: ""}), Violation),
        (json!({gcp::LABELS: "team=till,company=acme"}), Compliant),
    ] {
        let own = controller("shop/web", json!({"service": {"annotations": labels}}));
        for manifest in [own, service("shop/web", labels.clone())] {
            for policy in [&enforced, &required] {
                let platform = Platform::Gcp.with_cloud_api(true);
                let estate = Estate::new(platform, [writing(policy.clone()), manifest.clone()]);
                let checked = &estate.check()[0];
                assert_eq!(checked.result, expected, "{policy} {manifest}");
                for violation in &checked.violations {
                    assert_mentions(&violation.message, &["company", gcp::LABELS]);
                }
            }
        }
    }
}

#[test]
fn a_tag_that_cannot_reach_the_load_balancer_is_never_compliant() {
    use ComplianceResult::{Compliant, Unknown, Violation};
    for (policy, status, checked) in [
        (json!({"enforced": {"owner": "a"}}), "Unknown", Unknown),
        (json!({"defaults": {"owner": "a"}}), "Unknown", Unknown),
        (json!({"required": [{"key": "owner"}]}), "False", Violation),
        (
            json!({"deniedAnnotations": ["example.com/*"]}),
            "True",
            Compliant,
        ),
    ] {
        for platform in [Platform::Gcp, Platform::OpenStack, Platform::VSphere] {
            for manifests in of_each_owner() {
                let all = manifests.into_iter().chain([writing(policy.clone())]);
                let estate = Estate::new(platform, all);
                let worst = estate.check().iter().map(|it| it.result).max();
                let found = (worst, estate.run().verdict("p").0);
                assert_eq!(
                    found,
                    (Some(checked), status.to_owned()),
                    "{platform} {policy}"
                );
            }
        }
    }
}

#[test]
fn a_tag_that_cannot_reach_the_load_balancer_does_not_affect_ready() {
    let policy = writing(json!({"enforced": {"owner": "a"}}));
    let estate = Estate::new(
        Platform::VSphere,
        [policy, controller("shop/web", json!({}))],
    )
    .run();
    let of = |kind: &str| {
        let conditions = estate.controller_status().conditions.into_iter();
        let found = conditions.filter(|it| it.type_ == kind);
        Vec::from_iter(found.map(|it| format!("{}/{}", it.status, it.reason)))
    };
    assert_eq!(of("PolicyCompliant"), ["Unknown/NotVerifiable"]);
    assert_eq!(of("Ready"), ["True/Ready"]);
}

#[test]
fn check_refuses_the_specs_that_the_operator_would() {
    let guest = controller(
        "shop/a",
        json!({"selector": null, "existingService": {"name": "web"}, "ports": [{"port": 80}]}),
    );
    let pinned = |name, version: &str| {
        let manifest = controller(name, json!({"ports": [{"port": 80, "nodePort": 30080}]}));
        with(manifest, json!({"metadata": {"resourceVersion": version}}))
    };
    for (manifests, expected) in [
        (vec![guest], vec!["InvalidSpec"]),
        (
            vec![pinned("shop/a", "1"), pinned("shop/b", "2")],
            vec!["", "Conflict"],
        ),
    ] {
        let checked = Estate::on_aws(manifests).check();
        let reasons = checked.iter().map(|it| {
            it.violations
                .iter()
                .map(|it| it.reason.to_string())
                .collect::<String>()
        });
        assert_eq!(Vec::from_iter(reasons), expected);
    }
}

#[test]
fn a_gateways_service_in_another_namespace_is_checked_in_the_gateways_too() {
    let labels = json!({
        "gateway.envoyproxy.io/owning-gateway-name": "web",
        "gateway.envoyproxy.io/owning-gateway-namespace": "shop",
    });
    let served = [
        object(
            "Gateway",
            "shop/web",
            json!({"spec": {"gatewayClassName": "eg"}, "status": {"addresses": [{"value": "k8s-envoy.elb.amazonaws.com"}]}}),
        ),
        with(
            service("blog/envoy", json!({})),
            json!({"metadata": {"labels": labels}}),
        ),
    ];
    for (spec, expected) in [
        (
            json!({"namespaceSelector": {"matchLabels": {"team": "web"}}}),
            "False",
        ),
        (
            json!({"exceptions": [{"namespace": "shop", "name": "web"}]}),
            "True",
        ),
    ] {
        let estate =
            Estate::on_aws(served.clone().into_iter().chain([exposure_policy(spec)])).run();
        assert_eq!(
            (
                &*estate.verdict("private").0,
                estate.policy_status("private").matched
            ),
            (expected, 1)
        );
        assert_eq!(estate.audit()[0].kind, "Gateway");
    }
}

#[test]
fn a_policy_denies_the_tags_annotation_only_where_a_user_wrote_in_it() {
    for (annotations, expected) in [(json!({}), "True"), (json!({TAGS: "own=1"}), "False")] {
        let policy = writing(
            json!({"enforced": {"a": "b"}, "deniedAnnotations": ["*additional-resource-tags"]}),
        );
        assert_eq!(
            Estate::on_aws([policy, service("shop/web", annotations)])
                .run()
                .verdict("p")
                .0,
            expected
        );
    }
}

#[test]
fn check_reports_unknown_without_the_namespace_that_a_policy_reads() {
    let policy =
        writing(json!({"fromNamespaceLabels": {"team": "team"}, "required": [{"key": "team"}]}));
    let estate = Estate::on_aws([policy, service("shop/web", json!({}))]);
    assert_eq!(estate.check()[0].result, ComplianceResult::Compliant);
    assert_eq!(
        estate.check_without(|it| it["kind"] == "Namespace")[0].result,
        ComplianceResult::Unknown
    );
}

#[test]
fn a_required_key_that_is_dropped_from_the_spec_is_missing_for_status_and_audit_alike() {
    let policy = tag_policy("p", json!({"required": [{"key": "owner"}]}));
    let mut estate = Estate::on_aws([
        policy,
        controller("shop/web", json!({"tags": {"owner": "a"}})),
    ])
    .run();
    estate.apply(json!({"kind": "IngressController", "metadata": {"namespace": "shop", "name": "web"}, "spec": {"tags": null}}));
    let estate = estate.run();
    let row = &estate.audit()[0];
    assert_eq!(row.tags.as_ref().unwrap()["owner"], "a");
    assert_eq!(
        (&*estate.verdict("p").0, &row.missing),
        ("False", &["owner".to_owned()].into())
    );
}

#[test]
fn class_parameters_are_reported_if_they_override_an_enforced_tag_but_not_a_default() {
    let parameters =
        json!({"apiGroup": "elbv2.k8s.aws", "kind": "IngressClassParams", "name": "fixed"});
    let class = [
        object(
            "IngressClass",
            "alb",
            json!({"spec": {"controller": "ingress.k8s.aws/alb", "parameters": parameters}}),
        ),
        object(
            "IngressClassParams",
            "fixed",
            json!({"spec": {"tags": [{"key": "env", "value": "prod"}]}}),
        ),
        alb("shop/web", &[]),
    ];
    let under = |field: &str| {
        Estate::on_aws(
            class
                .clone()
                .into_iter()
                .chain([writing(json!({field: {"env": "dev"}}))]),
        )
        .run()
    };

    let estate = under("defaults");
    assert_eq!(
        (&*estate.verdict("p").0, results(&estate)),
        ("True", vec![ComplianceResult::Compliant])
    );

    let said = sentences(&under("enforced").audit()[0]);
    assert!(
        said.contains("IngressClassParams") && !said.contains("corrects"),
        "{said}"
    );
}

#[test]
fn a_tag_that_a_group_withholds_names_the_conflict_and_promises_no_repair() {
    let policy = writing(
        json!({"enforced": {"env": "prod"}, "namespaceSelector": {"matchLabels": {"team": "web"}}}),
    );
    let members = [
        alb("shop/a", &[("group.name", "g")]),
        alb("blog/b", &[("group.name", "g"), ("tags", "env=dev")]),
    ];
    let rows = Estate::on_aws(members.into_iter().chain([policy]))
        .run()
        .audit();
    let said = sentences(rows.iter().find(|it| it.name == "a").unwrap());
    assert!(
        said.contains("Ingress blog/b gives it \"dev\"") && !said.contains("corrects"),
        "{said}"
    );
}

#[test]
fn in_a_group_a_retained_tag_takes_the_value_that_a_policy_enforces_on_another_member() {
    let enforcing = |name: &str, value: &str, namespace: &str| {
        let only = json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
        tag_policy(
            name,
            json!({"kinds": ["Ingress"], "enforced": {"env": value}, "namespaceSelector": only}),
        )
    };
    let members = [
        alb("shop/a", &[("group.name", "g")]),
        alb("blog/b", &[("group.name", "g")]),
    ];
    let mut estate =
        Estate::on_aws(members.into_iter().chain([enforcing("old", "dev", "shop")])).run();
    estate.apply(enforcing("old", "dev", "nowhere"));
    estate.apply(enforcing("new", "prod", "blog"));
    let estate = estate.run();
    assert_eq!(estate.verdict("new"), ("True".to_owned(), String::new()));
    assert!(
        estate
            .frontends()
            .iter()
            .all(|it| it.annotations()[&format!("{ALB}tags")] == "env=prod")
    );
}

#[test]
fn a_public_load_balancer_that_is_declared_internal_is_a_violation_while_it_waits() {
    let mut estate = Estate::on_aws([controller("shop/web", json!({}))]).run();
    estate.apply(controller(
        "shop/web",
        load_balancer(json!({"scope": "Internal"})),
    ));
    assert_eq!(results(&estate.run()), [ComplianceResult::Violation]);
}

#[test]
fn after_a_restart_the_status_is_kept_and_nothing_is_counted_until_the_cloud_is_read() {
    let manifests = [
        writing(json!({"enforced": {"owner": "a"}})),
        controller("shop/web", json!({})),
    ];
    let mut estate = Estate::new(Platform::Azure.with_cloud_api(true), manifests)
        .answering("web-lb", Answer::Untaggable(Some("owner=b")))
        .run();
    let before = estate.controller_status();

    estate.restart();
    estate.answers.insert("web-lb".into(), Answer::Unbuilt);
    estate.reconcile_all();

    assert_eq!(
        (
            estate.controller_status(),
            estate.policy_status("p").matched
        ),
        (before, 0)
    );
}

#[test]
fn in_audit_mode_a_policy_is_unknown_wherever_an_enforcing_one_would_be() {
    for answer in [DENIED, Answer::Unbuilt] {
        let manifests = [
            tag_policy(
                "p",
                json!({"mode": "Audit", "required": [{"key": "owner"}]}),
            ),
            service("shop/web", json!({TAGS: "owner=a"})),
        ];
        let estate = Estate::on_aws(manifests).run();
        assert_eq!(estate.verdict("p").0, "True");
        let estate = Estate::on_aws([estate.manifest("p").clone(), estate.manifest("web").clone()]);
        assert_eq!(
            estate.answering("web", answer).run().verdict("p").0,
            "Unknown"
        );
    }
}

#[test]
fn check_counts_only_the_tags_that_would_arrive() {
    let requiring = tag_policy("p", json!({"required": [{"key": "owner"}]}));
    let auditing = tag_policy(
        "trial",
        json!({"mode": "Audit", "defaults": {"owner": "a"}}),
    );
    let member = |name, tags| alb(name, &[("group.name", "g"), ("tags", tags)]);
    for (manifests, expected) in [
        (
            vec![auditing, controller("shop/web", json!({}))],
            ComplianceResult::Violation,
        ),
        (
            vec![service("shop/web", json!({TAGS: "owner==a"}))],
            ComplianceResult::Violation,
        ),
        (
            vec![member("shop/a", "owner=a"), member("shop/b", "env=dev")],
            ComplianceResult::Compliant,
        ),
        (
            vec![member("shop/a", "owner=a"), member("shop/b", "owner=b")],
            ComplianceResult::Violation,
        ),
    ] {
        let checked = Estate::on_aws(manifests.into_iter().chain([requiring.clone()])).check();
        assert_eq!(
            checked.iter().map(|it| it.result).max(),
            Some(expected),
            "{checked:?}"
        );
    }
}

#[test]
fn a_tag_whose_label_is_gone_is_reported_only_by_the_policy_that_copies_it() {
    let copying =
        writing(json!({"fromNamespaceLabels": {"team": "team"}, "required": [{"key": "team"}]}));
    let checking = tag_policy("checking", json!({"required": [{"key": "team"}]}));
    let mut estate =
        Estate::on_aws([copying.clone(), checking, service("shop/web", json!({}))]).run();

    estate.apply(json!({"kind": "Namespace", "metadata": {"name": "shop", "labels": null}}));
    for uid in ["TagPolicy-p", "created-again"] {
        estate.apply(with(copying.clone(), json!({"metadata": {"uid": uid}})));
        estate = estate.run();
        assert_eq!(
            [estate.verdict("p").0, estate.verdict("checking").0],
            ["False", "True"]
        );
    }
}
