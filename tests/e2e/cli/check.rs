//! `lbsteward check`.

use serde_json::{Value, json};

use crate::harness::{Outcome, assert_mentions, aws, items, lbsteward, manifest, scoped, with};

const POLICIES: &str = "\
apiVersion: lbsteward.io/v1
kind: ExposurePolicy
metadata: {name: private}
spec: {exceptions: [{namespace: edge}]}
---
apiVersion: lbsteward.io/v1
kind: TagPolicy
metadata: {name: finance}
spec:
  services: All
  enforced: {company: acme}
  required: [{key: cost-center, pattern: '[0-9]{4}'}]
";

/// Manifests as `helm template` prints them, with comments, empty documents, null fields and no
/// namespace.
const CHART: &str = "\
---
# Source: shop/templates/hpa.yaml
---
# Source: shop/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
spec:
  type: LoadBalancer
  ports: [{port: 80, targetPort: http, nodePort: null}]
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec: {ports: [{port: 5432}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
";

fn check(input: &str, args: &[&str]) -> Outcome {
    lbsteward(
        &[&["check", "-f", "-", "--platform", "aws"], args].concat(),
        input,
    )
}

fn with_policies(objects: impl std::fmt::Display) -> String {
    format!("{POLICIES}---\n{objects}\n")
}

fn reasons(object: Value) -> Vec<Value> {
    let (code, stdout, stderr) = check(&with_policies(object), &["-o", "json"]).into_parts();
    let checked: Value = serde_json::from_str(&stdout).expect(&stderr);
    let reasons: Vec<Value> = items(&checked[0]["violations"])
        .iter()
        .map(|it| it["reason"].clone())
        .collect();
    assert_eq!(code, Some(i32::from(!reasons.is_empty())));
    reasons
}

#[test]
fn a_charts_public_untagged_service_fails_even_with_crlf_or_a_byte_order_mark() {
    let input = with_policies(CHART);
    let report = check(&input, &["-n", "shop"]).exit(1);
    assert_mentions(
        &report,
        &[
            "Service shop/web: ScopeNotAllowed",
            "Service shop/web: MissingRequiredTag",
            "checked 1 load balancer among 3 objects against 2 policies",
        ],
    );
    for saved in [input.replace('\n', "\r\n"), format!("\u{feff}{input}")] {
        assert_eq!(check(&saved, &["-n", "shop"]).exit(1), report);
    }
    assert!(
        !check(&input, &["-n", "edge"])
            .exit(1)
            .contains("ScopeNotAllowed")
    );
}

#[test]
fn check_counts_the_tags_that_the_operator_would_add_and_no_others() {
    let service = |tags: &str| {
        json!({
            "apiVersion": "v1", "kind": "Service", "spec": {"type": "LoadBalancer"},
            "metadata": {"name": "web", "annotations": {aws::INTERNAL: "true", aws::TAGS: tags}},
        })
    };
    let router = |spec| {
        manifest(
            "shop",
            "router",
            with(spec, json!({"tags": {"cost-center": "4711"}})),
        )
    };
    assert_eq!(reasons(service("cost-center=4711")), [""; 0]);
    assert_eq!(reasons(service("cost-center=47")), ["ValueNotAllowed"]);
    assert_eq!(reasons(router(scoped("Internal"))), [""; 0]);
    assert_eq!(reasons(router(json!({}))), ["ScopeNotAllowed"]);
    assert_eq!(reasons(router(json!({"ports": []}))), ["InvalidSpec"]);
    let untagging =
        with_policies(service("cost-center=4711")).replace("services: All", "services: Managed");
    // A policy that does not write to the Service checks only the tags that it requires.
    check(&untagging, &[]).exit(0);
    assert_mentions(
        &check(&untagging.replace("cost-center=4711", ""), &[]).exit(1),
        &["requires tag \"cost-center\""],
    );
}

#[test]
fn input_that_cannot_be_checked_exits_2_and_gives_the_cause() {
    let by_label = "spec:\n  namespaceSelector: {matchLabels: {zone: corp}}\n  services";
    let inside = CHART.replace(
        "annotations:",
        &format!("annotations: {{{}: 'true'}}", aws::INTERNAL),
    );
    for (input, cause) in [
        (CHART.to_owned(), "no TagPolicy"),
        (POLICIES.to_owned(), "no object"),
        (with_policies("kind: ["), "stdin"),
        (with_policies(CHART).replace("{4}", "("), "pattern"),
        (
            with_policies(CHART).replace("exceptions", "exeptions"),
            "exeptions",
        ),
        (
            with_policies(CHART).replace("type: LoadBalancer", "type: Loadbalancer"),
            "Loadbalancer",
        ),
        (with_policies(inside.replace("'true'", "true")), "quotes"),
        (
            with_policies(inside).replace("spec:\n  services", by_label),
            "Namespace default is not in the input",
        ),
    ] {
        let (code, stdout, stderr) = check(&input, &[]).into_parts();
        assert_eq!(code, Some(2), "{cause}: {stdout}{stderr}");
        assert_mentions(&(stdout + &stderr), &[cause]);
    }
}

#[test]
fn ingresses_and_gateways_are_checked_by_the_rules_of_their_controllers() {
    let input = r#"
{apiVersion: lbsteward.io/v1, kind: ExposurePolicy, metadata: {name: private}, spec: {}}
---
{apiVersion: lbsteward.io/v1, kind: TagPolicy, metadata: {name: owners}, spec: {kinds: [Gateway], required: [{key: owner}]}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: behind-nginx}, spec: {ingressClassName: nginx}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: by-its-class, annotations: {alb.ingress.kubernetes.io/scheme: internal}}, spec: {ingressClassName: open}}
---
{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: open}, spec: {controller: ingress.k8s.aws/alb, parameters: {apiGroup: elbv2.k8s.aws, kind: IngressClassParams, name: open}}}
---
{apiVersion: elbv2.k8s.aws/v1beta1, kind: IngressClassParams, metadata: {name: open}, spec: {scheme: internet-facing}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: mesh}, spec: {gatewayClassName: istio-waypoint}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: istio}, spec: {gatewayClassName: istio}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: alb}, spec: {gatewayClassName: aws, infrastructure: {parametersRef: {group: gateway.k8s.aws, kind: LoadBalancerConfiguration, name: inside}}}}
---
{apiVersion: gateway.k8s.aws/v1beta1, kind: LoadBalancerConfiguration, metadata: {name: inside}, spec: {scheme: internal}}
"#;

    let printed = lbsteward(&["check", "-f", "-", "--platform", "aws"], input).exit(1);

    assert_mentions(
        &printed,
        &[
            "Gateway default/istio: ScopeNotAllowed",
            "Gateway default/alb: MissingRequiredTag",
            "put it in spec.tags of LoadBalancerConfiguration default/inside",
            "Ingress default/by-its-class: ScopeNotAllowed",
            "checked 3 load balancers",
        ],
    );
    assert!(!printed.contains("alb: ScopeNotAllowed"), "{printed}");
}

#[test]
fn each_kind_that_affects_a_load_balancer_is_read_from_the_input() {
    let policy =
        "{apiVersion: lbsteward.io/v1, kind: ExposurePolicy, metadata: {name: private}, spec: {}}";
    let nlb = "{service.beta.kubernetes.io/aws-load-balancer-type: nlb-ip}";
    let envoy = "{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: a}, spec: {gatewayClassName: eg, \
        infrastructure: {parametersRef: {group: gateway.envoyproxy.io, kind: EnvoyProxy, name: p}}}}";
    let proxy = "{apiVersion: gateway.envoyproxy.io/v1alpha1, kind: EnvoyProxy, metadata: {name: p}, \
        spec: {provider: {kubernetes: {envoyService: {type: NodePort}}}}}";
    let unknown = "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a}, spec: {ingressClassName: edge}}";
    for (objects, flags, code) in [
        (
            &*format!(
                "{{apiVersion: v1, kind: Service, metadata: {{name: a, annotations: {nlb}}}}}"
            ),
            &[][..],
            1,
        ),
        (
            "{apiVersion: networking.gke.io/v1, kind: MultiClusterIngress, metadata: {name: a}}",
            &[],
            1,
        ),
        (
            "{apiVersion: aga.k8s.aws/v1beta1, kind: GlobalAccelerator, metadata: {name: a}}",
            &[],
            1,
        ),
        (envoy, &[], 2),
        (&format!("{envoy}\n---\n{proxy}"), &[], 0),
        (unknown, &[], 2),
        (unknown, &["--passive-class", "edge"], 0),
    ] {
        let (found, printed, _) = check(&format!("{policy}\n---\n{objects}\n"), flags).into_parts();
        assert_eq!(found, Some(code), "{objects}\n{printed}");
    }
}

#[test]
fn check_shows_the_exception_that_applies_and_render_warns_of_what_it_cannot_check() {
    let policy = json!({
        "apiVersion": "lbsteward.io/v1", "kind": "ExposurePolicy", "metadata": {"name": "cdn"},
        "spec": {
            "onViolation": "Block",
            "external": {"ports": [80, 443], "sourceRanges": ["203.0.113.0/24"]},
            "exceptions": [{"namespace": "edge", "reason": "SEC-7", "approvedBy": "security"}],
        },
    });
    let input = |spec| format!("{policy}\n---\n{}", manifest("edge", "public", spec));
    let ranges = json!({"type": "LoadBalancerService", "loadBalancer": {"allowedSourceRanges": ["203.0.113.0/24"]}});
    let narrow = input(json!({"endpointPublishingStrategy": ranges}));
    assert_mentions(
        &check(&narrow, &[]).success(),
        &["has an exception for all of namespace edge: SEC-7, approved by security, never expires"],
    );
    let entries: Value = serde_json::from_str(&check(&narrow, &["-o", "json"]).success()).unwrap();
    assert_eq!(
        entries[0]["exceptions"],
        json!([{"policy": "cdn", "namespace": "edge", "reason": "SEC-7", "approvedBy": "security"}])
    );

    let render = |input: &str| lbsteward(&["render", "-f", "-", "--platform", "aws"], input);
    assert_eq!(render(&narrow).warnings(), "");
    assert_mentions(&render(&input(json!({}))).refusal(), &["SourceNotAllowed"]);
    let groups = json!({"service.beta.kubernetes.io/aws-load-balancer-security-groups": "sg-1"});
    assert_mentions(
        &render(&input(json!({"service": {"annotations": groups}}))).warnings(),
        &["could not be checked on ports 80, 443", "sg-1"],
    );
}
