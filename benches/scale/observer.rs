//! Follows the progress of the IngressControllers with one long-lived watch. The watch shares the
//! CPU with the operator under test, so it is kept cheap: it does not poll with lists, decodes only
//! a few fields, and keeps running counts.

use std::{borrow::Cow, collections::HashMap};

use anyhow::Result;
use futures::StreamExt;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ApiResource, ObjectMeta},
    core::DynamicResourceScope,
    runtime::{WatchStreamExt, watcher},
};
use serde::{Deserialize, Deserializer};
use tokio::{sync::watch, task::JoinHandle};

use crate::wait;

/// Tracks which `Stage` each IngressController has reached.
pub struct Observer {
    seen: watch::Receiver<Progress>,
    task: JoinHandle<()>,
}

/// A state of an IngressController. The number is the value of the `revision` tag, which the
/// benchmark's TagPolicy enforces.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stage {
    /// The status lists the tag with this value, which implies that the Service has it too.
    Declared(u32),
    /// The status lists the tag with this value, and the `Ready` condition is `True`.
    Ready(u32),
}

/// The stages of each IngressController by name, and how many IngressControllers are in each stage.
#[derive(Default)]
struct Progress {
    stages: HashMap<String, Vec<Stage>>,
    tally: HashMap<Stage, usize>,
}

impl Observer {
    pub async fn start(client: Client, resource: &ApiResource) -> Result<Self> {
        let api = Api::<SlimController>::default_namespaced_with(client, resource);
        let events = watcher(api, watcher::Config::default()).default_backoff();
        let mut events = events.boxed();
        while !matches!(
            events.next().await.transpose()?,
            Some(watcher::Event::InitDone)
        ) {}
        let (sender, seen) = watch::channel(Progress::default());
        let follow = events.applied_objects().for_each(move |object| {
            match object {
                Ok(object) => sender.send_modify(|seen| seen.note(&object)),
                Err(error) => eprintln!("the benchmark's watch failed, and goes on: {error}"),
            }
            std::future::ready(())
        });
        let task = tokio::spawn(follow);
        Ok(Self { seen, task })
    }

    pub fn count(&self, stage: Stage) -> usize {
        self.seen.borrow().count(stage)
    }

    pub async fn until_all(&self, count: usize, stage: Stage) -> Result<()> {
        let holds = |seen: &Progress| seen.count(stage) >= count;
        wait::until(self.seen.clone(), "the IngressControllers", holds).await
    }

    pub async fn until_one(&self, name: &str, stage: Stage) -> Result<()> {
        let holds = |seen: &Progress| seen.stages.get(name).is_some_and(|it| it.contains(&stage));
        wait::until(self.seen.clone(), name, holds).await
    }
}

impl Drop for Observer {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Progress {
    fn count(&self, stage: Stage) -> usize {
        self.tally.get(&stage).copied().unwrap_or_default()
    }

    fn note(&mut self, object: &SlimController) {
        let stages = object.status.stages();
        for &stage in &stages {
            *self.tally.entry(stage).or_default() += 1;
        }
        let before = self.stages.insert(object.name_any(), stages);
        for stage in before.into_iter().flatten() {
            self.tally.entry(stage).and_modify(|count| *count -= 1);
        }
    }
}

/// The few fields of an IngressController that the observer decodes.
#[derive(Clone, Debug, Deserialize)]
struct SlimController {
    #[serde(deserialize_with = "name_and_version")]
    metadata: ObjectMeta,
    #[serde(default)]
    status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Status {
    tags: Vec<Tag>,
    conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Tag {
    key: String,
    value: String,
}

#[derive(Clone, Debug, Deserialize)]
struct Condition {
    r#type: String,
    status: String,
}

impl Status {
    fn stages(&self) -> Vec<Stage> {
        let tag = self.tags.iter().find(|it| it.key == "revision");
        let Some(revision) = tag.and_then(|it| it.value.parse().ok()) else {
            return Vec::new();
        };
        let mut stages = vec![Stage::Declared(revision)];
        if (self.conditions.iter()).any(|it| it.r#type == "Ready" && it.status == "True") {
            stages.push(Stage::Ready(revision));
        }
        stages
    }
}

fn name_and_version<'de, D: Deserializer<'de>>(input: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Short {
        name: Option<String>,
        resource_version: Option<String>,
    }
    Short::deserialize(input).map(|it| ObjectMeta {
        name: it.name,
        resource_version: it.resource_version,
        ..ObjectMeta::default()
    })
}

impl Resource for SlimController {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.kind)
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.group)
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.version)
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.plural)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
