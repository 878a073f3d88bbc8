//! Decides which of a region's Google Cloud forwarding rules belong to a Service, and converts them
//! into one `LoadBalancer`.

use std::net::IpAddr;

use lbsteward_core::{
    api::Scope,
    cloud::{CloudResource, LoadBalancer, Lookup, Reading, State, Summary, TagDelivery},
    platform::gcp::LABELS,
    string_map::StringMap,
};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::cloud::cluster_id::{ClusterIds, unproven};

/// The keys under which a forwarding rule's JSON description has the name of its Service. The cloud
/// controller writes the first, and GKE's newer controller writes the second.
const SERVICE_KEYS: [&str; 2] = [
    "kubernetes.io/service-name",
    "networking.gke.io/service-name",
];

/// A forwarding rule, as the Compute API returns it.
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
    /// Returns the `NAMESPACE/NAME` of the Service in the rule's description. This does not prove
    /// ownership, because another cluster in the project can have a Service of the same name.
    pub fn service(&self) -> Option<String> {
        let description: Value = serde_json::from_str(&self.description).ok()?;
        SERVICE_KEYS
            .iter()
            .find_map(|key| Some(description[key].as_str()?.to_owned()))
    }

    /// Returns `NAME/ID`. The numeric ID is included because a recreated rule has the same name.
    pub fn resource_id(&self) -> String {
        format!("{}/{}", self.name, self.id)
    }

    fn has_address_of(&self, lookup: &Lookup) -> bool {
        // The address of an IPv6 rule is a CIDR range.
        let parse = |text: &str| text.split('/').next()?.parse::<IpAddr>().ok();
        let mut addresses = lookup.other_addresses.iter().chain([&lookup.address]);
        parse(&self.address).is_some_and(|own| addresses.any(|it| parse(it) == Some(own)))
    }

    /// Whether the rule's name is derived from the Service's UID. The cloud controller names all
    /// its rules that way, and GKE's newer controller names most public rules that way.
    fn is_named_for(&self, lookup: &Lookup) -> bool {
        self.name.strip_suffix("-ipv6").unwrap_or(&self.name) == lookup.frontend.derived_name()
    }

    /// Returns the cluster's ID if the rule's name has the form
    /// `k8s2-PROTOCOL-CLUSTER-NAMESPACE-NAME-HASH`.
    pub fn cluster(&self) -> Option<&str> {
        self.name.strip_prefix("k8s2-")?.split('-').nth(1)
    }
}

/// Computes the cluster ID that GKE puts in the names of its rules. The ID is the first eight bytes
/// of a hash of the `kube-system` namespace's UID, each reduced to one base-36 digit.
pub fn cluster_id(kube_system_uid: &str) -> String {
    let digest = Sha256::digest(kube_system_uid);
    let digit = |byte: &u8| char::from_digit(u32::from(byte % 36), 36);
    digest.iter().take(8).filter_map(digit).collect()
}

/// Selects the Service's forwarding rules and returns them as one load balancer.
///
/// `candidates` holds the rules whose description refers to the Service, `all` holds every rule in
/// the region, and `ours` holds this cluster's IDs.
///
/// A candidate belongs to the Service if its name is derived from the Service's UID. It also does
/// if its name contains this cluster's ID and it has one of the Service's addresses.
pub fn reading(
    lookup: &Lookup,
    candidates: &[&Rule],
    all: &[Rule],
    region: &str,
    ours: &ClusterIds,
) -> Reading {
    let derived = lookup.frontend.derived_name();
    // GKE's newer controller records its rules' names in the Service's annotations. Anyone who can
    // edit the Service can forge those. So they are used only to exclude a rule that they do not
    // list, and never to prove ownership.
    let recorded: Vec<&String> = lookup
        .hints
        .iter()
        .filter(|(key, _)| *key != LABELS)
        .map(|(_, name)| name)
        .collect();
    let mut rules: Vec<&Rule> = Vec::new();
    for &rule in candidates {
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
                "forwarding rule {name} is named for cluster {theirs:?}, but this cluster is {ours:?}; lbsteward \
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
            true => TagDelivery::Overruled(format!(
                "with annotation {LABELS} the cloud controller replaces all labels, so lbsteward writes none; remove the annotation, or put the labels in it"
            )),
            false => TagDelivery::AtCreation,
        },
        backends: Vec::new(),
        resources: rules.iter().map(resource).collect(),
        parts: None,
        unread: Vec::new(),
    })
}
