//! Runs a scenario many times, and kills the operator at a different point in each run. Such a
//! point is called a cut.
//!
//! The harness forwards writes one at a time. So a kill just before a write leaves the same state
//! as a kill just after the previous write. It is therefore enough to cut before the first write
//! and after each write.
//!
//! The reconciler and the cloud sync write concurrently, in no fixed order. So a write is
//! identified by its target, and by its position among the writes to that target.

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

/// The limit on concurrent runs, across all scenarios. A run spends most of its time waiting, but
/// all runs share one cloud provider.
const RUNS_AT_ONCE: usize = 8;
/// The maximum number of runs for one cut. Timing decides whether the operator or the cloud
/// provider writes a tag, so a run can finish without reaching its cut.
const ATTEMPTS: usize = 3;
/// Every scenario writes the status at least this many times. Timing decides how many more status
/// writes follow. A run that never reaches such a later write is killed after its last write, and
/// is still checked.
const STEADY_STATUS_WRITES: usize = 2;
const FOREIGN_KEY: &str = "backup";
const FOREIGN_VALUE: &str = "nightly";

pub struct Scenario {
    /// The spec of an IngressController that is Ready before the change, or `None` to test a
    /// creation.
    pub given: Option<Value>,
    /// The edit, or for a creation the new spec. The operator is killed while it applies this.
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
    /// `rank` is the number of earlier successful writes to `target`.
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

/// Records the successful writes. Once the cut is reached, it neither forwards nor answers any
/// write.
#[derive(Debug, Default)]
pub struct Tripwire {
    cut: Option<Cut>,
    /// Allows one write at a time, so that no other write is in progress at the cut.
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

/// Describes the target of a write, with text that is the same in every namespace.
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
    /// Records the writes of an undisturbed run. Then tests a crash before the first write, and
    /// after each write.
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
                // A panic message includes the thread's name.
                let run = thread::Builder::new().name(format!("{test} at {cut:?}"));
                let reach = move || {
                    let is_done = |_| in_turn(|| self.crash_at(&cut)) || !cut.is_in_every_run();
                    assert!((0..ATTEMPTS).any(is_done), "no run reached {cut:?}");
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

    /// Kills the operator at `cut`, or at the end if the run never reaches it, and checks that the
    /// operator recovers. Returns whether the run reached `cut`.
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

    /// Makes the change, and waits until the run reaches the cut or finishes.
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

    /// Asserts the final state without waiting, because `Ready` must mean that it is already
    /// reached.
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
        let is_marked = marked.contains(&provider_name(&service));
        let strategy = &ingress.object()["spec"]["replacement"]["strategy"];
        let was_copied = !is_marked && self.given.is_some() && strategy != "Recreate";
        let mut expected = self.final_tags.clone();
        if is_marked || was_copied {
            expected = with(expected, foreign_tags());
        }
        let groups = (balancer.security_groups.iter())
            .map(|id| (id.as_str(), world.cloud.security_group_tags(id)));
        for (part, mut tags) in balancer.tags_by_part().into_iter().chain(groups) {
            // The controller puts a copied tag on the load balancer, but not on every part.
            if was_copied && part != balancer.id {
                tags = with(tags, foreign_tags());
            }
            assert_eq!(tags, expected, "on {part}");
        }

        let is_nlb = |it: &Value| it["metadata"]["annotations"][aws::TYPE] == "nlb";
        if let Some(fit) = standing.iter().find(|it| is_nlb(it) == is_nlb(&service)) {
            let [kept, fit] = [&service, fit].map(provider_name);
            assert_eq!(kept, fit, "a suitable load balancer was replaced");
        }
        for gone in marked.iter().filter(|it| **it != provider_name(&service)) {
            let left = world.cloud.classic(gone).or_else(|| world.cloud.nlb(gone));
            assert!(left.is_none(), "load balancer {gone} was left behind");
        }
    }
}

/// Starts the operator with a long drift interval. A sweep would hide any work that the operator
/// forgets when it restarts.
fn start(world: &World) {
    (world.operator).start_with(|command| command.env("LBSTEWARD_DRIFT_INTERVAL", "1h"));
}

/// Returns whether the IngressController is Ready with exactly one Service. Also returns its
/// status, for the message of a timeout.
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

/// Adds [`foreign_tags`] to each load balancer only once, so that the test notices a lost tag.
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
