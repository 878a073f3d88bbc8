//! Tests how the admission policy treats each class of Ingresses and Gateways, and edits to them.
//! All cases share one API server.

use serde_json::{Value, json};

use super::admission::Guarded;
use super::admission_shapes::{
    CLASS, NLB, NLB_SCHEME, PRIVATE_IP, always_public, annotated, configuration, gateway, ingress,
    object, placed, probe,
};
use crate::harness::{
    Answer, RULES, World, alb, assert_mentions, aws, eventually, in_repo, lb_service, path_of, with,
};

/// The expected answer of the API server, with text that its message must contain.
#[derive(Debug, Clone, Copy)]
pub(super) enum Expected {
    Admitted,
    Warned(&'static str),
    Refused(&'static str),
}
use Expected::{Admitted, Refused, Warned};

pub(super) const PUBLIC: Expected = Refused("private does not allow a public load balancer");
const UNCERTAIN: Expected = Refused("private does not allow a load balancer that may be public");
const UNKNOWN: Expected = Warned("does not know what its class builds");

#[track_caller]
fn assert_is(answer: Answer, expected: Expected, request: &Value) {
    match (&answer, expected) {
        (Answer::Admitted, Admitted) => {}
        (Answer::Warned(text), Warned(words)) | (Answer::Refused(text), Refused(words)) => {
            assert_mentions(&format!("{text} for {request}"), &[words]);
        }
        _ => panic!("expected {expected:?} but got {answer:?} for {request}"),
    }
}

impl Guarded<'_> {
    #[track_caller]
    pub fn creating(&self, object: Value, expected: Expected) {
        assert_is(self.world.answer_to_creating(&object), expected, &object);
    }

    /// Creates the object while no policy selects its namespace, and tries each patch on it.
    #[track_caller]
    pub fn editing(&self, object: Value, patches: &[(Value, Expected)]) {
        let path = self.create_unguarded(object);
        for (patch, expected) in patches {
            self.patching(&path, patch, *expected);
        }
        self.world.cluster.delete(&path);
    }

    #[track_caller]
    pub fn patching(&self, path: &str, patch: &Value, expected: Expected) {
        assert_is(self.world.answer_to_patching(path, patch), expected, patch);
    }

    pub fn create_unguarded(&self, object: Value) -> String {
        let exempt = |value: Option<&str>| {
            let labels = json!({"metadata": {"labels": {"exempt": value}}});
            (self.world.cluster).patch("/api/v1/namespaces/shop", &labels);
        };
        let (path, probe) = (path_of(&object), &probe());
        exempt(Some("yes"));
        self.world.wait_until_admitted(probe);
        self.world.cluster.apply(&path, &object).unwrap();
        exempt(None);
        self.world.wait_until_refused(probe, "private");
        path
    }
}

fn scheme(value: &str) -> Value {
    json!({alb::SCHEME: value})
}

fn class(name: Option<&str>) -> Value {
    json!({"spec": {"ingressClassName": name}})
}

fn by_annotation(class: &str) -> Value {
    ingress(None, json!({CLASS: class}))
}

fn nlb_service(kind: &str, scheme: &str) -> Value {
    let target_type = format!("{}nlb-target-type", aws::PREFIX);
    let annotations = json!({aws::TYPE: "external", target_type: "ip", aws::SCHEME: scheme});
    let service = lb_service("shop", "site", annotations);
    with(service, json!({"spec": {"type": kind}}))
}

#[test]
fn block_covers_every_known_class_and_admits_edits_that_do_not_affect_exposure() {
    World::alone_with(&["--cloud", "none"], |world| {
        let guarded = &Guarded::new(world);
        guarded.compile_for("aws");
        a_frontend_nlb_has_to_be_internal(guarded);
        a_gateway_has_to_be_certainly_internal(guarded);
        a_gateway_is_admitted_with_its_new_configuration(guarded);
        missing_parameters_weaken_no_refusal(guarded);
        a_service_of_any_type_is_checked_if_it_gets_an_nlb(guarded);
        an_unknown_class_is_admitted_with_a_warning(guarded);
        a_controller_that_creates_a_service_is_checked_through_that_service(guarded);
        the_class_annotation_does_not_override_an_auto_mode_class(guarded);
        unrelated_edits_are_admitted_even_during_a_deletion(guarded);
        damaged_rules_refuse_nothing_that_has_no_load_balancer(guarded);
        dropping_the_class_is_refused_if_the_default_is_public(guarded);
        the_classes_of_other_clouds_are_checked(guarded);
        vsphere_only_warns_because_the_scope_depends_on_the_address(guarded);
        many_classes_and_configurations_stay_within_the_cost_limit(guarded);
        an_ingress_with_no_class_belongs_to_the_router_on_openshift(guarded);
    });
}

fn a_frontend_nlb_has_to_be_internal(guarded: &Guarded) {
    let refused = Refused("make its frontend NLB internal");
    let nlb = |scheme: Option<&str>| annotated(json!({NLB: "true", NLB_SCHEME: scheme}));
    let cases = [
        (nlb(Some("internet-facing")), refused),
        (nlb(Some("Internal")), refused),
        (nlb(None), refused),
        (nlb(Some("internal")), Admitted),
    ];
    let inside = ingress(Some("aws"), scheme("internal"));
    for (patch, expected) in cases.clone() {
        guarded.creating(with(inside.clone(), patch.clone()), expected);
        guarded.creating(
            with(ingress(Some("aws-inside"), json!({})), patch),
            expected,
        );
    }
    guarded.editing(inside, &cases);
    // The ALB and the NLB are checked separately. So an ALB that violates the policy does not
    // change the answer for the NLB.
    guarded.editing(ingress(Some("aws-public"), json!({})), &cases);
    guarded.editing(ingress(Some("aws"), json!({})), &cases);
}

fn a_gateway_has_to_be_certainly_internal(guarded: &Guarded) {
    for (class, own, expected) in [
        ("aws-public", Some("inside"), Refused("use another class")),
        ("aws", Some("public"), PUBLIC),
        ("aws", Some("tags"), UNCERTAIN),
        ("aws", None, UNCERTAIN),
        ("aws", Some("inside"), Admitted),
        ("aws-inside", Some("public"), Admitted),
        ("aws-inside-default", Some("public"), PUBLIC),
        ("aws-inside-default", Some("tags"), Admitted),
        ("aws-public-default", Some("inside"), Admitted),
        ("aws-public-default", None, PUBLIC),
    ] {
        guarded.creating(gateway(class, own), expected);
    }
    let edits = [
        (gateway("aws", Some("public")), PUBLIC),
        (gateway("aws-public", None), PUBLIC),
        (json!({"spec": {"infrastructure": null}}), UNCERTAIN),
        (gateway("aws-inside", None), Admitted),
    ];
    guarded.editing(gateway("aws", Some("inside")), &edits);
}

fn a_gateway_is_admitted_with_its_new_configuration(guarded: &Guarded) {
    let with_scheme = |scheme: Option<&str>| json!({"spec": {"scheme": scheme}});
    let inside = configuration(json!({"scheme": "internal"}));
    guarded.creating(gateway("aws", Some("site")), Admitted);
    guarded.creating(inside.clone(), Admitted);
    guarded.creating(configuration(json!({"tags": {"a": "b"}})), Admitted);
    guarded.creating(configuration(json!({"scheme": "internet-facing"})), PUBLIC);
    let edits = [
        (with_scheme(Some("internet-facing")), PUBLIC),
        (with_scheme(None), UNCERTAIN),
    ];
    guarded.editing(inside, &edits);
}

fn missing_parameters_weaken_no_refusal(guarded: &Guarded) {
    let warned = Warned("names parameters that are missing");
    for class in ["aws-broken", "auto-broken"] {
        guarded.creating(ingress(Some(class), scheme("internal")), warned);
        guarded.creating(ingress(Some(class), scheme("internet-facing")), PUBLIC);
        guarded.creating(ingress(Some(class), json!({})), UNCERTAIN);
    }
    guarded.creating(gateway("aws-broken", Some("inside")), warned);
    guarded.creating(gateway("aws-broken", Some("public")), PUBLIC);
    guarded.creating(gateway("aws-broken", None), UNCERTAIN);
}

fn a_service_of_any_type_is_checked_if_it_gets_an_nlb(guarded: &Guarded) {
    for kind in ["ClusterIP", "NodePort"] {
        guarded.creating(nlb_service(kind, "internet-facing"), PUBLIC);
        guarded.creating(nlb_service(kind, "internal"), Admitted);
    }
    let target_type = format!("{}nlb-target-type", aws::PREFIX);
    let target = |value: Option<&str>| annotated(json!({&target_type: value}));
    let unserved = with(nlb_service("ClusterIP", "internet-facing"), target(None));
    guarded.creating(unserved.clone(), Admitted);
    guarded.editing(unserved, &[(target(Some("ip")), PUBLIC)]);
}

fn an_unknown_class_is_admitted_with_a_warning(guarded: &Guarded) {
    for (class, expected) in [("other", UNKNOWN), ("gone", UNKNOWN), ("quiet", Admitted)] {
        for object in [ingress(Some(class), json!({})), gateway(class, None)] {
            guarded.creating(object.clone(), expected);
            for uncovered in ["plain", "edge"] {
                guarded.creating(placed(object.clone(), Some(uncovered), "site"), Admitted);
            }
        }
    }
    guarded.creating(ingress(None, json!({})), UNKNOWN);
    let class = json!({"spec": {"loadBalancerClass": "example.com/other"}});
    guarded.creating(
        with(lb_service("shop", "site", json!({})), class),
        UNCERTAIN,
    );
}

fn a_controller_that_creates_a_service_is_checked_through_that_service(guarded: &Guarded) {
    for class in ["mesh", "istio", "istio-waypoint", "eg", "cilium"] {
        guarded.creating(gateway(class, None), Admitted);
    }
    guarded.creating(ingress(Some("cilium"), json!({})), Admitted);
    // The policy has an exception for `web`.
    for (gateway, expected) in [("site", PUBLIC), ("web", Admitted)] {
        let labels = json!({"gateway.networking.k8s.io/gateway-name": gateway});
        let service = lb_service("shop", &format!("{gateway}-istio"), json!({}));
        guarded.creating(
            with(service, json!({"metadata": {"labels": labels}})),
            expected,
        );
    }
}

fn the_class_annotation_does_not_override_an_auto_mode_class(guarded: &Guarded) {
    let edits = [
        (class(Some("auto-public")), PUBLIC),
        (class(Some("auto-inside")), Admitted),
        // Unlike EKS Auto Mode, the AWS Load Balancer Controller does obey the class annotation.
        (class(Some("aws-public")), Admitted),
    ];
    guarded.editing(by_annotation("nginx"), &edits);
}

fn unrelated_edits_are_admitted_even_during_a_deletion(guarded: &Guarded) {
    let (world, held) = (guarded.world, json!({"finalizers": ["example.com/held"]}));
    let violating = [
        ingress(Some("aws"), json!({NLB: "true"})),
        ingress(Some("aws-public"), json!({})),
        ingress(Some("agic"), json!({})),
        // The class is missing, so the tags annotation that the edit adds is the first hint that
        // this Ingress has an ALB.
        ingress(Some("gone"), json!({})),
        gateway("aws", None),
        gateway("aws", Some("public")),
        configuration(json!({"scheme": "internet-facing"})),
        nlb_service("ClusterIP", ""),
    ];
    for object in violating.into_iter().chain(always_public()) {
        let has_status = ["Ingress", "Gateway", "Service"].map(Value::from);
        let has_status = has_status.contains(&object["kind"]);
        let path = guarded.create_unguarded(with(object, json!({"metadata": held})));
        let assert_admits = |path: &str, patch: Value| {
            let answer = world.answer_to_patching(path, &patch);
            assert_is(answer, Admitted, &json!([path, patch]));
        };
        let assert_edits_pass = || {
            let tags = json!({"alb.ingress.kubernetes.io/tags": "a=b", aws::TAGS: "a=b"});
            assert_admits(&path, annotated(tags));
            assert_admits(&path, json!({"metadata": {"finalizers": null}}));
            if has_status {
                let status = json!({"status": {"loadBalancer": {}}});
                assert_admits(&format!("{path}/status"), status);
            }
        };
        assert_edits_pass();
        world.cluster.delete(&path);
        assert_edits_pass();
        (world.cluster).patch(&path, &json!({"metadata": {"finalizers": null}}));
    }
}

fn damaged_rules_refuse_nothing_that_has_no_load_balancer(guarded: &Guarded) {
    let world = guarded.world;
    let mut damaged = world.cluster.get(RULES)["metadata"]["annotations"].take();
    for value in damaged.as_object_mut().unwrap().values_mut() {
        *value = json!("nonsense\n\nname nginx");
    }
    for (annotations, refusal) in [(damaged, "resulted in error"), (Value::Null, "until")] {
        world.cluster.patch(RULES, &annotated(annotations));
        world.wait_until_refused(&always_public()[0], refusal);
        for object in [
            ingress(Some("nginx"), scheme("internet-facing")),
            ingress(None, json!({})),
            gateway("mesh", None),
            configuration(json!({})),
            // The platform is unknown without valid rules, and only AWS builds a load balancer for
            // a ClusterIP Service.
            nlb_service("ClusterIP", "internet-facing"),
        ] {
            assert_eq!(world.try_creating(&object), Ok(()), "{object}");
        }
    }
}

fn dropping_the_class_is_refused_if_the_default_is_public(guarded: &Guarded) {
    for (default, expected) in [("aws-public", PUBLIC), ("aws-inside", Admitted)] {
        guarded.set_default_class(default, true);
        guarded.compile_for("aws");
        // The scheme in the class's parameters overrides the annotation.
        for live in [
            ingress(Some("nginx"), json!({})),
            ingress(Some("aws"), scheme("internal")),
        ] {
            guarded.editing(live, &[(class(None), expected)]);
        }
        let dropped = annotated(json!({CLASS: null}));
        guarded.editing(by_annotation("nginx"), &[(dropped, expected)]);
        guarded.set_default_class(default, false);
    }
}

fn the_classes_of_other_clouds_are_checked(guarded: &Guarded) {
    guarded.compile_for("gcp");
    let application_gateway = by_annotation("azure/application-gateway");
    let private = annotated(json!({PRIVATE_IP: "true"}));
    for (object, expected) in [
        (ingress(None, json!({})), PUBLIC),
        (by_annotation("gce"), PUBLIC),
        (by_annotation("gce-regional-external"), PUBLIC),
        (by_annotation("gce-internal"), Admitted),
        (by_annotation(""), PUBLIC),
        (gateway("gke-l7-gxlb", None), PUBLIC),
        (gateway("gke-l7-rilb", None), Admitted),
        (application_gateway.clone(), Refused(PRIVATE_IP)),
        (with(application_gateway, private), Admitted),
        (ingress(Some("agc"), json!({})), PUBLIC),
        (gateway("azure-alb-external", None), PUBLIC),
        (nlb_service("ClusterIP", "internet-facing"), Admitted),
        (nlb_service("NodePort", "internet-facing"), Admitted),
    ] {
        guarded.creating(object, expected);
    }
    for object in always_public() {
        guarded.creating(object, PUBLIC);
    }
}

fn vsphere_only_warns_because_the_scope_depends_on_the_address(guarded: &Guarded) {
    guarded.compile_for("vsphere");
    let service = |namespace| lb_service(namespace, "site", json!({}));
    guarded.creating(service("shop"), Warned("only its IP address will tell"));
    guarded.creating(service("plain"), Admitted);
    guarded.creating(service("edge"), Admitted);
}

fn many_classes_and_configurations_stay_within_the_cost_limit(guarded: &Guarded) {
    let world = guarded.world;
    let create = |namespace, name: String| {
        let object = placed(configuration(json!({})), Some(namespace), &name);
        world.cluster.apply(&path_of(&object), &object).unwrap();
    };
    (0..500).for_each(|n| create("shop", format!("c{n}")));
    (0..260).for_each(|n| create("lab", format!("{n:a>253}")));
    let passive = Vec::from_iter((0..1000).map(|n| format!("passive-{n}")));
    guarded.compile_with(&["--platform", "aws", "--passive-class", &passive.join(",")]);

    let notes: Value = (0..500).map(|n| (format!("note-{n}"), "x")).collect();
    let edits = [
        (class(Some("passive-999")), Admitted),
        (class(Some("gone-too")), UNKNOWN),
        (annotated(scheme("internet-facing")), PUBLIC),
    ];
    guarded.editing(ingress(Some("gone"), notes), &edits);
    let edits = [(gateway("aws", Some("c499")), UNCERTAIN)];
    guarded.editing(gateway("aws", Some("inside")), &edits);
    // The namespace `lab` allows only public load balancers. It has too many
    // LoadBalancerConfigurations for the rules to list them.
    let in_lab = placed(gateway("aws", Some("public")), Some("lab"), "site");
    guarded.creating(in_lab, Refused("not certainly public"));
}

fn an_ingress_with_no_class_belongs_to_the_router_on_openshift(guarded: &Guarded) {
    let (world, classless) = (guarded.world, ingress(None, json!({})));
    let crds = std::fs::read_to_string(in_repo("tests/sandbox/ingress_operator/crds.yaml"));
    world.cluster.install_crds(&crds.unwrap());
    let infrastructure = object("config.openshift.io/v1", "Infrastructure", json!({}));
    let path = "/apis/config.openshift.io/v1/infrastructures/cluster";
    let infrastructure = placed(infrastructure, None, "cluster");
    world.cluster.apply(path, &infrastructure).unwrap();

    // While the Infrastructure has no status, the cluster could be mistaken for GKE.
    (world.operator).start_with(|it| it.args(["--audit-only", "--platform", "gcp"]));
    world.wait_until_refused(&lb_service("shop", "site", json!({})), "networking.gke.io");
    guarded.creating(classless.clone(), UNKNOWN);

    let status = json!({"status": {"platformStatus": {"type": "GCP"}}});
    world.cluster.patch(&format!("{path}/status"), &status);
    let answer = || world.answer_to_creating(&classless);
    eventually("admission", answer, |it| *it == Answer::Admitted);
    guarded.creating(by_annotation("gce"), PUBLIC);
}
