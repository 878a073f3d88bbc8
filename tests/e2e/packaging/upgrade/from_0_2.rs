//! Tests the current operator and manifests on the state that release 0.2.0 left, with that
//! release's admission policy in force.
//!
//! The TagPolicy `finance` covers every Service and Ingress, and the ExposurePolicy `private`
//! blocks public ones. The IngressController `public` has an exception, and `legacy` has adopted an
//! NLB's Service. On the load balancer of the existing Service `theirs`, the policy has overwritten
//! `cost-center=1`. The Ingresses `cart` and `web` share an ALB.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::steps::{
    POLICY, delete_the_policy_with_its_tags, services, start_and_settle, upgrade_crds,
};
use crate::harness::{
    LEDGER, Request, UNWRITTEN, V0_2, World, aws, eventually_eq, in_repo, items, lb_service, with,
};
use crate::packaging::install::kustomize;

const CONTROLLERS: [&str; 2] = ["legacy", "public"];
const REFUSAL: &str = "ExposurePolicy private";

fn public_service(world: &World) -> Value {
    lb_service(&world.namespace, "new", json!({}))
}

fn ingresses(world: &World) -> Vec<Value> {
    let all = world.kubectl("get ingresses -o json", "").document();
    let bookkeeping = json!({"metadata": {"resourceVersion": null, "annotations": {LEDGER: null}}});
    let all = items(&all["items"]).iter();
    all.map(|it| with(it.clone(), bookkeeping.clone()))
        .collect()
}

/// Asserts that the cluster has exactly the current admission policies and bindings.
#[track_caller]
fn assert_only_current_admission_objects(world: &World) {
    let summary = |objects: &[Value]| {
        let mut rows: Vec<_> = (objects.iter().filter(|it| it["kind"] != "ClusterRole"))
            .map(|it| {
                let spec = with(it["spec"].clone(), json!({"matchConstraints": null}));
                json!([it["kind"], it["metadata"]["name"], spec])
            })
            .collect();
        rows.sort_by_key(Value::to_string);
        rows
    };
    let get = "get validatingadmissionpolicies,validatingadmissionpolicybindings -o json";
    let live = world.kubectl(get, "").document();
    assert_eq!(
        summary(items(&live["items"])),
        summary(&kustomize("admission", "unused"))
    );
}

/// Upgrades everything while the operator is stopped, calls `meanwhile`, and starts the current
/// operator. Asserts that no Service, Ingress, load balancer or tag has changed.
fn assert_upgrade_removes_nothing(world: &World, meanwhile: impl FnOnce()) {
    world.restore_release(V0_2, None);
    (world.kubectl("apply -f -", &V0_2.file("admission.yaml"))).success();
    world.wait_until_refused(&public_service(world), REFUSAL);
    let state = || (services(world), ingresses(world), world.tags_in_aws());
    let before = state();
    assert_eq!(before.2.len(), 15, "the parts of four load balancers");

    upgrade_crds(world);
    world.kubectl_on_admission("apply").success();
    meanwhile();
    world.wait_until_refused(&public_service(world), UNWRITTEN);
    start_and_settle(world, CONTROLLERS);

    assert_eq!(state(), before);
    (world.traffic)
        .assert_none(|it| it.creates_service() || it.is_method("DELETE") || it.is_aws_write());
    for name in CONTROLLERS {
        assert!(world.ingress(name).has("Ready=True"), "{name}");
    }
    assert_only_current_admission_objects(world);
    world.wait_until_refused(&public_service(world), REFUSAL);
    let internal = json!({"metadata": {"annotations": {aws::INTERNAL: "true"}}});
    assert_eq!(
        world.try_creating(&with(public_service(world), internal)),
        Ok(())
    );
    world.traffic.assert_none(Request::deletes_service);
}

#[test]
fn an_upgrade_removes_nothing_and_an_overwritten_value_can_still_be_restored() {
    World::alone_with(&["--lb-controller"], |world| {
        assert_upgrade_removes_nothing(world, || ());
        assert_eq!(world.cluster.get(POLICY)["status"]["compliant"], 5);

        delete_the_policy_with_its_tags(world);

        let theirs = world.load_balancer_of("theirs");
        theirs.wait_for_tags(json!({"backup": "daily", "cost-center": "1", "team": "web"}));
        eventually_eq(
            || world.cloud.security_group_tags(&theirs.security_groups[0]),
            json!({"team": "web"}),
        );
        (world.load_balancer_of("legacy")).wait_for_tags(json!({"team": "edge"}));
        let has_its_default = |tags: &_| json!(tags)["environment"].is_string();
        eventually_eq(|| world.tags_in_aws().values().any(has_its_default), false);
    });
}

#[test]
fn the_tags_of_a_policy_that_is_deleted_during_the_upgrade_stay() {
    World::alone_with(&["--lb-controller"], |world| {
        assert_upgrade_removes_nothing(world, || world.cluster.delete(POLICY));

        for name in CONTROLLERS {
            let status = world.ingress(name).status();
            let retained = json!({"key": "cost-center", "value": "4711", "source": "Retained"});
            assert!(items(&status["tags"]).contains(&retained), "{status}");
        }
    });
}

#[test]
fn each_install_method_replaces_the_old_admission_policy_without_admitting_a_public_service() {
    World::alone(|world| {
        let _policy = world.exposure_policy(json!({"onViolation": "Block"}));
        let folder = TempDir::new().unwrap();
        let old = folder.path().join("old");
        fs::create_dir_all(old.join("templates")).unwrap();
        let chart = "{apiVersion: v2, name: lbsteward, version: 0.2.0}";
        fs::write(old.join("Chart.yaml"), chart).unwrap();
        fs::write(old.join("templates/all.yaml"), V0_2.file("admission.yaml")).unwrap();
        let (new, chart) = (
            in_repo("manifests/admission"),
            in_repo("manifests/helm/lbsteward"),
        );
        let (new, chart) = (new.display(), chart.display());
        let helm = format!(
            "{} helm -n {}",
            in_repo("tools/run").display(),
            world.namespace
        );
        let only_admission =
            "admission.enabled=true,workloads.operator.enabled=false,crds.install=false";
        let by_kubectl = |flag: &str| {
            [
                format!("kubectl apply {flag} -f old/templates"),
                format!("kubectl apply {flag} -k {new}"),
                format!("kubectl delete -k {new}"),
            ]
        };
        let by_helm = [
            format!("{helm} install lbsteward ./old"),
            format!("{helm} upgrade lbsteward {chart} --set {only_admission}"),
            format!("{helm} uninstall lbsteward"),
        ];
        let run = |script: &str| world.shell(folder.path(), script).success();
        let public = public_service(world);

        for [install, upgrade, uninstall] in [by_kubectl(""), by_kubectl("--server-side"), by_helm]
        {
            run(&install);
            world.wait_until_refused(&public, "ScopeNotAllowed");
            world.operator.stop();

            std::thread::scope(|scope| {
                let upgrading = scope.spawn(|| run(&upgrade));
                let is_done = || {
                    let refusal = world.try_creating(&public).expect_err(&upgrade);
                    upgrading.is_finished() && refusal.contains(UNWRITTEN)
                };
                eventually_eq(is_done, true);
            });
            assert_only_current_admission_objects(world);
            world.operator.start();
            world.wait_until_refused(&public, "does not allow a public load balancer");

            run(&uninstall);
            world.wait_until_admitted(&public);
        }
    });
}
