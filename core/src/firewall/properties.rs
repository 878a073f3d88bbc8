//! Property tests for the evaluation of security groups. They generate random rules, compute the
//! sources that can connect to a listener, and compare the result with an independent model that
//! checks one packet at a time.

use std::{
    collections::BTreeSet,
    net::{Ipv4Addr, Ipv6Addr},
};

use ipnet::IpNet;
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use super::{
    AllowedSources, Firewall, FirewallContext, Group, Network, Peer, Rule, Subnet, Target, Targets,
    Traffic,
};
use crate::access::{Protocol, Source};

const PORTS: [i32; 6] = [0, 79, 80, 81, 443, 65535];
const TCP: u8 = 6;
const UDP: u8 = 17;
/// The listener protocols under test, each with the IP protocol numbers that it uses.
const LISTENERS: [(Protocol, &[u8]); 4] = [
    (Protocol::Tcp, &[TCP]),
    (Protocol::Https, &[TCP]),
    (Protocol::Udp, &[UDP]),
    (Protocol::TcpUdp, &[TCP, UDP]),
];
/// The NLB's IPv4 and IPv6 subnets. They are small, so that a test can try every address.
const SUBNETS: [Cidr; 2] = [
    Cidr {
        first: Address {
            is_ipv6: false,
            bits: 0x0a00_0000,
        },
        length: 30,
    },
    Cidr {
        first: Address {
            is_ipv6: true,
            bits: 0x2001_0db8 << 96,
        },
        length: 126,
    },
];

#[derive(Debug, Clone, Copy)]
struct Address {
    is_ipv6: bool,
    bits: u128,
}

/// A CIDR range. The host bits of `first` need not be zero.
#[derive(Debug, Clone, Copy)]
struct Cidr {
    first: Address,
    length: u32,
}

/// A security group rule in the form that EC2 reports.
#[derive(Debug, Clone)]
struct Permission {
    protocol: &'static str,
    ports: (i32, i32),
    ranges: Vec<Cidr>,
    /// Whether the rule refers to `ranges` through a prefix list, instead of listing them.
    is_prefix_list: bool,
}

impl Address {
    fn width(self) -> u32 {
        if self.is_ipv6 { 128 } else { 32 }
    }

    /// Returns the address of the same family with these bits, wrapping around at the ends of the
    /// address space.
    fn at(self, bits: u128) -> Self {
        let bits = bits & (u128::MAX >> (128 - self.width()));
        Self { bits, ..self }
    }

    fn ip(self) -> std::net::IpAddr {
        match u32::try_from(self.bits) {
            Ok(bits) if !self.is_ipv6 => Ipv4Addr::from(bits).into(),
            _ => Ipv6Addr::from(self.bits).into(),
        }
    }
}

impl Cidr {
    fn host_bits(self) -> u128 {
        let shift = 128 - self.first.width() + self.length;
        u128::MAX.checked_shr(shift).unwrap_or(0)
    }

    fn holds(self, address: Address) -> bool {
        address.is_ipv6 == self.first.is_ipv6
            && (address.bits ^ self.first.bits) & !self.host_bits() == 0
    }

    /// Returns the first and last addresses of the range, and the two addresses just outside it.
    fn edges(self) -> [Address; 4] {
        let (low, high) = (
            self.first.bits & !self.host_bits(),
            self.first.bits | self.host_bits(),
        );
        [low.wrapping_sub(1), low, high, high.wrapping_add(1)].map(|it| self.first.at(it))
    }

    fn text(self) -> String {
        format!("{}/{}", self.first.ip(), self.length)
    }

    fn parsed(self) -> IpNet {
        self.text().parse().unwrap()
    }
}

/// The independent model: whether a security group allows one packet.
fn passes(group: &[Permission], from: Address, protocol: u8, port: i32) -> bool {
    group.iter().any(|rule| {
        let number = match rule.protocol {
            "tcp" => Some(TCP),
            "udp" => Some(UDP),
            other => other.parse().ok(),
        };
        let is_its_port = number == Some(protocol) && rule.ports.0 <= port && port <= rule.ports.1;
        (rule.protocol == "-1" || is_its_port) && rule.ranges.iter().any(|it| it.holds(from))
    })
}

/// Generates ranges, with a bias towards edge cases: the ends of the address space, the NLB's
/// subnet, and very short or very long prefixes.
fn cidr() -> impl Strategy<Value = Cidr> {
    let parts = (any::<bool>(), 0..5u8, any::<u128>(), 0..3u8, 0..=128u32);
    parts.prop_map(|(is_ipv6, place, random, size, length)| {
        let subnet = SUBNETS[usize::from(is_ipv6)].first;
        let bits = match place {
            0 => random % 4,
            1 => u128::MAX - random % 4,
            2 => random,
            _ => subnet.bits + random % 8,
        };
        let length = match size {
            0 => length % 2,
            1 => subnet.width() - length % 4,
            _ => length % (subnet.width() + 1),
        };
        Cidr {
            first: subnet.at(bits),
            length,
        }
    })
}

fn groups() -> impl Strategy<Value = Vec<Vec<Permission>>> {
    let protocol = select(vec![
        "-1", "tcp", "udp", "6", "17", "icmp", "1", "icmpv6", "50",
    ]);
    let port = || select(PORTS.to_vec());
    let rule = (protocol, port(), port(), vec(cidr(), 0..3), any::<bool>());
    let rule = rule.prop_map(|(protocol, a, b, ranges, is_prefix_list)| Permission {
        protocol,
        ports: (a.min(b), a.max(b)),
        ranges,
        is_prefix_list,
    });
    vec(vec(rule, 0..5), 1..4)
}

fn firewall(groups: &[Vec<Permission>]) -> Firewall {
    let mut firewall = Firewall::default();
    for (n, permissions) in groups.iter().enumerate() {
        let mut group = Group::default();
        for it in permissions {
            let traffic = Traffic::of_rule(it.protocol, Some(it.ports.0), Some(it.ports.1));
            let ranges = it.ranges.iter();
            let peers = if it.is_prefix_list {
                let id = format!("pl-{}", firewall.prefix_lists.len());
                let entries = Ok(ranges.map(|it| it.parsed()).collect());
                firewall.prefix_lists.insert(id.clone(), entries);
                vec![Peer::PrefixList(id)]
            } else {
                ranges.map(|it| Peer::of_range(&it.text(), None)).collect()
            };
            group.rules.extend(peers.into_iter().map(|peer| Rule {
                traffic: traffic.clone(),
                peer,
            }));
        }
        firewall.groups.insert(format!("sg-{n}"), Ok(group));
    }
    firewall
}

/// Returns the client addresses to test. The result can change only at the edge of a range, so
/// testing the edges covers every address.
fn clients(groups: &[Vec<Permission>]) -> Vec<Address> {
    let everything = SUBNETS.map(|it| Cidr { length: 0, ..it });
    let ranges = groups.iter().flatten().flat_map(|it| it.ranges.clone());
    ranges.chain(everything).flat_map(Cidr::edges).collect()
}

/// Whether the computed sources include the client's address.
fn lets_in(reach: &AllowedSources, client: Address) -> bool {
    let mut entries = reach.sources.entries();
    entries.any(|it| matches!(it.1, Source::Range(range) if range.contains(&client.ip())))
}

/// Runs `ask` for an internal load balancer in `subnet-0`, with `groups` as the security groups.
/// The load balancer's Kubernetes object specifies the prefix list `pl-0`.
fn with_context(
    groups: &[Vec<Permission>],
    has_ipv6: bool,
    ask: impl Fn(&FirewallContext) -> AllowedSources,
) -> AllowedSources {
    ask(&FirewallContext {
        firewall: &firewall(groups),
        named: &BTreeSet::from(["pl-0".to_owned()]),
        has_ipv6,
        is_public: false,
        subnets: &["subnet-0".to_owned()],
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        cases: 2000,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_client_is_among_the_sources_exactly_if_its_packet_passes_a_group(
        groups in groups(),
        (protocol, transports) in select(LISTENERS.to_vec()),
        port in select(PORTS.to_vec()),
        has_ipv6: bool,
    ) {
        let ids = Vec::from_iter((0..groups.len()).map(|n| format!("sg-{n}")));
        let reach = with_context(&groups, has_ipv6, |it| it.through_groups(&ids, protocol, port));

        prop_assert_eq!(&reach.doubt, &None);
        for client in clients(&groups) {
            let passes = |group: &Vec<Permission>| transports.iter().any(|&it| passes(group, client, it, port));
            let gets_in = (has_ipv6 || !client.is_ipv6) && groups.iter().any(passes);
            prop_assert_eq!(
                lets_in(&reach, client),
                gets_in,
                "the result (left) and the model (right) disagree on whether {} can connect",
                client.ip(),
            );
        }
    }

    #[test]
    fn behind_an_nlb_with_no_group_a_client_gets_in_exactly_if_its_packet_reaches_a_target(
        groups in groups(),
        (protocol, transports) in select(LISTENERS.to_vec()),
        targets in vec((0..3usize, select(PORTS.to_vec()), any::<bool>(), any::<bool>()), 1..3),
        has_ipv6: bool,
    ) {
        let ranges = Vec::from(SUBNETS.map(Cidr::parsed));
        let network = Network {
            ranges: ranges.iter().copied().collect(),
            subnets: vec![Subnet { id: "subnet-0".into(), ranges, belongs_to_cluster: false }],
        };
        let known = targets.iter().map(|&(n, port, is_ipv6, preserves_client_ip)| Target {
            group: format!("sg-{}", n % groups.len()).into(),
            port,
            is_ipv6,
            preserves_client_ip,
        });
        let known = Targets { known: known.collect(), doubt: None };
        let reach = with_context(&groups, has_ipv6, |it| it.through_targets(&known, Ok(&network), protocol));

        for client in clients(&groups) {
            // The NLB may have any of the four addresses in its subnet. `host` selects one.
            let gets_in = |host: u128| targets.iter().any(|&(n, port, is_ipv6, preserves_client_ip)| {
                let subnet = SUBNETS[usize::from(is_ipv6)].first;
                let is_preserved = preserves_client_ip && client.is_ipv6 == is_ipv6;
                let from = if is_preserved { client } else { subnet.at(subnet.bits + host) };
                (has_ipv6 || !client.is_ipv6)
                    && transports.iter().any(|&it| passes(&groups[n % groups.len()], from, it, port))
            });
            let (always, ever) = ((0..4).all(gets_in), (0..4).any(gets_in));
            if lets_in(&reach, client) {
                prop_assert!(
                    always,
                    "the result allows {}, but the model blocks it for at least one NLB address",
                    client.ip(),
                );
            } else {
                prop_assert!(
                    !ever || reach.doubt.is_some(),
                    "the model allows {}, but the result neither lists it nor reports a doubt",
                    client.ip(),
                );
            }
        }
        // The result may be uncertain only if some rule covers just a portion of the NLB's subnet.
        let splits = |it: &Cidr| SUBNETS.iter().any(|subnet| subnet.holds(it.first) && it.length > subnet.length);
        prop_assert!(
            reach.doubt.is_none() || groups.iter().flatten().flat_map(|it| &it.ranges).any(splits),
            "the result is uncertain, although no rule covers only a portion of the NLB's subnet",
        );
    }
}
