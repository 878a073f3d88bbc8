//! Tests every way of removing lbsteward, with the real garbage collector. No load balancer may be
//! lost, and the next install must manage each one again. The scenarios run one after another in
//! one sandbox.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::install::stdout;
use crate::harness::{
    Kind, OPERATOR_NAMESPACE, World, eventually, eventually_eq, in_repo, items, manifest, scoped,
    text, with,
};

const SYSTEM: &str = "lbsteward-system";
const CRD: &str = "ingresscontrollers.lbsteward.io";
const CRD_PATH: &str =
    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/ingresscontrollers.lbsteward.io";
const NO_FINALIZERS: &str = r#"--type merge -p {"metadata":{"finalizers":null}}"#;
const SERVICES: [&str; 4] = ["adopted", "plain-lb", "replaced-lb-2", "retained-lb"];

struct Installation<'a> {
    world: &'a World,
    /// Holds the kubeconfigs of Helm and of the operator.
    home: TempDir,
    /// The Services, load balancers and DNS records that must survive every removal.
    resources: Value,
}

impl<'a> Installation<'a> {
    fn new(world: &'a World) -> Self {
        let home = TempDir::new().expect("a temporary folder");
        let mut installation = Self {
            world,
            home,
            resources: Value::Null,
        };
        installation.install_by_kustomize();
        installation.start_operator();
        world.foreign_service("adopted", json!({})).load_balancer();
        let automatic = json!({"replacement": {"approval": "Automatic", "drain": "1s"}});
        let replaced = world.create_named("replaced", automatic);
        replaced.wait_until_ready();
        installation.apply_ingress_controllers("first");
        let names = || world.service_names();
        eventually_eq(names, SERVICES);
        installation.wait_until_managed("first");
        installation.resources = installation.resources();
        installation
    }

    #[track_caller]
    fn kubectl(&self, args: &str) -> String {
        let args: Vec<_> = args.split(' ').collect();
        self.world.cluster.kubectl(&args, "").success()
    }

    #[track_caller]
    fn kubectl_on(&self, args: &str, folder: &str) {
        let path = in_repo(folder);
        let mut args: Vec<_> = args.split(' ').collect();
        args.push(path.to_str().expect("a path in UTF-8"));
        self.world.cluster.kubectl(&args, "").success();
    }

    /// Writes a copy of the sandbox's kubeconfig, and returns its path. If `token` is given, the
    /// copy authenticates with that token.
    fn kubeconfig(&self, name: &str, token: Option<&str>) -> std::path::PathBuf {
        let config = self.kubectl("config view --raw --flatten --minify -o json");
        let mut config: Value = serde_json::from_str(&config).expect("a kubeconfig");
        if let Some(token) = token {
            config["users"][0]["user"] = json!({"token": token.trim()});
        }
        let path = self.home.path().join(name);
        std::fs::write(&path, config.to_string()).expect("the kubeconfig is written");
        path
    }

    #[track_caller]
    fn helm(&self, args: &str) {
        let mut helm = Command::new(in_repo("tools/run"));
        helm.current_dir(in_repo(""))
            .env("KUBECONFIG", self.kubeconfig("helm", None))
            .args(["helm", "-n", SYSTEM])
            .args(args.split(' '));
        stdout(helm.output().expect("Helm starts"));
    }

    fn install_by_kustomize(&self) {
        self.kubectl_on("apply --server-side --force-conflicts -k", "manifests/base");
        self.kubectl_on("wait --for=condition=Established --timeout=90s -f", "crds");
    }

    fn install_by_helm(&self) {
        self.helm("install lbsteward manifests/helm/lbsteward --create-namespace");
        self.kubectl(&format!(
            "wait --for=condition=Established --timeout=90s crd/{CRD}"
        ));
    }

    /// Does not wait until the CRD is gone, because the IngressControllers' finalizers delay that.
    fn remove_by_kustomize(&self) {
        self.kubectl_on("delete --wait=false -k", "manifests/base");
        let namespace = format!("/api/v1/namespaces/{SYSTEM}");
        eventually_eq(|| self.world.cluster.get(&namespace), Value::Null);
    }

    /// Starts the operator with a new token, because removing lbsteward invalidates earlier tokens.
    fn start_operator(&self) {
        let token = self.kubectl(&format!("-n {SYSTEM} create token lbsteward"));
        let kubeconfig = self.kubeconfig("operator", Some(&token));
        let operator = &self.world.operator;
        operator.start_with(|it| {
            it.env("KUBECONFIG", kubeconfig)
                .env("LBSTEWARD_WATCH_NAMESPACE", "")
        });
        eventually_eq(|| operator.probe("/readyz"), Some(200));
    }

    fn ingress_controllers(&self) -> Vec<Value> {
        let list = self
            .world
            .cluster
            .get("/apis/lbsteward.io/v1/ingresscontrollers");
        items(&list["items"]).to_vec()
    }

    fn wait_until_all_are_being_deleted(&self) {
        let is_leaving = |it: &Value| it["metadata"]["deletionTimestamp"].is_string();
        eventually(
            "the CRD's deletion to reach its objects",
            || self.ingress_controllers(),
            |all| all.iter().all(is_leaving),
        );
    }

    fn strip_finalizers(&self) {
        self.wait_until_all_are_being_deleted();
        for it in self.ingress_controllers() {
            let [namespace, name] = ["namespace", "name"].map(|key| text(&it["metadata"][key]));
            self.kubectl(&format!(
                "-n {namespace} patch {CRD} {name} {NO_FINALIZERS}"
            ));
        }
        self.wait_until_the_crd_is_gone();
    }

    fn wait_until_the_crd_is_gone(&self) {
        eventually_eq(|| self.world.cluster.get(CRD_PATH).is_null(), true);
    }

    /// Applies the IngressControllers with `round` as a tag. When that tag reaches a load balancer,
    /// it shows that this install manages the load balancer.
    fn apply_ingress_controllers(&self, round: &str) {
        let here = &*self.world.namespace;
        let automatic = json!({"replacement": {"approval": "Automatic", "drain": "1s"}});
        let adopted = json!({"adoptService": {"name": "adopted"}, "selector": {"app": "theirs"}});
        for (namespace, name, spec) in [
            (here, "plain", json!({})),
            (
                here,
                "retained",
                Kind::Nlb.spec(json!({"deletionPolicy": "Retain"})),
            ),
            (here, "replaced", with(automatic, scoped("Internal"))),
            (here, "adopted", adopted),
            (
                OPERATOR_NAMESPACE,
                "shard",
                json!({"selector": null, "domain": "shard.example.com"}),
            ),
        ] {
            let object = manifest(
                namespace,
                name,
                with(spec, json!({"tags": {"round": round}})),
            );
            let path =
                format!("/apis/lbsteward.io/v1/namespaces/{namespace}/ingresscontrollers/{name}");
            self.world
                .cluster
                .apply(&path, &object)
                .expect("a valid spec");
        }
    }

    fn wait_until_managed(&self, round: &str) {
        self.kubectl(&format!(
            "wait --for=condition=Ready --timeout=120s -A --all {CRD}"
        ));
        for name in SERVICES {
            (self.world.load_balancer_of(name)).wait_for_tags(json!({"round": round}));
        }
        self.world.dns_record("shard").wait();
    }

    fn resources(&self) -> Value {
        let world = self.world;
        let services = SERVICES.map(|name| world.cluster.get(&world.service_path(name)));
        let shard = [
            world.native("shard"),
            world.shard_service("shard"),
            world.dns_record("shard"),
        ];
        let all = services.into_iter().chain(shard.map(|it| it.wait()));
        let identities = all.map(|it| {
            let [name, uid, deleted] =
                ["name", "uid", "deletionTimestamp"].map(|key| &it["metadata"][key]);
            json!([name, uid, deleted, it["status"]["loadBalancer"]])
        });
        json!([
            world.service_names(),
            Value::from_iter(identities),
            world.zone()["*.shard.example.com."].is_array()
        ])
    }

    /// Asserts that the load balancers survive `reinstall`, and are managed again afterwards.
    /// `reinstall` must remove lbsteward, and end with a running operator and no IngressController.
    fn survives(&self, round: &str, reinstall: impl FnOnce()) {
        eprintln!("round: {round}");
        let world = self.world;
        // This ConfigMap's only owner is the IngressController. Its deletion shows that the garbage
        // collector would have deleted a Service with no other owner.
        let witness = format!("/api/v1/namespaces/{}/configmaps/witness", world.namespace);
        let owner =
            world.cluster.get(&world.service_path("plain-lb"))["metadata"]["ownerReferences"][0]
                .take();
        assert_eq!(
            owner["uid"],
            world.ingress("plain").object()["metadata"]["uid"]
        );
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"ownerReferences": [owner]}});
        world.cluster.apply(&witness, &object).expect("a ConfigMap");

        reinstall();

        world.restart_garbage_collector();
        eventually_eq(|| world.cluster.get(&witness), Value::Null);
        world.wait_for_garbage_collector();
        assert_eq!(self.resources(), self.resources, "after the removal");
        self.apply_ingress_controllers(round);
        self.wait_until_managed(round);
        assert_eq!(self.resources(), self.resources, "after the new install");
    }
}

#[test]
fn no_way_of_removing_lbsteward_loses_a_load_balancer_and_a_new_install_manages_each() {
    World::alone_with(&["--openshift"], |world| {
        let (installation, operator) = (Installation::new(world), &world.operator);

        installation.survives("crds-deleted-while-running", || {
            installation.kubectl_on("delete --timeout=120s -k", "crds");
            installation.install_by_kustomize();
        });
        installation.survives(
            "kustomize-stopped-then-installed-over-the-terminating-crd",
            || {
                operator.stop();
                installation.remove_by_kustomize();
                installation.wait_until_all_are_being_deleted();
                installation.install_by_kustomize();
                installation.start_operator();
                installation.wait_until_the_crd_is_gone();
                installation.install_by_kustomize();
            },
        );
        installation.survives("kustomize-stopped-then-crd-forced-out", || {
            operator.stop();
            installation.remove_by_kustomize();
            installation.wait_until_all_are_being_deleted();
            installation.kubectl(&format!("patch crd {CRD} {NO_FINALIZERS}"));
            installation.wait_until_the_crd_is_gone();
            installation.install_by_kustomize();
            assert_ne!(
                installation.ingress_controllers(),
                [] as [Value; 0],
                "the old objects should reappear from etcd"
            );
            installation.start_operator();
            eventually(
                "the old objects to be deleted",
                || installation.ingress_controllers(),
                Vec::is_empty,
            );
        });
        installation.survives("kustomize-running-then-finalizers-stripped", || {
            installation.remove_by_kustomize();
            operator.stop();
            installation.strip_finalizers();
            installation.install_by_helm();
            installation.start_operator();
        });
        for (round, is_running) in [("helm-running", true), ("helm-stopped", false)] {
            installation.survives(round, || {
                if !is_running {
                    operator.stop();
                }
                installation.helm("uninstall lbsteward");
                world.wait_for_garbage_collector();
                assert_eq!(installation.resources(), installation.resources);
                assert!(
                    world.ingress("plain").has("Ready=True"),
                    "Helm should keep the CRDs"
                );
                installation.kubectl_on("delete --wait=false --ignore-not-found -k", "crds");
                installation.strip_finalizers();
                operator.kill();
                installation.install_by_helm();
                installation.start_operator();
            });
        }

        // A Service that a new install has taken over is still deleted with its IngressController.
        for name in ["adopted", "plain", "replaced"] {
            world.ingress(name).delete();
        }
        eventually_eq(|| world.service_names(), ["retained-lb"]);
    });
}
