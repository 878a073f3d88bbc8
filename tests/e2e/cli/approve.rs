//! Tests `lbsteward approve` and `abort`, run with the permissions of a namespace's editor.

use serde_json::json;

use crate::harness::{NEW, OLD, World, assert_fits, assert_mentions, eventually_eq, scoped};
use crate::replacement::strategies::automatic;

#[test]
fn approve_asks_or_needs_a_flag_and_then_shows_the_phases() {
    let world = World::new();
    let editor = world.editor();
    let ingress = world.create_ready(json!({"replacement": {"drain": "1s"}}));
    assert_mentions(
        &editor.run("approve public --yes").refusal(),
        &["no change"],
    );
    ingress.edit(scoped("Internal"));
    let id = ingress.pending_id();

    let (code, summary, error) = editor.run("approve public").into_parts();
    assert_eq!(code, Some(2));
    assert_mentions(&summary, &["scope: External to Internal", "BlueGreen", &id]);
    assert_mentions(&error, &["--id", "--yes"]);
    assert_mentions(&editor.run("approve public --id 0").refusal(), &[&id]);
    assert_mentions(
        &editor.on_terminal("approve public", "\n").exit(1),
        &["Not approved"],
    );
    assert!(ingress.object()["metadata"]["annotations"].is_null());

    let text = editor
        .on_terminal("approve public --wait --timeout 2m", "y\n")
        .success();
    assert_mentions(
        &text,
        &[
            "Building: Service public-lb-2",
            "passed Address",
            "Draining",
            "Done",
        ],
    );
    assert_fits(&text.replace('\r', ""));
    assert_eq!(world.service_names(), [NEW]);
}

#[test]
fn approve_warns_before_asking_that_the_user_must_move_dns_and_that_the_name_changes() {
    let world = World::new();
    let editor = world.editor();
    let ingress = world.create_ready(json!({"domain": null}));
    ingress.edit(scoped("Internal"));
    let before_the_question = || {
        ingress.pending_id();
        let text = editor.on_terminal("approve public", "n\n").exit(1);
        let (summary, _) = text.split_once("Approve?").expect(&text);
        Vec::from_iter(summary.split_whitespace()).join(" ")
    };
    let (yours, renamed) = ("You have to update DNS yourself", "name changes");

    let summary = before_the_question();
    assert_mentions(&summary, &[yours, renamed, &format!("from {OLD} to {NEW}")]);

    ingress.edit(json!({"domain": "example.com", "replacement": {"strategy": "Recreate"}}));
    let summary = before_the_question();
    assert_mentions(
        &summary,
        &["external-dns updates the DNS record of *.example.com"],
    );
    assert!(
        !summary.contains(yours) && !summary.contains(renamed),
        "{summary}"
    );
}

#[test]
fn abort_moves_traffic_back_and_the_change_then_needs_approval_even_if_automatic() {
    let world = World::new();
    let editor = world.editor();
    let ingress = world.create_ready(automatic("1h"));
    assert_mentions(&editor.run("abort public").refusal(), &["no replacement"]);
    world.set_cloud_fault(NEW, json!({"unhealthyPorts": [80]}));
    ingress.edit(scoped("Internal"));
    ingress.wait_at("Building", &["HealthyTargets"]);
    let spec = ingress.object()["spec"].take();

    ingress.edit(json!({"paused": true}));
    editor.run("abort public --wait --timeout 2s").exit(2);
    assert_eq!(world.service_names(), [OLD, NEW]);
    ingress.edit(json!({"paused": false}));
    eventually_eq(|| world.service_names(), [OLD]);

    world.set_cloud_fault(NEW, json!({}));
    editor
        .run(&format!("approve public --id {}", ingress.pending_id()))
        .success();
    ingress.wait_at("Draining", &[]);
    let text = editor.run("abort public --wait --timeout 2m").success();
    assert_mentions(&text, &["Aborted: Service public-lb carries the traffic"]);

    editor.run("approve public --yes").success();
    ingress.wait_at("Draining", &[]);
    world.set_cloud_fault(OLD, json!({"unhealthyPorts": [80]}));
    let text = editor.run("abort public").success();
    assert_mentions(&text, &["PUBLIC"]);
    assert_fits(&text);
    ingress.wait_at("Building", &["HealthyTargets"]);
    let request = ingress.object()["metadata"]["annotations"].take();
    let (code, _, error) = editor.run("abort public --wait --timeout 8s").into_parts();
    assert_eq!(code, Some(2));
    assert_mentions(&error, &["waiting for Service public-lb (HealthyTargets"]);
    assert_mentions(
        &editor.run("approve public --yes").refusal(),
        &["being aborted"],
    );
    assert_eq!(ingress.object()["metadata"]["annotations"], request);

    world.set_cloud_fault(OLD, json!({}));
    ingress.wait_at("AwaitingApproval", &[]);
    eventually_eq(|| world.services_in_dns(), [OLD]);
    assert_eq!(world.service_names(), [OLD, NEW]);
    assert_eq!(ingress.object()["spec"], spec);
}
