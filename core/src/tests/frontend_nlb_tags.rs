//! Tests writing a policy's tags to the annotation that replaces all tags of a frontend NLB.

use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    estate::{ALB, Estate, ingress, tag_policy},
    lb_controller::balancer,
    scene::{assert_mentions, with},
};
use crate::{
    audit::{AppliedObjects, ComplianceResult},
    cloud::{Reading, ResourceTagging},
    condition::Reason,
    frontend::alb::{FRONTEND_NLB_TAGS, TAGS},
    ledger::LEDGER,
    plan::{ClusterView, ObservedState, OwnerReverts, RETRY, Write, plan_stack},
    sync::{ExpectedTags, History, KeysToRead, SyncAttempt, SyncRequest, Writes},
    tags::annotation::format,
};

/// Returns an Ingress of a group that has a frontend NLB.
fn member(name: &str, nlb_tags: Option<&str>) -> Value {
    let annotations = json!({
        format!("{ALB}group.name"): "shared", format!("{ALB}enable-frontend-nlb"): "true",
        FRONTEND_NLB_TAGS: nlb_tags,
    });
    ingress(name, annotations)
}

fn annotated(mut manifest: Value, key: &str, value: impl Into<Value>) -> Value {
    manifest["metadata"]["annotations"][key] = value.into();
    manifest
}

/// Returns a policy that covers the namespace `shop`, but not `blog`. A null in `spec` removes that
/// field from the stored policy.
fn policy(spec: Value) -> Value {
    let shop = json!({"kinds": ["Ingress"], "namespaceSelector": {"matchLabels": {"team": "web"}}});
    let mut policy = tag_policy("p", shop);
    for (field, value) in spec.as_object().unwrap() {
        policy["spec"][field] = value.clone();
    }
    policy
}

fn enforcing(value: &str) -> Value {
    policy(json!({"enforced": {"env": value}}))
}

fn after(mut estate: Estate, manifest: Value) -> Estate {
    estate.apply(manifest);
    estate.run()
}

fn annotations<'a>(estate: &'a Estate, name: &str) -> &'a Value {
    &estate.stored("Ingress", name)["metadata"]["annotations"]
}

fn nlb_tags<'a>(estate: &'a Estate, name: &str) -> &'a Value {
    &annotations(estate, name)[FRONTEND_NLB_TAGS]
}

#[test]
fn the_groups_only_nlb_annotation_gets_the_tags_and_is_restored_exactly() {
    let spec = json!({"enforced": {"env": "prod"}, "defaults": {"tier": "iron", "team": "web"}});
    for (holder, owners, expected) in [
        (
            "shop/a",
            "tier = gold, env=qa",
            "env=prod,team=web,tier=gold",
        ),
        (
            "blog/a",
            "tier = gold, env=qa",
            "env=prod,team=web,tier=gold",
        ),
        ("shop/a", "env=prod", "env=prod,team=web,tier=iron"),
        ("blog/a", "", "env=prod,team=web,tier=iron"),
    ] {
        let estate = Estate::on_aws([member(holder, Some(owners)), member("shop/b", None)]).run();

        let estate = after(estate, policy(spec.clone()));
        assert_eq!(nlb_tags(&estate, "a"), expected, "{holder} {owners}");
        assert_eq!(*nlb_tags(&estate, "b"), Value::Null);
        assert_eq!(estate.verdict("p"), ("True".into(), String::new()));

        let estate = after(estate, policy(json!({"enforced": null, "defaults": null})));
        assert_eq!(nlb_tags(&estate, "a"), owners);
        if holder == "blog/a" {
            let untouched = &member(holder, Some(owners))["metadata"]["annotations"];
            assert_eq!(annotations(&estate, "a"), untouched);
        }
    }
}

#[test]
fn the_annotation_has_the_key_throughout_a_change_of_its_value() {
    let members = [member("shop/a", None), member("shop/b", Some("x=1"))];
    let mut estate = after(Estate::on_aws(members), enforcing("old"));

    estate.apply(enforcing("new"));
    for _ in 0..4 {
        estate.reconcile_all();
        assert_mentions(nlb_tags(&estate, "b").as_str().unwrap(), &["env="]);
        let violations = estate.verdict("p").1;
        assert!(!violations.contains("NLB"), "{violations}");
    }
    assert_eq!(nlb_tags(&estate, "b"), "env=new,x=1");
}

#[test]
fn a_tag_stays_in_the_annotation_when_its_policy_or_a_ledger_disappears() {
    let members = [member("shop/a", None), member("blog/b", Some("env=qa"))];
    let mut estate = after(Estate::on_aws(members), enforcing("prod"));

    estate.delete("TagPolicy", "p");
    let estate = estate.run();
    assert_eq!(nlb_tags(&estate, "b"), "env=prod");

    let estate = after(
        estate,
        annotated(member("shop/a", None), LEDGER, Value::Null),
    );
    assert_eq!(nlb_tags(&estate, "b"), "env=prod");
}

#[test]
fn the_owners_latest_value_is_the_one_that_is_restored() {
    let estate = after(
        Estate::on_aws([member("shop/a", Some("env=qa"))]),
        enforcing("prod"),
    );
    let estate = after(estate, member("shop/a", Some("env=dev, x=1")));
    assert_eq!(nlb_tags(&estate, "a"), "env=prod,x=1");

    let estate = after(estate, policy(json!({"enforced": null})));
    assert_eq!(nlb_tags(&estate, "a"), "env=dev, x=1");
}

#[test]
fn an_annotation_that_the_owner_removes_does_not_come_back() {
    let members = [member("shop/a", None), member("blog/b", Some("x=1"))];
    let estate = after(Estate::on_aws(members), enforcing("prod"));

    let removal = annotated(member("blog/b", None), FRONTEND_NLB_TAGS, Value::Null);
    let estate = after(estate, removal);

    let untouched = &member("blog/b", None)["metadata"]["annotations"];
    assert_eq!(annotations(&estate, "b"), untouched);
}

#[test]
fn an_annotation_that_several_ingresses_have_is_never_written() {
    for (text, is_compliant) in [("x=1", false), ("env=qa", false), ("env=prod", true)] {
        let members = [member("shop/a", Some(text)), member("blog/b", Some(text))];
        let estate = after(Estate::on_aws(members), enforcing("prod"));

        assert_eq!([nlb_tags(&estate, "a"), nlb_tags(&estate, "b")], [text; 2]);
        let (status, violations) = estate.verdict("p");
        assert_eq!(status == "True", is_compliant);
        let checked = estate.check().into_iter().find(|it| it.object.name == "a");
        assert_eq!(checked.unwrap().violations.is_empty(), is_compliant);
        if !is_compliant {
            assert_mentions(&violations, &["a Contested", FRONTEND_NLB_TAGS, "blog/b"]);
        }
    }
}

#[test]
fn a_second_annotation_that_differs_is_reported_and_takes_no_tag_away() {
    let estate = after(
        Estate::on_aws([member("shop/a", Some("x=1"))]),
        enforcing("prod"),
    );

    let estate = after(estate, member("shop/b", Some("x=1")));

    let texts = [nlb_tags(&estate, "a"), nlb_tags(&estate, "b")];
    assert_eq!(texts, ["env=prod,x=1", "x=1"]);
    for row in estate.audit() {
        assert_eq!(row.result, ComplianceResult::Violation);
        assert_mentions(&json!(row).to_string(), &["stops the whole group"]);
    }
}

#[test]
fn a_required_tag_is_checked_in_the_annotation_too() {
    let required = json!([{"key": "owner", "values": ["ann"]}]);
    for (kinds, owners, is_compliant) in [
        (json!(["Ingress"]), "x=1", true),
        (json!(["Ingress"]), "owner=bob", false),
        (Value::Null, "x=1", false),
        (Value::Null, "owner=ann", true),
    ] {
        let ingress = annotated(member("shop/a", Some(owners)), TAGS, "owner=ann");
        let policy = with(
            policy(json!({"required": required})),
            json!({"spec": {"kinds": kinds}}),
        );
        let violations = Estate::on_aws([ingress, policy])
            .check()
            .remove(0)
            .violations;

        assert_eq!(violations.is_empty(), is_compliant, "{kinds} {owners}");
        assert!(
            violations
                .iter()
                .all(|it| it.message.contains(FRONTEND_NLB_TAGS))
        );
    }
}

#[test]
fn an_ingress_whose_ledger_cannot_be_read_is_not_written() {
    let newer = annotated(member("blog/b", Some("x=1")), LEDGER, r#"{"v":2}"#);
    let estate = Estate::on_aws([member("shop/a", None), newer.clone()]);

    let estate = after(estate, enforcing("prod"));

    assert_eq!(*annotations(&estate, "b"), newer["metadata"]["annotations"]);
}

#[test]
fn the_nlb_is_repaired_only_with_what_its_annotation_says() {
    let spec = json!({"enforced": {"env": "prod"}, "defaults": {"tier": "iron"}});
    let (one, several) = (&["blog/b"][..], &["blog/b", "blog/c"][..]);
    for (holders, nlb, is_settled, written, reason) in [
        (one, "env=prod,tier=gold", true, "", Reason::Verified),
        (one, "tier=gold", false, "", Reason::Pending),
        (one, "", true, "env=prod,tier=gold", Reason::Drifted),
        (several, "tier=gold", true, "", Reason::Contested),
        (several, "", true, "tier=gold", Reason::Drifted),
    ] {
        let members = holders.iter().map(|it| member(it, Some("tier=gold")));
        let estate = Estate::on_aws(members.chain([member("shop/a", None), policy(spec.clone())]));
        let estate = estate.run();
        let covered = estate.frontends().into_iter().find(|it| it.name() == "a");
        let mut found = balancer(["env=prod,tier=iron", nlb, "env=prod,tier=iron"]);
        found.resources[1].resource_tagging = ResourceTagging::ByNlbAnnotation;
        let attempt = SyncAttempt {
            request: SyncRequest {
                expected: ExpectedTags::of(&covered.unwrap(), estate.platform).unwrap(),
                may_write: true,
                reads_health: false,
                reads_settings: false,
                checks_tls: false,
                keys_to_read: KeysToRead::new(),
            },
            history: History::new(Duration::ZERO),
            started: Timestamp::UNIX_EPOCH,
            is_settled,
        };

        let repair = format(&attempt.repairs(&found, Instant::now())[1].diff.set);
        let reading = Reading::Found(found);
        let end = attempt.conclude(&reading, &Writes::default(), &reading, Instant::now());

        let outcome = (&*repair, end.report.tags.reason);
        assert_eq!(outcome, (written, reason), "{holders:?} {nlb}");
    }
}

#[test]
fn diff_foresees_whether_the_nlb_gets_a_tag_through_another_ingress() {
    for (holders, is_written) in [(&["blog/b"][..], true), (&["blog/b", "blog/c"], false)] {
        let members = holders.iter().map(|it| member(it, Some("x=1")));
        let mut estate = Estate::on_aws(members.chain([member("shop/a", None)])).run();
        let (before, mut readings) = (estate.snapshot(), estate.readings());
        let mut found = balancer(["", "x=1", ""]);
        found.resources[1].resource_tagging = ResourceTagging::ByNlbAnnotation;
        let nlb = found.resources[1].to_string();
        readings.insert("Ingress-a".to_owned(), Reading::Found(found));
        estate.apply(enforcing("prod"));
        let view = estate.snapshot();
        let policies = view.cluster.policies.headers().map(|it| it.id.clone());
        let applied = AppliedObjects {
            policies: policies.collect(),
            ..AppliedObjects::default()
        };

        let preview = view.preview(&before, &applied, &readings);

        assert_eq!(preview.changes[0].resources.contains(&nlb), is_written);
        let is_violated = preview
            .notes
            .iter()
            .any(|it| it.0 == ComplianceResult::Violation);
        assert_eq!(is_violated, !is_written, "{:?}", preview.notes);
    }
}

#[test]
fn a_full_annotation_gets_no_further_key() {
    let full = Vec::from_iter((0..47).map(|it| format!("k{it}=v"))).join(",");
    let estate = after(
        Estate::on_aws([member("shop/a", Some(&full))]),
        enforcing("prod"),
    );

    assert_eq!(*nlb_tags(&estate, "a"), full);
    assert_mentions(&estate.verdict("p").1, &["TooManyTags", FRONTEND_NLB_TAGS]);
}

#[test]
fn an_owner_that_keeps_reverting_the_annotation_is_left_alone_until_a_retry() {
    let owners = || member("shop/a", Some("x=1"));
    let mut estate = after(Estate::on_aws([owners()]), enforcing("prod"));
    estate.apply(owners());
    let view = estate.snapshot();
    let reverts = OwnerReverts {
        contested: [FRONTEND_NLB_TAGS.to_owned()].into(),
        ..OwnerReverts::default()
    };
    let plans = plan_stack(&view.cluster, view.catalog.stacks().next().unwrap(), |it| {
        Some(ObservedState {
            reverts: reverts.clone(),
            ..view.observe_frontend(it.clone())
        })
    });
    let [Write::Ingress(step)] = &plans[0].1.writes[..] else {
        panic!("{:?}", plans[0].1.writes);
    };

    let estate = after(estate, json!(step.object()));
    assert_eq!(nlb_tags(&estate, "a"), "x=1");
    assert_mentions(&estate.verdict("p").1, &["Contested", "keeps reverting"]);

    let estate = after(estate, annotated(owners(), RETRY, "now"));
    assert_eq!(nlb_tags(&estate, "a"), "env=prod,x=1");
}
