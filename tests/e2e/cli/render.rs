//! `lbsteward render`: the input that it reads, the Services that it prints, and its errors.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{
    Kind, Outcome, World, assert_mentions, aws, lbsteward, manifest, render, text,
};

fn yaml(name: &str) -> String {
    format!(
        "\
apiVersion: lbsteward.io/v1
kind: IngressController
metadata:
  name: {name}
  namespace: ingress
spec:
  selector: {{app: router}}
  tags:
    owner: devops
"
    )
}

fn render_stdin(input: &str) -> Outcome {
    lbsteward(&["render", "-f", "-", "--platform", "aws"], input)
}

/// Writes `files` into a new folder, and renders `target` inside it.
fn render_files(files: &[(&str, &str)], target: &str) -> Outcome {
    let folder = TempDir::new().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    let target = folder.path().join(target);
    lbsteward(
        &[
            "render",
            "-f",
            target.to_str().unwrap(),
            "--platform",
            "aws",
        ],
        "",
    )
}

#[track_caller]
fn service_names(outcome: Outcome) -> Vec<String> {
    outcome
        .documents()
        .iter()
        .map(|it| text(&it["metadata"]["name"]))
        .collect()
}

#[test]
fn a_file_becomes_its_tagged_service() {
    let service = render_files(&[("edge.yaml", &yaml("edge"))], "edge.yaml").document();

    assert_eq!(service["apiVersion"], "v1");
    assert_eq!(service["kind"], "Service");
    assert_eq!(service["metadata"]["name"], "edge-lb");
    assert_eq!(service["metadata"]["namespace"], "ingress");
    assert_eq!(
        service["metadata"]["annotations"][aws::TAGS],
        "owner=devops"
    );
}

#[test]
fn it_prints_the_service_that_run_creates() {
    let spec = Kind::NeverBuilt.spec(json!({
        "tags": {"owner": "devops", "checksum": "YQ=="},
        "service": {"annotations": {"example.com/a": "two\nlines"}, "labels": {"code": "0123"}},
        "deletionPolicy": "Retain",
    }));
    let world = World::new();
    world.create(spec.clone()).wait_for_service();

    let rendered = render_stdin(&manifest(&world.namespace, "public", spec).to_string());

    assert_eq!(rendered.document(), world.traffic.created_services()[0]);
}

#[test]
fn the_manifests_of_a_folder_are_read_in_name_order_and_other_files_are_ignored() {
    let json = manifest("ingress", "c", json!({})).to_string();
    let files = [
        ("b.yml", yaml("b")),
        ("a.yaml", yaml("a")),
        ("c.json", json),
        ("nested/d.yaml", yaml("d")),
        ("README.md", "Not: [YAML".into()),
    ];
    let files: Vec<_> = files
        .iter()
        .map(|(name, content)| (*name, content.as_str()))
        .collect();

    assert_eq!(
        service_names(render_files(&files, "")),
        ["a-lb", "b-lb", "c-lb", "d-lb"]
    );
}

#[test]
fn every_common_form_of_a_manifest_stream_gives_the_same_services() {
    let (a, b) = (yaml("a"), yaml("b"));
    let plain = format!("{a}---\n{b}");
    let objects =
        ["a", "b"].map(|it| manifest("ingress", it, json!({"tags": {"owner": "devops"}})));
    let other_kinds = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\n---\n".to_owned()
        + &yaml("native").replace("lbsteward.io/v1", "operator.openshift.io/v1");
    let expected = render_stdin(&plain).documents();
    assert_eq!(expected.len(), 2);
    for input in [
        plain.replace('\n', "\r\n"),
        format!("\u{feff}{plain}"),
        format!("---\n# only a comment\n---\n{a}---\n---\n{b}---\n"),
        format!("{other_kinds}---\n{plain}"),
        json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
    ] {
        assert_eq!(render_stdin(&input).documents(), expected, "from {input:?}");
    }
}

#[test]
fn an_infrastructure_in_the_input_gives_its_global_tags() {
    let infrastructure = "\
apiVersion: config.openshift.io/v1
kind: Infrastructure
metadata: {name: cluster}
status:
  platformStatus:
    type: AWS
    aws:
      resourceTags: [{key: site, value: fra}, {key: owner, value: nobody}]
";

    let service = render_stdin(&format!("{}---\n{infrastructure}", yaml("a"))).document();

    assert_eq!(
        service["metadata"]["annotations"][aws::TAGS],
        "owner=devops,site=fra"
    );
}

#[test]
fn an_error_names_the_file_the_object_and_the_field() {
    for (good, bad, field) in [
        ("tags:", "tagz:", "tagz"),
        ("devops", "R&D", "spec.tags"),
        ("devops", "[a, b]", "spec.tags"),
        (
            "{app: router}",
            "{app: router}\n  deletionPolicy: Keep",
            "spec.deletionPolicy",
        ),
        (
            "{app: router}",
            "{app: router}\n  service: {anotations: {}}",
            "anotations",
        ),
        ("  selector: {app: router}\n", "", "selector"),
    ] {
        let refusal = render_files(&[("bad.yaml", &yaml("edge").replace(good, bad))], "").refusal();

        assert_mentions(&refusal, &["bad.yaml", "edge", field]);
    }
}

#[test]
fn it_refuses_what_the_crd_would_refuse() {
    let port = |name, port| json!({"name": name, "port": port, "targetPort": 8443});
    for ports in [
        json!([port("https", 0)]),
        json!([port("https", 65536)]),
        json!([port("https", 443), port("https", 444)]),
        json!([port("a", 443), port("b", 443)]),
        Value::Array(Vec::new()),
    ] {
        assert_mentions(
            &render("aws", json!({"ports": ports})).refusal(),
            &["spec.ports"],
        );
    }
}

#[test]
fn a_file_that_is_missing_or_not_yaml_is_named() {
    assert_mentions(
        &render_files(&[], "absent.yaml").refusal(),
        &["absent.yaml"],
    );
    assert_mentions(
        &render_files(&[("broken.yaml", "a: [b")], "").refusal(),
        &["broken.yaml"],
    );
}
