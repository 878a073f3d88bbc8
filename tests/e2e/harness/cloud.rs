//! Reads and changes AWS load balancers directly, as another user of the account would.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_elasticloadbalancing as elb;
use aws_sdk_elasticloadbalancingv2 as elbv2;
use elb::config::{Credentials, SharedCredentialsProvider};
use serde_json::{Value, json};

use super::sandbox::Endpoints;
use super::{RUNTIME, eventually, text, with};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Classic,
    Nlb,
    /// Only Ingresses and Gateways get an ALB.
    Alb,
    /// The Service has a load balancer class that the cloud provider ignores. Use this to test only
    /// the Service, or to build the load balancer in the test.
    NeverBuilt,
}

impl Kind {
    /// Returns `spec` with the fields that ask for this kind of load balancer.
    pub fn spec(self, spec: Value) -> Value {
        let choice = match self {
            Self::Classic => json!({}),
            Self::Nlb => json!({"endpointPublishingStrategy": {
                "type": "LoadBalancerService",
                "loadBalancer": {"providerParameters": {"type": "AWS", "aws": {"type": "NLB"}}},
            }}),
            Self::Alb => panic!("no Service has an ALB"),
            Self::NeverBuilt => json!({"service": {"loadBalancerClass": "example.com/nobody"}}),
        };
        with(choice, spec)
    }
}

/// Returns the name that the cloud provider gives the load balancer of `service`.
pub(super) fn provider_name(service: &Value) -> String {
    let uid = text(&service["metadata"]["uid"]).replace('-', "");
    format!("a{}", &uid[..31])
}

pub struct Cloud {
    pub(super) elb: elb::Client,
    pub(super) elbv2: elbv2::Client,
    pub(super) ec2: aws_sdk_ec2::Client,
    pub(super) subnet: OnceLock<aws_sdk_ec2::types::Subnet>,
}

impl Cloud {
    pub(super) fn new(endpoints: &Endpoints) -> Self {
        let keys = Credentials::new("testing", "testing", None, None, "tests");
        let config = SdkConfig::builder()
            .behavior_version(BehaviorVersion::latest())
            .http_client(aws_smithy_http_client::Builder::new().build_http())
            .credentials_provider(SharedCredentialsProvider::new(keys))
            .region(Region::new(endpoints.region.clone()))
            .endpoint_url(&endpoints.aws_endpoint)
            .build();
        Self {
            elb: elb::Client::new(&config),
            elbv2: elbv2::Client::new(&config),
            ec2: aws_sdk_ec2::Client::new(&config),
            subnet: OnceLock::new(),
        }
    }

    /// Returns the load balancer that was built for `service`, and panics if there is none.
    pub(super) fn behind(&self, service: &Value) -> LoadBalancer<'_> {
        let found = self.find(service);
        found.unwrap_or_else(|| panic!("AWS has no load balancer {}", provider_name(service)))
    }

    pub fn find(&self, service: &Value) -> Option<LoadBalancer<'_>> {
        let name = provider_name(service);
        // The AWS Load Balancer Controller chooses its own name, which is part of the address.
        let address = service["status"]["loadBalancer"]["ingress"][0]["hostname"].as_str();
        self.classic(&name)
            .or_else(|| self.nlb(&name))
            .or_else(|| self.at(address?))
    }

    /// Finds the NLB or ALB with this DNS name.
    pub fn at(&self, address: &str) -> Option<LoadBalancer<'_>> {
        let label = address.trim_start_matches("internal-").split('.').next()?;
        self.nlb(label.rsplit_once('-')?.0)
    }

    pub(super) fn classic(&self, name: &str) -> Option<LoadBalancer<'_>> {
        let request = self.elb.describe_load_balancers().load_balancer_names(name);
        let answer = RUNTIME.block_on(request.send()).ok()?;
        let found = answer.load_balancer_descriptions().first()?;
        Some(LoadBalancer {
            cloud: self,
            kind: Kind::Classic,
            id: name.into(),
            address: found.dns_name()?.into(),
            scheme: found.scheme()?.into(),
            parts: vec![name.into()],
            security_groups: found.security_groups().to_vec(),
        })
    }

    /// Finds the NLB or ALB with this name.
    pub fn nlb(&self, name: &str) -> Option<LoadBalancer<'_>> {
        let request = self.elbv2.describe_load_balancers().names(name);
        let answer = RUNTIME.block_on(request.send()).ok()?;
        let found = answer.load_balancers().first()?;
        let arn = found.load_balancer_arn()?;
        let request = self.elbv2.describe_listeners().load_balancer_arn(arn);
        let listeners = RUNTIME.block_on(request.send()).expect("DescribeListeners");
        let request = self.elbv2.describe_target_groups().load_balancer_arn(arn);
        let groups = RUNTIME
            .block_on(request.send())
            .expect("DescribeTargetGroups");
        let listeners = listeners
            .listeners()
            .iter()
            .filter_map(|it| it.listener_arn());
        let is_alb = found.r#type() == Some(&elbv2::types::LoadBalancerTypeEnum::Application);
        let rules: Vec<_> = listeners
            .clone()
            .filter(|_| is_alb)
            .flat_map(|it| self.rules(it))
            .collect();
        let parts = [arn]
            .into_iter()
            .chain(listeners)
            .chain(rules.iter().map(String::as_str))
            .chain(
                groups
                    .target_groups()
                    .iter()
                    .filter_map(|it| it.target_group_arn()),
            );
        Some(LoadBalancer {
            cloud: self,
            kind: if is_alb { Kind::Alb } else { Kind::Nlb },
            id: arn.into(),
            address: found.dns_name()?.into(),
            scheme: found.scheme()?.as_str().into(),
            parts: parts.map(String::from).collect(),
            security_groups: found.security_groups().to_vec(),
        })
    }

    /// Returns the ARNs of a listener's rules, except for the default rule, which cannot be tagged.
    fn rules(&self, listener: &str) -> Vec<String> {
        let request = self.elbv2.describe_rules().listener_arn(listener);
        let answer = RUNTIME.block_on(request.send()).expect("DescribeRules");
        let rules = answer
            .rules()
            .iter()
            .filter(|it| it.is_default() != Some(true));
        rules
            .filter_map(|it| it.rule_arn())
            .map(String::from)
            .collect()
    }
}

pub struct LoadBalancer<'a> {
    cloud: &'a Cloud,
    pub kind: Kind,
    /// The name of a Classic load balancer, or the ARN of an NLB or ALB.
    pub id: String,
    pub address: String,
    pub scheme: String,
    /// The load balancer itself, then its listeners, rules and target groups.
    pub parts: Vec<String>,
    pub security_groups: Vec<String>,
}

impl LoadBalancer<'_> {
    /// Returns whether the load balancer still exists in AWS.
    pub fn exists(&self) -> bool {
        if self.kind == Kind::Classic {
            return self.cloud.classic(&self.id).is_some();
        }
        let request = self
            .cloud
            .elbv2
            .describe_load_balancers()
            .load_balancer_arns(&self.id);
        RUNTIME.block_on(request.send()).is_ok()
    }

    /// Returns every tag of one part, including the cloud provider's own tags.
    pub fn all_tags(&self, part: &str) -> BTreeMap<String, String> {
        let entry = |key: &str, value: Option<&str>| (key.into(), value.unwrap_or("").into());
        if self.kind == Kind::Classic {
            let request = self.cloud.elb.describe_tags().load_balancer_names(part);
            let answer = RUNTIME.block_on(request.send()).expect("DescribeTags");
            let tags = answer.tag_descriptions().iter().flat_map(|it| it.tags());
            tags.map(|tag| entry(tag.key(), tag.value())).collect()
        } else {
            let request = self.cloud.elbv2.describe_tags().resource_arns(part);
            let answer = RUNTIME.block_on(request.send()).expect("DescribeTags");
            let tags = answer.tag_descriptions().iter().flat_map(|it| it.tags());
            tags.map(|tag| entry(tag.key().expect("a key"), tag.value()))
                .collect()
        }
    }

    /// Asserts that every part has exactly these tags, apart from its controller's ownership tags.
    #[track_caller]
    pub fn assert_tags(&self, expected: Value) {
        for (part, tags) in self.tags_by_part() {
            assert_eq!(tags, expected, "on {part}");
        }
    }

    /// Waits until [`Self::assert_tags`] would pass.
    #[track_caller]
    pub fn wait_for_tags(&self, expected: Value) {
        eventually(
            &format!("the tags {expected} on every part"),
            || self.tags_by_part(),
            |parts| parts.values().all(|tags| *tags == expected),
        );
    }

    /// Sets tags on every part, directly in AWS.
    pub fn tag(&self, tags: Value) {
        let tags = tags.as_object().expect("a map of tags");
        for part in &self.parts {
            if self.kind == Kind::Classic {
                let mut request = self.cloud.elb.add_tags().load_balancer_names(part);
                for (key, value) in tags {
                    let tag = elb::types::Tag::builder().key(key).value(text(value));
                    request = request.tags(tag.build().expect("a tag"));
                }
                RUNTIME.block_on(request.send()).expect("AddTags");
            } else {
                let mut request = self.cloud.elbv2.add_tags().resource_arns(part);
                for (key, value) in tags {
                    let tag = elbv2::types::Tag::builder().key(key).value(text(value));
                    request = request.tags(tag.build());
                }
                RUNTIME.block_on(request.send()).expect("AddTags");
            }
        }
    }

    /// Removes a tag from one part, directly in AWS.
    pub fn untag(&self, part: &str, key: &str) {
        if self.kind == Kind::Classic {
            let key = elb::types::TagKeyOnly::builder().key(key).build();
            let request = self
                .cloud
                .elb
                .remove_tags()
                .load_balancer_names(part)
                .tags(key);
            RUNTIME.block_on(request.send()).expect("RemoveTags");
        } else {
            let request = self
                .cloud
                .elbv2
                .remove_tags()
                .resource_arns(part)
                .tag_keys(key);
            RUNTIME.block_on(request.send()).expect("RemoveTags");
        }
    }

    /// Deletes the load balancer directly in AWS, as a clean-up job would.
    pub fn delete(&self) {
        if self.kind == Kind::Classic {
            let request = self
                .cloud
                .elb
                .delete_load_balancer()
                .load_balancer_name(&self.id);
            RUNTIME
                .block_on(request.send())
                .expect("DeleteLoadBalancer");
        } else {
            let request = self
                .cloud
                .elbv2
                .delete_load_balancer()
                .load_balancer_arn(&self.id);
            RUNTIME
                .block_on(request.send())
                .expect("DeleteLoadBalancer");
        }
    }

    pub fn tags_by_part(&self) -> BTreeMap<&str, Value> {
        let is_the_providers = |key: &str| {
            let marks = [
                "kubernetes.io/service-name",
                "kubernetes.io/cluster/",
                "elbv2.k8s.aws/cluster",
                "service.k8s.aws/stack",
                "service.k8s.aws/resource",
                "ingress.k8s.aws/",
                "ingress.eks.amazonaws.com/",
                "eks:eks-cluster-name",
                "gateway.k8s.aws.",
            ];
            marks.iter().any(|mark| key.starts_with(mark))
        };
        let tags_of = |part| {
            let tags = self.all_tags(part).into_iter();
            tags.filter(|(key, _)| !is_the_providers(key)).collect()
        };
        self.parts
            .iter()
            .map(|part| (part.as_str(), tags_of(part)))
            .collect()
    }
}
