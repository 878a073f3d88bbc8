//! Reading someone else's tags before they are overridden.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::{
    cloud::LoadBalancer,
    hash::short_hash,
    ledger::{Found, Holders},
    string_map::{StringMap, retain_shared},
};

/// Why a plan wants to know a key's value in the cloud.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Interest {
    /// The value is the owner's, and is followed from sweep to sweep.
    Watching,
    /// It is about to be written, so only a reading made since counts.
    Taking,
}

pub type Interests = BTreeMap<String, Interest>;

/// Among the interests, this stands for every key. No tag can have it as its key.
pub const EVERY_KEY: &str = "*";

/// A load balancer's tags, as read for those interests.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Inspection {
    /// `None` if it was read just now, for whatever purpose.
    pub interests: Option<Interests>,
    /// By id; the load balancer itself comes first. Neighbours with the same tags share them, to save memory.
    pub parts: Vec<(String, Arc<StringMap>)>,
    /// The latest attempt to read the tags failed, so `parts` is from an earlier one.
    pub has_failed: bool,
}

impl Inspection {
    /// Of a load balancer that was read just now.
    pub fn of(balancer: &LoadBalancer) -> Self {
        let parts = balancer.resources.iter();
        Self {
            interests: None,
            has_failed: false,
            parts: parts
                .map(|it| (it.id.clone(), Arc::new(it.tags.clone())))
                .collect(),
        }
    }

    /// Returns what is left of the `last` inspection after an attempt that could not read the tags.
    pub fn failed(last: Option<Self>) -> Self {
        let nothing = || Self {
            interests: Some(Interests::new()),
            ..Self::default()
        };
        Self {
            has_failed: true,
            ..last.unwrap_or_else(nothing)
        }
    }

    pub fn covers(&self, key: &str) -> bool {
        self.interests
            .as_ref()
            .is_none_or(|it| it.contains_key(key))
    }

    pub fn is_fresh_for(&self, key: &str) -> bool {
        (self.interests.as_ref()).is_none_or(|it| it.get(key) == Some(&Interest::Taking))
    }

    pub fn found(&self, key: &str) -> Found {
        let mut found: Vec<Holders> = Vec::new();
        for (id, tags) in &self.parts {
            let value = tags.get(key).cloned();
            match found.iter_mut().find(|it| it.value == value) {
                Some(holders) => drop(holders.parts.insert(short_hash(id))),
                None => found.push(Holders {
                    value,
                    parts: BTreeSet::from([short_hash(id)]),
                }),
            }
        }
        Found(found)
    }

    /// Forgets what it knows for any other purpose than `interests`.
    pub fn narrow(&mut self, interests: &Interests) {
        let kept = self.interests.get_or_insert_with(|| interests.clone());
        kept.retain(|key, _| interests.contains_key(key));
        for (key, interest) in kept.iter_mut() {
            if interests[key] == Interest::Watching {
                *interest = Interest::Watching;
            }
        }
        let mut last = Arc::<StringMap>::default();
        for (_, tags) in &mut self.parts {
            retain_shared(tags, |key| {
                kept.contains_key(key) || kept.contains_key(EVERY_KEY)
            });
            if *tags != last {
                last = tags.clone();
            }
            *tags = last.clone();
        }
        self.has_failed &= !interests.is_empty();
    }
}

/// Asks to have these keys' values followed, unless more is asked of them already.
pub fn watch<'a>(interests: &mut Interests, keys: impl Iterator<Item = &'a str>) {
    for key in keys {
        interests.entry(key.into()).or_insert(Interest::Watching);
    }
}
