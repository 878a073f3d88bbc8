//! The account's resources, and the load balancers of Services as the cloud controller builds them.

use std::collections::{BTreeMap, HashMap};

use super::application::Rule;

pub const REGION: &str = "us-east-1";
pub const CLUSTER: &str = "bench";
pub const CLUSTER_TAG: &str = "kubernetes.io/cluster/bench";
/// The security group of every load balancer lets in this range, and no other.
pub const CLIENTS: &str = "203.0.113.0/24";

pub type Tags = BTreeMap<String, String>;

#[derive(Default)]
pub struct Account {
    /// Each new NLB gets a security group of its own.
    pub gives_nlbs_groups: bool,
    /// Every listener ends TLS.
    pub ends_tls: bool,
    /// By name.
    pub(super) classic: HashMap<String, Classic>,
    /// The NLBs and the ALBs, by ARN.
    pub(super) network: HashMap<String, Network>,
    pub(super) network_arns: HashMap<String, String>,
    /// By the ARN of their listener.
    pub(super) rules: HashMap<String, Vec<Rule>>,
    /// Names by ID.
    pub(super) groups: HashMap<String, String>,
    /// Of every resource, by its name, ARN or ID.
    pub(super) tags: HashMap<String, Tags>,
}

pub(super) struct Classic {
    pub address: String,
    pub group: String,
    pub ports: Vec<i64>,
}

pub(super) struct Network {
    pub name: String,
    pub address: String,
    pub is_application: bool,
    pub groups: Vec<String>,
    pub listeners: Vec<Listener>,
}

pub(super) struct Listener {
    pub arn: String,
    pub port: i64,
    /// The listener of an ALB has none, and answers 404 unless a rule matches.
    pub target_group: Option<String>,
}

impl Account {
    /// With a security group of its own. Returns its address.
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

    /// With a listener and a target group for each port. Returns its address.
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
        let balancer = Network {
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

    pub(super) fn build_group(&mut self, name: String, tags: Tags) -> String {
        let group = format!("sg-{:017x}", self.tags.len());
        self.groups.insert(group.clone(), name);
        self.tags.insert(group.clone(), tags);
        group
    }

    pub fn resources(&self) -> usize {
        self.tags.len()
    }

    pub(super) fn lacking(&self, key: &str, value: &str) -> usize {
        let lacks = |tags: &&Tags| tags.get(key).is_none_or(|it| it != value);
        self.tags.values().filter(lacks).count()
    }
}
