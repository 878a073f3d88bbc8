//! Taking lbsteward out of a cluster, step by step, with traffic flowing.

use serde_json::{Value, json};

use crate::harness::{Ingress, Kind, World, eventually_eq, in_repo, lbsteward};

#[track_caller]
fn assert_up(ingress: &Ingress, before: &Value) {
    assert_eq!(ingress.service(), *before);
    ingress
        .load_balancer()
        .assert_tags(json!({"owner": "devops"}));
}

#[test]
fn every_service_outlives_the_operator_and_retained_ones_outlive_the_crds() {
    World::alone(|world| {
        let create = |name, kind: Kind, policy| {
            let spec = json!({"tags": {"owner": "devops"}, "deletionPolicy": policy});
            world.create_named(name, kind.spec(spec))
        };
        let ingresses = [
            create("deleted", Kind::Classic, "Delete"),
            create("retained", Kind::Nlb, "Retain"),
            create("retained-later", Kind::Classic, "Delete"),
        ];
        ingresses.iter().for_each(Ingress::wait_until_ready);
        ingresses[2].edit(json!({"deletionPolicy": "Retain"}));
        ingresses[2].wait_until_ready();
        world.traffic.wait_for_sweeps(1);
        let before = ingresses.each_ref().map(Ingress::service);

        world.operator.stop();
        let rbac = std::fs::read_to_string(in_repo("manifests/base/rbac.yaml"));
        let delete = |yaml: &str| {
            world
                .cluster
                .kubectl(&["delete", "--timeout=90s", "-f", "-"], yaml)
                .success()
        };
        delete(&rbac.expect("the shipped rights"));
        world
            .kubectl("delete namespace lbsteward-system --timeout=90s", "")
            .success();

        for (ingress, before) in ingresses.iter().zip(&before) {
            assert_up(ingress, before);
        }

        delete(&lbsteward(&["crds"], "").success());

        // This shows that the garbage collector has been round.
        eventually_eq(|| ingresses[0].service(), Value::Null);
        for (ingress, before) in ingresses.iter().zip(&before).skip(1) {
            assert_up(ingress, before);
        }
    });
}
