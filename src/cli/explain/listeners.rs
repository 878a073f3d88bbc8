//! Formats the "Listeners" section of `lbsteward explain`, which shows who can connect to the load
//! balancer. An `OpenPort` is one listener, or a placeholder for listeners that could not be
//! determined.

use lbsteward_core::{
    api::{ListenerBasis, UNKNOWN},
    audit::{ComplianceResult, OpenPort, Row},
};

use super::facts::without_arns;
use crate::cli::{
    listeners::{self, ListLength, or_unknown},
    output::wrapped,
};

pub fn section(row: &Row) -> String {
    let open_ports = row.open_ports();
    let mut text = "\nListeners\n".to_owned();
    if open_ports.is_empty() {
        text += "  There are none.\n";
    }
    for open_port in &open_ports {
        let port = listeners::port(open_port);
        let heading = match open_port.basis {
            Some(ListenerBasis::ReadBack) => format!("{port}, as read from the cloud"),
            Some(ListenerBasis::Declared) => format!("{port}, as declared"),
            // Only the placeholder for unknown listeners has no basis.
            None if open_ports.len() > 1 => "There may be others.".to_owned(),
            None => "They are not known.".to_owned(),
        };
        text += &wrapped("  ", &heading);
        for (label, value) in details(open_port, row) {
            let lead = format!("    {:11}", format!("{label}:"));
            text += &wrapped(&lead, &without_arns(&value));
        }
    }
    text
}

/// Returns the labelled lines to print under one listener.
fn details(open_port: &OpenPort, row: &Row) -> impl Iterator<Item = (&'static str, String)> {
    let is_known = open_port.port.is_some();
    // An object can have several load balancers. Name the listener's load balancer if it is not the
    // one in the summary.
    let other_balancer = (open_port.load_balancer.as_ref())
        .filter(|it| Some(*it) != row.load_balancer.as_ref())
        .map(|it| format!("{it}, whose scope is {}", or_unknown(open_port.scope)));
    let tls = match open_port.min_tls.as_deref() {
        Some(UNKNOWN) => UNKNOWN.to_owned(),
        Some(version) => format!("{version} or newer"),
        None if open_port.redirects => "none; it only redirects to HTTPS".to_owned(),
        None => "the load balancer does not terminate TLS".to_owned(),
    };
    let sources = listeners::sources(open_port, ListLength::Whole);
    let cluster_sources = Some(open_port.cluster_sources.join(", "))
        .filter(|it| !it.is_empty())
        .map(|it| format!("{it} (the cluster's own sources)"));
    // The label continues the `sources` line above it. That line reads "the cluster only" if there
    // are no other sources.
    let cluster_label = match open_port.sources.is_empty() {
        true => "namely",
        false => "also from",
    };
    let result =
        (open_port.result == ComplianceResult::Violation).then(|| listeners::result(open_port));
    // Omit a note that applies to all listeners. It is printed once, under the placeholder for the
    // unknown listeners, which comes last.
    let note = (open_port.note.clone())
        .filter(|it| !is_known || Some(it) != row.unknown_listeners.as_ref());
    let all = [
        ("load balancer", other_balancer),
        ("sources", is_known.then_some(sources)),
        (cluster_label, cluster_sources),
        ("TLS", is_known.then_some(tls)),
        ("result", result),
        (
            "exception",
            open_port.exception.as_ref().map(|it| it.evidence()),
        ),
        ("unknown", note),
    ];
    all.into_iter()
        .filter_map(|(label, value)| Some((label, value?)))
}
