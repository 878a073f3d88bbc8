//! What a Node gets from its OpenStack server or vSphere virtual machine, and which one that is.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;

use super::{
    entries::{ANNOTATION, Facts, LABEL, label_value},
    spec::SourceSpec,
};
use crate::{
    api::ProviderIdForm,
    condition::{ConditionValue, Reason},
    string_map::StringMap,
};

/// A VM always has these, so one that is absent was hidden from us or is in flux, and is not removed.
const INHERENT: [&str; 8] = [
    "HostID",
    "HostName",
    "AvailabilityZone",
    "Flavor",
    "Host",
    "Datacenter",
    "Datastore",
    "ResourcePool",
];

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Vm {
    /// In lower case.
    pub id: String,
    pub name: String,
    pub region: String,
    /// By the names that a spec uses, such as `HostID` and `Tag:rack`.
    pub attributes: StringMap,
    /// Some of what holds it could not be read, so an attribute that is absent may yet exist.
    pub is_partial: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Vms {
    by_id: BTreeMap<String, Vec<Vm>>,
    /// Regions that could not be read, and why. The others are still good.
    pub unread: BTreeMap<String, ConditionValue>,
    /// The Nodes that were known when this was read. For a newer one, a VM of its name may be its predecessor.
    pub read_for: BTreeSet<Identity>,
}

/// What tells a Node's VM from the others.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    /// Spellings of one UUID.
    pub ids: Vec<String>,
    pub region: Option<String>,
    /// Only for a Node without a providerID, on OpenStack.
    name: Option<String>,
}

impl Identity {
    pub fn of(node: &Node, source: &SourceSpec) -> Self {
        let is_openstack = matches!(source, SourceSpec::OpenStack(_));
        let scheme = if is_openstack {
            "openstack://"
        } else {
            "vsphere://"
        };
        let provider_id = node
            .spec
            .as_ref()
            .and_then(|spec| spec.provider_id.as_deref())
            .filter(|id| !id.is_empty());
        let system_uuid = node
            .status
            .as_ref()
            .and_then(|status| status.node_info.as_ref())
            .map(|info| &*info.system_uuid);
        let (region, id) = match provider_id.and_then(|id| id.strip_prefix(scheme)) {
            Some(path) => path.rsplit_once('/').unwrap_or(("", path)),
            None => ("", system_uuid.unwrap_or_default()),
        };
        let id = id.to_ascii_lowercase();
        Self {
            ids: [swapped(&id).filter(|_| !is_openstack), Some(id)]
                .into_iter()
                .rev()
                .flatten()
                .filter(|id| !id.is_empty())
                .collect(),
            region: Some(region.to_owned()).filter(|region| is_openstack && !region.is_empty()),
            name: (is_openstack && provider_id.is_none()).then(|| node.name_any()),
        }
    }
}

/// A guest may read the first three groups of its BIOS UUID with their bytes reversed.
fn swapped(uuid: &str) -> Option<String> {
    let groups: Vec<&str> = uuid.split('-').collect();
    let reverse = |group: &&str| {
        String::from_utf8_lossy(&group.as_bytes().rchunks(2).collect::<Vec<_>>().concat())
            .into_owned()
    };
    let (head, tail) = groups.split_at_checked(3)?;
    Some(
        head.iter()
            .map(reverse)
            .chain(tail.iter().map(ToString::to_string))
            .collect::<Vec<_>>()
            .join("-"),
    )
}

impl Vms {
    pub fn add(&mut self, vm: Vm) {
        let same_id = self.by_id.entry(vm.id.clone()).or_default();
        // A page can repeat a server when others come and go during the listing.
        if !same_id.contains(&vm) {
            same_id.push(vm);
        }
    }

    pub fn with_id(&self, identity: &Identity) -> Vec<&Vm> {
        let in_region = |vm: &&Vm| {
            identity
                .region
                .as_ref()
                .is_none_or(|region| *region == vm.region)
        };
        let found = identity.ids.iter().find_map(|id| self.by_id.get(id));
        found.into_iter().flatten().filter(in_region).collect()
    }

    fn find(&self, identity: &Identity) -> Result<&Vm, ConditionValue> {
        let mut found = self.with_id(identity);
        let mut unread = self
            .unread
            .iter()
            .filter(|(region, _)| identity.region.as_ref().is_none_or(|own| own == *region));
        if let Some((_, why)) = unread.next().filter(|_| found.is_empty()) {
            return Err(why.clone());
        }
        if let Some(name) = identity
            .name
            .as_ref()
            .filter(|_| found.is_empty() && self.read_for.contains(identity))
        {
            found = self
                .by_id
                .values()
                .flatten()
                .filter(|vm| vm.name.eq_ignore_ascii_case(name))
                .collect();
        }
        let problem = match found[..] {
            [vm] => return Ok(vm),
            [] => "no VM has its providerID or system UUID",
            _ => "several VMs could be this Node, so none is used",
        };
        Err(ConditionValue::no(Reason::InstanceNotFound, problem))
    }

    pub(super) fn facts(&self, node: &Node, source: &SourceSpec) -> Result<Facts, ConditionValue> {
        let vm = self.find(&Identity::of(node, source))?;
        let mut facts = Facts::default();
        for (key, attribute) in source.labels() {
            let (label, annotation) = (format!("{LABEL}{key}"), format!("{ANNOTATION}{key}"));
            match vm.attributes.get(attribute) {
                Some(text) => {
                    let value = label_value(text);
                    facts
                        .entries
                        .extend((value != *text).then(|| (annotation, text.clone())));
                    facts.entries.insert(label, value);
                }
                None if vm.is_partial || INHERENT.contains(&&**attribute) => {
                    facts.unknown.extend([label, annotation])
                }
                None => {}
            }
        }
        if let SourceSpec::OpenStack(spec) = source {
            facts.provider_id = match spec.provider_id {
                ProviderIdForm::Keep => None,
                ProviderIdForm::Legacy => Some(format!("openstack:///{}", vm.id)),
                ProviderIdForm::Regional => Some(format!("openstack://{}/{}", vm.region, vm.id)),
            };
        }
        Ok(facts)
    }
}
