//! Tests that `check` gives the file and line of each finding, and tests its formats for CI
//! systems.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Outcome, assert_mentions, items, lbsteward, lbsteward_in};

const POLICIES: &str = "\
apiVersion: lbsteward.io/v1
kind: ExposurePolicy
metadata: {name: private}
spec:
  internal: {ports: [443], sourceRanges: [10.0.0.0/8]}
  exceptions: [{namespace: edge}]
---
apiVersion: lbsteward.io/v1
kind: TagPolicy
metadata: {name: finance}
spec:
  services: All
  deniedAnnotations: [example.com/denied]
  required: [{key: team, pattern: '[a-z]{2}', optional: true}]
";

/// Each YAML comment gives the reason of the finding that is expected on its line.
const MANIFESTS: &str = "\
apiVersion: v1
kind: Service
metadata: {name: web, namespace: other}
spec: {ports: [{port: 22}]}
---
apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-internal: 'true'
    example.com/denied: x # DeniedAnnotation
    service.beta.kubernetes.io/aws-load-balancer-additional-resource-tags: a=b,team=7 # ValueNotAllowed
spec:
  type: LoadBalancer
  loadBalancerSourceRanges: # SourceNotAllowed
    - 192.168.0.0/16
  ports:
    - {name: a, port: 443}
    - name: b
      port: 22 # PortNotAllowed
---
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Service
    metadata: {name: excepted, namespace: edge}
    spec: &public
      ports: [{port: 443}]
      type: LoadBalancer # ScopeNotAllowed
  - apiVersion: v1
    kind: Service
    metadata: {name: merged}
    spec: {<<: *public}
  - apiVersion: v1
    kind: Service
    metadata:
      name: annotated
      annotations:
        service.beta.kubernetes.io/aws-load-balancer-scheme: internet-facing # ScopeNotAllowed
    spec: *public
---
apiVersion: lbsteward.io/v1
kind: IngressController
metadata: {name: router}
spec:
  selector: {app: router}
  tags:
    a: b
    team: '7' # ValueNotAllowed
  endpointPublishingStrategy:
    loadBalancer:
      scope: External # ScopeNotAllowed
";

/// A Service whose tag contains characters that have a special meaning in the output formats.
const MARKUP: &str = "\
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: edge
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-additional-resource-tags: \"team=[a](b){0}%0A<&]]>\\e\\n::error::x\"
spec: {type: LoadBalancer, ports: [{port: 443}]}
";

/// Writes `files` to the folder `apps` of a Git repository, and runs `check -f .` in that folder.
fn check(format: &str, files: &[(&str, &[u8])]) -> Outcome {
    let root = TempDir::new().unwrap();
    let apps = root.path().join("apps");
    fs::create_dir(root.path().join(".git")).unwrap();
    fs::create_dir(&apps).unwrap();
    fs::write(apps.join("policies.yaml"), POLICIES).unwrap();
    for (name, content) in files {
        fs::write(apps.join(name), content).unwrap();
    }
    let args = ["check", "-f", ".", "--platform", "aws", "-o", format];
    lbsteward_in(&apps, &apps, &args)
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).expect(text)
}

fn lines_and_reasons(file: &str, content: &[u8]) -> Vec<(u64, String)> {
    let entries = parsed(&check("json", &[(file, content)]).exit(1));
    let mut found = Vec::new();
    for entry in items(&entries)
        .iter()
        .filter(|it| it["result"] != "compliant")
    {
        assert_eq!(
            [&entry["file"], &entry["line"]],
            [&json!(file), &entry["violations"][0]["line"]]
        );
        let pair = |it: &Value| Some((it["line"].as_u64()?, it["reason"].as_str()?.to_owned()));
        found.extend(
            items(&entry["violations"])
                .iter()
                .map(|it| pair(it).expect("a line")),
        );
    }
    found.sort();
    found
}

#[test]
fn a_finding_has_the_line_of_its_field_in_any_encoding_and_with_any_line_ending() {
    let marked = (1..).zip(MANIFESTS.lines());
    let marked =
        marked.filter_map(|(line, text)| Some((line, text.split_once(" # ")?.1.to_owned())));
    let expected = Vec::from_iter(marked);
    let windows = format!("\u{feff}{}", MANIFESTS.replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    for content in [MANIFESTS.as_bytes(), windows.as_bytes(), &utf16] {
        assert_eq!(lines_and_reasons("all.yaml", content), expected);
    }
    assert_mentions(
        &check("text", &[("all.yaml", MANIFESTS.as_bytes())]).exit(1),
        &["all.yaml:21: Service default/web: PortNotAllowed"],
    );

    let service = |name| {
        format!(
            "{{\"apiVersion\": \"v1\", \"kind\": \"Service\", \"metadata\": {{\"name\": \"{name}\"}},\n\
             \t\"spec\": {{\"ports\": [{{\"port\": 443}}],\n\t\t\"type\": \"LoadBalancer\"}}}}\n"
        )
    };
    let stream = service("a") + &service("b");
    assert_eq!(
        lines_and_reasons("all.json", stream.as_bytes()),
        [3, 6].map(|line| (line, "ScopeNotAllowed".to_owned()))
    );
}

#[test]
fn each_format_gives_paths_from_the_repository_root_and_escapes_user_text() {
    let files = [("a,b: c.yaml", MARKUP.as_bytes())];

    let log = parsed(&check("sarif", &files).exit(1));
    let results = items(&log["runs"][0]["results"]);
    assert!(
        results.iter().all(|it| it["ruleId"] != "ScopeNotAllowed"),
        "the scope is reported although an exception allows it"
    );
    let result = results
        .iter()
        .find(|it| it["ruleId"] == "ValueNotAllowed")
        .expect("a result");
    assert_eq!(result["level"], "error");
    assert_eq!(
        result["locations"][0]["physicalLocation"],
        json!({"artifactLocation": {"uri": "apps/a%2Cb%3A%20c.yaml"}, "region": {"startLine": 7, "endLine": 7}})
    );
    assert_mentions(
        result["message"]["text"].as_str().unwrap(),
        &[r"\[a\](b){{0}}"],
    );

    let commands = check("github", &files).exit(1);
    assert_mentions(
        &commands,
        &[
            "::error file=apps/a%2Cb%3A c.yaml,line=7,title=ValueNotAllowed::",
            "{0}%250A",
        ],
    );
    assert_eq!(commands.lines().count(), results.len() + 1, "{commands}");

    let xml = check("junit", &files).exit(1);
    let xml = roxmltree::Document::parse(&xml).unwrap();
    let failure = xml
        .descendants()
        .find(|it| it.has_tag_name("failure"))
        .expect("a failure");
    assert_eq!(
        failure.parent().unwrap().attribute("file"),
        Some("apps/a,b: c.yaml")
    );
    assert_mentions(
        failure.text().unwrap(),
        &["apps/a,b: c.yaml:7: ValueNotAllowed", "%0A<&]]>"],
    );
}

#[test]
fn each_format_reports_unreadable_input_unrendered_input_and_unknown_results() {
    let release =
        "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: shop}}";
    let ingress = "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: shop}, spec: {ingressClassName: odd}}";
    for (content, code, rule, level, element) in [
        (
            "apiVersion: v1\nkind: Service\nspec: [",
            2,
            "NotRead",
            "error",
            "<error",
        ),
        (release, 0, "NotRendered", "warning", "<skipped"),
        (ingress, 2, "Pending", "warning", "<error"),
    ] {
        let print = |format| check(format, &[("shop.yaml", content.as_bytes())]).exit(code);
        let run = &parsed(&print("sarif"))["runs"][0];
        assert_eq!(
            [&run["results"][0]["ruleId"], &run["results"][0]["level"]],
            [rule, level]
        );
        assert_eq!(
            run["invocations"][0]["executionSuccessful"],
            rule != "NotRead"
        );
        assert_mentions(
            &print("github"),
            &[&format!("::{level} "), rule, "shop.yaml"],
        );
        assert_mentions(&print("junit"), &[element, rule, "shop.yaml"]);
    }
}

#[test]
fn findings_on_stdin_have_no_file_and_are_still_shown() {
    let input = format!("{POLICIES}---\n{MANIFESTS}");
    let print = |format| {
        lbsteward(
            &["check", "-f", "-", "--platform", "aws", "-o", format],
            &input,
        )
        .exit(1)
    };
    let log = parsed(&print("sarif"));
    let [first, second, ..] = items(&log["runs"][0]["results"]) else {
        panic!("{log}");
    };
    assert_eq!(
        first["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "lbsteward-input"
    );
    assert_ne!(first["partialFingerprints"], second["partialFingerprints"]);
    assert_mentions(
        &print("github"),
        &["::error title=PortNotAllowed::Service default/web"],
    );
    assert_mentions(
        &print("junit"),
        &["name=\"Service default/web\"", "<failure"],
    );
}
