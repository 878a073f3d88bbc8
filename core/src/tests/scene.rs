//! A test fixture with one IngressController, and the Services that its plans write. To converge is
//! to plan and apply the writes until a plan has none.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::{
    api::{AwsType, ExposurePolicy, IngressController, Scope, TagPolicy},
    cloud::{CloudResource, LoadBalancer, State, Summary, TagDelivery},
    ledger::Ledger,
    plan::{Cluster, ObservedState, Plan, Step, Write, plan},
    platform::Platform,
    policy::{CompiledExposurePolicy, Deletions, Policy},
    report::{Compliance, evaluate_declared},
    string_map::StringMap,
    subject::NAMESPACE_NAME,
};

pub const TAGS: &str = "service.beta.kubernetes.io/aws-load-balancer-additional-resource-tags";
pub const INTERNAL: &str = "service.beta.kubernetes.io/aws-load-balancer-internal";

pub struct Scene {
    pub controller: IngressController,
    pub cluster: Cluster,
    pub observed: ObservedState,
    pub policies: BTreeMap<String, TagPolicy>,
    crd_created: Timestamp,
    writes: u32,
}

impl Scene {
    /// Returns an IngressController on AWS that has converged on `spec`.
    pub fn new(spec: Value) -> Self {
        let mut scene = Self::unconverged(spec);
        scene.converge();
        scene
    }

    /// Returns a converged IngressController for an existing Service that has this metadata and
    /// that someone else owns.
    pub fn existing(metadata: Value, mut spec: Value) -> Self {
        (spec["selector"], spec["existingService"]) = (Value::Null, json!({"name": "theirs"}));
        let mut scene = Self::unconverged(spec);
        let mut service = json!({"metadata": metadata, "spec": {"type": "LoadBalancer"}});
        service["metadata"]["name"] = json!("theirs");
        scene
            .observed
            .services
            .push(Arc::new(serde_json::from_value(service).unwrap()));
        scene.converge();
        scene
    }

    pub fn unconverged(spec: Value) -> Self {
        let controller = json!({
            "metadata": {"name": "public", "namespace": "ingress", "uid": "1"},
            "spec": {"selector": {"app": "router"}},
        });
        let mut scene = Self {
            controller: serde_json::from_value(controller).unwrap(),
            cluster: Cluster::new(Platform::Aws),
            observed: ObservedState::default(),
            policies: BTreeMap::new(),
            crd_created: Timestamp::UNIX_EPOCH,
            writes: 0,
        };
        scene.patch_spec(&spec);
        scene
    }

    /// Merges `patch` into the spec, and converges.
    pub fn edit(&mut self, patch: Value) -> Plan {
        self.patch_spec(&patch);
        self.converge()
    }

    pub fn patch_spec(&mut self, patch: &Value) {
        let mut spec = json!(self.controller.spec);
        json_patch::merge(&mut spec, patch);
        self.controller.spec = serde_json::from_value(spec).unwrap();
    }

    /// Replaces the policies, given as specs by name, and converges.
    pub fn set_policies(&mut self, specs: Value) -> Plan {
        self.replace_policies(specs);
        self.converge()
    }

    /// Replaces the policies without converging. A policy keeps its UID for as long as its name is
    /// among the specs.
    pub fn replace_policies(&mut self, specs: Value) {
        let policies = Arc::make_mut(&mut self.cluster.policies);
        let mut before = std::mem::take(&mut self.policies);
        for (name, spec) in specs.as_object().unwrap() {
            let mut policy = TagPolicy::new(name, serde_json::from_value(spec.clone()).unwrap());
            self.writes += 1;
            policy.metadata.uid = Some(format!("policy-{}", self.writes));
            policy.metadata.creation_timestamp = Some(self.observed.now.into());
            if let Some(live) = before.remove(name) {
                policy.metadata = live.metadata;
            }
            self.policies.insert(name.clone(), policy);
        }
        before.values().for_each(|it| policies.deletions.record(it));
        policies.deletions.crd_created = Some(self.crd_created);
        policies.tags = self.policies.values().map(Policy::compile).collect();
    }

    /// Deletes the TagPolicy CRD with its policies, and installs it again a second later.
    pub fn reinstall_policy_crd(&mut self) {
        self.observed.now += SignedDuration::from_secs(1);
        self.crd_created = self.observed.now;
        self.replace_policies(json!({}));
    }

    /// Forgets which policies were deleted, as a restart of the operator does.
    pub fn forget_deleted_policies(&mut self) {
        let deletions = &mut Arc::make_mut(&mut self.cluster.policies).deletions;
        *deletions = Deletions::default();
        deletions.crd_created = Some(self.crd_created);
    }

    /// Replaces all ExposurePolicies with one that is named `private`.
    pub fn restrict(&mut self, spec: Value) {
        let policy = ExposurePolicy::new("private", serde_json::from_value(spec).unwrap());
        self.observed
            .namespace
            .labels
            .insert(NAMESPACE_NAME.into(), "ingress".into());
        Arc::make_mut(&mut self.cluster.policies).exposure =
            vec![CompiledExposurePolicy::compile(&policy, self.observed.now)];
    }

    /// Changes the first Service as someone else would, and converges.
    pub fn tamper(&mut self, patch: Value) -> Plan {
        let mut service = json!(*self.observed.services[0]);
        json_patch::merge(&mut service, &patch);
        self.observed.services[0] = Arc::new(serde_json::from_value(service).unwrap());
        self.converge()
    }

    pub fn converge(&mut self) -> Plan {
        for _ in 0..6 {
            let plan = plan(&self.controller, &self.cluster, &self.observed);
            if plan.writes.is_empty() {
                return plan;
            }
            plan.writes.iter().for_each(|write| self.store(write));
        }
        panic!("the plan does not settle");
    }

    fn store(&mut self, write: &Write) {
        let Write::Service(step) = write else { return };
        let mut service = step.object().clone();
        let services = &mut self.observed.services;
        if !matches!(step, Step::DryRunCreate { .. }) {
            services.retain(|old| old.metadata.name != service.metadata.name);
        }
        if matches!(step, Step::Create(_) | Step::Update { .. }) {
            self.writes += 1;
            service.metadata.uid.get_or_insert(self.writes.to_string());
            services.push(Arc::new(service));
            services.sort_by_key(|service| service.name_any());
        }
    }

    /// Converges, and returns the findings on what the IngressController declares.
    pub fn compliance(&mut self) -> Compliance {
        let plan = self.converge();
        evaluate_declared(&self.cluster, &plan)
    }

    pub fn service(&self) -> Value {
        json!(*self.observed.services[0])
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.observed.services[0]
            .annotations()
            .get(key)
            .map(String::as_str)
    }

    pub fn removing(&self) -> Vec<String> {
        let ledger = Ledger::of(&self.observed.services[0]).unwrap();
        ledger.removing.iter().map(ToString::to_string).collect()
    }
}

pub fn load_balancer(settings: Value) -> Value {
    json!({"endpointPublishingStrategy": {"loadBalancer": settings}})
}

/// Returns a load balancer that its controller tags only at creation. Its resources are named
/// `ID/0`, `ID/1` and so on.
pub fn built(id: &str, kind: AwsType, scope: Scope, tags: &[StringMap]) -> LoadBalancer {
    let resource = |(index, tags): (usize, &StringMap)| {
        CloudResource::exclusive("resource", format!("{id}/{index}"), tags.clone())
    };
    LoadBalancer {
        summary: Summary {
            id: format!("{id}/0"),
            kind: Some(kind.to_string()),
            scope,
            access: None,
            unwritable_tags: None,
            others: Vec::new(),
        },
        state: State::Active,
        delivery: TagDelivery::AtCreation,
        backends: Vec::new(),
        resources: tags.iter().enumerate().map(resource).collect(),
        parts: None,
        unread: Vec::new(),
    }
}

/// Returns the Service that is created from `spec` on that platform, or the reason why none is.
pub fn created(platform: &str, spec: Value) -> Result<Value, String> {
    let mut scene = Scene::unconverged(spec);
    scene.cluster.platform = Platform::of_name(platform).unwrap().into();
    match scene.converge().refusal() {
        Some(refusal) => Err(format!("{}: {}", refusal.reason, refusal.message)),
        None => Ok(scene.service()),
    }
}

/// Returns `base` with a JSON merge patch applied.
pub fn with(mut base: Value, patch: Value) -> Value {
    json_patch::merge(&mut base, &patch);
    base
}

#[track_caller]
pub fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is missing from: {text}");
    }
}
