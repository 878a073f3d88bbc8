//! Formats the "Listeners" section of `lbsteward explain`, which shows who can connect to the load
//! balancer. An `Opening` is one listener, or a placeholder for listeners that could not be
//! determined.

use lbsteward_core::{
    api::{ListenerBasis, UNKNOWN},
    audit::{Judgement, Opening, Row},
};

use super::facts::without_arns;
use crate::cli::{
    listeners::{self, Length, or_unknown},
    output::wrapped,
};

pub fn section(row: &Row) -> String {
    let openings = row.openings();
    let mut text = "\nListeners\n".to_owned();
    if openings.is_empty() {
        text += "  There are none.\n";
    }
    for opening in &openings {
        let port = listeners::port(opening);
        let heading = match opening.basis {
            Some(ListenerBasis::ReadBack) => format!("{port}, as read back"),
            Some(ListenerBasis::Declared) => format!("{port}, as declared"),
            None if openings.len() > 1 => "There may be others.".to_owned(),
            None => "They are not known.".to_owned(),
        };
        text += &wrapped("  ", &heading);
        for (label, value) in details(opening, row) {
            let lead = format!("    {:11}", format!("{label}:"));
            text += &wrapped(&lead, &without_arns(&value));
        }
    }
    text
}

/// Returns the labelled lines to print under one listener.
fn details(opening: &Opening, row: &Row) -> impl Iterator<Item = (&'static str, String)> {
    let is_known = opening.port.is_some();
    let further = (opening.load_balancer.as_ref())
        .filter(|it| Some(*it) != row.load_balancer.as_ref())
        .map(|it| format!("{it}, whose scope is {}", or_unknown(opening.scope)));
    let tls = match opening.min_tls.as_deref() {
        Some(UNKNOWN) => UNKNOWN.to_owned(),
        Some(version) => format!("{version} or newer"),
        None if opening.redirects => "none; it only redirects to HTTPS".to_owned(),
        None => "the load balancer does not terminate TLS".to_owned(),
    };
    let sources = listeners::sources(opening, Length::Whole);
    let cluster = Some(opening.cluster_sources.join(", ")).filter(|it| !it.is_empty());
    let result = (opening.result == Judgement::Violation).then(|| listeners::result(opening));
    // Omit a note that applies to all listeners. It is printed once, under the placeholder for the
    // unknown listeners, which comes last.
    let note =
        (opening.note.clone()).filter(|it| !is_known || Some(it) != row.unknown_listeners.as_ref());
    let all = [
        ("on", further),
        ("sources", is_known.then_some(sources)),
        ("cluster", cluster),
        ("TLS", is_known.then_some(tls)),
        ("result", result),
        (
            "exception",
            opening.exception.as_ref().map(|it| it.evidence()),
        ),
        ("unknown", note),
    ];
    all.into_iter()
        .filter_map(|(label, value)| Some((label, value?)))
}
