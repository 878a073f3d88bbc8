//! Finds the security groups of an NLB's targets. If an NLB has no security group of its own, those
//! groups decide who can connect. The lookup goes from each listener to its target groups, then to
//! the registered targets, and then to the targets' network interfaces.

use std::{
    collections::{BTreeSet, HashMap},
    net::IpAddr,
};

use aws_sdk_ec2::types::NetworkInterface;
use aws_sdk_elasticloadbalancingv2::types::{
    ProtocolEnum, TargetGroup, TargetGroupIpAddressTypeEnum, TargetHealthStateEnum, TargetTypeEnum,
};
use ipnet::IpNet;
use lbsteward_core::{
    cloud::{Failure, ListedListener},
    firewall::{CloudAnswer, Target, Targets},
};

use crate::cloud::aws::{
    call::{BatchResults, ELB_BATCH, FILTER_VALUES, batched, filter, incomplete},
    client::Aws,
    described::{ProvenBalancer, pairs},
};

/// The resource name for error messages, as in "AWS denies ACTION on target groups".
const RESOURCE_LABEL: &str = "target groups";
/// The page size for network interfaces. One interface with all its addresses takes about 10 KiB of
/// a response.
const INTERFACE_PAGE: i32 = 500;

/// A target group with its registered targets.
struct RegisteredTargets {
    vpc: String,
    is_ipv6: bool,
    /// Whether the targets see the client's IP address instead of the NLB's.
    preserves_client_ip: bool,
    /// Each target's instance id, address or ARN, with its port.
    targets: BTreeSet<(String, i32)>,
}

/// An EC2 network interface.
struct Interface {
    vpc: String,
    /// The instance's ID, if this is the instance's primary interface. An NLB connects to an
    /// instance through that interface.
    instance: Option<String>,
    addresses: Vec<IpNet>,
    groups: Vec<String>,
}

/// The result of looking up the targets' network interfaces.
#[derive(Default)]
struct Interfaces {
    /// The security groups of each target, by VPC ID and target ID.
    groups: HashMap<(String, String), Vec<String>>,
    /// The failure that stopped the lookup early, if there was one.
    failure: Option<Failure>,
}

/// Whether the listener's targets still have to be read. That is the case if none is known, or if
/// the last read left some unknown.
fn needs_targets(listener: &ListedListener) -> bool {
    listener.targets.known.is_empty() || listener.targets.doubt.is_some()
}

/// Returns the ARNs of the target groups that the listener on `port` forwards to.
fn target_groups<'a>(proven: &'a ProvenBalancer, port: i32) -> impl Iterator<Item = &'a String> {
    let backends = proven.balancer.backends.iter();
    backends.filter(move |it| it.0 == port).map(|it| &it.1)
}

impl Aws {
    /// Sets `targets` on the listeners of each NLB that has no security group. `proven` holds the
    /// load balancers whose ownership has been checked.
    pub(super) async fn add_targets(&self, proven: &mut [ProvenBalancer<'_>]) {
        let mut nlbs = Vec::from_iter(
            proven
                .iter_mut()
                .filter(|it| it.described.is_filtered_by_targets()),
        );
        let mut arns = BTreeSet::new();
        for it in &nlbs {
            let lacking = it.listing.listeners.iter().filter(|it| needs_targets(it));
            arns.extend(
                lacking
                    .flat_map(|listener| target_groups(it, listener.port))
                    .cloned(),
            );
        }
        let registered = self.registered(arns).await;
        let interfaces = self.interfaces_of(&registered).await;
        for it in &mut nlbs {
            let mut listeners = std::mem::take(&mut it.listing.listeners);
            for listener in listeners.iter_mut().filter(|it| needs_targets(it)) {
                listener.targets = targets(it, listener.port, &registered, &interfaces);
            }
            it.listing.listeners = listeners;
        }
    }

    /// Reads the registered targets of the target groups with these ARNs.
    async fn registered(&self, arns: BTreeSet<String>) -> BatchResults<RegisteredTargets> {
        let described = batched(arns, ELB_BATCH, |arns| async move {
            let request = self.network.describe_target_groups();
            let request = request.set_target_group_arns(Some(arns)).send();
            let action = "elasticloadbalancing:DescribeTargetGroups";
            let output = self.caller.call(action, RESOURCE_LABEL, request).await?;
            let groups = output.target_groups.into_iter().flatten();
            Ok(Vec::from_iter(
                groups.filter_map(|it| Some((it.target_group_arn.clone()?, it))),
            ))
        })
        .await;
        let described = &described;
        // The targets can be read for only one group per call, so each batch is a single ARN.
        batched(described.keys().cloned().collect(), 1, |arns| async move {
            let arn = arns.concat();
            let group = described[&arn].as_ref().map_err(Failure::clone)?;
            let registered = self.targets_of(&arn, group).await?;
            Ok(vec![(arn, registered)])
        })
        .await
    }

    async fn targets_of(
        &self,
        arn: &str,
        group: &TargetGroup,
    ) -> Result<RegisteredTargets, Failure> {
        let request = self.network.describe_target_health().target_group_arn(arn);
        let action = "elasticloadbalancing:DescribeTargetHealth";
        let output = self
            .caller
            .call(action, RESOURCE_LABEL, request.send())
            .await?;
        let all =
            (output.target_health_descriptions).ok_or_else(|| incomplete("the list of targets"))?;
        // Leave out only the draining targets. An unhealthy target counts, because an NLB whose
        // targets are all unhealthy sends traffic to all of them.
        let targets = all.iter().filter_map(|it| {
            let state = it.target_health().and_then(|it| it.state());
            let is_draining = matches!(state, Some(TargetHealthStateEnum::Draining));
            let target = it.target().filter(|_| !is_draining)?;
            Some((target.id()?.to_owned(), target.port().or(group.port())?))
        });
        let targets = BTreeSet::from_iter(targets);
        Ok(RegisteredTargets {
            vpc: group.vpc_id.clone().unwrap_or_default(),
            is_ipv6: group.ip_address_type() == Some(&TargetGroupIpAddressTypeEnum::Ipv6),
            preserves_client_ip: !targets.is_empty()
                && self.preserves_client_ip(arn, group).await?,
            targets,
        })
    }

    async fn preserves_client_ip(&self, arn: &str, group: &TargetGroup) -> Result<bool, Failure> {
        // Client IP preservation cannot be turned off for the protocols that use UDP.
        if !matches!(
            group.protocol(),
            Some(ProtocolEnum::Tcp | ProtocolEnum::Tls)
        ) {
            return Ok(true);
        }
        let request = self.network.describe_target_group_attributes();
        let request = request.target_group_arn(arn).send();
        let action = "elasticloadbalancing:DescribeTargetGroupAttributes";
        let output = self.caller.call(action, RESOURCE_LABEL, request).await?;
        let all = (output.attributes).ok_or_else(|| incomplete("the target group's attributes"))?;
        let all = pairs(all.iter().map(|it| (it.key(), it.value())));
        Ok(match all.get("preserve_client_ip.enabled") {
            Some(value) => value.eq_ignore_ascii_case("true"),
            // AWS's default is on, except for targets that are registered by IP address.
            None => group.target_type() != Some(&TargetTypeEnum::Ip),
        })
    }

    /// Finds the targets' network interfaces: first by instance ID, then by IPv4 address, and
    /// finally by listing the whole VPC. The last step is needed because no EC2 filter finds an
    /// address inside a prefix that is delegated to an interface.
    async fn interfaces_of(&self, registered: &BatchResults<RegisteredTargets>) -> Interfaces {
        let groups = registered.values().flatten();
        let targets = groups.flat_map(|it| {
            it.targets
                .iter()
                .map(|(id, _)| (it.vpc.clone(), id.clone()))
        });
        let mut pending = BTreeSet::from_iter(targets);
        let mut found = Interfaces::default();
        for name in [
            "attachment.instance-id",
            "addresses.private-ip-address",
            "vpc-id",
        ] {
            let values =
                pending
                    .iter()
                    .filter_map(|(vpc, id)| match (name, id.parse::<IpAddr>()) {
                        ("attachment.instance-id", _) if id.starts_with("i-") => Some(id.clone()),
                        ("addresses.private-ip-address", Ok(IpAddr::V4(_))) => Some(id.clone()),
                        ("vpc-id", Ok(_)) => Some(vpc.clone()),
                        _ => None,
                    });
            let values = Vec::from_iter(BTreeSet::from_iter(values));
            for values in values.chunks(FILTER_VALUES) {
                match self.interfaces(name, values).await {
                    Ok(listed) => found.resolve(&mut pending, &listed),
                    Err(failure) => {
                        found.failure = Some(failure);
                        return found;
                    }
                }
            }
        }
        found
    }

    /// Lists the network interfaces for which the EC2 filter `name` matches one of `values`.
    async fn interfaces(&self, name: &str, values: &[String]) -> Result<Vec<Interface>, Failure> {
        let request = self.ec2.describe_network_interfaces();
        let request = request
            .filters(filter(name, values))
            .max_results(INTERFACE_PAGE);
        let listed = self.caller.list(
            "ec2:DescribeNetworkInterfaces",
            "the targets' network interfaces",
            "the list of network interfaces",
            |token| request.clone().set_next_token(token).send(),
            |page| {
                let all = page.network_interfaces;
                (
                    all.map(|it| it.iter().map(Interface::of).collect()),
                    page.next_token,
                )
            },
        );
        listed.await
    }
}

impl Interface {
    fn of(it: &NetworkInterface) -> Self {
        let ipv4 = it
            .private_ip_addresses()
            .iter()
            .map(|it| it.private_ip_address());
        let ipv6 = it.ipv6_addresses().iter().map(|it| it.ipv6_address());
        let addresses = ipv4.chain(ipv6).filter_map(|it| it?.parse::<IpAddr>().ok());
        let ipv4 = it.ipv4_prefixes().iter().map(|it| it.ipv4_prefix());
        let ipv6 = it.ipv6_prefixes().iter().map(|it| it.ipv6_prefix());
        let prefixes = ipv4.chain(ipv6).filter_map(|it| it?.parse().ok());
        let primary = it.attachment().filter(|it| it.device_index() == Some(0));
        Self {
            vpc: it.vpc_id.clone().unwrap_or_default(),
            instance: primary.and_then(|it| it.instance_id.clone()),
            addresses: addresses.map(IpNet::from).chain(prefixes).collect(),
            groups: it
                .groups()
                .iter()
                .filter_map(|it| it.group_id.clone())
                .collect(),
        }
    }
}

impl Interfaces {
    /// Records the security groups of each target whose interface is in `listed`, and removes that
    /// target from `pending`. A target is a pair of VPC ID and target ID. An interface without
    /// a security group does not count as a match.
    fn resolve(&mut self, pending: &mut BTreeSet<(String, String)>, listed: &[Interface]) {
        pending.retain(|target @ (vpc, id)| {
            let address = id.parse::<IpAddr>();
            let serves = |it: &&Interface| match &address {
                Ok(address) => it.vpc == *vpc && it.addresses.iter().any(|it| it.contains(address)),
                Err(_) => it.instance.as_ref() == Some(id),
            };
            let found = listed
                .iter()
                .find(serves)
                .filter(|it| !it.groups.is_empty());
            self.groups
                .extend(found.map(|it| (target.clone(), it.groups.clone())));
            found.is_none()
        });
    }

    /// Returns the security groups of the target `id`, or the reason why they are unknown. If the
    /// reason is a failed call, the failure is also recorded on `proven`.
    fn groups_of(
        &self,
        proven: &mut ProvenBalancer,
        vpc: &str,
        id: &str,
    ) -> CloudAnswer<&Vec<String>> {
        let groups = self.groups.get(&(vpc.to_owned(), id.to_owned()));
        groups.ok_or_else(|| match &self.failure {
            Some(failure) => proven.note_failure(failure),
            None => "the NLB has no security group, and one of its targets is not an instance or a network interface in its VPC".into(),
        })
    }
}

/// Returns the security groups in front of the targets of the listener on `port`.
fn targets(
    proven: &mut ProvenBalancer,
    port: i32,
    registered: &BatchResults<RegisteredTargets>,
    interfaces: &Interfaces,
) -> Targets {
    let (mut known, mut doubts) = (BTreeSet::new(), Vec::new());
    for arn in Vec::from_iter(target_groups(proven, port).cloned()) {
        let group = match proven.known(registered.get(&arn), "a target group") {
            Ok(group) => group,
            Err(why) => {
                doubts.push(why);
                continue;
            }
        };
        for (id, port) in &group.targets {
            match interfaces.groups_of(proven, &group.vpc, id) {
                Ok(ids) => known.extend(ids.iter().map(|id| Target {
                    group: id.as_str().into(),
                    port: *port,
                    is_ipv6: group.is_ipv6,
                    preserves_client_ip: group.preserves_client_ip,
                })),
                Err(why) => doubts.push(why),
            }
        }
    }
    Targets {
        known: known.into_iter().collect(),
        doubt: doubts.into_iter().next(),
    }
}

#[cfg(test)]
mod tests {
    use aws_sdk_ec2::types::{
        GroupIdentifier, Ipv4PrefixSpecification, NetworkInterfaceAttachment,
    };

    use super::*;

    #[test]
    fn a_pod_is_found_by_its_prefix_in_its_own_vpc_and_an_instance_by_its_first_interface() {
        let interface = |vpc: &str, index: i32, group: &str| {
            let attachment = NetworkInterfaceAttachment::builder().instance_id("i-1");
            let prefix =
                Ipv4PrefixSpecification::builder().ipv4_prefix(format!("10.0.{index}.16/28"));
            let built = NetworkInterface::builder()
                .vpc_id(vpc)
                .attachment(attachment.device_index(index).build())
                .ipv4_prefixes(prefix.build())
                .groups(GroupIdentifier::builder().group_id(group).build());
            Interface::of(&built.build())
        };
        let listed = [
            interface("other", 1, "sg-other"),
            interface("vpc", 1, "sg-pods"),
            interface("vpc", 0, "sg-node"),
        ];
        let key = |id: &str| ("vpc".to_owned(), id.to_owned());
        let mut pending = BTreeSet::from(["i-1", "10.0.1.17", "10.0.1.32"].map(key));
        let mut found = Interfaces::default();

        found.resolve(&mut pending, &listed);

        assert_eq!(found.groups[&key("i-1")], ["sg-node"]);
        assert_eq!(found.groups[&key("10.0.1.17")], ["sg-pods"]);
        assert_eq!(pending, [key("10.0.1.32")].into());
    }
}
