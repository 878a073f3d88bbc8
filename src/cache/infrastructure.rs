//! Watches OpenShift's Infrastructure object, on clusters that have one. The object specifies the
//! platform and the global tags, which apply to all cloud resources of the cluster.

use futures::StreamExt;
use kube::{
    Client,
    api::DynamicObject,
    runtime::watcher::{self, Event},
};
use lbsteward_core::{api::Infrastructure, plan::GlobalTags};

use crate::kube::watch;

/// The result of reading the Infrastructure object.
#[derive(Debug, Clone, PartialEq)]
pub struct InfrastructureState {
    /// The object, or `None` if it does not exist or cannot be read.
    pub object: Option<Infrastructure>,
    pub tags: GlobalTags,
}

impl InfrastructureState {
    pub fn without_object(tags: GlobalTags) -> Self {
        Self { object: None, tags }
    }

    pub fn of(object: DynamicObject) -> Self {
        // After a restore from backup, the status is empty for a while. That does not mean that the
        // cluster has no global tags.
        if object.data["status"]
            .as_object()
            .is_none_or(|it| it.is_empty())
        {
            return Self::unreadable("it has no status");
        }
        match serde_json::from_value(object.data) {
            Ok(object) => {
                let (tags, _) = GlobalTags::of(&object);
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

/// Watches the Infrastructure object, and calls `on_state` with each new state. Once the object has
/// been read, watch errors are ignored and the last state stays in use. If the object is known to
/// be absent, they are ignored too, except for a missing permission.
pub async fn follow(client: Client, on_state: impl Fn(InfrastructureState)) {
    let resource = Infrastructure::resource();
    let config =
        watcher::Config::default().fields(&format!("metadata.name={}", Infrastructure::NAME));
    let mut events = std::pin::pin!(watch::events_if_served(&client, &resource, config));
    let absent = || InfrastructureState::without_object(GlobalTags::Absent);
    // `listed` collects the object during a LIST. `is_known` means that the last state was either
    // the object or its confirmed absence, and `has_object` means that it was the object.
    let (mut listed, mut is_known, mut has_object) = (None, false, false);
    while let Some(event) = events.next().await {
        let state = match event {
            Ok(Event::Init) => {
                listed = None;
                continue;
            }
            Ok(Event::InitApply(object)) => {
                listed = Some(object);
                continue;
            }
            Ok(Event::InitDone) => listed.take().map_or_else(absent, InfrastructureState::of),
            Ok(Event::Apply(object)) => InfrastructureState::of(object),
            Ok(Event::Delete(_)) => absent(),
            Err(failure) if has_object || (is_known && !failure.is_denied) => continue,
            Err(failure) => InfrastructureState::unreadable(&failure.message),
        };
        is_known = !matches!(state.tags, GlobalTags::Unreadable(_));
        has_object = state.object.is_some();
        on_state(state);
    }
}
