//! Tests `lbsteward check` on a repository: which files it reads, skips, reports and refuses.

use std::{fs, path::Path};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Outcome, World, assert_mentions, aws, items, lbsteward_in, manifest, scoped};

const POLICY: &str =
    "{apiVersion: lbsteward.io/v1, kind: ExposurePolicy, metadata: {name: private}, spec: {}}\n";
const HEAD: &str = "apiVersion: v1\nkind: Service\nmetadata:\n  name: web\n";
const DEPLOYMENT: &str = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\n";

fn service(kind: &str) -> String {
    format!("{HEAD}spec:\n  type: {kind}\n")
}

fn public() -> String {
    service("LoadBalancer")
}

fn internal() -> String {
    let annotated = format!("  annotations: {{{}: 'true'}}\nspec:", aws::INTERNAL);
    public().replace("spec:", &annotated)
}

struct Repository(TempDir);

impl Repository {
    /// Writes `files` and a `policy.yaml` that allows only internal load balancers. An entry of
    /// `files` with that name replaces the policy.
    fn new(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        for (name, content) in [("policy.yaml", POLICY)].iter().chain(files) {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        Self(folder)
    }

    fn run(&self, programs: &Path, args: &str) -> Outcome {
        let args = format!("check --platform aws {args}");
        lbsteward_in(self.0.path(), programs, &Vec::from_iter(args.split(' ')))
    }

    /// Asserts the exit code, and returns stdout and stderr together.
    #[track_caller]
    fn check(&self, args: &str, code: i32) -> String {
        let (found, stdout, stderr) = self.run(Path::new("/nonexistent"), args).into_parts();
        assert_eq!(found, Some(code), "{stdout}{stderr}");
        stdout + &stderr
    }

    /// Returns `FILE KIND RESULT` for each entry.
    fn verdicts(&self) -> Vec<String> {
        let (_, stdout, stderr) =
            (self.run(Path::new("/nonexistent"), "-f . -o json")).into_parts();
        let entries: Value = serde_json::from_str(&stdout).expect(&stderr);
        let line = |it: &Value| format!("{} {} {}", it["file"], it["kind"], it["result"]);
        (items(&entries).iter().map(|it| line(it).replace('"', ""))).collect()
    }
}

#[track_caller]
fn check_file(content: &str, code: i32) -> String {
    Repository::new(&[("web.yaml", content)]).check("-f .", code)
}

#[test]
fn a_non_manifest_is_skipped_and_counted_in_a_folder_but_is_an_error_if_given_by_name() {
    let others = [
        ("chart/Chart.yaml", "apiVersion: v2\nname: shop\n"),
        ("chart/values.yaml", "kind: Deployment\nreplicas: 2\n"),
        ("chart/templates/web.yaml", "kind: {{ .Values.kind }}\n"),
        (".github/workflows/ci.yml", "on: push\njobs: {}\n"),
        ("package.json", r#"{"name": "shop"}"#),
        ("tsconfig.json", "{\n// Strict.\n\"strict\": true}"),
        ("playbook.yml", "- hosts: all\n"),
    ];
    let web = public();
    let repository = Repository::new(&[&others[..], &[(".deploy/web.yaml", &web)]].concat());

    let printed = repository.check("-f . -f policy.yaml", 1);

    assert!(printed.starts_with(".deploy/web.yaml:6: Service default/web: ScopeNotAllowed"));
    assert_mentions(&printed, &["skipped 7 files", "against 1 policy"]);
    for (name, _) in others {
        assert_mentions(&repository.check(&format!("-f . -f {name}"), 2), &[name]);
    }
}

#[test]
fn a_broken_manifest_in_a_folder_is_an_error_that_names_its_cause() {
    let json = "{\n\"apiVersion\": \"v1\", \"kind\": \"Service\",\n// Public.\n\"spec\": {\"type\": \"LoadBalancer\"}}";
    let alert = "apiVersion: v1\nkind: ConfigMap\ndata:\n  alert: '{{ $labels.pod }}'\n---\n";
    let policy = |spec: &str| POLICY.replace("private", "tls").replace("{}", spec);
    for (content, cause) in [
        (public() + "  ports: [", "line"),
        (format!("{alert}{}  ports: [", public()), "line"),
        (public().replace("apiVersion: v1\n", ""), "lacks apiVersion"),
        (public().replace("kind:", "Kind:"), "lacks apiVersion"),
        (public().replace("spec:", "---\nspec:"), "lacks apiVersion"),
        (
            "[{apiVersion: v1, kind: Service, spec: {}}]".into(),
            "it is a list",
        ),
        (
            public().replace("kind: ", "kind:\u{a0}"),
            "line 2 has a no-break space",
        ),
        (
            public().replace("type: ", "type:\u{a0}"),
            "line 6 has a no-break space",
        ),
        (
            public().replace("  type", "\u{a0}\u{a0}type"),
            "line 6 has a no-break space",
        ),
        (public().replace("Service", "service"), "has no kind"),
        (public().replace("v1", "core/v1"), "has no kind"),
        (json.into(), "line 3 has a comment"),
        (
            service("ClusterIP") + "  <<: {type: LoadBalancer}\n",
            "spec.type is ambiguous",
        ),
        (
            public() + "  <<: {type: ClusterIP}\n",
            "spec.type is ambiguous",
        ),
        (
            policy("{external: {minTLS: 1.2}}"),
            "put the value in quotes",
        ),
        (POLICY.replace("name: private", ""), "needs a metadata.name"),
    ] {
        assert_mentions(&check_file(&content, 2), &["web.yaml", cause]);
    }
}

#[test]
fn unusual_input_that_kubectl_accepts_is_read_as_kubectl_reads_it() {
    let spec = json!({"type": "LoadBalancer"});
    let web =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": spec});
    let other = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"a": "b"}});
    let bare = json!({"metadata": {"name": "web"}, "spec": spec});
    let aliases = format!("{DEPLOYMENT}a: &a x\nb: [{}]\n---\n", "*a, ".repeat(101));
    for content in [
        format!(
            "{HEAD}spec:\n{}  type: LoadBalancer\n",
            "  # Note.\n".repeat(99)
        ),
        aliases + &public(),
        format!("{other}{other:#}\n{web}"),
        format!("{other}\n---\n{}", public()),
        service("ClusterIP") + "  type: LoadBalancer\n",
        format!("{HEAD}spec:\n  <<: {{type: ClusterIP}}\n  type: LoadBalancer\n"),
        format!("{HEAD}spec:\n  <<: [{{type: LoadBalancer}}, {{type: ClusterIP}}]\n"),
        format!(
            "{DEPLOYMENT}spec: {{a: 1, <<: {{a: 2}}, commit: 12e45678}}\n---\n{}",
            public()
        ),
        format!("{HEAD}spec:\n  # Note.\u{2028}  type: LoadBalancer\n"),
        format!("{}---# Note: a\n{DEPLOYMENT}", public()),
        format!("{DEPLOYMENT}---\n\u{feff}{}", public()),
        json!({"apiVersion": "v1", "kind": "ServiceList", "items": [bare]}).to_string(),
        json!({"apiVersion": "a/v1", "kind": "Bundle", "items": [web]}).to_string(),
    ] {
        assert_mentions(
            &check_file(&content, 1),
            &["Service default/web: ScopeNotAllowed"],
        );
    }
}

#[test]
fn errors_are_printed_one_per_line_and_limited_in_number_and_length() {
    let names = Vec::from_iter((0..50).map(|it| format!("{it:02}.yaml")));
    let broken = service(&"x".repeat(5000));
    let files = Vec::from_iter(names.iter().map(|it| (it.as_str(), broken.as_str())));
    let printed = Repository::new(&files).check("-f .", 2);
    let lines = Vec::from_iter(printed.lines());
    assert_eq!(lines.len(), 21);
    assert!(lines[1].starts_with("lbsteward: 01.yaml: ") && lines[1].len() < 700);
    assert_mentions(lines[20], &["30 more"]);

    let list = json!({"apiVersion": "v1", "kind": "List", "items": vec![1; 100_000]});
    let printed = check_file(&list.to_string(), 2);
    assert!(
        printed.lines().count() == 1 && printed.len() < 200,
        "{printed}"
    );
}

#[test]
fn the_limits_are_those_of_the_manual() {
    let nested = |depth| format!("{DEPLOYMENT}a: {}{}", "[".repeat(depth), "]".repeat(depth));
    check_file(&nested(63), 0);
    assert_mentions(&check_file(&nested(64), 2), &["depth of 64"]);
    let merges = |count| format!("{DEPLOYMENT}a: &a {{}}\nb: [{}]", "{<<: *a},".repeat(count));
    check_file(&merges(25_000), 0);
    assert_mentions(&check_file(&merges(25_001), 2), &["50000 nodes in anchors"]);
    let large = "#".repeat(16 << 20);
    assert_mentions(&check_file(&(public() + &large), 2), &["16 MiB"]);
}

#[test]
fn the_summary_names_what_was_not_rendered() {
    let object = |version: &str, kind: &str, rest: &str| {
        format!("{{apiVersion: {version}, kind: {kind}, metadata: {{name: shop}}, {rest}}}")
    };
    let balancer = "spec: {service: {type: LoadBalancer}}";
    let values = "spec: {source: {helm: {values: 'type: LoadBalancer'}}}";
    let repository = Repository::new(&[
        (
            "flux.yaml",
            &object("helm.toolkit.fluxcd.io/v2", "HelmRelease", balancer),
        ),
        (
            "argo.yaml",
            &object("argoproj.io/v1alpha1", "Application", values),
        ),
        (
            "openshift.yaml",
            &object("template.openshift.io/v1", "Template", ""),
        ),
        ("kafka.yaml", &object("example.com/v1", "Kafka", balancer)),
        ("chart/Chart.yaml", "apiVersion: v2\nname: shop\n"),
        ("chart/templates/web.yaml", &service("'{{ .Values.type }}'")),
        ("ansible/web.yaml", &service("{{ type }}")),
        ("values.yaml", balancer),
        ("remote/kustomization.yaml", "resources: [absent.yaml]"),
    ]);

    let printed = repository.check("-f .", 0);

    assert_mentions(
        printed.lines().last().unwrap(),
        &[
            "not rendered: 1 Argo CD Application, 1 Helm chart, 1 HelmRelease, 1 Kafka, \
           1 OpenShift Template, 1 kustomize resource, 1 template, 1 values file",
        ],
    );
    assert_mentions(
        &printed,
        &[
            "flux.yaml: HelmRelease shop: not rendered, and it mentions a load balancer",
            "argo.yaml: Application shop: not rendered, and it mentions a load balancer",
            "chart: Helm chart: not rendered",
        ],
    );
}

#[test]
fn a_kustomization_that_may_change_a_load_balancer_exits_2_and_suggests_the_k_flag() {
    let patch = |kind: &str, path: &str, value: &str| {
        let operations = json!([{"op": "add", "path": path, "value": value}]).to_string();
        format!(
            "patches: {}",
            json!([{"target": {"kind": kind}, "patch": operations}])
        )
    };
    let ingress = "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web}, spec: {ingressClassName: nginx}}";
    let replacement =
        "replacements: [{targets: [{select: {kind: Service}, fieldPaths: [spec.type]}]}]";
    let (plain, internal, public) = (service("ClusterIP"), internal(), public());
    for (base, edit, code) in [
        (&*plain, "patches: [{path: patch.yaml}]", 2),
        (&plain, "patchesStrategicMerge: [patch.yaml]", 2),
        (&plain, &patch("Service", "/spec/type", "LoadBalancer"), 2),
        (&plain, &patch("Serv.*", "/spec/type", "LoadBalancer"), 2),
        (&plain, replacement, 2),
        (&plain, &replacement.replace("spec.type", "spec"), 2),
        (&plain, &patch("Service", "/spec/type", "copied"), 2),
        (&plain, "patches: [{Path: patch.yaml}]", 2),
        (
            &plain,
            r#"patchesStrategicMerge: ["{kind: List, items: [{kind: Service, spec: {type: LoadBalancer}}]}"]"#,
            2,
        ),
        (
            &plain,
            r#"transformers: ["{kind: PatchTransformer, path: patch.yaml}"]"#,
            2,
        ),
        (&plain, "components: [../open]", 2),
        (&internal, &patch("Service", "/spec/ports/0/name", "a"), 2),
        (&internal, "commonAnnotations: {a: b}", 2),
        (&internal, "namespace: shop", 2),
        (&internal, "namePrefix: prod-", 2),
        (&internal, "labels: [{pairs: {a: b}}]", 2),
        (&public, "namespace: shop", 2),
        (
            ingress,
            &patch("Ingress", "/spec/ingressClassName", "alb"),
            2,
        ),
        (
            ingress,
            &patch("Ingress", "/spec/rules/0/host", "a.example"),
            0,
        ),
        (&plain, &patch("Service", "/spec/ports/0/name", "a"), 0),
        (&plain, "namespace: shop\nnamePrefix: prod-", 0),
        (&internal, &patch("Deployment", "/spec/replicas", "2"), 0),
        (&internal, "namespace: default\nimages: [{name: web}]", 0),
        (&public, "images: [{name: web}]", 1),
    ] {
        let overlay = format!("resources: [../base]\n{edit}");
        let mut files = vec![
            ("base/web.yaml", base),
            ("base/kustomization.yaml", "resources: [web.yaml]"),
            ("prod/kustomization.yaml", &overlay),
        ];
        if edit.contains("patch.yaml") {
            files.push(("prod/patch.yaml", &public));
        }
        if edit.contains("../open") {
            files.push((
                "open/kustomization.yaml",
                "kind: Component\npatches: [{path: p.yaml}]",
            ));
            files.push(("open/p.yaml", &public));
        }

        let printed = Repository::new(&files).check("-f .", code);

        assert_eq!(printed.contains("with -k"), code == 2, "{edit}: {printed}");
    }
}

#[test]
fn a_component_that_nothing_includes_may_open_a_service_but_hides_no_violation() {
    for (web, code) in [(service("ClusterIP"), 2), (public(), 1)] {
        let component = "kind: Component\npatches: [{path: patch.yaml}]";
        let repository = Repository::new(&[
            ("web.yaml", &web),
            ("open/kustomization.yaml", component),
            ("open/patch.yaml", &public()),
        ]);
        assert_mentions(&repository.check("-f .", code), &["with -k"]);
    }
}

#[test]
fn no_applied_file_is_skipped_silently_or_passes_because_of_an_unrelated_webhook() {
    let webhook = "{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: lbc}, webhooks: [{
        name: mservice.elbv2.k8s.aws, rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [services]}]}]}";
    let by_scheme = internal()
        .replace(aws::INTERNAL, aws::SCHEME)
        .replace("'true'", "internal");
    let as_patch = "patches: [{path: ../prod/web.yaml, target: {kind: Deployment}}]";
    for (files, code) in [
        (
            [("..prod/web.yaml", &*public()), ("app.yaml", DEPLOYMENT)],
            1,
        ),
        (
            [
                ("prod/web.yaml", &public()),
                ("x/kustomization.yaml", as_patch),
            ],
            1,
        ),
        (
            [("prod/web.yaml", &by_scheme), ("dev/webhook.yaml", webhook)],
            1,
        ),
        (
            [
                ("prod/web.txt", &public()),
                ("prod/kustomization.yaml", "resources: [web.txt]"),
            ],
            2,
        ),
    ] {
        Repository::new(&[&files[..], &[("other.yaml", DEPLOYMENT)]].concat()).check("-f .", code);
    }
}

fn overlay() -> Repository {
    Repository::new(&[
        ("base/web.yaml", &service("ClusterIP")),
        ("base/kustomization.yaml", "resources: [web.yaml]"),
        (
            "prod/kustomization.yaml",
            "resources: [../base, app.yaml]\npatches: [{path: open.yaml}]",
        ),
        ("prod/app.yaml", DEPLOYMENT),
        ("prod/open.yaml", &public()),
        ("broken/kustomization.yaml", "resources: [absent.yaml]"),
    ])
}

#[test]
fn an_overlay_whose_base_is_not_in_the_input_exits_2() {
    assert_mentions(
        &overlay().check("-f prod -f policy.yaml", 2),
        &["prod/kustomization.yaml", "includes ../base", "-k prod"],
    );
}

#[test]
fn the_k_flag_checks_what_kubectl_builds() {
    let (world, repository) = (World::without_operator(), overlay());
    let programs = world.cluster.kubectl_folder();
    let run = |args: &str| repository.run(programs, &format!("-f policy.yaml {args}"));

    let entries: Value = serde_json::from_str(&run("-k prod -o json").exit(1)).unwrap();
    assert_eq!(entries[0]["violations"][0]["reason"], "ScopeNotAllowed");
    assert_eq!(entries[0].get("file"), Some(&Value::Null));
    run("-k base").exit(0);
    assert!(!run("-k prod -f .").exit(1).contains("could not determine"));
    let made_internal = Repository::new(&[
        ("base/web.yaml", &public()),
        ("base/kustomization.yaml", "resources: [web.yaml]"),
        (
            "prod/kustomization.yaml",
            "resources: [../base]\npatches: [{path: close.yaml}]",
        ),
        ("prod/close.yaml", &internal()),
    ]);
    made_internal.run(programs, "-f . -k prod").exit(0);
    let (code, _, stderr) = run("-k broken").into_parts();
    assert_eq!(code, Some(2));
    assert_mentions(&stderr, &["kubectl kustomize", "absent.yaml"]);
    assert_mentions(
        &repository.check("-k prod", 2),
        &["kubectl", "not on the PATH"],
    );
    assert_mentions(&repository.check("-k absent", 2), &["no such folder"]);
}

#[test]
fn exclude_skips_files_in_a_folder_but_not_a_file_given_by_name() {
    let repository =
        Repository::new(&[("apps/test/web.yaml", &public()), ("app.yaml", DEPLOYMENT)]);
    for glob in ["test", "./apps/test/", "apps/**", "**/web.yaml", "w*.yaml"] {
        let printed = repository.check(&format!("-f . --exclude {glob}"), 0);
        assert_mentions(&printed, &["excluded 1 path"]);
    }
    repository.check("-f . --exclude apps/*.yaml", 1);
    repository.check("-f . -f apps/test/web.yaml --exclude web.yaml", 1);
    assert_mentions(&repository.check("-f . --exclude [", 2), &["--exclude"]);
}

#[test]
fn each_copy_of_an_object_is_checked_and_reported_with_its_file() {
    let router = |scope| manifest("shop", "router", scoped(scope)).to_string();
    let repository = Repository::new(&[
        ("dev/router.yaml", &router("Internal")),
        ("dev/web.yaml", &internal()),
        ("prod/router.yaml", &router("External")),
        ("prod/web.yaml", &public()),
        ("qa/web.yaml", &public()),
        ("two.yaml", &format!("{}---\n{}", public(), internal())),
    ]);
    assert_eq!(
        repository.verdicts(),
        [
            "dev/router.yaml IngressController compliant",
            "dev/web.yaml Service compliant",
            "prod/router.yaml IngressController violation",
            "prod/web.yaml Service violation",
            "qa/web.yaml Service violation",
            "two.yaml Service violation",
            "two.yaml Service compliant",
        ]
    );
}

#[test]
fn an_object_is_checked_with_the_nearest_class_and_namespace_or_else_the_worst_case() {
    let class = |scheme: &str| {
        format!(
            "{{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {{name: edge}}, spec: {{controller: \
             ingress.k8s.aws/alb, parameters: {{apiGroup: elbv2.k8s.aws, kind: IngressClassParams, name: edge}}}}}}\n---\n\
             {{apiVersion: elbv2.k8s.aws/v1beta1, kind: IngressClassParams, metadata: {{name: edge}}, spec: {{scheme: {scheme}}}}}"
        )
    };
    let ingress = "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web}, spec: {ingressClassName: edge}}";
    let namespace = |zone: &str| {
        format!(
            "{{apiVersion: v1, kind: Namespace, metadata: {{name: default, labels: {{zone: {zone}}}}}}}"
        )
    };
    let by_zone = POLICY.replace("{}", "{namespaceSelector: {matchLabels: {zone: corp}}}");
    for (kind, object, policy, lax, strict) in [
        (
            "Ingress",
            ingress,
            POLICY,
            class("internal"),
            class("internet-facing"),
        ),
        (
            "Service",
            &public(),
            &by_zone,
            namespace("edge"),
            namespace("corp"),
        ),
    ] {
        let repository = Repository::new(&[
            ("policy.yaml", policy),
            ("common/web.yaml", object),
            ("dev/apps/web.yaml", object),
            ("dev/cluster.yaml", &lax),
            ("prod/apps/web.yaml", object),
            ("prod/cluster.yaml", &strict),
        ]);
        assert_eq!(
            repository.verdicts(),
            [
                format!("common/web.yaml {kind} violation"),
                format!("dev/apps/web.yaml {kind} compliant"),
                format!("prod/apps/web.yaml {kind} violation"),
            ]
        );
    }
}

#[test]
fn two_policies_of_one_name_are_an_error_only_if_they_differ() {
    let with = |copy: &str| Repository::new(&[("a/policy.yaml", copy), ("web.yaml", &internal())]);
    assert_mentions(&with(POLICY).check("-f .", 0), &["against 1 policy"]);
    let other = POLICY.replace("{}", "{exceptions: [{namespace: edge}]}");
    assert_mentions(
        &with(&other).check("-f .", 2),
        &["policy.yaml: ExposurePolicy private: it is already defined in a/policy.yaml"],
    );
}

#[test]
fn a_link_to_a_folder_outside_the_input_is_listed_as_not_checked() {
    let repository = Repository::new(&[
        ("apps/own/web.yaml", &internal()),
        ("shared/web.yaml", &public()),
    ]);
    for (target, link) in [("../shared", "apps/outside"), ("own", "apps/inside")] {
        std::os::unix::fs::symlink(target, repository.0.path().join(link)).unwrap();
    }

    let printed = repository.check("-f policy.yaml -f apps", 0);
    assert_mentions(
        &printed,
        &[
            "apps/outside: linked folder",
            "not rendered: 1 linked folder",
        ],
    );

    let printed = repository.check("-f policy.yaml -f apps -f apps/outside", 1);
    assert!(!printed.contains("linked folder"), "{printed}");
}
