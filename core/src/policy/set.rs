//! Holds all TagPolicies and ExposurePolicies of a cluster in parsed form, and answers questions
//! about the whole set, such as which kinds of object the policies cover.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use strum::VariantArray;

use super::{
    compile::Policy, deletions::Deletions, exposure::CompiledExposurePolicy, header::PolicyHeader,
};
use crate::api::{ExposurePolicy, FrontendKind, Mode, TagPolicy};

/// All parsed policies of a cluster.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Policies {
    pub tags: Vec<Policy>,
    pub exposure: Vec<CompiledExposurePolicy>,
    pub deletions: Deletions,
}

impl Policies {
    /// Parses the policies. If several policies of one kind have the same name, the last is used.
    /// `now` decides which exceptions have expired.
    pub fn compile<'a>(
        tags: impl IntoIterator<Item = &'a TagPolicy>,
        exposure: impl IntoIterator<Item = &'a ExposurePolicy>,
        now: Timestamp,
    ) -> Self {
        let tags: BTreeMap<_, _> = tags.into_iter().map(|it| (it.name_any(), it)).collect();
        let exposure: BTreeMap<_, _> = exposure.into_iter().map(|it| (it.name_any(), it)).collect();
        Self {
            deletions: Deletions::default(),
            tags: tags.into_values().map(Policy::compile).collect(),
            exposure: exposure
                .into_values()
                .map(|it| CompiledExposurePolicy::compile(it, now))
                .collect(),
        }
    }

    pub fn headers(&self) -> impl Iterator<Item = &PolicyHeader> {
        self.exposure
            .iter()
            .map(|it| &it.header)
            .chain(self.tags.iter().map(|it| &it.header))
    }

    pub fn is_empty(&self) -> bool {
        self.headers().next().is_none()
    }

    /// Whether any policy covers objects that have no IngressController. If so, the caller must
    /// load all Services. That holds even for a policy that covers only Ingresses, because an
    /// Ingress may publish the address of a Service.
    pub fn cover_unmanaged_objects(&self) -> bool {
        FrontendKind::VARIANTS.iter().any(|&it| self.cover(it))
    }

    /// Whether any policy covers objects of this kind that have no IngressController.
    pub fn cover(&self, kind: FrontendKind) -> bool {
        !self.exposure.is_empty()
            || self
                .tags
                .iter()
                .any(|it| it.reach_by_kind(Some(kind)).is_ok())
    }

    /// Whether any policy needs the labels or annotations of namespaces, and not only their names.
    pub fn read_namespaces(&self) -> bool {
        self.headers().any(|it| it.reads_labels)
            || self.tags.iter().any(Policy::copies_from_namespace)
    }

    /// Returns when the policies must be compiled again, because an exception expires or enters its
    /// warning period.
    pub fn next_expiry(&self) -> Option<Timestamp> {
        self.exposure
            .iter()
            .filter_map(CompiledExposurePolicy::next_expiry)
            .min()
    }

    /// Returns a copy in which the policies in `mode: Audit` are enforced. Their violations still
    /// never prevent the creation of a Service.
    pub fn enforcing(&self) -> Self {
        let mut all = self.clone();
        for policy in all.tags.iter_mut().filter(|it| it.mode == Mode::Audit) {
            policy.mode = Mode::Enforce;
            policy.header.never_block();
        }
        all
    }
}
