//! `make bench`: the release binary against a real apiserver and a stand-in for AWS, each figure
//! beside its target. Arguments choose the parts.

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

const USAGE: &str = "a part is a number of IngressControllers, estate, nlb, sweep, alb, audit, check or check=OBJECTS";
const EVERYTHING: [Part; 8] = [
    Part::Fleet(1_000),
    Part::Fleet(10_000),
    Part::Estate,
    Part::Nlb,
    Part::Sweep,
    Part::Alb,
    Part::Audit,
    Part::Check(check::OBJECTS),
];

#[derive(Clone, Copy)]
enum Part {
    Fleet(usize),
    Estate,
    Nlb,
    Sweep,
    Alb,
    Audit,
    Check(usize),
}

impl Part {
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
    // Cargo adds the flag.
    let words = std::env::args().skip(1).filter(|it| it != "--bench");
    let mut parts: Vec<Part> = words.map(|it| Part::parse(&it)).collect::<Result<_>>()?;
    if parts.is_empty() {
        parts = EVERYTHING.into();
    }
    // The benchmark's own HTTPS clients need it.
    #[expect(deprecated, reason = "loopback needs no post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    println!("Measuring {}", binary::path().display());
    let mut first_cost = None;
    for part in parts {
        let report = match part {
            Part::Fleet(size) => {
                let (report, cost) = fleet::measure(size, first_cost).await?;
                first_cost.get_or_insert(cost);
                report
            }
            Part::Estate => estate::measure().await?,
            Part::Nlb => nlb::measure().await?,
            Part::Sweep => sweep::measure().await?,
            Part::Alb => alb::measure().await?,
            Part::Audit => audit::measure().await?,
            Part::Check(objects) => check::measure(objects)?,
        };
        println!("\n{report}\n");
    }
    Ok(())
}
