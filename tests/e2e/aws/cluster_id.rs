//! What lbsteward may write to when it cannot learn the cluster's ID.

use serde_json::json;

use crate::harness::{Fault, Kind, Request, World, assert_mentions};

#[test]
fn with_no_cluster_id_only_a_load_balancer_named_after_the_uid_is_written_to() {
    type Applies = fn(&Request) -> bool;
    let no_instances = Fault::Answer {
        status: 200,
        body: "<DescribeInstancesResponse><reservationSet/></DescribeInstancesResponse>".into(),
    };
    let cases: [(Applies, Fault, &str, &str); 3] = [
        (
            |it| it.is_action("DescribeInstances"),
            Fault::ec2(403, "UnauthorizedOperation"),
            "AccessDenied",
            "ec2:DescribeInstances",
        ),
        (
            |it| it.path_has("/nodes"),
            Fault::kubernetes(403, "Forbidden"),
            "AccessDenied",
            "list nodes",
        ),
        (
            |it| it.is_action("DescribeInstances"),
            no_instances,
            "NotOwned",
            "cluster tag",
        ),
    ];
    for (applies, fault, reason, cause) in cases {
        let world = World::without_operator();
        world.traffic.inject(applies, fault);
        world.operator.start();
        // A value with "=" stays out of the annotation, so only the operator can write it.
        let tags = json!({"owner": "a=1"});
        let restored = world.create_named("restored", Kind::NeverBuilt.spec(json!({"tags": tags})));
        let service = restored.wait_for_service();
        let theirs = world.build_as_lb_controller(&service, &format!("edge-{}", world.namespace));
        theirs.tag(json!({"elbv2.k8s.aws/cluster": "other"}));

        world.set_address(&service, &theirs.address);

        let ours = world.create_ready(json!({"tags": tags}));
        ours.load_balancer().assert_tags(tags);
        assert_mentions(
            &restored.wait_for(&format!("TagsSynced=False/{reason}")),
            &[cause, "--cluster-id"],
        );
        world.wait_for_sweeps(2);
        theirs.assert_tags(json!({}));
        assert_eq!(world.traffic.matching(applies).len(), 1);
        assert_mentions(&world.audit(&["-o", "json"], "").exit(2), &["--cluster-id"]);
    }
}

#[test]
fn with_no_cluster_id_the_lb_controllers_nlb_name_proves_ownership_but_an_alb_needs_the_flag() {
    let world = World::with_lb_controller();
    world.traffic.inject(
        |it| it.is_action("DescribeInstances"),
        Fault::ec2(403, "UnauthorizedOperation"),
    );
    world.operator.start();
    let alb = world.alb_ingress("web", json!({})).load_balancer();
    world.create_ready(json!({"service": {"loadBalancerClass": "service.k8s.aws/nlb"}}));

    let policy = world.policy(
        "p",
        json!({"kinds": ["Ingress"], "enforced": {"env": "prod"}}),
    );

    policy.wait_for_status(|it| it["violations"].to_string().contains("--cluster-id"));
    alb.assert_tags(json!({"managed-by": "lbc"}));
    world.operator.stop();
    world
        .operator
        .start_with(|it| it.args(["--cluster-id", "sandbox"]));
    alb.wait_for_tags(json!({"managed-by": "lbc", "env": "prod"}));
}
