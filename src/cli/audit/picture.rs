//! Builds the data for the diagram of public listeners in the HTML audit report. Listeners are
//! grouped into bands by who can connect, then into lines by port, then into chips (small labels)
//! by namespace.
//!
//! To keep the diagram of a large cluster short, some listeners without a finding are counted but
//! not drawn. Every violation, unknown result and exception appears with its port and namespace.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use lbsteward_core::{
    access::abbreviated_list,
    api::ListenerBasis,
    audit::{ComplianceResult, OpenPort, PublicClients},
};
use serde::Serialize;

/// How many distinct lists of source ranges get their own band. The lists with the most listeners
/// are chosen, and the remaining lists share one band.
const RANGE_LISTS: usize = 3;
/// How many of a band's ports get their own line because they have the most listeners.
const BUSIEST_PORTS: usize = 2;
/// How many ports of a band get their own line in total. After the busiest ports, those with the
/// worst findings are chosen.
const PORT_LINES: usize = 5;
/// How many namespaces without a finding are shown on one line. The others are only counted.
const CLEAR_NAMESPACES: usize = 4;

/// How the diagram classifies a listener. The variants are ordered from worst to best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ListenerResult {
    Violation,
    Unknown,
    Exception,
    Clear,
}

impl ListenerResult {
    pub fn of(open_port: &OpenPort) -> Self {
        match open_port.result {
            ComplianceResult::Violation => Self::Violation,
            ComplianceResult::Unknown => Self::Unknown,
            ComplianceResult::Compliant if open_port.exception.is_some() => Self::Exception,
            ComplianceResult::Compliant => Self::Clear,
        }
    }
}

/// Who can connect to the listeners of a band.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum BandKind {
    Anyone,
    Unknown,
    Ranges,
    /// Several different lists of source ranges share this band.
    Various,
    Nobody,
}

/// A horizontal section of the diagram, with the listeners that the same clients can reach.
#[derive(Serialize)]
pub struct Band {
    kind: BandKind,
    /// The text that describes the band's source ranges. Empty unless `kind` is `Ranges` or
    /// `Various`.
    ranges: String,
    listeners: usize,
    /// The ports that have a line of their own.
    lines: Vec<Port>,
    /// The ports that have a finding but no line of their own. They share the band's last line.
    minor: Vec<Port>,
    /// The ports that have no finding and no line of their own.
    clear: Vec<Option<i32>>,
}

/// The listeners of one band on one port.
#[derive(Serialize)]
struct Port {
    /// The port number, or `None` for listeners whose port is unknown.
    number: Option<i32>,
    usual_use: Option<&'static str>,
    protocols: BTreeSet<String>,
    listeners: usize,
    /// The thickness of the arrow that leads to this port, in pixels.
    weight: u32,
    worst: ListenerResult,
    chips: Vec<Chip>,
    /// How many namespaces without a finding are counted but not shown.
    unnamed: usize,
}

/// A label for the listeners of one namespace on one port. Listeners share a chip only if they have
/// the same cluster and result, and the same value of `is_declared`.
#[derive(Serialize)]
struct Chip {
    cluster: Option<String>,
    namespace: String,
    /// The result of these listeners, which decides the chip's style.
    mark: ListenerResult,
    /// True if the listeners are known from the object's declaration, and not from the cloud.
    is_declared: bool,
    listeners: usize,
    /// The names of the objects that have these listeners, as an abbreviated list.
    names: String,
}

/// Groups the public listeners into the bands of the diagram, from top to bottom.
pub fn bands(public: &[(PublicClients, &OpenPort)]) -> Vec<Band> {
    let mut groups = BTreeMap::<_, Vec<&OpenPort>>::new();
    for (clients, open_port) in public {
        groups.entry(clients).or_default().push(open_port);
    }
    let is_list = |it: &PublicClients| matches!(it, PublicClients::Ranges(_));
    let mut lists = Vec::from_iter(groups.extract_if(.., |it, _| is_list(it)));
    lists.sort_by_key(|it| Reverse(it.1.len()));
    // If only one list would be left over, it gets its own band, which takes no more room than a
    // shared band.
    let rest = match lists.len() > RANGE_LISTS + 1 {
        true => lists.split_off(RANGE_LISTS),
        false => Vec::new(),
    };
    let nobody = groups.remove_entry(&PublicClients::Nobody);
    let own_band = |(clients, open_ports): (&PublicClients, Vec<&OpenPort>)| match clients {
        PublicClients::Anyone => band(BandKind::Anyone, String::new(), &open_ports),
        PublicClients::Unknown => band(BandKind::Unknown, String::new(), &open_ports),
        PublicClients::Ranges(ranges) => {
            band(BandKind::Ranges, abbreviated_list(ranges), &open_ports)
        }
        PublicClients::Nobody => band(BandKind::Nobody, String::new(), &open_ports),
    };
    let various = (!rest.is_empty()).then(|| {
        let open_ports = Vec::from_iter(rest.iter().flat_map(|it| it.1.clone()));
        let label = format!("{} other lists of ranges", rest.len());
        band(BandKind::Various, label, &open_ports)
    });
    let first = groups.into_iter().chain(lists).map(own_band);
    first.chain(various).chain(nobody.map(own_band)).collect()
}

/// Builds one band, and chooses which of its ports get their own line.
fn band(kind: BandKind, ranges: String, open_ports: &[&OpenPort]) -> Band {
    let mut by_port = BTreeMap::<_, Vec<&OpenPort>>::new();
    for open_port in open_ports {
        by_port.entry(open_port.port).or_default().push(open_port);
    }
    let mut lines = Vec::from_iter(by_port.iter().map(|(number, it)| port(*number, it)));
    lines.sort_by_key(|it| Reverse(it.listeners));
    let mut rest = Vec::new();
    // If only one port would be left over, it also gets its own line.
    if lines.len() > PORT_LINES + 1 {
        lines[BUSIEST_PORTS..].sort_by_key(|it| (it.worst, it.usual_use.is_none()));
        rest = lines.split_off(PORT_LINES);
    }
    lines.sort_by_key(|it| (it.worst, it.number));
    rest.sort_by_key(|it| (it.worst, it.number));
    let (clear, minor): (Vec<_>, Vec<_>) = rest
        .into_iter()
        .partition(|it| it.worst == ListenerResult::Clear);
    Band {
        kind,
        ranges,
        listeners: open_ports.len(),
        lines,
        minor,
        clear: clear.iter().map(|it| it.number).collect(),
    }
}

/// Groups the listeners of one band on one port into chips, with the worst result first.
fn port(number: Option<i32>, open_ports: &[&OpenPort]) -> Port {
    let mut groups = BTreeMap::<_, Vec<&str>>::new();
    for it in open_ports {
        let is_declared = it.basis == Some(ListenerBasis::Declared);
        let key = (
            ListenerResult::of(it),
            &it.cluster,
            &it.namespace,
            is_declared,
        );
        groups.entry(key).or_default().push(&it.name);
    }
    let chips = groups
        .into_iter()
        .map(|((mark, cluster, namespace, is_declared), names)| Chip {
            cluster: cluster.clone(),
            namespace: namespace.clone(),
            mark,
            is_declared,
            listeners: names.len(),
            names: abbreviated_list(BTreeSet::from_iter(names)),
        });
    let mut chips = Vec::from_iter(chips);
    chips.sort_by_key(|it| (it.mark, Reverse(it.listeners)));
    let with_finding = chips
        .iter()
        .filter(|it| it.mark != ListenerResult::Clear)
        .count();
    let unnamed = chips.split_off(chips.len().min(with_finding + CLEAR_NAMESPACES));
    Port {
        number,
        usual_use: number.and_then(usual_use),
        protocols: open_ports
            .iter()
            .flat_map(|it| it.protocol.clone())
            .collect(),
        listeners: open_ports.len(),
        weight: (2 + open_ports.len().ilog2()).min(10),
        worst: chips.first().map_or(ListenerResult::Clear, |it| it.mark),
        chips,
        unnamed: BTreeSet::from_iter(unnamed.iter().map(|it| (&it.cluster, &it.namespace))).len(),
    }
}

/// Returns the usual use of a well-known port that an auditor would look for.
fn usual_use(port: i32) -> Option<&'static str> {
    Some(match port {
        21 => "FTP",
        22 => "SSH",
        23 => "Telnet",
        25 | 465 | 587 => "mail",
        53 => "DNS",
        80 | 443 => "web",
        1433 => "SQL Server",
        3306 => "MySQL",
        3389 => "RDP",
        5432 => "PostgreSQL",
        6379 => "Redis",
        9092 => "Kafka",
        9200 => "Elasticsearch",
        27017 => "MongoDB",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_cluster_gets_few_lines_and_keeps_every_violation_and_unknown() {
        let open_ports = Vec::from_iter((0..900).map(|index| OpenPort {
            namespace: format!("team-{}", index % 60),
            port: Some(if index % 2 == 0 { 443 } else { index % 83 }),
            result: match index % 13 {
                0 => ComplianceResult::Violation,
                1 => ComplianceResult::Unknown,
                _ => ComplianceResult::Compliant,
            },
            ..OpenPort::default()
        }));
        let clients = |index: usize| match index % 29 {
            0..15 => PublicClients::Anyone,
            list => PublicClients::Ranges(vec![format!("203.0.{list}.0/24").parse().unwrap()]),
        };
        let public =
            Vec::from_iter((open_ports.iter().enumerate()).map(|(i, it)| (clients(i), it)));
        let bands = bands(&public);

        assert_eq!(bands.len(), RANGE_LISTS + 2);
        assert_eq!(bands.iter().map(|it| it.listeners).sum::<usize>(), 900);
        assert!(
            bands.iter().all(|it| it.lines.len() <= PORT_LINES + 1),
            "a band has too many lines"
        );
        let mut drawn = Vec::new();
        for port in bands.iter().flat_map(|it| it.lines.iter().chain(&it.minor)) {
            for it in &port.chips {
                drawn.extend(vec![(it.mark, port.number, &it.namespace); it.listeners]);
            }
        }
        let mut all = Vec::from_iter(
            (open_ports.iter()).map(|it| (ListenerResult::of(it), it.port, &it.namespace)),
        );
        for list in [&mut drawn, &mut all] {
            list.retain(|it| it.0 != ListenerResult::Clear);
            list.sort();
        }
        assert_eq!(
            drawn, all,
            "the diagram must show every violation and unknown result"
        );
    }
}
