//! The EC2 API, for the security group that a controller made for one load balancer.

use std::collections::BTreeSet;

use aws_sdk_ec2::types::Filter;
use lbsteward_core::{
    cloud::{Delivery, Failure},
    string_map::StringMap,
};

use super::{
    call::batched,
    client::Aws,
    described::{Proven, SECURITY_GROUP, pairs},
    identity,
};

/// EC2 takes this many values in the filters of one call.
const FILTER_VALUES: usize = 200;

struct Group {
    name: String,
    tags: StringMap,
}

impl Aws {
    pub(super) async fn add_security_groups(
        &self,
        proven: &mut [Proven<'_>],
        cluster: &BTreeSet<String>,
    ) {
        let attached = proven
            .iter()
            .flat_map(|proven| &proven.described.security_groups);
        let groups = batched(attached.cloned().collect(), FILTER_VALUES, |ids| {
            self.groups(ids)
        })
        .await;
        for proven in proven {
            let (lookup, described) = (proven.lookup, proven.described);
            for id in &described.security_groups {
                match groups.get(id) {
                    Some(Ok(Some(Group { name, tags })))
                        if identity::is_own_group(lookup, &described.name, name, tags)
                            && !identity::belongs_elsewhere(
                                lookup,
                                &described.itself.tags,
                                cluster,
                                tags,
                            ) =>
                    {
                        proven.add_common(SECURITY_GROUP, id.clone(), tags.clone());
                        if let Delivery::Delegated(delegate) = &mut proven.balancer.delivery {
                            delegate.uncached = Some(id.clone());
                        }
                    }
                    Some(Ok(Some(Group { tags, .. })))
                        if identity::is_shared_backend_group(tags) =>
                    {
                        if let Delivery::Delegated(delegate) = &mut proven.balancer.delivery {
                            delegate.default_tags.clone_from(tags);
                        }
                    }
                    Some(Err(failure)) => proven.balancer.unread.push(failure.clone()),
                    _ => {}
                }
            }
        }
    }

    /// `None` for one that is gone.
    async fn groups(&self, ids: Vec<String>) -> Result<Vec<(String, Option<Group>)>, Failure> {
        // Unlike a list of ids, a filter is not failed by one that is gone.
        let filter = Filter::builder()
            .name("group-id")
            .set_values(Some(ids.clone()))
            .build();
        let request = self.ec2.describe_security_groups().filters(filter);
        let groups = self.caller.list(
            "ec2:DescribeSecurityGroups",
            "security groups",
            "the list of security groups",
            |token| request.clone().set_next_token(token).send(),
            |page| (page.security_groups, page.next_token),
        );
        let groups = groups.await?.into_iter().filter_map(|group| {
            let tags = pairs(group.tags().iter().map(|tag| (tag.key(), tag.value())));
            let name = group.group_name?;
            Some((group.group_id?, Some(Group { name, tags })))
        });
        Ok(ids.into_iter().map(|id| (id, None)).chain(groups).collect())
    }
}
