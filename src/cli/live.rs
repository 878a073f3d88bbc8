//! What the read-only commands take from a cluster and its cloud. They only get and list.

use std::{collections::HashSet, fmt::Debug, sync::Arc};

use anyhow::{anyhow, bail};
use indicatif::ProgressBar;
use k8s_openapi::{
    api::core::v1::{Namespace, Service},
    jiff::Timestamp,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, ListParams},
    core::DeserializeGuard,
};
use lbsteward_core::{
    api::{ExposurePolicy, Infrastructure, OpenShiftConfig, TagPolicy},
    audit::{Readings, Snapshot},
    cloud::{FailureKind, Lookup, Reading},
    frontend::{Catalog, Frontend, ObjectKind, Objects, service::all_addresses},
    plan::{Cluster, ClusterView, GlobalTags},
    platform::PlatformSetup,
    policy::{Header, Policies},
    subject::NamespaceMeta,
};
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;

use super::{input::Input, options::PlatformFlag};
use crate::{
    cache::{self, InfrastructureState},
    cloud::{Cloud, CloudFlags},
    kube::{
        client::{self, KubeFlags, cause, scoped, within_deadline},
        discovery::is_served,
        watch::{decode_or_mark, strip_metadata},
    },
};

const PAGE: u32 = 500;

#[derive(clap::Args)]
pub struct LiveFlags {
    /// Look at this namespace only
    #[arg(short, long, env = "LBSTEWARD_NAMESPACE")]
    namespace: Option<String>,

    /// Look at every namespace, which is the default
    #[arg(short = 'A', long, env = "LBSTEWARD_ALL_NAMESPACES")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    all_namespaces: bool,

    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(clap::Args)]
pub struct ClusterFlags {
    #[command(flatten)]
    platform: PlatformFlag,

    #[command(flatten)]
    cloud: CloudFlags,

    #[command(flatten)]
    pub kube: KubeFlags,
}

pub struct Live<'a> {
    flags: &'a ClusterFlags,
    pub client: Client,
    /// The API server's host and port.
    pub server: String,
    infrastructure: Option<Infrastructure>,
    /// Under the cluster's own policies.
    pub snapshot: Snapshot,
    /// The cluster's, and the input's beside them or in their place.
    pub with_input: Policies,
    cloud: OnceCell<Option<Arc<dyn Cloud>>>,
}

impl LiveFlags {
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref().filter(|_| !self.all_namespaces)
    }

    pub async fn read(&self, input: &Input) -> anyhow::Result<Live<'_>> {
        let connection = client::connect_to(&self.cluster.kube).await?;
        self.cluster.read(connection, self.namespace(), input).await
    }
}

impl ClusterFlags {
    pub async fn read(
        &self,
        (client, server): (Client, String),
        namespace: Option<&str>,
        input: &Input,
    ) -> anyhow::Result<Live<'_>> {
        let known = infrastructure(&client).await?;
        let platform = match self.platform.given() {
            Some(platform) => platform,
            None => cache::platform(&client, known.object.as_ref()).await?,
        };
        let platform = self.cloud.configured(platform)?;
        let tags: Vec<TagPolicy> = list_if_served(&client, Api::all(client.clone())).await?;
        let exposure = exposure_policies(&client).await?;
        let own = Policies::compile(&tags, &exposure, Timestamp::now());
        let with_input = input.compile_policies_over(&tags, &exposure);
        let services = load_balancer_services(&client, namespace, platform).await?;
        let mut namespaces = Vec::new();
        if own.read_namespaces() || with_input.read_namespaces() {
            namespaces = list::<Namespace>(Api::all(client.clone()), "").await?;
        }
        // A misspelt namespace must not pass as a compliant one.
        if let Some(name) = namespace.filter(|_| services.is_empty())
            && let Ok(None) =
                within_deadline(Api::<Namespace>::all(client.clone()).get_opt(name)).await
        {
            bail!("there is no namespace {name:?}");
        }
        let cluster = Cluster {
            global_tags: known.tags,
            site: Arc::new(self.platform.site()),
            network: known
                .object
                .as_ref()
                .map(Infrastructure::network)
                .unwrap_or_default(),
            ..Cluster::new(platform).with_policies(own)
        };
        let controllers = list_if_served(&client, scoped(&client, namespace)).await?;
        let mut snapshot = Snapshot::new(cluster, services, controllers);
        snapshot.only_namespace = namespace.map(str::to_owned);
        snapshot.openshift = known.object.is_some().then(OpenShiftConfig::default);
        snapshot.namespaces = namespaces
            .iter()
            .map(|it| (it.name_any(), NamespaceMeta::of(it)))
            .collect();
        Ok(Live {
            flags: self,
            client,
            server,
            infrastructure: known.object,
            snapshot,
            with_input,
            cloud: OnceCell::new(),
        })
    }
}

impl Live<'_> {
    pub fn context_name(&self) -> Option<String> {
        self.flags.kube.context_name()
    }

    pub async fn cloud(&self) -> anyhow::Result<Option<&dyn Cloud>> {
        let platform = self.snapshot.cluster.platform;
        let connect = || {
            self.flags.cloud.connect(
                platform,
                &self.client,
                self.infrastructure.as_ref(),
                Box::new(|_, _| ()),
            )
        };
        Ok(self.cloud.get_or_try_init(connect).await?.as_deref())
    }

    /// Adds the Ingresses and Gateways to the snapshot, with the Services that they have in other namespaces.
    pub async fn add_catalog(&mut self) -> anyhow::Result<()> {
        let mut all = Vec::new();
        if self.snapshot.only_namespace.is_some() {
            all =
                load_balancer_services(&self.client, None, self.snapshot.cluster.platform).await?;
        }
        let in_view = self.snapshot.services().iter().map(Arc::as_ref);
        self.snapshot.catalog = self.catalog(in_view.chain(&all)).await?;
        self.snapshot.add_services_of_gateways(all);
        Ok(())
    }

    /// It spans all namespaces, as a group does. `services` are those that an Ingress or a Gateway may sit behind.
    pub async fn catalog(
        &self,
        services: impl Iterator<Item = &Service>,
    ) -> anyhow::Result<Catalog> {
        let mut objects = Objects::default();
        for (kind, resource) in ObjectKind::resources() {
            let listed = list_dynamic(&self.client, &resource).await;
            for mut object in listed
                .map_err(|error| anyhow!("cannot list {}: {}", resource.plural, cause(&error)))?
            {
                kind.trim(&mut object);
                objects.insert(kind, Arc::new(object));
            }
        }
        let (cluster, addresses) = (&self.snapshot.cluster, services.flat_map(all_addresses));
        let addresses: HashSet<_> = addresses.map(|it| it.to_ascii_lowercase()).collect();
        let is_services = |it: &str| Some(addresses.contains(&it.to_ascii_lowercase()));
        Ok(Catalog::of_cluster(cluster.classes(&objects), &is_services))
    }

    /// Reads what the policies of `judge` need to know. That is the cluster's snapshot, or one with a change applied.
    pub async fn read_cloud(&self, judge: &Snapshot) -> anyhow::Result<Readings> {
        self.read_some(judge.lookups()).await
    }

    /// A failure becomes the reading, as what the cluster knows is worth showing all the same.
    pub async fn read_one(&self, frontend: &Frontend) -> Readings {
        let lookup = self.snapshot.lookup(frontend);
        self.read_some(Vec::from_iter(lookup))
            .await
            .unwrap_or_else(|error| {
                let why = format!("its load balancer was not read: {error:#}");
                let reading = Reading::Failed(FailureKind::Unreachable.because(why));
                Readings::from_iter(frontend.meta().uid.clone().map(|uid| (uid, reading)))
            })
    }

    async fn read_some(&self, lookups: Vec<Lookup>) -> anyhow::Result<Readings> {
        let mut readings = Readings::new();
        if lookups.is_empty() {
            return Ok(readings);
        }
        let Some(cloud) = self.cloud().await? else {
            return Ok(readings);
        };
        // It draws on stderr, and only on a terminal.
        let progress = ProgressBar::new(lookups.len() as u64);
        progress.tick();
        for lookups in lookups.chunks(cloud.batch_size()) {
            let uids = lookups.iter().map(|it| it.frontend.uid.clone());
            readings.extend(uids.zip(cloud.read(lookups).await));
            progress.inc(lookups.len() as u64);
        }
        progress.finish_and_clear();
        self.snapshot.respell(&mut readings);
        Ok(readings)
    }

    /// The broken policies that bear on the namespaces in view.
    pub fn broken(&self) -> Vec<String> {
        let only = self.snapshot.only_namespace.as_ref();
        let only = only.map(|name| self.snapshot.namespace(name));
        let explain = |it: &Header| {
            let is_in_view = !only.iter().any(|only| it.excludes_namespace(only));
            let problem = it.problem.as_ref().filter(|_| is_in_view)?;
            Some(format!("{} is broken: {}", it.id, problem.message))
        };
        self.with_input.headers().filter_map(explain).collect()
    }
}

pub async fn load_balancer_services(
    client: &Client,
    namespace: Option<&str>,
    platform: PlatformSetup,
) -> anyhow::Result<Vec<Service>> {
    let mut services = list(scoped(client, namespace), "").await?;
    services.retain(|it| platform.profile().has_load_balancer(it));
    Ok(services)
}

async fn infrastructure(client: &Client) -> anyhow::Result<InfrastructureState> {
    let resource = Infrastructure::resource();
    let read = async {
        if !is_served(client, &resource).await? {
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

async fn exposure_policies(client: &Client) -> anyhow::Result<Vec<ExposurePolicy>> {
    match list_dynamic(client, &ApiResource::erase::<ExposurePolicy>(&())).await {
        Ok(objects) => Ok(objects.iter().map(decode_or_mark).collect()),
        Err(error) => bail!("cannot list exposurepolicies: {}", cause(&error)),
    }
}

/// None of a kind that is not served.
pub async fn list_dynamic(
    client: &Client,
    resource: &ApiResource,
) -> kube::Result<Vec<DynamicObject>> {
    if !is_served(client, resource).await? {
        return Ok(Vec::new());
    }
    pages(Api::all_with(client.clone(), resource), "", |it| it).await
}

async fn list_if_served<K>(client: &Client, api: Api<DeserializeGuard<K>>) -> anyhow::Result<Vec<K>>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug,
{
    match is_served(client, &ApiResource::erase::<K>(&())).await {
        Ok(true) => list(api, "").await,
        Ok(false) => Ok(Vec::new()),
        Err(error) => bail!("cannot look for {}: {}", K::plural(&()), cause(&error)),
    }
}

pub async fn list<K>(api: Api<DeserializeGuard<K>>, fields: &str) -> anyhow::Result<Vec<K>>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug,
{
    let decode = |guard: DeserializeGuard<K>| {
        let name = guard.name_any();
        guard
            .0
            .map_err(|error| anyhow!("cannot read {} {name}: {error}", K::kind(&())))
    };
    let all = pages(api, fields, decode).await;
    all.map_err(|error| anyhow!("cannot list {}: {}", K::plural(&()), cause(&error)))?
        .into_iter()
        .collect()
}

async fn pages<K, T>(api: Api<K>, fields: &str, convert: impl Fn(K) -> T) -> kube::Result<Vec<T>>
where
    K: Resource + Clone + DeserializeOwned + Debug,
{
    let (mut params, mut all) = (ListParams::default().fields(fields).limit(PAGE), Vec::new());
    loop {
        let page = within_deadline(api.list(&params)).await?;
        for mut object in page.items {
            strip_metadata(&mut object);
            all.push(convert(object));
        }
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(all);
        }
    }
}
