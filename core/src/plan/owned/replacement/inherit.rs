//! Copies annotations and tags that others have put on the old Service, such as a certificate, to
//! the new Service of a replacement. lbsteward copies them once and does not manage them
//! afterwards.
//!
//! What cannot be copied is normally left out. In three cases, the replacement instead waits until
//! the user adds the setting to the spec or removes it:
//!
//! - The setting is an annotation that is known to restrict who can connect. Without it, the new
//!   load balancer would admit more clients.
//! - The setting is a tag, and the strategy is `BlueGreen`. Many companies delete load balancers
//!   that lack a tag.
//! - The old Service was adopted. It was made by hand, so its settings may exist nowhere else.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::roles::Roles;
use crate::{
    api::Strategy,
    condition::Reason,
    frontend::service::{address, copy_annotation},
    plan::{
        openshift::dns,
        output::Plan,
        owned::{adoption::is_bookkeeping, desired::DesiredState, exclusive, planner::Planner},
    },
    string_map::{StringMap, quoted},
    sync::{EVERY_KEY, ReadPurpose, TagSnapshot},
    tags::{is_ownership_tag, parse_tag},
};

impl Planner<'_> {
    /// Copies to `new` the old Service's annotations and tags that the spec lacks. The error says
    /// why the replacement has to wait.
    pub(super) fn inherit(
        &self,
        roles: &Roles,
        wanted: &DesiredState,
        new: &mut Service,
    ) -> Result<(), String> {
        let serving = roles.serving;
        let can_copy = self.can_copy();
        let is_adopted = serving.ledger.adopted;
        let mut lacking = Vec::new();
        for key in self.foreign_annotations(roles, new) {
            let is_for_one_service = dns::is_hostname_annotation(key)
                || exclusive::annotations(self.profile).any(|it| it == key);
            let is_denied = self.input.selection.denies(key);
            if can_copy && !is_for_one_service && !is_denied && !self.profile.bears_on_exposure(key)
            {
                copy_annotation(new, key, &serving.service);
            } else if is_adopted || self.profile.restrictions.contains(&key.as_str()) {
                lacking.push(format!("annotation {}", quoted([key])));
            }
        }
        if let Some(tagging) = self.profile.service_tagging(new) {
            let old_tagging = self.profile.service_tagging(&serving.service);
            let annotated = (old_tagging.unwrap_or(tagging)).entries(serving.service.annotations());
            // The value in the cloud overrides the annotation's, because it is the one in effect.
            // The cloud's and the controller's own tags describe only the old load balancer.
            let mut tags = annotated.clone();
            tags.extend(self.cloud_tags(roles).into_iter().filter(|(key, value)| {
                !is_ownership_tag(key) && (tagging.rules.refuses)(key, value).is_none()
            }));
            tags.retain(|key, _| {
                !wanted.tags.contains_key(key.as_str()) && !serving.ledger.tracks(key)
            });
            let (copied, others): (StringMap, StringMap) =
                tags.into_iter().partition(|(key, value)| {
                    // The annotation can garble an invalid tag, such as one with a trailing space.
                    let is_intact =
                        annotated.get(key) == Some(value) || parse_tag(key, value).is_ok();
                    can_copy && is_intact && tagging.carries(key, value)
                });
            tagging.rewrite(new.annotations_mut(), &copied, copied.keys());
            if self.must_keep_tags(roles) {
                lacking.extend(others.keys().map(|key| format!("tag {}", quoted([key]))));
            }
        }
        if lacking.is_empty() {
            return Ok(());
        }
        Err(format!(
            "it would lack {} of Service {}; add that to the spec, or remove it from the old load balancer and its Service",
            lacking.join(", "),
            serving.name()
        ))
    }

    /// Whether anything can be copied. Under `Recreate`, the old Service is gone by the time that
    /// the new one is created.
    fn can_copy(&self) -> bool {
        self.input.controller.spec.replacement().strategy == Strategy::BlueGreen
    }

    /// Whether the new load balancer must have every tag that others put on the old one.
    fn must_keep_tags(&self, roles: &Roles) -> bool {
        self.can_copy() || roles.serving.ledger.adopted
    }

    /// Requests a read of all tags of the old load balancer while its replacement is pending.
    pub(super) fn request_foreign_tags(&self, roles: &Roles, plan: &mut Plan) {
        if self.needs_cloud_tags(roles) && !roles.changes.is_empty() {
            // An approval can come long after the last read, so it asks for a new read.
            let purpose = match roles.approval.is_given {
                true => ReadPurpose::Overwriting,
                false => ReadPurpose::Watching,
            };
            plan.keys_to_read.insert(EVERY_KEY.to_owned(), purpose);
        }
    }

    fn needs_cloud_tags(&self, roles: &Roles) -> bool {
        let serving = roles.serving;
        let report = self.input.observed.sync(&serving.name()).report.as_ref();
        self.must_keep_tags(roles)
            && self.profile.has_tag_api()
            && address(&serving.service).is_some()
            && report.is_none_or(|it| it.exists.reason != Reason::Missing)
    }

    fn tag_snapshot(&self, roles: &Roles) -> Option<&TagSnapshot> {
        let last_sync = self.input.observed.sync(&roles.serving.name());
        last_sync.tag_snapshot.as_ref()
    }

    /// Whether the old load balancer's tags are needed, and have not been read since the approval.
    pub(super) fn awaits_cloud_tags(&self, roles: &Roles) -> bool {
        self.needs_cloud_tags(roles)
            && !(self.tag_snapshot(roles)).is_some_and(|it| it.is_fresh_for(EVERY_KEY))
    }

    /// Returns the tags that were last read from the old load balancer. Returns no tags if they are
    /// not needed, or have not been read yet.
    fn cloud_tags(&self, roles: &Roles) -> StringMap {
        (self.tag_snapshot(roles))
            .filter(|it| self.needs_cloud_tags(roles) && it.covers(EVERY_KEY))
            .and_then(|it| it.parts.first())
            .map(|(_, tags)| (**tags).clone())
            .unwrap_or_default()
    }

    /// Returns the keys of the annotations that others have put on the old Service and that `new`
    /// lacks. Annotations for the scope or for an immutable property are left out, because only the
    /// spec decides those. So are the tags annotation and other programs' internal state.
    fn foreign_annotations<'a>(&self, roles: &Roles<'a>, new: &Service) -> Vec<&'a String> {
        let serving = roles.serving;
        let changing_properties = (self.profile.immutable_properties())
            .filter(|property| roles.changes.iter().any(|it| it.property == property.name));
        let mut excluded: Vec<&str> = changing_properties
            .flat_map(|it| it.annotations)
            .copied()
            .collect();
        excluded.extend(self.profile.scope_annotations.iter().map(|it| it.key));
        excluded.extend(self.profile.tagging.iter().map(|it| it.annotation));
        // Also leave out any annotation that would change an immutable property of the new load
        // balancer, such as its type.
        let alters_a_property = |key: &str| {
            let mut copy = new.clone();
            copy_annotation(&mut copy, key, &serving.service);
            (self.profile.immutable_properties()).any(|it| (it.read)(&copy) != (it.read)(new))
        };
        let is_foreign = |key: &&String| {
            !serving.ledger.managed.annotations.contains(*key)
                && !new.annotations().contains_key(*key)
                && !is_bookkeeping(key)
                && !excluded.contains(&key.as_str())
                && !alters_a_property(key)
        };
        serving
            .service
            .annotations()
            .keys()
            .filter(is_foreign)
            .collect()
    }
}
