//! Reads an AWS load balancer's attributes: access logs, deletion protection, and whether the
//! internet can reach it over IPv6. That costs one call per load balancer, so the attributes are
//! read in only two cases: a policy requires a setting such as access logs, or the load balancer is
//! internal and has IPv6.

use std::collections::BTreeSet;

use lbsteward_core::cloud::{Attributes, Failure};

use crate::cloud::aws::{
    call::{batched, incomplete},
    client::Aws,
    described::{ProvenBalancer, is_elbv2, pairs},
};

const ACTION: &str = "elasticloadbalancing:DescribeLoadBalancerAttributes";

impl Aws {
    /// Sets `listing.attributes` on each load balancer that needs them and has none cached, and
    /// clears them where they are not needed. `proven` holds the load balancers whose ownership has
    /// been checked.
    pub(super) async fn add_attributes(&self, proven: &mut [ProvenBalancer<'_>]) {
        let mut lacking = Vec::new();
        for it in proven {
            if !it.lookup.reads_settings && !it.described.is_internal_with_ipv6() {
                it.listing.attributes = None;
            } else if !matches!(it.listing.attributes, Some(Ok(_))) {
                lacking.push(it);
            }
        }
        let ids = BTreeSet::from_iter(lacking.iter().map(|it| it.described.itself.id.clone()));
        // The API takes one load balancer per call, so each batch is a single ID.
        let answers = batched(ids, 1, |ids| async move {
            let id = ids.concat();
            let attributes = self.attributes(&id).await?;
            Ok(vec![(id, attributes)])
        })
        .await;
        for it in lacking {
            let answer = answers.get(&it.described.itself.id);
            it.listing.attributes = Some(it.known(answer, "the load balancer").copied());
        }
    }

    async fn attributes(&self, id: &str) -> Result<Attributes, Failure> {
        let no_attributes = || incomplete("the load balancer's attributes");
        if !is_elbv2(id) {
            let request = self.classic.describe_load_balancer_attributes();
            let request = request.load_balancer_name(id).send();
            let output = self.caller.call(ACTION, "load balancers", request).await?;
            let all = output.load_balancer_attributes.ok_or_else(no_attributes)?;
            return Ok(Attributes {
                has_access_logs: all.access_log.is_some_and(|it| it.enabled),
                ..Attributes::default()
            });
        }
        let request = self.network.describe_load_balancer_attributes();
        let request = request.load_balancer_arn(id).send();
        let output = self.caller.call(ACTION, "load balancers", request).await?;
        let all = output.attributes.ok_or_else(no_attributes)?;
        let all = pairs(all.iter().map(|it| (it.key(), it.value())));
        let is = |key: &str, value: &str| {
            all.get(key)
                .is_some_and(|it| it.eq_ignore_ascii_case(value))
        };
        Ok(Attributes {
            has_access_logs: is("access_logs.s3.enabled", "true"),
            has_deletion_protection: is("deletion_protection.enabled", "true"),
            admits_internet_gateway: is("ipv6.deny_all_igw_traffic", "false"),
        })
    }
}
