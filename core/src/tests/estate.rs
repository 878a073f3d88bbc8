//! A simulated cluster that can hold any objects. The operator's logic runs over it, and each test
//! chooses what the cloud answers.

use std::{
    collections::BTreeMap,
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::{
    api::core::v1::{Namespace, Service},
    jiff::Timestamp,
};
use kube::{ResourceExt, core::DynamicObject};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    scene::{built, with},
    simulation::asks_for_public,
};
use crate::{
    access::Access,
    api::{
        AwsType, ExposurePolicy, IngressController, IngressControllerStatus, ListenerBasis,
        PolicyStatus, Scope, TagPolicy,
    },
    audit::{CheckResult, Readings, Row, Snapshot},
    cloud::{Failure, FailureKind, OtherBalancer, Reading, TagDelivery},
    frontend::{Catalog, Frontend, ObjectKind, Objects, service::all_addresses},
    plan::{
        Cluster, ClusterView, ObservedState, Plan, Step, Write, plan, plan_policy_only, plan_stack,
        requested,
    },
    platform::{Platform, PlatformSetup},
    policy::Policies,
    report::{Compliance, Outcome, StatusInput, policy_status},
    status::status,
    string_map::StringMap,
    subject::NamespaceMeta,
    sync::{History, LastSync, SyncAttempt, SyncOutcome, SyncRequest, TagSnapshot, Writes},
    tags::annotation::parse,
};

pub const ALB: &str = "alb.ingress.kubernetes.io/";

/// What the cloud reports for one load balancer. The operator's cloud writes never change it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Answer {
    /// The load balancer has exactly the tags and the scope that its object asks for.
    AsAsked,
    /// The tags of the load balancer itself, and those of its one part.
    Tagged(&'static str, &'static str),
    /// The load balancer is public, whatever its object asks for.
    Public,
    /// The load balancer is as its object asks, but the object also has a second one that is public
    /// and has no tags.
    SecondPublic,
    /// The load balancer is public, and reading one of its parts is denied.
    PartlyRead,
    /// lbsteward cannot tag the load balancer. It uses a user's own IP address, which has these
    /// tags. With `None`, it has no resource that takes tags.
    Untaggable(Option<&'static str>),
    Failed(FailureKind),
    Missing,
    NotOwned,
    /// The load balancer is never built, so its object gets no address.
    Unbuilt,
}

pub struct Estate {
    pub platform: PlatformSetup,
    /// The cluster without its policies.
    pub base: Cluster,
    manifests: Vec<Value>,
    /// The objects as they are stored, by kind, namespace and name.
    objects: BTreeMap<(String, String, String), Value>,
    /// The cloud's answers, by the name of the Service, Ingress or Gateway. The default is
    /// [`Answer::AsAsked`].
    pub answers: BTreeMap<String, Answer>,
    /// The listeners that AWS reports, by the name of the Service, Ingress or Gateway. The default
    /// is the listeners that the object declares.
    pub listeners: BTreeMap<String, Access>,
    /// The error of a controller's last attempt, by the name of the Service, Ingress or Gateway.
    pub errors: BTreeMap<String, String>,
    /// Each object that the operator has written, in order.
    pub written: Vec<Value>,
    /// The outcome of each object's last cloud sync, by UID.
    syncs: BTreeMap<String, Arc<SyncOutcome>>,
    statuses: BTreeMap<String, IngressControllerStatus>,
    evaluated: BTreeMap<String, Compliance>,
}

/// Returns a manifest. For a namespaced object, `name` is `NAMESPACE/NAME`.
pub fn object(kind: &str, name: &str, rest: Value) -> Value {
    let version = match kind {
        "Service" | "Namespace" => "v1",
        "Ingress" | "IngressClass" => "networking.k8s.io/v1",
        "Gateway" | "GatewayClass" => "gateway.networking.k8s.io/v1",
        "IngressClassParams" => "elbv2.k8s.aws/v1beta1",
        "LoadBalancerConfiguration" => "gateway.k8s.aws/v1beta1",
        "GlobalAccelerator" => "aga.k8s.aws/v1beta1",
        "EnvoyProxy" => "gateway.envoyproxy.io/v1alpha1",
        "MultiClusterIngress" => "networking.gke.io/v1",
        _ => "lbsteward.io/v1",
    };
    let (namespace, name) = name
        .split_once('/')
        .map_or((None, name), |(a, b)| (Some(a), b));
    let metadata = json!({"name": name, "namespace": namespace, "uid": format!("{kind}-{name}")});
    with(
        json!({"apiVersion": version, "kind": kind, "metadata": metadata}),
        rest,
    )
}

pub fn service(name: &str, annotations: Value) -> Value {
    object(
        "Service",
        name,
        json!({"metadata": {"annotations": annotations}, "spec": {"type": "LoadBalancer"}}),
    )
}

pub fn ingress(name: &str, annotations: Value) -> Value {
    object(
        "Ingress",
        name,
        json!({"metadata": {"annotations": annotations}, "spec": {"ingressClassName": "alb"}}),
    )
}

pub fn controller(name: &str, spec: Value) -> Value {
    object(
        "IngressController",
        name,
        json!({"spec": with(json!({"selector": {"app": "router"}}), spec)}),
    )
}

pub fn tag_policy(name: &str, spec: Value) -> Value {
    object("TagPolicy", name, json!({"spec": spec}))
}

pub fn exposure_policy(spec: Value) -> Value {
    object("ExposurePolicy", "private", json!({"spec": spec}))
}

fn all<'a, K: DeserializeOwned>(objects: impl Iterator<Item = &'a Value>, kind: &str) -> Vec<K> {
    let of_kind = objects.filter(|it| it["kind"] == kind);
    of_kind
        .map(|it| serde_json::from_value(it.clone()).unwrap())
        .collect()
}

fn snapshot<'a>(
    base: &Cluster,
    is_offline: bool,
    objects: impl Iterator<Item = &'a Value> + Clone,
) -> Snapshot {
    let tags: Vec<TagPolicy> = all(objects.clone(), "TagPolicy");
    let exposure: Vec<ExposurePolicy> = all(objects.clone(), "ExposurePolicy");
    let mut policies = Policies::compile(&tags, &exposure, Timestamp::UNIX_EPOCH);
    policies.deletions.crd_created = Some(Timestamp::UNIX_EPOCH);
    let (platform, cluster) = (base.platform, base.with_policies(policies));
    let mut catalogued = Objects::default();
    for object in objects.clone() {
        let [version, kind] = ["apiVersion", "kind"].map(|it| object[it].as_str().unwrap());
        if let Some(kind) = ObjectKind::of(version, kind) {
            let object = serde_json::from_value::<DynamicObject>(object.clone()).unwrap();
            catalogued.insert(kind, Arc::new(object));
        }
    }
    let (classes, mut services) = (
        cluster.classes(&catalogued),
        all::<Service>(objects.clone(), "Service"),
    );
    let is_services = |address: &str| {
        Some(
            services
                .iter()
                .flat_map(all_addresses)
                .any(|it| it == address),
        )
    };
    let catalog = match is_offline {
        true => Catalog::of_manifests(classes, &mut services),
        false => Catalog::of_cluster(classes, &is_services),
    };
    services.retain(|it| platform.profile().has_load_balancer(it));
    let mut snapshot = Snapshot::new(cluster, services, all(objects.clone(), "IngressController"));
    let namespaces = all::<Namespace>(objects.clone(), "Namespace").into_iter();
    snapshot.namespaces = namespaces
        .map(|it| (it.name_any(), NamespaceMeta::of(&it)))
        .collect();
    snapshot.catalog = catalog;
    snapshot
}

impl fmt::Debug for Estate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", json!(self.manifests), self.answers)
    }
}

impl Estate {
    /// Creates a cluster with these manifests and two namespaces: `shop` with the label `team:
    /// web`, and `blog` with no label.
    pub fn new(
        platform: impl Into<PlatformSetup>,
        manifests: impl IntoIterator<Item = Value>,
    ) -> Self {
        let base = Cluster::new(platform);
        let mut estate = Self {
            platform: base.platform,
            base,
            manifests: Vec::new(),
            objects: BTreeMap::new(),
            answers: BTreeMap::new(),
            listeners: BTreeMap::new(),
            written: Vec::new(),
            errors: BTreeMap::new(),
            syncs: BTreeMap::new(),
            statuses: BTreeMap::new(),
            evaluated: BTreeMap::new(),
        };
        let labelled = object(
            "Namespace",
            "shop",
            json!({"metadata": {"labels": {"team": "web"}}}),
        );
        for manifest in [labelled, object("Namespace", "blog", json!({}))]
            .into_iter()
            .chain(manifests)
        {
            estate.apply(manifest);
        }
        estate
    }

    pub fn on_aws(manifests: impl IntoIterator<Item = Value>) -> Self {
        Self::new(Platform::Aws, manifests)
    }

    pub fn answering(mut self, name: &str, answer: Answer) -> Self {
        self.answers.insert(name.to_owned(), answer);
        self
    }

    /// Creates the object, or merges the manifest into it.
    pub fn apply(&mut self, manifest: Value) {
        self.manifests.push(manifest.clone());
        json_patch::merge(self.slot(&manifest), &manifest);
    }

    /// Creates a Service or an Ingress with what the webhook adds to it.
    pub fn create_through_webhook(&mut self, manifest: Value) {
        self.apply(manifest.clone());
        let view = self.snapshot();
        let is_it = |it: &Frontend| manifest["metadata"]["name"] == it.name();
        let observe = |it: &Frontend| {
            is_it(it).then(|| ObservedState {
                is_new: true,
                ..view.observe_frontend(it.clone())
            })
        };
        let frontend = self.frontends().into_iter().find(is_it).unwrap();
        let plan = match &frontend {
            Frontend::Service(_) => plan_policy_only(&view.cluster, &observe(&frontend).unwrap()),
            Frontend::Direct(_, stack) => plan_stack(&view.cluster, stack, observe).remove(0).1,
        };
        if let Some(write) = plan.writes.first() {
            self.slot(&manifest)["metadata"]["annotations"] = json!(write.metadata().annotations);
        }
    }

    pub fn delete(&mut self, kind: &str, name: &str) {
        self.objects.retain(|key, _| key.0 != kind || key.2 != name);
    }

    /// Returns an object as it is stored.
    pub fn stored(&self, kind: &str, name: &str) -> &Value {
        let mut objects = self.objects.iter();
        objects
            .find(|(key, _)| key.0 == kind && key.2 == name)
            .unwrap()
            .1
    }

    fn slot(&mut self, object: &Value) -> &mut Value {
        let text = |it: &Value| it.as_str().unwrap_or_default().to_owned();
        let key = (
            text(&object["kind"]),
            text(&object["metadata"]["namespace"]),
            text(&object["metadata"]["name"]),
        );
        self.objects.entry(key).or_default()
    }

    pub fn manifest(&self, name: &str) -> &Value {
        self.manifests
            .iter()
            .find(|it| it["metadata"]["name"] == name)
            .unwrap()
    }

    pub fn snapshot(&self) -> Snapshot {
        snapshot(&self.base, false, self.objects.values())
    }

    /// Runs the operator and the controllers until nothing changes any more.
    pub fn run(mut self) -> Self {
        for _ in 0..24 {
            let before = (
                self.objects.clone(),
                self.evaluated.clone(),
                self.statuses.clone(),
            );
            self.reconcile_all();
            self.give_addresses();
            if before
                == (
                    self.objects.clone(),
                    self.evaluated.clone(),
                    self.statuses.clone(),
                )
            {
                self.reconcile_all();
                if before.1 == self.evaluated && before.0 == self.objects {
                    return self;
                }
            }
        }
        panic!("the operator keeps making changes");
    }

    pub fn restart(&mut self) {
        (self.syncs, self.statuses, self.evaluated) = Default::default();
    }

    fn give_addresses(&mut self) {
        for ((kind, _, name), object) in &mut self.objects {
            let address = format!("k8s-{name}.elb.amazonaws.com");
            match kind.as_str() {
                _ if self.answers.get(name) == Some(&Answer::Unbuilt)
                    || !object["status"].is_null() => {}
                "Service" | "Ingress" => {
                    object["status"] = json!({"loadBalancer": {"ingress": [{"hostname": address}]}})
                }
                "Gateway" => object["status"] = json!({"addresses": [{"value": address}]}),
                _ => {}
            }
        }
    }

    pub fn reconcile_all(&mut self) {
        let view = self.snapshot();
        let cluster = &view.cluster;
        let is_direct = |uid: &String| {
            view.catalog
                .frontends()
                .any(|it| it.object.uid().as_ref() == Some(uid))
        };
        let may_have_left =
            |uid: &String| uid.starts_with("Ingress-") || uid.starts_with("Gateway-");
        self.evaluated
            .retain(|uid, _| !may_have_left(uid) || is_direct(uid));
        for controller in view.controllers() {
            let is_its = |it: &&Arc<Service>| {
                view.controller_of(it)
                    .is_some_and(|it| it.metadata.uid == controller.metadata.uid)
            };
            let observed = self.remembering(view.observe_controller(
                controller,
                view.services().iter().filter(is_its).cloned().collect(),
            ));
            self.carry_out(
                cluster,
                &plan(controller, cluster, &observed),
                &observed,
                Some(controller),
            );
        }
        for service in view.services().iter().filter(|it| {
            view.controller_of(it).is_none() || it.metadata.deletion_timestamp.is_some()
        }) {
            let observed =
                self.remembering(view.observe_frontend(Frontend::Service(service.clone())));
            self.carry_out(
                cluster,
                &plan_policy_only(cluster, &observed),
                &observed,
                None,
            );
        }
        for stack in view.catalog.stacks() {
            for (observed, plan) in plan_stack(cluster, stack, |it| {
                Some(self.remembering(view.observe_frontend(it.clone())))
            }) {
                self.carry_out(cluster, &plan, &observed, None);
            }
        }
    }

    fn remembering(&self, mut observed: ObservedState) -> ObservedState {
        for frontend in Vec::from_iter(observed.frontends()) {
            if let Some(last) = self.syncs.get(frontend.meta().uid.as_ref().unwrap()) {
                let sync = observed
                    .syncs
                    .entry(frontend.name().to_owned())
                    .or_default();
                sync.balancer.clone_from(&last.report.balancer);
                sync.tag_snapshot.clone_from(&last.tag_snapshot);
            }
        }
        observed
    }

    fn carry_out(
        &mut self,
        cluster: &Cluster,
        plan: &Plan,
        observed: &ObservedState,
        controller: Option<&IngressController>,
    ) {
        let mut stored = observed
            .frontends()
            .find(|it| plan.kept.iter().any(|name| name == it.name()));
        for write in &plan.writes {
            let object = match write {
                Write::Service(Step::Create(new)) => {
                    with(json!(new), json!({"metadata": {"uid": new.name_any()}}))
                }
                Write::Service(step @ Step::Update { .. }) => json!(step.object()),
                Write::Ingress(step) | Write::Configuration(step, _) => json!(step.object()),
                other => panic!("unexpected write: {other}"),
            };
            stored
                .iter_mut()
                .for_each(|it| it.meta_mut().clone_from(write.metadata()));
            *self.slot(&object) = object.clone();
            self.written.push(object);
        }
        let last = stored.as_ref().and_then(|it| self.sync(plan, it));
        let outcome = Outcome {
            sync: LastSync {
                report: last.as_ref().map(|it| it.report.clone()),
                balancer: last.and_then(|it| it.report.balancer.clone()),
                provisioning_error: stored
                    .as_ref()
                    .and_then(|it| self.errors.get(it.name()).cloned()),
                ..LastSync::default()
            },
            frontend: stored,
            ..Outcome::default()
        };
        let live = observed.frontends().next();
        let meta = controller.map_or_else(|| live.as_ref().unwrap().meta(), |it| &it.metadata);
        let uid = meta.uid.clone().unwrap();
        let before = controller.map_or(self.statuses.get(&uid), |it| it.status.as_ref());
        let (after, compliance) =
            status(None, before, cluster, plan, &outcome, Timestamp::UNIX_EPOCH);
        if let Some(controller) = controller {
            self.slot(&json!(controller))["status"] = json!(after);
        }
        self.statuses.insert(uid.clone(), after);
        self.evaluated.extend(compliance.map(|it| (uid, it)));
    }

    fn sync(&mut self, plan: &Plan, stored: &Frontend) -> Option<Arc<SyncOutcome>> {
        let attempt = SyncAttempt {
            request: SyncRequest {
                expected: plan.expected(stored, self.platform)?,
                may_write: true,
                reads_health: false,
                reads_settings: false,
                checks_tls: false,
                keys_to_read: plan.keys_to_read.clone(),
            },
            history: History::new(Duration::from_secs(60)),
            started: Timestamp::UNIX_EPOCH,
            is_settled: true,
        };
        let mut reading = self.reading(stored)?;
        attempt.request.respell(&mut reading);
        let mut outcome = attempt.conclude(&reading, &Writes::default(), &reading, Instant::now());
        if outcome.tag_snapshot.is_none() && !plan.keys_to_read.is_empty() {
            outcome.tag_snapshot = Some(TagSnapshot::failed(None));
        }
        let outcome = Arc::new(outcome);
        self.syncs
            .insert(stored.meta().uid.clone()?, outcome.clone());
        Some(outcome)
    }

    pub fn reading(&self, frontend: &Frontend) -> Option<Reading> {
        let answer = self
            .answers
            .get(frontend.name())
            .copied()
            .unwrap_or(Answer::AsAsked);
        let failure = |kind| Failure {
            kind,
            message: "the cloud does not say".to_owned(),
        };
        let mut asked = requested(frontend, self.platform);
        let is_public = match frontend {
            Frontend::Service(service) => asks_for_public(self.platform.kind, service),
            Frontend::Direct(it, members) => {
                asked.extend(members.iter().flat_map(|it| {
                    requested(
                        &Frontend::Direct(it.clone(), members.clone()),
                        self.platform,
                    )
                }));
                asked.extend(it.stack.fixed_tags.clone());
                it.declared_scope == Some(Scope::External)
            }
        };
        let parts: Vec<StringMap> = match answer {
            Answer::Failed(kind) => return Some(Reading::Failed(failure(kind))),
            Answer::Missing => {
                return Some(Reading::Missing(
                    "there is no such load balancer".to_owned(),
                ));
            }
            Answer::NotOwned => {
                return Some(Reading::NotOwned("it is another cluster's".to_owned()));
            }
            Answer::Unbuilt => return None,
            Answer::Tagged(own, part) => vec![parse(own), parse(part)],
            Answer::Untaggable(tags) => tags.map(parse).into_iter().collect(),
            Answer::SecondPublic => vec![asked.clone(), asked, StringMap::new()],
            Answer::AsAsked | Answer::Public | Answer::PartlyRead => vec![asked; 2],
        };
        let is_public = is_public || matches!(answer, Answer::Public | Answer::PartlyRead);
        let scope = if is_public {
            Scope::External
        } else {
            Scope::Internal
        };
        let mut found = built(frontend.name(), AwsType::Classic, scope, &parts);
        let profile = self.platform.profile();
        let listed = self.listeners.get(frontend.name()).cloned();
        let mut access = listed.unwrap_or_else(|| Access::clone(&profile.access(frontend)));
        for listener in &mut access.listeners {
            listener.basis = ListenerBasis::ReadBack;
        }
        found.summary.access = profile.reads_listeners.then(|| Arc::new(access));
        found
            .unread
            .extend((answer == Answer::PartlyRead).then(|| failure(FailureKind::Denied)));
        if answer == Answer::SecondPublic {
            found.summary.others.push(OtherBalancer {
                access: None,
                id: found.resources[2].id.clone(),
                scope: Ok(Scope::External),
                is_left_behind: false,
            });
        }
        if let Answer::Untaggable(_) = answer {
            found.delivery = TagDelivery::Untaggable("there is nothing to tag".to_owned());
            found.summary.unwritable_tags = parts.first().cloned();
        }
        self.platform
            .profile()
            .lookup(frontend)
            .map(|_| Reading::Found(found))
    }

    pub fn frontends(&self) -> Vec<Frontend> {
        let view = self.snapshot();
        let direct = view.catalog.stacks().flat_map(|all| {
            all.iter()
                .map(|it| Frontend::Direct(it.clone(), all.clone()))
        });
        view.services()
            .iter()
            .cloned()
            .map(Frontend::Service)
            .chain(direct)
            .collect()
    }

    pub fn readings(&self) -> Readings {
        let readable = self
            .frontends()
            .into_iter()
            .filter(|it| self.platform.profile().lookup(it).is_some());
        let mut readings = readable
            .filter_map(|it| Some((it.meta().uid.clone()?, self.reading(&it)?)))
            .collect();
        self.snapshot().respell(&mut readings);
        readings
    }

    pub fn audit(&self) -> Vec<Row> {
        self.snapshot().rows(&self.readings())
    }

    /// Runs `check` on the manifests as they were applied, leaving out those that `lacks` accepts.
    pub fn check_without(&self, lacks: impl Fn(&Value) -> bool) -> Vec<CheckResult> {
        let mut snapshot = snapshot(
            &self.base,
            true,
            self.manifests.iter().filter(|it| !lacks(it)),
        );
        snapshot.may_lack_namespaces = true;
        snapshot.check()
    }

    /// Returns the stored status of the first IngressController.
    pub fn controller_status(&self) -> IngressControllerStatus {
        let snapshot = self.snapshot();
        let controller = snapshot.controllers().next().unwrap();
        controller.status.clone().unwrap()
    }

    pub fn check(&self) -> Vec<CheckResult> {
        self.check_without(|_| false)
    }

    /// Returns the operator's findings for a Service, Ingress or Gateway. For a Service that has an
    /// IngressController, they are the findings for that IngressController.
    pub fn compliance(&self, frontend: &Frontend) -> &Compliance {
        let view = self.snapshot();
        let controller = frontend.service().and_then(|it| view.controller_of(it));
        &self.evaluated[controller
            .map_or(frontend.meta(), |it| &it.metadata)
            .uid
            .as_ref()
            .unwrap()]
    }

    pub fn policy_status(&self, name: &str) -> PolicyStatus {
        let (view, objects) = (self.snapshot(), self.evaluated.values().cloned().collect());
        let status_input = StatusInput {
            objects: &objects,
            unlisted: None,
            now: Timestamp::UNIX_EPOCH,
        };
        policy_status(
            view.cluster
                .policies
                .headers()
                .find(|it| it.id.name == name)
                .unwrap(),
            status_input,
            None,
        )
    }

    /// Returns the status of the policy's `PolicyCompliant` condition, and its violations as lines
    /// of the form `NAME REASON: MESSAGE`.
    pub fn verdict(&self, policy: &str) -> (String, String) {
        let status = self.policy_status(policy);
        let condition = status
            .conditions
            .iter()
            .find(|it| it.type_ == "PolicyCompliant")
            .unwrap();
        let lines = status
            .violations
            .iter()
            .map(|it| format!("{} {}: {}\n", it.name, it.reason, it.message));
        (condition.status.clone(), lines.collect())
    }
}
