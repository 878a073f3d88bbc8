//! Tests the admission policy while the operator is down, the API server restarts, or the CRDs or
//! the policy's own rules are missing.

use serde_json::{Value, json};

use crate::harness::{
    RULES, Request, UNWRITTEN, World, alb, assert_mentions, eventually_eq, lb_service, with,
};

const POLICIES: &str = "/apis/lbsteward.io/v1/exposurepolicies";

fn block(world: &World, name: &str, spec: Value) -> Value {
    let spec = with(json!({"onViolation": "Block"}), spec);
    let policy = json!({"apiVersion": "lbsteward.io/v1", "kind": "ExposurePolicy", "spec": spec});
    let path = format!("{POLICIES}/{name}");
    world.cluster.apply(&path, &policy).unwrap()
}

fn ingress(class: Option<&str>, annotations: Value) -> Value {
    json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "Ingress",
        "metadata": {"namespace": "default", "name": "web", "annotations": annotations},
        "spec": {
            "ingressClassName": class,
            "defaultBackend": {"service": {"name": "web", "port": {"number": 80}}},
        },
    })
}

fn public() -> [Value; 2] {
    [
        lb_service("default", "web", json!({})),
        ingress(Some("alb"), json!({alb::SCHEME: "internet-facing"})),
    ]
}

fn without_load_balancer() -> [Value; 4] {
    let cluster_ip = json!({"spec": {"type": "ClusterIP"}});
    [
        with(lb_service("kube-system", "dns", json!({})), cluster_ip),
        ingress(None, json!({})),
        ingress(Some("nginx"), json!({})),
        // Its controller does not read this annotation.
        ingress(Some("nginx"), json!({alb::SCHEME: "internet-facing"})),
    ]
}

#[track_caller]
fn assert_admits_what_has_no_load_balancer(world: &World) {
    for object in without_load_balancer() {
        assert_eq!(world.try_creating(&object), Ok(()), "{object}");
    }
}

/// Asserts that the admission policy refused no attempt, and that the last attempt succeeded. An
/// API server that is starting returns other errors too, which do not name an admission policy.
#[track_caller]
fn assert_never_refused(answers: &[Vec<Result<(), String>>]) {
    for answers in answers {
        let mut errors = answers.iter().filter_map(|it| it.as_ref().err());
        assert_eq!(errors.find(|it| it.contains("lbsteward-exposure")), None);
        assert_eq!(answers.last(), Some(&Ok(())));
    }
}

#[test]
fn across_a_restart_public_load_balancers_are_refused_and_other_objects_are_not() {
    World::alone_with(&[], |world| {
        let nginx = json!({
            "apiVersion": "networking.k8s.io/v1", "kind": "IngressClass",
            "spec": {"controller": "k8s.io/ingress-nginx"},
        });
        let path = "/apis/networking.k8s.io/v1/ingressclasses/nginx";
        world.cluster.apply(path, &nginx).unwrap();
        block(world, "private", json!({}));
        block(world, "spare", json!({}));
        world.kubectl_on_admission("apply").success();
        for object in public() {
            world.wait_until_refused(&object, UNWRITTEN);
        }
        assert_admits_what_has_no_load_balancer(world);

        world.operator.start();
        let classes = "admission.lbsteward.io/classes.Ingress";
        let annotations = || world.cluster.get(RULES)["metadata"]["annotations"].take();
        eventually_eq(|| annotations()[classes].is_string(), true);
        world.wait_until_refused(&public()[0], "ExposurePolicy private");
        world.operator.kill();

        let answers =
            world.answers_around_a_restart(&[&public()[..], &without_load_balancer()].concat());
        let (refused, admitted) = answers.split_at(public().len());
        assert_never_refused(admitted);
        for answers in refused {
            assert!(answers.iter().all(Result::is_err), "{answers:#?}");
            let last = answers.last().unwrap().as_ref().unwrap_err();
            assert_mentions(last, &["ExposurePolicy private"]);
        }

        // Wait until the garbage collector watches the policies again after the restart.
        world.cluster.delete(&format!("{POLICIES}/spare"));
        let owners = || world.cluster.get(RULES)["metadata"]["ownerReferences"].to_string();
        eventually_eq(|| owners().contains("spare"), false);

        // If the rules cannot be parsed, the API server refuses load balancers and nothing else.
        let mut damaged = annotations();
        for (key, value) in damaged.as_object_mut().unwrap() {
            if key.ends_with(".selector") {
                *value = json!("nonsense");
            }
        }
        (world.cluster).patch(RULES, &json!({"metadata": {"annotations": damaged}}));
        world.wait_until_refused(&public()[0], "resulted in error");
        assert_admits_what_has_no_load_balancer(world);

        // If the admission policy is left behind after an uninstall, it refuses nothing.
        (world.kubectl("delete crd exposurepolicies.lbsteward.io", "")).success();
        public().iter().for_each(|it| world.wait_until_admitted(it));
        assert_never_refused(
            &world.answers_around_a_restart(&[&public()[..], &without_load_balancer()].concat()),
        );
        assert!(world.cluster.get(RULES).is_object());
    });
}

#[test]
fn the_rules_follow_the_policies_through_an_edit_a_reinstall_and_the_size_limit() {
    World::alone(|world| {
        let writes_rules = |it: &Request| it.is_write() && it.path_has("/clusterroles");
        let service = |name: &str| lb_service("default", name, json!({}));
        // The test measures time in sweeps, so it needs a load balancer for the operator to read.
        let internal = json!({"endpointPublishingStrategy": {
            "type": "LoadBalancerService", "loadBalancer": {"scope": "Internal"},
        }});
        world.create_ready(internal);
        let except = |name: &str| json!({"exceptions": [{"namespace": "default", "name": name}]});
        block(world, "private", except("first"));
        world.wait_for_sweeps(2);
        world.traffic.assert_none(writes_rules);

        world.kubectl_on_admission("apply").success();
        world.wait_until_refused(&service("web"), "ExposurePolicy private");
        assert_eq!(world.try_creating(&service("first")), Ok(()));
        world.assert_quiet();
        world.operator.restart();
        world.wait_for_sweeps(4);
        world.traffic.assert_none(writes_rules);

        let rules = || {
            let metadata = world.cluster.get(RULES)["metadata"].take();
            ["labels", "ownerReferences"].map(|field| metadata[field].clone())
        };
        let before = rules();
        let wiped = json!({"labels": null, "annotations": null, "ownerReferences": null});
        world.cluster.patch(RULES, &json!({"metadata": wiped}));
        eventually_eq(rules, before);
        world.wait_until_refused(&service("web"), "ExposurePolicy private");

        // When the last policy is deleted, the API server stops watching most built-in parameter
        // kinds, and uses stale parameters after a reinstall. This must not happen with
        // ClusterRoles. Delete the bindings first, so that an admitted object shows that the server
        // has dropped the policies.
        let unbind = "delete validatingadmissionpolicybindings --all";
        world.kubectl(unbind, "").success();
        public().iter().for_each(|it| world.wait_until_admitted(it));
        (world.kubectl_on_admission("delete --ignore-not-found")).success();
        block(world, "private", except("second"));
        world.kubectl_on_admission("apply").success();
        world.wait_until_refused(&service("first"), "ExposurePolicy private");
        assert_eq!(world.try_creating(&service("second")), Ok(()));

        // Give a policy the maximum number of exceptions, with the longest possible names, all for
        // the namespace of the test's requests.
        let with_exceptions = |count: usize| {
            let names = (1..count).map(|n| format!("{n:a>253}"));
            let exception = |name| json!({"namespace": "default", "name": name, "expires": "2999-01-01T00:00:00Z"});
            let exceptions: Vec<_> = names.chain(["third".into()]).map(exception).collect();
            json!({"exceptions": exceptions})
        };
        block(world, "private", with_exceptions(500));
        world.wait_until_admitted(&service("third"));
        world.wait_until_refused(&service("web"), "ExposurePolicy private");
        block(world, "other", with_exceptions(490));
        world.wait_until_refused(&service("third"), "ExposurePolicy private");
        let events = "get events -n default --field-selector=reason=WriteFailed -o jsonpath={.items[*].involvedObject.name}";
        eventually_eq(|| world.kubectl(events, "").success(), "private");

        // Even without the operator, a deleted policy stops blocking, and other policies still
        // block.
        world.operator.kill();
        world.cluster.delete(&format!("{POLICIES}/private"));
        world.wait_until_admitted(&service("third"));
        world.wait_until_refused(&service("web"), "ExposurePolicy other");
    });
}
