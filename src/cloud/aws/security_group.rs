//! Reads the tags and inbound rules of security groups from the EC2 API.

use std::collections::BTreeSet;

use aws_sdk_ec2::types::IpPermission;
use lbsteward_core::{
    cloud::{Failure, TagDelivery},
    firewall::{Peer, Rule, Traffic},
    string_map::StringMap,
};

use super::{
    call::{BatchResults, FILTER_VALUES, batched, filter},
    client::Aws,
    described::{ProvenBalancer, SECURITY_GROUP, pairs},
    identity,
};

/// A security group's name, tags and inbound rules.
pub struct SecurityGroup {
    pub name: String,
    pub tags: StringMap,
    pub rules: Vec<Rule>,
}

impl Aws {
    /// Reads and returns all security groups that are attached to these load balancers. A group
    /// that a controller created for a single load balancer is also added to that load balancer's
    /// resources, so that lbsteward tags the group. `cluster` holds this cluster's IDs.
    pub(super) async fn add_security_groups(
        &self,
        proven: &mut [ProvenBalancer<'_>],
        cluster: &BTreeSet<String>,
    ) -> BatchResults<Option<SecurityGroup>> {
        let attached = proven
            .iter()
            .flat_map(|proven| &proven.described.security_groups);
        let groups = self.security_groups(attached.cloned().collect()).await;
        for proven in proven {
            let (lookup, described) = (proven.lookup, proven.described);
            for id in &described.security_groups {
                match groups.get(id) {
                    Some(Ok(Some(SecurityGroup { name, tags, .. })))
                        if identity::is_own_group(lookup, &described.name, name, tags)
                            && !identity::belongs_elsewhere(
                                lookup,
                                &described.itself.tags,
                                cluster,
                                tags,
                            ) =>
                    {
                        proven.add_common(SECURITY_GROUP, id.clone(), tags.clone());
                        if let TagDelivery::Delegated(tag_controller) =
                            &mut proven.balancer.delivery
                        {
                            // The controller corrects a security group's tags on every reconcile,
                            // because it does not cache them.
                            tag_controller.uncached = Some(id.clone());
                        }
                    }
                    Some(Ok(Some(SecurityGroup { tags, .. })))
                        if identity::is_shared_backend_group(tags) =>
                    {
                        if let TagDelivery::Delegated(tag_controller) =
                            &mut proven.balancer.delivery
                        {
                            // No annotation affects the AWS Load Balancer Controller's shared
                            // group, so its tags are that controller's default tags.
                            tag_controller.default_tags.clone_from(tags);
                        }
                    }
                    Some(Err(failure)) => proven.balancer.unread.push(failure.clone()),
                    _ => {}
                }
            }
        }
        groups
    }

    /// Reads security groups by ID. The result is `None` for a group that no longer exists or is in
    /// another account.
    pub(super) async fn security_groups(
        &self,
        ids: BTreeSet<String>,
    ) -> BatchResults<Option<SecurityGroup>> {
        batched(ids, FILTER_VALUES, |ids| self.security_group_batch(ids)).await
    }

    async fn security_group_batch(
        &self,
        ids: Vec<String>,
    ) -> Result<Vec<(String, Option<SecurityGroup>)>, Failure> {
        let request = self.ec2.describe_security_groups();
        let request = request.filters(filter("group-id", &ids));
        let groups = self.caller.list(
            "ec2:DescribeSecurityGroups",
            "security groups",
            "the list of security groups",
            |token| request.clone().set_next_token(token).send(),
            |page| (page.security_groups, page.next_token),
        );
        let groups = groups.await?.into_iter().filter_map(|group| {
            let tags = pairs(group.tags().iter().map(|tag| (tag.key(), tag.value())));
            let rules = group.ip_permissions().iter().flat_map(rules).collect();
            let name = group.group_name?;
            Some((group.group_id?, Some(SecurityGroup { name, tags, rules })))
        });
        // List every ID with `None` first. `batched` overwrites that with the group, if EC2 has it.
        Ok(ids.into_iter().map(|id| (id, None)).chain(groups).collect())
    }
}

/// Splits an EC2 rule into one `Rule` for each source: an address range, a prefix list or a group.
fn rules(permission: &IpPermission) -> impl Iterator<Item = Rule> {
    let protocol = permission.ip_protocol().unwrap_or("-1");
    let traffic = Traffic::of_rule(protocol, permission.from_port(), permission.to_port());
    let ipv4 = permission
        .ip_ranges()
        .iter()
        .map(|it| (it.cidr_ip(), it.description()));
    let ipv6 = permission
        .ipv6_ranges()
        .iter()
        .map(|it| (it.cidr_ipv6(), it.description()));
    let ranges = ipv4
        .chain(ipv6)
        .map(|(range, note)| Peer::of_range(range.unwrap_or_default(), note));
    let lists = permission.prefix_list_ids().iter();
    let lists = lists.map(|it| Peer::PrefixList(it.prefix_list_id.clone().unwrap_or_default()));
    let groups = permission.user_id_group_pairs().iter();
    let groups =
        groups.filter_map(|it| Some(Peer::Group(it.group_id().or(it.group_name())?.to_owned())));
    ranges.chain(lists).chain(groups).map(move |peer| Rule {
        traffic: traffic.clone(),
        peer,
    })
}
