//! Reads Network and Application load balancers from AWS's ELBv2 API: their descriptions, their
//! target health, and the tags of any ELBv2 resource. Functions with `network` in their name handle
//! ALBs as well as NLBs.

use std::collections::BTreeSet;

use aws_sdk_elasticloadbalancingv2::types::{
    LoadBalancer, LoadBalancerSchemeEnum, LoadBalancerStateEnum, TargetHealthStateEnum,
};
use lbsteward_core::{
    api::Scope,
    cloud::{CloudResource, Failure, State},
    string_map::StringMap,
};

use super::{
    call::{BatchResults, ELB_BATCH, batched, incomplete},
    client::Aws,
    described::{
        BalancerDescription, BalancerKind, LOAD_BALANCER, ids, pairs, timestamp, with_tags,
    },
};

/// The resource name for error messages, as in "AWS denies ACTION on ELBv2 resources".
const RESOURCE_LABEL: &str = "ELBv2 resources";

impl Aws {
    /// Describes the NLBs and ALBs with these names, including their tags.
    pub(super) async fn describe_network(
        &self,
        names: BTreeSet<String>,
    ) -> BatchResults<BalancerDescription> {
        let described = batched(names, ELB_BATCH, |names| self.network_balancers(names)).await;
        let tags = batched(ids(&described), ELB_BATCH, |arns| self.network_tags(arns)).await;
        with_tags(described, tags)
    }

    async fn network_balancers(
        &self,
        names: Vec<String>,
    ) -> Result<Vec<(String, BalancerDescription)>, Failure> {
        let request = self
            .network
            .describe_load_balancers()
            .set_names(Some(names));
        let action = "elasticloadbalancing:DescribeLoadBalancers";
        let output = self
            .caller
            .call(action, RESOURCE_LABEL, request.send())
            .await?;
        Ok(output
            .load_balancers()
            .iter()
            .filter_map(described)
            .collect())
    }

    pub(super) async fn has_healthy_target(&self, group: &str) -> Result<bool, Failure> {
        let request = self
            .network
            .describe_target_health()
            .target_group_arn(group);
        let action = "elasticloadbalancing:DescribeTargetHealth";
        let output = self.caller.call(action, group, request.send()).await?;
        let targets = output
            .target_health_descriptions
            .ok_or_else(|| incomplete("the targets' health"))?;
        let mut states = targets.iter().filter_map(|it| it.target_health()?.state());
        Ok(states.any(|state| *state == TargetHealthStateEnum::Healthy))
    }

    pub(super) async fn network_tags(
        &self,
        arns: Vec<String>,
    ) -> Result<Vec<(String, StringMap)>, Failure> {
        let request = self.network.describe_tags().set_resource_arns(Some(arns));
        let action = "elasticloadbalancing:DescribeTags";
        let output = self
            .caller
            .call(action, RESOURCE_LABEL, request.send())
            .await?;
        let descriptions = output.tag_descriptions().iter().filter_map(|description| {
            let tags = description
                .tags()
                .iter()
                .map(|tag| (tag.key(), tag.value()));
            Some((description.resource_arn()?.to_owned(), pairs(tags)))
        });
        Ok(descriptions.collect())
    }
}

/// Converts the SDK's description, and returns it with the load balancer's name. The tags are left
/// empty. Returns `None` if the name, the ARN, the DNS name or the scheme is missing.
pub(super) fn described(balancer: &LoadBalancer) -> Option<(String, BalancerDescription)> {
    let name = balancer.load_balancer_name()?.to_owned();
    let arn = balancer.load_balancer_arn()?;
    let described = BalancerDescription {
        name: name.clone(),
        dns_name: balancer.dns_name()?.to_owned(),
        kind: match balancer.r#type() {
            Some(aws_sdk_elasticloadbalancingv2::types::LoadBalancerTypeEnum::Application) => {
                BalancerKind::Alb
            }
            _ => BalancerKind::Nlb,
        },
        vpc: balancer.vpc_id.clone(),
        created: timestamp(balancer.created_time()),
        scope: match balancer.scheme()? {
            LoadBalancerSchemeEnum::Internal => Scope::Internal,
            _ => Scope::External,
        },
        state: state(arn, balancer.state().and_then(|state| state.code())),
        backends: Vec::new(),
        security_groups: balancer.security_groups().to_vec(),
        has_ipv6: (balancer.ip_address_type())
            .is_some_and(|it| it.as_str().starts_with("dualstack")),
        subnets: (balancer.availability_zones().iter())
            .filter_map(|it| it.subnet_id.clone())
            .collect(),
        listeners: Vec::new(),
        itself: CloudResource::exclusive(LOAD_BALANCER, arn.to_owned(), StringMap::new()),
    };
    Some((name, described))
}

fn state(arn: &str, code: Option<&LoadBalancerStateEnum>) -> State {
    match code {
        Some(LoadBalancerStateEnum::Active) => State::Active,
        Some(LoadBalancerStateEnum::ActiveImpaired) => State::Failed(format!(
            "load balancer {arn} is active_impaired: it lacks what it needs to scale; check for free addresses in its subnets"
        )),
        Some(LoadBalancerStateEnum::Failed) => State::Failed(format!(
            "load balancer {arn} is in state failed: AWS could not set it up; delete its Service to have it built again"
        )),
        _ => State::Provisioning(format!("AWS is still provisioning load balancer {arn}")),
    }
}
