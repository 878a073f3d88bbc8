//! OpenShift router shards: OpenShift's own ("native") IngressController, the Service in front of
//! its routers, and how both are deleted.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{
    Kind, OPERATOR_NAMESPACE, ROUTER_NAMESPACE, Request, World, assert_mentions, eventually_eq,
    in_repo, with,
};

const POD_LABEL: &str = "ingresscontroller.operator.openshift.io/deployment-ingresscontroller";
const PROXY: &str = "service.beta.kubernetes.io/aws-load-balancer-proxy-protocol";
const PROTOCOL: &str = "/spec/endpointPublishingStrategy/private/protocol";

fn running_on(platform: &str, namespace: &str) -> World {
    let world = World::for_shards(namespace);
    world.operator.start_on(platform);
    world
}

fn unbuilt(spec: Value) -> Value {
    Kind::NeverBuilt.spec(spec)
}

#[test]
fn a_shard_in_either_namespace_gets_routers_a_tagged_load_balancer_and_dns_then_writes_stop() {
    for (namespace, name) in [(ROUTER_NAMESPACE, "near"), (OPERATOR_NAMESPACE, "far")] {
        let world = running_on("aws", namespace);
        let spec = json!({"tags": {"owner": "devops"}, "tuningOptions": {"threadCount": 8}});

        let shard = world.create_shard(name, spec);

        shard.wait_until_ready();
        let expected = json!({
            "domain": format!("{name}.example.com"),
            "endpointPublishingStrategy": {"type": "Private", "private": {"protocol": "PROXY"}},
            "httpEmptyRequestsPolicy": "Respond",
            "tuningOptions": {"threadCount": 8, "reloadInterval": "0s"},
        });
        assert_eq!(world.native(name).wait()["spec"], expected);
        let service = world.shard_service(name).get();
        assert_eq!(service["spec"]["selector"], json!({POD_LABEL: name}));
        assert_eq!(service["metadata"]["annotations"][PROXY], "*");
        assert_eq!(shard.tag_status("owner")["value"], "devops");
        let address = &service["status"]["loadBalancer"]["ingress"][0]["hostname"];
        world
            .dns_record(name)
            .wait_for("/spec/targets", json!([address]));

        world.wait_for_sweeps(1);
        world.traffic.forget();
        world.operator.restart();
        world.wait_for_sweeps(2);
        world.traffic.assert_none(Request::is_write);
    }
}

#[test]
fn the_vsphere_example_gives_a_sharded_router_behind_an_annotated_service() {
    let world = World::for_shards(ROUTER_NAMESPACE);
    world.set_platform_type("VSphere");
    world.operator.start_on("auto");
    let example = fs::read_to_string(in_repo("manifests/examples/vsphere-shard.yaml")).unwrap();

    world.kubectl("apply -f -", &example).success();

    // The sandbox's cloud controller assigns the address, in place of MetalLB.
    world.applied("staff").wait_until_ready();
    let service = world.shard_service("staff").get();
    assert_eq!(
        service["metadata"]["annotations"]["metallb.io/address-pool"],
        "office"
    );
    let native = world.native("staff");
    native.wait_for("/spec/routeSelector/matchLabels/audience", "staff");
    native.wait_for(PROTOCOL, "TCP");
}

#[test]
fn router_settings_are_passed_through_and_dropped_again() {
    let world = running_on("vsphere", ROUTER_NAMESPACE);
    let settings = json!({
        "replicas": 3,
        "nodePlacement": {"tolerations": [{"key": "edge", "operator": "Exists"}]},
        "namespaceSelector": {"matchLabels": {"a": "1", "b": "2"}},
        "routeSelector": {"matchLabels": {"c": "3"}},
        "defaultCertificate": {"name": "wildcard"},
        "clientTLS": {"clientCertificatePolicy": "Required", "clientCA": {"name": "ca"}},
        "httpHeaders": {"forwardedHeaderPolicy": "Never"},
        "logging": {"access": {"destination": {"type": "Container"}}},
        "routeAdmission": {"wildcardPolicy": "WildcardsAllowed"},
        "tlsSecurityProfile": {"type": "Modern", "modern": {}},
        "httpEmptyRequestsPolicy": "Ignore",
    });
    let shard = world.create_shard("settings", unbuilt(settings.clone()));
    let native = world.native("settings");
    let created = native.wait()["spec"].take();
    for (field, value) in settings.as_object().unwrap() {
        assert_eq!(created[field], *value, "in {field}");
    }

    let dropped = json!({
        "replicas": null, "logging": null, "httpEmptyRequestsPolicy": null,
        "namespaceSelector": {"matchLabels": {"b": null}},
    });
    shard.edit(dropped.clone());

    let default = json!({"httpEmptyRequestsPolicy": "Respond"});
    native.wait_for("/spec", with(with(created, dropped), default));
}

#[test]
fn the_router_expects_the_protocol_that_the_service_sends() {
    let world = running_on("aws", ROUTER_NAMESPACE);
    let shard = world.create_shard("protocol", unbuilt(json!({})));
    world.native("protocol").wait_for(PROTOCOL, "PROXY");
    shard.wait_for_annotation(PROXY, "*");

    let aws = json!({"classicLoadBalancer": {"protocol": "TCP"}});
    shard.edit(json!({"endpointPublishingStrategy": {"loadBalancer": {"providerParameters": {"aws": aws}}}}));

    world.native("protocol").wait_for(PROTOCOL, "TCP");
    shard.wait_for_annotation(PROXY, Value::Null);
}

#[test]
fn the_router_keeps_its_protocol_while_a_change_of_type_waits() {
    let world = running_on("aws", ROUTER_NAMESPACE);
    let shard = world.create_shard("waiting", json!({}));
    shard.wait_until_ready();

    shard.edit(Kind::Nlb.spec(json!({"replicas": 5})));

    shard.wait_for("UpToDate=False/ReplacementRequired");
    let native = world.native("waiting");
    native.wait_for("/spec/replicas", 5);
    assert_eq!(native.get().pointer(PROTOCOL).unwrap(), "PROXY");
    assert_eq!(shard.annotation(PROXY), "*");
}

#[test]
fn a_native_object_that_is_edited_or_deleted_is_restored() {
    let world = running_on("vsphere", ROUTER_NAMESPACE);
    let spec = json!({"replicas": 2, "routeSelector": {"matchLabels": {"a": "1"}}});
    world.create_shard("tampered", unbuilt(spec));
    let native = world.native("tampered");
    let declared = native.wait()["spec"].take();

    for edit in [
        json!({"replicas": 0, "routeSelector": null}),
        json!({"endpointPublishingStrategy": {"private": {"protocol": "PROXY"}}}),
        // An extra label in the selector would remove Routes from the shard.
        json!({"routeSelector": {"matchLabels": {"b": "2"}}}),
    ] {
        native.edit(edit);
        native.wait_for("/spec", declared.clone());
    }
    native.delete();
    native.wait_for("/spec", declared);
}

#[test]
fn someone_elses_native_object_is_never_adopted_or_deleted() {
    let world = World::for_shards(ROUTER_NAMESPACE);
    world.native("taken").create(json!({
        "apiVersion": "operator.openshift.io/v1", "kind": "IngressController",
        "spec": {"domain": "taken.example.com"},
    }));
    let theirs = world.native("taken").without_status();
    world.operator.start_on("vsphere");

    let shard = world.create_shard("taken", unbuilt(json!({})));

    let message = shard.wait_for("Admitted=False/Conflict");
    assert_mentions(&message, &["openshift-ingress-operator/taken"]);
    shard.delete();
    eventually_eq(|| shard.object(), Value::Null);
    assert_eq!(world.native("taken").without_status(), theirs);
    world.traffic.assert_none(Request::creates_service);
}

#[test]
fn a_change_of_domain_is_refused_and_changes_nothing() {
    let world = running_on("vsphere", ROUTER_NAMESPACE);
    let shard = world.create_shard("fixed", unbuilt(json!({})));
    let before = world.native("fixed").without_status();

    shard.edit(json!({"domain": "other.example.com"}));

    assert_mentions(
        &shard.wait_for("Admitted=False/InvalidSpec"),
        &["spec.domain"],
    );
    assert_eq!(world.native("fixed").without_status(), before);
}

#[test]
fn deleting_a_shard_removes_all_of_it_even_if_the_operator_was_down() {
    for (namespace, name) in [(ROUTER_NAMESPACE, "gone"), (OPERATOR_NAMESPACE, "gone-far")] {
        let world = running_on("vsphere", namespace);
        let shard = world.create_shard(name, unbuilt(json!({})));
        world.shard_service(name).assign(json!({"ip": "192.0.2.7"}));
        let parts = [
            world.native(name),
            world.shard_service(name),
            world.dns_record(name),
        ];
        for part in &parts {
            part.wait();
        }
        world.operator.stop();

        shard.delete();
        assert_eq!(
            shard.object()["metadata"]["finalizers"],
            json!(["lbsteward.io/shard"])
        );
        world.operator.start_on("vsphere");

        eventually_eq(|| shard.object(), Value::Null);
        for part in &parts {
            part.wait_until_gone();
        }
    }
}

#[test]
fn a_retained_shard_outlives_its_ingresscontroller_and_is_reused_by_a_new_one() {
    let world = running_on("vsphere", ROUTER_NAMESPACE);
    let shard = world.create_shard("kept", unbuilt(json!({})));
    let (service, record) = (world.shard_service("kept"), world.dns_record("kept"));
    service.assign(json!({"ip": "192.0.2.7"}));
    let uids =
        || [&world.native("kept"), &service, &record].map(|it| it.wait()["metadata"]["uid"].take());
    let before = uids();

    shard.edit(json!({"deletionPolicy": "Retain"}));
    eventually_eq(
        || shard.object()["metadata"]["finalizers"].take(),
        Value::Null,
    );
    service.wait_for("/metadata/ownerReferences", Value::Null);
    record.wait_for("/metadata/ownerReferences", Value::Null);
    shard.delete();
    assert_eq!(shard.object(), Value::Null);

    world
        .create_shard("kept", unbuilt(json!({"replicas": 4})))
        .wait_until_ready();
    world.native("kept").wait_for("/spec/replicas", 4);
    assert_eq!(uids(), before);
    world.traffic.assert_none(|it| it.is_method("DELETE"));
}
