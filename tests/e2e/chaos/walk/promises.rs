//! Checks the README's first six promises for one step. The safety promises must hold at any
//! moment. The liveness promises must hold once the injected fault has ended.

use serde_json::{Value, json};

use super::model::{Edit, KEYS, Model, Router, Tags};
use super::stage::{BYSTANDER, Stage, has_address};
use super::steps::Step;
use crate::harness::{Kind, Request, aws, eventually, items, text};

/// How many sweeps the operator gets to stop writing. Events are written some time after their
/// cause, and a late sync of the cloud provider can require one more repair.
const CHANCES_TO_BE_QUIET: usize = 3;

pub struct Promises<'a> {
    pub stage: &'a Stage<'a>,
    /// This is `None` while the initial objects are being created.
    pub step: Option<&'a Step>,
    /// The model before the step, and after each of its edits.
    pub models: &'a [Model],
    pub bystander_resources: &'a [String],
}

impl Promises<'_> {
    /// Waits until everything matches the model and the operator has stopped writing, and checks
    /// the safety promises meanwhile. Returns each router's Service.
    pub fn settle(&self) -> Vec<Value> {
        let traffic = &self.stage.world.traffic;
        let writes = || traffic.matching(Request::is_write);
        let mut noise = Vec::new();
        for _ in 0..CHANCES_TO_BE_QUIET {
            let probe = || {
                self.assert_safe();
                self.services_as_declared()
            };
            let services = eventually("the state to match the model", probe, Result::is_ok);
            let so_far = writes().len();
            self.stage.world.wait_for_sweeps(1);
            let is_unchanged = self.services_as_declared() == services;
            self.assert_safe();
            noise = writes().split_off(so_far);
            if noise.is_empty() && is_unchanged {
                // Clear the record right after checking it, so that the next step checks every
                // later request.
                traffic.forget();
                return services.expect("it was just seen");
            }
        }
        panic!("the operator keeps writing although nothing is wrong: {noise:#?}");
    }

    pub fn assert_safe(&self) {
        self.assert_no_traffic_is_dropped();
        self.assert_created_with_tags_and_scope();
        self.assert_only_own_things_are_changed();
        (0..self.model().routers.len()).for_each(|index| self.assert_status_is_truthful(index));
    }

    /// Waits until no IngressController reports `TagsSynced=True` or `Ready=True`. Call this while
    /// every AWS call fails.
    pub fn wait_until_no_success_is_reported(&self) {
        let reports_success = || {
            self.assert_safe();
            let mut ingresses = self.stage.ingresses.iter();
            ingresses.any(|it| it.has("TagsSynced=True") || it.has("Ready=True"))
        };
        eventually("no report of success", reports_success, |it| !it);
    }

    fn model(&self) -> &Model {
        self.models.last().expect("a model")
    }

    /// Returns the first edit of the step, if that edit was made to this router.
    fn incident(&self, index: usize) -> Option<&Edit> {
        self.step.filter(|it| it.router == index)?.edits.first()
    }

    fn creations(&self, router: &Router) -> Vec<Value> {
        let mut created = self.stage.world.traffic.created_services();
        created
            .retain(|it| it["metadata"]["labels"]["lbsteward.io/ingresscontroller"] == router.name);
        created
    }

    fn assert_created_with_tags_and_scope(&self) {
        for (index, router) in self.model().routers.iter().enumerate() {
            // The operator receives the spec and the policy through separate watches, so it may
            // combine any version of one with any version of the other.
            let specs = self.models.iter().map(|it| &it.routers[index].spec_tags);
            let allowed: Vec<Tags> = specs
                .flat_map(|spec| self.models.iter().map(|it| it.policy.over(spec)))
                .collect();
            for service in self.creations(router) {
                let is_right = allowed.contains(&without_foreign(annotated_tags(&service)))
                    && is_internal(&service) == router.wants_internal;
                assert!(
                    is_right,
                    "wrong tags or scope at creation: {service:#} does not match {router:#?}"
                );
            }
        }
    }

    fn assert_only_own_things_are_changed(&self) {
        for write in self.stage.world.traffic.matching(Request::is_write) {
            let is_allowed = match &write {
                Request::Aws { parameters, .. } => {
                    let names_a_key =
                        |name: &str| name.ends_with(".Key") || name.starts_with("TagKeys.member.");
                    let mut keys = parameters.iter().filter(|(name, _)| names_a_key(name));
                    let actions = ["AddTags", "RemoveTags", "CreateTags", "DeleteTags"];
                    actions.iter().any(|it| write.is_action(it))
                        && keys.all(|(_, key)| KEYS.contains(&key.as_str()))
                        && !self.bystander_resources.iter().any(|it| write.mentions(it))
                }
                Request::Rest { .. } => false,
                Request::Kubernetes { .. } if write.writes_service() => {
                    // A replacement Service is created with the annotations that others had put on
                    // the old Service.
                    let mut foreign =
                        (self.model().routers.iter()).flat_map(|it| &it.foreign_annotations);
                    !write.path_has(BYSTANDER)
                        && (write.creates_service()
                            || !foreign.any(|key| write.mentions(&format!("{key}\""))))
                }
                Request::Kubernetes { .. } => {
                    write.path_has("/status")
                        || write.path_has("/events")
                        || write.writes_only_finalizers()
                        || (write.mentions("lbsteward.io/held-scope")
                            && !write.mentions("\"spec\""))
                }
            };
            assert!(
                is_allowed,
                "the operator changed something that it does not own: {write:#?}"
            );
        }
    }

    fn assert_no_traffic_is_dropped(&self) {
        for (index, router) in self.model().routers.iter().enumerate() {
            let may_create = self.step.is_none()
                || router.incarnation > self.models[0].routers[index].incarnation;
            assert!(
                may_create || self.creations(router).is_empty(),
                "a replacement of {} started without approval",
                router.name
            );
        }
        let writes = self.stage.world.traffic.matching(Request::is_write);
        let approved = self.step.filter(|it| it.edits[0] == Edit::Approve);
        let old = approved.map(|it| text(&self.stage.services[it.router]["metadata"]["name"]));
        for (position, write) in writes.iter().enumerate() {
            if let Request::Kubernetes { path, .. } = write
                && write.deletes_service()
            {
                let has_moved = writes[..position].iter().any(|earlier| {
                    matches!(earlier, Request::Kubernetes { body, .. }
                        if body["status"]["serviceName"].as_str().is_some_and(|it| Some(it) != old.as_deref()))
                });
                assert!(
                    path.rsplit('/').next() == old.as_deref() && has_moved,
                    "a Service was deleted without approval, or while in use: {write:#?}"
                );
            }
        }
    }

    fn assert_status_is_truthful(&self, index: usize) {
        // Check only after these edits. After any other, such as tampering, the operator needs time
        // to notice the change, so its status may be stale.
        let is_fair = matches!(
            self.incident(index),
            None | Some(Edit::Tag(..) | Edit::Policy(..) | Edit::FlipScope | Edit::AddForeign(_))
        );
        if !is_fair || self.step.is_none() || !self.stage.ingresses[index].has("TagsSynced=True") {
            return;
        }
        let router = &self.model().routers[index];
        let cloud = self.stage.cloud_tags(&self.stage.services[index]);
        let cloud = cloud.expect("TagsSynced is True, so a load balancer exists");
        // `observedGeneration` does not show which version of the policy was used. So check only
        // the keys that have the same value under every version.
        let versions: Vec<Tags> = self
            .models
            .iter()
            .map(|it| router.tags(&it.policy))
            .collect();
        for key in KEYS {
            let wanted = versions[0].get(key);
            if versions.iter().any(|it| it.get(key) != wanted) {
                continue;
            }
            let is_right = |part: &Tags| match router.kind {
                // A late sync of the cloud provider can bring an earlier value back.
                Kind::Classic => part.contains_key(key) == wanted.is_some(),
                _ => part.get(key) == wanted,
            };
            assert!(
                cloud.parts.iter().chain(&cloud.groups).all(is_right),
                "{} reports TagsSynced=True, but {key} should be {wanted:?} in {cloud:#?}",
                router.name
            );
        }
    }

    /// Returns each router's Service, or the first difference from the model.
    fn services_as_declared(&self) -> Result<Vec<Value>, String> {
        let routers = self.model().routers.iter().enumerate();
        let services = routers.map(|(index, router)| {
            (self.service_as_declared(index, router)).map_err(|it| format!("{}: {it}", router.name))
        });
        let services: Vec<_> = services.collect::<Result<_, _>>()?;
        let count = self.stage.world.service_names().len();
        same(
            "the number of Services, without the bystander",
            count - 1,
            services.len(),
        )?;
        Ok(services)
    }

    fn service_as_declared(&self, index: usize, router: &Router) -> Result<Value, String> {
        let (world, ingress) = (self.stage.world, &self.stage.ingresses[index]);
        let conditions = match router {
            _ if !router.is_admitted() => &["Admitted=False", "Ready=False"][..],
            _ if router.awaits_approval() => {
                &["TagsSynced=True", "Ready=False/ReplacementRequired"]
            }
            _ => &["Ready=True"],
        };
        if let Some(lacking) = conditions.iter().find(|it| !ingress.has(it)) {
            return Err(format!("not {lacking}: {}", ingress.status()));
        }
        let status = ingress.status();
        let service = world
            .cluster
            .get(&world.service_path(&text(&status["serviceName"])));
        let metadata = &service["metadata"];
        let is_serving = has_address(&service) && metadata["deletionTimestamp"].is_null();
        same("the Service is serving", is_serving, true)?;
        let is_new = metadata["uid"] != self.stage.services[index]["metadata"]["uid"];
        let was_replaced = router.incarnation > self.models[0].routers[index].incarnation;
        same(
            "the Service is new",
            is_new,
            was_replaced || self.step.is_none(),
        )?;

        let tags = router.tags(&self.model().policy);
        let mut annotated = tags.clone();
        annotated.extend((router.copied_tags.iter()).map(|key| (key.clone(), "theirs".into())));
        same("the annotation", &annotated_tags(&service), &annotated)?;
        same(
            "annotated as internal",
            is_internal(&service),
            router.is_internal,
        )?;
        for key in &router.foreign_annotations {
            same(key, &metadata["annotations"][key], &json!("theirs"))?;
        }
        if router.is_admitted() {
            let reported = items(&status["tags"]).iter();
            let reported = reported.map(|it| (text(&it["key"]), text(&it["value"])));
            same("status.tags", &reported.collect(), &tags)?;
        }

        let cloud = self.stage.cloud_tags(&service).ok_or("no load balancer")?;
        let address = &service["status"]["loadBalancer"]["ingress"][0]["hostname"];
        same("the address", &text(address), &cloud.address)?;
        same("internal", cloud.is_internal, router.is_internal)?;
        for group in cloud.groups {
            same("the security group", &without_foreign(group), &tags)?;
        }
        for part in cloud.parts {
            for key in &router.foreign_tags {
                same(key, part.get(key).map(String::as_str), Some("theirs"))?;
            }
            // A target group can outlive its load balancer, and then keeps its earlier foreign
            // tags.
            same("a part's tags", &without_foreign(part), &tags)?;
        }
        Ok(service)
    }
}

fn same<T: PartialEq + std::fmt::Debug>(what: &str, seen: T, wanted: T) -> Result<(), String> {
    if seen == wanted {
        return Ok(());
    }
    Err(format!("{what}: found {seen:?}, expected {wanted:?}"))
}

fn without_foreign(mut tags: Tags) -> Tags {
    tags.retain(|key, _| !key.starts_with("foreign-"));
    tags
}

fn annotated_tags(service: &Value) -> Tags {
    let annotation = service["metadata"]["annotations"][aws::TAGS].as_str();
    let entries = annotation.unwrap_or_default().split(',');
    let pairs = entries.filter_map(|entry| entry.split_once('='));
    pairs
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}

fn is_internal(service: &Value) -> bool {
    service["metadata"]["annotations"][aws::INTERNAL] == "true"
}
