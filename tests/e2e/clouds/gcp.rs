//! Tags on Google Cloud, where lbsteward writes them as labels on forwarding rules.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::{SERVICE, assert_off_without, calls_in_a_sweep, running_on};
use crate::harness::{
    Fault, Kind, Request, Vendor::Gcp, World, assert_mentions, eventually, numbered_tags, scoped,
    text, unused_address, with,
};

const FLAGS: [&str; 2] = ["LBSTEWARD_GCP_PROJECT", "LBSTEWARD_GCP_REGION"];
const LABELS: &str = "cloud.google.com/load-balancer-resource-labels";

#[test]
fn a_sweep_of_a_hundred_services_takes_at_most_three_calls() {
    assert!(calls_in_a_sweep(Gcp) <= 3);
}

#[test]
fn a_character_that_no_tag_may_have_is_not_blamed_on_aws() {
    let world = World::on(Gcp);
    for tags in [json!({"team": "R&D"}), json!({"R&D": "team"})] {
        let refusal = world.refusal_of(json!({"tags": tags}));
        assert_mentions(&refusal, &["on any platform"]);
        assert!(!refusal.contains("AWS"), "{refusal}");
    }
}

#[test]
fn without_its_flags_nothing_is_read_and_tags_need_not_be_valid_labels() {
    let world = assert_off_without(Gcp, FLAGS, json!({"Cost Center": "Shop"}));
    world.tagged(SERVICE).assert_tags(json!({}));
}

#[test]
fn an_internal_rule_is_labelled_and_its_scope_verified() {
    let world = running_on(Gcp);
    let ingress = world.create_ready(scoped("Internal"));

    ingress.edit(json!({"tags": {"owner": "devops", "empty": ""}}));

    ingress.wait_for("TagsSynced=True");
    world
        .tagged(SERVICE)
        .assert_tags(json!({"owner": "devops", "empty": ""}));
    let status = ingress.status();
    assert_eq!(
        [&status["loadBalancer"]["scope"], &status["scopeSource"]],
        ["Internal", "Verified"]
    );
    assert!(ingress.annotation(LABELS).is_null());
}

/// Returns the cluster ID that GKE puts in the names of this cluster's forwarding rules.
fn gke_cluster_id(world: &World) -> String {
    let uid = text(&world.cluster.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]);
    let alphabet: Vec<char> = ('0'..='9').chain('a'..='z').collect();
    let digest = Sha256::digest(uid);
    digest[..8]
        .iter()
        .map(|&it| alphabet[usize::from(it) % alphabet.len()])
        .collect()
}

#[test]
fn a_gke_rule_is_labelled_only_if_its_name_has_this_clusters_id() {
    let world = running_on(Gcp);
    let ingress = world.create(Kind::NeverBuilt.spec(json!({"tags": {"owner": "devops"}})));
    let (address, namespace) = (unused_address(), &world.namespace);
    let description = json!({"networking.gke.io/service-name": format!("{namespace}/{SERVICE}")});
    let rule = world.api().create_rule(
        &format!("k8s2-tcp-0therid0-{namespace}-{SERVICE}-x7"),
        json!({"description": description.to_string(), "IPAddress": address}),
    );

    world.set_ip(&ingress.wait_for_service(), &address);

    assert_mentions(
        &ingress.wait_for("TagsSynced=False/NotOwned"),
        &["0therid0", &gke_cluster_id(&world), "--cluster-id"],
    );
    world.operator.stop();
    world.traffic.inject(
        |it| it.has_query("fieldSelector", "metadata.name=kube-system"),
        Fault::kubernetes(403, "Forbidden"),
    );
    world.operator.start();
    assert_mentions(
        &ingress.wait_for("TagsSynced=False/AccessDenied"),
        &["list namespaces", "--cluster-id"],
    );
    world.traffic.assert_none(Request::is_cloud_write);
    world.operator.stop();
    world
        .operator
        .start_with(|it| it.args(["--cluster-id", "0therid0"]));
    rule.wait_for_tags(json!({"owner": "devops"}));
}

#[test]
fn rules_of_gkes_newer_controller_are_found_by_description_and_address_together() {
    let world = running_on(Gcp);
    let ingress = world.create(Kind::NeverBuilt.spec(json!({"tags": {"owner": "devops"}})));
    let service = ingress.wait_for_service();
    let (address, namespace) = (unused_address(), &world.namespace);
    let rule = |prefix: &str, service: &str, address: &str| {
        let description =
            json!({"networking.gke.io/service-name": format!("{namespace}/{service}")});
        let rule = json!({"description": description.to_string(), "IPAddress": address});
        world
            .api()
            .create_rule(&format!("k8s2-{prefix}-{namespace}-{service}-x7"), rule)
    };
    let here = gke_cluster_id(&world);
    let ours = [
        rule(&format!("tcp-{here}"), SERVICE, &address),
        rule(&format!("udp-{here}"), SERVICE, &address),
    ];
    let description = json!({"kubernetes.io/service-name": format!("{namespace}/{SERVICE}")});
    let others = [
        rule("tcp-there", SERVICE, &unused_address()),
        rule(&format!("tcp-{here}"), "shares-the-address", &address),
        world.api().create_rule(
            &format!("a{:031}", 7),
            json!({"description": description.to_string()}),
        ),
    ];

    world.set_ip(&service, &address);

    ingress.wait_for("TagsSynced=True");
    for rule in ours {
        assert_eq!(rule.tags(), json!({"owner": "devops"}));
    }
    for rule in others {
        world
            .traffic
            .assert_none(|it| it.mentions(rule.name()) && it.is_cloud_write());
        assert_eq!(rule.tags(), json!({}));
    }
}

#[test]
fn a_rule_that_only_has_the_address_is_left_alone() {
    let world = running_on(Gcp);
    let ingress = world.create(Kind::NeverBuilt.spec(json!({"tags": {"owner": "devops"}})));
    let rule = world.api().create_rule("made-by-hand", json!({}));

    world.set_ip(&ingress.wait_for_service(), &rule.address());

    assert_mentions(
        &ingress.wait_for("TagsSynced=False/NotOwned"),
        &[rule.name()],
    );
    world.traffic.assert_none(Request::is_cloud_write);
}

#[test]
fn labels_come_back_without_a_sweep_when_a_change_of_ports_recreates_the_rule() {
    let world = World::on(Gcp);
    world
        .operator
        .start_with(|it| it.args(["--drift-interval", "1h"]));
    let _policy = world.policy(
        "all",
        json!({"services": "All", "enforced": {"owner": "devops"}}),
    );
    world.foreign_service("theirs", json!({}));
    let ingress = world.create_ready(json!({}));
    let rules = [SERVICE, "theirs"].map(|it| world.api().behind(&world.built_service(it)));
    let ids = rules.each_ref().map(|rule| {
        rule.wait_for_tags(json!({"owner": "devops"}));
        rule.object()["id"].take()
    });

    ingress.edit(json!({"ports": [{"name": "web", "port": 8080}]}));
    world.cluster.patch(
        &world.service_path("theirs"),
        &json!({"spec": {"ports": [{"port": 8080}]}}),
    );

    for (rule, old) in rules.iter().zip(ids) {
        eventually(
            "a new rule with the labels",
            || rule.object(),
            |it| it["id"] != old && it["labels"] == json!({"owner": "devops"}),
        );
    }
}

#[test]
fn a_tag_that_is_not_a_valid_label_is_refused_with_its_key_in_the_message() {
    let world = running_on(Gcp);
    let long = "x".repeat(64);
    for (key, value) in [
        ("Owner", "devops"),
        ("team", "Shop"),
        ("example.com/app", "web"),
        ("1st", "x"),
        ("long", &long),
    ] {
        let ingress = world.create(json!({"tags": {key: value}}));
        assert_mentions(&ingress.wait_for("Admitted=False/InvalidTag"), &[key]);
    }
    world
        .traffic
        .assert_none(|it| it.is_cloud_write() || it.creates_service());
}

#[test]
fn labels_whose_operation_fails_are_not_verified() {
    let world = running_on(Gcp);
    let ingress = world.create_ready(json!({"tags": {"owner": "devops"}}));

    ingress.edit(json!({"tags": {"fails-later": "x"}}));

    let failed = || {
        ["False/TagRefused", "Unknown/CloudUnreachable"]
            .map(|it| ingress.has(&format!("TagsSynced={it}")))
    };
    eventually("the failure to be reported", failed, |it| {
        it.contains(&true)
    });
    assert_ne!(ingress.tag_status("fails-later")["state"], "Verified");
    world
        .tagged(SERVICE)
        .assert_tags(json!({"owner": "devops"}));
    ingress.edit(json!({"tags": {"fails-later": null}}));
    ingress.wait_for("TagsSynced=True");
}

#[test]
fn a_service_whose_labels_the_cloud_controller_replaces_is_never_labelled() {
    let world = running_on(Gcp);
    let ingress = world.create_ready(json!({}));
    ingress.edit_service(json!({"metadata": {"annotations": {LABELS: "team=shop"}}}));

    ingress.edit(json!({"tags": {"owner": "devops"}}));

    assert_mentions(&ingress.wait_for("TagsSynced=False/Conflict"), &[LABELS]);
    world.wait_for_sweeps(1);
    world.traffic.assert_none(Request::is_cloud_write);
    assert_eq!(ingress.annotation(LABELS), "team=shop");

    ingress.edit_service(json!({"metadata": {"annotations": {LABELS: null}}}));
    world
        .tagged(SERVICE)
        .wait_for_tags(json!({"owner": "devops"}));
}

#[test]
fn on_openshift_the_project_the_region_and_the_labels_are_those_of_infrastructure() {
    World::alone_with(&["--cloud", "gcp"], |world| {
        let [project, region] = FLAGS.map(|it| world.cloud_variable(it));
        let labels = json!([{"key": "cluster", "value": "prod"}]);
        world.pose_as_openshift(json!({
            "type": "GCP", "gcp": {"projectID": project, "region": region, "resourceLabels": labels},
        }));
        world.operator.start_with(|it| {
            it.arg("--cloud-api")
                .env_remove("LBSTEWARD_PLATFORM")
                .env_remove(FLAGS[0])
                .env_remove(FLAGS[1])
        });

        world.create_ready(json!({"tags": {"owner": "devops"}}));

        world
            .tagged(SERVICE)
            .wait_for_tags(json!({"cluster": "prod", "owner": "devops"}));
    });
}

#[test]
fn labels_follow_a_change_of_scope() {
    let world = running_on(Gcp);
    let ingress = world.create_ready(json!({"tags": {"owner": "devops"}}));

    ingress.edit(scoped("Internal"));

    ingress.wait_for_status(|it| {
        it["loadBalancer"]["scope"] == "Internal" && it["scopeSource"] == "Verified"
    });
    world
        .tagged(SERVICE)
        .wait_for_tags(json!({"owner": "devops"}));
    ingress.wait_until_ready();
}

#[test]
fn a_rule_at_the_label_limit_keeps_its_foreign_labels_and_ours_are_still_repaired() {
    let world = running_on(Gcp);
    let ingress = world.create_ready(json!({"tags": {"owner": "devops"}}));
    let (rule, theirs) = (world.tagged(SERVICE), numbered_tags("theirs", 63));
    rule.tag(theirs.clone());

    ingress.edit(json!({"tags": {"owner": "edge", "extra": "1"}}));

    assert_mentions(
        &ingress.wait_for("TagsSynced=False/TooManyTags"),
        &["extra"],
    );
    rule.wait_for_tags(with(theirs, json!({"owner": "edge"})));
}

#[test]
fn a_denied_poll_of_an_operation_reports_the_missing_permission() {
    let world = running_on(Gcp);
    world.traffic.inject(
        |it| it.is_cloud() && it.mentions("/operations/"),
        Gcp.denial(),
    );

    let ingress = world.create(json!({"tags": {"owner": "devops"}}));

    assert_mentions(
        &ingress.wait_for("TagsSynced=False/AccessDenied"),
        &["compute.regionOperations.get"],
    );
}

#[test]
fn a_key_file_that_is_created_after_the_start_is_used() {
    let world = World::on(Gcp);
    let folder = tempfile::tempdir().expect("a temporary folder");
    let (variable, file) = (
        "GOOGLE_APPLICATION_CREDENTIALS",
        folder.path().join("key.json"),
    );
    world.operator.start_with(|it| it.env(variable, &file));
    let ingress = world.create(json!({"tags": {"owner": "devops"}}));
    assert_mentions(
        &ingress.wait_for("TagsSynced=Unknown/CloudUnreachable"),
        &[variable, "cannot be opened"],
    );

    std::fs::copy(world.cloud_variable(variable), &file).expect("a key file");

    ingress.wait_for("TagsSynced=True");
}
