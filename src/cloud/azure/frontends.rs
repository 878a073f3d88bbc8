//! Which frontends and public IPs are a Service's. ARM's ids ignore case.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use lbsteward_core::{
    api::Scope,
    cloud::{
        CloudResource, Delivery, Failure, FailureKind, LoadBalancer, Lookup, Reading, Sharing,
        State, Summary,
    },
    string_map::StringMap,
};
use serde::Deserialize;

pub const PUBLIC_IP: &str = "public IP";
/// The cloud controller lists the Services of an IP that it made in one of these.
const SERVICE_TAGS: [&str; 2] = ["k8s-azure-service", "service"];
const NAME_LENGTH: usize = 32;

#[derive(Debug, Deserialize)]
pub struct Resource<P> {
    pub id: String,
    name: String,
    tags: Option<StringMap>,
    properties: P,
}

#[derive(Debug, Deserialize)]
pub struct Balancer {
    #[serde(rename = "frontendIPConfigurations", default)]
    frontends: Vec<Resource<Frontend>>,
    #[serde(rename = "loadBalancingRules", default)]
    rules: Vec<Resource<Rule>>,
}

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

#[derive(Debug, Deserialize)]
pub struct PublicIp {
    #[serde(rename = "ipAddress")]
    address: Option<String>,
}

/// By the name that the cloud controller derives from a Service's UID, then by id.
pub struct Frontends<'a>(HashMap<String, BTreeMap<String, &'a Resource<Frontend>>>);

/// By resource group, then by id, both in lower case.
pub type PublicIps = HashMap<String, Result<HashMap<String, Resource<PublicIp>>, Failure>>;

impl<'a> Frontends<'a> {
    /// Going by the rules also finds a Service that borrows another's frontend.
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

    /// An annotation can put a Service's public IP in another resource group.
    pub fn public_ip_groups(&self, lookups: &[Lookup]) -> BTreeSet<String> {
        lookups
            .iter()
            .flat_map(|it| self.public_ip_ids(it))
            .map(|id| group_of(&id))
            .collect()
    }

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
                    "Azure's list lacks {PUBLIC_IP} {id}; lbsteward looks again"
                ))),
            }
        }
        // While the scope changes it has both, and anyone can connect.
        let is_public = self.public_ip_ids(lookup).next().is_some();
        let has_its_own = resources.iter().any(|it| it.sharing == Sharing::Exclusive);
        resources.retain(|it| it.sharing == Sharing::Exclusive || !has_its_own);
        let untaggable = |why: &str| {
            Delivery::Untaggable(format!(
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
                    .filter(|_| !has_its_own)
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
                _ if has_its_own || !unread.is_empty() => Delivery::Repeated,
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

/// One without the cloud controller's tag is the user's, and one that names several Services is shared.
fn resource(ip: &Resource<PublicIp>, lookup: &Lookup) -> CloudResource {
    let tags = ip.tags.clone().unwrap_or_default();
    let services = SERVICE_TAGS
        .iter()
        .find_map(|mark| tags.iter().find(|(key, _)| key.eq_ignore_ascii_case(mark)));
    let is_own = ip
        .name
        .to_lowercase()
        .contains(&lookup.frontend.derived_name())
        && services.is_some_and(|(_, services)| {
            services.trim().eq_ignore_ascii_case(&lookup.stack_name())
        });
    let sharing = if is_own {
        Sharing::Exclusive
    } else {
        Sharing::Shared
    };
    CloudResource {
        sharing,
        ..CloudResource::exclusive(PUBLIC_IP, ip.id.clone(), tags)
    }
}

/// Of `/subscriptions/S/resourceGroups/G/…`.
fn group_of(id: &str) -> String {
    id.split('/').nth(4).unwrap_or_default().to_owned()
}
