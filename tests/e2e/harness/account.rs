//! Security groups and load balancers that a test creates in the AWS account itself.

use std::collections::BTreeMap;

use aws_sdk_ec2::types::{Filter, ResourceType, Subnet, Tag, TagSpecification};
use aws_sdk_elasticloadbalancing as elb;
use aws_sdk_elasticloadbalancingv2::types as v2;

use super::{
    RUNTIME,
    cloud::{Cloud, Kind, LoadBalancer},
};

pub type Tags = BTreeMap<String, String>;

/// The default ports of an IngressController.
const PORTS: [i32; 2] = [80, 443];

pub(super) const CLUSTER_TAG: &str = "kubernetes.io/cluster/sandbox";

impl Cloud {
    /// Creates a security group with the cluster's ownership tag, and returns its ID.
    pub fn create_security_group(&self, name: &str) -> String {
        self.create_group_with(name, &Tags::new())
    }

    pub(super) fn create_group_with(&self, name: &str, tags: &Tags) -> String {
        let tag = |key: &str, value: &str| Tag::builder().key(key).value(value).build();
        let tags = TagSpecification::builder()
            .resource_type(ResourceType::SecurityGroup)
            .set_tags(Some(
                tags.iter().map(|(key, value)| tag(key, value)).collect(),
            ))
            .tags(tag(CLUSTER_TAG, "owned"));
        let request = self
            .ec2
            .create_security_group()
            .group_name(name)
            .description(name);
        let request = request
            .set_vpc_id(self.subnet().vpc_id.clone())
            .tag_specifications(tags.build());
        let answer = RUNTIME
            .block_on(request.send())
            .expect("CreateSecurityGroup");
        answer.group_id.expect("an ID")
    }

    pub fn tag_security_group(&self, id: &str, key: &str, value: &str) {
        let tag = Tag::builder().key(key).value(value).build();
        let request = self.ec2.create_tags().resources(id).tags(tag);
        RUNTIME.block_on(request.send()).expect("CreateTags");
    }

    pub fn delete_security_group(&self, id: &str) {
        let request = self.ec2.delete_security_group().group_id(id);
        RUNTIME
            .block_on(request.send())
            .expect("DeleteSecurityGroup");
    }

    /// Returns the tags of a security group, without the cluster's ownership tag.
    pub fn security_group_tags(&self, id: &str) -> serde_json::Value {
        let request = self.ec2.describe_security_groups().group_ids(id);
        let answer = RUNTIME
            .block_on(request.send())
            .expect("DescribeSecurityGroups");
        let tags = answer.security_groups()[0].tags().iter();
        tags.map(|tag| (tag.key().expect("a key"), tag.value().unwrap_or_default()))
            .filter(|(key, _)| *key != CLUSTER_TAG)
            .collect()
    }

    pub fn create_classic(
        &self,
        name: &str,
        scheme: &str,
        group: &str,
        tags: &Tags,
    ) -> LoadBalancer<'_> {
        let listeners = PORTS.into_iter().flat_map(|port| {
            let listener = elb::types::Listener::builder().protocol("TCP");
            listener
                .load_balancer_port(port)
                .instance_port(30080)
                .build()
        });
        let tags = tags
            .iter()
            .flat_map(|(key, value)| elb::types::Tag::builder().key(key).value(value).build());
        let request = self
            .elb
            .create_load_balancer()
            .load_balancer_name(name)
            .scheme(scheme)
            .set_listeners(Some(listeners.collect()))
            .subnets(self.subnet().subnet_id().expect("an ID"))
            .security_groups(group)
            .set_tags(Some(tags.collect()));
        RUNTIME
            .block_on(request.send())
            .expect("CreateLoadBalancer");
        let node = elb::types::Instance::builder().instance_id(self.node_instance());
        let request = self
            .elb
            .register_instances_with_load_balancer()
            .load_balancer_name(name);
        RUNTIME
            .block_on(request.instances(node.build()).send())
            .expect("RegisterInstancesWithLoadBalancer");
        self.classic(name).expect("it was just created")
    }

    /// Creates an NLB whose listeners share one target group.
    pub fn create_nlb(&self, name: &str, scheme: &str, tags: &Tags) -> LoadBalancer<'_> {
        let tags = tags
            .iter()
            .map(|(key, value)| v2::Tag::builder().key(key).value(value).build());
        let tags = Some(tags.collect::<Vec<_>>());
        let request = self
            .elbv2
            .create_load_balancer()
            .name(name)
            .r#type(v2::LoadBalancerTypeEnum::Network)
            .scheme(scheme.into())
            .subnets(self.subnet().subnet_id().expect("an ID"))
            .set_tags(tags.clone());
        let balancer = RUNTIME
            .block_on(request.send())
            .expect("CreateLoadBalancer");
        let request = self
            .elbv2
            .create_target_group()
            .name(name)
            .protocol(v2::ProtocolEnum::Tcp)
            .port(30080)
            .set_vpc_id(self.subnet().vpc_id.clone())
            .set_tags(tags.clone());
        let group = RUNTIME.block_on(request.send()).expect("CreateTargetGroup");
        let group = group.target_groups()[0].target_group_arn.clone();
        let node = v2::TargetDescription::builder().id(self.node_instance());
        let request = self
            .elbv2
            .register_targets()
            .set_target_group_arn(group.clone());
        RUNTIME
            .block_on(request.targets(node.build()).send())
            .expect("RegisterTargets");
        let forward = v2::Action::builder()
            .r#type(v2::ActionTypeEnum::Forward)
            .set_target_group_arn(group);
        for port in PORTS {
            let request = self
                .elbv2
                .create_listener()
                .set_load_balancer_arn(balancer.load_balancers()[0].load_balancer_arn.clone())
                .protocol(v2::ProtocolEnum::Tcp)
                .port(port)
                .default_actions(forward.clone().build())
                .set_tags(tags.clone());
            RUNTIME.block_on(request.send()).expect("CreateListener");
        }
        self.nlb(name).expect("it was just created")
    }

    /// Adds an untagged listener that forwards to one of the NLB's target groups. Returns the
    /// listener's ARN.
    pub fn add_listener(&self, nlb: &LoadBalancer, port: i32) -> String {
        let group = nlb.parts.iter().find(|it| it.contains(":targetgroup/"));
        let forward = v2::Action::builder()
            .r#type(v2::ActionTypeEnum::Forward)
            .set_target_group_arn(group.cloned());
        let request = self
            .elbv2
            .create_listener()
            .load_balancer_arn(&nlb.id)
            .protocol(v2::ProtocolEnum::Tcp)
            .port(port)
            .default_actions(forward.build());
        let answer = RUNTIME.block_on(request.send()).expect("CreateListener");
        answer.listeners()[0].listener_arn.clone().expect("an ARN")
    }

    pub fn delete_listener(&self, nlb: &LoadBalancer, port: i32) {
        let request = self.elbv2.describe_listeners().load_balancer_arn(&nlb.id);
        let all = RUNTIME.block_on(request.send()).expect("DescribeListeners");
        let found = all.listeners().iter().find(|it| it.port == Some(port));
        let arn = found.and_then(|it| it.listener_arn()).expect("a listener");
        let request = self.elbv2.delete_listener().listener_arn(arn);
        RUNTIME.block_on(request.send()).expect("DeleteListener");
    }

    /// Creates a Classic load balancer or an NLB without targets, in one AWS call.
    pub fn create_bare(&self, name: &str, kind: Kind, tags: &Tags) {
        let subnet = self.subnet().subnet_id().expect("an ID");
        if kind == Kind::Classic {
            let listener = elb::types::Listener::builder()
                .protocol("TCP")
                .load_balancer_port(80)
                .instance_port(80)
                .build();
            let tags = tags
                .iter()
                .flat_map(|(key, value)| elb::types::Tag::builder().key(key).value(value).build());
            let request = self
                .elb
                .create_load_balancer()
                .load_balancer_name(name)
                .listeners(listener.expect("a listener"));
            RUNTIME
                .block_on(
                    request
                        .subnets(subnet)
                        .set_tags(Some(tags.collect()))
                        .send(),
                )
                .expect("CreateLoadBalancer");
        } else {
            let tags = tags
                .iter()
                .map(|(key, value)| v2::Tag::builder().key(key).value(value).build());
            let request = self
                .elbv2
                .create_load_balancer()
                .name(name)
                .r#type(v2::LoadBalancerTypeEnum::Network);
            RUNTIME
                .block_on(
                    request
                        .subnets(subnet)
                        .set_tags(Some(tags.collect()))
                        .send(),
                )
                .expect("CreateLoadBalancer");
        }
    }

    /// Creates a target group that no load balancer uses, and returns its ARN.
    pub fn create_target_group(&self, name: &str, tags: &Tags) -> String {
        let tags = tags
            .iter()
            .map(|(key, value)| v2::Tag::builder().key(key).value(value).build());
        let request = self
            .elbv2
            .create_target_group()
            .name(name)
            .protocol(v2::ProtocolEnum::Tcp)
            .port(30080);
        let request = request
            .set_vpc_id(self.subnet().vpc_id.clone())
            .set_tags(Some(tags.collect()));
        let answer = RUNTIME.block_on(request.send()).expect("CreateTargetGroup");
        answer.target_groups()[0]
            .target_group_arn
            .clone()
            .expect("an ARN")
    }

    /// Creates a VPC that contains an NLB, a target group and a security group. All three get this
    /// name and these tags.
    pub fn create_in_another_vpc(&self, name: &str, tags: &Tags) {
        const CIDR: &str = "10.9.0.0/24";
        let request = self.ec2.create_vpc().cidr_block(CIDR);
        let answer = RUNTIME.block_on(request.send()).expect("CreateVpc");
        let vpc = answer.vpc.and_then(|it| it.vpc_id);
        let request = self.ec2.create_subnet().set_vpc_id(vpc).cidr_block(CIDR);
        let answer = RUNTIME.block_on(request.send()).expect("CreateSubnet");
        let elsewhere = Self {
            elb: self.elb.clone(),
            elbv2: self.elbv2.clone(),
            ec2: self.ec2.clone(),
            subnet: answer.subnet.expect("a subnet").into(),
        };
        elsewhere.create_bare(name, Kind::Nlb, tags);
        elsewhere.create_target_group(name, tags);
        elsewhere.create_group_with(name, tags);
    }

    fn node_instance(&self) -> String {
        let answer = RUNTIME
            .block_on(self.ec2.describe_instances().send())
            .expect("DescribeInstances");
        let instance = &answer.reservations()[0].instances()[0];
        instance.instance_id.clone().expect("an ID")
    }

    fn subnet(&self) -> &Subnet {
        self.subnet.get_or_init(|| {
            let filter = Filter::builder()
                .name("tag-key")
                .values("kubernetes.io/role/elb");
            let request = self.ec2.describe_subnets().filters(filter.build());
            let answer = RUNTIME.block_on(request.send()).expect("DescribeSubnets");
            answer.subnets()[0].clone()
        })
    }
}
