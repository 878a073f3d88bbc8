//! Formats the progress lines that `approve --wait` and `abort --wait` print during a load balancer
//! replacement. The lines show each new phase, and which gates have passed or are still pending. A
//! gate is a check that a load balancer must pass before it gets the traffic.

use k8s_openapi::jiff::Timestamp;
use lbsteward_core::api::{Gate, ReplacementPhase, ReplacementStatus};

use crate::cli::output::wrapped;

/// Formats `text` with the current time in front.
pub fn timestamped(text: &str) -> String {
    wrapped(&format!("{}  ", Timestamp::now().strftime("%T")), text)
}

/// Returns the lines that describe what changed between `before` and `now`. `before` is `None` if
/// nothing has been printed yet.
pub fn progress(before: Option<&ReplacementStatus>, now: &ReplacementStatus) -> String {
    let list = |gates: Vec<&Gate>| {
        gates
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(", ")
    };
    // An abort reverses the direction of the replacement. The pending gates then disappear from the
    // status, but must not be reported as passed.
    let is_reversed = before.is_some_and(|it| it.from.service_name != now.from.service_name);
    let previously_waiting_for = before
        .filter(|_| !is_reversed)
        .map_or(&[][..], |it| &it.waiting_for);
    let passed = list(
        previously_waiting_for
            .iter()
            .filter(|it| !now.waiting_for.contains(it))
            .collect(),
    );
    let mut lines = Vec::from_iter((!passed.is_empty()).then(|| format!("  passed {passed}")));
    let (from, to) = (
        &now.from.service_name,
        now.to.as_ref().map(|it| &it.service_name),
    );
    let is_new_phase = |it: &ReplacementStatus| {
        (it.phase, &it.from.service_name, it.to.is_some()) != (now.phase, from, to.is_some())
    };
    if before.is_none_or(is_new_phase) {
        lines.extend(match (now.phase, to, &now.drain_until) {
            (ReplacementPhase::AwaitingApproval, ..) | (ReplacementPhase::Building, None, _) => {
                None
            }
            (ReplacementPhase::Building, Some(to), _) if is_reversed => {
                Some(format!("Returning: to Service {to}"))
            }
            (ReplacementPhase::Building, Some(to), _) => Some(format!("Building: Service {to}")),
            (ReplacementPhase::Switching, Some(to), _) => {
                Some(format!("Switching: from Service {from} to {to}"))
            }
            (ReplacementPhase::Draining, _, Some(until)) => Some(format!(
                "Draining: Service {from}, until {}",
                until.0.strftime("%T UTC")
            )),
            (phase, ..) => Some(format!("{phase}: Service {from}")),
        });
    }
    if now
        .waiting_for
        .iter()
        .any(|it| !previously_waiting_for.contains(it))
    {
        lines.push(format!(
            "  waiting for {}",
            list(now.waiting_for.iter().collect())
        ));
    }
    lines.iter().map(|it| timestamped(it)).collect()
}
