//! Tests the evaluation of security groups: which `Origin` each allowed source gets, and when the
//! result is unknown. `properties.rs` tests which addresses can connect.

use std::collections::BTreeSet;

use super::{
    AllowedSources, Firewall, FirewallContext, Group, Network, Peer, Rule, Subnet, Target, Targets,
    Traffic,
};
use crate::access::Protocol;

const NODE_PORT: i32 = 30443;
const HEALTH: &str = "kubernetes.io/rule/nlb/health=a1";
const CLIENT: &str = "kubernetes.io/rule/nlb/client=a1";

fn range(text: &str) -> Peer {
    Peer::of_range(text, None)
}

fn peer_group(id: &str) -> Peer {
    Peer::Group(id.into())
}

fn prefix_list(id: &str) -> Peer {
    Peer::PrefixList(id.into())
}

/// Returns a firewall whose group `sg-1`, named `edge`, allows these sources on every port. The
/// firewall also has the cluster's group `sg-nodes` and the prefix list `pl-cdn`. Reading
/// `sg-unread` and `pl-unread` has failed.
fn firewall(peers: &[Peer]) -> Firewall {
    let rule = |peer: &Peer| Rule {
        traffic: Traffic::All,
        peer: peer.clone(),
    };
    let edge = Group {
        names: ["sg-1", "edge"].map(String::from).into(),
        belongs_to_cluster: false,
        rules: peers.iter().map(rule).collect(),
    };
    let nodes = Group {
        belongs_to_cluster: true,
        ..Group::default()
    };
    Firewall {
        groups: [
            ("sg-1".into(), Ok(edge)),
            ("sg-nodes".into(), Ok(nodes)),
            ("sg-unread".into(), Err("throttled".into())),
        ]
        .into(),
        prefix_lists: [
            ("pl-cdn".into(), Ok(vec!["192.0.2.0/24".parse().unwrap()])),
            ("pl-unread".into(), Err("denied".into())),
        ]
        .into(),
    }
}

/// Returns a VPC in which `subnet-0` holds the NLB and `subnet-1` belongs to the cluster. If
/// `is_shared` is set, there is also a `subnet-2` that belongs to someone else.
fn network(is_shared: bool) -> Network {
    let subnet = |n: u8| Subnet {
        id: format!("subnet-{n}"),
        ranges: vec![format!("10.0.{n}.0/24").parse().unwrap()],
        belongs_to_cluster: n == 1,
    };
    Network {
        ranges: ["10.0.0.0/16".parse().unwrap()].into_iter().collect(),
        subnets: (0..2 + u8::from(is_shared)).map(subnet).collect(),
    }
}

fn shown(reach: &AllowedSources) -> String {
    let entries = reach.sources.entries();
    let entries = entries.map(|(origin, source)| format!("{origin:?} {source}"));
    let doubt = reach.doubt.iter().map(|it| format!("unknown: {it}"));
    Vec::from_iter(entries.chain(doubt)).join(", ")
}

/// Runs `ask` on a firewall that allows `peers`, and returns the result as text. `named` lists the
/// security groups and prefix lists that the Kubernetes object specifies.
fn read(
    peers: &[Peer],
    named: &[&str],
    is_public: bool,
    ask: impl Fn(&FirewallContext) -> AllowedSources,
) -> String {
    shown(&ask(&FirewallContext {
        firewall: &firewall(peers),
        named: &BTreeSet::from_iter(named.iter().map(ToString::to_string)),
        has_ipv6: false,
        is_public,
        subnets: &["subnet-0".into()],
    }))
}

fn targets(preserves_client_ip: bool) -> Targets {
    let target = Target {
        group: "sg-1".into(),
        port: NODE_PORT,
        is_ipv6: false,
        preserves_client_ip,
    };
    Targets {
        known: [target].into(),
        doubt: None,
    }
}

#[test]
fn a_source_in_the_load_balancers_own_group_has_the_origin_of_its_rule() {
    let cases: [(Peer, &[&str], &str); 11] = [
        (range("0.0.0.0/0"), &[], "Listed 0.0.0.0/0"),
        (
            Peer::of_range("0.0.0.0/0", Some(HEALTH)),
            &[],
            "Listed 0.0.0.0/0",
        ),
        (range("0.0.0.0/0"), &["edge"], "Named 0.0.0.0/0"),
        (prefix_list("pl-cdn"), &[], "Listed 192.0.2.0/24"),
        (prefix_list("pl-cdn"), &["pl-cdn"], "Named 192.0.2.0/24"),
        (prefix_list("pl-unread"), &[], "unknown: denied"),
        (peer_group("sg-nodes"), &[], "Cluster sg-nodes"),
        (peer_group("sg-elsewhere"), &[], "Listed sg-elsewhere"),
        (peer_group("sg-elsewhere"), &["sg-1"], "Named sg-elsewhere"),
        (peer_group("sg-unread"), &[], "unknown: throttled"),
        (
            range("x"),
            &[],
            "unknown: a rule has the source \"x\", which is not a CIDR range",
        ),
    ];
    for (peer, named, expected) in cases {
        let ask = |it: &FirewallContext| it.through_groups(&["sg-1".into()], Protocol::Tcp, 443);
        assert_eq!(read(&[peer], named, true, ask), expected);
    }
}

#[test]
fn an_unread_group_causes_a_doubt_and_the_other_groups_are_still_evaluated() {
    for id in ["sg-unread", "sg-gone"] {
        let ask = |it: &FirewallContext| {
            it.through_groups(&[id.into(), "sg-1".into()], Protocol::Tcp, 443)
        };
        let found = read(&[range("0.0.0.0/0")], &[], true, ask);
        assert!(found.starts_with("Listed 0.0.0.0/0, unknown: "), "{found}");
    }
    let found = read(&[], &[], true, |it| {
        it.through_groups(&[], Protocol::Tcp, 443)
    });
    assert!(found.starts_with("unknown: "), "{found}");
}

#[test]
fn a_rule_on_the_nodes_counts_as_cluster_traffic_by_its_range_and_not_by_its_description() {
    let health = |range| Peer::of_range(range, Some(HEALTH));
    // Each case: the rule's source, whether the NLB is public, whether the VPC has other people's
    // subnets, and the expected result.
    let cases = [
        (health("10.0.0.0/24"), false, true, "Cluster 10.0.0.0/24"),
        (range("10.0.1.0/24"), false, true, "Cluster 10.0.1.0/24"),
        (range("10.0.0.0/16"), false, false, "Cluster 10.0.0.0/16"),
        (range("10.0.0.0/16"), true, true, "Cluster 10.0.0.0/16"),
        (range("10.0.0.0/16"), false, true, "Listed 10.0.0.0/16"),
        (health("10.0.2.0/24"), false, true, "Listed 10.0.2.0/24"),
        (health("10.0.0.0/8"), false, false, "Listed 10.0.0.0/8"),
        (health("0.0.0.0/0"), true, false, "Listed 0.0.0.0/0"),
        (
            health("198.51.100.0/24"),
            true,
            false,
            "Listed 198.51.100.0/24",
        ),
        (
            Peer::of_range("10.0.1.0/24", Some(CLIENT)),
            false,
            false,
            "Listed 10.0.1.0/24",
        ),
        (peer_group("sg-nodes"), true, false, ""),
        (peer_group("sg-bastion"), true, false, ""),
    ];
    for (peer, is_public, is_shared, expected) in cases {
        let network = network(is_shared);
        let ask =
            |it: &FirewallContext| it.through_targets(&targets(true), Ok(&network), Protocol::Tcp);
        assert_eq!(read(&[peer], &[], is_public, ask), expected);
    }
}

#[test]
fn a_source_in_the_nodes_group_is_listed_even_if_the_object_specifies_that_group() {
    let network = network(false);
    let ask =
        |it: &FirewallContext| it.through_targets(&targets(true), Ok(&network), Protocol::Tcp);
    assert_eq!(
        read(&[range("0.0.0.0/0")], &["sg-1"], true, ask),
        "Listed 0.0.0.0/0"
    );
}

#[test]
fn targets_that_see_only_the_nlb_let_in_everyone_or_nobody() {
    let network = network(false);
    let ask =
        |it: &FirewallContext| it.through_targets(&targets(false), Ok(&network), Protocol::Tcp);
    let found = |peers: &[Peer]| read(peers, &[], true, ask);
    let clients = range("203.0.113.0/24");

    assert_eq!(
        found(&[clients.clone(), range("10.0.0.0/24")]),
        "Listed 0.0.0.0/0"
    );
    assert_eq!(found(&[clients, range("10.0.1.0/24")]), "");
    assert!(found(&[range("10.0.0.7/32")]).starts_with("unknown: "));
}

#[test]
fn an_nlb_whose_targets_or_network_cannot_be_seen_is_unknown() {
    let network = network(false);
    let found = read(&[], &[], true, |it| {
        it.through_targets(&Targets::default(), Ok(&network), Protocol::Tcp)
    });
    assert!(
        found.starts_with("unknown: ") && found.contains("no target"),
        "{found}"
    );
    let found = read(&[range("10.0.0.0/24")], &[], true, |it| {
        it.through_targets(&targets(true), Err("denied".into()), Protocol::Tcp)
    });
    assert_eq!(found, "unknown: denied");
}
