//! What was on someone else's load balancer before lbsteward wrote to it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::naming::short_hash;
use crate::tags::Pairs;

/// Why a plan wants to know a key's value in the cloud.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Interest {
    /// The value is the owner's, and is followed from sweep to sweep.
    Watching,
    /// It is about to be written, so only a reading made since counts.
    Taking,
}

pub type Interests = BTreeMap<String, Interest>;

/// A load balancer's tags, as read for those interests.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Inspection {
    /// `None` if it was read just now, for whatever purpose.
    pub interests: Option<Interests>,
    /// By id; the load balancer itself comes first.
    pub parts: Vec<(String, Pairs)>,
}

/// One key's values. The first entry has the load balancer itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Found(Vec<Holders>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Holders {
    /// `None` where they lacked the key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    value: Option<String>,
    /// Hashes of their ids: a hundred ARNs for each key would not fit in an annotation.
    parts: BTreeSet<String>,
}

impl Inspection {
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
        for (_, tags) in &mut self.parts {
            tags.retain(|key, _| kept.contains_key(key));
        }
    }
}

impl Found {
    /// There was no load balancer yet.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn on_load_balancer(&self) -> Option<&String> {
        self.0.first()?.value.as_ref()
    }

    /// The outer `None` is for a part that was not there yet.
    pub fn on(&self, part: &str) -> Option<Option<&String>> {
        let hash = short_hash(part);
        let holders = self.0.iter().find(|it| it.parts.contains(&hash))?;
        Some(holders.value.as_ref())
    }

    pub fn has_another_value_than(&self, value: &str) -> bool {
        self.0
            .iter()
            .any(|it| it.value.as_ref().is_some_and(|it| it != value))
    }
}
