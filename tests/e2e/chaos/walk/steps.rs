//! Generates the steps of a random walk. They are drawn like cards from a shuffled deck that holds
//! each kind of step once, so even a short walk covers every kind.

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::model::{Edit, KEYS, Layer, Model, Router};
use crate::harness::aws;

/// A fault that affects the operator while the edits of a step are made.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    Throttling,
    /// The operator gets SIGKILL once it has made this many requests after the first edit.
    Kill(usize),
    ApiserverRestart,
    /// Watch events are held back for every watch whose path contains this text.
    StaleCache(&'static str),
}

#[derive(Clone, Debug)]
pub struct Step {
    pub router: usize,
    /// The first edit is of any kind. A step with a fault then makes more edits, to the tags or to
    /// the policy.
    pub edits: Vec<Edit>,
    pub trouble: Option<Trouble>,
}

#[derive(Clone, Copy, PartialEq)]
enum Card {
    SetTag,
    DropTag,
    EditPolicy,
    FlipScope,
    Approve,
    ApproveWrongly,
    DeleteService,
    DeleteLoadBalancer,
    TamperWithCloud,
    TamperWithService,
    AddForeign,
    BreakSpec,
    Throttle,
    Kill,
    RestartApiserver,
    HoldWatches,
}

use Card::*;

const DECLARATIONS: [Card; 3] = [SetTag, DropTag, EditPolicy];
const INCIDENTS: [Card; 8] = [
    FlipScope,
    Approve,
    ApproveWrongly,
    DeleteService,
    DeleteLoadBalancer,
    TamperWithCloud,
    TamperWithService,
    AddForeign,
];
/// `BreakSpec` is never combined with a fault, because the last admitted tags would then depend on
/// timing.
const OTHERS: [Card; 5] = [BreakSpec, Throttle, Kill, RestartApiserver, HoldWatches];

pub struct Dealer {
    rng: TestRng,
    deck: Vec<Card>,
    /// A counter that makes each generated value unique.
    serial: usize,
}

impl Dealer {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)),
            deck: Vec::new(),
            serial: 0,
        }
    }

    pub fn has_dealt_every_kind(&self) -> bool {
        self.serial > 0 && self.deck.is_empty()
    }

    pub fn deal(&mut self, model: &Model) -> Step {
        if self.deck.is_empty() {
            self.deck = [&DECLARATIONS[..], &INCIDENTS, &OTHERS].concat();
        }
        let playable = (self.deck.iter().copied()).filter(|&card| !takers(card, model).is_empty());
        let playable: Vec<_> = playable.collect();
        // If no card in the deck can be played, play an extra card that makes one playable.
        let card = match self.deck[0] {
            _ if !playable.is_empty() => self.pick(&playable),
            Approve | ApproveWrongly => FlipScope,
            DeleteLoadBalancer => DeleteService,
            _ => SetTag,
        };
        self.deck.retain(|&other| other != card);
        let trouble = match card {
            Throttle => Some(Trouble::Throttling),
            Kill => Some(Trouble::Kill(self.rng.random_range(0..6))),
            RestartApiserver => Some(Trouble::ApiserverRestart),
            HoldWatches => {
                let watches = ["/services", "/ingresscontrollers", "/tagpolicies", "/"];
                Some(Trouble::StaleCache(self.pick(&watches)))
            }
            _ => None,
        };
        let mut cards = vec![card];
        if trouble.is_some() {
            let mut incidents = INCIDENTS.to_vec();
            incidents.retain(|&card| !takers(card, model).is_empty());
            cards = vec![self.pick(&incidents), SetTag, self.pick(&DECLARATIONS)];
        }
        let router = self.pick(&takers(cards[0], model));
        let mut model = model.clone();
        let edits = cards.into_iter().map(|card| {
            let edit = self.edit(card, &model, &model.routers[router]);
            model.apply(router, &edit);
            edit
        });
        Step {
            router,
            edits: edits.collect(),
            trouble,
        }
    }

    fn edit(&mut self, card: Card, model: &Model, router: &Router) -> Edit {
        self.serial += 1;
        let value = format!("v{}", self.serial);
        let value_or_none = self.pick(&[Some(value.clone()), None]);
        let key = self.pick(&KEYS);
        let mut declared = KEYS.to_vec();
        declared.retain(|&key| router.spec_tags.contains_key(key));
        match card {
            SetTag => Edit::Tag(key, Some(value)),
            DropTag => Edit::Tag(self.pick(&declared), None),
            EditPolicy => {
                let (layer, tags) = self.pick(&[
                    (Layer::Defaults, &model.policy.defaults),
                    (Layer::Enforced, &model.policy.enforced),
                ]);
                let is_dropped = tags.contains_key(key) && self.rng.random_ratio(3, 4);
                Edit::Policy(layer, key, (!is_dropped).then_some(value))
            }
            BreakSpec => {
                let too_many: Vec<_> = (0..49).map(|n| format!("k{n}=x")).collect();
                let raw = self
                    .pick(&["dept=R&D", "aws:name=x", &too_many.join(",")])
                    .into();
                Edit::BreakSpec(raw, key)
            }
            FlipScope => Edit::FlipScope,
            Approve => Edit::Approve,
            ApproveWrongly => Edit::ApproveWrongly,
            DeleteService => Edit::DeleteService,
            DeleteLoadBalancer => Edit::DeleteLoadBalancer,
            TamperWithCloud | TamperWithService => {
                let ours: Vec<_> = router.tags(&model.policy).into_keys().collect();
                let key = self.pick(&ours);
                if card == TamperWithCloud {
                    Edit::TamperWithCloud(key, value_or_none)
                } else if router.is_internal && self.rng.random_ratio(2, 3) {
                    Edit::TamperWithService(aws::INTERNAL, value_or_none.map(|_| "false".into()))
                } else {
                    Edit::TamperWithService(
                        aws::TAGS,
                        value_or_none.map(|it| format!("{key}={it}")),
                    )
                }
            }
            AddForeign => Edit::AddForeign(format!("foreign-{value}")),
            Throttle | Kill | RestartApiserver | HoldWatches => unreachable!("not an edit"),
        }
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.random_range(0..choices.len())].clone()
    }
}

/// Returns the routers on which the card can be played with a predictable outcome.
fn takers(card: Card, model: &Model) -> Vec<usize> {
    let takes = |router: &Router| {
        let has_tags = !router.tags(&model.policy).is_empty();
        match card {
            DropTag => !router.spec_tags.is_empty(),
            BreakSpec => model.routers.iter().all(Router::is_admitted),
            Approve | ApproveWrongly => router.awaits_approval(),
            FlipScope | DeleteService => router.is_admitted(),
            DeleteLoadBalancer => router.is_admitted() && !router.was_rebuilt,
            TamperWithService => router.is_admitted() && has_tags,
            TamperWithCloud => has_tags,
            _ => true,
        }
    };
    (0..model.routers.len())
        .filter(|&index| takes(&model.routers[index]))
        .collect()
}
