//! An in-memory implementation of `Cloud`, for tests of when lbsteward reads and writes. Its
//! resources have versions, and a test can make its calls slow or make them fail.

use std::sync::Arc;
use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use async_trait::async_trait;
use lbsteward_core::{
    api::Scope,
    cloud::{
        CloudResource, Failure, FailureKind, LoadBalancer, Lookup, Reading, State, Summary,
        TagDelivery,
    },
    string_map::{Diff, StringMap},
};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::interface::{Account, Cloud};

/// A call that the fake cloud has received.
#[derive(Debug, Clone, PartialEq)]
pub enum Call {
    /// A read of this many load balancers.
    Read(usize),
    Health,
    /// A tag write, with the ID of the resource.
    Apply(String, Diff),
}

/// A cloud whose state a test sets and inspects directly.
#[derive(Default)]
pub struct FakeCloud {
    /// The load balancers, by address.
    pub balancers: Mutex<BTreeMap<String, LoadBalancer>>,
    pub calls: Mutex<Vec<(Instant, Call)>>,
    /// While this is set, every call fails with this kind of failure.
    pub failure: Mutex<Option<FailureKind>>,
    /// The delay between a call taking effect and its response arriving.
    pub latency: Mutex<Duration>,
    /// The reads that had to list a load balancer's parts (listeners, rules and target groups),
    /// because no list was cached. Each entry has the time and the load balancer's address.
    pub listings: Mutex<Vec<(Instant, String)>>,
}

impl FakeCloud {
    /// Adds an active load balancer that has `count` resources, with the IDs `ADDRESS/0`,
    /// `ADDRESS/1` and so on.
    pub fn build(&self, address: &str, count: usize, delivery: TagDelivery) {
        let resource = |index| CloudResource {
            version: Some(String::new()),
            ..CloudResource::exclusive("resource", format!("{address}/{index}"), StringMap::new())
        };
        let balancer = LoadBalancer {
            summary: Summary {
                id: address.to_owned(),
                kind: None,
                scope: Scope::Internal,
                access: None,
                unwritable_tags: None,
                others: Vec::new(),
            },
            state: State::Active,
            delivery,
            backends: Vec::new(),
            resources: (0..count).map(resource).collect(),
            parts: Some(Arc::default()),
            unread: Vec::new(),
        };
        self.balancers.lock().insert(address.to_owned(), balancer);
    }

    /// Changes a resource and gives it a new version.
    pub fn edit<T>(&self, id: &str, change: impl FnOnce(&mut CloudResource) -> T) -> T {
        let mut balancers = self.balancers.lock();
        let mut resources = balancers.values_mut().flat_map(|it| &mut it.resources);
        let resource = resources
            .find(|it| it.id == id)
            .expect("the resource exists");
        resource.version.get_or_insert_default().push('+');
        change(resource)
    }

    pub fn resource(&self, id: &str) -> CloudResource {
        let balancers = self.balancers.lock();
        let mut resources = balancers.values().flat_map(|it| &it.resources);
        resources
            .find(|it| it.id == id)
            .expect("the resource exists")
            .clone()
    }

    /// Records `call`, runs `effect` unless a failure is set, and returns the result after
    /// `latency`.
    async fn answer<T>(
        &self,
        call: Call,
        effect: impl FnOnce() -> Result<T, FailureKind>,
    ) -> Result<T, Failure> {
        self.calls.lock().push((Instant::now(), call));
        let (failure, latency) = (*self.failure.lock(), *self.latency.lock());
        let result = failure.map_or_else(effect, Err);
        tokio::time::sleep(latency).await;
        result.map_err(|kind| Failure {
            kind,
            message: kind.to_string(),
        })
    }
}

#[async_trait]
impl Cloud for FakeCloud {
    async fn read(&self, lookups: &[Lookup]) -> Vec<Reading> {
        let listed = lookups.iter().filter(|it| it.known_parts.is_none());
        self.listings
            .lock()
            .extend(listed.map(|it| (Instant::now(), it.address.clone())));
        let find = |lookup: &Lookup| match self.balancers.lock().get(&lookup.address) {
            Some(found) => Reading::Found(found.clone()),
            None => Reading::Missing("there is none".to_owned()),
        };
        let answer = self.answer(Call::Read(lookups.len()), || {
            Ok(lookups.iter().map(find).collect())
        });
        answer
            .await
            .unwrap_or_else(|failure| vec![Reading::Failed(failure); lookups.len()])
    }

    fn batch_size(&self) -> usize {
        100
    }

    async fn healthy_ports(&self, balancer: &LoadBalancer) -> Result<BTreeSet<i32>, Failure> {
        self.answer(Call::Health, || {
            Ok(balancer.backends.iter().map(|(port, _)| *port).collect())
        })
        .await
    }

    async fn apply(
        &self,
        resource: &CloudResource,
        diff: &Diff,
    ) -> Result<Option<String>, Failure> {
        let write = || {
            if self.resource(&resource.id).version != resource.version {
                return Err(FailureKind::Conflict);
            }
            Ok(self.edit(&resource.id, |stored| {
                // Imitate a cloud whose writes replace all tags at once. There, a write based on a
                // stale copy would remove tags that someone else has added.
                stored.tags.clone_from(&resource.tags);
                diff.clone().apply(&mut stored.tags);
                stored.version.clone()
            }))
        };
        self.answer(Call::Apply(resource.id.clone(), diff.clone()), write)
            .await
    }

    async fn identity(&self) -> Account {
        Account::default()
    }

    async fn check_credentials(&self) -> Option<String> {
        None
    }
}
