//! Which forwarding rules are a Service's.

use std::{collections::BTreeSet, net::IpAddr};

use lbsteward_core::{
    api::Scope,
    cloud::{CloudResource, Delivery, LoadBalancer, Lookup, Reading, State, Summary},
    platform::gcp::LABELS,
    string_map::StringMap,
};
use serde::Deserialize;
use serde_json::Value;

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
    network: Option<String>,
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

    fn is_named_for_a_uid(&self) -> bool {
        self.name.len() == 32
            && self.name.starts_with('a')
            && self.name.chars().all(|c| c.is_ascii_hexdigit())
    }
}

/// `named` are the rules whose description names the Service.
pub fn reading(lookup: &Lookup, named: &[&Rule], all: &[Rule], region: &str) -> Reading {
    let derived = lookup.frontend.derived_name();
    // A tenant can write these, so they only ever rule a rule out.
    let recorded: Vec<&String> = lookup
        .hints
        .iter()
        .filter(|(key, _)| *key != LABELS)
        .map(|(_, name)| name)
        .collect();
    let is_its = |rule: &&Rule| match rule.is_named_for_a_uid() {
        true => rule.name == derived,
        false => {
            rule.has_address_of(lookup) && (recorded.is_empty() || recorded.contains(&&rule.name))
        }
    };
    let mut rules: Vec<&Rule> = named.iter().copied().filter(is_its).collect();
    rules.sort_by_key(|rule| (rule.name != derived, &rule.name));
    let address = &lookup.address;
    let Some(first) = rules.first() else {
        return match all.iter().find(|it| it.has_address_of(lookup)) {
            Some(other) => Reading::NotOwned(format!(
                "forwarding rule {} has the address {address}, but is not this Service's; lbsteward leaves it alone",
                other.name
            )),
            None => Reading::Missing(format!(
                "Google Cloud has no forwarding rule for {address} in {region}"
            )),
        };
    };
    if rules
        .iter()
        .filter_map(|it| it.network.as_ref())
        .collect::<BTreeSet<_>>()
        .len()
        > 1
    {
        return Reading::NotOwned(format!(
            "forwarding rules in several networks have the address {address} and this Service's name; lbsteward leaves them alone"
        ));
    }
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
            unwritable_tags: None,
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
