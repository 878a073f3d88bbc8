//! The Service that lbsteward owns: what it writes there, and what it leaves to others.

use serde_json::{Value, json};

use crate::harness::{Kind, Request, World, assert_mentions, aws, eventually_eq, items, text};

fn annotated(annotations: Value) -> Value {
    Kind::NeverBuilt.spec(json!({"service": {"annotations": annotations}}))
}

fn port_fields(service: &Value, field: &str) -> Value {
    items(&service["spec"]["ports"])
        .iter()
        .map(|port| port[field].clone())
        .collect()
}

#[test]
fn the_service_exposes_the_routers_http_and_https_ports_by_default() {
    let world = World::new();

    let service = world
        .create(Kind::NeverBuilt.spec(json!({})))
        .wait_for_service();

    assert_eq!(service["spec"]["type"], "LoadBalancer");
    assert_eq!(service["spec"]["selector"], json!({"app": "router"}));
    assert_eq!(port_fields(&service, "port"), json!([80, 443]));
    assert_eq!(
        port_fields(&service, "targetPort"),
        json!(["http", "https"])
    );
    assert_eq!(
        service["metadata"]["labels"]["lbsteward.io/ingresscontroller"],
        "public"
    );
}

#[test]
fn any_ingresscontroller_name_gets_a_service_of_its_own() {
    let world = World::new();
    let long = "a".repeat(100);
    for name in [
        &format!("{long}-1"),
        &format!("{long}-2"),
        "1st",
        "a.b",
        "a-b",
    ] {
        let ingress = world.create_named(name, Kind::NeverBuilt.spec(json!({})));

        ingress.wait_for_status(|status| status["serviceName"].is_string());

        let path = world.service_path(&text(&ingress.status()["serviceName"]));
        assert_eq!(
            world.cluster.get(&path)["metadata"]["ownerReferences"][0]["name"],
            name
        );
    }
}

#[test]
fn another_controllers_annotation_stays_and_no_write_loop_follows() {
    let world = World::new();
    let ingress = world.create_ready(json!({"tags": {"owner": "devops"}}));
    world.traffic.forget();

    ingress.edit_service(json!({"metadata": {"annotations": {"metallb.io/pool": "main"}}}));

    world.wait_for_sweeps(3);
    world.traffic.assert_none(|it| it.writes_service());
    ingress.edit(json!({"tags": {"owner": "platform"}}));
    ingress.wait_for_annotation(aws::TAGS, "owner=platform");
    assert_eq!(ingress.annotation("metallb.io/pool"), "main");
}

#[test]
fn a_dropped_annotation_or_label_leaves_the_service_and_foreign_ones_stay() {
    let world = World::new();
    let ours = json!({"example.com/kept": "1", "example.com/dropped": "2"});
    let spec = json!({"service": {"annotations": ours, "labels": ours}});
    let ingress = world.create(Kind::NeverBuilt.spec(spec));
    ingress.wait_for_annotation("example.com/dropped", "2");
    let theirs = json!({"example.com/foreign": "3"});
    ingress.edit_service(json!({"metadata": {"annotations": theirs, "labels": theirs}}));

    let drop = json!({"example.com/dropped": null});
    ingress.edit(json!({"service": {"annotations": drop, "labels": drop}}));

    ingress.wait_for_annotation("example.com/dropped", Value::Null);
    for field in ["annotations", "labels"] {
        let live = &ingress.service()["metadata"][field];
        let values = ["kept", "dropped", "foreign"].map(|it| &live[format!("example.com/{it}")]);
        assert_eq!(json!(values), json!(["1", null, "3"]), "in {field}");
    }
    ingress.wait_for_event("ServiceUpdated", "public-lb");
}

#[test]
fn sixty_four_annotations_are_copied_byte_for_byte() {
    let values = [
        r#"{"a": [1, "b"]}"#,
        "two\nlines\n",
        " padded ",
        "",
        "true",
        "~/ü\t\\",
    ];
    let annotations: Value = (0..64)
        .map(|n| (format!("example.com/n{n}"), values[n % values.len()]))
        .collect();
    let world = World::new();

    let service = world
        .create(annotated(annotations.clone()))
        .wait_for_service();

    for (key, value) in annotations.as_object().expect("a map") {
        assert_eq!(&service["metadata"]["annotations"][key], value, "{key}");
    }
}

#[test]
fn a_hand_edit_of_our_annotations_is_reverted_and_a_foreign_tag_entry_is_kept() {
    let world = World::new();
    let ours = json!({"example.com/a": "ours", aws::INTERNAL: "true", aws::TAGS: "owner=devops"});
    let ingress = world.create(annotated(ours));
    ingress.wait_for_service();

    let edit =
        json!({"example.com/a": "x", aws::INTERNAL: null, aws::TAGS: "backup=daily,owner=me"});
    ingress.edit_service(json!({"metadata": {"annotations": edit}}));

    ingress.wait_for_annotation("example.com/a", "ours");
    ingress.wait_for_annotation(aws::INTERNAL, "true");
    ingress.wait_for_annotation(aws::TAGS, "backup=daily,owner=devops");
}

#[test]
fn argo_cds_tracking_metadata_is_not_copied_and_the_spec_is_never_written() {
    let world = World::without_operator();
    let ingress = world.create(Kind::NeverBuilt.spec(json!({"tags": {"owner": "devops"}})));
    ingress.edit_metadata(json!({
        "labels": {"app.kubernetes.io/instance": "argocd-edge"},
        "annotations": {"argocd.argoproj.io/tracking-id": "edge"},
    }));

    world.operator.start();

    ingress.wait_for("Admitted=True");
    let metadata = ingress.wait_for_service()["metadata"].to_string();
    assert!(!metadata.contains("argocd"), "{metadata}");
    world.traffic.assert_none(|it| {
        it.is_write()
            && it.path_has("/ingresscontrollers")
            && !it.path_has("/status")
            && !it.writes_only_finalizers()
    });
}

#[test]
fn no_edit_moves_a_node_port_or_recreates_the_service() {
    let world = World::new();
    let ingress = world.create(Kind::NeverBuilt.spec(json!({})));
    let before = ingress.wait_for_service();
    let ports = json!([
        {"name": "http", "port": 8080, "targetPort": 8080},
        {"name": "https", "port": 443, "targetPort": 8443},
    ]);
    for (edit, pointer, expected) in [
        (
            json!({"selector": {"app": "new"}}),
            "/spec/selector/app",
            json!("new"),
        ),
        (json!({"ports": ports}), "/spec/ports/0/port", json!(8080)),
        (
            json!({"service": {"labels": {"team": "edge"}}}),
            "/metadata/labels/team",
            json!("edge"),
        ),
        (
            json!({"service": {"externalTrafficPolicy": "Cluster"}}),
            "/spec/externalTrafficPolicy",
            json!("Cluster"),
        ),
    ] {
        ingress.edit(edit);

        eventually_eq(
            || ingress.service().pointer(pointer).cloned(),
            Some(expected),
        );
        let after = ingress.service();
        assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
        assert_eq!(
            port_fields(&after, "nodePort"),
            port_fields(&before, "nodePort")
        );
    }
}

#[test]
fn a_spec_without_a_selector_is_not_admitted_and_creates_nothing() {
    let world = World::new();

    let ingress = world.create(json!({"selector": null}));

    assert_mentions(
        &ingress.wait_for("Admitted=False/InvalidSpec"),
        &["spec.selector"],
    );
    world.traffic.assert_none(Request::writes_service);
}
