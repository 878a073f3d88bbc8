//! Tests the three ways to install: kustomize, Helm and OLM. The manifests are applied as a
//! server-side dry run, because other tests share the sandbox's CRDs and roles.

use std::fs;
use std::process::{Command, Output};

use serde_json::{Value, json};

use crate::harness::{World, assert_mentions, eventually, in_repo, items, text, with};

const CHART: &str = "manifests/helm/lbsteward";
/// An OLM package: its name, its bundle's folder and the file that subscribes to it.
type Package = (&'static str, &'static str, &'static str);
const OPERATOR: Package = ("lbsteward", "manifests/bundle", "install.yaml");
const NODES: Package = (
    "lbsteward-nodes",
    "manifests/bundle-nodes",
    "install-nodes.yaml",
);
const NODES_ON: &str = "workloads.nodes.enabled=true";
/// The sandbox has no CRDs for these.
const FOREIGN_APIS: [&str; 2] = ["cert-manager.io/v1", "monitoring.coreos.com/v1"];
const ADD_ONS: &str = "webhook.enabled=true,monitoring.enabled=true";

pub(super) fn parse(yaml: &str) -> Vec<Value> {
    serde_saphyr::from_str_multiple(yaml).expect("a YAML stream")
}

fn read(path: &str) -> String {
    fs::read_to_string(in_repo(path)).expect(path)
}

fn read_folder(path: &str) -> Vec<Value> {
    let files = fs::read_dir(in_repo(path)).expect(path);
    let paths = files.map(|file| file.unwrap().path());
    paths
        .filter(|path| path.extension().is_some())
        .flat_map(|path| parse(&fs::read_to_string(path).unwrap()))
        .collect()
}

/// Runs a pinned program in the repository's root, without access to the developer's cluster.
fn run(program: &str, args: &str) -> Output {
    let mut command = Command::new(in_repo("tools/run"));
    command
        .env("KUBECONFIG", "/dev/null")
        .current_dir(in_repo(""));
    command.arg(program).args(args.split(' '));
    command.output().expect("the program starts")
}

#[track_caller]
pub(super) fn stdout(output: Output) -> String {
    let [out, err] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{out}{err}");
    out.into()
}

pub(super) fn kustomize(folder: &str, namespace: &str) -> Vec<Value> {
    let yaml = stdout(run("kubectl", &format!("kustomize manifests/{folder}")));
    parse(&yaml.replace("lbsteward-system", namespace))
}

fn chart(values: &str, namespace: &str) -> Vec<Value> {
    let args = format!("template lbsteward {CHART} -n {namespace} --set {values}");
    parse(&stdout(run("helm", &args)))
}

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> Vec<&'a Value> {
    objects.iter().filter(|it| it["kind"] == kind).collect()
}

#[track_caller]
pub(super) fn named<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let mut found = of_kind(objects, kind).into_iter();
    found.find(|it| it["metadata"]["name"] == name).expect(name)
}

fn csv((name, bundle, _): Package) -> Value {
    let path = format!("{bundle}/manifests/{name}.clusterserviceversion.yaml");
    parse(&read(&path)).remove(0)
}

/// Returns a `World` whose namespace has the labels of `manifests/base/namespace.yaml`.
fn restricted_world() -> World {
    let world = World::without_operator();
    let mut namespace = parse(&read("manifests/base/namespace.yaml")).remove(0);
    let labels = namespace["metadata"]["labels"].take();
    assert_eq!(labels["pod-security.kubernetes.io/enforce"], "restricted");
    let path = format!("/api/v1/namespaces/{}", world.namespace);
    let patch = json!({"metadata": {"labels": labels}});
    world.cluster.patch(&path, &patch);
    world
}

/// Asserts that the objects, and a pod of each Deployment, are admitted with no warning.
#[track_caller]
fn assert_applies(world: &World, mut objects: Vec<Value>) {
    objects.retain(|it| !FOREIGN_APIS.iter().any(|api| it["apiVersion"] == *api));
    for account in of_kind(&objects, "ServiceAccount") {
        let apply = "apply --server-side -f -";
        world.kubectl(apply, &account.to_string()).success();
    }
    let pod = |deployment: &Value| {
        let metadata = json!({"name": deployment["metadata"]["name"]});
        let head = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata});
        with(deployment["spec"]["template"].clone(), head)
    };
    let pods: Vec<_> = of_kind(&objects, "Deployment")
        .into_iter()
        .map(pod)
        .collect();
    objects.extend(pods);
    let stream: String = objects.iter().map(|it| format!("---\n{it}\n")).collect();
    let apply = "apply --server-side --force-conflicts --dry-run=server -f -";
    assert_eq!(world.kubectl(apply, &stream).warnings(), "");
}

#[test]
fn the_derived_manifests_are_current() {
    stdout(run("python", "-m manifests --check"));
}

#[test]
fn every_kustomization_applies_to_a_restricted_namespace() {
    let world = restricted_world();
    assert_applies(&world, kustomize("base", &world.namespace));
    assert_applies(&world, kustomize("nodes", &world.namespace));
    for overlay in fs::read_dir(in_repo("manifests/overlays")).unwrap() {
        let folder = format!("overlays/{}", overlay.unwrap().file_name().display());
        assert_applies(&world, kustomize(&folder, &world.namespace));
    }
}

#[test]
fn the_folder_of_crds_applies_as_files_and_as_a_kustomization() {
    let world = World::without_operator();
    for flag in ["-f", "-k"] {
        let folder = in_repo("crds");
        let apply = format!(
            "apply --server-side --force-conflicts --dry-run=server -o name {flag} {}",
            folder.display()
        );
        let applied = world.kubectl(&apply, "").success();
        assert_eq!(applied.lines().count(), read_folder("crds").len());
    }
}

#[test]
fn the_chart_lints_and_applies_to_a_restricted_namespace() {
    let world = restricted_world();
    let everything = format!("{ADD_ONS},{NODES_ON}");
    for values in ["webhook.enabled=false", ADD_ONS, &everything] {
        stdout(run(
            "helm",
            &format!("lint --strict {CHART} --set {values}"),
        ));
        let objects = chart(values, &world.namespace);
        assert!(!json!(objects).to_string().contains("lbsteward-system"));
        assert_applies(&world, objects);
    }
}

#[test]
fn the_chart_installs_what_the_overlays_do() {
    let summary = |mut objects: Vec<Value>| {
        objects.retain(|it| it["kind"] != "Namespace");
        objects.sort_by_key(|it| (text(&it["kind"]), text(&it["metadata"]["name"])));
        for object in &mut objects {
            if object["kind"] == "CustomResourceDefinition" {
                object["metadata"]["annotations"]["helm.sh/resource-policy"] = json!("keep");
            }
            let Some(pod) = object.pointer_mut("/spec/template/spec") else {
                continue;
            };
            pod["containers"][0]["imagePullPolicy"] = json!("IfNotPresent");
            // kustomize prepends what the chart appends.
            for list in [
                "containers/0/env",
                "containers/0/ports",
                "containers/0/volumeMounts",
                "volumes",
            ] {
                if let Some(Value::Array(list)) = pod.pointer_mut(&format!("/{list}")) {
                    list.sort_by_key(|it| text(&it["name"]));
                }
            }
        }
        objects
    };
    for (folder, values) in [
        ("base", "webhook.enabled=false"),
        (
            "nodes",
            "workloads.nodes.enabled=true,workloads.operator.enabled=false,crds.install=false",
        ),
        (
            "admission",
            "admission.enabled=true,workloads.operator.enabled=false,crds.install=false",
        ),
        ("overlays/monitoring", "monitoring.enabled=true"),
        ("overlays/policy-reports", "policyReports.enabled=true"),
        ("overlays/webhook", "webhook.enabled=true"),
        (
            "overlays/webhook-openshift",
            "webhook.enabled=true,webhook.issuer=openshift",
        ),
    ] {
        let [by_helm, by_kustomize] = [chart(values, "edge"), kustomize(folder, "edge")];
        assert_eq!(summary(by_helm), summary(by_kustomize), "{folder}");
    }
}

#[test]
fn the_charts_values_reach_the_pod_and_a_misspelt_one_is_refused() {
    let values = "image.repository=example.com/lb,image.tag=v9,workloads.operator.replicas=3,\
        workloads.operator.args={--audit-only},workloads.operator.env.LBSTEWARD_METRICS_ADDR=[::]:8080,\
        workloads.operator.resources.limits.memory=1Gi,workloads.operator.serviceAccountAnnotations.role=arn";
    let objects = chart(values, "edge");
    let spec = &named(&objects, "Deployment", "lbsteward")["spec"];
    let container = &spec["template"]["spec"]["containers"][0];
    assert_eq!(spec["replicas"], 3);
    assert_eq!(container["image"], "example.com/lb:v9");
    assert_eq!(
        container["args"],
        json!(["run", "--leader-elect", "--audit-only"])
    );
    assert_eq!(container["resources"]["limits"]["memory"], "1Gi");
    assert!(container["resources"]["requests"].is_object());
    let env = items(&container["env"]).iter();
    let addresses = env.filter(|it| it["name"] == "LBSTEWARD_METRICS_ADDR");
    assert_eq!(
        addresses.map(|it| &it["value"]).collect::<Vec<_>>(),
        ["[::]:8080"]
    );
    let account = named(&objects, "ServiceAccount", "lbsteward");
    assert_eq!(account["metadata"]["annotations"]["role"], "arn");

    let refused = run(
        "helm",
        &format!("template {CHART} --set webhook.enabeld=true"),
    );
    assert!(!refused.status.success());
    assert_mentions(&String::from_utf8_lossy(&refused.stderr), &["enabeld"]);
}

#[test]
fn a_digest_wins_over_the_tag_in_both_deployments_and_a_malformed_one_is_refused() {
    let digest = format!("sha256:{}", "0f".repeat(32));
    let values = format!("{NODES_ON},image.repository=example.com/lb,image.tag=v9");
    let objects = chart(&format!("{values},image.digest={digest}"), "edge");
    for name in ["lbsteward", "lbsteward-nodes"] {
        let pod = &named(&objects, "Deployment", name)["spec"]["template"]["spec"];
        assert_eq!(
            pod["containers"][0]["image"],
            format!("example.com/lb@{digest}")
        );
    }

    let refused = run("helm", &format!("template {CHART} --set image.digest=0f0f"));
    assert!(!refused.status.success());
    assert_mentions(&String::from_utf8_lossy(&refused.stderr), &["digest"]);
}

#[test]
fn helm_and_argo_cd_are_told_to_keep_every_crd() {
    let objects = chart("crds.install=true", "edge");
    let crds = of_kind(&objects, "CustomResourceDefinition");
    assert_eq!(crds.len(), read_folder("crds").len());
    for crd in crds {
        let annotations = &crd["metadata"]["annotations"];
        assert_eq!(annotations["helm.sh/resource-policy"], "keep");
        assert_eq!(
            annotations["argocd.argoproj.io/sync-options"],
            "Prune=false,Delete=false"
        );
    }
}

#[test]
fn no_install_method_grants_wildcards_secrets_or_writes_to_policies_or_nodes() {
    let install = &csv(OPERATOR)["spec"]["install"]["spec"];
    let olm = [
        items(&install["clusterPermissions"]),
        items(&install["permissions"]),
    ]
    .concat();
    for mut roles in [kustomize("base", "edge"), chart(ADD_ONS, "edge"), olm] {
        roles.retain(|it| it["rules"].is_array());
        assert!(!roles.is_empty());
        for rule in roles.iter().flat_map(|role| items(&role["rules"])) {
            let grants = |field: &str, name: &str| items(&rule[field]).contains(&json!(name));
            assert!(!rule.to_string().contains('*'), "{rule}");
            assert!(!grants("resources", "secrets"), "{rule}");
            assert!(
                !grants("apiGroups", "admissionregistration.k8s.io"),
                "{rule}"
            );
            let writes = ["create", "update", "patch", "delete", "deletecollection"];
            let writes = writes.iter().any(|verb| grants("verbs", verb));
            for resource in [
                "exposurepolicies",
                "tagpolicies",
                "nodemetadata",
                "nodes",
                "nodes/status",
            ] {
                assert!(!(writes && grants("resources", resource)), "{rule}");
            }
        }
    }
}

#[test]
fn no_install_method_runs_the_node_controller_by_default() {
    let mut routes = vec![
        kustomize("base", "edge"),
        chart(ADD_ONS, "edge"),
        read_folder("manifests/bundle/manifests"),
        parse(&read("manifests/catalog/install.yaml")),
    ];
    for overlay in fs::read_dir(in_repo("manifests/overlays")).unwrap() {
        let folder = format!("overlays/{}", overlay.unwrap().file_name().display());
        routes.push(kustomize(&folder, "edge"));
    }
    for mut objects in routes {
        objects.retain(|it| it["kind"] != "CustomResourceDefinition");
        assert!(!objects.is_empty());
        for object in objects {
            assert!(!object.to_string().contains("lbsteward-nodes"), "{object}");
        }
    }
}

#[test]
fn the_node_controller_shares_no_account_or_selector_with_the_operator() {
    let objects = chart(&format!("{ADD_ONS},{NODES_ON}"), "edge");
    let pod = &named(&objects, "Deployment", "lbsteward-nodes")["spec"]["template"];
    assert_eq!(pod["spec"]["serviceAccountName"], "lbsteward-nodes");
    assert_eq!(
        pod["spec"]["containers"][0]["args"],
        json!(["nodes", "--leader-elect"])
    );
    assert!(pod["spec"]["volumes"].is_null());
    for kind in ["ClusterRoleBinding", "RoleBinding"] {
        for binding in of_kind(&objects, kind) {
            let subjects = items(&binding["subjects"]).iter().map(|it| &it["name"]);
            assert_eq!(subjects.collect::<Vec<_>>(), [&binding["roleRef"]["name"]]);
        }
    }
    for (kind, name, selector) in [
        ("Service", "lbsteward-metrics", "/spec/selector"),
        ("Service", "lbsteward-webhook", "/spec/selector"),
        (
            "PodDisruptionBudget",
            "lbsteward",
            "/spec/selector/matchLabels",
        ),
    ] {
        let selector = named(&objects, kind, name).pointer(selector).unwrap();
        let mut wanted = selector.as_object().unwrap().iter();
        assert!(
            wanted.any(|(key, value)| pod["metadata"]["labels"][key] != *value),
            "{name}"
        );
    }
}

#[test]
fn olm_limits_the_node_controllers_access_to_secrets_to_its_own_namespace() {
    let spec = &csv(NODES)["spec"];
    let modes = items(&spec["installModes"]).iter();
    let modes = modes
        .filter(|it| it["supported"] == true)
        .map(|it| &it["type"]);
    assert_eq!(modes.collect::<Vec<_>>(), ["OwnNamespace"]);
    let permissions_in = |scope: &str| spec["install"]["spec"][scope].to_string();
    assert_mentions(&permissions_in("permissions"), &["secrets"]);
    assert!(!permissions_in("clusterPermissions").contains("secrets"));

    let [operators, own] = [OPERATOR, NODES].map(|(name, _, file)| {
        let install = parse(&read(&format!("manifests/catalog/{file}")));
        named(&install, "OperatorGroup", name).clone()
    });
    let namespace = &own["metadata"]["namespace"];
    assert_eq!(own["spec"]["targetNamespaces"], json!([namespace]));
    // OLM installs nothing in a namespace that has two OperatorGroups.
    assert_ne!(*namespace, operators["metadata"]["namespace"]);
}

#[test]
fn the_bundles_follow_olms_rules_and_own_each_crd_once() {
    let operator = assert_follows_olms_rules(OPERATOR);
    let nodes = assert_follows_olms_rules(NODES);
    assert_eq!(
        operator,
        ["ExposurePolicy", "IngressController", "TagPolicy"]
    );
    assert_eq!(nodes, ["NodeMetadata"]);
    assert_eq!(operator.len() + nodes.len(), read_folder("crds").len());
}

/// Returns the kinds that the package owns.
fn assert_follows_olms_rules(package @ (name, bundle, _): Package) -> Vec<String> {
    let (csv, bundled) = (csv(package), read_folder(&format!("{bundle}/manifests")));
    let (spec, version) = (&csv["spec"], env!("CARGO_PKG_VERSION"));
    assert_eq!(of_kind(&bundled, "ClusterServiceVersion"), [&csv]);
    assert_eq!(csv["metadata"]["name"], format!("{name}.v{version}"));
    assert_eq!(spec["version"], version);
    assert_eq!(items(&spec["installModes"]).len(), 4);
    assert!(spec["minKubeVersion"].is_string());
    assert!(of_kind(&bundled, "Deployment").is_empty());
    assert!(
        bundled
            .iter()
            .all(|it| it["metadata"]["namespace"].is_null())
    );

    let owned = items(&spec["customresourcedefinitions"]["owned"]);
    let crds = read_folder("crds");
    assert_eq!(
        owned.len(),
        of_kind(&bundled, "CustomResourceDefinition").len()
    );
    for entry in owned {
        let crd = named(&bundled, "CustomResourceDefinition", &text(&entry["name"]));
        assert!(crds.contains(crd));
        assert_eq!(entry["kind"], crd["spec"]["names"]["kind"]);
        assert_eq!(entry["version"], crd["spec"]["versions"][0]["name"]);
    }
    let features = "disconnected fips-compliant proxy-aware tls-profiles \
        token-auth-aws token-auth-azure token-auth-gcp";
    for feature in features.split(' ') {
        let key = format!("features.operators.openshift.io/{feature}");
        let stated = &csv["metadata"]["annotations"][&key];
        assert!(stated == "true" || stated == "false", "{key}");
    }

    let metadata = parse(&read(&format!("{bundle}/metadata/annotations.yaml"))).remove(0);
    let dockerfile = read(&format!("{bundle}/Dockerfile"));
    for key in [
        "mediatype",
        "manifests",
        "metadata",
        "package",
        "channels",
        "channel.default",
    ] {
        let key = format!("operators.operatorframework.io.bundle.{key}.v1");
        let label = format!("LABEL {key}={}\n", text(&metadata["annotations"][&key]));
        assert_mentions(&dockerfile, &[&label]);
    }
    owned.iter().map(|it| text(&it["kind"])).collect()
}

#[test]
fn each_subscription_leads_through_the_catalog_to_its_bundle() {
    assert_subscribes(OPERATOR);
    assert_subscribes(NODES);
}

fn assert_subscribes(package @ (name, _, file): Package) {
    let install = parse(&read(&format!("manifests/catalog/{file}")));
    let wanted = &named(&install, "Subscription", name)["spec"];
    let source = named(&install, "CatalogSource", &text(&wanted["source"]));
    assert_eq!(source["metadata"]["namespace"], wanted["sourceNamespace"]);
    let catalog = read_folder(&format!("manifests/catalog/configs/{name}"));
    let entry = |schema: &str, name: &Value| {
        let mut entries = catalog.iter();
        entries
            .find(|it| it["schema"] == schema && it["name"] == *name)
            .expect(schema)
    };
    assert_eq!(
        entry("olm.package", &wanted["name"])["defaultChannel"],
        wanted["channel"]
    );
    let head = &entry("olm.channel", &wanted["channel"])["entries"][0];
    let csv = csv(package);
    assert_eq!(
        entry("olm.bundle", &head["name"])["name"],
        csv["metadata"]["name"]
    );
    assert_eq!(head["replaces"], format!("{name}.v0.2.0"));
    assert_eq!(head["replaces"], csv["spec"]["replaces"]);
    assert_ne!(head["replaces"], head["name"]);
    assert_eq!(head["skipRange"], concat!("<", env!("CARGO_PKG_VERSION")));
}

#[test]
fn olm_v1s_installer_may_apply_every_object_that_the_bundle_installs() {
    let world = restricted_world();
    let here = |file: &str| read(file).replace("lbsteward-system", &world.namespace);
    let installer = here("manifests/catalog/installer-v1.yaml");
    world.kubectl("create -f -", &installer).success();
    let install = parse(&here("manifests/catalog/install-v1.yaml"));
    let spec = &named(&install, "ClusterExtension", "lbsteward")["spec"];
    assert_eq!(spec["source"]["catalog"]["packageName"], OPERATOR.0);
    let account = [&spec["namespace"], &spec["serviceAccount"]["name"]]
        .map(text)
        .join(":");

    // OLM makes the namespace's Role a ClusterRole, as it does for every AllNamespaces bundle.
    let mut objects = kustomize("base", &world.namespace);
    objects.retain(|it| !["Namespace", "Role", "RoleBinding"].contains(&&*text(&it["kind"])));
    objects.retain(|it| it["spec"]["names"]["kind"] != "NodeMetadata");
    let stream: String = objects.iter().map(|it| format!("---\n{it}\n")).collect();
    let apply = "apply --server-side --force-conflicts --dry-run=server -f -";
    let apply = format!("{apply} --as system:serviceaccount:{account}");
    let outcome = || world.kubectl(&apply, &stream).into_parts();
    eventually("the permissions to take effect", outcome, |it| {
        it.0 == Some(0)
    });
}

#[test]
fn every_owned_kind_has_an_example_that_applies() {
    for csv in [OPERATOR, NODES].map(csv) {
        let examples = text(&csv["metadata"]["annotations"]["alm-examples"]);
        let examples: Vec<Value> = serde_json::from_str(&examples).expect("a JSON list");
        for crd in items(&csv["spec"]["customresourcedefinitions"]["owned"]) {
            let kind = text(&crd["kind"]);
            assert!(
                !of_kind(&examples, &kind).is_empty(),
                "no example of {kind}"
            );
        }
        assert_applies(&World::without_operator(), examples);
    }
}
