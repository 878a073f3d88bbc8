//! Checks on generated clusters that the operator's status, `audit`, `explain` and `check` agree
//! whenever they have the same information.

use std::collections::{BTreeMap, BTreeSet};

use proptest::{collection::vec, option, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{
    estate::{
        ALB, Answer, Estate, controller, exposure_policy, ingress, object, service, tag_policy,
    },
    scene::{INTERNAL, TAGS, load_balancer, with},
};
use crate::{
    api::Scope,
    audit::ComplianceResult,
    cloud::{FailureKind, Reading},
    platform::Platform,
    policy::{Finding, Outcome},
    tags::annotation::parse,
};

const TAG_SETS: [&str; 5] = [
    "",
    "owner=a",
    "owner=b,env=dev",
    "env=prod",
    "owner=a,env=prod,team=web",
];

#[derive(Debug, Clone, Copy)]
enum Kind {
    Own,
    Named,
    Service,
    Ingress,
    Grouped,
    Gateway,
}

fn answers() -> impl Strategy<Value = Answer> {
    let failures = [
        FailureKind::Denied,
        FailureKind::Unreachable,
        FailureKind::Throttled,
    ]
    .map(Answer::Failed);
    let others = [
        Answer::Public,
        Answer::PartlyRead,
        Answer::Missing,
        Answer::NotOwned,
        Answer::Unbuilt,
    ];
    prop_oneof![
        3 => Just(Answer::AsAsked),
        3 => (select(&TAG_SETS), select(&TAG_SETS)).prop_map(|(own, part)| Answer::Tagged(own, part)),
        4 => select([&failures[..], &others].concat()),
        1 => option::of(select(&TAG_SETS)).prop_map(Answer::Untaggable),
    ]
}

/// Returns the name of the object that gets the load balancer, and the manifests that declare it.
fn manifests(
    index: usize,
    kind: Kind,
    namespace: &str,
    tags: &str,
    is_internal: bool,
) -> (String, Vec<Value>) {
    let (name, path) = (format!("o{index}"), format!("{namespace}/o{index}"));
    let (scope, scheme) = if is_internal {
        ("Internal", "internal")
    } else {
        ("External", "internet-facing")
    };
    let text = (!tags.is_empty()).then_some(tags);
    let theirs = service(
        &path,
        with(
            json!({}),
            json!({TAGS: text, INTERNAL: is_internal.then_some("true")}),
        ),
    );
    let alb = |more| {
        with(
            with(
                json!({}),
                json!({format!("{ALB}tags"): text, format!("{ALB}scheme"): scheme}),
            ),
            more,
        )
    };
    let manifests = match kind {
        Kind::Own => {
            let spec = with(
                load_balancer(json!({"scope": scope})),
                json!({"tags": parse(tags)}),
            );
            return (format!("{name}-lb"), vec![controller(&path, spec)]);
        }
        Kind::Named => vec![
            theirs,
            controller(
                &path,
                json!({"selector": null, "existingService": {"name": name}}),
            ),
        ],
        Kind::Service => vec![theirs],
        Kind::Ingress => vec![ingress(&path, alb(json!({})))],
        Kind::Grouped => vec![ingress(
            &path,
            alb(json!({format!("{ALB}group.name"): "g"})),
        )],
        Kind::Gateway => vec![object(
            "Gateway",
            &path,
            json!({"spec": {"gatewayClassName": "alb"}}),
        )],
    };
    (name, manifests)
}

fn tag_policies() -> impl Strategy<Value = Value> {
    let part = |choices: &[Value]| select([&[json!({})], choices].concat());
    let parts = vec![
        part(&[
            json!({"services": "All"}),
            json!({"services": "All"}),
            json!({"services": "ManagedOnly"}),
        ]),
        part(&[
            json!({"kinds": ["Service", "Ingress", "Gateway"]}),
            json!({"kinds": ["Ingress"]}),
        ]),
        part(&[
            json!({"required": [{"key": "owner"}]}),
            json!({"required": [{"key": "env", "values": ["prod"], "optional": true}, {"key": "team"}]}),
        ]),
        part(&[
            json!({"enforced": {"env": "prod"}}),
            json!({"defaults": {"owner": "b"}}),
            json!({"fromNamespaceLabels": {"team": "team"}}),
        ]),
        part(&[
            json!({"deniedAnnotations": ["*tags"]}),
            json!({"namespaceSelector": {"matchLabels": {"team": "web"}}}),
        ]),
    ];
    parts.prop_map(|parts| parts.into_iter().fold(json!({}), with))
}

fn estates() -> impl Strategy<Value = Estate> {
    let kinds = [
        Kind::Own,
        Kind::Named,
        Kind::Service,
        Kind::Ingress,
        Kind::Grouped,
        Kind::Gateway,
    ];
    let objects = (
        select(kinds.to_vec()),
        select(&["shop", "blog"]),
        select(&TAG_SETS),
        any::<bool>(),
        answers(),
    );
    let exposure = option::of(select(vec![
        json!({}),
        json!({"exceptions": [{"namespace": "blog"}]}),
    ]));
    (vec(objects, 1..4), vec(tag_policies(), 0..3), exposure).prop_map(
        |(objects, tags, exposure)| {
            let policies = tags
                .into_iter()
                .enumerate()
                .map(|(n, spec)| tag_policy(&format!("p{n}"), spec));
            let mut estate =
                Estate::new(Platform::Aws, policies.chain(exposure.map(exposure_policy)));
            for (index, (kind, namespace, tags, is_internal, answer)) in
                objects.into_iter().enumerate()
            {
                let (name, manifests) = manifests(index, kind, namespace, tags, is_internal);
                manifests.into_iter().for_each(|it| estate.apply(it));
                estate.answers.insert(name, answer);
            }
            estate
        },
    )
}

/// Returns, for each policy, its worst outcome and the keys that violate it.
fn verdicts(findings: &[Finding]) -> BTreeMap<String, (Outcome, BTreeSet<Option<String>>)> {
    let mut verdicts = BTreeMap::new();
    for finding in findings {
        if let Some(policy) = &finding.policy {
            let verdict = verdicts
                .entry(policy.name.clone())
                .or_insert((finding.outcome, BTreeSet::new()));
            verdict.0 = finding.outcome.max(verdict.0);
            verdict
                .1
                .extend(finding.fails().then(|| finding.key.clone()));
        }
    }
    verdicts
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 300, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn status_audit_explain_and_check_agree(estate in estates()) {
        let estate = estate.run();
        let (view, readings, rows, checked) = (estate.snapshot(), estate.readings(), estate.audit(), estate.check());
        let is_as_asked = estate.answers.values().all(|it| *it == Answer::AsAsked);
        prop_assert_eq!(rows.len(), estate.answers.len());

        for frontend in estate.frontends() {
            let row = rows.iter().find(|it| it.name == frontend.name()).unwrap();
            let operator = estate.compliance(&frontend);
            prop_assert_eq!(verdicts(&operator.findings), verdicts(&row.findings), "{:#?}\n{:#?}", operator, row);
            prop_assert_eq!(&BTreeSet::from_iter(operator.matched.iter().map(|it| it.name.clone())), &row.policies);

            let explained = view.explain(&frontend, &readings);
            prop_assert_eq!(json!(explained.row), json!(row));

            // `check` cannot know what a manifest leaves to the controller or to the other
            // Ingresses of its group, so those cases are skipped.
            if is_as_asked && frontend.direct().is_none_or(|it| !it.stack.is_group && it.declared_scope.is_some()) {
                let entry = checked.iter().find(|it| it.object.name == frontend.name().trim_end_matches("-lb")).unwrap();
                prop_assert_eq!(verdicts(&entry.findings), verdicts(&row.findings), "{:#?}\n{:#?}", entry, row);
            }

            // They could all agree on a wrong result, so each compliant result is also compared
            // with the cloud.
            for policy in row.policies.iter().filter(|it| !verdicts(&row.findings).contains_key(*it)) {
                let Some(Reading::Found(found)) = estate.reading(&frontend) else {
                    let is_unborn = frontend.address().is_none() && (policy == "private" || frontend.name().ends_with("-lb"));
                    prop_assert!(is_unborn, "{} is met although the cloud was not read: {:#?}", policy, row);
                    continue;
                };
                match view.cluster.policies.tags.iter().find(|it| it.name() == policy) {
                    None => prop_assert_eq!(found.summary.scope, Scope::Internal),
                    Some(_) => {
                        let spec = estate.manifest(policy)["spec"].clone();
                        let required = spec["required"].as_array().into_iter().flatten().filter(|it| it["optional"] != true);
                        for key in required.map(|it| it["key"].as_str().unwrap()) {
                            prop_assert!(found.resources.first().is_none_or(|it| it.tags.contains_key(key)), "{:#?}", row);
                        }
                        prop_assert!(found.unread.is_empty());
                    }
                }
            }
        }
        for policy in view.cluster.policies.headers().map(|it| &it.id) {
            let findings = rows.iter().flat_map(|it| &it.findings).filter(|it| it.policy.as_ref() == Some(policy));
            let expected = match ComplianceResult::of(findings) {
                ComplianceResult::Compliant => "True",
                ComplianceResult::Unknown => "Unknown",
                ComplianceResult::Violation => "False",
            };
            prop_assert_eq!(estate.verdict(&policy.name).0, expected);
        }
    }
}
