//! Records the values that a tag had in the cloud before lbsteward first wrote it, so that
//! lbsteward can restore them later. The values can differ between the load balancer and its parts
//! (its listeners, rules, target groups and security groups).

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::hash::short_hash;

/// The original values of one tag key, with the resources grouped by value. The first group
/// contains the load balancer itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct OriginalValues(pub(crate) Vec<ValueHolders>);

/// One original value of a tag, and the cloud resources that had that value.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ValueHolders {
    /// The value, or `None` if these resources did not have the tag.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// Hashes of the resources' IDs, which can include the load balancer's own ID. The IDs
    /// themselves are too long: a hundred ARNs for each key would not fit in an annotation.
    pub parts: BTreeSet<String>,
}

impl OriginalValues {
    /// Returns true if no resource is recorded, which means that the load balancer did not exist
    /// yet.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the original value on the load balancer itself.
    pub fn on_load_balancer(&self) -> Option<&String> {
        self.0.first()?.value.as_ref()
    }

    /// Returns the original value on the resource with this ID. The result is `Some(None)` if the
    /// resource did not have the tag, and `None` if the resource did not exist yet.
    pub fn on(&self, id: &str) -> Option<Option<&String>> {
        let hash = short_hash(id);
        let holders = self.0.iter().find(|it| it.parts.contains(&hash))?;
        Some(holders.value.as_ref())
    }

    /// Forgets `value`: the resources with that value are recorded as not having had the tag.
    /// Returns `None` if no other value remains.
    pub fn without(mut self, value: Option<&String>) -> Option<Self> {
        for holders in &mut self.0 {
            holders.value.take_if(|it| Some(&*it) == value);
        }
        self.0.iter().any(|it| it.value.is_some()).then_some(self)
    }

    /// Whether any resource had the tag with a value other than `value`.
    pub fn has_another_value_than(&self, value: &str) -> bool {
        self.0
            .iter()
            .any(|it| it.value.as_ref().is_some_and(|it| it != value))
    }
}
