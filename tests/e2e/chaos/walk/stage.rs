//! Creates the objects of a random walk in the sandbox, and applies each step to them.

use serde_json::{Value, json};

use super::model::{Edit, KEYS, Layer, Model, Tags};
use super::steps::{Step, Trouble};
use crate::harness::{Fault, Ingress, Policy, Request, World, aws, eventually, scoped, text, with};

/// The name of a LoadBalancer Service that the operator must not touch.
pub const BYSTANDER: &str = "bystander";

pub struct Stage<'a> {
    pub world: &'a World,
    pub ingresses: Vec<Ingress<'a>>,
    policy: Policy<'a>,
    /// Each router's Service, as it was at the end of the previous step.
    pub services: Vec<Value>,
    /// The ID of the last approval. The Service that it applied to no longer exists.
    spent_approval: String,
}

impl<'a> Stage<'a> {
    pub fn set(world: &'a World, model: &Model) -> Self {
        let policy = world.policy("walk", json!({"defaults": model.policy.defaults}));
        let theirs = KEYS.map(|key| format!("{key}=theirs")).join(",");
        let bystander = json!({
            "apiVersion": "v1", "kind": "Service",
            "metadata": {"annotations": {aws::TAGS: theirs}},
            "spec": {"type": "LoadBalancer", "ports": [{"port": 80}]},
        });
        let path = world.service_path(BYSTANDER);
        world.cluster.apply(&path, &bystander).expect("a Service");
        let ingresses = model.routers.iter().map(|router| {
            let spec = json!({"tags": router.spec_tags, "replacement": {"drain": "1s"}});
            let spec = with(spec, scope(router.wants_internal));
            world.create_named(router.name, router.kind.spec(spec))
        });
        Self {
            world,
            ingresses: ingresses.collect(),
            policy,
            services: vec![Value::Null; model.routers.len()],
            spent_approval: "0badc0de".into(),
        }
    }

    /// Injects the step's fault, and makes its edits. Throttling and held watches last until
    /// `Traffic::heal` is called.
    pub fn play(&mut self, step: &Step, before: &Model) {
        let World {
            traffic, operator, ..
        } = self.world;
        match step.trouble {
            Some(Trouble::Throttling) => {
                let is_ec2 = |it: &Request| it.mentions("2016-11-15");
                traffic.inject(is_ec2, Fault::ec2(503, "RequestLimitExceeded"));
                traffic.inject(Request::is_aws, Fault::aws(400, "Throttling"));
            }
            Some(Trouble::StaleCache(path)) => traffic.hold_watches(path),
            _ => {}
        }
        for (index, edit) in step.edits.iter().enumerate() {
            self.make(edit, step.router, before);
            match step.trouble {
                Some(Trouble::Kill(later)) if index == 0 => {
                    traffic.wait_for(traffic.matching(|_| true).len() + later, |_| true);
                    operator.kill();
                }
                Some(Trouble::ApiserverRestart) if index == 1 => self.world.restart_apiserver(),
                // Give the operator time to act on its stale cache.
                Some(Trouble::StaleCache(_)) => self.world.wait_for_sweeps(1),
                _ => {}
            }
        }
        if let Some(Trouble::Kill(_)) = step.trouble {
            operator.start();
        }
    }

    fn make(&mut self, edit: &Edit, router: usize, before: &Model) {
        let (world, ingress) = (self.world, &self.ingresses[router]);
        let service = &self.services[router];
        let path = world.service_path(&text(&service["metadata"]["name"]));
        let balancer = || world.cloud.find(service).expect("a load balancer");
        let annotate_service = |key: &str, value: Value| {
            let patch = json!({"metadata": {"annotations": {key: value}}});
            world.cluster.patch(&path, &patch);
        };
        let approve = |id: &str| {
            ingress.edit_metadata(json!({"annotations": {"lbsteward.io/approve-replacement": id}}));
        };
        match edit {
            Edit::Tag(key, value) => ingress.edit(json!({"tags": {*key: value}, "service": null})),
            Edit::Policy(Layer::Defaults, key, value) => {
                self.policy.edit(json!({"defaults": {*key: value}}));
            }
            Edit::Policy(Layer::Enforced, key, value) => {
                self.policy.edit(json!({"enforced": {*key: value}}));
            }
            Edit::BreakSpec(raw, dropped) => ingress.edit(json!({
                "tags": {*dropped: null},
                "service": {"annotations": {aws::TAGS: raw}},
            })),
            Edit::FlipScope => ingress.edit(scope(!before.routers[router].wants_internal)),
            Edit::Approve => {
                self.spent_approval = ingress.pending_id();
                approve(&self.spent_approval);
            }
            Edit::ApproveWrongly => approve(&self.spent_approval),
            Edit::DeleteService => world.cluster.delete(&path),
            Edit::DeleteLoadBalancer => balancer().delete(),
            Edit::TamperWithCloud(key, Some(value)) => balancer().tag(json!({key: value})),
            Edit::TamperWithCloud(key, None) => {
                let balancer = balancer();
                balancer.untag(balancer.parts.last().expect("a part"), key);
            }
            Edit::TamperWithService(key, value) => annotate_service(key, json!(value)),
            Edit::AddForeign(key) => {
                balancer().tag(json!({key: "theirs"}));
                annotate_service(key, json!("theirs"));
            }
        }
    }

    /// Returns the name of the bystander's load balancer and the ID of its security group.
    pub fn bystander_resources(&self) -> Vec<String> {
        let service = || self.world.service_named(BYSTANDER);
        let service = eventually("an address", service, has_address);
        let balancer = self.world.cloud.find(&service).expect("a load balancer");
        [balancer.parts, balancer.security_groups].concat()
    }

    /// Returns the tags of every part and security group, without the cloud provider's own tags.
    pub fn cloud_tags(&self, service: &Value) -> Option<CloudTags> {
        let cloud = self.world.cloud;
        let balancer = cloud.find(service)?;
        let parse = |tags| serde_json::from_value(tags).expect("a map of tags");
        let groups = balancer.security_groups.iter();
        Some(CloudTags {
            parts: balancer.tags_by_part().into_values().map(parse).collect(),
            groups: groups
                .map(|id| parse(cloud.security_group_tags(id)))
                .collect(),
            is_internal: balancer.scheme == "internal",
            address: balancer.address,
        })
    }
}

#[derive(Debug)]
pub struct CloudTags {
    pub parts: Vec<Tags>,
    pub groups: Vec<Tags>,
    pub is_internal: bool,
    pub address: String,
}

pub fn has_address(service: &Value) -> bool {
    service["status"]["loadBalancer"]["ingress"][0].is_object()
}

fn scope(is_internal: bool) -> Value {
    scoped(if is_internal { "Internal" } else { "External" })
}
