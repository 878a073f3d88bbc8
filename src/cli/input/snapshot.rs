//! Turns the objects that were read from files into the values that the core crate evaluates:
//! compiled policies, and a `Snapshot` of an imaginary cluster that holds those objects. This lets
//! `check` and `render` use the operator's logic without a real cluster.

use std::{path::PathBuf, sync::Arc};

use anyhow::Context;
use k8s_openapi::{api::core::v1::Service, jiff::Timestamp};
use kube::{Resource, ResourceExt};
use lbsteward_core::{
    api::{ExposurePolicy, IngressController, OpenShiftConfig, TagPolicy},
    audit::Snapshot,
    frontend::{Catalog, Objects},
    plan::{Cluster, GlobalTags},
    policy::{Policies, PolicyHeader},
    subject::NamespaceMeta,
};

use super::{
    copies::{ManifestSet, SourcedResult},
    decode::LocatedObject,
    manifest::{Manifest, SourcedManifest, as_new, frontend, service},
    problems::refuse,
    read::Input,
};
use crate::cli::{cluster_info::apply_over_imported, options::OfflinePlatform, output};

impl Input {
    /// Reads the files like `Input::read`, but fails if any file or object could not be read.
    pub fn read_whole(paths: &[PathBuf]) -> anyhow::Result<Self> {
        let input = Self::read(paths);
        refuse(&input.problems)?;
        Ok(input)
    }

    pub fn has_policy(&self) -> bool {
        !self.policies.is_empty() || !self.exposure_policies.is_empty()
    }

    pub fn compile_policies(&self) -> Policies {
        Policies::compile(
            self.policies.iter().map(|it| &it.object),
            self.exposure_policies.iter().map(|it| &it.object),
            Timestamp::now(),
        )
    }

    /// Compiles the policies that a cluster would have after the input was applied to it. `tags`
    /// and `exposure` are the cluster's current policies.
    pub fn compile_policies_over(
        &self,
        tags: &[TagPolicy],
        exposure: &[ExposurePolicy],
    ) -> Policies {
        Policies::compile(
            tags.iter().chain(&as_applied(&self.policies, tags)),
            exposure
                .iter()
                .chain(&as_applied(&self.exposure_policies, exposure)),
            Timestamp::now(),
        )
    }

    /// Returns a message, with the file name, for each invalid policy in the input.
    pub fn broken_policies(&self, policies: &Policies) -> Vec<String> {
        let origins = self
            .policies
            .iter()
            .map(|it| &it.origin)
            .chain(self.exposure_policies.iter().map(|it| &it.origin));
        let explain = |header: &PolicyHeader| {
            let problem = header.problem.as_ref()?;
            let fallback = header.id.to_string();
            let origin = origins
                .clone()
                .find(|it| it.ends_with(&fallback))
                .unwrap_or(&fallback);
            Some(format!("{origin}: {}: {}", problem.reason, problem.message))
        };
        policies.headers().filter_map(explain).collect()
    }

    /// Returns the cluster-wide settings that the input and the flags describe. Fails if neither
    /// specifies the platform.
    pub fn cluster(
        &self,
        platform: &OfflinePlatform,
        policies: Policies,
    ) -> anyhow::Result<Cluster> {
        let infrastructure = self.infrastructure.as_ref();
        let site = Arc::new(platform.platform.site());
        let platform = platform
            .resolve(self.platform, infrastructure.map(|it| &it.object))
            .context("the input has no Infrastructure or ClusterInfo that specifies the platform; pass --platform")?;
        let mut cluster = Cluster::new(platform).with_policies(policies);
        cluster.site = site;
        cluster.default_class = self.default_class.clone();
        if let Some(LocatedObject { origin, object, .. }) = infrastructure {
            let (tags, invalid) = GlobalTags::of(object);
            cluster.global_tags = tags;
            cluster.network = object.network();
            for error in invalid {
                output::complain(&format!("{origin}: {error}; it is left out"));
            }
        }
        Ok(cluster)
    }

    /// Returns the IngressControllers as if they had just been created. Those without a namespace
    /// are put in `namespace`.
    pub fn controllers_in(&self, namespace: &str) -> Vec<IngressController> {
        let as_created = |(index, located): (usize, &LocatedObject<IngressController>)| {
            let mut controller = as_new(located.object.clone(), namespace);
            // If two IngressControllers claim the same address, the older one wins, and the
            // resource version breaks a tie. To make the first in the input win, all get the same
            // creation time, and their position as the resource version.
            (
                controller.metadata.creation_timestamp,
                controller.metadata.resource_version,
            ) = (Some(Timestamp::MAX.into()), Some(index.to_string()));
            controller
        };
        self.controllers
            .iter()
            .enumerate()
            .map(as_created)
            .collect()
    }

    /// Returns a snapshot with `services`, and with the input's IngressControllers and Namespaces.
    /// IngressControllers without a namespace are put in `namespace`.
    pub fn snapshot(&self, cluster: Cluster, services: Vec<Service>, namespace: &str) -> Snapshot {
        let mut snapshot = Snapshot::new(cluster, services, self.controllers_in(namespace));
        snapshot.openshift = self.openshift();
        snapshot.namespaces = self
            .namespaces
            .iter()
            .map(|it| (it.object.name_any(), NamespaceMeta::of(&it.object)))
            .collect();
        snapshot
    }

    fn openshift(&self) -> Option<OpenShiftConfig> {
        let config = || OpenShiftConfig::of(None, self.ingress_config.as_ref());
        self.infrastructure.is_some().then(config)
    }

    /// Returns the IngressControllers, Namespaces, Services and `frontends` as manifests. All but
    /// the IngressControllers are moved out of the input. Objects without a namespace are put in
    /// `namespace`. For an object that cannot be decoded, a message is added to `problems`.
    pub fn take_manifests(&mut self, namespace: &str) -> ManifestSet {
        let mut all = Vec::new();
        let controllers = self.controllers.iter().zip(self.controllers_in(namespace));
        for (located, controller) in controllers {
            let manifest = Manifest::Controller(controller.into());
            all.push((located.source.clone(), Ok(Some(manifest))));
        }
        apply_over_imported(&mut self.namespaces, |it| &mut it.object);
        for LocatedObject { source, object, .. } in std::mem::take(&mut self.namespaces) {
            all.push((source, Ok(Some(Manifest::Namespace(object.into())))));
        }
        for located in std::mem::take(&mut self.services) {
            self.others += 1;
            all.push((located.source.clone(), service(located, namespace)));
        }
        for (kind, located) in std::mem::take(&mut self.frontends) {
            let source = located.source.clone();
            all.push((source, frontend(kind, located, namespace).map(Some)));
        }
        let mut decoded = Vec::new();
        for (source, manifest) in all {
            match manifest {
                Ok(manifest) => {
                    decoded.extend(manifest.map(|manifest| SourcedManifest { source, manifest }))
                }
                Err(problem) => self.problems.push(format!("{problem:#}")),
            }
        }
        ManifestSet::new(decoded)
    }

    /// Checks the objects against the policies, and returns a result for each load balancer that
    /// they would get.
    pub fn evaluate(&self, set: &ManifestSet, cluster: &Cluster) -> Vec<SourcedResult> {
        set.evaluate(|manifests| self.snapshot_of(manifests, cluster).check())
    }

    /// Returns the snapshot of one view, which holds one variant of each object (see `copies`).
    fn snapshot_of(&self, manifests: Vec<&Manifest>, cluster: &Cluster) -> Snapshot {
        let (mut controllers, mut services) = (Vec::new(), Vec::new());
        let (mut namespaces, mut frontends) = (Vec::new(), Objects::default());
        for manifest in manifests {
            match manifest {
                Manifest::Controller(it) => controllers.push(IngressController::clone(it)),
                Manifest::Namespace(it) => namespaces.push((it.name_any(), NamespaceMeta::of(it))),
                Manifest::Service(it) => services.push(Service::clone(it)),
                Manifest::Frontend(kind, it) => drop(frontends.insert(*kind, it.clone())),
            }
        }
        let catalog = Catalog::of_manifests(cluster.classes(&frontends), &mut services);
        services.retain(|it| cluster.platform.profile().has_load_balancer(it));
        let namespaces = namespaces.into_iter().collect();
        cluster
            .default_class
            .apply_to_all(&mut services, &namespaces);
        let mut snapshot = Snapshot::new(cluster.clone(), services, controllers);
        snapshot.openshift = self.openshift();
        snapshot.namespaces = namespaces;
        (snapshot.catalog, snapshot.may_lack_namespaces) = (catalog, true);
        snapshot
    }
}

/// Returns the input's policies as they would be after `kubectl apply`. `live` holds the cluster's
/// current policies.
///
/// Applying a file edits the live object with the same name, which keeps its UID and its creation
/// time. Any UID in the file is ignored. The UID matters because it distinguishes an edit from a
/// new policy. If an edit drops a tag, lbsteward removes that tag. If the policy is deleted and
/// created again, lbsteward by default retains the tag.
fn as_applied<K: Resource + Clone>(input: &[LocatedObject<K>], live: &[K]) -> Vec<K> {
    let apply = |located: &LocatedObject<K>| {
        let mut object = located.object.clone();
        let stored = live
            .iter()
            .map(K::meta)
            .find(|it| it.name == object.meta().name);
        let metadata = object.meta_mut();
        metadata.uid = stored.and_then(|it| it.uid.clone());
        metadata.creation_timestamp = stored.and_then(|it| it.creation_timestamp.clone());
        metadata.deletion_timestamp = stored.and_then(|it| it.deletion_timestamp.clone());
        object
    };
    input.iter().map(apply).collect()
}
