//! `lbsteward diff`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::harness::{
    Fault, Kind, Outcome, Request, World, assert_mentions, aws, eventually_eq, items, manifest,
    scoped, text, with,
};

fn diff(world: &World, objects: &[&Value], format: &str) -> Outcome {
    let input: Vec<String> = objects.iter().map(ToString::to_string).collect();
    world.read_only(
        "diff",
        &["-n", &world.namespace, "-f", "-", "-o", format],
        &input.join("\n---\n"),
    )
}

fn changes(outcome: Outcome) -> Vec<Value> {
    serde_json::from_str(&outcome.exit(1)).expect("a JSON list")
}

#[test]
fn applying_what_was_previewed_makes_exactly_those_changes_in_the_cloud() {
    let world = World::new();
    let _old = world.policy(
        "finance",
        json!({"services": "All", "enforced": {"dropped": "x"}}),
    );
    let ours = world.create_ready(Kind::Nlb.spec(json!({"tags": {"env": "qa", "trial": "q3"}})));
    let theirs = world.foreign_service("theirs", json!({"annotations": {aws::TAGS: "app=shop"}}));
    let balancers = [
        ("public", ours.load_balancer()),
        ("theirs", theirs.load_balancer()),
    ];
    balancers[1]
        .1
        .wait_for_tags(json!({"app": "shop", "dropped": "x"}));
    balancers[1].1.tag(json!({"env": "prod", "tier": "gold"}));
    let read = || balancers.each_ref().map(|(_, it)| json!(it.tags_by_part()));
    let before = read();

    let spec = json!({"services": "All", "enforced": {"env": "dev"}, "defaults": {"tier": "tin"}});
    let policy = world.policy_manifest("finance", spec.clone());
    let router_spec = Kind::Nlb.spec(json!({"tags": {"env": "qa", "owner": "devops"}}));
    let router = manifest(&world.namespace, "public", router_spec.clone());
    let auditor = world.replica();
    let previewed = changes(diff(&auditor, &[&policy, &router], "json"));
    assert_mentions(
        &diff(&auditor, &[&policy, &router], "text").exit(1),
        &[
            "Service/theirs",
            "\"prod\"",
            "3 tags removed; 2 tags overwritten; 7 changes in all",
        ],
    );
    auditor.traffic.assert_none(Request::is_write);
    let enforced = previewed
        .iter()
        .find(|it| it["name"] == "theirs" && it["key"] == "env")
        .unwrap();
    assert_eq!(
        enforced["source"],
        format!("TagPolicy/{}-finance:enforced", world.namespace)
    );

    std::mem::forget(world.apply_policy("finance", spec));
    world.create(router_spec);
    let expected: BTreeSet<String> = previewed
        .iter()
        .flat_map(|it| {
            let resources = items(&it["resources"])
                .iter()
                .map(text)
                .filter(|it| !it.starts_with("security group"));
            resources.map(move |resource| {
                json!([
                    it["name"],
                    resource.rsplit(' ').next(),
                    it["key"],
                    it["from"],
                    it["to"]
                ])
                .to_string()
            })
        })
        .collect();
    let made =
        || {
            let mut made = BTreeSet::new();
            for (((name, _), before), after) in balancers.iter().zip(&before).zip(read()) {
                for (part, old) in before.as_object().unwrap() {
                    let keys = [old, &after[part]]
                        .into_iter()
                        .flat_map(|it| it.as_object().unwrap().keys());
                    let changed = keys.filter(|key| old[key] != after[part][key]);
                    made.extend(changed.map(|key| {
                        json!([name, part, key, old[key], after[part][key]]).to_string()
                    }));
                }
            }
            made
        };
    eventually_eq(made, expected.clone());
    world.wait_for_sweeps(2);
    assert_eq!(made(), expected);
    assert_eq!(
        diff(&auditor, &[&policy, &router], "json").exit(0).trim(),
        "[]"
    );
}

#[test]
fn a_replacement_a_new_service_and_a_new_violation_are_previewed_too() {
    let world = World::new();
    world.create_ready(json!({}));
    let fields = |object: &Value| -> Vec<Value> {
        changes(diff(&world, &[object], "json"))
            .iter()
            .map(|it| json!([it["field"], it["key"], it["from"], it["to"]]))
            .collect()
    };
    assert_eq!(
        fields(&manifest(&world.namespace, "public", scoped("Internal"))),
        [json!(["replacement", "scope", "External", "Internal"])]
    );
    assert_eq!(
        fields(&manifest(
            &world.namespace,
            "new",
            json!({"tags": {"a": "1"}})
        )),
        [
            json!(["tag", "a", null, "1"]),
            json!(["service", "name", null, "new-lb"])
        ]
    );
    let private = with(
        world.policy_manifest("private", json!({})),
        json!({"kind": "ExposurePolicy"}),
    );
    let (code, _, stderr) = diff(&world, &[&private], "json").into_parts();
    assert_eq!(code, Some(1));
    assert_mentions(&stderr, &["public: ScopeNotAllowed"]);
}

#[test]
fn diff_exits_2_if_it_cannot_read_the_cloud() {
    let world = World::without_operator();
    world.foreign_service("theirs", json!({})).load_balancer();
    let policy = world.policy_manifest("p", json!({"services": "All", "defaults": {"env": "dev"}}));
    world
        .traffic
        .inject(Request::is_aws, Fault::aws(403, "AccessDenied"));
    assert_eq!(diff(&world, &[&policy], "json").exit(2).trim(), "[]");
}

/// Returns the key and the new value of each tag that would change.
fn next_tags(outcome: Outcome) -> Value {
    let changes = changes(outcome);
    changes
        .iter()
        .map(|it| json!([it["key"], it["to"]]))
        .collect()
}

#[test]
fn a_key_dropped_from_a_policy_is_a_removal_whatever_uid_the_file_has() {
    let world = World::new();
    let _live = world.policy(
        "p",
        json!({"enforced": {"env": "prod", "team": "a", "tier": "tin"}}),
    );
    world.create_ready(json!({}));
    let edited = world.policy_manifest("p", json!({"enforced": {"env": "qa"}}));
    let exported = with(
        edited.clone(),
        json!({"metadata": {"uid": "of-another-cluster"}}),
    );

    for file in [edited, exported] {
        assert_mentions(
            &diff(&world, &[&file], "text").exit(1),
            &["\n2 tags removed; 1 tag overwritten; 3 changes in all"],
        );
    }
}

#[test]
fn diff_removes_a_label_that_the_file_drops_and_keeps_one_that_another_tool_added() {
    let world = World::new();
    let selecting = |label: &str| json!({"selector": {"matchLabels": {label: "yes"}}, "enforced": {label: "policy"}});
    let dropped = world.policy("a", selecting("filed"));
    let kept = world.policy("b", selecting("added"));
    let file = manifest(
        &world.namespace,
        "public",
        json!({"tags": {"filed": "spec", "added": "spec"}}),
    );
    let bare = file.clone();
    let file = with(file, json!({"metadata": {"labels": {"app": "web"}}}));
    let labelled = with(
        file.clone(),
        json!({"metadata": {"labels": {"filed": "yes"}}}),
    );
    world.kubectl("apply -f -", &labelled.to_string()).success();
    world.kubectl("label lbic public added=yes", "").success();
    let ingress = world.applied("public");
    ingress.wait_until_ready();
    let balancer = ingress.load_balancer();
    balancer.wait_for_tags(json!({"filed": "policy", "added": "policy"}));

    assert_eq!(
        next_tags(diff(&world, &[&file], "json")),
        json!([["filed", "spec"]])
    );
    let (_, _, notes) = diff(&world, &[&file], "json").into_parts();
    assert_mentions(&notes, &[&format!("{} no longer selects it", dropped.name)]);
    assert!(!notes.contains(&kept.name), "{notes}");
    // If the file has no labels at all, kubectl also deletes the labels that other tools added.
    assert_eq!(
        next_tags(diff(&world, &[&bare], "json")),
        json!([["added", "spec"], ["filed", "spec"]])
    );

    world.kubectl("apply -f -", &file.to_string()).success();
    balancer.wait_for_tags(json!({"filed": "spec", "added": "policy"}));
    world.kubectl("apply -f -", &bare.to_string()).success();
    balancer.wait_for_tags(json!({"filed": "spec", "added": "spec"}));
}

#[test]
fn a_mistyped_selector_is_reported_and_removes_tags_only_under_deletion_policy_delete() {
    let world = World::new();
    let spec = |deletion_policy: &str, tier: &str| {
        json!({
            "services": "All", "deletionPolicy": deletion_policy,
            "selector": {"matchLabels": {"tier": tier}}, "enforced": {"env": "prod", "team": "a"},
        })
    };
    let policy = world.policy("p", spec("Retain", "edge"));
    let theirs = world.foreign_service("theirs", json!({"labels": {"tier": "edge"}}));
    theirs
        .load_balancer()
        .wait_for_tags(json!({"env": "prod", "team": "a"}));
    let typo = |deletion_policy| {
        let file = world.policy_manifest("p", spec(deletion_policy, "egde"));
        let (code, table, notes) = diff(&world, &[&file], "text").into_parts();
        assert_mentions(
            &notes,
            &[&format!(
                "theirs: TagPolicy {} no longer selects it",
                policy.name
            )],
        );
        (code, table.lines().last().unwrap_or_default().to_owned())
    };

    assert_eq!(typo("Retain"), (Some(0), "nothing would change".to_owned()));
    assert_eq!(
        typo("Delete"),
        (
            Some(1),
            "2 tags removed; 0 tags overwritten; 2 changes in all".to_owned()
        )
    );
}
