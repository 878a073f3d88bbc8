//! Decides which frontend IP configurations and public IPs on Azure belong to a Service. In this
//! file, "frontend" means a load balancer's frontend IP configuration. The one exception is
//! `lookup.frontend`, which is the Service. Azure's resource IDs are case-insensitive, so they are
//! compared in lower case.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use lbsteward_core::{
    api::Scope,
    cloud::{
        CloudResource, Failure, FailureKind, LoadBalancer, Lookup, Reading, ResourceSharing, State,
        Summary, TagDelivery,
    },
    string_map::StringMap,
};
use serde::Deserialize;

pub const PUBLIC_IP: &str = "public IP";
/// On a public IP that it has created, the cloud controller lists the Services that use the IP in
/// one of these tags.
const SERVICE_TAGS: [&str; 2] = ["k8s-azure-service", "service"];
/// The length of the name that the cloud controller derives from a Service's UID. The names of the
/// Service's frontends and rules start with that name.
const NAME_LENGTH: usize = 32;

/// An Azure Resource Manager resource, with properties of type `P`.
#[derive(Debug, Deserialize)]
pub struct Resource<P> {
    pub id: String,
    name: String,
    tags: Option<StringMap>,
    properties: P,
}

/// The properties of a load balancer.
#[derive(Debug, Deserialize)]
pub struct Balancer {
    #[serde(rename = "frontendIPConfigurations", default)]
    frontends: Vec<Resource<Frontend>>,
    #[serde(rename = "loadBalancingRules", default)]
    rules: Vec<Resource<Rule>>,
}

/// The properties of a frontend IP configuration.
#[derive(Debug, Deserialize)]
pub struct Frontend {
    #[serde(rename = "publicIPAddress")]
    public_ip: Option<Reference>,
    #[serde(rename = "privateIPAddress")]
    private_address: Option<String>,
}

#[derive(Debug, Deserialize)]
struct Rule {
    #[serde(rename = "frontendIPConfiguration")]
    frontend: Reference,
}

#[derive(Debug, Deserialize)]
struct Reference {
    id: String,
}

/// The properties of a public IP.
#[derive(Debug, Deserialize)]
pub struct PublicIp {
    #[serde(rename = "ipAddress")]
    address: Option<String>,
}

/// The frontends of all listed load balancers. The outer key is the name that the cloud controller
/// derives from a Service's UID, and the inner key is the frontend's ID.
pub struct Frontends<'a>(HashMap<String, BTreeMap<String, &'a Resource<Frontend>>>);

/// Public IPs by resource group and then by ID, both in lower case. A resource group that could not
/// be listed has a `Failure`.
pub type PublicIps = HashMap<String, Result<HashMap<String, Resource<PublicIp>>, Failure>>;

impl<'a> Frontends<'a> {
    /// Indexes each frontend by the first `NAME_LENGTH` characters of its name, and of the names of
    /// the load-balancing rules that use it. A Service can use a frontend that is named after
    /// another Service, and then only the rules' names lead to that frontend.
    pub fn of(balancers: &'a [Resource<Balancer>]) -> Self {
        let mut found = HashMap::<_, BTreeMap<_, _>>::new();
        for Balancer { frontends, rules } in balancers.iter().map(|it| &it.properties) {
            let by_id: HashMap<String, _> = frontends
                .iter()
                .map(|it| (it.id.to_lowercase(), it))
                .collect();
            let by_rule = rules.iter().filter_map(|it| {
                Some((
                    &it.name,
                    *by_id.get(&it.properties.frontend.id.to_lowercase())?,
                ))
            });
            for (name, frontend) in by_rule.chain(frontends.iter().map(|it| (&it.name, it))) {
                let prefix: String = name.to_lowercase().chars().take(NAME_LENGTH).collect();
                found
                    .entry(prefix)
                    .or_default()
                    .insert(frontend.id.to_lowercase(), frontend);
            }
        }
        Self(found)
    }

    fn of_service(&self, lookup: &Lookup) -> impl Iterator<Item = &'a Resource<Frontend>> {
        self.0
            .get(&lookup.frontend.derived_name())
            .into_iter()
            .flat_map(BTreeMap::values)
            .copied()
    }

    fn public_ip_ids(&self, lookup: &Lookup) -> impl Iterator<Item = String> {
        self.of_service(lookup)
            .filter_map(|it| Some(it.properties.public_ip.as_ref()?.id.to_lowercase()))
    }

    /// Returns the resource groups that contain these Services' public IPs. An annotation can put a
    /// public IP in a different resource group than the load balancer.
    pub fn public_ip_groups(&self, lookups: &[Lookup]) -> BTreeSet<String> {
        lookups
            .iter()
            .flat_map(|it| self.public_ip_ids(it))
            .map(|id| group_of(&id))
            .collect()
    }

    /// Returns the Service's frontends and public IPs as one load balancer, or `Missing` if the
    /// Service has no frontend. `group` is the resource group that was searched, for that message.
    pub fn reading(&self, lookup: &Lookup, public_ips: &PublicIps, group: &str) -> Reading {
        let Some(first) = self.of_service(lookup).next() else {
            return Reading::Missing(format!(
                "no load balancer in resource group {group} has a frontend for {}",
                lookup.address
            ));
        };
        let (mut resources, mut unread) = (Vec::new(), Vec::new());
        let mut addresses: Vec<&String> = self
            .of_service(lookup)
            .filter_map(|it| it.properties.private_address.as_ref())
            .collect();
        for id in self.public_ip_ids(lookup) {
            match public_ips
                .get(&group_of(&id))
                .map(|it| it.as_ref().map(|all| all.get(&id)))
            {
                Some(Ok(Some(ip))) => {
                    addresses.extend(&ip.properties.address);
                    resources.push(resource(ip, lookup));
                }
                Some(Err(failure)) => unread.push(failure.clone()),
                _ => unread.push(FailureKind::Unreachable.because(format!(
                    "Azure's list lacks {PUBLIC_IP} {id}; lbsteward tries again"
                ))),
            }
        }
        // While its scope changes, a Service has both a public and a private frontend. It counts as
        // public then, because anyone can connect.
        let is_public = self.public_ip_ids(lookup).next().is_some();
        let has_exclusive_ip = resources
            .iter()
            .any(|it| it.sharing == ResourceSharing::Exclusive);
        // Keep the IPs that lbsteward must not tag only if the Service has no IP of its own.
        resources.retain(|it| it.sharing == ResourceSharing::Exclusive || !has_exclusive_ip);
        let untaggable = |why: &str| {
            TagDelivery::Untaggable(format!(
                "{why}, and the load balancer is shared by the cluster, so there is nothing to tag"
            ))
        };
        Reading::Found(LoadBalancer {
            summary: Summary {
                id: first.id.clone(),
                kind: None,
                others: Vec::new(),
                access: None,
                unwritable_tags: resources
                    .first()
                    .filter(|_| !has_exclusive_ip)
                    .map(|it| it.tags.clone()),
                scope: if is_public {
                    Scope::External
                } else {
                    Scope::Internal
                },
            },
            state: match unread.is_empty()
                && !addresses
                    .iter()
                    .any(|it| **it == lookup.address || lookup.other_addresses.contains(it))
            {
                true => State::Provisioning(format!(
                    "the Service's frontend does not have its address {}; waiting for the cloud controller",
                    lookup.address
                )),
                false => State::Active,
            },
            delivery: match resources.first() {
                _ if has_exclusive_ip || !unread.is_empty() => TagDelivery::Repeated,
                Some(other) => untaggable(&format!("{other} was not made for this Service alone")),
                None => untaggable("an internal Service has no public IP"),
            },
            backends: Vec::new(),
            resources,
            parts: None,
            unread,
        })
    }
}

/// Converts a public IP into a `CloudResource`. lbsteward tags the IP only if it is `Exclusive`,
/// which means that the cloud controller created it for this Service alone. For that, the IP's name
/// must be derived from the Service's UID, and the controller's tag must list only this Service.
/// An IP without that tag belongs to the user.
fn resource(ip: &Resource<PublicIp>, lookup: &Lookup) -> CloudResource {
    let tags = ip.tags.clone().unwrap_or_default();
    let services = SERVICE_TAGS
        .iter()
        .find_map(|name| tags.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)));
    let is_own = ip
        .name
        .to_lowercase()
        .contains(&lookup.frontend.derived_name())
        && services.is_some_and(|(_, services)| {
            services.trim().eq_ignore_ascii_case(&lookup.stack_name())
        });
    let sharing = if is_own {
        ResourceSharing::Exclusive
    } else {
        ResourceSharing::Shared
    };
    CloudResource {
        sharing,
        ..CloudResource::exclusive(PUBLIC_IP, ip.id.clone(), tags)
    }
}

/// Returns the resource group `G` from an ID of the form `/subscriptions/S/resourceGroups/G/…`.
fn group_of(id: &str) -> String {
    id.split('/').nth(4).unwrap_or_default().to_owned()
}
