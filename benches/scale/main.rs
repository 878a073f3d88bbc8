//! The benchmark that `make bench` runs. It measures the release binary against a real API server
//! and an in-memory stand-in for AWS, and prints each figure next to its target. The arguments
//! select the scenarios to run; without arguments, all of them run.

mod alb;
mod audit;
mod aws;
mod binary;
mod check;
mod cloud;
mod estate;
mod fleet;
mod ingress;
mod nlb;
mod observer;
mod operator;
#[path = "../../tests/e2e/harness/port.rs"]
mod port;
mod report;
mod sandbox;
mod sweep;
mod timing;
mod wait;

use std::num::NonZeroUsize;

use anyhow::{Context, Result};

const USAGE: &str = "a scenario is a number of IngressControllers, estate, nlb, sweep, alb, audit, check or check=OBJECTS";
const EVERYTHING: [Scenario; 8] = [
    Scenario::Fleet(1_000),
    Scenario::Fleet(10_000),
    Scenario::Estate,
    Scenario::Nlb,
    Scenario::Sweep,
    Scenario::Alb,
    Scenario::Audit,
    Scenario::Check(check::OBJECTS),
];

/// One group of measurements, with its own report.
#[derive(Clone, Copy)]
enum Scenario {
    /// Holds the number of IngressControllers.
    Fleet(usize),
    Estate,
    Nlb,
    Sweep,
    Alb,
    Audit,
    /// Holds the number of objects in the smaller input.
    Check(usize),
}

impl Scenario {
    fn parse(word: &str) -> Result<Self> {
        let count = |text: &str| {
            let count = text.parse().map(NonZeroUsize::get);
            count.with_context(|| format!("{word:?}: {USAGE}"))
        };
        Ok(match (word, word.strip_prefix("check=")) {
            ("estate", _) => Self::Estate,
            ("nlb", _) => Self::Nlb,
            ("sweep", _) => Self::Sweep,
            ("alb", _) => Self::Alb,
            ("audit", _) => Self::Audit,
            ("check", _) => Self::Check(check::OBJECTS),
            (_, Some(objects)) => Self::Check(count(objects)?),
            (_, None) => Self::Fleet(count(word)?),
        })
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    // `cargo bench` passes `--bench` in addition to the user's arguments.
    let words = std::env::args().skip(1).filter(|it| it != "--bench");
    let mut scenarios: Vec<Scenario> = words
        .map(|it| Scenario::parse(&it))
        .collect::<Result<_>>()?;
    if scenarios.is_empty() {
        scenarios = EVERYTHING.into();
    }
    // The benchmark's own HTTPS clients need a default crypto provider.
    #[expect(deprecated, reason = "loopback needs no post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    println!("Measuring {}", binary::path().display());
    let mut first_cost = None;
    for scenario in scenarios {
        let report = match scenario {
            Scenario::Fleet(size) => {
                let (report, cost) = fleet::measure(size, first_cost).await?;
                first_cost.get_or_insert(cost);
                report
            }
            Scenario::Estate => estate::measure().await?,
            Scenario::Nlb => nlb::measure().await?,
            Scenario::Sweep => sweep::measure().await?,
            Scenario::Alb => alb::measure().await?,
            Scenario::Audit => audit::measure().await?,
            Scenario::Check(objects) => check::measure(objects)?,
        };
        println!("\n{report}\n");
    }
    Ok(())
}
