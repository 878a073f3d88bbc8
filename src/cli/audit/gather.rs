//! What an audit reads from Kubernetes. It only gets and lists.

use std::{collections::BTreeMap, fmt::Debug, sync::Arc};

use anyhow::{anyhow, bail};
use k8s_openapi::api::core::v1::{Namespace, Service};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, ListParams},
    core::DeserializeGuard,
};
use lbsteward_core::{
    api::{Infrastructure, IngressController, TagPolicy},
    audit::{self, Row},
    cloud::Reading,
    ownership,
    plan::{self, Cluster, GlobalTags},
    platform::Platform,
    policy::Policy,
    string_map::StringMap,
};
use serde::de::DeserializeOwned;

use crate::{
    cache::{self, InfrastructureState},
    kube::{
        client::{cause, scoped, within_deadline},
        discovery,
        watch::strip_metadata,
    },
};

const PAGE: u32 = 500;

pub struct ClusterObjects {
    pub cluster: Cluster,
    pub infrastructure: Option<Infrastructure>,
    pub services: Vec<Arc<Service>>,
    controllers: Vec<Arc<IngressController>>,
    namespaces: BTreeMap<String, StringMap>,
}

impl ClusterObjects {
    pub async fn read(
        client: &Client,
        namespace: Option<&str>,
        from_files: Vec<TagPolicy>,
        platform: Option<Platform>,
    ) -> anyhow::Result<Self> {
        let known = infrastructure(client).await?;
        let platform = match platform {
            Some(platform) => platform,
            None => cache::platform(client, known.object.as_ref()).await?,
        };
        let policies = list_if_served::<TagPolicy>(client, Api::all(client.clone())).await?;
        let policies: BTreeMap<String, Policy> = (policies.iter().chain(&from_files))
            .map(|policy| (policy.name_any(), Policy::compile(policy)))
            .collect();
        let services = list(scoped(client, namespace), "spec.type=LoadBalancer").await?;
        let namespaces = if policies.values().any(Policy::reads_namespace_labels) {
            namespaces(client, namespace).await?
        } else {
            BTreeMap::new()
        };
        // A misspelt namespace must not pass as a compliant one.
        if let Some(name) = namespace.filter(|_| services.is_empty())
            && let Ok(None) =
                within_deadline(Api::<Namespace>::all(client.clone()).get_opt(name)).await
        {
            bail!("there is no namespace {name:?}");
        }
        Ok(Self {
            infrastructure: known.object,
            cluster: Cluster {
                global_tags: known.tags,
                policies: policies.into_values().collect(),
                ..Cluster::new(platform)
            },
            services: services.into_iter().map(Arc::new).collect(),
            controllers: list_if_served(client, scoped(client, namespace))
                .await?
                .into_iter()
                .map(Arc::new)
                .collect(),
            namespaces,
        })
    }

    pub fn is_concerned_by(&self, policy: &Policy) -> bool {
        self.namespaces.is_empty()
            || self
                .namespaces
                .values()
                .any(|labels| !policy.excludes_namespace(labels))
    }

    pub fn judge(&self, service: &Arc<Service>, reading: Option<&Reading>) -> Row {
        let owner = ownership::owner_of(service);
        let controller = self.controllers.iter().find(|controller| {
            controller.namespace().zip(controller.metadata.name.clone()) == owner
        });
        let claimants: Vec<_> = (self.controllers.iter())
            .filter(|it| {
                it.namespace() == service.namespace()
                    && it.spec.existing_service_name() == service.metadata.name.as_deref()
            })
            .cloned()
            .collect();
        let controller = controller
            .map(Arc::as_ref)
            .or(plan::first_claimant(&claimants, service));
        let namespace = controller.map_or(service.namespace(), IngressController::namespace);
        let labels = namespace.and_then(|name| self.namespaces.get(&name).cloned());
        audit::audit(
            service,
            controller,
            &self.cluster,
            &labels.unwrap_or_default(),
            reading,
        )
    }
}

async fn infrastructure(client: &Client) -> anyhow::Result<InfrastructureState> {
    let resource = Infrastructure::resource();
    let read = async {
        if !discovery::is_served(client, &resource).await? {
            return Ok(None);
        }
        let api = Api::<DynamicObject>::all_with(client.clone(), &resource);
        within_deadline(api.get_opt(Infrastructure::NAME)).await
    };
    let object = read
        .await
        .map_err(|error| anyhow!("cannot read Infrastructure: {}", cause(&error)))?;
    Ok(object.map_or(
        InfrastructureState::without_object(GlobalTags::Absent),
        InfrastructureState::of,
    ))
}

async fn namespaces(
    client: &Client,
    only: Option<&str>,
) -> anyhow::Result<BTreeMap<String, StringMap>> {
    let fields = only
        .map(|name| format!("metadata.name={name}"))
        .unwrap_or_default();
    let namespaces: Vec<Namespace> = list(Api::all(client.clone()), &fields).await?;
    Ok(namespaces
        .iter()
        .map(|it| (it.name_any(), it.labels().clone()))
        .collect())
}

async fn list_if_served<K>(client: &Client, api: Api<DeserializeGuard<K>>) -> anyhow::Result<Vec<K>>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug,
{
    match discovery::is_served(client, &ApiResource::erase::<K>(&())).await {
        Ok(true) => list(api, "").await,
        Ok(false) => Ok(Vec::new()),
        Err(error) => bail!("cannot look for {}: {}", K::plural(&()), cause(&error)),
    }
}

async fn list<K>(api: Api<DeserializeGuard<K>>, fields: &str) -> anyhow::Result<Vec<K>>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug,
{
    let (mut params, mut all) = (ListParams::default().fields(fields).limit(PAGE), Vec::new());
    loop {
        let page = within_deadline(api.list(&params)).await;
        let page =
            page.map_err(|error| anyhow!("cannot list {}: {}", K::plural(&()), cause(&error)))?;
        for guard in page.items {
            let name = guard.name_any();
            let mut object = guard
                .0
                .map_err(|error| anyhow!("cannot read {} {name}: {error}", K::kind(&())))?;
            strip_metadata(&mut object);
            all.push(object);
        }
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(all);
        }
    }
}
