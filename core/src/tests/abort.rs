//! Tests aborting a replacement, and what it takes to start it again.

use kube::ResourceExt;
use serde_json::{Value, json};

use super::simulation::{Simulation, all, automatic, scoped};
use crate::{
    api::{
        ABORT, Gate, ReplacementMethod,
        ReplacementPhase::{AwaitingApproval, Building, Draining, Switching},
    },
    platform::Platform,
    sync::Health,
};

const OLD: &str = "public-lb";
const NEW: &str = "public-lb-2";

impl Simulation {
    /// Requests an abort back to the Service `back_to`, as `lbsteward abort` does.
    pub fn ask_for_abort(&mut self, back_to: &str) {
        let (uid, now) = (
            self.service(back_to).uid().unwrap(),
            self.scene.observed.now,
        );
        (self.scene.controller.annotations_mut()).insert(ABORT.into(), format!("{uid} {now}"));
    }

    fn abort(&mut self) {
        self.ask_for_abort(OLD);
        self.settle();
    }

    fn sicken(&mut self, name: &str) {
        self.health.insert(name.into(), Health::Healthy([].into()));
    }

    #[track_caller]
    fn assert_halted(&mut self) {
        self.restart();
        self.drain();
        self.drain();
        assert_eq!(self.names(), "public-lb*");
        assert_eq!(self.phase(), Some((AwaitingApproval, Vec::new())));
    }
}

fn public(spec: Value) -> Simulation {
    Simulation::serving(Platform::Aws, all([scoped("External"), spec]))
}

fn draining() -> Simulation {
    let mut simulation = public(automatic());
    simulation.edit(scoped("Internal"));
    assert_eq!(simulation.phase().unwrap().0, Draining);
    simulation
}

#[test]
fn after_any_step_an_abort_leaves_the_old_service_and_voids_the_approval() {
    let mut phases = Vec::new();
    for (steps, writes) in (0..6).flat_map(|steps| [(steps, 0), (steps, 1)]) {
        let spec = if writes == 0 { json!({}) } else { automatic() };
        let mut simulation = public(spec);
        let uid = simulation.service(OLD).uid();
        simulation.scene.patch_spec(&scoped("Internal"));
        for _ in 0..=steps {
            simulation.reconcile();
            simulation.give_approval();
            simulation.run_cloud();
        }
        phases.push(simulation.phase().unwrap().0);

        simulation.ask_for_abort(OLD);
        let plan = simulation.plan();
        (plan.writes.iter().take(writes)).for_each(|it| simulation.store(it));

        simulation.assert_halted();
        assert_eq!(simulation.service(OLD).uid(), uid);
        simulation.approve();
        simulation.drain();
        assert_eq!(simulation.names(), "public-lb-2*");
    }
    for phase in [AwaitingApproval, Building, Switching, Draining] {
        assert!(phases.contains(&phase), "no abort in {phase}");
    }
}

#[test]
fn an_abort_returns_the_traffic_only_once_the_old_service_passes_the_gates() {
    let mut simulation = draining();
    simulation.sicken(OLD);
    simulation.abort();
    simulation.drain();
    assert_eq!(simulation.names(), "public-lb public-lb-2*");
    assert_eq!(
        simulation.phase(),
        Some((Building, vec![Gate::HealthyTargets]))
    );

    simulation.health.clear();
    simulation.settle();
    assert_eq!(simulation.names(), "public-lb* public-lb-2");
    assert!(simulation.is_public(OLD));
    simulation.assert_halted();
}

#[test]
fn withdrawing_an_unfinished_abort_lets_the_replacement_finish() {
    let mut simulation = draining();
    simulation.sicken(OLD);
    simulation.abort();
    simulation.scene.controller.annotations_mut().remove(ABORT);
    simulation.settle();
    simulation.drain();
    assert_eq!(simulation.names(), "public-lb-2*");
}

#[test]
fn a_finished_abort_stays_in_effect_after_its_annotation_is_removed() {
    let mut simulation = draining();
    simulation.abort();
    simulation.scene.controller.annotations_mut().remove(ABORT);
    simulation.assert_halted();
}

#[test]
fn an_approval_while_the_aborted_service_drains_reuses_that_service() {
    let mut simulation = draining();
    let uid = simulation.service(NEW).uid();
    simulation.abort();
    simulation.approve();
    simulation.drain();
    assert_eq!(simulation.names(), "public-lb-2*");
    assert_eq!(simulation.service(NEW).uid(), uid);
}

#[test]
fn a_change_that_is_dropped_and_made_again_is_automatic_again() {
    let mut simulation = draining();
    simulation.abort();
    simulation.assert_halted();
    simulation.edit(scoped("External"));
    simulation.edit(scoped("Internal"));
    assert_eq!(simulation.names(), "public-lb public-lb-2*");
}

#[test]
fn an_abort_works_while_the_spec_is_refused() {
    for is_building in [true, false] {
        let mut simulation = public(automatic());
        if is_building {
            simulation.sicken(NEW);
        }
        simulation.edit(scoped("Internal"));
        simulation.edit(json!({"tags": {"broken": "R&D"}}));
        simulation.abort();
        simulation.drain();
        assert_eq!(simulation.names(), "public-lb*");
        simulation.edit(json!({"tags": null}));
        simulation.assert_halted();
    }
}

#[test]
fn status_describes_the_pending_replacement_in_separate_fields() {
    for (platform, edit, remark, is_in_place) in [
        (Platform::Aws, scoped("External"), None, false),
        (
            Platform::Aws,
            scoped(Value::Null),
            Some("or approve."),
            false,
        ),
        (
            Platform::Gcp,
            scoped(Value::Null),
            Some("or approve."),
            true,
        ),
    ] {
        let mut simulation = Simulation::serving(platform, scoped("Internal"));
        simulation.edit(edit);
        let status = simulation.status();
        let up_to_date = status.conditions.iter().find(|it| it.type_ == "UpToDate");
        let message = &up_to_date.unwrap().message;
        let pending = status.pending_replacement.unwrap();
        let request = pending.request.unwrap();
        assert!(message.starts_with(&request) && message.contains("kubectl"));
        assert!(!request.contains("kubectl"), "{request}");
        assert_eq!(pending.note.is_some(), remark.is_some());
        assert!(
            pending
                .note
                .zip(remark)
                .is_none_or(|(note, end)| note.ends_with(end))
        );
        assert!(pending.becomes_public);
        let method = match is_in_place {
            true => ReplacementMethod::InPlace,
            false => ReplacementMethod::BlueGreen,
        };
        assert_eq!(pending.method, Some(method));
    }
}
