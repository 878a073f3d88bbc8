//! Tests writing a policy's tags to the LoadBalancerConfiguration of a Gateway.

use serde_json::{Value, json};

use super::{
    estate::{Answer, Estate, object, tag_policy},
    scene::{assert_mentions, with},
};
use crate::{
    api::DROP_RETAINED,
    audit::{AppliedObjects, ComplianceResult},
    cloud::FailureKind,
    ledger::LEDGER,
    plan::{ClusterView, ObservedState, OwnerReverts, Plan, RETRY, Write, plan_stack},
};

const KIND: &str = "LoadBalancerConfiguration";

fn configuration(name: &str, spec: Value) -> Value {
    object(KIND, &format!("shop/{name}"), json!({"spec": spec}))
}

fn gateway(name: &str, configuration: &str) -> Value {
    let reference = json!({"group": "gateway.k8s.aws", "kind": KIND, "name": configuration});
    let spec = json!({"gatewayClassName": "alb", "infrastructure": {"parametersRef": reference}});
    object("Gateway", &format!("shop/{name}"), json!({"spec": spec}))
}

fn class(configuration: &str) -> Value {
    let reference = json!({"kind": KIND, "namespace": "shop", "name": configuration});
    let spec = json!({"controllerName": "gateway.k8s.aws/alb", "parametersRef": reference});
    object("GatewayClass", "alb", json!({"spec": spec}))
}

fn policy(spec: Value) -> Value {
    tag_policy("p", with(json!({"kinds": ["Gateway"]}), spec))
}

fn enforcing() -> Value {
    policy(json!({"enforced": {"env": "prod"}}))
}

/// Returns a cluster with the live Gateway `edge`, whose configuration `own` has these tags.
fn serving(tags: Value) -> Estate {
    let own = configuration("own", json!({"tags": tags}));
    Estate::on_aws([own, gateway("edge", "own")]).run()
}

fn after(mut estate: Estate, manifests: impl IntoIterator<Item = Value>) -> Estate {
    manifests.into_iter().for_each(|it| estate.apply(it));
    estate.run()
}

fn annotated(kind: &str, name: &str, annotations: Value) -> Value {
    let rest = json!({"metadata": {"annotations": annotations}});
    object(kind, &format!("shop/{name}"), rest)
}

/// Returns the manifest as a patch that removes the field at this path.
fn without(mut manifest: Value, path: &[&str]) -> Value {
    *path.iter().fold(&mut manifest, |it, field| &mut it[field]) = Value::Null;
    manifest
}

fn tags<'a>(estate: &'a Estate, name: &str) -> &'a Value {
    &estate.stored(KIND, name)["spec"]["tags"]
}

/// Returns a cluster in which `edge` has the retained tag `env=prod`.
fn retaining() -> Estate {
    let mut estate = after(serving(json!({"app": "cart"})), [enforcing()]);
    estate.delete("TagPolicy", "p");
    estate.run()
}

/// Plans the first Gateway, as an operator would that has seen these reverts by the owner.
fn plan_with(estate: &Estate, reverts: &OwnerReverts) -> Plan {
    let view = estate.snapshot();
    let stack = view.catalog.stacks().next().unwrap();
    let mut plans = plan_stack(&view.cluster, stack, |it| {
        Some(ObservedState {
            reverts: reverts.clone(),
            ..view.observe_frontend(it.clone())
        })
    });
    plans.remove(0).1
}

fn ledger(estate: &Estate) -> Option<String> {
    let text = &estate.stored(KIND, "own")["metadata"]["annotations"][LEDGER];
    text.as_str().map(str::to_owned)
}

#[test]
fn tags_are_merged_with_the_owners_entries_and_overwritten_values_are_restored() {
    let owners = json!({"env": "qa", "tier": "gold", "a=b": " x, y=z ", "empty": ""});
    let estate = serving(owners.clone());
    let (untouched, edge) = (
        estate.stored(KIND, "own").clone(),
        estate.stored("Gateway", "edge").clone(),
    );

    let spec = json!({"enforced": {"env": "prod", "k=1": "v=2"}, "defaults": {"tier": "iron", "team": "web"}});
    let estate = after(estate, [policy(spec)]);

    let ours = json!({"env": "prod", "k=1": "v=2", "team": "web"});
    assert_eq!(*tags(&estate, "own"), with(owners, ours));
    assert!(ledger(&estate).is_some());
    assert_eq!(*estate.stored("Gateway", "edge"), edge);
    assert_eq!(estate.verdict("p"), ("True".into(), String::new()));
    assert_eq!(estate.audit()[0].result, ComplianceResult::Compliant);

    let emptied = without(policy(json!({})), &["spec", "enforced"]);
    let estate = after(estate, [without(emptied, &["spec", "defaults"])]);
    assert_eq!(estate.stored(KIND, "own")["spec"], untouched["spec"]);
}

#[test]
fn nothing_is_written_before_a_cloud_read_and_a_default_keeps_the_value_in_the_cloud() {
    let spec = json!({"enforced": {"env": "prod"}, "defaults": {"team": "web"}});
    let unread = serving(Value::Null).answering("edge", Answer::Failed(FailureKind::Unreachable));

    let estate = after(unread, [policy(spec)]);
    assert_eq!(*tags(&estate, "own"), Value::Null);
    assert_eq!(estate.verdict("p").0, "Unknown");

    let by_hand = Answer::Tagged("team=ops", "team=ops");
    let estate = estate.answering("edge", by_hand).run();
    assert_eq!(*tags(&estate, "own"), json!({"env": "prod"}));
    assert_eq!(estate.verdict("p").0, "False");
}

#[test]
fn a_policy_that_audits_or_lacks_the_kind_writes_nothing() {
    for (spec, words) in [
        (json!({"mode": "Audit"}), "would add tag \"env\""),
        (
            json!({"kinds": null, "required": [{"key": "env"}]}),
            "spec.tags of LoadBalancerConfiguration shop/own",
        ),
    ] {
        let manifest = with(enforcing(), json!({"spec": spec}));
        let estate = after(serving(Value::Null), [manifest]);
        assert_eq!(
            (tags(&estate, "own"), ledger(&estate)),
            (&Value::Null, None)
        );
        assert_mentions(&estate.verdict("p").1, &[words]);
    }
}

#[test]
fn check_and_diff_count_the_tags_that_the_operator_would_write() {
    let mut estate = serving(json!({"env": "qa"}));
    let (before, readings) = (estate.snapshot(), estate.readings());
    estate.apply(enforcing());

    let applied = AppliedObjects {
        policies: (estate.snapshot().cluster.policies.headers())
            .map(|it| it.id.clone())
            .collect(),
        ..AppliedObjects::default()
    };
    let changes = (estate.snapshot().preview(&before, &applied, &readings)).changes;
    let changes = Vec::from_iter(changes.iter().map(|it| json!([it.key, it.from, it.to])));
    assert_eq!(changes, [json!(["env", "qa", "prod"])]);
    assert_eq!(estate.check()[0].result, ComplianceResult::Compliant);
    assert_eq!(estate.audit()[0].result, ComplianceResult::Violation);

    estate.apply(gateway("other", "own"));
    assert_eq!(estate.check()[0].result, ComplianceResult::Violation);
}

#[test]
fn a_shared_configuration_is_only_checked_and_the_remedy_names_who_shares_it() {
    let leaving = json!({
        "metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": ["gateway.k8s.aws.alb"]},
    });
    for (sharer, words) in [
        (gateway("other", "own"), "shared with Gateway other"),
        (
            with(gateway("other", "own"), leaving),
            "shared with Gateway other",
        ),
        (class("own"), "shared with GatewayClass alb"),
    ] {
        let estate = after(serving(Value::Null), [sharer, enforcing()]);
        assert_eq!(
            (tags(&estate, "own"), ledger(&estate)),
            (&Value::Null, None)
        );
        let (status, violations) = estate.verdict("p");
        assert_eq!(status, "False");
        assert_mentions(&violations, &["shop/own", words]);
    }
}

#[test]
fn a_reference_to_the_same_name_in_another_namespace_or_kind_is_not_sharing() {
    let elsewhere = with(
        gateway("other", "own"),
        json!({"metadata": {"namespace": "blog"}}),
    );
    let reference = json!({"parametersRef": {"group": "", "kind": "ConfigMap"}});
    let of_istio = json!({"spec": {"gatewayClassName": "istio", "infrastructure": reference}});
    for namesake in [elsewhere, with(gateway("other", "own"), of_istio)] {
        let estate = after(serving(Value::Null), [namesake, enforcing()]);
        assert_eq!(*tags(&estate, "own"), json!({"env": "prod"}));
    }
}

#[test]
fn the_tags_stay_as_they_are_while_a_second_gateway_names_the_configuration() {
    let estate = after(serving(Value::Null), [enforcing()]);
    let estate = after(estate, [gateway("other", "own")]);
    assert_eq!(estate.verdict("p").0, "True");

    let changed = policy(json!({"enforced": {"env": "dev"}, "deletionPolicy": "Delete"}));
    let mut estate = after(estate, [changed]);
    assert_eq!(*tags(&estate, "own"), json!({"env": "prod"}));
    assert_eq!(estate.policy_status("p").violations.len(), 2);

    estate.delete("Gateway", "edge");
    let estate = estate.run();
    assert_eq!(*tags(&estate, "own"), json!({"env": "dev"}));
    assert_eq!(estate.verdict("p").0, "True");
}

#[test]
fn a_tag_of_the_class_wins_unless_the_class_prefers_the_gateway() {
    let spec = json!({
        "enforced": {"env": "prod"}, "defaults": {"tier": "iron"},
        "required": [{"key": "tier", "values": ["gold"]}],
    });
    for (mode, status) in [(Value::Null, "False"), (json!("prefer-gateway"), "True")] {
        let of_class = json!({"mergingMode": mode, "tags": {"env": "qa", "tier": "gold"}});
        let estate = Estate::on_aws([
            configuration("common", of_class.clone()),
            class("common"),
            configuration("own", json!({})),
            gateway("edge", "own"),
            policy(spec.clone()),
        ]);
        assert_eq!(estate.check()[0].violations.is_empty(), status == "True");

        let estate = estate.run();
        assert_eq!(*tags(&estate, "own"), json!({"env": "prod"}));
        assert_eq!(*tags(&estate, "common"), of_class["tags"]);
        let (found, violations) = estate.verdict("p");
        assert_eq!(found, status);
        if status == "False" {
            assert_mentions(&violations, &["edge Contested", "GatewayClass", "env"]);
        }
    }
}

#[test]
fn a_retained_tag_is_dropped_by_an_annotation_on_the_gateway_or_on_its_configuration() {
    for (kind, name) in [("Gateway", "edge"), (KIND, "own")] {
        let estate = retaining();
        assert_eq!(*tags(&estate, "own"), json!({"app": "cart", "env": "prod"}));
        let estate = after(
            estate,
            [annotated(kind, name, json!({DROP_RETAINED: "env"}))],
        );
        assert_eq!(*tags(&estate, "own"), json!({"app": "cart"}));
    }
}

#[test]
fn a_retained_tag_follows_the_gateway_to_another_configuration_once() {
    let mut estate = retaining();
    estate.restart();
    estate.apply(configuration("new", json!({"tags": {"app": "shop"}})));
    estate.apply(gateway("edge", "new"));

    estate.reconcile_all();
    assert_eq!(*tags(&estate, "new"), json!({"app": "shop", "env": "prod"}));
    assert_eq!(*tags(&estate, "own"), json!({"app": "cart", "env": "prod"}));

    let dropping = annotated("Gateway", "edge", json!({DROP_RETAINED: "env"}));
    let estate = after(estate, [dropping.clone()]);
    let estate = after(estate, [without(dropping, &["metadata", "annotations"])]);
    assert_eq!(*tags(&estate, "new"), json!({"app": "shop"}));
}

#[test]
fn tags_follow_the_gateway_from_memory_if_the_former_configuration_is_gone() {
    let mut estate = after(serving(json!({"env": "qa"})), [enforcing()]);
    let reverts = OwnerReverts {
        ledger: ledger(&estate),
        ..OwnerReverts::default()
    };
    estate.delete(KIND, "own");
    estate.apply(configuration("new", json!({})));
    estate.apply(gateway("edge", "new"));

    let plan = plan_with(&estate, &reverts);

    let [Write::Configuration(step, _)] = &plan.writes[..] else {
        panic!("{:?}", plan.writes);
    };
    assert_eq!(step.object().data["spec"]["tags"], json!({"env": "prod"}));
    // The value that was overridden belongs to the former configuration.
    assert!(plan.ledger.existing.displaced.is_empty());
}

#[test]
fn a_deleted_gateway_leaves_its_tags_for_the_next_one() {
    let mut estate = retaining();
    let before = estate.stored(KIND, "own").clone();
    estate.delete("Gateway", "edge");
    let estate = estate.run();
    assert_eq!(*estate.stored(KIND, "own"), before);

    let estate = after(estate, [gateway("next", "own")]);
    assert_eq!(*tags(&estate, "own"), json!({"app": "cart", "env": "prod"}));
}

#[test]
fn a_ledger_on_the_gateway_itself_is_ignored() {
    let forged = json!({LEDGER: ledger(&retaining()), "spec.tags": r#"{"env":"prod"}"#});
    let estate = after(serving(Value::Null), [annotated("Gateway", "edge", forged)]);
    assert_eq!(
        (tags(&estate, "own"), ledger(&estate)),
        (&Value::Null, None)
    );
}

#[test]
fn an_owner_that_reverts_is_left_alone_until_either_object_asks_for_a_retry() {
    let revert = || without(configuration("own", json!({})), &["spec", "tags"]);
    let contested = OwnerReverts {
        contested: ["spec.tags".to_owned()].into(),
        ..OwnerReverts::default()
    };
    let give_up = |mut estate: Estate| {
        estate.apply(revert());
        let plan = plan_with(&estate, &contested);
        let Write::Configuration(step, _) = &plan.writes[0] else {
            panic!("{:?}", plan.writes);
        };
        let estate = after(estate, [json!(step.object())]);
        assert_eq!(*tags(&estate, "own"), Value::Null);
        estate
    };
    for (kind, name) in [("Gateway", "edge"), (KIND, "own")] {
        let estate = give_up(after(serving(Value::Null), [enforcing()]));
        let words = ["Contested", "spec.tags of its LoadBalancerConfiguration"];
        assert_mentions(&estate.verdict("p").1, &words);

        let estate = after(estate, [annotated(kind, name, json!({RETRY: "now"}))]);
        assert_eq!(*tags(&estate, "own"), json!({"env": "prod"}));

        // The retry request stays on a Gateway, but it takes effect only once.
        give_up(estate);
    }
}
