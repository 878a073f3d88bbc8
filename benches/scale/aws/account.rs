//! The resources in the benchmark's in-memory AWS account. This file also builds Classic load
//! balancers and NLBs for Services, in the shape that the cloud controller gives them.

use std::collections::{BTreeMap, HashMap};

use super::application::Rule;

pub const REGION: &str = "us-east-1";
pub const CLUSTER: &str = "bench";
pub const CLUSTER_TAG: &str = "kubernetes.io/cluster/bench";
/// The only source range that the security group of each load balancer allows.
pub const CLIENTS: &str = "203.0.113.0/24";

/// The tags of one AWS resource.
pub type Tags = BTreeMap<String, String>;

/// The load balancers and security groups of the account, with their tags.
#[derive(Default)]
pub struct Account {
    /// Whether each new NLB gets its own security group.
    pub gives_nlbs_groups: bool,
    /// Whether the listeners of Classic load balancers and NLBs terminate TLS.
    pub ends_tls: bool,
    /// The Classic load balancers, by name.
    pub(super) classic: HashMap<String, Classic>,
    /// The NLBs and the ALBs, by ARN.
    pub(super) network: HashMap<String, V2Balancer>,
    /// The ARN of each NLB and ALB, by name.
    pub(super) network_arns: HashMap<String, String>,
    /// The rules of the ALBs, by the ARN of their listener.
    pub(super) rules: HashMap<String, Vec<Rule>>,
    /// The name of each security group, by ID.
    pub(super) groups: HashMap<String, String>,
    /// The tags of every resource, by the resource's name, ARN or ID.
    pub(super) tags: HashMap<String, Tags>,
}

/// A Classic load balancer.
pub(super) struct Classic {
    pub address: String,
    /// The ID of the load balancer's security group.
    pub group: String,
    pub ports: Vec<i64>,
}

/// An NLB or an ALB.
pub(super) struct V2Balancer {
    pub name: String,
    pub address: String,
    pub is_application: bool,
    /// The IDs of the load balancer's security groups.
    pub groups: Vec<String>,
    pub listeners: Vec<Listener>,
}

/// A listener of an NLB or an ALB.
pub(super) struct Listener {
    pub arn: String,
    pub port: i64,
    /// The ARN of the default target group. An ALB's listener has none, and responds with 404
    /// unless a rule matches.
    pub target_group: Option<String>,
}

impl Account {
    /// Adds a Classic load balancer with its own security group, and returns its address.
    pub fn build_classic(&mut self, name: &str, ports: Vec<i64>, tags: &Tags) -> String {
        let serial = self.tags.len();
        let address = format!("{name}-{serial}.{REGION}.elb.amazonaws.com");
        let group = self.build_group(format!("k8s-elb-{name}"), tags.clone());
        self.tags.insert(name.to_owned(), tags.clone());
        let balancer = Classic {
            address: address.clone(),
            group,
            ports,
        };
        self.classic.insert(name.to_owned(), balancer);
        address
    }

    /// Adds an NLB with a listener and a target group for each port, and returns its address.
    pub fn build_network(&mut self, name: &str, ports: Vec<i64>, tags: &Tags) -> String {
        let id = format!("{:016x}", self.tags.len());
        let mut create = |resource: String| self.create(&resource, tags.clone());
        let arn = create(format!("loadbalancer/net/{name}/{id}"));
        let listeners = ports.into_iter().map(|port| Listener {
            arn: create(format!("listener/net/{name}/{id}/{port:016x}")),
            port,
            target_group: Some(create(format!("targetgroup/k8s-default-{port}/{id}"))),
        });
        let address = format!("{name}-{id}.elb.{REGION}.amazonaws.com");
        let balancer = V2Balancer {
            name: name.to_owned(),
            address: address.clone(),
            listeners: listeners.collect(),
            is_application: false,
            groups: Vec::from_iter(
                (self.gives_nlbs_groups)
                    .then(|| self.build_group(format!("k8s-elb-{name}"), tags.clone())),
            ),
        };
        self.network_arns.insert(name.to_owned(), arn.clone());
        self.network.insert(arn, balancer);
        address
    }

    /// Adds a resource of the ELBv2 API, and returns its ARN.
    pub(super) fn create(&mut self, resource: &str, tags: Tags) -> String {
        let arn = format!("arn:aws:elasticloadbalancing:{REGION}:123456789012:{resource}");
        self.tags.insert(arn.clone(), tags);
        arn
    }

    /// Adds a security group, and returns its ID.
    pub(super) fn build_group(&mut self, name: String, tags: Tags) -> String {
        let group = format!("sg-{:017x}", self.tags.len());
        self.groups.insert(group.clone(), name);
        self.tags.insert(group.clone(), tags);
        group
    }

    pub fn resources(&self) -> usize {
        self.tags.len()
    }

    /// Returns how many resources lack the tag `key=value`.
    pub(super) fn lacking(&self, key: &str, value: &str) -> usize {
        let lacks = |tags: &&Tags| tags.get(key).is_none_or(|it| it != value);
        self.tags.values().filter(lacks).count()
    }
}
