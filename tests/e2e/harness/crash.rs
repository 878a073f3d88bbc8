//! Kills the operator at each point between the writes of a scenario, in a run for each point.
//!
//! Writes land one at a time, so a kill just before one leaves what a kill just after the one before
//! it leaves. The cuts are therefore before the first write, and after each write.
//!
//! A write is known by its target and its rank among the writes to that target, since the
//! reconciler and the cloud sync write side by side, in no fixed order.

use std::collections::BTreeSet;
use std::future::pending;
use std::sync::Arc;
use std::thread;

use aws_sdk_ec2::types::Tag;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::cloud::provider_name;
use super::replacement::name_of;
use super::{
    Fault, Ingress, Kind, LEDGER, RUNTIME, Request, World, aws, eventually, items, text, with,
};

/// Across all scenarios. A run mostly waits, but they all share one cloud provider.
const RUNS_AT_ONCE: usize = 8;
/// Which of the operator and the cloud provider writes a tag depends on timing, so a run can end
/// short of its cut. It is then repeated, up to this many runs in all.
const ATTEMPTS: usize = 3;
/// Every scenario writes the status this often. How many of its further steps get a status of their
/// own depends on timing. A run that has fewer is killed after its last write, and checked all the same.
const STEADY_STATUS_WRITES: usize = 2;
const FOREIGN_KEY: &str = "backup";
const FOREIGN_VALUE: &str = "nightly";

pub struct Scenario {
    /// The spec that is Ready beforehand; none for a creation.
    pub given: Option<Value>,
    /// The edit, or the new spec, whose writes are cut.
    pub change: Value,
    /// The edit made while the operator is down.
    pub meanwhile: Value,
    /// The targets that an undisturbed run must write to.
    pub writes_to: &'static [&'static str],
    pub final_kind: Kind,
    pub final_tags: Value,
}

#[derive(Clone, Debug, PartialEq)]
enum Cut {
    BeforeTheFirstWrite,
    /// `rank` is how many writes to `target` have landed before this one.
    After {
        target: String,
        rank: usize,
    },
}

impl Cut {
    fn is_in_every_run(&self) -> bool {
        !matches!(self, Self::After { target, rank }
            if target == "PATCH status" && *rank >= STEADY_STATUS_WRITES)
    }
}

/// Counts the writes that land. From its cut on, it lets none through and answers none.
#[derive(Debug, Default)]
pub struct Tripwire {
    cut: Option<Cut>,
    /// One write at a time, so that none is under way at the cut.
    turn: tokio::sync::Mutex<()>,
    landed: Mutex<Vec<String>>,
    is_tripped: Mutex<bool>,
}

impl Tripwire {
    pub(super) async fn guard(
        &self,
        request: &Request,
        forward: impl Future<Output = reqwest::Result<reqwest::Response>>,
    ) -> reqwest::Result<reqwest::Response> {
        let _turn = self.turn.lock().await;
        self.hang_if(self.cut == Some(Cut::BeforeTheFirstWrite))
            .await;
        let answer = forward.await?;
        if answer.status().is_success() {
            let target = target_of(request);
            let rank = count(&self.landed.lock(), &target);
            self.landed.lock().push(target.clone());
            self.hang_if(self.cut == Some(Cut::After { target, rank }))
                .await;
        }
        Ok(answer)
    }

    async fn hang_if(&self, trips: bool) {
        *self.is_tripped.lock() |= trips;
        if self.is_tripped() {
            pending().await
        }
    }

    fn is_tripped(&self) -> bool {
        *self.is_tripped.lock()
    }
}

fn count(targets: &[String], target: &str) -> usize {
    targets.iter().filter(|it| *it == target).count()
}

/// What a write is aimed at, in words that are the same in every namespace.
fn target_of(request: &Request) -> String {
    match request {
        Request::Kubernetes { method, path, .. } | Request::Rest { method, path, .. } => {
            format!("{method} {}", path.rsplit('/').next().unwrap_or_default())
        }
        Request::Aws { action, .. } => {
            let parts = ["listener", "targetgroup", "sg-"];
            let part = parts.into_iter().find(|part| request.mentions(part));
            let part = part.unwrap_or("loadbalancer").replace("sg-", "group");
            format!("{action} {part}")
        }
    }
}

impl Scenario {
    /// Counts the writes of an undisturbed run, then crashes before the first and after each of them.
    pub fn assert_survives_every_crash(&self) {
        let writes = in_turn(|| self.undisturbed_writes());
        let seen: BTreeSet<_> = writes.iter().map(String::as_str).collect();
        assert!(
            self.writes_to.iter().all(|it| seen.contains(it)),
            "{seen:?}"
        );
        let cuts = writes.iter().enumerate().map(|(index, target)| Cut::After {
            target: target.clone(),
            rank: count(&writes[..index], target),
        });
        let test = thread::current().name().unwrap_or_default().to_owned();
        println!("{test}: {} cut points in {writes:?}", writes.len() + 1);
        thread::scope(|scope| {
            for cut in cuts.chain([Cut::BeforeTheFirstWrite]) {
                // The name is what a panic shows.
                let run = thread::Builder::new().name(format!("{test} at {cut:?}"));
                let reach = move || {
                    let is_done = |_| in_turn(|| self.crash_at(&cut)) || !cut.is_in_every_run();
                    assert!((0..ATTEMPTS).any(is_done), "no run came to {cut:?}");
                };
                run.spawn_scoped(scope, reach).expect("a thread");
            }
        });
    }

    fn undisturbed_writes(&self) -> Vec<String> {
        let world = World::without_operator();
        let (_, wire, _) = self.run_until(&world, None);
        wire.landed.lock().clone()
    }

    /// Kills the operator at `cut`, or else at the end, and checks its recovery. Returns whether the
    /// run came to `cut`.
    fn crash_at(&self, cut: &Cut) -> bool {
        let world = World::without_operator();
        let (ingress, wire, mut marked) = self.run_until(&world, Some(cut.clone()));
        world.operator.kill();
        world.traffic.heal();
        let standing = standing_services(&world);
        mark_as_foreign(&world, &standing, &mut marked);
        ingress.edit(self.meanwhile.clone());
        start(&world);

        eventually("Ready on one Service", || settled(&ingress), |it| it.0);
        self.assert_declared_state(&ingress, &standing, &marked);
        wire.is_tripped()
    }

    /// Makes the change, and waits for the cut or else for the end.
    fn run_until<'a>(
        &self,
        world: &'a World,
        cut: Option<Cut>,
    ) -> (Ingress<'a>, Arc<Tripwire>, Marked) {
        let one_port = json!({"ports": [{"name": "https", "port": 443, "targetPort": 8443}]});
        let mut marked = Marked::new();
        start(world);
        if let Some(given) = &self.given {
            world.create_ready(with(one_port.clone(), given.clone()));
            mark_as_foreign(world, &standing_services(world), &mut marked);
        }
        let wire = Arc::new(Tripwire {
            cut,
            ..Tripwire::default()
        });
        let counts = |it: &Request| it.is_write() && !it.path_has("/events");
        world.traffic.inject(counts, Fault::Trip(wire.clone()));
        let ingress = Ingress::new(world, "public");
        if self.given.is_some() {
            ingress.edit(self.change.clone());
        } else {
            world.create(with(one_port, self.change.clone()));
        }
        let is_over = |it: &(bool, Value)| it.0 || wire.is_tripped();
        eventually("the cut, or the end", || settled(&ingress), is_over);
        // The last write can be seen in the cluster before its answer has come back.
        let is_counted = || wire.is_tripped() || wire.turn.try_lock().is_ok();
        eventually("the last write's answer", is_counted, |it| *it);
        (ingress, wire, marked)
    }

    /// Waits for nothing: `Ready` has to mean that all this is so already.
    fn assert_declared_state(&self, ingress: &Ingress, standing: &[Value], marked: &Marked) {
        let world = ingress.world;
        let name = text(&ingress.status()["serviceName"]);
        assert_eq!(world.service_names(), [name.as_str()]);
        let service = world.service_named(&name);
        let ledger = text(&service["metadata"]["annotations"][LEDGER]);
        let ledger: Value = serde_json::from_str(&ledger).expect("a JSON ledger");
        assert!(items(&ledger["removing"]).is_empty(), "{ledger}");

        let balancer = world.cloud.behind(&service);
        assert_eq!(balancer.kind, self.final_kind);
        let mut expected = self.final_tags.clone();
        if marked.contains(&provider_name(&service)) {
            expected = with(expected, foreign_tags());
        }
        balancer.assert_tags(expected.clone());
        for group in &balancer.security_groups {
            let tags = world.cloud.security_group_tags(group);
            assert_eq!(tags, expected, "on {group}");
        }

        let is_nlb = |it: &Value| it["metadata"]["annotations"][aws::TYPE] == "nlb";
        if let Some(fit) = standing.iter().find(|it| is_nlb(it) == is_nlb(&service)) {
            let [kept, fit] = [&service, fit].map(provider_name);
            assert_eq!(kept, fit, "a load balancer that would do was replaced");
        }
        for gone in marked.iter().filter(|it| **it != provider_name(&service)) {
            let left = world.cloud.classic(gone).or_else(|| world.cloud.nlb(gone));
            assert!(left.is_none(), "load balancer {gone} was left behind");
        }
    }
}

/// With no drift sweep, which would hide work that a restart forgets.
fn start(world: &World) {
    (world.operator).start_with(|command| command.env("LBSTEWARD_DRIFT_INTERVAL", "1h"));
}

/// Whether it is Ready with one Service; and its status, to show when it never is.
fn settled(ingress: &Ingress) -> (bool, Value) {
    let object = ingress.object();
    let is_ready = items(&object["status"]["conditions"]).iter().any(|it| {
        it["type"] == "Ready"
            && it["status"] == "True"
            && it["observedGeneration"] == object["metadata"]["generation"]
    });
    let is_settled = is_ready && ingress.world.service_names().len() == 1;
    (is_settled, object["status"].clone())
}

fn standing_services(world: &World) -> Vec<Value> {
    let mut services = items(&world.cluster.get(&world.service_path(""))["items"]).to_vec();
    services.retain(|it| it["metadata"]["deletionTimestamp"].is_null());
    services
}

/// The names of the load balancers that were given [`foreign_tags`].
type Marked = BTreeSet<String>;

fn foreign_tags() -> Value {
    json!({FOREIGN_KEY: FOREIGN_VALUE})
}

/// Tags each load balancer once only, so that a tag that was lost stays lost.
fn mark_as_foreign(world: &World, services: &[Value], marked: &mut Marked) {
    for service in services {
        if marked.insert(provider_name(service)) {
            let balancer = world.load_balancer_of(&name_of(service));
            balancer.tag(foreign_tags());
            for group in &balancer.security_groups {
                let tag = Tag::builder().key(FOREIGN_KEY).value(FOREIGN_VALUE);
                let request = world.cloud.ec2.create_tags().resources(group);
                RUNTIME
                    .block_on(request.tags(tag.build()).send())
                    .expect("CreateTags");
            }
        }
    }
}

fn in_turn<T>(run: impl FnOnce() -> T) -> T {
    static TURNS: Semaphore = Semaphore::const_new(RUNS_AT_ONCE);
    let _turn = RUNTIME.block_on(TURNS.acquire());
    run()
}
