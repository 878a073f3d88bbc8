//! Finds unlisted tags: tags that a load balancer has in the cloud, but that its object's tags
//! annotation does not list.
//!
//! Unlisted tags matter under a controller that manages all tags itself, such as the AWS Load
//! Balancer Controller. Such a controller removes unlisted tags at its next reconcile, and any edit
//! of the object triggers a reconcile.

use std::collections::BTreeMap;

use crate::{
    cloud::{CloudResource, LoadBalancer},
    frontend::Frontend,
    plan::requested,
    platform::PlatformSetup,
    string_map::StringMap,
};

/// What the controller's next reconcile does with a tag that the annotation does not list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TagSyncEffect {
    /// The controller sets the tag itself.
    Kept,
    /// Someone set the tag by hand, and the controller removes it.
    Stripped,
    /// The controller removes the tag unless it is one of the controller's default tags. The tag is
    /// where a default tag would be, but lbsteward cannot confirm that the controller set it.
    Uncertain,
}

/// A tag in the cloud that the annotation does not list.
pub(super) struct UnlistedTag<'a> {
    /// The tag's value on the first resource in `holders`.
    pub value: &'a String,
    pub sync_effect: TagSyncEffect,
    /// The resources that have the tag.
    pub holders: Vec<&'a CloudResource>,
}

/// Returns the unlisted tags by key. The result is empty if the load balancer's controller does not
/// remove tags that others have set.
pub(super) fn unlisted<'a>(
    balancer: &'a LoadBalancer,
    is_listed: impl Fn(&str) -> bool,
) -> BTreeMap<&'a String, UnlistedTag<'a>> {
    let mut found = BTreeMap::new();
    let Some(tag_controller) = balancer.tag_controller() else {
        return found;
    };
    for resource in balancer.delivered() {
        for (key, value) in resource.tags.iter().filter(|(key, _)| !is_listed(key)) {
            let sync_effect = if (tag_controller.is_own_key)(key)
                || tag_controller.default_tags.get(key) == Some(value)
            {
                TagSyncEffect::Kept
            } else if balancer.controllers_value(key) == Some(value) {
                TagSyncEffect::Uncertain
            } else {
                TagSyncEffect::Stripped
            };
            let tag = found.entry(key).or_insert(UnlistedTag {
                value,
                sync_effect,
                holders: Vec::new(),
            });
            tag.holders.push(resource);
        }
    }
    found
}

/// Returns the tags that are requested for this object's load balancer, by any of the Ingresses
/// that share it or by their class.
pub(super) fn listed_by_stack(frontend: &Frontend, platform: PlatformSetup) -> StringMap {
    let tags = |it: &Frontend| requested(it, platform).into_iter().chain(it.fixed_tags());
    frontend.members().iter().flat_map(tags).collect()
}
