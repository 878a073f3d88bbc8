//! Tests for the behaviour that AWS, GCP and Azure share, and for what is specific to GCP or Azure.

mod azure;
mod gcp;
mod shared;

use std::time::Instant;

use serde_json::{Value, json};

use crate::harness::{Kind, Request, Tagged, Vendor, World, eventually};

/// The Service of the IngressController `public`.
const SERVICE: &str = "public-lb";

fn running_on(vendor: Vendor) -> World {
    let world = World::on(vendor);
    world.operator.start();
    world
}

/// Starts the operator, creates `count` IngressControllers, and waits until their tags are synced.
/// The test builds their load balancers itself, in place of the cloud provider.
fn many_tagged(world: &World, count: usize) -> Vec<Tagged> {
    let rates = ["--cloud-rate", "200", "--aws-rate", "200"];
    world.operator.start_with(|it| it.args(rates));
    let spec = Kind::NeverBuilt.spec(json!({"tags": {"owner": "devops"}}));
    let create = |n| world.create_named(&format!("r{n}"), spec.clone());
    let ingresses: Vec<_> = (0..count).map(create).collect();
    let services: Vec<Value> = ingresses.iter().map(|it| it.wait_for_service()).collect();
    let all = world.provision_public(&services);
    for ingress in &ingresses {
        ingress.wait_for("TagsSynced=True");
    }
    all
}

/// Returns the largest number of cloud calls in one of several sweeps, with 100 unchanging
/// Services.
fn calls_in_a_sweep(vendor: Vendor) -> usize {
    let world = World::on(vendor);
    many_tagged(&world, 100);
    // The operator reads a load balancer again soon after a change. Those calls are not part of a
    // sweep, so measure again until they have stopped.
    let measure = || {
        let start = Instant::now();
        world.traffic.forget();
        world.wait_for_sweeps(3);
        let calls = world.traffic.matching(Request::is_cloud);
        let sweeps = calls.split(Request::reads_load_balancer_tags).skip(1);
        let sizes: Vec<usize> = sweeps.map(|rest| rest.len() + 1).collect();
        (sizes, start.elapsed().as_secs() as usize)
    };
    let one_list_a_second = |(sizes, seconds): &(Vec<usize>, usize)| sizes.len() <= seconds + 1;
    let (sizes, _) = eventually("one list call per sweep", measure, one_list_a_second);
    world.traffic.assert_none(Request::is_cloud_write);
    let most = sizes.into_iter().max().expect("a sweep");
    println!("{most} calls per sweep on {vendor:?}");
    most
}

/// Asserts that, without the variables in `flags`, the operator does not call the cloud and derives
/// the scope from the address.
fn assert_off_without(vendor: Vendor, flags: [&str; 2], tags: Value) -> World {
    let world = World::on(vendor);
    world
        .operator
        .start_with(|it| it.env_remove(flags[0]).env_remove(flags[1]));
    let ingress = world.create_ready(json!({"tags": tags}));
    ingress.wait_for("Admitted=True");
    ingress.wait_for("TagsSynced=Unknown/NotVerifiable");
    assert_eq!(ingress.status()["scopeSource"], "Address");
    world.traffic.assert_none(Request::is_cloud);
    world
}
