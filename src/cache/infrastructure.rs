//! Follows OpenShift's Infrastructure object, on clusters that have one.

use futures::StreamExt;
use kube::{
    Api, Client,
    api::DynamicObject,
    runtime::watcher::{self, Event},
};
use lbsteward_core::{api::Infrastructure, plan::GlobalTags};
use tracing::warn;

use crate::kube::{discovery, watch};

#[derive(Debug, Clone, PartialEq)]
pub struct InfrastructureState {
    pub object: Option<Infrastructure>,
    pub tags: GlobalTags,
}

impl InfrastructureState {
    pub fn without_object(tags: GlobalTags) -> Self {
        Self { object: None, tags }
    }

    pub fn of(object: DynamicObject) -> Self {
        // A restore leaves it so for a while, and that does not mean that there are no tags.
        if object.data["status"]
            .as_object()
            .is_none_or(|it| it.is_empty())
        {
            return Self::unreadable("it has no status");
        }
        match serde_json::from_value(object.data) {
            Ok(object) => {
                let (tags, invalid) = GlobalTags::of(&object);
                for error in invalid {
                    warn!("Infrastructure's resourceTags: {error}; it is left out");
                }
                let object = Some(object);
                Self { object, tags }
            }
            Err(error) => Self::unreadable(&error.to_string()),
        }
    }

    pub fn unreadable(cause: &str) -> Self {
        let message = format!(
            "Infrastructure {:?} cannot be read ({cause})",
            Infrastructure::NAME
        );
        Self::without_object(GlobalTags::Unreadable(message))
    }
}

/// Calls `learn` with each finding. Once the object has been read, errors leave that reading standing.
pub async fn follow(client: Client, learn: impl Fn(InfrastructureState)) {
    let resource = Infrastructure::resource();
    let api = Api::<DynamicObject>::all_with(client.clone(), &resource);
    let config =
        watcher::Config::default().fields(&format!("metadata.name={}", Infrastructure::NAME));
    let mut events = std::pin::pin!(watch::events_if_served(api, config));
    let absent = || InfrastructureState::without_object(GlobalTags::Absent);
    let (mut listed, mut settled) = (None, false);
    while let Some(event) = events.next().await {
        let known = match event {
            Ok(Event::Init) => continue,
            Ok(Event::InitApply(object)) => {
                listed = Some(object);
                continue;
            }
            Ok(Event::InitDone) => listed.take().map_or_else(absent, InfrastructureState::of),
            Ok(Event::Apply(object)) => InfrastructureState::of(object),
            Ok(Event::Delete(_)) => absent(),
            Err(_) if settled => continue,
            // RBAC answers before the API server looks whether the kind exists.
            Err(_) if matches!(discovery::is_served(&client, &resource).await, Ok(false)) => {
                absent()
            }
            Err(error) => InfrastructureState::unreadable(&watch::describe(&error)),
        };
        settled = !matches!(known.tags, GlobalTags::Unreadable(_));
        learn(known);
    }
}
