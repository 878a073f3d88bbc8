//! Tests `lbsteward import cluster`, and how `check` and `render` use its output.

use serde_json::{Value, json};

use crate::harness::{
    Fault, Outcome, World, assert_mentions, aws, items, lbsteward, manifest, scoped, text,
};

/// Runs an offline command on the imported file and on these manifests.
fn with_file(args: &[&str], imported: &str, manifests: &[Value]) -> Outcome {
    let file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
    std::fs::write(&file, imported).unwrap();
    let files = ["-f", "-", "-f", file.path().to_str().unwrap()];
    let stream = String::from_iter(manifests.iter().map(|it| format!("---\n{it}\n")));
    lbsteward(&[args, &files].concat(), &stream)
}

fn verdicts(json: &str) -> Vec<String> {
    let rows: Value = serde_json::from_str(json).unwrap();
    let verdict = |it: &Value| format!("{} {}", text(&it["name"]), text(&it["result"]));
    let mut verdicts = Vec::from_iter(items(&rows).iter().map(verdict));
    verdicts.sort();
    verdicts
}

fn service(name: &str, annotations: Value) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Service", "metadata": {"name": name, "annotations": annotations},
        "spec": {"type": "LoadBalancer", "ports": [{"port": 80}]},
    })
}

/// This test needs its own sandbox, because the import includes every namespace and policy.
#[test]
fn check_with_the_imported_file_gives_the_same_results_as_an_audit() {
    World::alone_with(&["--lb-controller"], |world| {
        world.turn_class_injection_on();
        world.label_namespace(json!({"zone": "private"}));
        let annotations = json!({"example.com/team": "edge", "example.com/token": "s3cret"});
        let namespace = format!("/api/v1/namespaces/{}", world.namespace);
        world.cluster.patch(
            &namespace,
            &json!({"metadata": {"annotations": annotations}}),
        );
        let _tags = world.apply_policy(
            "team",
            json!({"fromNamespaceAnnotations": {"team": "example.com/team"}}),
        );
        let by_label = json!({"matchLabels": {"zone": "private"}});
        let _private = world.apply_exposure_policy(json!({"namespaceSelector": by_label}));
        let manifests =
            [("inside", "internal"), ("open", "internet-facing")].map(|(name, scheme)| {
                let annotations = json!({aws::SCHEME: scheme});
                world
                    .foreign_service(name, json!({"annotations": annotations}))
                    .load_balancer();
                service(name, annotations)
            });
        let class = world.alb_class(json!({"scheme": "internet-facing"}));
        let claim = json!({"annotations": {"alb.ingress.kubernetes.io/scheme": "internal"}});
        let ingress = world.ingress_of_class(class, "by-class", claim);
        ingress.load_balancer();
        let manifests = [&manifests[..], std::slice::from_ref(&ingress.at_creation)].concat();

        let import = |args: &[&str]| world.read_only("import", &[&["cluster"], args].concat(), "");
        let imported = import(&[]).success();

        let check = ["check", "-n", &world.namespace, "-o", "json"];
        let checked = verdicts(&with_file(&check, &imported, &manifests).exit(1));
        assert_eq!(
            checked,
            ["by-class violation", "inside compliant", "open violation"]
        );
        assert_eq!(
            checked,
            verdicts(&world.audit(&["--all", "-o", "json"], "").exit(1))
        );
        assert_eq!(import(&[]).success(), imported);
        assert_mentions(&imported, &["example.com/team: edge"]);
        for unwanted in [
            "s3cret",
            "caBundle",
            "resourceVersion",
            "managedFields",
            "uid:",
            "status:",
        ] {
            assert!(!imported.contains(unwanted), "{unwanted} in {imported}");
        }
        // The imported objects must not hide that the chart printed nothing.
        with_file(&check, &imported, &[]).exit(2);
        // A Namespace in the checked manifests is merged with the imported one. It turns the
        // webhook off, and the imported label that the policy selects still applies.
        let metadata = json!({"name": world.namespace, "labels": {"example.com/lb-controller-webhook": "off"}});
        let own = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        let checked = with_file(&check, &imported, &[own, manifests[0].clone()]).exit(1);
        assert_eq!(verdicts(&checked), ["inside violation"]);

        let bare = import(&["--without-policies"]).success();
        assert!(!bare.contains("TagPolicy") && !bare.contains("ExposurePolicy"));
        assert_mentions(&bare, &["example.com/team: edge"]);

        let forbidden = Fault::kubernetes(403, "Forbidden");
        world
            .traffic
            .inject(|it| it.path_has("/gatewayclasses"), forbidden);
        let (code, stdout, stderr) = import(&[]).into_parts();
        assert_eq!((code, &*stdout), (Some(2), ""));
        assert_mentions(&stderr, &["cannot list gatewayclasses"]);
    });
}

#[test]
fn render_takes_the_platform_and_the_global_tags_from_an_imported_openshift() {
    let world = World::openshift_without_operator(json!({"company": "acme"}));
    let imported = world.read_only("import", &["cluster", "--without-policies"], "");
    let router = manifest("ingress", "public", json!({}));

    let service = with_file(&["render"], &imported.success(), &[router]).document();

    assert_eq!(
        service["metadata"]["annotations"][aws::TAGS],
        "company=acme"
    );
}

#[test]
fn a_service_without_a_class_is_checked_by_the_rules_of_the_default_controller() {
    let cluster = "
apiVersion: lbsteward.io/v1
kind: ClusterInfo
metadata: {name: cluster}
platform: aws
---
apiVersion: lbsteward.io/v1
kind: ExposurePolicy
metadata: {name: private}
spec: {}
";
    let with_webhook = format!(
        "{cluster}---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{name: aws-load-balancer-webhook}}
webhooks:
  - name: mservice.elbv2.k8s.aws
    rules: [{{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [services]}}]
"
    );
    let inside = [service("web", json!({aws::SCHEME: "internal"}))];
    with_file(&["check"], cluster, &inside).exit(1);
    with_file(&["check"], &with_webhook, &inside).success();

    // Only the AWS Load Balancer Controller reads this attribute, which opens an internal NLB to
    // the internet over IPv6.
    let mut spec = scoped("Internal");
    spec["service"] = json!({"annotations": {
        format!("{}ip-address-type", aws::PREFIX): "dualstack",
        format!("{}attributes", aws::PREFIX): "ipv6.deny_all_igw_traffic=false",
    }});
    let router = [manifest("ingress", "router", spec)];
    with_file(&["check"], cluster, &router).success();
    with_file(&["check"], &with_webhook, &router).exit(1);
    let warnings = with_file(&["render"], &with_webhook, &router).warnings();
    assert_mentions(&warnings, &["ScopeNotAllowed"]);

    let misspelt = cluster.replace("platform: aws", "platform: amazon");
    let (code, _, stderr) = with_file(&["check"], &misspelt, &inside).into_parts();
    assert_eq!(code, Some(2));
    assert_mentions(&stderr, &["ClusterInfo", "amazon"]);
}
