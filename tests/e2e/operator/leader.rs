//! Leader election: which replica writes, and how another one takes over.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Fault, Kind, Request, World, assert_mentions, eventually, eventually_eq};

/// A Lease duration that is short, but that a leader on a busy machine can still renew in time.
const SHORT: &str = "9s";
/// A Lease duration longer than any test's timeout, so that expiry cannot explain a takeover.
const LONG: &str = "1h";

fn start(replica: &World, lease: &str) {
    replica.operator.start_with(|it| {
        it.args(["--leader-elect", "--lease-namespace", "lbsteward-system"])
            .args(["--lease-duration", lease])
    });
    eventually_eq(|| replica.operator.probe("/readyz"), Some(200));
}

fn is_leading(replica: &World) -> bool {
    replica.operator.metric("lbsteward_leader", &[]) == Some(1.0)
}

fn leader(lease: &str) -> World {
    let leader = World::without_operator();
    start(&leader, lease);
    eventually_eq(|| is_leading(&leader), true);
    leader
}

fn standby_for(leader: &World, lease: &str) -> World {
    let standby = leader.replica();
    start(&standby, lease);
    standby.traffic.wait_for(1, |it| {
        it.path_has("/leases") && it.has_query("watch", "true")
    });
    standby
}

fn lease_path(world: &World) -> String {
    let leases = "/apis/coordination.k8s.io/v1/namespaces/lbsteward-system/leases";
    format!("{leases}/lbsteward-for-{}", world.namespace)
}

fn holder(world: &World) -> Value {
    world.cluster.get(&lease_path(world))["spec"]["holderIdentity"].take()
}

fn is_work(request: &Request) -> bool {
    request.is_write() && !request.path_has("/leases")
}

#[track_caller]
fn assert_takes_over(standby: &World) {
    let ingress = standby.create(Kind::NeverBuilt.spec(json!({})));
    ingress.wait_for_service();
    assert_eq!(standby.traffic.created_services().len(), 1);
    assert!(is_leading(standby));
}

#[test]
fn of_two_replicas_only_the_leader_writes_and_the_standby_is_ready() {
    let leader = leader("15s");
    let standby = standby_for(&leader, "15s");
    let first = holder(&leader);

    let ingress = leader.create_ready(Kind::Nlb.spec(json!({})));
    ingress.edit(json!({"tags": {"owner": "devops"}}));
    ingress
        .load_balancer()
        .wait_for_tags(json!({"owner": "devops"}));
    leader.traffic.forget();
    leader
        .traffic
        .wait_for(2, |it| it.is_write() && it.path_has("/leases"));

    standby.traffic.assert_none(|it| is_work(it) || it.is_aws());
    assert_eq!(standby.operator.probe("/readyz"), Some(200));
    assert_eq!((is_leading(&leader), is_leading(&standby)), (true, false));
    assert_eq!(holder(&leader), first);
}

#[test]
fn of_the_standbys_that_race_for_a_killed_leaders_lease_one_wins() {
    let leader = leader(SHORT);
    let standbys = [(); 3].map(|()| standby_for(&leader, SHORT));
    let leaders = || Vec::from_iter(standbys.iter().filter(|it| is_leading(it)));
    assert!(leaders().is_empty());
    // With their watches held, all standbys try to claim the same version of the Lease.
    leader.operator.kill();
    for standby in &standbys {
        standby.traffic.hold_watches("/leases");
    }

    for standby in &standbys {
        standby
            .traffic
            .wait_for(1, |it| it.is_write() && it.path_has("/leases"));
    }
    standbys.iter().for_each(|it| it.traffic.heal());
    eventually_eq(|| leaders().len(), 1);
    assert_takes_over(leaders()[0]);
    assert_eq!(leaders().len(), 1);
    let lease = leader.cluster.get(&lease_path(&leader));
    assert_eq!(lease["spec"]["leaseTransitions"], 1);
}

#[test]
fn a_frozen_leader_writes_nothing_when_it_resumes() {
    let leader = leader(SHORT);
    let standby = standby_for(&leader, SHORT);
    leader.operator.signal(Signal::STOP);
    assert_takes_over(&standby);
    // Create work that only the old leader could do.
    standby.operator.kill();
    leader.create_named("later", Kind::NeverBuilt.spec(json!({})));

    leader.operator.signal(Signal::CONT);

    assert_eq!(leader.operator.wait_for_exit(), Some(1));
    assert_mentions(&leader.operator.log(), &["lost the Lease"]);
    leader.traffic.assert_none(is_work);
}

#[test]
fn a_deleted_lease_is_not_taken_before_its_holder_has_stopped() {
    let leader = leader(SHORT);
    let standby = standby_for(&leader, SHORT);
    leader
        .traffic
        .inject(|it| it.path_has("/leases"), Fault::Hang);
    leader.traffic.hold_watches("/leases");

    leader.cluster.delete(&lease_path(&leader));

    eventually_eq(|| is_leading(&standby), true);
    assert_mentions(&leader.operator.log(), &["lost the Lease"]);
    assert_takes_over(&standby);
}

#[test]
fn a_leader_that_is_told_to_stop_hands_over_without_waiting_for_the_lease_to_run_out() {
    let leader = leader(LONG);
    let standby = standby_for(&leader, LONG);

    leader.operator.stop();

    assert_takes_over(&standby);
}

#[test]
fn a_standby_that_is_told_to_stop_leaves_the_lease_alone() {
    let leader = leader(LONG);
    let standby = standby_for(&leader, LONG);
    let first = holder(&leader);

    standby.operator.stop();

    assert_eq!(holder(&leader), first);
    assert!(is_leading(&leader));
}

#[test]
fn a_leader_whose_lease_is_taken_exits_and_leaves_it_to_the_new_holder() {
    let leader = leader(LONG);

    let taken = json!({"spec": {"holderIdentity": "another"}});
    leader.cluster.patch(&lease_path(&leader), &taken);

    assert_eq!(leader.operator.wait_for_exit(), Some(1));
    assert_mentions(&leader.operator.log(), &["lost the Lease"]);
    assert_eq!(holder(&leader), "another");
}

#[test]
fn a_leader_cut_off_from_the_apiserver_stops_writing_before_the_standby_leads() {
    for fault in [Fault::Hang, Fault::CutBefore] {
        let leader = leader(SHORT);
        let standby = standby_for(&leader, SHORT);
        let first = holder(&leader);

        leader.traffic.inject(|it| !it.is_aws(), fault);
        eventually(
            "another holder",
            || holder(&leader),
            |it| it.is_string() && *it != first,
        );
        leader.traffic.heal();

        assert_takes_over(&standby);
        assert_eq!(leader.operator.wait_for_exit(), Some(1));
        assert_mentions(&leader.operator.log(), &["lost the Lease"]);
        leader.traffic.assert_none(is_work);
    }
}
