//! The cache of a kind that a cluster may not serve, or that the role of an older release may not list.

use futures::StreamExt;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject},
    runtime::{
        reflector::{Store, store::Writer},
        watcher::{self, Config, Event},
    },
};
use parking_lot::Mutex;
use tracing::warn;

use crate::kube::{
    discovery::is_served,
    watch::{Changed, describe, events_if_served, strip_metadata},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Availability {
    Waiting,
    /// Listed, or not served and so empty.
    Known,
    Forbidden,
}

pub struct OptionalStore {
    pub resource: ApiResource,
    pub store: Store<DynamicObject>,
    writer: Mutex<Writer<DynamicObject>>,
    availability: Mutex<Availability>,
}

impl OptionalStore {
    pub fn new(resource: ApiResource) -> Self {
        let writer = Writer::new(resource.clone());
        Self {
            resource,
            store: writer.as_reader(),
            writer: Mutex::new(writer),
            availability: Mutex::new(Availability::Waiting),
        }
    }

    pub fn availability(&self) -> Availability {
        *self.availability.lock()
    }

    /// `trim` drops what is never read. Once the kind has been listed, errors leave the cache standing.
    pub async fn follow(
        &self,
        client: &Client,
        trim: impl Fn(&mut DynamicObject),
        changed: impl Fn(Changed<DynamicObject>),
    ) {
        let api = Api::<DynamicObject>::all_with(client.clone(), &self.resource);
        let mut events = std::pin::pin!(events_if_served(api, Config::default()));
        let mut was_listed = false;
        while let Some(event) = events.next().await {
            match event {
                Ok(event) => {
                    let event = event.modify(strip_metadata).modify(&trim);
                    self.writer.lock().apply_watcher_event(&event);
                    match &event {
                        Event::Apply(object) | Event::Delete(object) => {
                            changed(Changed::One(object))
                        }
                        Event::InitDone => {
                            was_listed = true;
                            *self.availability.lock() = Availability::Known;
                            changed(Changed::Everything);
                        }
                        Event::Init | Event::InitApply(_) => {}
                    }
                }
                Err(error) => match self.why_unlisted(client, &error).await {
                    Some(found) if !was_listed && found != self.availability() => {
                        if found == Availability::Forbidden {
                            warn!(
                                "lbsteward's role may not list {}, so it goes on without them; apply this release's RBAC",
                                self.resource.plural
                            );
                        }
                        *self.availability.lock() = found;
                        changed(Changed::Everything);
                    }
                    Some(_) => {}
                    None => warn!(
                        kind = self.resource.kind,
                        cause = describe(&error),
                        "a watch failed and will be restarted"
                    ),
                },
            }
        }
    }

    /// `None` for an error that may pass.
    async fn why_unlisted(&self, client: &Client, error: &watcher::Error) -> Option<Availability> {
        let watcher::Error::InitialListFailed(kube::Error::Api(status)) = error else {
            return None;
        };
        match status.code {
            404 => Some(Availability::Known),
            // RBAC answers before the API server looks whether the kind exists.
            403 if is_served(client, &self.resource).await.ok()? => Some(Availability::Forbidden),
            403 => Some(Availability::Known),
            _ => None,
        }
    }
}
