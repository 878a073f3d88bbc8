//! Records the state of the cluster and the cloud before each of the operator's writes. The
//! operator can redirect traffic only by a write, so this captures every state that it causes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use serde_json::Value;

use super::cloud::provider_name;
use super::replacement::{is_in_dns, name_of};
use super::{Fault, Ingress, Request, World, eventually, items, text};

#[derive(Debug)]
struct Moment {
    /// `status.serviceName`.
    active: String,
    in_dns: Vec<String>,
    /// For each Service with an address and a live load balancer, the tags of every part.
    serving: BTreeMap<String, Vec<Value>>,
}

pub struct Timeline {
    moments: Arc<Mutex<Vec<Moment>>>,
    look: Arc<dyn Fn() + Send + Sync>,
}

impl Timeline {
    pub fn of(ingress: &Ingress) -> Self {
        let World { cluster, cloud, .. } = *ingress.world;
        let (path, services_path) = (ingress.path(), ingress.world.service_path(""));
        let tags_behind = move |service: &Value| {
            service["status"]["loadBalancer"]["ingress"][0].as_object()?;
            let name = provider_name(service);
            let found = cloud.classic(&name).or_else(|| cloud.nlb(&name))?;
            Some((
                name_of(service),
                found.tags_by_part().into_values().collect(),
            ))
        };
        let moments = Arc::<Mutex<Vec<Moment>>>::default();
        let record = moments.clone();
        let look = Arc::new(move || {
            // Hold the lock until the snapshot is complete, so that other writes wait.
            let mut record = record.lock();
            let active = text(&cluster.get(&path)["status"]["serviceName"]);
            let list = cluster.get(&services_path);
            let services = items(&list["items"]).iter();
            let staying = services.filter(|it| it["metadata"]["deletionTimestamp"].is_null());
            record.push(Moment {
                active,
                in_dns: staying
                    .clone()
                    .filter(|it| is_in_dns(it))
                    .map(name_of)
                    .collect(),
                serving: staying.filter_map(tags_behind).collect(),
            });
        });
        look();
        let observer = look.clone();
        ingress.world.traffic.before_each_write(move || observer());
        Self { moments, look }
    }

    /// Asserts that `status.serviceName` named these Services in this order, and that DNS always
    /// pointed at some Service. Also asserts that the status and DNS only ever pointed at an
    /// existing load balancer with exactly these tags.
    #[track_caller]
    pub fn assert_no_outage(&self, in_turn: &[&str], tags: &Value) {
        (self.look)();
        let moments = self.moments.lock();
        for moment in moments.iter() {
            assert!(!moment.in_dns.is_empty(), "nothing is in DNS: {moment:#?}");
            for name in moment.in_dns.iter().chain([&moment.active]) {
                let parts = moment.serving.get(name);
                let is_sound = parts.is_some_and(|parts| parts.iter().all(|it| it == tags));
                assert!(is_sound, "{name} is not live and tagged: {moment:#?}");
            }
        }
        let mut named: Vec<_> = moments.iter().map(|it| it.active.as_str()).collect();
        named.dedup();
        assert_eq!(named, in_turn);
    }
}

impl World {
    /// Starts the operator, and runs it until `is_done` returns true. Just before each write that
    /// the operator has not attempted before, it is killed and restarted. Returns those writes.
    pub fn run_with_a_kill_at_each_write(&self, is_done: impl Fn() -> bool) -> Vec<Request> {
        let tried = Arc::<Mutex<BTreeSet<String>>>::default();
        let fatal = Arc::<Mutex<Vec<Request>>>::default();
        let is_doomed = Arc::<AtomicBool>::default();
        let (writes, doomed) = (fatal.clone(), is_doomed.clone());
        let hangs = move |request: &Request| {
            if !request.is_write() || request.path_has("/events") {
                return false;
            }
            // Ignore digits, because timestamps and resource versions differ between attempts.
            let gist = format!("{request:?}").replace(char::is_numeric, "");
            if !doomed.load(Ordering::SeqCst) && tried.lock().insert(gist) {
                writes.lock().push(request.clone());
                doomed.store(true, Ordering::SeqCst);
            }
            doomed.load(Ordering::SeqCst)
        };
        self.traffic.inject(hangs, Fault::Hang);
        self.operator.start();
        // Each run of the operator gets the full timeout, because there are many runs.
        let look = || (is_doomed.load(Ordering::SeqCst), is_done());
        while eventually("a new write, or the end", look, |it| it.0 || it.1).0 {
            assert!(fatal.lock().len() < 100, "the operator never stops writing");
            self.operator.kill();
            is_doomed.store(false, Ordering::SeqCst);
            self.operator.start();
        }
        fatal.lock().clone()
    }
}
