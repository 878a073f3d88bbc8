//! `lbsteward nodes` with OpenStack as its source.

use k8s_openapi::jiff::SignedDuration;
use serde_json::{Value, json};

use crate::harness::{
    NodeWorld, OpenStack, Request, Server, assert_mentions, eventually, eventually_eq, items, text,
    with,
};

const HOST: &str = "example.com/hypervisor";

fn password(password: &str) -> Value {
    json!({
        "username": "steward", "user_domain_name": "Corp", "password": password,
        "project_name": "routers", "project_domain_id": "default",
    })
}

fn store(world: &NodeWorld, cloud: &OpenStack, auth: Value) {
    let data = json!({"clouds.yaml": cloud.clouds_yaml(auth), "ca.crt": cloud.authority});
    world.secret("openstack", data);
}

/// Declares a NodeMetadata that labels Nodes with their host ID. `source` is merged into its
/// `spec.openstack`.
fn declare(world: &NodeWorld, source: Value) {
    let secret = json!({"namespace": "lbsteward-system", "name": "openstack"});
    let usual = json!({"credentialsSecret": secret, "labels": {HOST: "HostID"}});
    world.declare(json!({"openstack": with(usual, source)}));
}

fn provided_by(provider_id: String) -> Value {
    json!({"spec": {"providerID": provider_id}})
}

fn on(host: &str) -> Value {
    json!({HOST: Server::host_id(host)})
}

/// Stores valid credentials, and creates the Node `a`, whose server runs on `kvm-1` in `east`.
fn one_node() -> (NodeWorld, OpenStack) {
    let world = NodeWorld::new();
    let cloud = OpenStack::start(&world);
    let id = cloud.boot("a", "east", "kvm-1");
    world.create_node("a", provided_by(format!("openstack:///{id}")));
    store(&world, &cloud, password(OpenStack::PASSWORD));
    (world, cloud)
}

fn one_labelled_node() -> (NodeWorld, OpenStack) {
    let (world, cloud) = one_node();
    declare(&world, json!({}));
    world.wait_for("Ready=True");
    assert_eq!(world.labels("a"), on("kvm-1"));
    (world, cloud)
}

#[track_caller]
fn assert_not_leaked(world: &NodeWorld, secrets: &[&str]) {
    let writes = world.traffic.matching(Request::is_write);
    let told = format!("{} {} {writes:?}", world.operator.log(), world.status());
    for secret in secrets {
        assert!(!told.contains(secret), "{secret:?} is in:\n{told}");
    }
}

#[test]
fn keystone_and_nova_on_plain_http_each_get_one_warning() {
    let (world, mut cloud) = one_labelled_node();
    let warnings = || world.events("UnencryptedEndpoint");
    cloud.wait_for_polls(1);
    assert_eq!(warnings().len(), 0);
    let (keystone, nova) = (cloud.also_in_the_clear(), cloud.also_in_the_clear());
    cloud.state().catalog_url = Some(nova.clone());
    cloud.state().token_lifetime = SignedDuration::from_secs(2);

    let auth_url = format!("{}/identity/v3", keystone.replace("//", "//me:in-the-url@"));
    let auth = with(password(OpenStack::PASSWORD), json!({"auth_url": auth_url}));
    store(&world, &cloud, auth);

    eventually("three new logins", || cloud.state().logins, |it| *it > 3);
    world.wait_for("Ready=True");
    let said = eventually("the warnings", warnings, |it| it.len() >= 2);
    assert_eq!(said.len(), 2, "{said:?}");
    assert_mentions(
        &said.join("\n"),
        &["Keystone is at", &keystone, "Nova", &nova],
    );
    assert_eq!(world.operator.log().matches("in the clear").count(), 2);
    assert_not_leaked(
        &world,
        &[OpenStack::PASSWORD, OpenStack::TOKEN_PREFIX, "in-the-url"],
    );
}

#[test]
fn every_attribute_becomes_a_label_but_the_host_name_needs_an_admin() {
    let (world, cloud) = one_node();
    cloud.change("a", |it| it.metadata = json!({"tier": "edge"}));
    let labels = json!({
        "host": "HostName", "zone": "AvailabilityZone", "region": "Region", "flavor": "Flavor",
        "tier": "Metadata:tier", "absent": "Metadata:absent",
    });
    declare(&world, json!({"labels": labels}));

    let seen = json!({"zone": "east-1", "region": "east", "flavor": "m1.large", "tier": "edge"});
    let seen = with(on("kvm-1"), seen);
    world.wait_for_labels("a", seen.clone());
    assert_eq!(world.annotations("a"), json!({}));

    cloud.state().is_admin = true;
    world.wait_for_labels("a", with(seen, json!({"host": "kvm-1"})));
}

#[test]
fn an_application_credential_logs_in_without_a_scope() {
    let (world, cloud) = one_node();
    let auth = json!({
        "application_credential_id": "app-1", "project_name": "routers",
        "application_credential_secret": OpenStack::APPLICATION_SECRET,
    });
    store(&world, &cloud, auth);
    declare(&world, json!({}));

    world.wait_for_labels("a", on("kvm-1"));
    assert_not_leaked(&world, &[OpenStack::APPLICATION_SECRET]);
}

#[test]
fn a_migration_relabels_and_a_dropped_key_is_removed_but_a_foreign_key_stays() {
    let (world, cloud) = one_labelled_node();
    let foreign = json!({"example.com/team": "edge"});
    world.patch_node(
        "a",
        json!({"metadata": {"labels": foreign, "annotations": foreign}}),
    );

    cloud.change("a", |it| it.host = "kvm-2");
    world.wait_for_labels("a", with(on("kvm-2"), foreign.clone()));

    declare(&world, json!({"labels": {HOST: null, "region": "Region"}}));
    world.wait_for_labels("a", with(json!({"region": "east"}), foreign.clone()));

    world.undeclare();
    world.wait_for_labels("a", foreign.clone());
    assert_eq!(world.node("a")["metadata"]["annotations"], foreign);
    eventually_eq(|| cloud.state().tokens.len(), 0);
}

#[test]
fn a_node_is_looked_up_in_its_own_region_with_either_form_of_provider_id() {
    let (world, cloud) = one_node();
    let id = cloud.boot("regional", "west", "kvm-2");
    world.create_node("regional", provided_by(format!("openstack://west/{id}")));
    cloud.boot("twin", "east", "kvm-3");
    cloud.change("twin", |it| it.id = id);
    let id = cloud.boot("legacy", "west", "kvm-4");
    world.create_node("legacy", provided_by(format!("openstack:///{id}")));
    declare(&world, json!({"labels": {"region": "Region"}}));

    world.wait_for("Ready=True");
    for (node, host, region) in [
        ("a", "kvm-1", "east"),
        ("regional", "kvm-2", "west"),
        ("legacy", "kvm-4", "west"),
    ] {
        assert_eq!(
            world.labels(node),
            with(on(host), json!({"region": region}))
        );
    }
}

#[test]
fn a_provider_id_is_written_only_on_request_and_never_changed() {
    let (world, cloud) = one_node();
    let provider_id = |node| world.node(node)["spec"]["providerID"].take();
    let original = provider_id("a");
    let by_uuid = cloud.boot("named-otherwise", "west", "kvm-2");
    let info = json!({"nodeInfo": {"systemUUID": by_uuid.to_uppercase()}});
    world.create_node("by-uuid", json!({}));
    world.patch_node("by-uuid/status", json!({"status": info}));
    cloud.boot("by-uuid", "east", "a-namesake's-host");

    declare(&world, json!({}));
    world.wait_for_labels("by-uuid", on("kvm-2"));
    assert_eq!(provider_id("by-uuid"), Value::Null);

    declare(&world, json!({"providerID": "Regional"}));
    eventually_eq(
        || provider_id("by-uuid"),
        format!("openstack://west/{by_uuid}"),
    );

    declare(&world, json!({"providerID": "Legacy"}));
    world.wait_for("Ready=True");
    let by_name = cloud.boot("by-name", "east", "kvm-3");
    world.create_node("by-name", json!({}));
    world.wait_for_labels("by-name", on("kvm-3"));
    assert_eq!(provider_id("by-name"), format!("openstack:///{by_name}"));
    assert_eq!(
        provider_id("by-uuid"),
        format!("openstack://west/{by_uuid}")
    );
    assert_eq!(provider_id("a"), original);
    assert!(!world.operator.log().contains("could not be updated"));
}

#[test]
fn invalid_values_map_to_distinct_labels_with_the_original_in_an_annotation() {
    let (world, cloud) = one_node();
    cloud.boot("b", "east", "kvm-1");
    world.create_node("b", json!({}));
    cloud.change("a", |it| it.metadata = json!({"rack": "Rack 4 / Row B"}));
    cloud.change("b", |it| it.metadata = json!({"rack": "Rack 4 : Row B"}));
    declare(
        &world,
        json!({"labels": {HOST: null, "rack": "Metadata:rack"}}),
    );

    world.wait_for("Ready=True");
    assert_mentions(&text(&world.labels("a")["rack"]), &["Rack-4-Row-B"]);
    assert_ne!(world.labels("a"), world.labels("b"));
    assert_eq!(world.annotations("a"), json!({"rack": "Rack 4 / Row B"}));

    world.operator.restart();
    cloud.change("b", |it| it.metadata = json!({"rack": "Rack 4 / Row B"}));
    let mapped = world.labels("a");
    cloud.change("a", |it| it.metadata = json!({"rack": "r5"}));
    world.wait_for_labels("b", mapped);
    world.wait_for_labels("a", json!({"rack": "r5"}));
    assert_eq!(world.annotations("a"), json!({}));
}

#[test]
fn a_source_that_is_down_or_a_server_that_is_gone_removes_nothing() {
    let (world, cloud) = one_labelled_node();
    world.traffic.forget();

    cloud.state().regions_down.extend(["east", "west"]);
    assert_mentions(
        &world.wait_for("SourcesReachable=Unknown/CloudUnreachable"),
        &["503"],
    );
    world.operator.restart();
    cloud.wait_for_polls(1);

    cloud.state().servers.clear();
    cloud.state().regions_down.clear();
    world.wait_for("NodesSynced=False/InstanceNotFound");
    assert_eq!(world.status()["problems"][0]["node"], "a");
    assert_eq!(world.labels("a"), on("kvm-1"));
    world.traffic.assert_none(Request::writes_node);
}

#[test]
fn a_region_that_is_down_does_not_block_other_regions() {
    let (world, cloud) = one_labelled_node();
    let id = cloud.boot("b", "west", "kvm-2");
    world.create_node("b", provided_by(format!("openstack://west/{id}")));
    world.wait_for_labels("b", on("kvm-2"));

    cloud.state().regions_down.insert("west");
    assert_mentions(&world.wait_for("NodesSynced=Unknown"), &["west"]);
    cloud.change("a", |it| it.host = "kvm-3");

    world.wait_for_labels("a", on("kvm-3"));
    assert_eq!(world.labels("b"), on("kvm-2"));
}

#[test]
fn the_status_lists_at_most_twenty_problems() {
    let (world, _cloud) = one_labelled_node();
    for n in 0..25 {
        world.create_node(&format!("stray-{n}"), json!({}));
    }
    let status = eventually("all Nodes", || world.status(), |it| it["matched"] == 26);
    assert_eq!(status["synced"], 1);
    assert_eq!(items(&status["problems"]).len(), 20);
}

#[test]
fn a_token_is_reused_replaced_when_refused_and_revoked_at_the_end() {
    let (world, cloud) = one_labelled_node();
    cloud.wait_for_polls(2);
    assert_eq!(cloud.state().logins, 1);

    cloud.state().tokens.clear();
    cloud.change("a", |it| it.host = "kvm-2");
    world.wait_for_labels("a", on("kvm-2"));
    assert_eq!(cloud.state().logins, 2);
    world.traffic.assert_none(|it| it.mentions("AccessDenied"));

    world.operator.stop();
    assert_eq!(cloud.state().tokens.len(), 0);
    assert_not_leaked(&world, &[OpenStack::PASSWORD, OpenStack::TOKEN_PREFIX]);
}

#[test]
fn a_token_is_renewed_before_it_expires() {
    let (world, cloud) = one_node();
    cloud.state().token_lifetime = SignedDuration::from_secs(6);
    declare(&world, json!({}));

    eventually("a second login", || cloud.state().logins, |it| *it >= 2);
    cloud.change("a", |it| it.host = "kvm-2");
    world.wait_for_labels("a", on("kvm-2"));
    assert_eq!(cloud.state().refused_listings, 0);
}

#[test]
fn a_wrong_password_is_tried_only_once_and_a_corrected_one_immediately() {
    let (world, cloud) = one_node();
    world.operator.stop();
    world
        .operator
        .start_with(|it| it.args(["--drift-interval", "1h"]));
    store(&world, &cloud, password("mistyped-horse"));
    declare(&world, json!({}));

    world.wait_for("SourcesReachable=False/AccessDenied");
    world.traffic.wait_for(3, |it| it.path_has("/secrets/"));
    assert_eq!(cloud.state().logins, 1);

    store(&world, &cloud, password(OpenStack::PASSWORD));
    world.wait_for_labels("a", on("kvm-1"));
    assert_not_leaked(&world, &["mistyped-horse", OpenStack::PASSWORD]);
}

#[test]
fn a_clouds_yaml_is_read_as_openstacks_own_client_reads_it() {
    let (world, cloud) = one_node();
    let untidy = json!({"tenant_name": "routers", "application_credential_id": "", "application_credential_secret": ""});
    let clouds = cloud.clouds_yaml(with(password(OpenStack::PASSWORD), untidy));
    let clouds = format!("{clouds}  unrelated: {{profile: vendor}}\n  empty:\n");
    world.secret(
        "openstack",
        json!({"clouds.yaml": clouds, "cacert": cloud.authority}),
    );

    declare(&world, json!({}));

    world.wait_for("Ready=True");
    assert_eq!(world.labels("a"), on("kvm-1"));
}

#[test]
fn a_malformed_clouds_yaml_is_reported_and_not_quoted() {
    let (world, _cloud) = one_node();
    let broken = "clouds:\n  openstack:\n    auth: {password: \"hunter-two";
    world.secret("openstack", json!({"clouds.yaml": broken}));
    declare(&world, json!({}));

    let message = world.wait_for("SourcesReachable=False/InvalidCredentials");
    assert_mentions(&message, &["lbsteward-system/openstack", "malformed"]);
    assert_not_leaked(&world, &["hunter-two"]);
}

#[test]
fn an_untrusted_keystone_is_sent_no_password() {
    let world = NodeWorld::new();
    let cloud = OpenStack::start(&world);
    let clouds = cloud.clouds_yaml(password(OpenStack::PASSWORD));
    world.secret("openstack", json!({"clouds.yaml": clouds}));
    declare(&world, json!({}));

    assert_mentions(
        &world.wait_for("SourcesReachable=Unknown/CloudUnreachable"),
        &["certificate"],
    );
    assert_eq!(cloud.state().logins, 0);
}

#[test]
fn calls_grow_with_pages_and_not_with_nodes_or_labels() {
    let (world, cloud) = one_node();
    cloud.state().page_size = 5;
    for name in (0..11).map(|n| format!("node-{n}")) {
        let id = cloud.boot(&name, "east", "kvm-1");
        world.create_node(&name, provided_by(format!("openstack:///{id}")));
    }
    world.operator.stop();
    declare(
        &world,
        json!({"labels": {"zone": "AvailabilityZone", "flavor": "Flavor"}}),
    );
    world
        .operator
        .start_with(|it| it.args(["--drift-interval", "1h"]));

    world.wait_for("Ready=True");
    assert_eq!(world.status()["synced"], 12);
    let pages = [true, false, false].map(|is_first| ("east".to_owned(), is_first));
    assert_eq!(cloud.state().listings, pages);
    assert_eq!(world.traffic.matching(Request::writes_node).len(), 12);
}

#[test]
fn nothing_is_written_once_all_nodes_are_in_sync() {
    let (world, cloud) = one_labelled_node();
    cloud.wait_for_polls(1);
    world.traffic.forget();

    world.heartbeats("a", 20);
    cloud.wait_for_polls(1);
    world.operator.restart();
    cloud.wait_for_polls(2);

    world.traffic.assert_none(Request::is_write);
}
