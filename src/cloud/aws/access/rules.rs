//! Reads what is needed to evaluate the security group rules in front of an AWS load balancer. The
//! evaluation needs the security groups of the load balancer's targets, the groups and prefix lists
//! that rules refer to, and the address ranges of its VPC and subnets.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use aws_sdk_ec2::types::Tag;
use ipnet::IpNet;
use lbsteward_core::{
    cloud::Failure,
    firewall::{Firewall, Group, Network, Peer, Subnet},
    string_map::StringMap,
};
use tokio::time::Instant;

use crate::cloud::aws::{
    call::{BatchResults, FILTER_VALUES, batched, filter, incomplete},
    client::Aws,
    described::{ProvenBalancer, pairs},
    identity,
    security_group::SecurityGroup,
};

/// The largest page size that EC2 allows for the entries of a prefix list.
const PREFIX_LIST_PAGE: i32 = 100;
/// How long a VPC's ranges and subnets are cached. They seldom change, and reading them every time
/// would delay tag writes in an account that is being throttled.
const NETWORK_MAX_AGE: Duration = Duration::from_mins(1);

/// Whether a resource's tags contain one of this cluster's IDs.
fn belongs_to_cluster(tags: &StringMap, cluster: &BTreeSet<String>) -> bool {
    !identity::clusters(tags).is_disjoint(cluster)
}

/// Returns the sources that security group rules allow for a load balancer's listeners and targets.
/// For targets, sources that are themselves security groups are left out.
fn peers<'a>(proven: &ProvenBalancer, firewall: &'a Firewall) -> Vec<&'a Peer> {
    let mut peers = Vec::new();
    for listener in &proven.listing.listeners {
        for id in &proven.described.security_groups {
            peers.extend(firewall.peers(id, listener.protocol, listener.port));
        }
        for target in &listener.targets.known {
            let all = firewall.peers(&target.group, listener.protocol, target.port);
            peers.extend(all.filter(|it| !matches!(it, Peer::Group(_))));
        }
    }
    peers
}

/// Adds each security group to `firewall`, or the reason why it could not be read. A group that AWS
/// did not return gets no entry.
fn add_groups(
    firewall: &mut Firewall,
    groups: &BatchResults<Option<SecurityGroup>>,
    cluster: &BTreeSet<String>,
) {
    for (id, answer) in groups {
        let group = match answer {
            Ok(None) => continue,
            Ok(Some(it)) => Ok(Group {
                names: [id, &it.name]
                    .into_iter()
                    .chain(it.tags.get("Name"))
                    .cloned()
                    .collect(),
                belongs_to_cluster: belongs_to_cluster(&it.tags, cluster),
                rules: it.rules.clone(),
            }),
            Err(failure) => Err(failure.message.as_str().into()),
        };
        firewall.groups.insert(id.clone(), group);
    }
}

impl Aws {
    /// Builds a `Firewall` from the load balancers' `attached` security groups. Also reads their
    /// targets' security groups, and the groups and prefix lists that the rules refer to.
    pub(super) async fn firewall(
        &self,
        proven: &mut [ProvenBalancer<'_>],
        attached: &BatchResults<Option<SecurityGroup>>,
        cluster: &BTreeSet<String>,
    ) -> Firewall {
        let mut firewall = Firewall::default();
        add_groups(&mut firewall, attached, cluster);

        let mut wanted = Vec::new();
        for it in &*proven {
            let targets = it.listing.listeners.iter().flat_map(|it| &it.targets.known);
            let referenced = peers(it, &firewall).into_iter().filter_map(|it| match it {
                Peer::Group(id) => Some(id.clone()),
                _ => None,
            });
            let ids = targets.map(|it| it.group.to_string()).chain(referenced);
            wanted.push(BTreeSet::from_iter(
                ids.filter(|it| !attached.contains_key(it)),
            ));
        }
        let groups = self
            .security_groups(wanted.iter().flatten().cloned().collect())
            .await;
        note_failures(proven, &wanted, &groups);
        add_groups(&mut firewall, &groups, cluster);

        let mut wanted = Vec::new();
        for it in &*proven {
            let ids = peers(it, &firewall).into_iter().filter_map(|it| match it {
                Peer::PrefixList(id) => Some(id.clone()),
                _ => None,
            });
            wanted.push(BTreeSet::from_iter(ids));
        }
        let lists = self
            .prefix_lists(wanted.iter().flatten().cloned().collect())
            .await;
        note_failures(proven, &wanted, &lists);
        let known =
            |(id, answer): (_, Result<_, Failure>)| (id, answer.map_err(|it| it.message.into()));
        firewall.prefix_lists = lists.into_iter().map(known).collect();
        firewall
    }

    /// Reads the ranges of each prefix list. IAM can allow access to individual lists, so a denial
    /// for one list does not stop the others from being read. A temporary failure does stop them.
    async fn prefix_lists(&self, ids: BTreeSet<String>) -> BatchResults<Vec<IpNet>> {
        let answers = batched(ids, 1, |ids| async move {
            let id = ids.concat();
            match self.prefix_list(&id).await {
                Err(failure) if failure.kind.is_transient() => Err(failure),
                // A lasting failure goes inside `Ok`, so that `batched` continues.
                answer => Ok(vec![(id, answer)]),
            }
        });
        let answers = answers.await.into_iter();
        answers
            .map(|(id, answer)| (id, answer.and_then(|it| it)))
            .collect()
    }

    async fn prefix_list(&self, id: &str) -> Result<Vec<IpNet>, Failure> {
        let request = self.ec2.get_managed_prefix_list_entries();
        let request = request.prefix_list_id(id).max_results(PREFIX_LIST_PAGE);
        let entries = self.caller.list(
            "ec2:GetManagedPrefixListEntries",
            "a prefix list",
            "the entries of a prefix list",
            |token| request.clone().set_next_token(token).send(),
            |page| (page.entries, page.next_token),
        );
        let ranges = entries.await?.into_iter().map(|it| it.cidr?.parse().ok());
        Option::from_iter(ranges).ok_or_else(|| incomplete("the range of a prefix list's entry"))
    }

    /// Returns the address ranges and subnets of VPCs, by VPC ID. The only VPCs that are read are
    /// those of NLBs that have targets but no security group. A cached VPC is read again after
    /// `NETWORK_MAX_AGE`, or if an NLB uses a subnet that is not in the cache.
    pub(super) async fn networks(
        &self,
        proven: &[ProvenBalancer<'_>],
        cluster: &BTreeSet<String>,
    ) -> BatchResults<Network> {
        let has_targets = |it: &&ProvenBalancer| {
            it.listing
                .listeners
                .iter()
                .any(|it| !it.targets.known.is_empty())
        };
        let mut cache = self.networks.lock().await;
        cache.retain(|_, (_, read_at)| read_at.elapsed() < NETWORK_MAX_AGE);
        let nlbs = proven.iter().filter(has_targets).map(|it| it.described);
        let lacking = nlbs.filter_map(|nlb| {
            let vpc = nlb.vpc.as_ref()?;
            let is_known = cache.get(vpc).is_some_and(|(network, _)| {
                let has = |id: &String| network.subnets.iter().any(|it| it.id == *id);
                nlb.subnets.iter().all(has)
            });
            (!is_known).then(|| vpc.clone())
        });
        let lacking = BTreeSet::from_iter(lacking);
        let read = batched(lacking, FILTER_VALUES, |ids| async move {
            let mut networks = self.vpc_ranges(&ids).await?;
            for (vpc, subnet) in self.subnets(&ids, cluster).await? {
                if let Some(network) = networks.get_mut(&vpc) {
                    network.subnets.push(subnet);
                }
            }
            Ok(Vec::from_iter(networks))
        })
        .await;
        for (vpc, answer) in &read {
            if let Ok(network) = answer {
                cache.insert(vpc.clone(), (network.clone(), Instant::now()));
            }
        }
        let known = cache
            .iter()
            .map(|(vpc, it)| (vpc.clone(), Ok(it.0.clone())));
        known.chain(read).collect()
    }

    async fn vpc_ranges(&self, ids: &[String]) -> Result<BTreeMap<String, Network>, Failure> {
        let request = self.ec2.describe_vpcs().filters(filter("vpc-id", ids));
        let vpcs = self.caller.list(
            "ec2:DescribeVpcs",
            "VPCs",
            "the list of VPCs",
            |token| request.clone().set_next_token(token).send(),
            |page| (page.vpcs, page.next_token),
        );
        let networks = vpcs.await?.into_iter().filter_map(|it| {
            // A range that was removed from the VPC stays in the list for a while, so check its
            // state.
            let ipv4 = it.cidr_block_association_set().iter().map(|it| {
                (
                    it.cidr_block(),
                    it.cidr_block_state().and_then(|it| it.state()),
                )
            });
            let ipv6 = it.ipv6_cidr_block_association_set().iter().map(|it| {
                (
                    it.ipv6_cidr_block(),
                    it.ipv6_cidr_block_state().and_then(|it| it.state()),
                )
            });
            let current = ipv4
                .chain(ipv6)
                .filter(|it| it.1.is_some_and(|it| it.as_str() == "associated"));
            let ranges = current.map(|it| it.0).chain([it.cidr_block()]);
            let network = Network {
                ranges: ranges.filter_map(|it| it?.parse::<IpNet>().ok()).collect(),
                subnets: Vec::new(),
            };
            Some((it.vpc_id?, network))
        });
        Ok(networks.collect())
    }

    /// Returns each subnet with the id of its VPC.
    async fn subnets(
        &self,
        vpcs: &[String],
        cluster: &BTreeSet<String>,
    ) -> Result<Vec<(String, Subnet)>, Failure> {
        let request = self.ec2.describe_subnets().filters(filter("vpc-id", vpcs));
        let subnets = self.caller.list(
            "ec2:DescribeSubnets",
            "subnets",
            "the list of subnets",
            |token| request.clone().set_next_token(token).send(),
            |page| (page.subnets, page.next_token),
        );
        let subnets = subnets.await?.into_iter().filter_map(|it| {
            let ipv6 = it.ipv6_cidr_block_association_set().iter();
            let ranges = ipv6.map(|it| it.ipv6_cidr_block()).chain([it.cidr_block()]);
            let tags = pairs(it.tags().iter().map(|tag: &Tag| (tag.key(), tag.value())));
            let subnet = Subnet {
                id: it.subnet_id.clone()?,
                ranges: ranges.filter_map(|it| it?.parse().ok()).collect(),
                belongs_to_cluster: belongs_to_cluster(&tags, cluster),
            };
            Some((it.vpc_id?, subnet))
        });
        Ok(subnets.collect())
    }
}

/// Records each failed call on the load balancers that needed its result. `wanted[i]` holds the IDs
/// that `proven[i]` needs.
fn note_failures<T>(
    proven: &mut [ProvenBalancer],
    wanted: &[BTreeSet<String>],
    answers: &BatchResults<T>,
) {
    for (it, ids) in proven.iter_mut().zip(wanted) {
        for failure in ids.iter().filter_map(|id| answers.get(id)?.as_ref().err()) {
            it.note_failure(failure);
        }
    }
}
