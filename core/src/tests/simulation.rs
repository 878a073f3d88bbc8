//! Extends a [`Scene`] with the rest of a cluster: status, deletions that take time, and cloud
//! controllers. The simulated controllers are modelled on the real ones, and share no code with
//! `platform`.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use k8s_openapi::{api::core::v1::Service, jiff::SignedDuration};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::scene::{INTERNAL, Scene, load_balancer};
use crate::{
    api::{APPROVAL, AwsType, Gate, IngressControllerStatus, ReplacementPhase, Scope},
    condition::{ConditionValue, Reason},
    frontend::Frontend,
    ledger::LEDGER,
    plan::{Plan, Step, Write, plan, plan_policy_only},
    platform::{Platform, PlatformSetup},
    report::Outcome,
    status::status,
    string_map::StringMap,
    sync::{EVERY_KEY, ExpectedTags, Health, KeysToRead, Report, TagSnapshot, provisioned},
};

pub const AWS: &str = "service.beta.kubernetes.io/aws-load-balancer-";
pub const LBC: &str = "service.k8s.aws/nlb";
pub const HOSTNAME: &str = "external-dns.alpha.kubernetes.io/hostname";

/// The annotation that makes a load balancer private on a platform that has no scope annotation.
pub const POOL: &str = "metallb.io/address-pool";

#[derive(Debug, Clone)]
pub struct Built {
    pub is_public: bool,
    pub kind: AwsType,
    /// The tags of the load balancer itself, and of its other parts.
    pub parts: Vec<StringMap>,
    tag_snapshot: Option<TagSnapshot>,
    /// The expected tags and the report of the last cloud sync. A restart clears them.
    checked: Option<(ExpectedTags, Report)>,
}

pub struct Simulation {
    pub scene: Scene,
    /// The load balancers, by the UID of their Service.
    pub balancers: BTreeMap<String, Built>,
    /// Whether the AWS Load Balancer Controller's webhook sets its class on new Services.
    pub injects_class: bool,
    /// The target health that AWS reports, by Service name. By default, every port is healthy.
    pub health: BTreeMap<String, Health>,
    pub failed: BTreeSet<String>,
    pub notices: Vec<String>,
    /// Whether there is no IngressController, so that only policies cover the Service.
    pub is_policy_only: bool,
    reads_health: bool,
    keys_to_read: KeysToRead,
    serial: u32,
}

/// Whether the controller that takes this Service would give it a public address.
pub fn asks_for_public(platform: Platform, service: &Service) -> bool {
    let get = |key: &str| service.annotations().get(key).map(String::as_str);
    match platform {
        Platform::Aws if is_lbcs(service) => match get(&format!("{AWS}scheme")) {
            Some(scheme) => scheme == "internet-facing",
            None => get(INTERNAL) == Some("false"),
        },
        Platform::Aws => matches!(get(INTERNAL), None | Some("" | "false")),
        Platform::Azure => {
            get("service.beta.kubernetes.io/azure-load-balancer-internal") != Some("true")
        }
        Platform::Gcp => {
            let kind = get("networking.gke.io/load-balancer-type")
                .or(get("cloud.google.com/load-balancer-type"));
            kind != Some("Internal")
        }
        Platform::OpenStack => {
            get("service.beta.kubernetes.io/openstack-internal-load-balancer") != Some("true")
        }
        Platform::Ibm | Platform::PowerVs => {
            get("service.kubernetes.io/ibm-load-balancer-cloud-provider-ip-type") != Some("private")
        }
        Platform::VSphere | Platform::None => get(POOL) != Some("private"),
    }
}

fn is_lbcs(service: &Service) -> bool {
    let class = service
        .spec
        .as_ref()
        .and_then(|it| it.load_balancer_class.as_deref());
    let kind = service.annotations().get(&format!("{AWS}type"));
    class == Some(LBC) || kind.is_some_and(|it| it == "external")
}

pub fn is_leaving(service: &Service) -> bool {
    service.metadata.deletion_timestamp.is_some()
}

impl Simulation {
    pub fn new(platform: impl Into<PlatformSetup>, spec: Value) -> Self {
        let mut scene = Scene::unconverged(spec);
        scene.cluster.platform = platform.into();
        scene.observed.now += SignedDuration::from_hours(1);
        Self {
            scene,
            balancers: BTreeMap::new(),
            injects_class: false,
            health: BTreeMap::new(),
            failed: BTreeSet::new(),
            notices: Vec::new(),
            is_policy_only: false,
            reads_health: false,
            keys_to_read: KeysToRead::new(),
            serial: 0,
        }
    }

    /// Returns a settled simulation whose load balancer is built and in DNS.
    pub fn serving(platform: impl Into<PlatformSetup>, spec: Value) -> Self {
        let mut simulation = Self::new(platform, spec);
        simulation.edit(json!({"domain": "example.com"}));
        simulation
    }

    pub fn plan(&mut self) -> Plan {
        let Scene {
            controller,
            cluster,
            observed,
            ..
        } = &mut self.scene;
        observed.syncs.clear();
        for service in &observed.services {
            let built = service.uid().and_then(|uid| self.balancers.get(&uid));
            let sync = observed.syncs.entry(service.name_any()).or_default();
            sync.tag_snapshot = built.and_then(|it| it.tag_snapshot.clone());
            let Some((target, report)) = built.and_then(|it| it.checked.clone()) else {
                continue;
            };
            sync.balancer.clone_from(&report.balancer);
            let expected = ExpectedTags::of(&Frontend::Service(service.clone()), cluster.platform);
            sync.report = (expected == Some(target)).then_some(report);
        }
        if self.is_policy_only {
            return plan_policy_only(cluster, observed);
        }
        plan(controller, cluster, observed)
    }

    /// Runs one reconcile, and returns whether it changed anything.
    pub fn reconcile(&mut self) -> bool {
        let plan = self.plan();
        plan.writes.iter().for_each(|write| self.store(write));
        self.report(&plan) || !plan.writes.is_empty()
    }

    /// Ends a reconcile whose writes were all made, and returns whether that changed anything.
    pub fn report(&mut self, plan: &Plan) -> bool {
        let Scene {
            controller,
            cluster,
            observed,
            ..
        } = &mut self.scene;
        let name = plan.service().map(Service::name_any);
        let service = observed.services.iter().find(|it| it.metadata.name == name);
        let outcome = Outcome {
            frontend: service.cloned().map(Frontend::Service),
            sync: observed.sync(&name.unwrap_or_default()).clone(),
            ..Outcome::default()
        };
        if let Some(next) = plan.with_updated_held_scope(controller) {
            *controller = next;
        }
        let before = controller.status.take();
        let (after, _) = status(None, before.as_ref(), cluster, plan, &outcome, observed.now);
        self.notices.extend(plan.disruptions.clone());
        let is_news = before.as_ref() != Some(&after)
            || self.reads_health != plan.reads_health
            || self.keys_to_read != plan.keys_to_read;
        self.keys_to_read.clone_from(&plan.keys_to_read);
        let inspections = self
            .balancers
            .values_mut()
            .flat_map(|it| &mut it.tag_snapshot);
        inspections.for_each(|it| it.narrow(&plan.keys_to_read));
        self.reads_health = plan.reads_health;
        controller.status = Some(after);
        is_news
    }

    pub fn store(&mut self, write: &Write) {
        let Write::Service(step) = write else { return };
        match step {
            Step::Create(service) => self.create(Service::clone(service)),
            Step::Update { live, next } => {
                *self.service_mut(&live.name_any()) = Service::clone(next)
            }
            Step::Delete(live) => self.delete(&live.name_any()),
            Step::DryRunCreate { .. } => {}
        }
    }

    /// Creates a Service. Even one from a backup gets a new UID and a new load balancer.
    pub fn create(&mut self, mut service: Service) {
        assert!(
            self.find(&service.name_any()).is_none(),
            "the name is taken"
        );
        self.serial += 1;
        service.metadata.uid = Some(format!("uid-{}", self.serial));
        service.status = None;
        if self.injects_class {
            let class = &mut service.spec.get_or_insert_default().load_balancer_class;
            class.get_or_insert(LBC.to_owned());
        }
        self.scene.observed.services.push(Arc::new(service));
        self.scene.observed.services.sort_by_key(|it| it.name_any());
    }

    /// Starts deleting a Service. It remains until the cloud controller has run.
    pub fn delete(&mut self, name: &str) {
        let now = self.scene.observed.now;
        self.service_mut(name).metadata.deletion_timestamp = Some(now.into());
    }

    /// Runs the cloud controller, which builds and removes load balancers. lbsteward's cloud sync
    /// then checks them.
    pub fn run_cloud(&mut self) {
        self.run_cloud_for(usize::MAX);
    }

    /// Works like `run_cloud`, but the cloud sync stops after this many parts of each load
    /// balancer.
    pub fn run_cloud_for(&mut self, parts: usize) {
        let (platform, now) = (self.scene.cluster.platform, self.scene.observed.now);
        self.scene.observed.services.retain(|it| !is_leaving(it));
        for service in &mut self.scene.observed.services {
            let (uid, is_public) = (
                service.uid().unwrap(),
                asks_for_public(platform.kind, service),
            );
            let keeps_scope = match platform.kind {
                Platform::Aws => !is_lbcs(service),
                Platform::OpenStack | Platform::Ibm | Platform::PowerVs => true,
                _ => false,
            };
            if (self.balancers.get(&uid)).is_none_or(|it| !keeps_scope && it.is_public != is_public)
            {
                self.serial += 1;
                let address = format!("lb-{}.example", self.serial);
                let status = json!({"loadBalancer": {"ingress": [{"hostname": address}]}});
                Arc::make_mut(service).status = serde_json::from_value(status).unwrap();
                let is_nlb =
                    is_lbcs(service) || service.annotations().contains_key(&format!("{AWS}type"));
                let built = Built {
                    is_public,
                    kind: if is_nlb {
                        AwsType::Nlb
                    } else {
                        AwsType::Classic
                    },
                    parts: vec![StringMap::from([("theirs".to_owned(), "1".to_owned())])],
                    tag_snapshot: None,
                    checked: None,
                };
                self.balancers.insert(uid.clone(), built);
            }
            let (built, name) = (self.balancers.get_mut(&uid).unwrap(), service.name_any());
            let Some(target) = ExpectedTags::of(&Frontend::Service(service.clone()), platform)
            else {
                continue;
            };
            let scope = if built.is_public {
                Scope::External
            } else {
                Scope::Internal
            };
            let found = super::scene::built(&uid, built.kind, scope, &built.parts);
            for (resource, tags) in found.resources.iter().zip(&mut built.parts).take(parts) {
                target.difference(&found, resource).apply(tags);
            }
            // As in the real sync, a read of all keys shows the tags after the writes.
            let mut tag_snapshot = match self.keys_to_read.contains_key(EVERY_KEY) {
                true => {
                    TagSnapshot::of(&super::scene::built(&uid, built.kind, scope, &built.parts))
                }
                false => TagSnapshot::of(&found),
            };
            tag_snapshot.narrow(&self.keys_to_read);
            built.tag_snapshot = Some(tag_snapshot);
            if parts < built.parts.len() {
                continue;
            }
            let balancer = found.summary;
            let all_ports = Health::Healthy(
                crate::frontend::service::ports(service)
                    .map(|it| it.port)
                    .collect(),
            );
            let report = Report {
                exposure: None,
                read_at: now,
                exists: if self.failed.contains(&name) {
                    ConditionValue::no(Reason::ProvisioningFailed, "it is in state failed")
                } else {
                    provisioned(platform, &balancer)
                },
                balancer: Some(balancer),
                tags: ConditionValue::yes(Reason::Verified, ""),
                differences: Vec::new(),
                is_whole: true,
                cleared: true,
                is_final: false,
                needs_controller: false,
                health: self
                    .reads_health
                    .then(|| self.health.get(&name).cloned().unwrap_or(all_ports)),
            };
            built.checked = Some((target, report));
        }
    }

    pub fn restart(&mut self) {
        self.scene.forget_deleted_policies();
        self.reads_health = false;
        self.keys_to_read.clear();
        self.balancers
            .values_mut()
            .for_each(|it| (it.checked, it.tag_snapshot) = (None, None));
    }

    /// Runs the operator and the cloud until nothing changes any more.
    pub fn settle(&mut self) {
        for _ in 0..30 {
            self.run_cloud();
            if !self.reconcile() {
                return;
            }
        }
        panic!("the simulation does not settle: {:#?}", self.plan().writes);
    }

    pub fn edit(&mut self, patch: Value) {
        self.scene.patch_spec(&patch);
        self.settle();
    }

    pub fn give_approval(&mut self) {
        if let Some(pending) = self.status().pending_replacement {
            self.scene
                .controller
                .annotations_mut()
                .insert(APPROVAL.into(), pending.id);
        }
    }

    pub fn approve(&mut self) {
        assert!(
            self.status().pending_replacement.is_some(),
            "no replacement awaits approval"
        );
        self.give_approval();
        self.settle();
    }

    pub fn drain(&mut self) {
        self.scene.observed.now += SignedDuration::from_mins(5);
        self.settle();
    }

    pub fn tamper(&mut self, name: &str, patch: Value) {
        let service = self.service_mut(name);
        let mut json = json!(service);
        json_patch::merge(&mut json, &patch);
        *service = serde_json::from_value(json).unwrap();
    }

    pub fn find(&self, name: &str) -> Option<&Service> {
        let services = self.scene.observed.services.iter();
        services
            .map(Arc::as_ref)
            .find(|it| it.metadata.name.as_deref() == Some(name))
    }

    pub fn service(&self, name: &str) -> Service {
        self.find(name).expect("the Service exists").clone()
    }

    pub fn service_mut(&mut self, name: &str) -> &mut Service {
        let mut services = self.scene.observed.services.iter_mut();
        Arc::make_mut(
            services
                .find(|it| it.name_any() == name)
                .expect("the Service exists"),
        )
    }

    pub fn annotation(&self, name: &str, key: &str) -> Option<String> {
        self.service(name).annotations().get(key).cloned()
    }

    pub fn is_public(&self, name: &str) -> bool {
        self.balancers[&self.service(name).uid().unwrap()].is_public
    }

    /// Returns the names of the Services, with a star on each one that DNS points at.
    pub fn names(&self) -> String {
        let names = self.scene.observed.services.iter().map(|service| {
            let star = if service.annotations().contains_key(HOSTNAME) {
                "*"
            } else {
                ""
            };
            format!("{}{star}", service.name_any())
        });
        names.collect::<Vec<_>>().join(" ")
    }

    pub fn status(&self) -> IngressControllerStatus {
        self.scene.controller.status.clone().unwrap_or_default()
    }

    pub fn phase(&self) -> Option<(ReplacementPhase, Vec<Gate>)> {
        self.status()
            .replacement
            .map(|it| (it.phase, it.waiting_for))
    }

    /// Asserts that status has a condition that starts with `wanted`, written as
    /// `Type=Status/Reason`, and whose message contains `words`.
    #[track_caller]
    pub fn expect(&self, wanted: &str, words: &str) {
        let conditions = self.status().conditions;
        let is_met = conditions.iter().any(|it| {
            format!("{}={}/{}", it.type_, it.status, it.reason).starts_with(wanted)
                && it.message.contains(words)
        });
        assert!(is_met, "no {wanted} with {words:?} in {conditions:#?}");
    }

    /// Reduces the Services and the status to what the first release would have written.
    pub fn as_first_released(&mut self) {
        let has_fixed_scope = self.scene.cluster.platform.profile().is_scope_immutable;
        for service in &mut self.scene.observed.services {
            let annotations = Arc::make_mut(service).annotations_mut();
            let mut ledger: Value = serde_json::from_str(&annotations[LEDGER]).unwrap();
            let mut newer = json!({
                "applied": null, "successor": null, "activatedAt": null, "predecessor": null,
                "built": {"targetType": null, "name": null, "privateIPv4Addresses": null},
            });
            if !has_fixed_scope {
                newer["built"]["scope"] = Value::Null;
            }
            json_patch::merge(&mut ledger, &newer);
            // The first release wrote the scheme only for a spec that chose the AWS Load Balancer
            // Controller.
            let (built, scheme) = (ledger["built"].to_string(), format!("{AWS}scheme"));
            if !built.contains(LBC) && !built.contains("Controller") {
                annotations.remove(&scheme);
                (ledger["annotations"].as_array_mut().unwrap()).retain(|key| *key != scheme);
            }
            annotations.insert(LEDGER.to_owned(), ledger.to_string());
        }
        if let Some(status) = &mut self.scene.controller.status {
            (status.last_admitted, status.replacement) = (None, None);
        }
    }
}

pub fn scoped(scope: impl Into<Value>) -> Value {
    load_balancer(json!({"scope": scope.into()}))
}

pub fn annotated(key: &str, value: impl Into<Value>) -> Value {
    json!({"service": {"annotations": {key: value.into()}}})
}

pub fn on_aws(settings: Value) -> Value {
    load_balancer(json!({"providerParameters": {"aws": settings}}))
}

pub fn automatic() -> Value {
    json!({"replacement": {"approval": "Automatic"}})
}

/// Combines the patches into one.
pub fn all<const N: usize>(patches: [Value; N]) -> Value {
    fn join(into: &mut Value, patch: Value) {
        match patch {
            Value::Object(fields) if into.is_object() => {
                fields
                    .into_iter()
                    .for_each(|(key, value)| join(&mut into[key], value));
            }
            other => *into = other,
        }
    }
    let mut joined = json!({});
    patches
        .into_iter()
        .for_each(|patch| join(&mut joined, patch));
    joined
}
