//! Lists OpenStack servers through the Nova API, in each region that has a Node. Each server's
//! placement, flavor and metadata become attributes that can be copied to its Node.

use std::collections::{BTreeMap, BTreeSet};

use lbsteward_core::{
    api::OpenStackSource,
    condition::{ConditionValue, Reason},
    nodes::{Identity, Vm, Vms},
    string_map::StringMap,
};
use reqwest::{Client, Url};
use serde::Deserialize;

use super::keystone::{CloudEntry, Token};
use crate::nodes::{credentials::Credentials, http, poll::PolledCloud};

/// The first Nova microversion that includes the flavor's name in a server's details.
const MICROVERSION: &str = "2.47";

/// A guard against pagination that never ends. A Nova page holds 1,000 servers, so no real listing
/// reaches this limit.
const MAX_PAGES: usize = 1000;

/// A client for one OpenStack cloud, with its current token.
pub struct OpenStack {
    http: Client,
    cloud: CloudEntry,
    token: Option<Token>,
}

#[derive(Deserialize)]
struct Page {
    servers: Vec<Server>,
    #[serde(default)]
    servers_links: Vec<Link>,
}

#[derive(Deserialize)]
struct Link {
    rel: String,
    href: String,
}

/// A server as Nova lists it. Most fields are optional, because Nova returns little more than the
/// ID for a server whose cell is down.
#[derive(Deserialize)]
struct Server {
    id: String,
    name: Option<String>,
    #[serde(rename = "hostId")]
    host_id: Option<String>,
    #[serde(rename = "OS-EXT-SRV-ATTR:hypervisor_hostname")]
    host_name: Option<String>,
    #[serde(rename = "OS-EXT-AZ:availability_zone")]
    zone: Option<String>,
    flavor: Option<Flavor>,
    metadata: Option<StringMap>,
}

#[derive(Deserialize)]
struct Flavor {
    original_name: Option<String>,
    id: Option<String>,
}

impl PolledCloud for OpenStack {
    type Spec = OpenStackSource;

    fn new(spec: &OpenStackSource, credentials: &Credentials) -> Result<Self, ConditionValue> {
        Ok(Self {
            cloud: CloudEntry::of(credentials, spec.cloud.as_deref())?,
            http: http::client(credentials)?,
            token: None,
        })
    }

    async fn read(
        &mut self,
        _: &OpenStackSource,
        wanted: &BTreeSet<Identity>,
    ) -> Result<Vms, ConditionValue> {
        if self.token.as_ref().is_some_and(Token::is_expiring) {
            self.log_out().await;
        }
        let token = match self.token.take() {
            Some(token) => token,
            None => self.cloud.log_in(&self.http).await?,
        };
        let token = &*self.token.insert(token);

        // First read the regions that the Nodes specify. If a Node specifies none, also read the
        // default region from `clouds.yaml`.
        let regionless = || wanted.iter().filter(|identity| identity.region.is_none());
        let mut likely_regions: BTreeSet<&String> = wanted
            .iter()
            .filter_map(|identity| identity.region.as_ref())
            .collect();
        likely_regions.extend(
            self.cloud
                .region_name
                .as_ref()
                .filter(|_| regionless().next().is_some()),
        );
        let mut vms = Vms::default();
        let mut regions_read =
            list_regions(&self.http, token, likely_regions.iter().copied(), &mut vms).await?;
        // A Node that specifies no region and was not found so far may be in any other region.
        if regionless().any(|identity| vms.with_id(identity).is_empty()) {
            let others = token
                .compute
                .keys()
                .filter(|region| !likely_regions.contains(region));
            regions_read += list_regions(&self.http, token, others, &mut vms).await?;
        }
        // Fail only if no region answered.
        match vms.unread.values().next().filter(|_| regions_read == 0) {
            Some(failure) => Err(failure.clone()),
            None => Ok(vms),
        }
    }

    fn endpoints(&self) -> Vec<(&'static str, &str)> {
        let catalog = self.token.iter().flat_map(|it| it.compute.values());
        std::iter::once(("Keystone", self.cloud.auth_url()))
            .chain(catalog.map(|url| ("Nova, according to Keystone's catalog,", url.as_str())))
            .collect()
    }

    fn is_logged_in(&self) -> bool {
        self.token.is_some()
    }

    async fn log_out(&mut self) {
        if let Some(token) = self.token.take() {
            self.cloud.revoke(&self.http, &token).await;
        }
    }
}

/// Adds the servers of `regions` to `vms`, and returns how many regions answered. A region that is
/// down is recorded in `vms.unread`, and does not stop the others. If any region denies access, the
/// whole call fails.
async fn list_regions(
    http: &Client,
    token: &Token,
    regions: impl Iterator<Item = &String>,
    vms: &mut Vms,
) -> Result<usize, ConditionValue> {
    let regions: Vec<&String> = regions.collect();
    let listings =
        futures::future::join_all(regions.iter().map(|region| list(http, token, region))).await;
    let mut read = 0;
    for (region, listing) in regions.into_iter().zip(listings) {
        match listing {
            Ok(servers) => {
                read += 1;
                servers.into_iter().for_each(|vm| vms.add(vm));
            }
            Err(denied) if denied.reason == Reason::AccessDenied => return Err(denied),
            Err(failure) => drop(vms.unread.insert(region.clone(), failure)),
        }
    }
    Ok(read)
}

async fn list(http: &Client, token: &Token, region: &str) -> Result<Vec<Vm>, ConditionValue> {
    let call = format!("listing the servers of region {region:?}");
    let endpoint = token
        .compute
        .get(region)
        .and_then(|url| Url::parse(&format!("{}/servers/detail", url.trim_end_matches('/'))).ok());
    let mut url = endpoint
        .ok_or_else(|| http::unreachable(&call, "the catalog has no compute endpoint there"))?;
    // The servers are keyed by ID, because a server can appear on two pages.
    let mut vms = BTreeMap::new();
    for _ in 0..MAX_PAGES {
        let request = http
            .get(url.clone())
            .header("X-Auth-Token", &token.secret)
            .header("X-OpenStack-Nova-API-Version", MICROVERSION);
        let page: Page = http::json(&call, http::expect_success(&call, request).await?).await?;
        vms.extend(
            page.servers
                .into_iter()
                .filter_map(|server| vm(server, region))
                .map(|vm| (vm.id.clone(), vm)),
        );
        let Some(next) = page.servers_links.iter().find(|link| link.rel == "next") else {
            return Ok(vms.into_values().collect());
        };
        // Use only the link's query string. Behind a proxy the link's host is often wrong, and the
        // token must not be sent there.
        let query = next.href.split_once('?').map(|(_, query)| query);
        if query == url.query() {
            break;
        }
        url.set_query(query);
    }
    Err(http::unreachable(
        &call,
        "the server keeps linking to another page of the list",
    ))
}

/// Converts a server to a `Vm`. Returns `None` if the server has no name, as when its cell is down.
fn vm(server: Server, region: &str) -> Option<Vm> {
    let flavor = server
        .flavor
        .and_then(|flavor| flavor.original_name.or(flavor.id));
    let built_in = [
        ("HostID", server.host_id),
        ("HostName", server.host_name),
        ("AvailabilityZone", server.zone),
        ("Region", Some(region.to_owned())),
        ("Flavor", flavor),
    ];
    let built_in = built_in
        .into_iter()
        .filter_map(|(name, value)| Some((name.to_owned(), value.filter(|it| !it.is_empty())?)));
    let metadata = server
        .metadata
        .into_iter()
        .flatten()
        .map(|(key, value)| (format!("Metadata:{key}"), value));
    Some(Vm {
        id: server.id.to_ascii_lowercase(),
        name: server.name?,
        region: region.to_owned(),
        attributes: built_in.chain(metadata).collect(),
        is_partial: false,
    })
}
