//! A model of the outcome that the manual specifies for each edit. The model shares no code with
//! the operator. It never reads the cluster, so a seed always gives the same steps.

use std::collections::BTreeMap;

use crate::harness::Kind;

pub type Tags = BTreeMap<String, String>;

/// There are only a few keys, so that the spec and the policy often set the same one.
pub const KEYS: [&str; 5] = ["owner", "team", "stage", "cost", "tier"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layer {
    Defaults,
    Enforced,
}

/// One thing that a user or another tool does. A value of `None` removes the key.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    /// Sets or removes a tag in the spec. This also repairs a spec that `BreakSpec` made invalid.
    Tag(&'static str, Option<String>),
    Policy(Layer, &'static str, Option<String>),
    /// Makes the spec invalid with a raw tags annotation, and removes a tag in the same write.
    BreakSpec(String, &'static str),
    FlipScope,
    Approve,
    /// Approves with an ID that belongs to another Service's replacement, or to none.
    ApproveWrongly,
    DeleteService,
    DeleteLoadBalancer,
    TamperWithCloud(String, Option<String>),
    /// Changes an annotation that the operator wrote.
    TamperWithService(&'static str, Option<String>),
    /// Adds someone else's key, both as a tag in the cloud and as an annotation on the Service.
    AddForeign(String),
}

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub defaults: Tags,
    pub enforced: Tags,
}

impl Policy {
    pub fn over(&self, spec: &Tags) -> Tags {
        let layers = [&self.defaults, spec, &self.enforced];
        layers.into_iter().flat_map(Tags::clone).collect()
    }
}

#[derive(Clone, Debug)]
pub struct Router {
    pub name: &'static str,
    pub kind: Kind,
    pub spec_tags: Tags,
    pub wants_internal: bool,
    pub is_internal: bool,
    /// The tags that were last admitted. This is `Some` only while the spec is invalid.
    pub frozen: Option<Tags>,
    /// How many Services the router had before its current one.
    pub incarnation: usize,
    /// Whether the load balancer was deleted and rebuilt. The operator requests a rebuild at most
    /// once every five minutes, so the walk deletes each Service's load balancer only once.
    pub was_rebuilt: bool,
    pub foreign_tags: Vec<String>,
    /// The foreign tags that a replacement has copied to the present Service.
    pub copied_tags: Vec<String>,
    pub foreign_annotations: Vec<String>,
}

impl Router {
    fn new(name: &'static str, kind: Kind, is_internal: bool) -> Self {
        Self {
            name,
            kind,
            spec_tags: (KEYS[..3].iter())
                .map(|key| (key.to_string(), name.into()))
                .collect(),
            wants_internal: is_internal,
            is_internal,
            frozen: None,
            incarnation: 0,
            was_rebuilt: false,
            foreign_tags: Vec::new(),
            copied_tags: Vec::new(),
            foreign_annotations: Vec::new(),
        }
    }

    pub fn is_admitted(&self) -> bool {
        self.frozen.is_none()
    }

    pub fn awaits_approval(&self) -> bool {
        self.is_admitted() && self.wants_internal != self.is_internal
    }

    pub fn tags(&self, policy: &Policy) -> Tags {
        (self.frozen.clone()).unwrap_or_else(|| policy.over(&self.spec_tags))
    }

    fn get_new_service(&mut self) {
        self.incarnation += 1;
        self.is_internal = self.wants_internal;
        self.was_rebuilt = false;
        self.foreign_tags.clear();
    }
}

#[derive(Clone, Debug)]
pub struct Model {
    pub policy: Policy,
    pub routers: Vec<Router>,
}

impl Model {
    pub fn new() -> Self {
        Self {
            policy: Policy {
                defaults: [("cost".into(), "shared".into())].into(),
                ..Policy::default()
            },
            routers: vec![
                Router::new("classic", Kind::Classic, false),
                Router::new("nlb", Kind::Nlb, false),
                Router::new("private", Kind::Nlb, true),
            ],
        }
    }

    pub fn apply(&mut self, router: usize, edit: &Edit) {
        let router = &mut self.routers[router];
        match edit {
            Edit::Tag(key, value) => {
                router.frozen = None;
                put(&mut router.spec_tags, key, value);
            }
            Edit::Policy(Layer::Defaults, key, value) => put(&mut self.policy.defaults, key, value),
            Edit::Policy(Layer::Enforced, key, value) => put(&mut self.policy.enforced, key, value),
            Edit::BreakSpec(_, dropped) => {
                router.frozen = Some(router.tags(&self.policy));
                router.spec_tags.remove(*dropped);
            }
            Edit::FlipScope => router.wants_internal ^= true,
            Edit::Approve => {
                router.copied_tags.append(&mut router.foreign_tags);
                router.get_new_service();
            }
            Edit::DeleteService => {
                router.copied_tags.clear();
                router.foreign_annotations.clear();
                router.get_new_service();
            }
            Edit::DeleteLoadBalancer => {
                router.was_rebuilt = true;
                router.foreign_tags.clear();
            }
            Edit::AddForeign(key) => {
                router.foreign_tags.push(key.clone());
                router.foreign_annotations.push(key.clone());
            }
            Edit::ApproveWrongly | Edit::TamperWithCloud(..) | Edit::TamperWithService(..) => {}
        }
    }
}

fn put(tags: &mut Tags, key: &str, value: &Option<String>) {
    match value {
        Some(value) => tags.insert(key.into(), value.clone()),
        None => tags.remove(key),
    };
}
