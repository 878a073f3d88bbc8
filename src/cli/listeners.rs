//! Formats a load balancer's listeners as text, so that `audit`, `exposure` and `explain` describe
//! them in the same words. An `OpenPort` is one listener, or a placeholder for listeners that could
//! not be determined.

use lbsteward_core::{
    access::abbreviated_list,
    api::{ListenerBasis, UNKNOWN},
    audit::{OpenPort, Row},
};

/// Whether a long list of sources is cut short.
#[derive(Clone, Copy)]
pub enum ListLength {
    Brief,
    Whole,
}

pub fn or_unknown(value: Option<impl ToString>) -> String {
    value.map_or(UNKNOWN.to_owned(), |it| it.to_string())
}

/// Formats the port and the protocol, such as `443/HTTPS`.
pub fn port(open_port: &OpenPort) -> String {
    match open_port.port.zip(open_port.protocol.as_ref()) {
        Some((port, protocol)) => format!("{port}/{protocol}"),
        None => UNKNOWN.to_owned(),
    }
}

/// Formats the sources that can connect to a listener. If some sources are unknown, the text ends
/// in `unknown`, even when the list is cut short.
pub fn sources(open_port: &OpenPort, length: ListLength) -> String {
    let (unknown, known): (Vec<&str>, Vec<&str>) =
        (open_port.sources.iter().map(String::as_str)).partition(|it| *it == UNKNOWN);
    let list = match length {
        ListLength::Brief => abbreviated_list(&known),
        ListLength::Whole => known.join(", "),
    };
    match (known.is_empty(), unknown.is_empty()) {
        (true, true) if open_port.cluster_sources.is_empty() => "nobody".to_owned(),
        (true, true) => "the cluster only".to_owned(),
        (true, false) => UNKNOWN.to_owned(),
        (false, true) => list,
        (false, false) => format!("{list}, {UNKNOWN}"),
    }
}

/// Formats the result with its reasons, such as `violation (PortNotAllowed)`.
pub fn result(open_port: &OpenPort) -> String {
    let reasons = Vec::from_iter(open_port.reasons.iter().map(ToString::to_string));
    match reasons.is_empty() {
        true => open_port.result.to_string(),
        false => format!("{} ({})", open_port.result, reasons.join(", ")),
    }
}

/// Returns an object's listeners in one line, such as
/// `80/TCP, 443/TLS from 203.0.113.0/24; 22/TCP from 0.0.0.0/0`. Consecutive listeners with the
/// same sources are grouped. A group that was not read from the cloud is marked `(declared)`.
pub fn summary(row: &Row, length: ListLength) -> String {
    let open_ports = row.open_ports();
    let group_key = |it: &OpenPort| (it.port.is_some(), it.sources.clone(), it.basis);
    let groups = open_ports.chunk_by(|a, b| group_key(a) == group_key(b));
    let texts = groups.map(|group| {
        let (first, ports) = (&group[0], Vec::from_iter(group.iter().map(port)));
        let known = format!("{} from {}", ports.join(", "), sources(first, length));
        match first.basis {
            Some(ListenerBasis::ReadBack) => known,
            Some(ListenerBasis::Declared) => format!("{known} (declared)"),
            None if open_ports.len() > 1 => "others unknown".to_owned(),
            None => UNKNOWN.to_owned(),
        }
    });
    Vec::from_iter(texts).join("; ")
}
