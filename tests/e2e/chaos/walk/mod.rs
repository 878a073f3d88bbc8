//! A seeded random sequence of edits, tampering and faults. The README's first six promises are
//! checked after every step.
//!
//! `WALK_SEED` chooses the steps, and `WALK_STEPS` sets their number. Without `WALK_STEPS`, the
//! walk ends once every kind of step has occurred. The same seed gives the same steps, but the
//! timing of the servers still varies.

mod model;
mod promises;
mod regressions;
mod stage;
mod steps;

use self::model::Model;
use self::promises::Promises;
use self::stage::Stage;
use self::steps::{Dealer, Trouble};
use crate::harness::World;

const DEFAULT_SEED: u64 = 1;

#[test]
fn the_promises_hold_after_every_step_of_a_random_walk() {
    let (seed, length) = (setting("WALK_SEED"), setting("WALK_STEPS"));
    let seed = seed.unwrap_or(DEFAULT_SEED);
    // The test runner shows this output if the test fails.
    println!("seed {seed}");
    World::alone(|world| {
        let (mut dealer, mut model) = (Dealer::new(seed), Model::new());
        let mut stage = Stage::set(world, &model);
        let bystander_resources = &stage.bystander_resources();
        stage.services = Promises {
            stage: &stage,
            step: None,
            models: std::slice::from_ref(&model),
            bystander_resources,
        }
        .settle();

        for number in 1..=length.unwrap_or(u64::MAX) {
            let step = dealer.deal(&model);
            let name = model.routers[step.router].name;
            let trouble = step.trouble.map(|it| format!(" under {it:?}"));
            println!(
                "{number:4}. {name}: {:?}{}",
                step.edits,
                trouble.unwrap_or_default()
            );
            let mut models = vec![model.clone()];
            for edit in &step.edits {
                model.apply(step.router, edit);
                models.push(model.clone());
            }

            stage.play(&step, &models[0]);
            let promises = Promises {
                stage: &stage,
                step: Some(&step),
                models: &models,
                bystander_resources,
            };
            promises.assert_safe();
            if step.trouble == Some(Trouble::Throttling) {
                promises.wait_until_no_success_is_reported();
            }
            world.traffic.heal();
            stage.services = promises.settle();

            if length.is_none() && dealer.has_dealt_every_kind() {
                break;
            }
        }
    });
}

fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(
        text.parse()
            .unwrap_or_else(|_| panic!("{name} must be a number, not {text:?}")),
    )
}
