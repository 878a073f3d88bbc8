//! The input as a cluster of its own.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, bail};
use k8s_openapi::{api::core::v1::Service, jiff::Timestamp};
use kube::{Resource, ResourceExt, core::DynamicObject};
use lbsteward_core::{
    api::{ExposurePolicy, IngressController, OpenShiftConfig, TagPolicy},
    audit::Snapshot,
    frontend::Objects,
    plan::{Cluster, GlobalTags},
    platform::aws,
    policy::{Header, Policies},
    string_map::StringMap,
    subject::NamespaceMeta,
};

use super::read::{Input, Located, decode};
use crate::cli::{options::OfflinePlatform, output};

impl Input {
    /// Fails on the first file or object that could not be read, naming them all.
    pub fn read_whole(paths: &[PathBuf]) -> anyhow::Result<Self> {
        let input = Self::read(paths);
        if !input.problems.is_empty() {
            bail!("{}", input.problems.join("; "));
        }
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

    /// A cluster's policies, after the input's have been applied to it.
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

    /// Each of the input's policies that is broken, with its file.
    pub fn broken(&self, policies: &Policies) -> Vec<String> {
        let origins = self
            .policies
            .iter()
            .map(|it| &it.origin)
            .chain(self.exposure_policies.iter().map(|it| &it.origin));
        let explain = |header: &Header| {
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

    pub fn cluster(
        &self,
        platform: &OfflinePlatform,
        policies: Policies,
    ) -> anyhow::Result<Cluster> {
        let infrastructure = self.infrastructure.as_ref();
        let site = Arc::new(platform.platform.site());
        let platform = platform
            .resolve(infrastructure.map(|it| &it.object))
            .context("the input has no Infrastructure that names the platform; pass --platform")?;
        let mut cluster = Cluster::new(platform).with_policies(policies);
        cluster.site = site;
        if let Some(Located { origin, object }) = infrastructure {
            let (tags, invalid) = GlobalTags::of(object);
            cluster.global_tags = tags;
            cluster.network = object.network();
            for error in invalid {
                output::complain(&format!("{origin}: {error}; it is left out"));
            }
        }
        Ok(cluster)
    }

    /// Those that name no namespace are put in `namespace`.
    pub fn controllers_in(&self, namespace: &str) -> Vec<IngressController> {
        let as_applied = |(index, located): (usize, &Located<IngressController>)| {
            let mut controller = as_new(located.object.clone(), namespace);
            // Of two that claim one address, the first in the input gets it.
            (
                controller.metadata.creation_timestamp,
                controller.metadata.resource_version,
            ) = (Some(Timestamp::MAX.into()), Some(index.to_string()));
            controller
        };
        self.controllers
            .iter()
            .enumerate()
            .map(as_applied)
            .collect()
    }

    pub fn snapshot(&self, cluster: Cluster, services: Vec<Service>, namespace: &str) -> Snapshot {
        let mut snapshot = Snapshot::new(cluster, services, self.controllers_in(namespace));
        snapshot.openshift = self
            .infrastructure
            .is_some()
            .then(|| OpenShiftConfig::of(None, self.ingress_config.as_ref()));
        snapshot.namespaces = self
            .namespaces
            .iter()
            .map(|it| (it.object.name_any(), NamespaceMeta::of(&it.object)))
            .collect();
        snapshot
    }

    /// Its Ingresses and Gateways, as they would be created.
    pub fn take_frontends(&mut self, namespace: &str) -> anyhow::Result<Objects> {
        let mut objects = Objects::default();
        for (kind, Located { origin, mut object }) in std::mem::take(&mut self.frontends) {
            if let Some(fields) = object.as_object_mut() {
                fields.remove("status");
            }
            if let Some(annotations) = object.pointer("/spec/infrastructure/annotations") {
                decode::<StringMap>(
                    format!("{origin}: spec.infrastructure.annotations"),
                    annotations.clone(),
                    |_| false,
                )?;
            }
            let mut object: DynamicObject =
                as_new(decode(origin.clone(), object, |_| false)?.object, namespace);
            kind.trim(&mut object);
            anyhow::ensure!(
                objects.insert(kind, Arc::new(object)).is_none(),
                "{origin}: it stands in the input twice"
            );
        }
        Ok(objects)
    }

    /// The Services that may get a load balancer, as they would be created.
    pub fn take_services(&mut self, namespace: &str) -> anyhow::Result<Vec<Service>> {
        let mut services = Vec::new();
        for Located { origin, object } in std::mem::take(&mut self.services) {
            self.others += 1;
            match object.pointer("/spec/type").map(|it| it.as_str()) {
                None | Some(Some("" | "ClusterIP" | "NodePort" | "ExternalName")) => {
                    if object["metadata"]["annotations"][aws::TYPE].is_null() {
                        continue;
                    }
                }
                Some(Some("LoadBalancer")) => {}
                Some(_) => bail!(
                    "{origin}: spec.type {} is no type of Service",
                    object["spec"]["type"]
                ),
            }
            let mut service: Service = as_new(decode(origin, object, |_| false)?.object, namespace);
            service.status = None;
            services.push(service);
        }
        Ok(services)
    }
}

/// Applying a file edits the live object of that name, which keeps its UID and its age. Only an edit of
/// the same object removes a policy's tags, so the file's own UID must not count.
fn as_applied<K: Resource + Clone>(input: &[Located<K>], live: &[K]) -> Vec<K> {
    let apply = |located: &Located<K>| {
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

/// A manifest that was exported from a cluster has that cluster's marks.
fn as_new<K: Resource>(mut object: K, namespace: &str) -> K {
    let metadata = object.meta_mut();
    if metadata.namespace.as_ref().is_none_or(String::is_empty) {
        metadata.namespace = Some(namespace.to_owned());
    }
    (metadata.deletion_timestamp, metadata.finalizers) = (None, None);
    object
}
