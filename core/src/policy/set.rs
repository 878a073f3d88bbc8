//! All the policies of a cluster.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use strum::VariantArray;

use super::{compile::Policy, deletions::Deletions, exposure::ExposureRule, header::Header};
use crate::api::{ExposurePolicy, FrontendKind, Mode, TagPolicy};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Policies {
    pub tags: Vec<Policy>,
    pub exposure: Vec<ExposureRule>,
    pub deletions: Deletions,
}

impl Policies {
    /// Of several with one name, the last counts. Exceptions are judged as of `now`.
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
                .map(|it| ExposureRule::compile(it, now))
                .collect(),
        }
    }

    pub fn headers(&self) -> impl Iterator<Item = &Header> {
        self.exposure
            .iter()
            .map(|it| &it.header)
            .chain(self.tags.iter().map(|it| &it.header))
    }

    pub fn is_empty(&self) -> bool {
        self.headers().next().is_none()
    }

    /// Whether some policy looks at anything that has no IngressController. Every Service is needed then, as its
    /// address may explain that of an Ingress.
    pub fn cover_others(&self) -> bool {
        FrontendKind::VARIANTS.iter().any(|&it| self.cover(it))
    }

    /// Whether some policy looks at other people's objects of this kind.
    pub fn cover(&self, kind: FrontendKind) -> bool {
        !self.exposure.is_empty()
            || self
                .tags
                .iter()
                .any(|it| it.reach_by_kind(Some(kind)).is_ok())
    }

    /// Whether some policy needs more of a namespace than its name.
    pub fn read_namespaces(&self) -> bool {
        self.headers().any(|it| it.reads_labels)
            || self.tags.iter().any(Policy::copies_from_namespace)
    }

    /// When they have to be compiled again.
    pub fn next_expiry(&self) -> Option<Timestamp> {
        self.exposure
            .iter()
            .filter_map(ExposureRule::next_expiry)
            .min()
    }

    /// As if those in `mode: Audit` were in force, but for blocking.
    pub fn enforcing(&self) -> Self {
        let mut all = self.clone();
        for policy in all.tags.iter_mut().filter(|it| it.mode == Mode::Audit) {
            policy.mode = Mode::Enforce;
            policy.header.never_block();
        }
        all
    }
}
