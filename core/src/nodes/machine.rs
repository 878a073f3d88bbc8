//! Matches a Node to its Cluster API Machine, and selects the Machine's labels, annotations and
//! taints (together, "entries") to copy to the Node. Entries that Cluster API copies itself are
//! left out.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use serde::Deserialize;

use super::{
    entries::{ANNOTATION, LABEL, SourceEntries, TAINT, taint_key},
    spec::declares,
};
use crate::{
    api::{MachineSource, validate},
    condition::{ConditionValue, Reason},
    string_map::StringMap,
};

/// The annotation that lists taints on a Machine, as an alternative to `spec.taints`. Its value is
/// a comma-separated list of `key=value:Effect`.
const TAINTS: &str = "lbsteward.io/taints";
const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

/// For each kind of entry, the Node annotation in which Cluster API lists the keys that it copied.
const COPIED_KEYS_ANNOTATIONS: [(&str, &str); 3] = [
    (LABEL, "cluster.x-k8s.io/labels-from-machine"),
    (ANNOTATION, "cluster.x-k8s.io/annotations-from-machine"),
    (TAINT, "cluster.x-k8s.io/taints-from-machine"),
];

/// Cluster API always copies the labels in these domains and their subdomains.
const CLUSTER_API_DOMAINS: [&str; 3] = [
    "node-role.kubernetes.io",
    "node-restriction.kubernetes.io",
    "node.cluster.x-k8s.io",
];

/// The fields of a Cluster API Machine that lbsteward uses.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Machine {
    /// The name of the Node in the Machine's `status.nodeRef`.
    pub node: Option<String>,
    pub provider_id: Option<String>,
    pub labels: StringMap,
    pub annotations: StringMap,
    pub taints: Vec<MachineTaint>,
}

/// An item of a Machine's `spec.taints`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct MachineTaint {
    key: String,
    value: String,
    effect: String,
    propagation: String,
}

/// Machines by `NAMESPACE/NAME`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Machines(pub BTreeMap<String, std::sync::Arc<Machine>>);

impl Machines {
    /// Returns the entries that the Node gets from its Machine.
    pub(super) fn entries_for(
        &self,
        node: &Node,
        spec: &MachineSource,
    ) -> Result<SourceEntries, ConditionValue> {
        let (name, machine) = self.of(node)?;
        let labels = machine
            .labels
            .iter()
            .map(|(key, value)| (format!("{LABEL}{key}"), value.clone()));
        let annotations = machine
            .annotations
            .iter()
            .filter(|(key, _)| !key.starts_with("lbsteward.io/"));
        let mut entries: StringMap = labels.collect();
        entries
            .extend(annotations.map(|(key, value)| (format!("{ANNOTATION}{key}"), value.clone())));
        if spec.taints {
            let invalid = |problem| {
                ConditionValue::no(Reason::InvalidSpec, format!("Machine {name}: {problem}"))
            };
            entries.extend(machine.taints().map_err(invalid)?);
        }
        entries.retain(|entry, _| {
            declares(spec, entry)
                && !is_managed_by_cluster_api(node, entry)
                && !is_in_cluster_api_domain(entry)
        });
        Ok(SourceEntries {
            entries,
            ..SourceEntries::default()
        })
    }

    /// Returns the name and fields of the Machine whose `status.nodeRef` names the Node. Their
    /// providerIDs must not differ, because a management cluster holds the Machines of many
    /// clusters, whose Nodes may have the same names. A Machine with no `nodeRef` is matched by its
    /// providerID alone.
    fn of(&self, node: &Node) -> Result<(&String, &Machine), ConditionValue> {
        let provider_id = node
            .spec
            .as_ref()
            .and_then(|spec| spec.provider_id.as_ref())
            .filter(|id| !id.is_empty());
        let mut found = self.0.iter().filter(|(_, machine)| {
            let same_id = machine
                .provider_id
                .as_ref()
                .zip(provider_id)
                .map(|(a, b)| a == b);
            match &machine.node {
                Some(_) => machine.node == node.metadata.name && same_id != Some(false),
                None => same_id == Some(true),
            }
        });
        let problem = match (found.next(), found.next()) {
            (Some((name, machine)), None) => return Ok((name, machine)),
            (Some((first, _)), Some((second, _))) => {
                format!(
                    "Machines {first} and {second} both refer to this Node; set spec.machines.namespace"
                )
            }
            (None, _) => "no Machine refers to this Node".to_owned(),
        };
        Err(ConditionValue::no(Reason::InstanceNotFound, problem))
    }
}

impl Machine {
    /// Returns the taints from [`TAINTS`] and from `spec.taints` as entries. Fails if one of them
    /// is invalid.
    fn taints(&self) -> Result<StringMap, String> {
        let annotated = self
            .annotations
            .get(TAINTS)
            .map_or("", String::as_str)
            .split(',');
        let annotated = annotated
            .map(str::trim)
            .filter(|item| !item.is_empty())
            .map(|item| {
                let (pair, effect) = item.rsplit_once(':').unwrap_or((item, ""));
                let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
                (key, value, effect)
            });
        // Skip `OnInitialization` taints. Cluster API sets such a taint only once, so that it can
        // be removed from the Node later. lbsteward must not add it again.
        let declared = self
            .taints
            .iter()
            .filter(|taint| taint.propagation != "OnInitialization");
        annotated
            .chain(declared.map(|taint| (&*taint.key, &*taint.value, &*taint.effect)))
            .map(|(key, value, effect)| {
                validate::qualified_name("a taint", key)?;
                validate::require(
                    validate::is_label_value(value) && EFFECTS.contains(&effect),
                    || {
                        format!(
                            "taint {key:?} must read key=value:Effect, with an effect of {}",
                            EFFECTS.join(", ")
                        )
                    },
                )?;
                Ok((taint_key(key, effect), value.to_owned()))
            })
            .collect()
    }
}

/// Whether Cluster API manages this entry itself. That is true of the entries that the Node's
/// [`COPIED_KEYS_ANNOTATIONS`] list, and of those annotations themselves.
pub fn is_managed_by_cluster_api(node: &Node, entry: &str) -> bool {
    COPIED_KEYS_ANNOTATIONS.iter().any(|(prefix, list)| {
        let listed = node
            .annotations()
            .get(*list)
            .into_iter()
            .flat_map(|keys| keys.split(','));
        entry.strip_prefix(ANNOTATION) == Some(list)
            || entry
                .strip_prefix(prefix)
                .is_some_and(|key| listed.into_iter().any(|it| it == key))
    })
}

fn is_in_cluster_api_domain(entry: &str) -> bool {
    let domain = entry
        .strip_prefix(LABEL)
        .and_then(|key| key.split_once('/'))
        .map_or("", |(domain, _)| domain);
    CLUSTER_API_DOMAINS.iter().any(|reserved| {
        domain
            .strip_suffix(reserved)
            .is_some_and(|sub| sub.is_empty() || sub.ends_with('.'))
    })
}
