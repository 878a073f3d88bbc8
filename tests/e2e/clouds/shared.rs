//! Tests that run once on each of AWS, GCP and Azure.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{SERVICE, many_tagged, running_on};
use crate::harness::{
    Fault, Kind, Request, Vendor, World, assert_mentions, eventually, eventually_eq, manifest,
    scoped,
};

macro_rules! on_every_cloud {
    ($($test:ident),* $(,)?) => {
        on_every_cloud!(aws, Aws: $($test)*);
        on_every_cloud!(gcp, Gcp: $($test)*);
        on_every_cloud!(azure, Azure: $($test)*);
    };
    ($module:ident, $vendor:ident: $($test:ident)*) => {
        mod $module {
            $(#[test]
            fn $test() {
                super::$test(super::Vendor::$vendor);
            })*
        }
    };
}

on_every_cloud!(
    tags_are_added_changed_and_removed_and_survive_recreation,
    drift_is_repaired_and_nothing_is_written_at_rest,
    a_foreign_tag_added_between_the_read_and_the_write_stays,
    a_wrong_scope_is_reported,
    denial_is_reported_and_counted_until_it_ends,
    throttling_is_not_mistaken_for_denial,
    a_response_that_is_not_from_the_api_verifies_nothing,
    load_balancers_beyond_the_first_page_are_tagged,
    a_policy_reads_tags_before_overwriting_them_and_restores_them,
    an_exposure_policy_uses_the_scope_read_from_the_cloud,
    audit_and_diff_read_the_cloud_and_write_nothing,
);

fn owned() -> Value {
    json!({"tags": {"owner": "devops"}})
}

fn tags_are_added_changed_and_removed_and_survive_recreation(vendor: Vendor) {
    let world = running_on(vendor);
    let ingress = world.create_ready(json!({"tags": {"owner": "devops", "trial": "q3"}}));
    ingress.wait_for("TagsSynced=True");
    let tagged = world.tagged(SERVICE);
    tagged.assert_tags(json!({"owner": "devops", "trial": "q3"}));
    tagged.tag(json!({"theirs": "kept"}));

    ingress.edit(json!({"tags": {"owner": "edge", "trial": null, "new": "1"}}));
    tagged.wait_for_tags(json!({"owner": "edge", "new": "1", "theirs": "kept"}));
    ingress.wait_for("TagsSynced=True");

    ingress.delete_service();
    let tagged = world.tagged(SERVICE);
    tagged.wait_for_tags(json!({"owner": "edge", "new": "1"}));

    ingress.edit(json!({"tags": null}));
    tagged.wait_for_tags(json!({}));
    ingress.wait_until_ready();
}

fn drift_is_repaired_and_nothing_is_written_at_rest(vendor: Vendor) {
    let world = running_on(vendor);
    let ingress = world.create_ready(owned());
    let tagged = world.tagged(SERVICE);

    tagged.tag(json!({"owner": "intruder", "theirs": "kept"}));
    tagged.wait_for_tags(json!({"owner": "devops", "theirs": "kept"}));
    tagged.untag("owner");
    tagged.wait_for_tags(json!({"owner": "devops", "theirs": "kept"}));

    ingress.wait_for("TagsSynced=True");
    world.assert_quiet();
}

fn a_foreign_tag_added_between_the_read_and_the_write_stays(vendor: Vendor) {
    let world = running_on(vendor);
    let ingress = world.create_ready(owned());
    let tagged = Arc::new(world.tagged(SERVICE));
    let rival = tagged.clone();
    world
        .traffic
        .before_next_cloud_write(move || rival.tag(json!({"late": "kept"})));

    tagged.untag("owner");

    tagged.wait_for_tags(json!({"owner": "devops", "late": "kept"}));
    ingress.wait_for("TagsSynced=True");
}

fn a_wrong_scope_is_reported(vendor: Vendor) {
    let world = running_on(vendor);
    let ingress = world.create(Kind::NeverBuilt.spec(scoped("Internal")));

    world.provision_public(&[ingress.wait_for_service()]);

    ingress.wait_for("UpToDate=False/ScopeMismatch");
    ingress.wait_for("Ready=False/ScopeMismatch");
    let status = ingress.status();
    assert_eq!(
        [&status["loadBalancer"]["scope"], &status["scopeSource"]],
        ["External", "Verified"]
    );
}

fn denial_is_reported_and_counted_until_it_ends(vendor: Vendor) {
    let world = running_on(vendor);
    let ingress = world.create_ready(owned());
    let tagged = world.tagged(SERVICE);
    let (read, write) = match vendor {
        Vendor::Aws => ("Describe", "AddTags"),
        Vendor::Gcp => (
            "compute.forwardingRules.list",
            "compute.forwardingRules.setLabels",
        ),
        Vendor::Azure => (
            "Microsoft.Network/loadBalancers/read",
            "Microsoft.Resources/tags/write",
        ),
    };

    world
        .traffic
        .inject(Request::is_cloud_write, vendor.denial());
    tagged.untag("owner");
    assert_mentions(&ingress.wait_for("TagsSynced=False/AccessDenied"), &[write]);
    let cloud = format!("cloud=\"{}\"", vendor.name());
    let denied = match vendor {
        Vendor::Aws => world
            .operator
            .metric("lbsteward_aws_calls_total", &[write, "denied"]),
        _ => world
            .operator
            .metric("lbsteward_cloud_calls_total", &[&cloud, write, "denied"]),
    };
    assert!(denied >= Some(1.0), "{denied:?}");
    world.traffic.heal();
    tagged.wait_for_tags(json!({"owner": "devops"}));
    ingress.wait_for("TagsSynced=True");

    world.traffic.inject(Request::is_cloud, vendor.denial());
    // If the denial starts in the middle of a read, the first message names a later call.
    eventually(
        read,
        || ingress.wait_for("TagsSynced=False/AccessDenied"),
        |message| message.contains(read),
    );
    world.traffic.heal();
    ingress.wait_for("TagsSynced=True");
}

fn throttling_is_not_mistaken_for_denial(vendor: Vendor) {
    let world = running_on(vendor);
    let ingress = world.create_ready(json!({}));
    world.traffic.inject(Request::is_cloud, vendor.throttling());

    ingress.edit(owned());

    ingress.wait_for("TagsSynced=Unknown/Throttled");
    world.traffic.heal();
    ingress.wait_for("TagsSynced=True");
    world
        .tagged(SERVICE)
        .assert_tags(json!({"owner": "devops"}));
}

fn a_response_that_is_not_from_the_api_verifies_nothing(vendor: Vendor) {
    let world = running_on(vendor);
    let ingress = world.create_ready(json!({}));
    let portal = Fault::Answer {
        status: 200,
        body: "<html>Please sign in</html>".into(),
    };
    world.traffic.inject(Request::is_cloud, portal);

    ingress.edit(owned());

    ingress.wait_for("TagsSynced=Unknown/CloudUnreachable");
    world.traffic.assert_none(Request::is_cloud_write);
}

fn load_balancers_beyond_the_first_page_are_tagged(vendor: Vendor) {
    let assert_tagged = |world: &World, count| {
        for tagged in many_tagged(world, count) {
            tagged.assert_tags(json!({"owner": "devops"}));
        }
    };
    if vendor == Vendor::Aws {
        // AWS load balancers are requested by name, at most 20 in one call.
        return assert_tagged(&World::on(vendor), 21);
    }
    World::alone_with(&["--cloud", vendor.name()], |world| {
        world.api().fill_a_page();
        assert_tagged(world, 2);
        world.traffic.wait_for(1, Request::asks_for_a_later_page);
    });
}

fn a_policy_reads_tags_before_overwriting_them_and_restores_them(vendor: Vendor) {
    let world = running_on(vendor);
    let theirs = world.foreign_service("theirs", json!({}));
    let tagged = world.tagged("theirs");
    let before = json!({"env": "prod", "tier": "gold"});
    tagged.tag(before.clone());

    let spec = json!({"services": "All", "enforced": {"env": "dev", "new": "1"}, "defaults": {"tier": "tin"}});
    let policy = world.policy("all", spec);
    tagged.wait_for_tags(json!({"env": "dev", "new": "1", "tier": "gold"}));
    policy.wait_for_status(|it| it["compliant"] == 1);
    world
        .traffic
        .assert_order(Request::is_cloud, Request::writes_service);

    policy.delete_with_tags();
    eventually_eq(|| theirs.annotations(), Value::Null);
    tagged.assert_tags(before);
}

fn an_exposure_policy_uses_the_scope_read_from_the_cloud(vendor: Vendor) {
    let world = running_on(vendor);
    world.foreign_service("inside", vendor.internal());
    let posing = json!({
        "apiVersion": "v1", "kind": "Service", "metadata": vendor.internal(),
        "spec": {"type": "LoadBalancer", "loadBalancerClass": "example.com/nobody", "ports": [{"port": 80}]},
    });
    let posing = world
        .cluster
        .apply(&world.service_path("posing"), &posing)
        .expect("a Service");
    world.provision_public(&[posing]);
    world.built_service("inside");

    let policy = world.exposure_policy(json!({}));

    let status = policy.wait_for_status(|it| {
        it["matched"] == 2 && it["compliant"] == 1 && it["violations"][0]["name"] == "posing"
    });
    assert_eq!(status["platform"], vendor.name());
    let rows: Value =
        serde_json::from_str(&world.audit(&["-o", "json"], "").exit(1)).expect("JSON");
    assert_eq!(
        [
            &rows[0]["result"],
            &rows[0]["scope"],
            &rows[1]["result"],
            &rows[1]["scope"]
        ],
        ["compliant", "Internal", "violation", "External"]
    );
    world
        .traffic
        .assert_none(|it| it.writes_service() || it.is_cloud_write());
}

fn audit_and_diff_read_the_cloud_and_write_nothing(vendor: Vendor) {
    let world = running_on(vendor);
    world.create_ready(owned()).wait_for("TagsSynced=True");
    let tagged = world.tagged(SERVICE);
    world.operator.stop();
    let auditor = world.replica();
    let diff = |spec| {
        let input = manifest(&world.namespace, "public", spec).to_string();
        auditor.read_only(
            "diff",
            &["-n", &world.namespace, "-f", "-", "-o", "json"],
            &input,
        )
    };
    let parse = |text: String| -> Value { serde_json::from_str(&text).expect("JSON") };
    auditor.audit(&[], "").exit(0);
    diff(owned()).exit(0);

    tagged.tag(json!({"env": "prod"}));
    let changes = parse(diff(json!({"tags": {"owner": "devops", "env": "dev"}})).exit(1));
    assert_eq!(
        [&changes[0]["key"], &changes[0]["from"], &changes[0]["to"]],
        ["env", "prod", "dev"]
    );

    tagged.tag(json!({"owner": "intruder"}));
    let rows = parse(auditor.audit(&["-o", "json"], "").exit(1));
    assert_eq!(
        json!([rows[0]["drifted"], rows[0]["scope"]]),
        json!([["owner"], "External"])
    );

    auditor.traffic.inject(Request::is_cloud, vendor.denial());
    assert_eq!(
        parse(auditor.audit(&["-o", "json"], "").exit(2))[0]["result"],
        "unknown"
    );
    auditor.traffic.assert_none(Request::is_write);
}
