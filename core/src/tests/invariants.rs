//! Runs seeded random walks on every platform. A walk mixes edits, tampering, restores from a
//! backup, and crashes of the operator after any write.
//!
//! A model that knows only what a user can see checks each write against four invariants:
//!
//! - A load balancer never admits more clients unless the user asked for that.
//! - A Service that has served traffic is drained before it is deleted, except under `Recreate`.
//! - The operator removes only the keys that its ledger lists.
//! - A tag is removed only after an edit that asked for that. `removals.rs` checks this one.
//!
//! `LBSTEWARD_TEST_STEPS` sets the number of steps.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use k8s_openapi::{
    api::core::v1::Service,
    jiff::{SignedDuration, Timestamp},
};
use kube::ResourceExt;
use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    test_runner::{RngSeed, TestRunner},
};
use serde_json::{Value, json};

use super::{
    removals::{Declared, Removals},
    scene::{TAGS, load_balancer},
    simulation::{
        AWS, HOSTNAME, LBC, POOL, Simulation, all, annotated, asks_for_public, is_leaving, on_aws,
        scoped,
    },
};
use crate::{
    api::{APPROVAL, DROP_RETAINED, IngressControllerSpec, Scope, Strategy as How},
    ledger::Ledger,
    plan::{Plan, Step, Write},
    platform::Platform,
    sync::Health,
    tags::annotation,
};

const STEPS_IN_A_WALK: usize = 100;
const SITUATIONS: usize = 11;
const DRAIN: SignedDuration = SignedDuration::from_mins(5);

/// The key of each annotation, label and tag that someone else writes.
const THEIRS: &str = "theirs";

#[derive(Debug, Clone)]
enum Action {
    Edit(Value),
    Policies(Value),
    /// Deletes the TagPolicy CRD with its policies, and installs it again.
    Reinstall,
    /// Gives the namespace and the IngressController the label that policies read, or drops it.
    Label(bool),
    DropRetained(&'static str),
    Approve,
    Abort,
    /// Patches the Service at this index.
    Tamper(usize, Value),
    Delete(usize),
    Backup,
    /// Restores the missing Services from the backup, and also the spec if `spec` is true.
    Restore {
        spec: bool,
    },
    Sicken(usize),
    Heal,
    Wait(i64),
    Cloud,
    Reconcile,
    /// The operator is killed after this many writes.
    Cut(usize),
}

fn edits(platform: Platform) -> Vec<Value> {
    let ranges = |list: Value| load_balancer(json!({"allowedSourceRanges": list}));
    let class = |name: Value| json!({"service": {"loadBalancerClass": name}});
    let scope = |scope: Value| {
        let pool = (scope == "Internal").then_some("private");
        all([scoped(scope), annotated(POOL, pool)])
    };
    let scopes = [json!("Internal"), json!("External"), Value::Null].map(scope);
    let mut edits = vec![
        ranges(json!(["10.0.0.0/8"])),
        ranges(json!(["10.0.0.0/8", "192.0.2.0/24"])),
        ranges(Value::Null),
        class(json!("example.com/other")),
        class(Value::Null),
        json!({"tags": {"a": "1", "b": "2"}}),
        json!({"tags": {"a": null}}),
        json!({"tags": {"broken": "R&D"}}),
        json!({"tags": {"broken": null}}),
        json!({"tags": {"broken": null, "b": null}}),
        annotated("example.com/ours", "1"),
        annotated("example.com/ours", Value::Null),
        json!({"replacement": {"approval": "Automatic"}}),
        json!({"replacement": {"approval": "Manual"}}),
        json!({"replacement": {"strategy": "Recreate"}}),
        json!({"replacement": {"strategy": "BlueGreen"}}),
        json!({"replacement": null}),
    ];
    edits.extend(scopes.iter().chain(&scopes).cloned());
    if platform == Platform::Aws {
        edits.extend([
            on_aws(json!({"type": "NLB"})),
            on_aws(Value::Null),
            class(json!(LBC)),
            annotated(&format!("{AWS}security-groups"), "sg-1"),
            annotated(&format!("{AWS}security-groups"), Value::Null),
        ]);
    }
    edits
}

fn actions(platform: Platform) -> impl Strategy<Value = Action> {
    let markers = platform.profile().scope_annotations.iter().map(|it| it.key);
    let mut tamperings = vec![
        json!({"spec": {"loadBalancerSourceRanges": null}}),
        json!({"metadata": {"annotations": {THEIRS: "1"}, "labels": {THEIRS: "1"}}}),
        json!({"metadata": {"annotations": {TAGS: "theirs=1"}}}),
    ];
    tamperings.extend(
        markers
            .chain([POOL])
            .map(|key| json!({"metadata": {"annotations": {key: null}}})),
    );
    let mut policies = vec![
        json!({}),
        json!({}),
        json!({"p": {"deniedAnnotations": ["*security-groups", "metallb.io/*"]}}),
    ];
    let selectors = [
        json!({}),
        json!({"selector": {"matchLabels": {"team": "edge"}}}),
        json!({"namespaceSelector": {"matchLabels": {"taem": "edge"}}}),
        json!({"selector": {"matchExpressions": [{"key": "team", "operator": "Is"}]}}),
    ];
    for selector in selectors {
        for rest in [
            json!({"defaults": {"a": "p", "c": "p"}}),
            json!({"enforced": {"c": "q"}, "fromNamespaceLabels": {"d": "team"}}),
            json!({"defaults": {"c": "p"}, "fromNamespaceLabels": {"d": "team"}, "deletionPolicy": "Delete"}),
        ] {
            policies.push(json!({"p": all([selector.clone(), rest])}));
        }
    }
    let edit = || select(edits(platform));
    prop_oneof![
        8 => edit().prop_map(Action::Edit),
        4 => (edit(), edit()).prop_map(|(a, b)| Action::Edit(all([a, b]))),
        5 => select(policies).prop_map(Action::Policies),
        2 => Just(Action::Policies(json!({}))),
        1 => Just(Action::Reinstall),
        3 => any::<bool>().prop_map(Action::Label),
        1 => select(vec!["c", "a,d", "", ""]).prop_map(Action::DropRetained),
        5 => Just(Action::Approve),
        3 => Just(Action::Abort),
        4 => (0..3usize, select(tamperings)).prop_map(|(index, patch)| Action::Tamper(index, patch)),
        1 => (0..3usize).prop_map(Action::Delete),
        2 => Just(Action::Backup),
        3 => any::<bool>().prop_map(|spec| Action::Restore { spec }),
        1 => (0..3usize).prop_map(Action::Sicken),
        1 => Just(Action::Heal),
        6 => select(vec![1, 200, 300]).prop_map(Action::Wait),
        20 => Just(Action::Cloud),
        36 => Just(Action::Reconcile),
        6 => (0..3usize).prop_map(Action::Cut),
    ]
}

/// Who could connect to a Service as the operator wrote it.
#[derive(Debug, Clone, PartialEq)]
struct Reach {
    is_public: bool,
    ranges: Option<Vec<String>>,
    groups: Option<String>,
}

/// What the model knows of one Service. A restored copy inherits it.
#[derive(Debug, Clone)]
struct Record {
    reach: Reach,
    /// The settings that need a new load balancer to change, as they were at creation: the
    /// `loadBalancerClass`, and whether the type was NLB.
    made_from: (Option<String>, bool),
    last_served: Option<Timestamp>,
}

struct Walk {
    simulation: Simulation,
    /// The record of each Service, by UID.
    records: BTreeMap<String, Record>,
    backup: Option<(IngressControllerSpec, Vec<(Service, Record)>)>,
    /// The UID of the Service that the last complete reconcile reported as serving.
    serving: Option<String>,
    /// The user has approved a change to External, and no internal Service has taken over since.
    approved_public: bool,
    /// The UID of the Service that the last abort returns to.
    aborted_to: Option<String>,
    removals: Removals,
    seen: BTreeSet<&'static str>,
}

impl Walk {
    fn spec(&self) -> &IngressControllerSpec {
        &self.simulation.scene.controller.spec
    }

    fn services(&self) -> Vec<Arc<Service>> {
        let all = self.simulation.scene.observed.services.iter();
        all.filter(|it| !is_leaving(it)).cloned().collect()
    }

    fn reach(&self, service: &Service) -> Reach {
        Reach {
            is_public: asks_for_public(self.simulation.scene.cluster.platform.kind, service),
            ranges: service
                .spec
                .as_ref()
                .and_then(|it| it.load_balancer_source_ranges.clone()),
            groups: service
                .annotations()
                .get(&format!("{AWS}security-groups"))
                .cloned(),
        }
    }

    fn made_from(&self) -> (Option<String>, bool) {
        let class = self
            .spec()
            .service
            .as_ref()
            .and_then(|it| it.load_balancer_class.clone());
        (class, json!(self.spec()).to_string().contains("NLB"))
    }

    fn is_refused(&self) -> bool {
        self.spec().tags.contains_key("broken")
    }

    fn may_go_public(&self) -> bool {
        let declared = self.spec().load_balancer().and_then(|it| it.scope);
        !self.is_refused()
            && (declared == Some(Scope::External) || (declared.is_none() && self.approved_public))
    }

    fn take(&mut self, action: &Action) {
        let name = |index: &usize| {
            let services = self.services();
            services
                .get(index % services.len().max(1))
                .map(|it| it.name_any())
        };
        let before = Declared::of(&self.simulation.scene);
        match action {
            Action::Edit(patch) => self.simulation.scene.patch_spec(patch),
            Action::Policies(policies) => self.simulation.scene.replace_policies(policies.clone()),
            Action::Reinstall => self.simulation.scene.reinstall_policy_crd(),
            Action::Label(is_set) => {
                let labels = annotation::parse(if *is_set { "team=edge" } else { "" });
                self.simulation.scene.observed.namespace.labels = labels.clone();
                *self.simulation.scene.controller.labels_mut() = labels;
            }
            Action::DropRetained(keys) => {
                let annotations = self.simulation.scene.controller.annotations_mut();
                annotations.insert(DROP_RETAINED.into(), (*keys).into());
            }
            Action::Approve => {
                let pending = self.simulation.status().pending_replacement;
                self.approved_public |= pending
                    .is_some_and(|it| it.changes.iter().any(|it| it.ends_with("to External")));
                self.simulation.give_approval();
            }
            Action::Abort => self.abort(),
            Action::Tamper(index, patch) => name(index)
                .into_iter()
                .for_each(|it| self.simulation.tamper(&it, patch.clone())),
            Action::Delete(index) => name(index)
                .into_iter()
                .for_each(|it| self.simulation.delete(&it)),
            Action::Backup => {
                let services = self.services().into_iter();
                let services = services.map(|it| {
                    (
                        Service::clone(&it),
                        self.records[&it.uid().unwrap()].clone(),
                    )
                });
                self.backup = Some((self.spec().clone(), services.collect()));
            }
            Action::Restore { spec } => self.restore(*spec),
            Action::Sicken(index) => {
                let sick = name(index).map(|it| (it, Health::Healthy(BTreeSet::new())));
                self.simulation.health.extend(sick);
            }
            Action::Heal => self.simulation.health.clear(),
            Action::Wait(seconds) => {
                self.simulation.scene.observed.now += SignedDuration::from_secs(*seconds)
            }
            Action::Cloud => self.simulation.run_cloud(),
            Action::Reconcile => drop(self.reconcile(None)),
            Action::Cut(after) => drop(self.reconcile(Some(*after))),
        }
        if !matches!(action, Action::Reinstall) {
            self.removals
                .note(&before, &Declared::of(&self.simulation.scene));
        }
        if matches!(action, Action::Restore { .. }) {
            self.removals.note_restore();
        }
        self.seen.extend(self.removals.check(&self.simulation));
        // No two steps fall on the same instant.
        self.simulation.scene.observed.now += SignedDuration::from_secs(2);
        for built in self.simulation.balancers.values() {
            assert!(
                built.parts[0].contains_key(THEIRS),
                "someone else's tag was removed from the cloud"
            );
        }
    }

    fn abort(&mut self) {
        let running = self
            .simulation
            .status()
            .replacement
            .filter(|it| it.to.is_some());
        let old = running.and_then(|it| self.simulation.find(&it.from.service_name).cloned());
        if let Some(old) = old.filter(|it| !is_leaving(it)) {
            self.simulation.ask_for_abort(&old.name_any());
            self.aborted_to = old.uid();
        }
    }

    fn restore(&mut self, with_spec: bool) {
        let Some((spec, services)) = self.backup.clone() else {
            return;
        };
        if with_spec {
            self.simulation.scene.controller.spec = spec;
        }
        for (service, record) in services {
            let name = service.name_any();
            if self.simulation.find(&name).is_none() {
                self.simulation.create(service);
                self.records
                    .insert(self.simulation.service(&name).uid().unwrap(), record);
                self.seen.insert("a restore");
            }
        }
    }

    fn reconcile(&mut self, cut_after: Option<usize>) -> bool {
        let plan = self.simulation.plan();
        self.check_move(&plan);
        for write in plan.writes.iter().take(cut_after.unwrap_or(usize::MAX)) {
            let Write::Service(step) = write else {
                continue;
            };
            self.note_served();
            match step {
                Step::Update { live, next } => self.check_update(live, next),
                Step::Delete(live) => self.check_delete(live),
                Step::Create(_) | Step::DryRunCreate { .. } => {}
            }
            self.simulation.store(write);
            if let Step::Create(new) = step {
                self.check_create(&self.simulation.service(&new.name_any()));
            }
        }
        if cut_after.is_some() {
            self.simulation.restart();
            return true;
        }
        self.note_served();
        let is_news = self.simulation.report(&plan);
        if plan.writes.is_empty() && plan.admitted.is_true() {
            self.removals.note_rest(&self.simulation);
        }
        let serving = plan.active.and_then(|it| {
            self.simulation
                .find(it.name())
                .filter(|it| !is_leaving(it))?
                .uid()
        });
        if let Some(uid) = serving {
            let is_settled = plan.pending.is_none() && plan.admitted.is_true();
            let is_void = !self
                .simulation
                .scene
                .controller
                .annotations()
                .contains_key(APPROVAL);
            self.approved_public &=
                !(is_void || (is_settled && self.records[&uid].reach.is_public));
            self.serving = Some(uid);
        }
        is_news || !plan.writes.is_empty()
    }

    fn note_served(&mut self) {
        let (now, reported) = (
            self.simulation.scene.observed.now,
            self.simulation.status().service_name,
        );
        for service in self.services() {
            // Until status is written again, it may name a deleted Service whose name a new
            // successor has taken.
            let is_reported = service.metadata.name == reported && service.status.is_some();
            if service.annotations().contains_key(HOSTNAME) || is_reported {
                self.records
                    .get_mut(&service.uid().unwrap())
                    .unwrap()
                    .last_served = Some(now);
            }
        }
    }

    fn serves_internal(&self) -> bool {
        self.serving
            .as_ref()
            .is_some_and(|uid| !self.records[uid].reach.is_public)
    }

    /// Checks that the traffic leaves a Service that still exists only for a Service that a
    /// replacement has activated.
    fn check_move(&mut self, plan: &Plan) {
        let is_there = self.services().iter().any(|it| it.uid() == self.serving);
        let Some(next) = plan.service().filter(|it| it.uid() != self.serving) else {
            return;
        };
        if !is_there {
            return self.check_heir(next);
        }
        self.seen.insert("a switch of the traffic");
        let is_chosen = Ledger::of(next).unwrap().succession.activated_at.is_some();
        assert!(
            is_chosen,
            "the traffic moves to {}, which no replacement has activated",
            next.name_any()
        );
    }

    /// Checks that, when an internal Service is deleted, a remaining public one does not take over
    /// permanently unless the user asked for that.
    fn check_heir(&self, heir: &Service) {
        let Some(record) = heir
            .uid()
            .filter(|_| !is_leaving(heir))
            .map(|uid| &self.records[&uid])
        else {
            return;
        };
        let declared = self.spec().load_balancer().and_then(|it| it.scope);
        let is_asked_for = match declared {
            Some(Scope::External) => true,
            _ if self.approved_public => true,
            Some(Scope::Internal) => !Ledger::of(heir).unwrap().succession.successor,
            None => false,
        };
        let stored = Ledger::of(&self.simulation.service(&heir.name_any())).unwrap();
        let was_chosen =
            stored.succession.activated_at.is_some() && stored.succession.retired_at.is_none();
        assert!(
            is_asked_for || was_chosen || !(record.reach.is_public && self.serves_internal()),
            "the public Service {} takes over without a request",
            heir.name_any()
        );
    }

    fn check_create(&mut self, new: &Service) {
        let reach = self.reach(new);
        if reach.is_public && self.serves_internal() {
            self.seen.insert("a public successor");
            assert!(
                self.may_go_public(),
                "{} is created public without a request",
                new.name_any()
            );
        }
        if !self.is_refused()
            && self
                .spec()
                .service
                .iter()
                .any(|it| it.annotations.values().any(|it| it == "sg-1"))
        {
            let was_open = self
                .serving
                .as_ref()
                .is_some_and(|uid| self.records[uid].reach.groups.is_none());
            assert!(
                reach.groups.is_some() || was_open,
                "the Service is created without its security groups"
            );
        }
        let ledger = Ledger::of(new).unwrap();
        let class = ledger
            .created_with
            .get("loadBalancerClass")
            .filter(|it| *it != "none")
            .cloned();
        let record = Record {
            made_from: (class, new.annotations().contains_key(&format!("{AWS}type"))),
            reach,
            last_served: None,
        };
        self.records.insert(new.uid().unwrap(), record);
    }

    fn check_update(&mut self, live: &Service, next: &Service) {
        let (uid, after) = (live.uid().unwrap(), self.reach(next));
        let Record {
            reach: before,
            made_from,
            ..
        } = self.records[&uid].clone();
        let [was, is] = [live, next].map(|it| Ledger::of(it).unwrap());
        let takes_over = was.succession.activated_at != is.succession.activated_at
            && is.succession.predecessor.is_some();
        // An abort asks for that exact load balancer with its current scope, even if it is public.
        let is_return = takes_over && self.aborted_to.take_if(|it| *it == uid).is_some();
        if is_return {
            self.seen.insert("a return after an abort");
        }
        if after.is_public
            && (!before.is_public
                || (takes_over
                    && !is_return
                    && is.succession.predecessor == self.serving
                    && self.serves_internal()))
        {
            self.seen.insert("a widened scope");
            assert!(
                self.may_go_public(),
                "{} becomes public without a request",
                live.name_any()
            );
        }
        let lets_in = |old: &Vec<String>| {
            after
                .ranges
                .as_ref()
                .is_none_or(|new| new.iter().any(|it| !old.contains(it)))
        };
        let loses_groups = before.groups.is_some() && after.groups.is_none();
        let voids_ranges =
            before.ranges.is_some() && before.groups.is_none() && after.groups.is_some();
        if before.ranges.as_ref().is_some_and(lets_in) || loses_groups || voids_ranges {
            self.seen.insert("a lifted restriction");
            let declared = self.spec().load_balancer().cloned().unwrap_or_default();
            let is_lbcs = json!(next.spec).to_string().contains(LBC);
            let (class, is_nlb) = self.made_from();
            let is_only_edit = (declared.scope != Some(Scope::Internal)) == after.is_public
                && (class == made_from.0 || (is_lbcs && class.as_deref() == Some(LBC)))
                && (is_nlb == made_from.1 || is_lbcs);
            let says_so = declared.allowed_source_ranges
                == after.ranges.clone().unwrap_or_default()
                && !(voids_ranges && after.ranges.is_some());
            assert!(
                !self.is_refused() && is_only_edit && says_so,
                "{} admits more clients without a request: {before:?} became {after:?}",
                live.name_any()
            );
        }
        self.records.get_mut(&uid).unwrap().reach = after;

        let entries =
            |it: &Service| annotation::parse(it.annotations().get(TAGS).map_or("", String::as_str));
        let ours = |key: &String| {
            was.managed.annotations.contains(key)
                || was.managed.labels.contains(key)
                || was.tags.contains_key(key.as_str())
        };
        for (old, new) in [
            (live.annotations(), next.annotations()),
            (live.labels(), next.labels()),
            (&entries(live), &entries(next)),
        ] {
            // The tags annotation is removed together with its last entry.
            let is_carrier = |key: &String| key.ends_with("-tags");
            let lost = old.keys().find(|key| {
                !new.contains_key(*key) && !is_carrier(key) && (!ours(key) || *key == THEIRS)
            });
            assert_eq!(lost, None, "a key that lbsteward did not write was removed");
        }
    }

    fn check_delete(&mut self, live: &Service) {
        if self.spec().replacement().strategy == How::Recreate {
            self.seen.insert("a recreation");
            return;
        }
        let Some(last_served) = self.records[&live.uid().unwrap()].last_served else {
            self.seen.insert("an abandoned successor");
            return;
        };
        self.seen.insert("a drained Service");
        let heir = self
            .simulation
            .status()
            .service_name
            .and_then(|name| self.simulation.find(&name).cloned());
        let has_heir = heir.is_some_and(|it| {
            !is_leaving(&it) && it.status.is_some() && it.annotations().contains_key(HOSTNAME)
        });
        assert!(
            has_heir
                && self
                    .simulation
                    .scene
                    .observed
                    .now
                    .duration_since(last_served)
                    >= DRAIN,
            "{} has served traffic, but is deleted without being drained",
            live.name_any()
        );
    }

    /// Removes all faults and gives every approval. The operator must then reach the declared state
    /// and stop writing.
    fn finish(&mut self) {
        let mended = json!({
            "tags": {"broken": null},
            "service": {"annotations": {format!("{AWS}security-groups"): null}},
        });
        for action in [
            Action::Edit(mended),
            Action::Policies(json!({})),
            Action::Heal,
        ] {
            self.take(&action);
        }
        for _ in 0..30 {
            self.take(&Action::Cloud);
            if !self.reconcile(None) && self.simulation.phase().is_none() {
                self.simulation.expect("Ready=True", "");
                return assert_eq!(self.services().len(), 1);
            }
            self.take(&Action::Approve);
            self.take(&Action::Wait(300));
        }
        panic!(
            "the operator does not reach the declared state: {:#?}",
            self.simulation.status()
        );
    }
}

#[test]
fn random_walks_never_widen_exposure_skip_a_drain_or_remove_keys_without_a_request() {
    // Each seed runs on its own thread, because this is the longest test by far.
    const SEEDS: [u64; 2] = [1, 2];
    let seen = Mutex::new(BTreeSet::new());
    std::thread::scope(|scope| {
        for seed in SEEDS {
            let seen = &seen;
            scope.spawn(move || take_walks(seed, steps() / SEEDS.len(), seen));
        }
    });
    let seen = seen.into_inner().unwrap();
    assert_eq!(
        seen.len(),
        SITUATIONS,
        "the walks covered only these situations: {seen:?}"
    );
}

fn take_walks(seed: u64, steps: usize, seen: &Mutex<BTreeSet<&'static str>>) {
    let mut runner = TestRunner::new(ProptestConfig {
        cases: u32::try_from(usize::div_ceil(steps, STEPS_IN_A_WALK)).unwrap(),
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        ..ProptestConfig::default()
    });
    // AWS has the most to get wrong, so it comes up more often.
    let platforms = [Platform::NAMED, &[Platform::Aws; 4]].concat();
    let walks = select(platforms).prop_flat_map(|platform| {
        (
            Just(platform),
            any::<bool>(),
            vec(actions(platform), 0..=STEPS_IN_A_WALK * 2),
        )
    });
    let taken = std::cell::Cell::new(0);
    // A short run continues until every situation has occurred.
    while taken.get() < steps || (seen.lock().unwrap().len() < SITUATIONS && taken.get() < 50_000) {
        let result = runner.run(&walks, |(platform, has_webhook, actions)| {
            let mut walk = Walk {
                simulation: Simulation::new(platform, json!({"domain": "example.com"})),
                records: BTreeMap::new(),
                backup: None,
                serving: None,
                approved_public: false,
                aborted_to: None,
                removals: Removals::default(),
                seen: BTreeSet::new(),
            };
            walk.simulation.injects_class = has_webhook && platform == Platform::Aws;
            actions.iter().for_each(|action| walk.take(action));
            seen.lock().unwrap().extend(walk.seen.clone());
            walk.finish();
            taken.set(taken.get() + actions.len());
            Ok(())
        });
        result.unwrap_or_else(|failure| panic!("seed {seed}: {failure}"));
        runner = TestRunner::new_with_rng(
            ProptestConfig {
                cases: 10,
                ..runner.config().clone()
            },
            runner.new_rng(),
        );
    }
}

pub fn steps() -> usize {
    std::env::var("LBSTEWARD_TEST_STEPS").map_or(5_000, |it| it.parse().expect("a number"))
}
