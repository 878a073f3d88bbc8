//! Steps that the upgrade tests of all releases share.

use serde_json::{Value, json};

use crate::harness::{LEDGER, Request, World, eventually, eventually_eq, lbsteward, with};

/// Every release's fixtures have this TagPolicy, which covers all Services.
pub const POLICY: &str = "/apis/lbsteward.io/v1/tagpolicies/finance";
const VERIFIED: &str = "lbsteward_last_verification_timestamp_seconds";

pub fn upgrade_crds(world: &World) {
    (world.cluster).install_crds(&lbsteward(&["crds"], "").success());
}

/// Returns the Services without the fields that an upgrade may change: the ledger, and the
/// Namespace as a second owner.
pub fn services(world: &World) -> Vec<Value> {
    let bookkeeping = json!({"metadata": {
        "resourceVersion": null, "managedFields": null, "annotations": {LEDGER: null},
    }});
    let comparable = |name: &String| {
        let mut service = with(world.service_named(name), bookkeeping.clone());
        if let Some(Value::Array(owners)) = service.pointer_mut("/metadata/ownerReferences") {
            owners.retain(|it| it["kind"] != "Namespace");
        }
        service
    };
    world.service_names().iter().map(comparable).collect()
}

/// Starts the operator, and waits until it has read the cloud for each of `names` and stopped
/// writing. The restored status is already healthy, so only the operator's metrics can show that it
/// has read the cloud.
#[track_caller]
pub fn start_and_settle<'a>(world: &World, names: impl IntoIterator<Item = &'a str>) {
    world.operator.start();
    eventually_eq(|| world.operator.probe("/healthz"), Some(200));
    for name in names {
        let label = format!(r#"name="{name}""#);
        let verified = || world.operator.metric(VERIFIED, &[&label]);
        eventually("a verification", verified, |it| *it > Some(0.0));
    }
    // This does not use `assert_quiet`, which would discard the requests recorded so far.
    let writes = || {
        let so_far = world.traffic.matching(Request::is_write).len();
        world.wait_for_sweeps(2);
        world.traffic.matching(Request::is_write).split_off(so_far)
    };
    eventually("the writes to stop", writes, Vec::is_empty);
}

pub fn delete_the_policy_with_its_tags(world: &World) {
    let patch = json!({"spec": {"deletionPolicy": "Delete"}});
    let generation = world.cluster.patch(POLICY, &patch)["metadata"]["generation"].take();
    let seen = || world.cluster.get(POLICY)["status"]["observedGeneration"].take();
    eventually_eq(seen, generation);
    world.cluster.delete(POLICY);
}
