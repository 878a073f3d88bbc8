//! Removing lbsteward by every route, with the real garbage collector. No load balancer is lost, and
//! the next install manages each one again. One sandbox serves all the routes, one after the other.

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

struct SiteSettings<'a> {
    world: &'a World,
    /// Holds the kubeconfigs of Helm and of the operator.
    home: TempDir,
    /// What must outlive every removal.
    parts: Value,
}

impl<'a> SiteSettings<'a> {
    fn new(world: &'a World) -> Self {
        let home = TempDir::new().expect("a temporary folder");
        let mut site = Self {
            world,
            home,
            parts: Value::Null,
        };
        site.install_by_kustomize();
        site.start_operator();
        world.foreign_service("adopted", json!({})).load_balancer();
        let automatic = json!({"replacement": {"approval": "Automatic", "drain": "1s"}});
        let replaced = world.create_named("replaced", automatic);
        replaced.wait_until_ready();
        site.apply_ingress_controllers("first");
        let names = || world.service_names();
        eventually_eq(names, SERVICES);
        site.wait_until_managed("first");
        site.parts = site.parts();
        site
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

    /// The sandbox's own kubeconfig, or the same for the account that has `token`.
    fn kubeconfig(&self, name: &str, token: Option<&str>) -> std::path::PathBuf {
        let config = self.kubectl("config view --raw --flatten --minify -o json");
        let mut config: Value = serde_json::from_str(&config).expect("a kubeconfig");
        if let Some(token) = token {
            config["users"][0]["user"] = json!({"token": token.trim()});
        }
        let path = self.home.path().join(name);
        std::fs::write(&path, config.to_string()).expect("room for a kubeconfig");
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

    /// It does not wait for the CRD, which waits for the finalizers.
    fn remove_by_kustomize(&self) {
        self.kubectl_on("delete --wait=false -k", "manifests/base");
        let namespace = format!("/api/v1/namespaces/{SYSTEM}");
        eventually_eq(|| self.world.cluster.get(&namespace), Value::Null);
    }

    /// With the account of the present install, as a removal makes every earlier token invalid.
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

    /// `round` becomes a tag, which shows that this install manages the load balancer.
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

    fn parts(&self) -> Value {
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

    /// `reinstall` removes lbsteward, and ends with a running operator and no IngressController.
    fn survives(&self, round: &str, reinstall: impl FnOnce()) {
        eprintln!("round: {round}");
        let world = self.world;
        // Only the IngressController owns this, so it shows what the garbage collector would do to a Service.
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
        assert_eq!(self.parts(), self.parts, "after the removal");
        self.apply_ingress_controllers(round);
        self.wait_until_managed(round);
        assert_eq!(self.parts(), self.parts, "after the new install");
    }
}

#[test]
fn no_way_of_removing_lbsteward_loses_a_load_balancer_and_a_new_install_picks_each_up() {
    World::alone_with(&["--openshift"], |world| {
        let (site, operator) = (SiteSettings::new(world), &world.operator);

        site.survives("crds-deleted-while-running", || {
            site.kubectl_on("delete --timeout=120s -k", "crds");
            site.install_by_kustomize();
        });
        site.survives(
            "kustomize-stopped-then-installed-over-the-terminating-crd",
            || {
                operator.stop();
                site.remove_by_kustomize();
                site.wait_until_all_are_being_deleted();
                site.install_by_kustomize();
                site.start_operator();
                site.wait_until_the_crd_is_gone();
                site.install_by_kustomize();
            },
        );
        site.survives("kustomize-stopped-then-crd-forced-out", || {
            operator.stop();
            site.remove_by_kustomize();
            site.wait_until_all_are_being_deleted();
            site.kubectl(&format!("patch crd {CRD} {NO_FINALIZERS}"));
            site.wait_until_the_crd_is_gone();
            site.install_by_kustomize();
            assert_ne!(
                site.ingress_controllers(),
                [] as [Value; 0],
                "they come back from etcd"
            );
            site.start_operator();
            eventually(
                "the old objects to go",
                || site.ingress_controllers(),
                Vec::is_empty,
            );
        });
        site.survives("kustomize-running-then-finalizers-stripped", || {
            site.remove_by_kustomize();
            operator.stop();
            site.strip_finalizers();
            site.install_by_helm();
            site.start_operator();
        });
        for (round, is_running) in [("helm-running", true), ("helm-stopped", false)] {
            site.survives(round, || {
                if !is_running {
                    operator.stop();
                }
                site.helm("uninstall lbsteward");
                world.wait_for_garbage_collector();
                assert_eq!(site.parts(), site.parts);
                assert!(
                    world.ingress("plain").has("Ready=True"),
                    "Helm keeps the CRDs"
                );
                site.kubectl_on("delete --wait=false --ignore-not-found -k", "crds");
                site.strip_finalizers();
                operator.kill();
                site.install_by_helm();
                site.start_operator();
            });
        }

        // A Service that was picked up again still goes with its IngressController.
        for name in ["adopted", "plain", "replaced"] {
            world.ingress(name).delete();
        }
        eventually_eq(|| world.service_names(), ["retained-lb"]);
    });
}
