//! A watch cache for kinds that have many objects. A decoded object takes ten times the memory of
//! its compressed JSON. So the cache stores each object compressed ("packed"), next to a small
//! decoded summary by which the object is indexed.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Debug,
    ops::Bound,
    sync::Arc,
};

use futures::StreamExt;
use kube::{
    Api, Resource,
    core::DeserializeGuard,
    runtime::watcher::{Config, Event},
};
use parking_lot::RwLock;
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::watch;
use tracing::warn;

use super::{
    compressed::CompressedJson,
    object_id::Name,
    watch::{OnUnreadable, PAGE, decoded_events},
};

/// The facts about an object that can be read without decompressing it.
pub trait Summary<K> {
    fn of(object: &K) -> Self;

    /// Returns the index keys under which [`PackedStore::indexed`] finds the object.
    fn keys(&self) -> impl Iterator<Item = &Arc<str>>;
}

/// A cache of compressed objects of type `K`, each with a summary of type `S`.
pub struct PackedStore<K, S> {
    contents: RwLock<Contents<K, S>>,
    is_listed: watch::Sender<bool>,
}

struct Contents<K, S> {
    entries: BTreeMap<Name, Entry<K, S>>,
    index: BTreeSet<(Arc<str>, Name)>,
    /// A counter that increases each time the watcher starts a LIST of the kind.
    list_number: u32,
}

struct Entry<K, S> {
    packed: CompressedJson<K>,
    summary: S,
    /// The value of `Contents::list_number` when the entry was stored. An entry that still has an
    /// older value at the end of a LIST was not in that LIST, and is removed.
    list_number: u32,
}

/// A change that has just been applied to a [`PackedStore`].
pub enum PackedChange<'a, K, S> {
    /// One object was added, edited or deleted. This is also sent for an object that the `keep`
    /// argument of [`PackedStore::follow`] rejects. `before` is the object's previous summary, or
    /// `None` if it was not cached.
    One { object: &'a K, before: Option<S> },
    /// The kind was listed, so any object may have changed.
    Everything,
}

impl<K, S> PackedStore<K, S>
where
    K: Resource + Clone + Default + Serialize + DeserializeOwned + Debug + Send + 'static,
    S: Summary<K>,
{
    pub fn new() -> Self {
        Self {
            contents: RwLock::new(Contents {
                entries: BTreeMap::new(),
                index: BTreeSet::new(),
                list_number: 0,
            }),
            is_listed: watch::Sender::new(false),
        }
    }

    pub async fn wait_until_listed(&self) {
        let _ = self.is_listed.subscribe().wait_for(|it| *it).await;
    }

    /// Decompresses and returns an object. An object that cannot be decoded again is logged and
    /// removed from the cache, like one that could not be decoded from the watch.
    pub fn get(&self, name: &Name) -> Option<Arc<K>> {
        let packed = self.contents.read().entries.get(name)?.packed.clone();
        let leave_out = |error: &serde_json::Error| {
            warn!(name = &**name.text(), ?error, "an object cannot be read");
            let mut contents = self.contents.write();
            if (contents.entries.get(name)).is_some_and(|it| it.packed == packed) {
                contents.remove(name);
            }
        };
        let object = packed.read().inspect_err(leave_out);
        object.ok().map(Arc::new)
    }

    pub fn get_all(&self, names: impl IntoIterator<Item = Name>) -> Vec<Arc<K>> {
        names
            .into_iter()
            .filter_map(|name| self.get(&name))
            .collect()
    }

    pub fn summary<T>(&self, name: &Name, read: impl FnOnce(&S) -> T) -> Option<T> {
        Some(read(&self.contents.read().entries.get(name)?.summary))
    }

    pub fn contains(&self, name: &Name) -> bool {
        self.summary(name, |_| ()).is_some()
    }

    /// Returns the names of the objects whose summary has this index key.
    pub fn indexed(&self, key: &str) -> Vec<Name> {
        self.indexed_from(key, |it| it == key)
    }

    /// Returns the names of the objects that have an index key which begins with `prefix`.
    pub fn indexed_under(&self, prefix: &str) -> Vec<Name> {
        self.indexed_from(prefix, |it| it.starts_with(prefix))
    }

    fn indexed_from(&self, first: &str, fits: impl Fn(&str) -> bool) -> Vec<Name> {
        let contents = self.contents.read();
        let found = contents.index.range((Arc::from(first), Name::default())..);
        found
            .take_while(|(key, _)| fits(key))
            .map(|(_, name)| name.clone())
            .collect()
    }

    /// Calls `pick` for each object whose `namespace/name` begins with `prefix`, and collects the
    /// results.
    pub fn select<T>(&self, prefix: &str, mut pick: impl FnMut(&Name, &S) -> Option<T>) -> Vec<T> {
        let contents = self.contents.read();
        let from = contents
            .entries
            .range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        let within = from.take_while(|(name, _)| name.text().starts_with(prefix));
        within
            .filter_map(|(name, entry)| pick(name, &entry.summary))
            .collect()
    }

    /// Caches the objects that `keep` accepts, and calls `changed` after each change.
    pub async fn follow(
        &self,
        api: Api<DeserializeGuard<K>>,
        config: Config,
        keep: impl Fn(&mut K) -> bool,
        changed: impl Fn(PackedChange<K, S>),
    ) {
        let mut events = std::pin::pin!(decoded_events(
            api,
            config.page_size(PAGE),
            OnUnreadable::LeaveOut,
            keep
        ));
        while let Some(event) = events.next().await {
            let before = self.apply(&event);
            match &event {
                Event::Apply(object) | Event::Delete(object) => {
                    changed(PackedChange::One { object, before })
                }
                Event::InitDone => changed(PackedChange::Everything),
                Event::Init | Event::InitApply(_) => {}
            }
        }
    }

    /// Applies a watch event. Returns the previous summary of the event's object.
    fn apply(&self, event: &Event<K>) -> Option<S> {
        match event {
            Event::Init => self.contents.write().list_number += 1,
            Event::Delete(object) => return self.contents.write().remove(&Name::of(object)),
            Event::Apply(object) | Event::InitApply(object) => {
                let packed = CompressedJson::of(object);
                let (name, summary) = (Name::of(object), S::of(object));
                let mut contents = self.contents.write();
                let (before, list_number) = (contents.remove(&name), contents.list_number);
                contents
                    .index
                    .extend(summary.keys().map(|key| (key.clone(), name.clone())));
                contents.entries.insert(
                    name,
                    Entry {
                        packed,
                        summary,
                        list_number,
                    },
                );
                return before;
            }
            Event::InitDone => {
                let mut contents = self.contents.write();
                let gone = contents
                    .entries
                    .iter()
                    .filter(|(_, it)| it.list_number != contents.list_number);
                for name in gone.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
                    contents.remove(&name);
                }
                self.is_listed.send_replace(true);
            }
        }
        None
    }
}

impl<K, S: Summary<K>> Contents<K, S> {
    fn remove(&mut self, name: &Name) -> Option<S> {
        let summary = self.entries.remove(name)?.summary;
        for key in summary.keys() {
            self.index.remove(&(key.clone(), name.clone()));
        }
        Some(summary)
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Service;
    use kube::ResourceExt;
    use serde_json::json;

    use super::*;

    struct Team(Arc<str>);

    impl Summary<Service> for Team {
        fn of(service: &Service) -> Self {
            Self(service.labels()["team"].as_str().into())
        }

        fn keys(&self) -> impl Iterator<Item = &Arc<str>> {
            std::iter::once(&self.0)
        }
    }

    fn service(name: &str, team: &str) -> Service {
        serde_json::from_value(
            json!({"metadata": {"namespace": "n", "name": name, "labels": {"team": team}}}),
        )
        .unwrap()
    }

    #[test]
    fn an_object_that_does_not_read_back_is_left_out_and_the_others_stay() {
        let store = PackedStore::<Service, Team>::new();
        let mut ancient = service("ancient", "red");
        // In UTC, this time is before the year 0. It can be encoded, but not decoded again.
        ancient.metadata.creation_timestamp =
            serde_json::from_value(json!("0000-01-01T00:00:00+01:00")).unwrap();
        store.apply(&Event::Apply(ancient));
        store.apply(&Event::Apply(service("a", "red")));

        let found = store.get_all(store.indexed("red"));

        assert_eq!(found, [Arc::new(service("a", "red"))]);
        assert_eq!(store.indexed("red"), [Name::of(&*found[0])]);
    }

    #[test]
    fn the_index_is_updated_by_edits_deletions_and_relists() {
        let store = PackedStore::<Service, Team>::new();
        let members =
            |team| Vec::from_iter(store.indexed(team).iter().map(|it| it.name().to_owned()));
        for (name, team) in [("a", "red"), ("ab", "red"), ("b", "reddish"), ("c", "red")] {
            store.apply(&Event::Apply(service(name, team)));
        }
        assert_eq!(members("red"), ["a", "ab", "c"]);
        assert_eq!(
            store.select("n/a", |name, _| Some(name.name().to_owned())),
            ["a", "ab"]
        );

        let before = store.apply(&Event::Apply(service("a", "blue")));
        assert_eq!(&*before.unwrap().0, "red");
        store.apply(&Event::Delete(service("c", "whatever the last event says")));
        assert_eq!(members("red"), ["ab"]);

        store.apply(&Event::Init);
        store.apply(&Event::InitApply(service("a", "blue")));
        assert_eq!(
            members("red"),
            ["ab"],
            "no object may be removed until the list is complete"
        );
        store.apply(&Event::InitDone);
        assert_eq!((members("red").len(), members("reddish").len()), (0, 0));
        assert_eq!(
            store.get_all(store.indexed("blue")),
            [Arc::new(service("a", "blue"))]
        );
    }
}
