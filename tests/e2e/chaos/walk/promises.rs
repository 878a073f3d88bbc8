//! The six promises, held against one step. Those of safety may be checked at any moment; those of
//! liveness once the trouble is over.

use serde_json::{Value, json};

use super::model::{Edit, KEYS, Model, Router, Tags};
use super::stage::{BYSTANDER, Stage, has_address};
use super::steps::Step;
use crate::harness::{Kind, Request, aws, eventually, items, text};

/// Events trail their cause, and a late sync of the cloud provider can call for one more repair.
const CHANCES_TO_BE_QUIET: usize = 3;

pub struct Promises<'a> {
    pub stage: &'a Stage<'a>,
    /// None while the stage is being set.
    pub step: Option<&'a Step>,
    /// The model before the step, and after each of its edits.
    pub models: &'a [Model],
    pub bystander_resources: &'a [String],
}

impl Promises<'_> {
    /// Checks safety until all is as the model says and at rest, and returns the Services.
    pub fn settle(&self) -> Vec<Value> {
        let traffic = &self.stage.world.traffic;
        let writes = || traffic.matching(Request::is_write);
        let mut noise = Vec::new();
        for _ in 0..CHANCES_TO_BE_QUIET {
            let probe = || {
                self.assert_safe();
                self.stays_tagged()
            };
            let services = eventually("\"stays tagged\" to hold", probe, Result::is_ok);
            let so_far = writes().len();
            self.stage.world.wait_for_sweeps(1);
            let is_unchanged = self.stays_tagged() == services;
            self.assert_safe();
            noise = writes().split_off(so_far);
            if noise.is_empty() && is_unchanged {
                // The next step's record begins where this one's was last checked.
                traffic.forget();
                return services.expect("it was just seen");
            }
        }
        panic!("quiet at rest: the operator goes on writing: {noise:#?}");
    }

    pub fn assert_safe(&self) {
        self.never_drops_traffic();
        self.born_tagged();
        self.touches_only_its_own();
        (0..self.model().routers.len()).for_each(|index| self.green_means_verified(index));
    }

    /// For the time in which AWS answers nothing.
    pub fn wait_until_nothing_is_green(&self) {
        let any_is_green = || {
            self.assert_safe();
            let mut ingresses = self.stage.ingresses.iter();
            ingresses.any(|it| it.has("TagsSynced=True") || it.has("Ready=True"))
        };
        eventually("\"green means verified\" to hold", any_is_green, |it| !it);
    }

    fn model(&self) -> &Model {
        self.models.last().expect("a model")
    }

    /// The first edit of the step, if it was made to this router.
    fn incident(&self, index: usize) -> Option<&Edit> {
        self.step.filter(|it| it.router == index)?.edits.first()
    }

    fn creations(&self, router: &Router) -> Vec<Value> {
        let mut created = self.stage.world.traffic.created_services();
        created
            .retain(|it| it["metadata"]["labels"]["lbsteward.io/ingresscontroller"] == router.name);
        created
    }

    fn born_tagged(&self) {
        for (index, router) in self.model().routers.iter().enumerate() {
            // Spec and policy come by separate watches, so any two versions may meet.
            let specs = self.models.iter().map(|it| &it.routers[index].spec_tags);
            let allowed: Vec<Tags> = specs
                .flat_map(|spec| self.models.iter().map(|it| it.policy.over(spec)))
                .collect();
            for service in self.creations(router) {
                let is_right = allowed.contains(&annotated_tags(&service))
                    && is_internal(&service) == router.wants_internal;
                assert!(is_right, "born tagged: {service:#} is not {router:#?}");
            }
        }
    }

    fn touches_only_its_own(&self) {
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
                    // A successor is created with what others had put on the Service that it replaces.
                    !write.path_has(BYSTANDER)
                        && (write.creates_service() || !write.mentions("foreign-"))
                }
                Request::Kubernetes { .. } => {
                    write.path_has("/status")
                        || write.path_has("/events")
                        || write.writes_only_finalizers()
                        || (write.mentions("lbsteward.io/held-scope")
                            && !write.mentions("\"spec\""))
                }
            };
            assert!(is_allowed, "touches only its own: {write:#?}");
        }
    }

    fn never_drops_traffic(&self) {
        for (index, router) in self.model().routers.iter().enumerate() {
            let may_create = self.step.is_none()
                || router.incarnation > self.models[0].routers[index].incarnation;
            assert!(
                may_create || self.creations(router).is_empty(),
                "never drops traffic: a replacement of {} was begun without approval",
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
                    "never drops traffic: {write:#?}"
                );
            }
        }
    }

    fn green_means_verified(&self, index: usize) {
        // What is done behind the operator's back takes it a moment to see.
        let is_fair = matches!(
            self.incident(index),
            None | Some(Edit::Tag(..) | Edit::Policy(..) | Edit::FlipScope | Edit::AddForeign(_))
        );
        if !is_fair || self.step.is_none() || !self.stage.ingresses[index].has("TagsSynced=True") {
            return;
        }
        let router = &self.model().routers[index];
        let cloud = self.stage.cloud_tags(&self.stage.services[index]);
        let cloud = cloud.expect("green means verified: there is no load balancer");
        // The generation says nothing of the policy, so only keys that no edit of it bears on count.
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
                "green means verified: {} is TagsSynced, but {key} should be {wanted:?} in {cloud:#?}",
                router.name
            );
        }
    }

    /// Each router's Service, or the first thing that is not as the model says.
    fn stays_tagged(&self) -> Result<Vec<Value>, String> {
        let routers = self.model().routers.iter().enumerate();
        let services = routers.map(|(index, router)| {
            (self.service_as_declared(index, router)).map_err(|it| format!("{}: {it}", router.name))
        });
        let services: Vec<_> = services.collect::<Result<_, _>>()?;
        let count = self.stage.world.service_names().len();
        same(
            "the Services beside the bystander",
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
        same("the annotation", &annotated_tags(&service), &tags)?;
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
        for group in &cloud.groups {
            same("the security group", group, &tags)?;
        }
        for mut part in cloud.parts {
            for key in &router.foreign_tags {
                same(key, part.get(key).map(String::as_str), Some("theirs"))?;
            }
            // A target group can outlive its load balancer, with foreign tags of that time.
            part.retain(|key, _| !key.starts_with("foreign-"));
            same("a part's tags", &part, &tags)?;
        }
        Ok(service)
    }
}

fn same<T: PartialEq + std::fmt::Debug>(what: &str, seen: T, wanted: T) -> Result<(), String> {
    if seen == wanted {
        return Ok(());
    }
    Err(format!("{what}: {seen:?}, and should be {wanted:?}"))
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
