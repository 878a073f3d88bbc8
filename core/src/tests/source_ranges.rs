//! Checks that a spec is refused if its source ranges would not be applied as they are written.

use serde_json::{Value, json};

use super::{
    scene::{Scene, assert_mentions, created, load_balancer},
    simulation::{AWS, LBC, all, annotated, on_aws},
};
use crate::platform::Platform;

const V4: &str = "192.0.2.0/24";
const V6: &str = "2001:db8::/32";
const AZURE: &str = "service.beta.kubernetes.io/azure-";

fn ranges(list: &[&str]) -> Value {
    load_balancer(json!({"allowedSourceRanges": list}))
}

fn aws(key: &str, value: &str) -> Value {
    annotated(&format!("{AWS}{key}"), value)
}

fn lbc() -> Value {
    json!({"service": {"loadBalancerClass": LBC}})
}

fn nlb() -> Value {
    on_aws(json!({"type": "NLB"}))
}

/// Asserts the outcome of each case. `None` means that the spec is admitted, and a string is what
/// its refusal must mention.
#[track_caller]
fn assert_refusals(cases: Vec<(&str, Value, Option<&str>)>) {
    for (platform, spec, word) in cases {
        match (created(platform, spec.clone()), word) {
            (Err(refusal), Some(word)) => assert_mentions(&refusal, &[word]),
            (result, _) => assert!(result.is_ok() && word.is_none(), "{spec}: {result:?}"),
        }
    }
}

#[test]
fn ranges_are_refused_on_an_nlb_with_no_security_group_whose_targets_do_not_see_the_client() {
    let bare = |more| all([ranges(&[V4]), lbc(), aws("disable-nlb-sg", "True"), more]);
    let ip_targets = || aws("nlb-target-type", "ip");
    let preserving = |value| {
        aws(
            "target-group-attributes",
            &format!("preserve_client_ip.enabled={value}"),
        )
    };
    let udp = json!({"ports": [{"port": 53, "protocol": "UDP"}]});
    let auto_mode = json!({"service": {"loadBalancerClass": "eks.amazonaws.com/nlb"}});
    assert_refusals(vec![
        ("aws", bare(auto_mode), Some("the default for IP targets")),
        (
            "aws",
            bare(ip_targets()),
            Some("the default for IP targets"),
        ),
        ("aws", bare(preserving("F")), Some("disable-nlb-sg")),
        ("aws", bare(all([ip_targets(), preserving("true")])), None),
        ("aws", bare(all([ip_targets(), udp])), None),
        ("aws", bare(json!({})), None),
        ("aws", all([ranges(&[V4]), lbc(), ip_targets()]), None),
    ]);
}

#[test]
fn dual_stack_needs_a_range_of_each_family_where_the_other_would_be_open() {
    let dual = |list| {
        all([
            ranges(list),
            json!({"service": {"ipFamilyPolicy": "RequireDualStack"}}),
        ])
    };
    let open = Some("open to everyone");
    assert_refusals(vec![
        ("gcp", dual(&[V4]), open),
        ("none", dual(&[V6]), open),
        ("aws", all([dual(&[V4]), nlb()]), open),
        ("aws", all([dual(&[V4, V6]), nlb()]), None),
        ("gcp", dual(&[V4, "::/0"]), None),
        ("gcp", dual(&[]), None),
        ("azure", dual(&[V4]), None),
        ("aws", all([dual(&[V4]), lbc()]), None),
    ]);
}

#[test]
fn an_edit_that_would_open_a_second_family_is_held_back() {
    let mut scene = Scene::unconverged(ranges(&[V4]));
    scene.cluster.platform = Platform::Gcp.into();
    scene.converge();

    let plan = scene.edit(json!({"service": {"ipFamilyPolicy": "RequireDualStack"}}));

    assert_mentions(
        &plan.progress.unwrap().message,
        &["held back", "open to everyone"],
    );
    assert_eq!(scene.service()["spec"]["ipFamilyPolicy"], Value::Null);
}

#[test]
fn what_a_controller_refuses_or_ignores_is_refused() {
    let prefix_list = || aws("security-group-prefix-lists", "pl-1");
    let azure_ranges = annotated(&format!("{AZURE}allowed-ip-ranges"), V4);
    assert_refusals(vec![
        ("aws", prefix_list(), Some("everyone would get in")),
        ("aws", all([prefix_list(), lbc()]), None),
        ("aws", ranges(&[V4, V6]), Some("not dual-stack")),
        ("aws", all([ranges(&[V6]), lbc()]), Some("not dual-stack")),
        (
            "aws",
            all([ranges(&[V6]), lbc(), aws("ip-address-type", "dualstack")]),
            None,
        ),
        (
            "aws",
            all([nlb(), aws("extra-security-groups", "sg-1")]),
            Some("extra-security-groups"),
        ),
        (
            "aws",
            all([
                nlb(),
                aws("target-group-attributes", "stickiness.enabled=true"),
            ]),
            Some("stickiness"),
        ),
        (
            "aws",
            all([nlb(), aws("security-groups", "sg-1"), ranges(&[V4])]),
            Some("security-groups"),
        ),
        (
            "azure",
            all([ranges(&[V4]), azure_ranges.clone()]),
            Some("keep one of them"),
        ),
        ("azure", azure_ranges, None),
    ]);
}

#[test]
fn an_annotation_that_someone_adds_and_that_lets_further_clients_in_gets_a_warning() {
    for (platform, key) in [
        (Platform::Azure, format!("{AZURE}allowed-service-tags")),
        (Platform::Azure, format!("{AZURE}pls-create")),
        (Platform::Aws, format!("{AWS}security-group-prefix-lists")),
        (
            Platform::Aws,
            format!("{AWS}inbound-sg-rules-on-private-link-traffic"),
        ),
    ] {
        let mut scene = Scene::unconverged(ranges(&[V4]));
        scene.cluster.platform = platform.into();
        assert_eq!(scene.converge().warnings, [""; 0]);

        let plan = scene.tamper(json!({"metadata": {"annotations": {&key: "on"}}}));

        assert_mentions(&plan.warnings.concat(), &[&key, "further clients"]);
    }
}
