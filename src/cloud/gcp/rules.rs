//! Which forwarding rules are a Service's.

use std::net::IpAddr;

use lbsteward_core::{
    api::Scope,
    cloud::{CloudResource, Delivery, LoadBalancer, Lookup, Reading, State, Summary},
    platform::gcp::LABELS,
    string_map::StringMap,
};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::cloud::cluster_id::{Ids, unproven};

/// In a rule's description: of the cloud controller, and of GKE's newer one.
const SERVICE_KEYS: [&str; 2] = [
    "kubernetes.io/service-name",
    "networking.gke.io/service-name",
];

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    pub id: String,
    pub name: String,
    #[serde(default)]
    description: String,
    #[serde(rename = "IPAddress", default)]
    address: String,
    #[serde(default)]
    load_balancing_scheme: String,
    #[serde(default)]
    pub labels: StringMap,
    pub label_fingerprint: Option<String>,
}

impl Rule {
    /// `NAMESPACE/NAME`, which another cluster of the project may have too.
    pub fn service(&self) -> Option<String> {
        let description: Value = serde_json::from_str(&self.description).ok()?;
        SERVICE_KEYS
            .iter()
            .find_map(|key| Some(description[key].as_str()?.to_owned()))
    }

    /// With the number, as a rule that is built again has the same name.
    pub fn resource_id(&self) -> String {
        format!("{}/{}", self.name, self.id)
    }

    fn has_address_of(&self, lookup: &Lookup) -> bool {
        // An IPv6 rule has a range.
        let parse = |text: &str| text.split('/').next()?.parse::<IpAddr>().ok();
        let mut addresses = lookup.other_addresses.iter().chain([&lookup.address]);
        parse(&self.address).is_some_and(|own| addresses.any(|it| parse(it) == Some(own)))
    }

    /// The cloud controller names a rule after its Service's UID. GKE's newer one does so for most public rules.
    fn is_named_for(&self, lookup: &Lookup) -> bool {
        self.name.strip_suffix("-ipv6").unwrap_or(&self.name) == lookup.frontend.derived_name()
    }

    /// The cluster's ID in a name of the form `k8s2-PROTOCOL-CLUSTER-NAMESPACE-NAME-HASH`.
    pub fn cluster(&self) -> Option<&str> {
        self.name.strip_prefix("k8s2-")?.split('-').nth(1)
    }
}

/// The ID that GKE puts in its rules' names: eight bytes of a hash, each as a digit in base 36.
pub fn cluster_id(kube_system_uid: &str) -> String {
    let digest = Sha256::digest(kube_system_uid);
    let digit = |byte: &u8| char::from_digit(u32::from(byte % 36), 36);
    digest.iter().take(8).filter_map(digit).collect()
}

/// `named` are the rules whose description names the Service.
pub fn reading(
    lookup: &Lookup,
    named: &[&Rule],
    all: &[Rule],
    region: &str,
    ours: &Ids,
) -> Reading {
    let derived = lookup.frontend.derived_name();
    // A tenant can write these, so they only ever rule a rule out.
    let recorded: Vec<&String> = lookup
        .hints
        .iter()
        .filter(|(key, _)| *key != LABELS)
        .map(|(_, name)| name)
        .collect();
    let mut rules: Vec<&Rule> = Vec::new();
    for &rule in named {
        let cluster = rule.cluster().filter(|_| {
            rule.has_address_of(lookup) && (recorded.is_empty() || recorded.contains(&&rule.name))
        });
        match (cluster, ours) {
            _ if rule.is_named_for(lookup) => rules.push(rule),
            (Some(theirs), Ok(ours)) if ours.contains(theirs) => rules.push(rule),
            (Some(_), Err(failure)) => {
                return unproven(&format!("forwarding rule {}", rule.name), failure);
            }
            _ => {}
        }
    }
    rules.sort_by_key(|rule| (rule.name != derived, &rule.name));
    let address = &lookup.address;
    let Some(first) = rules.first() else {
        let Some(other) = all.iter().find(|it| it.has_address_of(lookup)) else {
            return Reading::Missing(format!(
                "Google Cloud has no forwarding rule for {address} in {region}"
            ));
        };
        let name = &other.name;
        return Reading::NotOwned(match (other.cluster(), ours) {
            (Some(theirs), Ok(ours)) if !ours.is_empty() && !ours.contains(theirs) => format!(
                "forwarding rule {name} is named for cluster {theirs:?}, and this is {ours:?}; lbsteward \
                 leaves it alone. If both are this cluster, pass them to --cluster-id"
            ),
            _ => format!(
                "forwarding rule {name} has the address {address}, but is not this Service's; lbsteward leaves it alone"
            ),
        });
    };
    let is_internal = rules
        .iter()
        .all(|it| it.load_balancing_scheme.starts_with("INTERNAL"));
    let resource = |rule: &&Rule| CloudResource {
        version: rule.label_fingerprint.clone(),
        ..CloudResource::exclusive("forwarding rule", rule.resource_id(), rule.labels.clone())
    };
    Reading::Found(LoadBalancer {
        summary: Summary {
            id: first.name.clone(),
            kind: None,
            access: None,
            unwritable_tags: None,
            others: Vec::new(),
            scope: if is_internal {
                Scope::Internal
            } else {
                Scope::External
            },
        },
        state: State::Active,
        delivery: match lookup.hints.contains_key(LABELS) {
            true => Delivery::Overruled(format!(
                "with annotation {LABELS} the cloud controller replaces all labels, so lbsteward writes none; drop it, or put them there"
            )),
            false => Delivery::AtCreation,
        },
        backends: Vec::new(),
        resources: rules.iter().map(resource).collect(),
        parts: None,
        unread: Vec::new(),
    })
}
