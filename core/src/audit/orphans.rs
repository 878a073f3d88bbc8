//! Finds orphans: cloud resources that have the cluster's ownership tag, but that no object in the
//! cluster uses. Resources are matched to objects by address, UID, name prefix or stack name. A
//! controller tags its resources with the stack name, which is the object's `NAMESPACE/NAME` or the
//! name of its Ingress group.

use std::{collections::HashSet, time::Duration};

use k8s_openapi::{api::core::v1::Service, jiff::Timestamp};
use kube::ResourceExt;

use super::row::Row;
use crate::{
    api::FrontendKind,
    cloud::{ClusterResource, Origin, name_prefix},
    condition::Reason,
    frontend::{Catalog, ObjectKind, addresses, service::all_addresses},
    policy::Finding,
};

/// The objects and addresses in a cluster that a cloud resource may belong to.
#[derive(Default)]
pub struct ClusterClaims {
    /// The load balancer addresses in the status of all objects, in lower case.
    addresses: HashSet<String>,
    objects: Vec<Claimant>,
}

/// An object that has a load balancer, or is going to get one.
struct Claimant {
    kind: FrontendKind,
    stack: String,
    /// The object's UID, without hyphens.
    uid: String,
    /// The prefix of the names that AWS's controllers give to the object's resources.
    name_prefix: String,
    has_address: bool,
}

impl Claimant {
    /// Whether a resource with this origin may have been created for this object.
    fn fits(&self, origin: &Origin) -> bool {
        self.kind == origin.kind
            && (origin.stack.as_ref()).is_none_or(|it| *it == self.stack)
            && (origin.uid.as_ref()).is_none_or(|it| self.uid.starts_with(it))
            && (origin.name_prefix.as_ref()).is_none_or(|it| *it == self.name_prefix)
    }
}

/// The orphans that were found, and counts of the resources that may be orphans.
#[derive(Default)]
pub struct Orphans {
    pub rows: Vec<Row>,
    /// The number of unused resources that are younger than the minimum age.
    pub too_young: usize,
    /// The number of unused resources whose age is unknown, and whose object may still use them.
    pub of_unknown_age: usize,
}

impl ClusterClaims {
    /// Collects the names, UIDs and addresses of all Services, Ingresses and Gateways. The caller
    /// must list these objects after listing the cloud's resources. Otherwise the load balancer of
    /// a new object could look like an orphan.
    pub fn new(services: &[Service], catalog: &Catalog) -> Self {
        let mut claims = Self::default();
        for service in services {
            claims.add(
                FrontendKind::Service,
                own_stack(service),
                service,
                all_addresses(service).map(String::as_str),
            );
        }
        for frontend in catalog.frontends() {
            claims.add(
                frontend.kind,
                frontend.stack.name.clone(),
                &*frontend.object,
                addresses(&frontend.object),
            );
        }
        // Also collect the addresses of objects that are being deleted, or whose class is gone.
        for object in [ObjectKind::Ingress, ObjectKind::Gateway]
            .iter()
            .flat_map(|&it| catalog.objects.of_kind(it))
        {
            claims
                .addresses
                .extend(addresses(object).map(str::to_ascii_lowercase));
        }
        claims
    }

    fn add<'a>(
        &mut self,
        kind: FrontendKind,
        stack: String,
        object: &impl ResourceExt,
        addresses: impl Iterator<Item = &'a str>,
    ) {
        let addresses: Vec<String> = addresses.map(str::to_ascii_lowercase).collect();
        self.objects.push(Claimant {
            kind,
            stack,
            uid: object.uid().unwrap_or_default().replace('-', ""),
            name_prefix: name_prefix(&object.namespace().unwrap_or_default(), &object.name_any()),
            has_address: !addresses.is_empty(),
        });
        self.addresses.extend(addresses);
    }

    /// Returns the objects that the resource `tagged` may have been created for.
    fn claimants<'a>(&'a self, tagged: &'a ClusterResource) -> impl Iterator<Item = &'a Claimant> {
        self.objects.iter().filter(|it| it.fits(&tagged.origin))
    }

    /// Whether the resource belongs to an existing object, and so is not an orphan.
    /// That is so in three cases:
    ///
    /// - An object's status has the resource's address.
    /// - The resource may have been created for an existing object, and the controller itself
    ///   deletes the resource once it is unused.
    /// - The resource may have been created for an object that has no address. An object has none
    ///   while its load balancer is being created, and some Services never get one.
    fn is_claimed(&self, tagged: &ClusterResource) -> bool {
        (tagged.address.as_ref())
            .is_some_and(|it| self.addresses.contains(&it.to_ascii_lowercase()))
            || (self.claimants(tagged))
                .any(|it| tagged.origin.is_deleted_by_controller || !it.has_address)
    }

    /// Returns the orphans among `tagged`, the resources that have the cluster's ownership tag. If
    /// `namespace` is set, only resources that were created for that namespace are considered.
    pub fn orphans(
        &self,
        tagged: &[ClusterResource],
        namespace: Option<&str>,
        min_age: Duration,
        now: Timestamp,
    ) -> Orphans {
        let mut orphans = Orphans::default();
        let in_view = tagged
            .iter()
            .filter(|it| namespace.is_none_or(|only| Some(only) == namespace_of(it)));
        for orphan in in_view.filter(|it| !self.is_claimed(it)) {
            let age = orphan
                .created
                .map(|at| Duration::try_from(now.duration_since(at)).unwrap_or_default());
            match age {
                Some(age) if age < min_age => orphans.too_young += 1,
                // The resource may be new, and its object exists. The controller may be about to
                // attach it, for example after a port was added to a Service.
                None if !min_age.is_zero() && self.claimants(orphan).next().is_some() => {
                    orphans.of_unknown_age += 1
                }
                _ => orphans.rows.push(self.row(orphan)),
            }
        }
        orphans
            .rows
            .sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
        orphans
    }

    fn row(&self, orphan: &ClusterResource) -> Row {
        let Origin {
            kind, stack, uid, ..
        } = &orphan.origin;
        // The orphan is a load balancer, and the object with the UID in its name still exists.
        let is_left_behind =
            orphan.address.is_some() && uid.is_some() && self.claimants(orphan).next().is_some();
        let has_stack =
            |stack: &str| (self.objects.iter()).any(|it| it.kind == *kind && it.stack == stack);
        let cause = match stack {
            Some(stack) if is_left_behind => format!(
                "it is left from before a change of type or controller of {kind} {stack}, and may still carry traffic, so move DNS off it before you delete it"
            ),
            Some(stack) if has_stack(stack.as_str()) => {
                format!("it was built for {kind} {stack}, which does not use it")
            }
            Some(stack) if stack.contains('/') => format!(
                "it was built for {kind} {stack}, which is gone or has no load balancer now"
            ),
            Some(group) => format!("it was built for group {group:?}, which has no {kind} now"),
            None => "no load balancer uses it, though something else may".to_owned(),
        };
        let parts = (!orphan.parts.is_empty())
            .then(|| format!("its parts are {}", orphan.parts.join(", ")));
        let is_balancer = orphan.address.is_some();
        let row = Row {
            kind: "Orphan".to_owned(),
            namespace: namespace_of(orphan).unwrap_or_default().to_owned(),
            name: orphan.name.clone(),
            address: orphan.address.clone(),
            load_balancer: Some(orphan.resource.id.clone()),
            balancer_kind: Some(orphan.kind.clone()),
            scope: orphan.scope,
            tags: Some(orphan.resource.tags.clone()),
            notes: Vec::from_iter(parts),
            listeners: (!is_balancer).then(Vec::new),
            unknown_listeners: is_balancer
                .then(|| "the listeners of an orphan are not read".to_owned()),
            unknown_listeners_scope: orphan.scope,
            ..Row::default()
        };
        row.with_findings(vec![
            Finding::new(Reason::NotOwned, cause).remedied_by("lbsteward never deletes an orphan"),
        ])
    }
}

fn own_stack(object: &impl ResourceExt) -> String {
    format!(
        "{}/{}",
        object.namespace().unwrap_or_default(),
        object.name_any()
    )
}

fn namespace_of(tagged: &ClusterResource) -> Option<&str> {
    Some(tagged.origin.stack.as_ref()?.split_once('/')?.0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cloud::CloudResource;

    fn service(name: &str, address: Option<&str>) -> Service {
        let addresses = Vec::from_iter(address.map(|it| json!({"hostname": it})));
        let service = json!({
            "metadata": {"namespace": "shop", "name": name, "uid": format!("0-{name}")},
            "status": {"loadBalancer": {"ingress": addresses}},
        });
        serde_json::from_value(service).unwrap()
    }

    #[test]
    fn a_security_group_of_unknown_age_is_an_orphan_only_once_its_object_is_gone() {
        let services = [service("built", Some("lb")), service("building", None)];
        let claims = ClusterClaims::new(&services, &Catalog::default());
        let nothing = Origin {
            kind: FrontendKind::Service,
            stack: None,
            uid: None,
            name_prefix: None,
            is_deleted_by_controller: false,
        };
        // `expected` holds two numbers: the orphans that are listed, and the resources that are
        // only counted because their age is unknown.
        for (name, expected) in [("gone", (1, 0)), ("building", (0, 0)), ("built", (0, 1))] {
            let (mut by_tag, mut by_uid, mut by_name) =
                (nothing.clone(), nothing.clone(), nothing.clone());
            by_tag.stack = Some(format!("shop/{name}"));
            by_uid.uid = Some(format!("0{name}"));
            by_name.name_prefix = Some(format!("k8s-shop-{name}-"));
            for origin in [by_tag, by_uid, by_name] {
                let group = [ClusterResource {
                    resource: CloudResource::exclusive("security group", "sg-1".into(), [].into()),
                    name: "group".into(),
                    kind: "SecurityGroup".into(),
                    address: None,
                    scope: None,
                    created: None,
                    parts: Vec::new(),
                    origin,
                }];
                let found =
                    claims.orphans(&group, None, Duration::from_hours(1), Timestamp::UNIX_EPOCH);
                assert_eq!(
                    (found.rows.len(), found.of_unknown_age),
                    expected,
                    "{group:?}"
                );
            }
        }
    }
}
