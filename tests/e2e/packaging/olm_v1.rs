//! Tests the permissions of the ServiceAccount with which OLM v1 installs the bundle.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{World, eventually_eq, in_repo, items, text};

fn documents(yaml: &str) -> Vec<Value> {
    serde_saphyr::from_str_multiple(yaml).expect("a YAML stream")
}

/// Returns the API version, kind and name of each object that OLM creates from the bundle.
fn installed_objects() -> Vec<[String; 3]> {
    let files = fs::read_dir(in_repo("manifests/bundle/manifests")).expect("the bundle");
    let mut objects = Vec::new();
    for object in files.flat_map(|it| documents(&fs::read_to_string(it.unwrap().path()).unwrap())) {
        if object["kind"] != "ClusterServiceVersion" {
            let name = &object["metadata"]["name"];
            objects.push([&object["apiVersion"], &object["kind"], name].map(text));
            continue;
        }
        for deployment in items(&object["spec"]["install"]["spec"]["deployments"]) {
            let account = text(&deployment["spec"]["template"]["spec"]["serviceAccountName"]);
            objects.push(["apps/v1", "Deployment", &text(&deployment["name"])].map(String::from));
            objects.push(["v1", "ServiceAccount", &account].map(String::from));
        }
        // In an install for all namespaces, OLM turns namespaced permissions into these too.
        for kind in ["ClusterRole", "ClusterRoleBinding"] {
            objects.push(["rbac.authorization.k8s.io/v1", kind, "generated"].map(String::from));
        }
    }
    objects
}

/// Returns the permissions that OLM v1's operator-controller needs for one object. It changes the
/// object by name, creates it in its namespace, and then watches its kind in all namespaces.
fn needs(world: &World, [version, kind, name]: &[String; 3]) -> Vec<Value> {
    let (group, path) = match version.split_once('/') {
        Some((group, _)) => (group, format!("/apis/{version}")),
        None => ("", format!("/api/{version}")),
    };
    let discovered = world.cluster.get(&path);
    let is_it = |it: &&Value| it["kind"] == *kind && !text(&it["name"]).contains('/');
    let resource = items(&discovered["resources"]).iter().find(is_it);
    let resource = resource.expect(kind);
    let home = match resource["namespaced"] == true {
        true => world.namespace.as_str(),
        false => "",
    };
    let by_name = ["get", "update", "patch", "delete"].map(|verb| (verb, home, name.as_str()));
    let of_kind = [("create", home, ""), ("list", "", ""), ("watch", "", "")];
    let attributes = |(verb, namespace, name): (&str, &str, &str)| {
        json!({
            "verb": verb, "group": group, "resource": resource["name"],
            "namespace": namespace, "name": name,
        })
    };
    by_name.into_iter().chain(of_kind).map(attributes).collect()
}

#[test]
fn olm_v1s_installer_may_manage_all_of_the_bundle_and_watch_its_kinds_in_all_namespaces() {
    let world = World::without_operator();
    // Other tests install the same roles, so this test gives its roles unique names.
    let account = format!("{}-installer", world.namespace);
    let installer = fs::read_to_string(in_repo("manifests/catalog/installer-v1.yaml"))
        .expect("the installer")
        .replace("lbsteward-system", &world.namespace)
        .replace("lbsteward-installer", &account);
    world.kubectl("create -f -", &installer).success();
    let user = format!("system:serviceaccount:{}:{account}", world.namespace);
    let review = |attributes: Value| {
        json!({
            "apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview",
            "spec": {"user": user, "resourceAttributes": attributes},
        })
    };
    let objects = installed_objects();
    assert!(objects.iter().any(|[_, kind, _]| kind == "Deployment"));
    let reviews = objects.iter().flat_map(|it| needs(&world, it)).map(review);
    let reviews: String = reviews.map(|it| format!("---\n{it}\n")).collect();

    let denied = || {
        let template = "{{if .status.allowed}}{{else}}{{.spec.resourceAttributes}}{{end}}";
        let output = format!("--output=go-template={template}");
        let create = ["create", "--validate=false", "-f", "-", &output];
        world.cluster.kubectl(&create, &reviews).success()
    };

    eventually_eq(denied, "");
}
