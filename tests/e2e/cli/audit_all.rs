//! Tests `lbsteward audit --all`: Ingresses, Gateways, orphans and the HTML report.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::harness::{Fault, Kind, Request, World, assert_mentions, aws, eventually, items, text};

const GONE: &str = "a0123456789abcdef0123456789abcde";

fn ownership_tags(cluster: &str, service: &str) -> BTreeMap<String, String> {
    [
        (format!("kubernetes.io/cluster/{cluster}"), "owned".into()),
        ("kubernetes.io/service-name".into(), service.into()),
    ]
    .into()
}

/// Returns `KIND NAME` for each row of the audit, sorted.
fn listed(json: &str) -> Vec<String> {
    let rows: Value = serde_json::from_str(json).expect("JSON");
    let mut listed: Vec<String> = items(&rows)
        .iter()
        .map(|it| format!("{} {}", text(&it["kind"]), text(&it["name"])))
        .collect();
    listed.sort();
    listed
}

/// Returns the name that the cloud controller gives the security group of a Service's NLB.
fn managed_group(world: &World, service: &str) -> String {
    format!(
        "k8s-{}-{service}-0123456789",
        world.namespace.replace('-', "")
    )
}

/// Creates live load balancers, orphans, and resources that do not belong to this cluster. Returns
/// the name of the Classic load balancer that a Service left behind when it changed to an NLB.
fn create_resources(world: &World) -> String {
    let cloud = world.cloud;
    world
        .foreign_service("classic", json!({"annotations": {aws::TAGS: "owner=edge"}}))
        .load_balancer();
    let moved = world.foreign_service("nlb", json!({}));
    let left = moved.load_balancer();
    moved.edit_metadata(json!({"annotations": {aws::TYPE: "nlb"}}));
    let address = || moved.object()["status"]["loadBalancer"]["ingress"][0]["hostname"].take();
    eventually("the NLB", address, |it| *it != left.address);
    for name in ["cart", "web"] {
        let annotations = json!({"alb.ingress.kubernetes.io/group.name": "shop", "alb.ingress.kubernetes.io/scheme": "internet-facing"});
        world
            .alb_ingress(name, json!({"annotations": annotations}))
            .load_balancer();
    }
    world
        .lbc_gateway(
            "api",
            json!({"scheme": "internal", "tags": {"owner": "api"}}),
        )
        .load_balancer();

    let group = cloud.create_security_group(&format!("k8s-elb-{GONE}"));
    cloud.create_classic(
        GONE,
        "internet-facing",
        &group,
        &ownership_tags("sandbox", "old/gone"),
    );
    cloud.create_security_group("k8s-elb-affffffffffffffffffffffffffffff0");
    cloud.create_target_group(
        "k8s-old-gone-0123456789",
        &ownership_tags("sandbox", "old/gone"),
    );

    // A Service that has no address yet still claims its own security group, but no other group in
    // its namespace.
    let unbuilt = json!({
        "apiVersion": "v1", "kind": "Service",
        "spec": {"type": "LoadBalancer", "loadBalancerClass": "example.com/nobody", "ports": [{"port": 80}]},
    });
    let path = world.service_path("unbuilt");
    world.cluster.apply(&path, &unbuilt).expect("a Service");
    for name in ["unbuilt", "leaked", "classic"] {
        cloud.create_security_group(&managed_group(world, name));
    }

    cloud.create_in_another_vpc("namesake", &ownership_tags("sandbox", "old/gone"));
    // None of these is an orphan. Two belong to another cluster, and one of those is tagged with
    // the name of a Service of ours. One is shared by both clusters, and two were created by hand.
    cloud.create_nlb(
        "theirs",
        "internal",
        &ownership_tags("other", &format!("{}/classic", world.namespace)),
    );
    cloud.create_target_group("theirs-too", &ownership_tags("other", "old/gone"));
    let mut shared = ownership_tags("sandbox", "old/gone");
    shared.extend(ownership_tags("other", "old/gone"));
    cloud.create_bare("shared", Kind::Nlb, &shared);
    cloud.create_bare(
        "by-hand",
        Kind::Classic,
        &[("owner".into(), "dba".into())].into(),
    );
    cloud.create_security_group("bastion");
    left.id
}

#[test]
fn it_lists_only_this_clusters_resources_and_reports_a_failed_orphan_search() {
    World::alone_with(&["--lb-controller"], |world| {
        let left = create_resources(world);
        let policy = world.policy_manifest(
            "owners",
            json!({"kinds": ["Service", "Ingress", "Gateway"], "required": [{"key": "owner"}]}),
        );
        let audit = |args: &str| {
            world.read_only(
                "audit",
                &Vec::from_iter(["-f", "-"].into_iter().chain(args.split(' '))),
                &policy.to_string(),
            )
        };
        let live = [
            "Gateway api",
            "Ingress cart",
            "Ingress web",
            "Service classic",
            "Service nlb",
            "Service unbuilt",
        ];

        assert_eq!(listed(&audit("-o json").exit(1)), live);
        assert_mentions(
            &audit("-o table").exit(1),
            &["was not searched for orphaned resources; pass --all"],
        );
        world.traffic.assert_none(Request::scans_account);

        let mut all = Vec::from(live.map(str::to_owned));
        let orphan = |name: &str| format!("Orphan {name}");
        let groups_of_gone_objects = [
            "k8s-elb-affffffffffffffffffffffffffffff0",
            "k8s-old-gone-0123456789",
            &managed_group(world, "leaked"),
        ];
        all.extend(groups_of_gone_objects.map(orphan));
        all.sort();
        let at_any_age = all.clone();
        all.extend([GONE, &left, &managed_group(world, "classic")].map(orphan));
        all.sort();
        let json = audit("--all --orphan-age 0s -o json").exit(1);
        assert_eq!(listed(&json), all);
        assert_mentions(
            &json,
            &[
                "left from before a change of type",
                "its parts are security group sg-",
                "\"type\": \"ALB\"",
            ],
        );
        let table = audit("--all --orphan-age 0s -o table").exit(1);
        assert_mentions(
            &table,
            &["Gateway/api", "2 compliant, 10 in violation, 0 unknown"],
        );

        let (_, young, caveats) = audit("--all -o json").into_parts();
        assert_eq!(listed(&young), at_any_age);
        assert_mentions(
            &caveats,
            &[
                "2 unused load balancers",
                "1 unused target group or security group",
            ],
        );

        let page = audit("--all --orphan-age 0s -o html").exit(1);
        assert_mentions(
            &page,
            &["123456789012", "sandbox", "<svg", "owner=edge", GONE],
        );
        if let Some(path) = std::env::var_os("LBSTEWARD_TEST_REPORT") {
            std::fs::write(path, page).unwrap();
        }

        type Applies = fn(&Request) -> bool;
        let faults: [(Applies, Fault); 4] = [
            (
                |it| it.is_action("DescribeTargetGroups"),
                Fault::aws(403, "AccessDenied"),
            ),
            (
                |it| it.is_action("DescribeInstances"),
                Fault::ec2(403, "UnauthorizedOperation"),
            ),
            (
                |it| it.is_action("DescribeTags") && it.mentions("by-hand"),
                Fault::CutAfter,
            ),
            (
                |it| it.path_has("/ingresses"),
                Fault::kubernetes(403, "Forbidden"),
            ),
        ];
        for (applies, fault) in faults {
            world.traffic.inject(applies, fault);
            let (code, json, stderr) = audit("--all --orphan-age 0s -o json").into_parts();
            assert_eq!(
                (code, json.contains("Orphan")),
                (Some(2), false),
                "{stderr}"
            );
            assert_mentions(&stderr, &["could not determine"]);
            world.traffic.heal();
        }
        world.traffic.assert_none(Request::is_write);
    });
}

#[test]
fn a_large_account_is_paged_through_in_few_calls() {
    const OTHERS: usize = 1000;
    World::alone_with(&["--no-cloud-provider"], |world| {
        for index in 0..OTHERS {
            let kind = if index % 2 == 0 {
                Kind::Classic
            } else {
                Kind::Nlb
            };
            world.cloud.create_bare(
                &format!("other-{index}"),
                kind,
                &ownership_tags("other", "a/b"),
            );
        }
        world.cloud.create_bare(
            "z-classic",
            Kind::Classic,
            &ownership_tags("sandbox", "a/b"),
        );
        world
            .cloud
            .create_bare("z-nlb", Kind::Nlb, &ownership_tags("sandbox", "a/b"));

        let (code, json, stderr) = world
            .read_only(
                "audit",
                &["--all", "--orphan-age=0s", "--aws-rate=100", "-o", "json"],
                "",
            )
            .into_parts();

        assert_eq!(
            (code, listed(&json)),
            (
                Some(1),
                vec!["Orphan z-classic".into(), "Orphan z-nlb".into()]
            ),
            "{stderr}"
        );
        assert_mentions(&stderr, &["of 1002"]);
        let calls = world.traffic.matching(Request::is_aws).len();
        println!("{calls} calls");
        assert!(calls < OTHERS / 10, "{calls} calls");
    });
}
