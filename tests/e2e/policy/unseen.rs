//! Tests load balancers that lbsteward can detect only from a class, from an address or from
//! another kind of object.

use serde_json::{Value, json};

use crate::harness::{Kind, World, assert_mentions, eventually_eq, items, with};

fn assign(world: &World, path: &str, address: Value) {
    let status = json!({"status": {"loadBalancer": {"ingress": [address]}}});
    world.cluster.patch(&format!("{path}/status"), &status);
}

fn ingress_path(world: &World, name: &str) -> String {
    format!(
        "/apis/networking.k8s.io/v1/namespaces/{}/ingresses/{name}",
        world.namespace
    )
}

fn violations(status: &Value) -> Vec<String> {
    let listed = items(&status["violations"]).iter();
    let words =
        |it: &Value| ["kind", "name", "reason"].map(|field| it[field].as_str().unwrap().to_owned());
    listed.map(|it| words(it).join(" ")).collect()
}

#[test]
fn on_vsphere_the_scope_depends_on_whether_the_address_is_in_the_internal_ranges() {
    let world = World::without_operator();
    let flags = [
        "--platform",
        "vsphere",
        "--internal-ranges",
        "198.51.100.0/24",
    ];
    world.operator.start_with(|it| it.args(flags));
    let policy = world.exposure_policy(json!({"onViolation": "Block"}));
    let scope = json!({"endpointPublishingStrategy": {"loadBalancer": {"scope": "Internal"}}});
    let scope = with(scope, json!({"service": {"labels": {"pool": "private"}}}));
    let router = world.create_named("router", Kind::NeverBuilt.spec(scope));
    policy.wait_for_status(|it| violations(it) == ["IngressController router Pending"]);
    let status = || {
        let status = router.object()["status"].take();
        let ready = items(&status["conditions"])
            .iter()
            .find(|it| it["type"] == "Ready")
            .unwrap();
        json!([
            status["loadBalancer"]["scope"],
            status["scopeSource"],
            ready["status"]
        ])
    };

    assign(
        &world,
        &world.service_path("router-lb"),
        json!({"ip": "198.51.100.7"}),
    );
    eventually_eq(status, json!(["Internal", "Address", "True"]));
    world.audit(&flags, "").success();

    assign(
        &world,
        &world.service_path("router-lb"),
        json!({"ip": "10.0.0.7"}),
    );
    eventually_eq(status, json!(["External", "Address", "False"]));
    policy.wait_for_status(|it| violations(it) == ["IngressController router ScopeNotAllowed"]);
    assert_mentions(
        &world.audit(&flags, "").exit(1),
        &["outside the internal ranges"],
    );
}

#[test]
fn an_unknown_controllers_ingress_is_unknown_until_a_service_has_its_address() {
    let world = World::with_lb_controller();
    world.operator.start_on("gcp");
    let policy = world.exposure_policy(json!({}));
    for (class, name) in [("haproxy", "other"), ("gke", "classless")] {
        let ingress = world.ingress_of_class(class, name, json!({}));
        if name == "classless" {
            ingress.edit(json!({"spec": {"ingressClassName": null}}));
        }
    }
    assign(
        &world,
        &ingress_path(&world, "other"),
        json!({"ip": "10.9.8.7"}),
    );
    let public = "Ingress classless ScopeNotAllowed";
    policy.wait_for_status(|it| violations(it) == [public, "Ingress other Pending"]);
    let audited = |flags: &[&str]| {
        world
            .audit(&[&["--platform", "gcp"], flags].concat(), "")
            .exit(1)
    };
    assert_mentions(&audited(&[]), &["--passive-class haproxy", "1 unknown"]);
    assert_mentions(&audited(&["--passive-class", "haproxy"]), &["0 unknown"]);

    let service = json!({"apiVersion": "v1", "kind": "Service", "spec": {"ports": [{"port": 80}]}});
    let internal = json!({"spec": {"type": "LoadBalancer", "loadBalancerClass": "networking.gke.io/l4-regional-internal"}});
    let path = world.service_path("haproxy");
    world
        .cluster
        .apply(&path, &with(service, internal))
        .unwrap();
    assign(&world, &path, json!({"ip": "10.9.8.7"}));

    policy.wait_for_status(|it| violations(it) == [public] && it["matched"] == 2);
    assert_mentions(&audited(&[]), &["1 compliant, 1 in violation, 0 unknown"]);
}

#[test]
fn a_global_accelerator_is_reported_until_it_is_deleted() {
    let world = World::with_lb_controller();
    world.operator.start();
    let policy = world.exposure_policy(json!({}));
    let path = format!(
        "/apis/aga.k8s.aws/v1beta1/namespaces/{}/globalaccelerators/fast",
        world.namespace
    );
    let groups = json!([{"endpoints": [{"type": "Service", "name": "web"}]}]);
    let accelerator = json!({
        "apiVersion": "aga.k8s.aws/v1beta1", "kind": "GlobalAccelerator",
        "spec": {"listeners": [{"endpointGroups": groups}]},
    });
    world.cluster.apply(&path, &accelerator).unwrap();

    policy.wait_for_status(|it| violations(it) == ["GlobalAccelerator fast ScopeNotAllowed"]);
    assert_mentions(
        &world.audit(&[], "").exit(1),
        &["GlobalAccelerator/fast", "Service web"],
    );

    world.cluster.delete(&path);
    policy.wait_for_status(|it| it["matched"] == 0);
}

#[test]
fn watching_one_namespace_still_finds_a_gateway_whose_service_is_in_another() {
    let (world, elsewhere) = (World::with_lb_controller(), World::with_lb_controller());
    world.operator.start_on("none");
    let policy = world.exposure_policy(json!({}));
    world.gateway_of_class("eg", "web", json!({}));
    let labels = json!({
        "gateway.envoyproxy.io/owning-gateway-name": "web",
        "gateway.envoyproxy.io/owning-gateway-namespace": world.namespace,
    });
    let spec = json!({"type": "LoadBalancer", "loadBalancerClass": "example.com/lb", "ports": [{"port": 80}]});
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"labels": labels}, "spec": spec});
    let path = elsewhere.service_path("envoy");
    world.cluster.apply(&path, &service).unwrap();
    assign(&world, &path, json!({"ip": "203.0.113.9"}));
    let path = format!(
        "/apis/gateway.networking.k8s.io/v1/namespaces/{}/gateways/web/status",
        world.namespace
    );
    world.cluster.patch(
        &path,
        &json!({"status": {"addresses": [{"value": "203.0.113.9"}]}}),
    );

    policy.wait_for_status(|it| violations(it) == ["Gateway web Pending"]);
    assert_mentions(
        &world.audit(&["--platform", "none"], "").exit(1),
        &["Gateway/web", "outside the internal ranges"],
    );
}
