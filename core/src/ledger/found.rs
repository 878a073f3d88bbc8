//! The values that a load balancer had for a key before lbsteward wrote that key.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::hash::short_hash;

/// One key's values. The first entry has the load balancer itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Found(pub(crate) Vec<Holders>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Holders {
    /// `None` where they lacked the key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// Hashes of their ids: a hundred ARNs for each key would not fit in an annotation.
    pub parts: BTreeSet<String>,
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

    /// Returns the record as if no part had this value, or `None` if no other value is left.
    pub fn without(mut self, value: Option<&String>) -> Option<Self> {
        for holders in &mut self.0 {
            holders.value.take_if(|it| Some(&*it) == value);
        }
        self.0.iter().any(|it| it.value.is_some()).then_some(self)
    }

    pub fn has_another_value_than(&self, value: &str) -> bool {
        self.0
            .iter()
            .any(|it| it.value.as_ref().is_some_and(|it| it != value))
    }
}
