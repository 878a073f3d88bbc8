//! Reads a live cluster and its cloud for the read-only commands, such as `audit`, `diff` and
//! `explain`. The cluster's objects are collected in a `Snapshot`, which the commands then
//! evaluate. This module only gets and lists; it never writes.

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
    policy::{Policies, PolicyHeader},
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
        watch::{decode_or_stub, strip_metadata},
    },
};

/// The number of objects to request in each page of a list.
const PAGE: u32 = 500;

/// The flags of a command that reads one namespace or the whole cluster.
#[derive(clap::Args)]
pub struct LiveFlags {
    /// Read only this namespace
    #[arg(short, long, env = "LBSTEWARD_NAMESPACE")]
    namespace: Option<String>,

    /// Read all namespaces, which is the default; overrides --namespace
    #[arg(short = 'A', long, env = "LBSTEWARD_ALL_NAMESPACES")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    all_namespaces: bool,

    #[command(flatten)]
    cluster: ClusterFlags,
}

/// The flags for connecting to a cluster and its cloud.
#[derive(clap::Args)]
pub struct ClusterFlags {
    #[command(flatten)]
    platform: PlatformFlag,

    #[command(flatten)]
    cloud: CloudFlags,

    #[command(flatten)]
    pub kube: KubeFlags,
}

/// The objects that were read from a cluster, with the clients for reading more.
pub struct LiveCluster<'a> {
    flags: &'a ClusterFlags,
    pub client: Client,
    /// The API server's host and port.
    pub server: String,
    infrastructure: Option<Infrastructure>,
    /// The cluster's objects. At first the snapshot has only the cluster's own policies, without
    /// those from `-f`.
    pub snapshot: Snapshot,
    /// The cluster's policies plus those from `-f`. A policy from `-f` replaces a cluster policy
    /// with the same name.
    pub with_input: Policies,
    /// The cloud client, which `Self::cloud` creates on first use.
    cloud: OnceCell<Option<Arc<dyn Cloud>>>,
}

impl LiveFlags {
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref().filter(|_| !self.all_namespaces)
    }

    pub async fn read(&self, input: &Input) -> anyhow::Result<LiveCluster<'_>> {
        let connection = client::connect_to(&self.cluster.kube).await?;
        self.cluster.read(connection, self.namespace(), input).await
    }
}

impl ClusterFlags {
    /// Reads the policies, and the Services and IngressControllers of `namespace`, or of all
    /// namespaces if it is `None`. Ingresses and Gateways are read later by `add_catalog`, and the
    /// cloud by `read_cloud`.
    pub async fn read(
        &self,
        (client, server): (Client, String),
        namespace: Option<&str>,
        input: &Input,
    ) -> anyhow::Result<LiveCluster<'_>> {
        let infrastructure = read_infrastructure(&client).await?;
        let platform = match self.platform.given() {
            Some(platform) => platform,
            None => cache::platform(&client, infrastructure.object.as_ref()).await?,
        };
        let platform = self.cloud.configured(platform)?;
        let tags: Vec<TagPolicy> = list_if_served(&client, Api::all(client.clone())).await?;
        let exposure = exposure_policies(&client).await?;
        let live_policies = Policies::compile(&tags, &exposure, Timestamp::now());
        let with_input = input.compile_policies_over(&tags, &exposure);
        let services = load_balancer_services(&client, namespace, platform).await?;
        let mut namespaces = Vec::new();
        if live_policies.read_namespaces() || with_input.read_namespaces() {
            namespaces = list::<Namespace>(Api::all(client.clone()), "").await?;
        }
        // A misspelt namespace has no Services, and must not be reported as compliant.
        if let Some(name) = namespace.filter(|_| services.is_empty())
            && let Ok(None) =
                within_deadline(Api::<Namespace>::all(client.clone()).get_opt(name)).await
        {
            bail!("there is no namespace {name:?}");
        }
        let cluster = Cluster {
            global_tags: infrastructure.tags,
            site: Arc::new(self.platform.site()),
            network: infrastructure
                .object
                .as_ref()
                .map(Infrastructure::network)
                .unwrap_or_default(),
            ..Cluster::new(platform).with_policies(live_policies)
        };
        let controllers = list_if_served(&client, scoped(&client, namespace)).await?;
        let mut snapshot = Snapshot::new(cluster, services, controllers);
        snapshot.only_namespace = namespace.map(str::to_owned);
        snapshot.openshift = infrastructure
            .object
            .is_some()
            .then(OpenShiftConfig::default);
        snapshot.namespaces = namespaces
            .iter()
            .map(|it| (it.name_any(), NamespaceMeta::of(it)))
            .collect();
        Ok(LiveCluster {
            flags: self,
            client,
            server,
            infrastructure: infrastructure.object,
            snapshot,
            with_input,
            cloud: OnceCell::new(),
        })
    }
}

impl LiveCluster<'_> {
    pub fn context_name(&self) -> Option<String> {
        self.flags.kube.context_name()
    }

    /// Returns the cloud client, connecting on first use. Returns `None` if lbsteward does not use
    /// this platform's cloud API.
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

    /// Adds the Ingresses and Gateways to the snapshot, which keeps them in its `catalog`. A
    /// Gateway's Service is added too, even if it is in another namespace.
    pub async fn add_catalog(&mut self) -> anyhow::Result<()> {
        // The catalog needs the Services of all namespaces. Unless the snapshot is limited to one
        // namespace, it already has them.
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

    /// Lists the Ingresses and Gateways, with their classes and parameters. All namespaces are
    /// read, because an ALB Ingress group can span namespaces. An Ingress or a Gateway that has the
    /// address of one of `services` is behind that Service, and has no load balancer of its own.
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
        let is_service_address = |it: &str| Some(addresses.contains(&it.to_ascii_lowercase()));
        Ok(Catalog::of_cluster(
            cluster.classes(&objects),
            &is_service_address,
        ))
    }

    /// Reads the load balancers of `snapshot` from the cloud, in as much detail as the policies in
    /// `snapshot` need. Pass `self.snapshot`, or a copy with a proposed change applied.
    pub async fn read_cloud(&self, snapshot: &Snapshot) -> anyhow::Result<Readings> {
        self.read_some(snapshot.lookups()).await
    }

    /// Reads the load balancer of one Service, Ingress or Gateway. An error is returned as a failed
    /// reading, so that the caller can still show what is known from the cluster.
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
        // The progress bar is drawn on stderr, and only if stderr is a terminal.
        let progress = ProgressBar::new(lookups.len() as u64);
        progress.tick();
        for lookups in lookups.chunks(cloud.batch_size()) {
            let uids = lookups.iter().map(|it| it.frontend.uid.clone());
            readings.extend(uids.zip(cloud.read(lookups).await));
            progress.inc(lookups.len() as u64);
        }
        progress.finish_and_clear();
        // If the cloud ignores the case of tag keys, use the case that policies and Services use.
        self.snapshot.respell(&mut readings);
        Ok(readings)
    }

    /// Returns a message for each invalid policy in `with_input`. If only one namespace was read, a
    /// policy that excludes this namespace is left out.
    pub fn broken_policies(&self) -> Vec<String> {
        let only = self.snapshot.only_namespace.as_ref();
        let only = only.map(|name| self.snapshot.namespace(name));
        let explain = |it: &PolicyHeader| {
            let is_in_view = !only.iter().any(|only| it.excludes_namespace(only));
            let problem = it.problem.as_ref().filter(|_| is_in_view)?;
            Some(format!("{} is broken: {}", it.id, problem.message))
        };
        self.with_input.headers().filter_map(explain).collect()
    }
}

/// Lists the Services that have a load balancer on this platform.
pub async fn load_balancer_services(
    client: &Client,
    namespace: Option<&str>,
    platform: PlatformSetup,
) -> anyhow::Result<Vec<Service>> {
    let mut services = list(scoped(client, namespace), "").await?;
    services.retain(|it| platform.profile().has_load_balancer(it));
    Ok(services)
}

async fn read_infrastructure(client: &Client) -> anyhow::Result<InfrastructureState> {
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

/// Lists the ExposurePolicies. One that cannot be decoded becomes a stub that carries the error.
async fn exposure_policies(client: &Client) -> anyhow::Result<Vec<ExposurePolicy>> {
    match list_dynamic(client, &ApiResource::erase::<ExposurePolicy>(&())).await {
        Ok(objects) => Ok(objects.iter().map(decode_or_stub).collect()),
        Err(error) => bail!("cannot list exposurepolicies: {}", cause(&error)),
    }
}

/// Lists all objects of a kind. Returns an empty list if the API server does not serve the kind.
pub async fn list_dynamic(
    client: &Client,
    resource: &ApiResource,
) -> kube::Result<Vec<DynamicObject>> {
    if !is_served(client, resource).await? {
        return Ok(Vec::new());
    }
    list_in_pages(Api::all_with(client.clone(), resource), "", |it| it).await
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

/// Lists the objects that match the field selector `fields`, which may be empty. Fails if any
/// object cannot be decoded.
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
    let all = list_in_pages(api, fields, decode).await;
    all.map_err(|error| anyhow!("cannot list {}: {}", K::plural(&()), cause(&error)))?
        .into_iter()
        .collect()
}

/// Lists the objects that match the field selector `fields`, one page at a time. Each object is
/// stripped of bulky metadata and then passed to `convert`.
async fn list_in_pages<K, T>(
    api: Api<K>,
    fields: &str,
    convert: impl Fn(K) -> T,
) -> kube::Result<Vec<T>>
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
