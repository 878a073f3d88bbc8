//! Tags on Azure, where lbsteward writes them to a Service's public IP.

use serde_json::{Value, json};

use super::{SERVICE, assert_off_without, calls_in_a_sweep, running_on};
use crate::harness::{
    Fault, Ingress, Kind, Request, Vendor::Azure, World, assert_mentions, eventually_eq, scoped,
    with,
};

const TAGS: &str = "service.beta.kubernetes.io/azure-pip-tags";

fn owned() -> Value {
    json!({"tags": {"owner": "devops"}})
}

#[test]
fn a_sweep_of_a_hundred_services_takes_at_most_four_calls() {
    assert!(calls_in_a_sweep(Azure) <= 4);
}

#[test]
fn without_its_flags_nothing_is_read_and_the_annotation_carries_the_tags() {
    let flags = [
        "LBSTEWARD_AZURE_SUBSCRIPTION",
        "LBSTEWARD_AZURE_RESOURCE_GROUP",
    ];
    let world = assert_off_without(Azure, flags, json!({"owner": "devops"}));
    world
        .tagged(SERVICE)
        .wait_for_tags(json!({"owner": "devops"}));
}

#[test]
fn only_the_services_own_public_ip_is_written_and_the_annotation_matches_it() {
    let world = running_on(Azure);
    let ingress = world.create_ready(json!({"tags": {"owner": "devops", "trial": "q3"}}));
    let ip = world.api().behind(&ingress.service());
    ip.untag("owner");
    ip.wait_for_tags(json!({"owner": "devops", "trial": "q3"}));

    ingress.edit(json!({"tags": {"trial": null}}));

    ip.wait_for_tags(json!({"owner": "devops"}));
    assert_eq!(ingress.annotation(TAGS), "owner=devops");
    let path = format!(
        "/publicIPAddresses/{}/providers/Microsoft.Resources/tags/default",
        ip.name()
    );
    let mut operations = Vec::new();
    for write in world.traffic.matching(Request::is_cloud_write) {
        assert!(write.mentions(&path), "{write:?}");
        if let Request::Rest { body, .. } = write {
            operations.push(body["operation"].to_string());
        }
    }
    operations.sort();
    operations.dedup();
    assert_eq!(operations, ["\"Delete\"", "\"Merge\""]);
    for balancer in world.api().list("loadBalancers") {
        assert!(balancer["tags"]["owner"].is_null(), "{balancer}");
    }
}

#[track_caller]
fn assert_nothing_to_tag(world: &World, ingress: &Ingress, why: &str, scope: &str) {
    ingress.wait_for_status(|it| it["scopeSource"] == "Verified");
    assert_mentions(
        &ingress.wait_for("TagsSynced=Unknown/NotVerifiable"),
        &[why],
    );
    ingress.wait_until_ready();
    assert_eq!(ingress.status()["loadBalancer"]["scope"], scope);
    world.wait_for_sweeps(1);
    world.traffic.assert_none(Request::is_cloud_write);
}

#[test]
fn an_internal_service_has_nothing_to_tag_and_its_scope_is_still_verified() {
    let world = running_on(Azure);
    let ingress = world.create(with(scoped("Internal"), owned()));
    assert_nothing_to_tag(&world, &ingress, "no public IP", "Internal");
}

#[test]
fn a_public_ip_that_the_user_supplied_is_never_written() {
    let world = running_on(Azure);
    let ip = world
        .api()
        .create_public_ip("brought-along", json!({"owner": "network"}));
    let annotations = json!({"service.beta.kubernetes.io/azure-pip-name": ip.name()});

    let ingress = world.create(with(
        owned(),
        json!({"service": {"annotations": annotations}}),
    ));

    assert_nothing_to_tag(&world, &ingress, ip.name(), "External");
    assert_eq!(ip.tags(), json!({"owner": "network"}));
}

#[test]
fn a_key_that_exists_in_another_case_is_overwritten_and_restored_without_a_loop() {
    let world = running_on(Azure);
    let theirs = world.foreign_service("theirs", json!({}));
    let ip = world.api().behind(&world.built_service("theirs"));
    ip.tag(json!({"OWNER": "shop"}));
    let values = || Value::from_iter(ip.tags().as_object().expect("tags").values().cloned());

    let policy = world.policy(
        "all",
        json!({"services": "All", "enforced": {"owner": "devops"}}),
    );

    policy.wait_for_status(|it| it["compliant"] == 1);
    eventually_eq(values, json!(["devops"]));
    world.assert_quiet();
    policy.delete_with_tags();
    eventually_eq(|| theirs.annotations(), Value::Null);
    assert_eq!(values(), json!(["shop"]));
}

#[test]
fn a_value_that_changes_only_in_case_is_applied_though_the_cloud_controller_sees_no_change() {
    let world = running_on(Azure);
    let ingress = world.create_ready(owned());

    ingress.edit(json!({"tags": {"owner": "DevOps"}}));

    world
        .tagged(SERVICE)
        .wait_for_tags(json!({"owner": "DevOps"}));
    ingress.wait_for("TagsSynced=True");
}

#[test]
fn the_cloud_controllers_ownership_tags_are_refused_in_upper_and_lower_case() {
    let world = running_on(Azure);
    for key in ["service", "Service", "K8s-Azure-Service", "example.com/app"] {
        let ingress = world.create(json!({"tags": {key: "web"}}));
        assert_mentions(&ingress.wait_for("Admitted=False"), &[key]);
    }
    world.traffic.assert_none(Request::creates_service);
}

#[test]
fn workload_identity_works_and_its_token_file_may_come_late() {
    let world = World::on(Azure);
    let folder = tempfile::tempdir().expect("a temporary folder");
    let file = folder.path().join("token");
    world.operator.start_with(|it| {
        it.env_remove("AZURE_CLIENT_SECRET")
            .env("AZURE_FEDERATED_TOKEN_FILE", &file)
    });
    let ingress = world.create(owned());
    let advice = ingress.wait_for("TagsSynced=Unknown/CloudUnreachable");
    assert_mentions(&advice, &["AZURE_FEDERATED_TOKEN_FILE"]);

    std::fs::write(&file, "made-up-assertion").expect("a token file");

    ingress.wait_for("TagsSynced=True");
    assert!(!world.operator.log().contains("made-up-assertion"));
}

#[test]
fn no_token_or_secret_reaches_the_log_or_the_status() {
    let world = World::on(Azure);
    world
        .operator
        .start_with(|it| it.args(["--log-level", "debug"]));
    let ingress = world.create_ready(owned());
    let token = world.aws.authorizations()[0].replace("Bearer ", "");
    let secret = world.cloud_variable("AZURE_CLIENT_SECRET");
    let error = json!({"error": {"code": "InvalidAuthenticationToken", "message": format!("{token} {secret}")}});

    world.traffic.inject(
        Request::is_cloud,
        Fault::Answer {
            status: 401,
            body: error.to_string(),
        },
    );

    ingress.wait_for("TagsSynced=Unknown/CloudUnreachable");
    let events = world.kubectl("get events -o json", "").success();
    for said in [world.operator.log(), ingress.status().to_string(), events] {
        let leak = said
            .lines()
            .find(|it| it.contains(&token) || it.contains(secret));
        assert_eq!(leak, None);
    }
}

#[test]
fn tags_come_back_when_a_service_turns_internal_and_public_again() {
    let world = running_on(Azure);
    let ingress = world.create_ready(json!({"tags": {"owner": "devops", "trial": "q3"}}));

    let mut spec = scoped("Internal");
    spec["tags"] = json!({"trial": null});
    ingress.edit(spec);
    ingress.wait_for("TagsSynced=Unknown/NotVerifiable");
    ingress.wait_until_ready();
    ingress.edit(scoped("External"));

    ingress.wait_for_status(|it| {
        it["loadBalancer"]["scope"] == "External" && it["scopeSource"] == "Verified"
    });
    ingress.wait_for("TagsSynced=True");
    world
        .tagged(SERVICE)
        .assert_tags(json!({"owner": "devops"}));
}

#[test]
fn a_key_whose_case_changes_in_the_spec_keeps_its_tag() {
    let world = running_on(Azure);
    let ingress = world.create_ready(owned());
    let ip = world.api().behind(&ingress.service());

    ingress.edit(json!({"tags": {"owner": null, "Owner": "edge"}}));

    ingress.wait_for("TagsSynced=True");
    world.assert_quiet();
    assert_eq!(ip.tags().to_string().to_lowercase(), r#"{"owner":"edge"}"#);
    assert_eq!(ingress.annotation(TAGS), "Owner=edge");
}

#[test]
fn values_that_the_annotation_cannot_hold_are_written_through_the_api() {
    let world = running_on(Azure);
    let tags = json!({"query": "a=b", "empty": ""});
    let ingress = world.create_ready(json!({"tags": tags}));

    ingress.wait_for("TagsSynced=True");
    world.tagged(SERVICE).assert_tags(tags);
    ingress.edit(json!({"tags": null}));
    world.tagged(SERVICE).wait_for_tags(json!({}));
}

#[test]
fn a_policy_and_an_audit_agree_on_a_users_own_ip_and_on_an_internal_service() {
    let world = running_on(Azure);
    let ip = world
        .api()
        .create_public_ip("the-networks-own", json!({"owner": "network"}));
    let brought = json!({"annotations": {"service.beta.kubernetes.io/azure-pip-name": ip.name()}});
    for (name, metadata) in [("brought", brought), ("inside", Azure.internal())] {
        world.foreign_service(name, metadata);
        world.built_service(name);
    }

    let policy = world.policy(
        "all",
        json!({"services": "All", "enforced": {"owner": "devops"}}),
    );

    let status = policy.wait_for_status(|it| {
        it["compliant"] == 1 && it["violations"][0]["reason"] == "ValueNotAllowed"
    });
    assert_mentions(&status["violations"].to_string(), &["brought", "network"]);
    let table = world.audit(&[], "").exit(1);
    assert_mentions(&table, &["1 compliant, 1 in violation", "-internal/a"]);
    world.wait_for_sweeps(2);
    world.traffic.forget();
    world.operator.restart();
    world.wait_for_sweeps(3);
    world.traffic.assert_none(Request::is_write);

    ip.tag(json!({"owner": "devops"}));
    policy.wait_for_status(|it| it["compliant"] == 2);
    world.audit(&[], "").exit(0);
}

#[test]
fn a_policy_leaves_no_trace_on_services_that_have_nothing_to_tag() {
    let world = running_on(Azure);
    let ip = world
        .api()
        .create_public_ip("the-users-own", json!({"owner": "network"}));
    let brought = json!({"annotations": {"service.beta.kubernetes.io/azure-pip-name": ip.name()}});
    let services = [("inside", Azure.internal()), ("brought", brought)].map(|(name, metadata)| {
        let service = world.foreign_service(name, metadata.clone());
        world.built_service(name);
        (service, metadata)
    });
    let policy = world.policy(
        "all",
        json!({"services": "All", "enforced": {"owner": "devops"}}),
    );
    policy.wait_for_status(|it| it["matched"] == 2);
    world.wait_for_sweeps(2);

    policy.delete_with_tags();

    for (service, metadata) in services {
        eventually_eq(|| service.annotations(), metadata["annotations"].clone());
    }
    assert_eq!(ip.tags(), json!({"owner": "network"}));
    world.traffic.assert_none(Request::is_cloud_write);
}

#[test]
fn a_restored_service_with_the_name_and_address_of_another_gets_no_write() {
    let world = running_on(Azure);
    let ingress = world.create(Kind::NeverBuilt.spec(owned()));
    let marks = json!({"k8s-azure-service": format!("{}/{SERVICE}", world.namespace)});
    let theirs = world
        .api()
        .create_public_ip(&format!("other-a{:031}", 7), marks);

    world.set_ip(&ingress.wait_for_service(), &theirs.address());

    ingress.wait_for("LoadBalancerReady=False/Missing");
    world.wait_for_sweeps(1);
    world.traffic.assert_none(Request::is_cloud_write);
}

#[test]
fn a_refused_login_shows_its_aadsts_number_and_not_the_secret() {
    let world = World::on(Azure);
    world
        .operator
        .start_with(|it| it.env("AZURE_CLIENT_SECRET", "made-up-and-wrong"));

    let ingress = world.create(owned());

    assert_mentions(
        &ingress.wait_for("TagsSynced=Unknown/CloudUnreachable"),
        &["AADSTS7000215"],
    );
    for said in [world.operator.log(), ingress.status().to_string()] {
        assert!(!said.contains("made-up-and-wrong"), "{said}");
    }
}

#[test]
fn a_deny_assignment_is_named_and_not_blamed_on_the_role() {
    let world = running_on(Azure);
    let ingress = world.create_ready(owned());
    world.traffic.inject(
        Request::is_cloud_write,
        Fault::azure(403, "DenyAssignmentAuthorizationFailed"),
    );

    ingress.edit(json!({"tags": null}));

    let message = ingress.wait_for("TagsSynced=False/AccessDenied");
    assert_mentions(&message, &["deny assignment", "node resource group"]);
    assert!(!message.contains("lbsteward's role"), "{message}");
}
