//! Lists the AWS resources that carry this cluster's ownership tag, so that `audit` can find
//! orphans. The ELB APIs cannot filter by tag, so this lists all of the account's load balancers,
//! target groups and security groups in the region.

use std::{
    collections::{BTreeSet, HashMap},
    sync::atomic::{AtomicUsize, Ordering},
};

use lbsteward_core::{
    cloud::{CloudResource, ClusterResource, Failure},
    string_map::StringMap,
};

use super::{
    call::{ELB_BATCH, batched},
    classic,
    client::Aws,
    described::{BalancerDescription, SECURITY_GROUP, TARGET_GROUP, pairs},
    elbv2, identity,
};
use crate::cloud::interface::Progress;

/// The largest page size that the ELB APIs allow.
const PAGE: i32 = 400;
const SECURITY_GROUP_PAGE: i32 = 200;
const LIST: &str = "elasticloadbalancing:DescribeLoadBalancers";

/// A listed resource whose owner has not been determined yet.
struct ListedResource {
    resource: CloudResource,
    name: String,
    vpc: Option<String>,
    /// The load balancer's description. `None` for a target group or a security group.
    described: Option<BalancerDescription>,
}

impl Aws {
    /// Returns this cluster's load balancers, and its target groups and security groups that no
    /// load balancer uses.
    pub(super) async fn cluster_resources(
        &self,
        progress: Progress<'_>,
    ) -> Result<Vec<ClusterResource>, Failure> {
        let ours = self.cluster_ids().await?;
        let vpcs = self.vpcs().await?;
        // List the load balancers last. Otherwise, if one is created between the calls, its
        // security groups would be listed without it, and would look unused.
        let mut listed = self.all_security_groups().await?;
        let target_groups = self.all_target_groups().await?;
        let balancers = self.all_balancers(|it| it).await?;

        // `parts` maps each load balancer's ID to the target groups and security groups that belong
        // to it. Only the groups that no load balancer uses end up in `listed`.
        let mut parts = HashMap::<String, Vec<String>>::new();
        for (group, balancers) in target_groups {
            for balancer in &balancers {
                parts
                    .entry(balancer.clone())
                    .or_default()
                    .push(group.resource.to_string());
            }
            listed.extend(balancers.is_empty().then_some(group));
        }
        let mut users = HashMap::<&String, Vec<&String>>::new();
        for balancer in &balancers {
            balancer
                .security_groups
                .iter()
                .for_each(|id| users.entry(id).or_default().push(&balancer.itself.id));
        }
        // A security group counts as a part if only one load balancer uses it, and one of this
        // cluster's controllers created it.
        for group in listed.extract_if(.., |it| users.contains_key(&it.resource.id)) {
            if let [only] = users[&group.resource.id][..]
                && identity::origin(&group.name, &group.resource.tags, &ours).is_some()
            {
                parts
                    .entry(only.clone())
                    .or_default()
                    .push(group.resource.to_string());
            }
        }
        listed.extend(balancers.into_iter().map(|it| ListedResource {
            resource: it.itself.clone(),
            name: it.name.clone(),
            vpc: it.vpc.clone(),
            described: Some(it),
        }));
        listed.retain(|it| vpcs.may_contain(it.vpc.as_ref()));
        self.add_tags(&mut listed, progress).await?;

        let to_cluster_resource = |ListedResource {
                                       resource,
                                       name,
                                       described,
                                       ..
                                   }| {
            let mut origin = identity::origin(&name, &resource.tags, &ours)?;
            // A resource with `is_deleted_by_controller` is not an orphan while its Kubernetes
            // object exists. Clear the flag for a load balancer, which is an orphan as soon as its
            // object points to another one.
            origin.is_deleted_by_controller &= described.is_none();
            let described = described.as_ref();
            let kind = if resource.kind == TARGET_GROUP {
                "TargetGroup"
            } else {
                "SecurityGroup"
            };
            Some(ClusterResource {
                kind: described.map_or(kind.to_owned(), |it| it.kind.to_string()),
                address: described.map(|it| it.dns_name.clone()),
                scope: described.map(|it| it.scope),
                created: described.and_then(|it| it.created),
                parts: parts.remove(&resource.id).unwrap_or_default(),
                resource,
                name,
                origin,
            })
        };
        Ok(listed.into_iter().filter_map(to_cluster_resource).collect())
    }

    /// Reads the tags of the load balancers and target groups in `listed`. Removes the resources
    /// that have been deleted since they were listed.
    async fn add_tags(
        &self,
        listed: &mut Vec<ListedResource>,
        progress: Progress<'_>,
    ) -> Result<(), Failure> {
        let ids = listed
            .iter()
            .filter(|it| it.resource.kind != SECURITY_GROUP)
            .map(|it| it.resource.id.clone());
        let (arns, names): (BTreeSet<_>, BTreeSet<_>) = ids.partition(|id| id.starts_with("arn:"));
        let (total, done) = (arns.len() + names.len(), AtomicUsize::new(0));
        let report_progress = |batch: &[String]| {
            progress(
                total.min(done.fetch_add(batch.len(), Ordering::Relaxed) + batch.len()),
                total,
            )
        };
        let mut tags = batched(names, ELB_BATCH, |names| {
            report_progress(&names);
            self.classic_tags(names)
        })
        .await;
        tags.extend(
            batched(arns, ELB_BATCH, |arns| {
                report_progress(&arns);
                self.network_tags(arns)
            })
            .await,
        );
        listed
            .retain(|it| it.resource.kind == SECURITY_GROUP || tags.contains_key(&it.resource.id));
        for ListedResource { resource, .. } in listed {
            if let Some(tags) = tags.remove(&resource.id) {
                resource.tags = tags?;
            }
        }
        Ok(())
    }

    /// Lists all load balancers, and converts each with `convert`. The conversion runs page by
    /// page, so a caller that needs only the names never holds more than one page of descriptions.
    pub(super) async fn all_balancers<T>(
        &self,
        convert: fn(BalancerDescription) -> T,
    ) -> Result<Vec<T>, Failure> {
        let convert_page = |all: Vec<(String, BalancerDescription)>| {
            Vec::from_iter(all.into_iter().map(|it| convert(it.1)))
        };
        let request = self.classic.describe_load_balancers().page_size(PAGE);
        let classic = self.caller.list(
            LIST,
            "all Classic load balancers",
            "the list of Classic load balancers",
            |marker| request.clone().set_marker(marker).send(),
            |page| {
                let all = page.load_balancer_descriptions;
                let all =
                    all.map(|it| convert_page(it.iter().filter_map(classic::described).collect()));
                (all, page.next_marker)
            },
        );
        let mut all = classic.await?;
        let request = self.network.describe_load_balancers().page_size(PAGE);
        let others = self.caller.list(
            LIST,
            "all NLBs and ALBs",
            "the list of NLBs and ALBs",
            |marker| request.clone().set_marker(marker).send(),
            |page| {
                // `described` skips Gateway Load Balancers, which have no address. No Kubernetes
                // controller creates them.
                let all = page.load_balancers;
                let all =
                    all.map(|it| convert_page(it.iter().filter_map(elbv2::described).collect()));
                (all, page.next_marker)
            },
        );
        all.extend(others.await?);
        Ok(all)
    }

    /// Lists all target groups, each with the ARNs of the load balancers that use it.
    async fn all_target_groups(&self) -> Result<Vec<(ListedResource, Vec<String>)>, Failure> {
        let request = self.network.describe_target_groups().page_size(PAGE);
        let groups = self.caller.list(
            "elasticloadbalancing:DescribeTargetGroups",
            "all target groups",
            "the list of target groups",
            |marker| request.clone().set_marker(marker).send(),
            |page| (page.target_groups, page.next_marker),
        );
        let groups = groups.await?.into_iter().filter_map(|it| {
            let arn = it.target_group_arn?;
            let group = ListedResource {
                resource: CloudResource::exclusive(TARGET_GROUP, arn, StringMap::new()),
                name: it.target_group_name?,
                vpc: it.vpc_id,
                described: None,
            };
            Some((group, it.load_balancer_arns.unwrap_or_default()))
        });
        Ok(groups.collect())
    }

    async fn all_security_groups(&self) -> Result<Vec<ListedResource>, Failure> {
        let request = self
            .ec2
            .describe_security_groups()
            .max_results(SECURITY_GROUP_PAGE);
        let groups = self.caller.list(
            "ec2:DescribeSecurityGroups",
            "all security groups",
            "the list of security groups",
            |token| request.clone().set_next_token(token).send(),
            |page| (page.security_groups, page.next_token),
        );
        let groups = groups.await?.into_iter().filter_map(|it| {
            let tags = pairs(it.tags().iter().map(|tag| (tag.key(), tag.value())));
            Some(ListedResource {
                resource: CloudResource::exclusive(SECURITY_GROUP, it.group_id?, tags),
                name: it.group_name?,
                vpc: it.vpc_id,
                described: None,
            })
        });
        Ok(groups.collect())
    }
}
