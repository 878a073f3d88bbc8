//! The shipped permissions: the IAM policies, compared with the calls that lbsteward really makes,
//! and the Kubernetes roles.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use wildmatch::WildMatch;

use crate::harness::{
    CERTIFICATE, Kind, NEW, Request, World, aws, eventually_eq, in_repo, items, scoped, text,
};

fn shipped(file: &str) -> Vec<Value> {
    let content = std::fs::read_to_string(in_repo("manifests").join(file)).expect(file);
    serde_saphyr::from_str_multiple(&content).expect(file)
}

/// An IAM action, and the ARN that it acts on. Read actions take no ARN, only `*`.
type Grant = (String, String);

fn policy(file: &str) -> Vec<Grant> {
    let mut grants = Vec::new();
    for statement in items(&shipped(file)[0]["Statement"]) {
        assert_eq!(statement["Effect"], "Allow");
        for action in items(&statement["Action"]) {
            grants.extend(
                items(&statement["Resource"])
                    .iter()
                    .map(|it| (text(action), text(it))),
            );
        }
    }
    grants
}

fn credentials_request() -> Vec<Grant> {
    let request = &shipped("aws/credentials-request.yaml")[0];
    let mut grants = Vec::new();
    for entry in items(&request["spec"]["providerSpec"]["statementEntries"]) {
        assert_eq!(entry["effect"], "Allow");
        grants.extend(
            items(&entry["action"])
                .iter()
                .map(|it| (text(it), text(&entry["resource"]))),
        );
    }
    grants
}

/// Returns the IAM permissions that the recorded AWS requests need.
fn needs(world: &World) -> BTreeSet<Grant> {
    let mut needs = BTreeSet::new();
    for request in world.traffic.matching(Request::is_aws) {
        let Request::Aws { action, parameters } = &request else {
            continue;
        };
        let service = match parameters["Version"].as_str() {
            "2012-06-01" | "2015-12-01" => "elasticloadbalancing",
            "2016-11-15" => "ec2",
            _ => panic!("a call to an unknown service: {request:?}"),
        };
        let prefix = format!("arn:aws:{service}:us-east-1:123456789012");
        let arn = |(name, value): (&String, &String)| match name.split('.').next()? {
            "ResourceArns" => Some(value.clone()),
            "LoadBalancerNames" => Some(format!("{prefix}:loadbalancer/{value}")),
            "ResourceId" if value.starts_with("sg-") => {
                Some(format!("{prefix}:security-group/{value}"))
            }
            _ => None,
        };
        let mut arns: Vec<_> = parameters.iter().filter_map(arn).collect();
        if arns.is_empty() || !request.is_write() {
            arns = vec!["*".into()];
        }
        needs.extend(
            arns.into_iter()
                .map(|arn| (format!("{service}:{action}"), arn)),
        );
    }
    needs
}

#[track_caller]
fn assert_exact(grants: &[Grant], needs: &BTreeSet<Grant>) {
    let covers = |grant: &Grant, need: &Grant| {
        grant.0 == need.0 && WildMatch::new(&grant.1).matches(&need.1)
    };
    let missing: Vec<_> = needs
        .iter()
        .filter(|need| !grants.iter().any(|grant| covers(grant, need)))
        .collect();
    let unused: Vec<_> = grants
        .iter()
        .filter(|grant| !needs.iter().any(|need| covers(grant, need)))
        .collect();
    assert!(
        missing.is_empty() && unused.is_empty(),
        "missing: {missing:#?}\nspare: {unused:#?}"
    );
}

#[test]
fn the_iam_policies_grant_what_is_called_and_nothing_else() {
    let world = World::with_lb_controller();
    world.operator.start();
    // The controller does not manage the key `external`, so the operator writes it to the ALB
    // itself.
    let albs = world.policy(
        "albs",
        json!({"kinds": ["Ingress"], "enforced": {"owner": "edge", "external": "x"}}),
    );
    let alb = world.alb_ingress("web", json!({})).load_balancer();
    let has_all = || {
        alb.parts.iter().all(|part| {
            ["owner", "external"]
                .iter()
                .all(|key| alb.all_tags(part).contains_key(*key))
        })
    };
    eventually_eq(has_all, true);
    albs.edit(json!({"enforced": {"external": null}}));
    eventually_eq(
        || {
            alb.parts
                .iter()
                .any(|part| alb.all_tags(part).contains_key("external"))
        },
        false,
    );

    let tls = json!({
        format!("{}ssl-cert", aws::PREFIX): CERTIFICATE,
        format!("{}ssl-negotiation-policy", aws::PREFIX): "ELBSecurityPolicy-TLS-1-2-2017-01",
    });
    let spec = json!({"tags": {"old": "x"}, "service": {"annotations": tls}});
    let ingresses = [("classic", Kind::Classic), ("nlb", Kind::Nlb)]
        .map(|(name, kind)| world.create_named(name, kind.spec(spec.clone())));
    for ingress in &ingresses {
        ingress.wait_until_ready();
        // A value with "=" stays out of the annotation, so only the operator can write it.
        ingress.edit(json!({"tags": {"old": null, "new": "a=1"}}));
        ingress.load_balancer().wait_for_tags(json!({"new": "a=1"}));
        ingress.wait_until_ready();
    }
    // Only a replacement reads the health of targets. It always reads the new load balancer's, but
    // reads the old one's only while the new one is unhealthy on some port. So the test makes a
    // Classic load balancer and an NLB the new one in turn.
    let replaced = world.create(json!({"replacement": {"approval": "Automatic", "drain": "1s"}}));
    replaced.wait_until_ready();
    for (edit, successor) in [
        (scoped("Internal"), NEW),
        (Kind::Nlb.spec(json!({})), "public-lb-3"),
    ] {
        replaced.edit(edit);
        replaced.wait_until_served_by(successor);
        replaced.wait_until_ready();
    }
    let list = world
        .cloud
        .create_prefix_list(&world.namespace, &["192.0.2.0/24".into()]);
    world.cloud.allow(&alb.security_groups[0], 80, &list);
    let rules =
        json!({"allowedScopes": ["Internal", "External"], "external": {"require": ["AccessLogs"]}});
    let _logs = world.exposure_policy(rules);
    for action in [
        "GetManagedPrefixListEntries",
        "DescribeLoadBalancerAttributes",
    ] {
        world.traffic.wait_for(1, |it| it.is_action(action));
    }
    world.operator.stop();
    assert_exact(&policy("aws/iam-policy.json"), &needs(&world));
    assert_exact(&policy("aws/iam-policy-one-cluster.json"), &needs(&world));
    // On OpenShift, the cluster's ID comes from the Infrastructure object, and not from EC2.
    let mut on_openshift = needs(&world);
    on_openshift.retain(|(action, _)| action != "ec2:DescribeInstances");
    assert_exact(&credentials_request(), &on_openshift);

    let read_only = policy("aws/iam-policy-read-only.json");
    let auditor = world.replica();
    auditor.audit(&["--all"], "").exit(1);
    assert_exact(&read_only, &needs(&auditor));

    let observer = world.replica();
    observer.operator.start_with(|it| it.arg("--audit-only"));
    for ingress in &ingresses {
        ingress.load_balancer().tag(json!({"new": "drifted"}));
        ingress.wait_for("TagsSynced=False/Drifted");
    }
    observer.wait_for_sweeps(2);
    assert_exact(&read_only, &needs(&observer));
}

#[test]
fn the_policy_for_one_cluster_allows_no_write_without_that_clusters_ownership_tag() {
    let policy = &shipped("aws/iam-policy-one-cluster.json")[0];
    for statement in items(&policy["Statement"]) {
        let only_reads = items(&statement["Action"])
            .iter()
            .all(|it| text(it).contains(":Describe") || text(it).contains(":Get"));
        let condition = statement["Condition"].to_string();
        assert!(
            only_reads
                || (condition.contains("aws:ResourceTag/") && condition.contains("CLUSTER_ID")),
            "{statement}"
        );
    }
}

#[test]
fn no_role_has_a_wildcard_or_secrets_and_the_audit_role_only_reads() {
    let rules = |file| -> Vec<Value> {
        shipped(file)
            .iter()
            .flat_map(|it| items(&it["rules"]).to_vec())
            .collect()
    };
    let (operator, audit) = (rules("base/rbac.yaml"), rules("audit/rbac.yaml"));
    assert!(!operator.is_empty() && !audit.is_empty());

    for rule in operator.iter().chain(&audit).map(Value::to_string) {
        assert!(!rule.contains('*') && !rule.contains("secrets"), "{rule}");
    }
    for verb in audit.iter().flat_map(|rule| items(&rule["verbs"])) {
        assert!(verb == "get" || verb == "list", "{verb}");
    }
}
