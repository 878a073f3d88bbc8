//! Matches a Node to its OpenStack server or vSphere virtual machine (both are called a VM here),
//! and turns the VM's attributes into labels for the Node.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;

use super::{
    entries::{ANNOTATION, LABEL, SourceEntries, label_value},
    spec::SourceSpec,
};
use crate::{
    api::ProviderIdForm,
    condition::{ConditionValue, Reason},
    string_map::StringMap,
};

/// Attributes that every VM has. If a response lacks one, either the credentials lack permission to
/// read that attribute, or its value is in the middle of a change. In both cases the Node keeps its
/// label.
const ALWAYS_PRESENT: [&str; 8] = [
    "HostID",
    "HostName",
    "AvailabilityZone",
    "Flavor",
    "Host",
    "Datacenter",
    "Datastore",
    "ResourcePool",
];

/// An OpenStack server or a vSphere virtual machine.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Vm {
    /// The VM's UUID, in lower case.
    pub id: String,
    pub name: String,
    pub region: String,
    /// The VM's attributes, keyed by the names that a NodeMetadata uses, such as `HostID` and
    /// `Tag:rack`.
    pub attributes: StringMap,
    /// True if an object that contains the VM, such as its host, could not be read. The VM may then
    /// have attributes that `attributes` lacks.
    pub is_partial: bool,
}

/// The VMs that one read of OpenStack or vSphere returned.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Vms {
    by_id: BTreeMap<String, Vec<Vm>>,
    /// The regions that could not be read, each with the reason. The VMs of other regions are still
    /// valid.
    pub unread: BTreeMap<String, ConditionValue>,
    /// The Nodes that were known at the time of the read. Only these Nodes may be matched to a VM
    /// by name. The VM of a Node that joined later may be missing from the read, so the Node's name
    /// could match an older VM instead.
    pub read_for: BTreeSet<Identity>,
}

/// The values from a Node that are used to find its VM.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    /// The UUID to look for. On vSphere, it is followed by its byte-swapped form.
    pub ids: Vec<String>,
    pub region: Option<String>,
    /// The Node's name, which is tried if no VM has the UUID. It is set only on OpenStack, for a
    /// Node without a providerID.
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
            ids: [byte_swapped(&id).filter(|_| !is_openstack), Some(id)]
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

/// Returns `uuid` with the bytes reversed in each of its first three groups. A guest operating
/// system may report its BIOS UUID in that order.
fn byte_swapped(uuid: &str) -> Option<String> {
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
        // A paginated listing can repeat a server if others are created or deleted meanwhile.
        if !same_id.contains(&vm) {
            same_id.push(vm);
        }
    }

    /// Returns the VMs that have the identity's UUID. If the identity has a region, only the VMs in
    /// that region count.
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

    /// Returns the one VM that matches `identity`, by UUID or else by name. If no VM has the UUID
    /// but it could be in a region that was not read, returns that region's error.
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

    /// Returns the labels and providerID that the Node gets from its VM. If [`label_value`] has to
    /// convert an attribute, the original text goes in an annotation with the label's key.
    pub(super) fn entries_for(
        &self,
        node: &Node,
        source: &SourceSpec,
    ) -> Result<SourceEntries, ConditionValue> {
        let vm = self.find(&Identity::of(node, source))?;
        let mut from_vm = SourceEntries::default();
        for (key, attribute) in source.labels() {
            let (label, annotation) = (format!("{LABEL}{key}"), format!("{ANNOTATION}{key}"));
            match vm.attributes.get(attribute) {
                Some(text) => {
                    let value = label_value(text);
                    from_vm
                        .entries
                        .extend((value != *text).then(|| (annotation, text.clone())));
                    from_vm.entries.insert(label, value);
                }
                None if vm.is_partial || ALWAYS_PRESENT.contains(&&**attribute) => {
                    from_vm.unknown.extend([label, annotation])
                }
                None => {}
            }
        }
        if let SourceSpec::OpenStack(spec) = source {
            from_vm.provider_id = match spec.provider_id {
                ProviderIdForm::Keep => None,
                ProviderIdForm::Legacy => Some(format!("openstack:///{}", vm.id)),
                ProviderIdForm::Regional => Some(format!("openstack://{}/{}", vm.region, vm.id)),
            };
        }
        Ok(from_vm)
    }
}
