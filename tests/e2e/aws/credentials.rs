//! How the operator reaches AWS from a pod: IAM roles, proxies and private certificate authorities.
//! All endpoints are on the loopback interface.

use std::io::Write;
use std::process::Command;

use serde_json::json;
use tempfile::NamedTempFile;

use crate::harness::{Fault, Ingress, Request, World, assert_mentions};

const ROLE: &str = "arn:aws:iam::123456789012:role/lbsteward";
const POD_TOKEN: &str = "the-token-of-the-pod";

fn file_with(content: &str) -> NamedTempFile {
    let mut file = NamedTempFile::new().expect("a temporary file");
    file.write_all(content.as_bytes())
        .expect("the temporary file is writable");
    file
}

/// Removes the static AWS keys. Also turns on debug logs, so that a leaked secret would show.
fn without_keys(command: &mut Command) -> &mut Command {
    command
        .env_remove("AWS_ACCESS_KEY_ID")
        .env_remove("AWS_SECRET_ACCESS_KEY")
        .args(["--log-level", "debug"])
}

#[track_caller]
fn assert_signed_by(world: &World, key_prefix: &str) {
    let (signatures, key) = (
        world.aws.authorizations(),
        format!("Credential={key_prefix}"),
    );
    assert!(!signatures.is_empty());
    assert!(
        signatures.iter().all(|it| it.contains(&key)),
        "{signatures:#?}"
    );
}

#[track_caller]
fn assert_not_leaked(world: &World, ingress: &Ingress, secrets: &[&str]) {
    let events = world.kubectl("get events -o json", "").success();
    for output in [world.operator.log(), ingress.object().to_string(), events] {
        for secret in secrets {
            assert!(!output.contains(secret), "{secret} is in:\n{output}");
        }
    }
}

/// Starts the operator with the role's ARN in the environment variable `variable`. Returns the
/// token file, which is deleted when it is dropped.
fn start_with_role(world: &World, variable: &str) -> NamedTempFile {
    let token = file_with(POD_TOKEN);
    world.operator.start_with(|it| {
        without_keys(it)
            .env(variable, ROLE)
            .env("AWS_WEB_IDENTITY_TOKEN_FILE", token.path())
            .env("AWS_ENDPOINT_URL_STS", &world.aws.url)
    });
    token
}

fn assumes_role(request: &Request) -> bool {
    request.is_action("AssumeRoleWithWebIdentity")
        && request.mentions(ROLE)
        && request.mentions(POD_TOKEN)
}

#[test]
fn a_role_from_irsa_or_an_openshift_subscription_signs_every_call_and_is_cached() {
    for variable in ["AWS_ROLE_ARN", "ROLEARN"] {
        let world = World::without_operator();
        let _token = start_with_role(&world, variable);

        let ingress = world.create_ready(json!({"tags": {"owner": "devops"}}));
        world.wait_for_sweeps(2);

        assert_signed_by(&world, "ASIA");
        let exchanges = world.traffic.matching(assumes_role).len();
        // There may be two exchanges, because the check at start-up does not fill the SDK's cache.
        assert!(
            (1..=2).contains(&exchanges),
            "{variable}: {exchanges} token exchanges"
        );
        // Every session token from moto, the AWS emulator, starts with this prefix.
        assert_not_leaked(&world, &ingress, &[POD_TOKEN, "FQoGZXIvYXdzE"]);
    }
}

#[test]
fn a_role_that_is_refused_is_reported_and_tried_again() {
    let world = World::without_operator();
    world
        .traffic
        .inject(assumes_role, Fault::aws(403, "AccessDenied"));
    let _token = start_with_role(&world, "ROLEARN");

    let ingress = world.create(json!({}));

    assert_mentions(
        &ingress.wait_for("TagsSynced=Unknown/CloudUnreachable"),
        &["role"],
    );
    assert_not_leaked(&world, &ingress, &[POD_TOKEN]);
    world.traffic.heal();
    ingress.wait_until_ready();
}

#[test]
fn pod_identity_trades_the_pods_token_for_keys_that_sign_every_call() {
    let world = World::without_operator();
    let agent = world.replica();
    let keys = json!({
        "AccessKeyId": "ASIAPODIDENTITY", "SecretAccessKey": "the-secret-key",
        "Token": "the-session-token", "Expiration": "2099-01-01T00:00:00Z",
    });
    let body = keys.to_string();
    agent
        .traffic
        .inject(|_| true, Fault::Answer { status: 200, body });
    let token = file_with(POD_TOKEN);
    let url = format!("{}/v1/credentials", agent.aws.url);
    world.operator.start_with(|it| {
        without_keys(it)
            .env("AWS_CONTAINER_CREDENTIALS_FULL_URI", url)
            .env("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", token.path())
    });

    let ingress = world.create_ready(json!({}));

    assert_eq!(agent.aws.authorizations()[0], POD_TOKEN);
    assert_signed_by(&world, "ASIAPODIDENTITY/");
    assert_not_leaked(
        &world,
        &ingress,
        &[POD_TOKEN, "the-secret-key", "the-session-token"],
    );
}

#[test]
fn aws_calls_go_through_http_proxy_unless_no_proxy_names_the_endpoint() {
    for (no_proxy, is_proxied) in [("localhost", true), ("localhost,127.0.0.1", false)] {
        let world = World::without_operator();
        let proxy = world.replica();
        world.operator.start_with(|it| {
            it.env("HTTP_PROXY", &proxy.aws.url)
                .env("NO_PROXY", no_proxy)
        });

        world.create_ready(json!({}));

        let is_used = |it: &World| !it.traffic.matching(Request::is_aws).is_empty();
        assert_eq!(
            (is_used(&proxy), is_used(&world)),
            (is_proxied, !is_proxied),
            "{no_proxy}"
        );
    }
}

#[test]
fn a_private_ca_is_trusted_only_when_aws_ca_bundle_contains_it() {
    let world = World::without_operator();
    let (endpoint, authority) = world.aws_over_tls();
    world
        .operator
        .start_with(|it| it.env("AWS_ENDPOINT_URL", &endpoint.url));
    let ingress = world.create(json!({}));
    assert_mentions(
        &ingress.wait_for("TagsSynced=Unknown/CloudUnreachable"),
        &["certificate"],
    );
    world.operator.stop();
    world.traffic.assert_none(Request::is_aws);

    world.operator.start_with(|it| {
        it.env("AWS_ENDPOINT_URL", &endpoint.url)
            .env("AWS_CA_BUNDLE", authority)
    });

    ingress.wait_until_ready();
    assert!(!endpoint.authorizations().is_empty());
}

#[test]
fn an_unusable_ca_bundle_stops_the_operator_with_one_line_that_names_it() {
    let prose = file_with("not a certificate");
    let broken = file_with("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n");
    let absent = prose.path().with_extension("absent");
    for bundle in [prose.path(), broken.path(), &absent] {
        let world = World::without_operator();

        world.operator.start_with(|it| {
            it.env("AWS_CA_BUNDLE", bundle)
                .args(["--log-level", "warn"])
        });

        assert_eq!(world.operator.wait_for_exit(), Some(1));
        let log = world.operator.log();
        assert_eq!(log.lines().count(), 1, "{log}");
        assert_mentions(&log, &["AWS_CA_BUNDLE", &bundle.to_string_lossy()]);
    }
}
