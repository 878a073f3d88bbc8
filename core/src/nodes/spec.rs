//! Validates a NodeMetadata object, and converts it to the form that is used to plan Nodes. A
//! NodeMetadata selects Nodes, and declares which labels, annotations and taints (together,
//! "entries") they get from Cluster API, OpenStack or vSphere.

use std::collections::BTreeMap;

use k8s_openapi::{api::core::v1::Node, jiff::Timestamp};
use kube::{
    ResourceExt,
    core::{Selector, SelectorExt},
};
use wildmatch::WildMatch;

use super::{
    entries::{ANNOTATION, LABEL, TAINT},
    ledger::own_labels,
};
use crate::{
    api::{MachineSource, NodeMetadata, OpenStackSource, VSphereSource, validate},
    condition::{ConditionValue, Reason},
    string_map::StringMap,
};

/// The attributes that a label can take its value from. A name that ends in `:` takes an argument,
/// as in `Metadata:KEY`.
const OPENSTACK_ATTRIBUTES: [&str; 6] = [
    "HostID",
    "HostName",
    "AvailabilityZone",
    "Region",
    "Flavor",
    "Metadata:",
];
const VSPHERE_ATTRIBUTES: [&str; 7] = [
    "Host",
    "Cluster",
    "Datacenter",
    "Datastore",
    "ResourcePool",
    "HostGroup",
    "Tag:",
];

/// A system that Node metadata is read from. `Machines` is Cluster API.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum SourceKind {
    Machines,
    OpenStack,
    VSphere,
}

impl SourceKind {
    pub const ALL: [Self; 3] = [Self::Machines, Self::OpenStack, Self::VSphere];
}

/// The settings of one source in a NodeMetadata.
#[derive(Debug, Clone, PartialEq)]
pub enum SourceSpec {
    Machines(MachineSource),
    OpenStack(OpenStackSource),
    VSphere(VSphereSource),
}

/// A NodeMetadata with the result of its validation.
#[derive(Debug, Clone)]
pub struct CheckedNodeMetadata {
    pub name: String,
    pub generation: Option<i64>,
    pub created: Option<Timestamp>,
    /// Why the spec is invalid, if it is. The entries of an invalid NodeMetadata stay on the Nodes
    /// unchanged.
    pub problem: Option<ConditionValue>,
    /// Empty if the spec is invalid.
    pub sources: BTreeMap<SourceKind, SourceSpec>,
    /// `None` if the spec is invalid.
    selector: Option<Selector>,
}

impl CheckedNodeMetadata {
    pub fn of(object: &NodeMetadata) -> Self {
        let spec = object.spec.clone();
        let sources = [
            spec.machines.map(SourceSpec::Machines),
            spec.openstack.map(SourceSpec::OpenStack),
            spec.vsphere.map(SourceSpec::VSphere),
        ];
        let mut sources: BTreeMap<_, _> = SourceKind::ALL
            .into_iter()
            .zip(sources)
            .filter_map(|(kind, spec)| Some((kind, spec?)))
            .collect();
        let selector =
            validate::selector("spec.nodeSelector", &spec.node_selector).and_then(|selector| {
                validate::readable(&object.metadata)?;
                sources
                    .iter()
                    .try_for_each(|(kind, source)| source.check(*kind))?;
                Ok(selector)
            });
        if selector.is_err() {
            sources.clear();
        }
        Self {
            name: object.name_any(),
            generation: object.metadata.generation,
            created: object.creation_timestamp().map(|it| it.0),
            problem: selector
                .as_ref()
                .err()
                .map(|problem| ConditionValue::no(Reason::InvalidSpec, problem)),
            selector: selector.ok(),
            sources,
        }
    }

    /// Whether the NodeMetadata selects `node`. The selector sees only the labels that the Node
    /// would have without lbsteward. Otherwise a label that lbsteward sets could deselect the Node,
    /// and would be removed and set again in an endless loop.
    pub fn selects(&self, node: &Node) -> bool {
        self.selector
            .as_ref()
            .is_some_and(|selector| selector.selects_all() || selector.matches(&own_labels(node)))
    }
}

impl SourceSpec {
    /// Returns the map from label key to VM attribute. It is empty for Cluster API.
    pub fn labels(&self) -> &StringMap {
        const NONE: &StringMap = &StringMap::new();
        match self {
            Self::Machines(_) => NONE,
            Self::OpenStack(spec) => &spec.labels,
            Self::VSphere(spec) => &spec.labels,
        }
    }

    /// Whether this source's settings ask for the entry with the key `entry`.
    pub(super) fn declares(&self, entry: &str) -> bool {
        let Self::Machines(spec) = self else {
            // A converted label value has its original text in an annotation with the same key.
            let key = entry.strip_prefix(LABEL).or(entry.strip_prefix(ANNOTATION));
            return key.is_some_and(|key| self.labels().contains_key(key));
        };
        declares(spec, entry)
    }

    fn check(&self, kind: SourceKind) -> validate::ValidationResult {
        let field = format!("spec.{kind}.labels");
        let known: &[&str] = if kind == SourceKind::OpenStack {
            &OPENSTACK_ATTRIBUTES
        } else {
            &VSPHERE_ATTRIBUTES
        };
        for (key, attribute) in self.labels() {
            validate::qualified_name(&field, key)?;
            validate::require(!key.starts_with("lbsteward.io/"), || {
                format!("{field}: {key:?} is reserved for lbsteward")
            })?;
            let name = match attribute.split_once(':') {
                Some((name, argument)) if !argument.is_empty() => format!("{name}:"),
                _ => attribute.trim_end_matches(':').to_owned(),
            };
            validate::require(known.contains(&&*name), || {
                format!(
                    "{field}: {attribute:?}, under {key:?}, is none of {}",
                    known.join(", ").replace(':', ":NAME")
                )
            })?;
        }
        Ok(())
    }
}

/// Whether a Cluster API source asks for `entry` to be copied.
pub fn declares(spec: &MachineSource, entry: &str) -> bool {
    let under = |prefix: &str, patterns: &[String]| {
        entry.strip_prefix(prefix).is_some_and(|key| {
            patterns
                .iter()
                .any(|pattern| WildMatch::new(pattern).matches(key))
        })
    };
    under(LABEL, &spec.labels)
        || under(ANNOTATION, &spec.annotations)
        || (spec.taints && entry.starts_with(TAINT))
}
