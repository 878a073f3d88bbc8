//! Builds the attributes of each Node's VM on vSphere. The VM's placement (host, cluster,
//! datacenter and so on) comes from the SOAP API in `soap`, and its tags from the REST API in
//! `tags`.

use std::collections::BTreeSet;

use lbsteward_core::{
    api::VSphereSource,
    condition::ConditionValue,
    nodes::{Identity, Vm, Vms},
    string_map::StringMap,
};

use super::{
    account::Account,
    soap::{Entities, Entity, Reference, Soap},
    tags::TagService,
};
use crate::nodes::{credentials::Credentials, http, poll::PolledCloud};

/// A guard against a cycle in a chain of parents. No real inventory is this deep.
const MAX_DEPTH: usize = 64;

/// A client for one vCenter, with its sessions for the SOAP and tagging APIs.
pub struct VSphere {
    account: Account,
    soap: Soap,
    tagging: TagService,
}

impl PolledCloud for VSphere {
    type Spec = VSphereSource;

    fn new(spec: &VSphereSource, credentials: &Credentials) -> Result<Self, ConditionValue> {
        let account = Account {
            http: http::client(credentials)?,
            server: spec
                .server
                .trim_end_matches('/')
                .trim_end_matches("/sdk")
                .to_owned(),
            username: credentials.text("username")?.to_owned(),
            password: credentials.text("password")?.to_owned(),
        };
        Ok(Self {
            account,
            soap: Soap::default(),
            tagging: TagService::default(),
        })
    }

    async fn read(
        &mut self,
        spec: &VSphereSource,
        wanted: &BTreeSet<Identity>,
    ) -> Result<Vms, ConditionValue> {
        let with_host_groups = spec
            .labels
            .values()
            .any(|attribute| attribute == "HostGroup");
        let entities = self.soap.inventory(&self.account, with_host_groups).await?;
        let ids: BTreeSet<&String> = wanted.iter().flat_map(|identity| &identity.ids).collect();
        let wanted_vms: Vec<(&Entity, Vec<&Reference>)> = (entities.iter())
            .filter(|(_, entity)| entity.uuid.as_ref().is_some_and(|uuid| ids.contains(uuid)))
            .map(|(reference, vm)| (vm, vm_and_containers(reference, vm, &entities)))
            .collect();

        let categories: BTreeSet<&str> = spec
            .labels
            .values()
            .filter_map(|attribute| attribute.strip_prefix("Tag:"))
            .collect();
        let objects: BTreeSet<&Reference> = wanted_vms
            .iter()
            .flat_map(|(_, containers)| containers)
            .copied()
            .collect();
        let tags = self
            .tagging
            .attached(&self.account, objects.into_iter().collect(), &categories)
            .await?;

        let mut vms = Vms::default();
        for (vm, containers) in wanted_vms {
            // Start with the outermost container, so that for each category the tag nearest to the
            // VM wins.
            let mut attributes: StringMap = containers
                .iter()
                .rev()
                .filter_map(|&object| tags.get(object))
                .flatten()
                .map(|(category, names)| (format!("Tag:{category}"), joined(names)))
                .collect();
            attributes.extend(placement(vm, &containers, &entities));
            // Every VM is in a datacenter. If none was found, some container could not be read.
            let is_partial = !attributes.contains_key("Datacenter")
                || containers
                    .iter()
                    .any(|&it| entities.get(it).is_some_and(|entity| entity.is_partial));
            vms.add(Vm {
                is_partial,
                id: vm.uuid.clone().unwrap_or_default(),
                name: vm.name.clone(),
                region: String::new(),
                attributes,
            });
        }
        Ok(vms)
    }

    fn endpoints(&self) -> Vec<(&'static str, &str)> {
        vec![("vCenter", &self.account.server)]
    }

    fn is_logged_in(&self) -> bool {
        self.soap.is_logged_in()
    }

    async fn log_out(&mut self) {
        tokio::join!(
            self.soap.log_out(&self.account),
            self.tagging.log_out(&self.account)
        );
    }
}

/// Returns the VM and everything that contains it, nearest first: host, resource pools, cluster,
/// folders, datacenter.
fn vm_and_containers<'a>(
    reference: &'a Reference,
    vm: &'a Entity,
    entities: &'a Entities,
) -> Vec<&'a Reference> {
    let upwards = |first: &'a Option<Reference>| {
        std::iter::successors(first.as_ref(), |&child| {
            entities.get(child)?.parent.as_ref()
        })
        .take(MAX_DEPTH)
    };
    let pools = upwards(&vm.pool).take_while(|it| it.is("ResourcePool") || it.is("VirtualApp"));
    let folders = upwards(&vm.parent).take_while(|it| it.is("Folder"));
    let mut from_host = upwards(&vm.host);
    let (host, cluster) = (from_host.next(), from_host.next());
    [reference]
        .into_iter()
        .chain(host)
        .chain(pools)
        .chain(cluster)
        .chain(folders)
        .chain(from_host)
        .collect()
}

/// Returns the attributes that describe where a VM runs. `containers` is the result of
/// [`vm_and_containers`] for that VM.
fn placement(vm: &Entity, containers: &[&Reference], entities: &Entities) -> StringMap {
    let nearest = |kind: &str| entities.get(*containers.iter().find(|it| it.is(kind))?);
    let name = |entity: Option<&Entity>| entity.map(|entity| entity.name.clone());
    let cluster = nearest("ClusterComputeResource");
    let groups = cluster.into_iter().flat_map(|cluster| &cluster.host_groups);
    let groups: BTreeSet<String> = groups
        .filter(|(_, hosts)| hosts.iter().any(|host| Some(host) == vm.host.as_ref()))
        .map(|(name, _)| name.clone())
        .collect();
    let attributes = [
        ("Host", name(nearest("HostSystem"))),
        ("Cluster", name(cluster)),
        ("Datacenter", name(nearest("Datacenter"))),
        (
            "ResourcePool",
            name(vm.pool.as_ref().and_then(|pool| entities.get(pool))),
        ),
        ("Datastore", vm.datastore.clone()),
        ("HostGroup", (!groups.is_empty()).then(|| joined(&groups))),
    ];
    attributes
        .into_iter()
        .filter_map(|(attribute, value)| Some((attribute.to_owned(), value?)))
        .collect()
}

/// Joins names with commas. Several host groups, or several tags of one category on one object,
/// become one value this way.
fn joined(names: &BTreeSet<String>) -> String {
    names
        .iter()
        .map(String::as_str)
        .collect::<Vec<_>>()
        .join(",")
}
