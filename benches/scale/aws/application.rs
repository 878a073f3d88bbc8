//! Builds ALBs in the benchmark's in-memory AWS account, in the shape that the AWS Load Balancer
//! Controller gives them for Ingresses.

use super::account::{Account, CLUSTER, Listener, REGION, Tags, V2Balancer};

/// The security group that the controller attaches to all its load balancers, in addition to each
/// load balancer's own group.
pub(super) const BACKEND_GROUP: &str = "sg-backend";
const CLUSTER_KEY: &str = "elbv2.k8s.aws/cluster";
const STACK_KEY: &str = "ingress.k8s.aws/stack";
const RESOURCE_KEY: &str = "ingress.k8s.aws/resource";
const PORT: i64 = 80;

/// An Ingress that sends the path `/NAME` to port 80 of one Service.
#[derive(Clone)]
pub struct Member {
    pub namespace: String,
    pub name: String,
    /// The name of the Service.
    pub backend: String,
}

/// A listener rule that forwards one path to a target group.
pub(super) struct Rule {
    pub arn: String,
    pub path: String,
    pub target_group: String,
}

impl Account {
    /// Adds an internet-facing ALB, and returns the DNS name for the status of its Ingresses.
    ///
    /// `stack` is the name of an Ingress group, or `NAMESPACE/NAME` for an ungrouped Ingress. The
    /// ALB has its own security group, which allows [`super::CLIENTS`]. It also has one HTTP
    /// listener on port 80, and a rule and a target group for each member. Every resource gets
    /// `tags` and the controller's ownership tags.
    pub fn build_application(&mut self, stack: &str, members: &[Member], tags: &Tags) -> String {
        let serial = self.tags.len();
        let (name, id) = (
            format!("k8s-{}-{serial:010x}", short(stack)),
            format!("{serial:016x}"),
        );
        let tags_for = |resource: &str| {
            let ownership_tags = [
                (CLUSTER_KEY, CLUSTER),
                (STACK_KEY, stack),
                (RESOURCE_KEY, resource),
            ];
            let mut tags = tags.clone();
            tags.extend(ownership_tags.map(|(key, value)| (key.to_owned(), value.to_owned())));
            tags
        };
        let listener = format!("app/{name}/{id}/{PORT:016x}");
        let rules = (1..).zip(members).map(|(priority, member): (u32, _)| Rule {
            arn: self.create(
                &format!("listener-rule/{listener}/{priority:016x}"),
                tags_for(&format!("{PORT}:{priority}")),
            ),
            path: format!("/{}", member.name),
            target_group: self.create(
                &format!("targetgroup/k8s-backend-{priority}/{id}"),
                tags_for(&format!(
                    "{}/{}-{}:{PORT}",
                    member.namespace, member.name, member.backend
                )),
            ),
        });
        let rules = rules.collect();
        let listener = Listener {
            arn: self.create(&format!("listener/{listener}"), tags_for(&PORT.to_string())),
            port: PORT,
            target_group: None,
        };
        self.rules.insert(listener.arn.clone(), rules);
        let arn = self.create(
            &format!("loadbalancer/app/{name}/{id}"),
            tags_for("LoadBalancer"),
        );
        let group = self.build_group(name.clone(), tags_for("ManagedLBSecurityGroup"));
        let address = format!("{name}-{serial}.{REGION}.elb.amazonaws.com");
        let balancer = V2Balancer {
            name: name.clone(),
            address: address.clone(),
            is_application: true,
            groups: vec![group, BACKEND_GROUP.to_owned()],
            listeners: vec![listener],
        };
        self.network_arns.insert(name, arn.clone());
        self.network.insert(arn, balancer);
        address
    }

    /// Sets the tags of an ALB's resources, as the controller would. `members` has the tags of each
    /// Ingress, in the order that was passed to `build_application`. An Ingress's rule and target
    /// group get that Ingress's tags. All other resources get the tags of every member.
    pub fn tag_application(&mut self, address: &str, members: &[Tags]) {
        let label = address.split('.').next().and_then(|it| it.rsplit_once('-'));
        let arn = &self.network_arns[label.expect("the address of an ALB").0];
        let balancer = &self.network[arn];
        let listener = &balancer.listeners[0].arn;
        let of_all = Tags::from_iter(members.iter().flat_map(Tags::clone));
        let joint = [arn, listener, &balancer.groups[0]].map(|id| (id, &of_all));
        let own = (self.rules[listener].iter().zip(members))
            .flat_map(|(rule, tags)| [(&rule.arn, tags), (&rule.target_group, tags)]);
        for (id, wanted) in own.chain(joint) {
            let tags = self.tags.get_mut(id).expect("every resource has tags");
            tags.retain(|key, _| [CLUSTER_KEY, STACK_KEY, RESOURCE_KEY].contains(&key.as_str()));
            tags.extend(wanted.clone());
        }
    }
}

pub(super) fn backend_group_tags() -> Tags {
    let tags = [
        (CLUSTER_KEY, CLUSTER),
        ("elbv2.k8s.aws/resource", "backend-sg"),
    ];
    Tags::from(tags.map(|(key, value)| (key.to_owned(), value.to_owned())))
}

/// Shortens a stack's name as the controller does when it names an ALB.
fn short(stack: &str) -> String {
    let first = |text: &str, count| {
        String::from_iter(text.chars().filter(char::is_ascii_alphanumeric).take(count))
    };
    match stack.split_once('/') {
        Some((namespace, name)) => format!("{}-{}", first(namespace, 8), first(name, 8)),
        None => first(stack, 17),
    }
}
