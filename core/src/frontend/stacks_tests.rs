//! Tests the incremental grouping of Ingresses and Gateways into stacks (the sets of objects that
//! share a load balancer). A catalog that is updated one change at a time must equal a catalog that
//! is built from scratch.

use std::{cell::RefCell, collections::BTreeSet, sync::Arc};

use kube::core::DynamicObject;
use proptest::{collection::vec, option, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{
    catalog::Catalog,
    class::{Classes, ClasslessHandler},
    objects::{ObjectKind, Objects, object_key},
};

const ADDRESSES: [&str; 3] = [
    "a-1.us-east-1.elb.amazonaws.com",
    "B-2.us-east-1.elb.amazonaws.com",
    "10.0.0.1",
];

#[derive(Debug, Clone)]
enum Step {
    Store(ObjectKind, Value),
    Delete(ObjectKind, Value),
    /// A Service gains or loses this address.
    ToggleService(&'static str),
}

fn classes(objects: &Objects) -> Classes<'_> {
    Classes {
        objects,
        classless: ClasslessHandler::DefaultClass,
        passive: &[],
    }
}

fn decoded(object: Value) -> Arc<DynamicObject> {
    Arc::new(serde_json::from_value(object).unwrap())
}

fn ingress(path: &str, class: &str, annotations: Value, address: Option<&str>) -> Value {
    let (namespace, name) = path.split_once('/').unwrap();
    let pairs = annotations.as_object().unwrap().iter();
    let annotations = Value::from_iter(
        (pairs.filter(|(_, it)| !it.is_null()))
            .map(|(key, value)| (format!("alb.ingress.kubernetes.io/{key}"), value.clone())),
    );
    json!({
        "metadata": {"namespace": namespace, "name": name, "annotations": annotations},
        "spec": {"ingressClassName": class},
        "status": {"loadBalancer": {"ingress": [{"hostname": address}]}},
    })
}

fn object() -> impl Strategy<Value = (ObjectKind, Value)> {
    let scheme = || option::of(select(&["internal", "internet-facing"]));
    let address = || option::of(select(&ADDRESSES));
    let class = select(&["alb", "alb", "nginx", "odd"]);
    let ingresses = ("[xy]/[ab]", class, option::of("[gh]"), scheme(), address()).prop_map(
        |(path, class, group, scheme, address)| {
            let annotations = json!({"group.name": group, "scheme": scheme});
            let object = ingress(&path, class, annotations, address);
            (ObjectKind::Ingress, object)
        },
    );
    let gateways = ("[xy]", "[ab]", option::of("[cde]"), address()).prop_map(
        |(namespace, name, configuration, address)| {
            let object = json!({
                "metadata": {"namespace": namespace, "name": name, "uid": name},
                "spec": {"gatewayClassName": "aws", "infrastructure": {"parametersRef": {"name": configuration}}},
                "status": {"addresses": [{"value": address}]},
            });
            (ObjectKind::Gateway, object)
        },
    );
    let configurations =
        ("[xy]", "[cde]", "[abz]", scheme()).prop_map(|(namespace, name, uid, scheme)| {
            let annotations = json!({"lbsteward.io/gateway-uid": uid});
            let metadata =
                json!({"namespace": namespace, "name": name, "annotations": annotations});
            let object = json!({"metadata": metadata, "spec": {"scheme": scheme}});
            (ObjectKind::LoadBalancerConfiguration, object)
        });
    let gateway_classes = option::of("[e]").prop_map(|configuration| {
        let reference = json!({"namespace": "x", "name": configuration});
        let spec = json!({"controllerName": "gateway.k8s.aws/alb", "parametersRef": reference});
        let object = json!({"metadata": {"name": "aws"}, "spec": spec});
        (ObjectKind::GatewayClass, object)
    });
    prop_oneof![4 => ingresses, 3 => gateways, 3 => configurations, 1 => gateway_classes]
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        6 => object().prop_map(|(kind, it)| Step::Store(kind, it)),
        1 => object().prop_map(|(kind, it)| Step::Delete(kind, it)),
        1 => select(&ADDRESSES).prop_map(Step::ToggleService),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 100, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn updates_match_a_full_rebuild_and_report_every_changed_stack(steps in vec(step(), 40)) {
        let (mut catalog, mut service_addresses) = (Catalog::default(), BTreeSet::new());
        for step in steps {
            let due = match step {
                Step::Store(kind, it) => {
                    let object = decoded(it);
                    catalog.store(object_key(kind, &object), Some(object))
                }
                Step::Delete(kind, it) => catalog.store(object_key(kind, &decoded(it)), None),
                Step::ToggleService(address) => {
                    let address = address.to_ascii_lowercase();
                    if !service_addresses.remove(&address) {
                        service_addresses.insert(address.clone());
                    }
                    Some(catalog.objects.with_address(&address).cloned().collect())
                }
            };
            let is_service_address = |it: &str| Some(service_addresses.contains(&it.to_ascii_lowercase()));
            let expected = Catalog::of_cluster(classes(&catalog.objects), &is_service_address);
            let Some(due) = due else {
                catalog = expected;
                continue;
            };
            let before = catalog.stacks.clone();

            let changes = catalog.stacks.update(classes(&catalog.objects), &is_service_address, due);

            prop_assert_eq!(&catalog.stacks, &expected.stacks);
            for (object, key) in before.objects_in(None).chain(catalog.stacks.objects_in(None)) {
                let after = catalog.stacks.get(key);
                if before.get(key) != after {
                    prop_assert!(changes.objects.contains(object));
                    prop_assert!(after.is_none() || changes.stacks.contains(key));
                }
            }
        }
    }
}

#[test]
fn an_edit_classifies_only_the_ingresses_of_its_group() {
    let member = |n: usize, scheme: &str| {
        let annotations = json!({"group.name": format!("g{}", n / 3), "scheme": scheme});
        let address = format!("g{}.elb.amazonaws.com", n / 3);
        decoded(ingress(
            &format!("x/i{n}"),
            "alb",
            annotations,
            Some(&address),
        ))
    };
    let mut objects = Objects::default();
    for n in 0..300 {
        objects.insert(ObjectKind::Ingress, member(n, "internal"));
    }
    let mut catalog = Catalog::of_cluster(classes(&objects), &|_| Some(false));
    // Classifying an Ingress looks up its address, so the lookups show what was classified.
    let asked = RefCell::new(BTreeSet::new());
    let is_service_address = |address: &str| {
        asked.borrow_mut().insert(address.to_owned());
        Some(false)
    };

    let edited = member(4, "internet-facing");
    let due = catalog.store(object_key(ObjectKind::Ingress, &edited), Some(edited));
    let changes =
        (catalog.stacks).update(classes(&catalog.objects), &is_service_address, due.unwrap());

    assert_eq!(Vec::from_iter(asked.take()), ["g1.elb.amazonaws.com"]);
    let names = changes.objects.iter().map(|it| it.2.as_str());
    assert_eq!(Vec::from_iter(names), ["i3", "i4", "i5"]);
}

#[test]
fn a_preview_prefers_newer_ingresses_to_those_in_the_catalog() {
    let in_group = |name: &str, group: &str| {
        let annotations = json!({"group.name": group});
        decoded(ingress(&format!("x/{name}"), "alb", annotations, None))
    };
    let mut objects = Objects::default();
    for name in ["stays", "leaves"] {
        objects.insert(ObjectKind::Ingress, in_group(name, "g"));
    }
    let stacks = Catalog::of_cluster(classes(&objects), &|_| None).stacks;
    let newer = [in_group("leaves", "h"), in_group("joins", "g")];

    let stack = stacks.preview(classes(&objects), &|_| None, &in_group("new", "g"), &newer);

    let names = Vec::from_iter(stack.unwrap().iter().map(|it| it.object_key().2));
    assert_eq!(names, ["joins", "new", "stays"]);
}
