//! The tags that a load balancer has and its annotation lacks, under a controller that keeps all its tags.
//!
//! That controller removes such a tag at its next sync, and any edit of the object starts one.

use std::collections::BTreeMap;

use crate::{
    cloud::{CloudResource, LoadBalancer},
    frontend::Frontend,
    plan::requested,
    platform::PlatformSetup,
    string_map::StringMap,
};

/// What the controller's next sync does with a tag that the annotation lacks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// The controller sets the tag itself.
    Kept,
    /// Someone set it by hand, and the controller removes it.
    Stripped,
    /// It is on every resource that a default tag would be on, but no setting shows it to be one.
    Uncertain,
}

pub(super) struct UnlistedTag<'a> {
    /// As the first of `holders` has it.
    pub value: &'a String,
    pub fate: Fate,
    pub holders: Vec<&'a CloudResource>,
}

/// By key. There are none under a controller that leaves others' tags alone.
pub(super) fn unlisted<'a>(
    balancer: &'a LoadBalancer,
    is_listed: impl Fn(&str) -> bool,
) -> BTreeMap<&'a String, UnlistedTag<'a>> {
    let mut found = BTreeMap::new();
    let Some(delegate) = balancer.delegate() else {
        return found;
    };
    for resource in balancer.delivered() {
        for (key, value) in resource.tags.iter().filter(|(key, _)| !is_listed(key)) {
            let fate =
                if (delegate.is_own_key)(key) || delegate.default_tags.get(key) == Some(value) {
                    Fate::Kept
                } else if balancer.controllers_value(key) == Some(value) {
                    Fate::Uncertain
                } else {
                    Fate::Stripped
                };
            let tag = found.entry(key).or_insert(UnlistedTag {
                value,
                fate,
                holders: Vec::new(),
            });
            tag.holders.push(resource);
        }
    }
    found
}

/// Returns the tags that the controller takes from the Ingresses on this one's load balancer, and from their class.
pub(super) fn listed_by_stack(frontend: &Frontend, platform: PlatformSetup) -> StringMap {
    let tags = |it: &Frontend| requested(it, platform).into_iter().chain(it.fixed_tags());
    frontend.members().iter().flat_map(tags).collect()
}
