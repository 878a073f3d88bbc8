//! `lbsteward run` as a process: probes, logs, signals and start-up errors.

use serde_json::{Value, json};

use crate::harness::{Fault, Kind, Request, World, assert_mentions, eventually_eq};

/// Asserts exit code 1, and returns the one line that is not an ordinary log entry.
#[track_caller]
fn fatal_error(world: &World) -> String {
    assert_eq!(world.operator.wait_for_exit(), Some(1));
    let log = world.operator.log();
    let lines: Vec<_> = log.lines().filter(|line| !line.contains("INFO")).collect();
    assert_eq!(lines.len(), 1, "{log}");
    lines[0].into()
}

#[test]
fn the_operator_is_healthy_at_once_and_ready_when_it_has_read_the_cluster() {
    let world = World::without_operator();
    world.traffic.inject(
        |it| it.path_has("/services"),
        Fault::kubernetes(500, "InternalError"),
    );
    world.operator.start();

    world.traffic.wait_for(1, |it| it.path_has("/services"));
    eventually_eq(|| world.operator.probe("/healthz"), Some(200));
    assert_eq!(world.operator.probe("/readyz"), Some(503));

    world.traffic.heal();
    eventually_eq(|| world.operator.probe("/readyz"), Some(200));
}

#[test]
fn json_logs_are_one_object_a_line_and_name_the_ingresscontroller() {
    let world = World::without_operator();
    world
        .operator
        .start_with(|it| it.args(["--log-format", "json"]));
    world
        .create_named("edge", Kind::NeverBuilt.spec(json!({})))
        .wait_for("Admitted=True");
    world.operator.stop();

    let log = world.operator.log();

    assert_mentions(&log, &["edge", &world.namespace]);
    for line in log.lines() {
        let entry: Value = serde_json::from_str(line).expect(line);
        assert!(
            entry["level"].is_string() && entry["timestamp"].is_string(),
            "{line}"
        );
    }
}

#[test]
fn sigterm_stops_the_operator_cleanly_even_while_aws_hangs() {
    let world = World::new();
    world.traffic.inject(Request::is_aws, Fault::Hang);
    let ingress = world.create(json!({}));
    world.traffic.wait_for(1, Request::is_aws);

    world.operator.stop();

    assert!(ingress.service().is_object());
}

#[test]
fn a_missing_crd_gets_one_line_that_says_how_to_install_it() {
    let world = World::without_operator();
    // The API server gives this response for an API group that it does not serve.
    let unknown = Fault::Answer {
        status: 404,
        body: "404 page not found\n".into(),
    };
    world
        .traffic
        .inject(|it| it.path_has("lbsteward.io"), unknown);

    world.operator.start();

    assert_mentions(&fatal_error(&world), &["CRD", "lbsteward crds"]);
}

#[test]
fn a_missing_kubeconfig_gets_one_line_that_says_what_to_set() {
    let world = World::without_operator();

    world.operator.start_with(|it| it.env_remove("KUBECONFIG"));

    assert_mentions(&fatal_error(&world), &["KUBECONFIG"]);
}

#[test]
fn a_missing_region_gets_one_line_that_says_what_to_set() {
    let world = World::without_operator();

    world.operator.start_with(|it| it.env_remove("AWS_REGION"));

    assert_mentions(&fatal_error(&world), &["AWS_REGION"]);
}

#[test]
fn missing_credentials_are_logged_once_and_load_balancers_are_still_tagged_at_creation() {
    let world = World::without_operator();
    let operator = &world.operator;
    operator.start_with(|it| {
        it.env_remove("AWS_ACCESS_KEY_ID")
            .env_remove("AWS_SECRET_ACCESS_KEY")
    });

    let ingress = world.create(json!({"tags": {"owner": "devops"}}));

    assert_mentions(
        &ingress.wait_for("TagsSynced=Unknown/CloudUnreachable"),
        &["credentials"],
    );
    ingress
        .load_balancer()
        .assert_tags(json!({"owner": "devops"}));
    ingress.edit(json!({"tags": {"owner": "platform"}}));
    ingress.wait_for("TagsSynced=Unknown/CloudUnreachable");
    let log = operator.log();
    let advice = log
        .lines()
        .filter(|it| it.contains("credentials") && !it.contains("CloudUnreachable"));
    assert_eq!(advice.count(), 1, "{log}");
}
