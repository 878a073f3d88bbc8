//! What carries the cluster's mark in the cloud, and nothing in the cluster accounts for.

use std::{collections::HashSet, time::Duration};

use k8s_openapi::{api::core::v1::Service, jiff::Timestamp};
use kube::ResourceExt;

use super::row::Row;
use crate::{
    api::FrontendKind,
    cloud::{Marked, Origin},
    condition::Reason,
    frontend::{Catalog, ObjectKind, addresses, service::all_addresses},
    policy::Finding,
};

/// What in a cluster may have a load balancer.
#[derive(Default)]
pub struct Claims {
    /// In lower case.
    addresses: HashSet<String>,
    /// By kind and stack.
    stacks: HashSet<(FrontendKind, String)>,
    /// Those that have no address yet, each with the digits of its UID.
    unbuilt: Vec<(FrontendKind, String, String)>,
}

#[derive(Default)]
pub struct Orphans {
    pub rows: Vec<Row>,
    /// How many more may be orphans, but are too young or have no known age.
    pub too_young: usize,
    pub of_unknown_age: usize,
}

impl Claims {
    /// Both must have been listed after the cloud was, so that all it had built for them is accounted for.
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
        // Also those that are being deleted, or whose class is gone.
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
        if addresses.is_empty() {
            self.unbuilt.push((
                kind,
                stack.clone(),
                object.uid().unwrap_or_default().replace('-', ""),
            ));
        }
        self.addresses.extend(addresses);
        self.stacks.insert((kind, stack));
    }

    fn account_for(&self, marked: &Marked) -> bool {
        let Origin {
            kind,
            stack,
            uid,
            stem,
            is_tended,
        } = &marked.origin;
        let may_be_for = |(other_kind, other_stack, other_uid): &(FrontendKind, String, String)| {
            other_kind == kind
                && other_stack.replace(['-', '/'], "").starts_with(stem)
                && stack.as_ref().is_none_or(|it| it == other_stack)
                && uid.as_ref().is_none_or(|it| other_uid.starts_with(it))
        };
        marked
            .address
            .as_ref()
            .is_some_and(|it| self.addresses.contains(&it.to_ascii_lowercase()))
            || (*is_tended
                && stack
                    .as_ref()
                    .is_some_and(|it| self.stacks.contains(&(*kind, it.clone()))))
            || self.unbuilt.iter().any(may_be_for)
    }

    /// With a `namespace`, only what was built for it.
    pub fn orphans(
        &self,
        marked: &[Marked],
        namespace: Option<&str>,
        min_age: Duration,
        now: Timestamp,
    ) -> Orphans {
        let mut orphans = Orphans::default();
        let in_view = marked
            .iter()
            .filter(|it| namespace.is_none_or(|only| Some(only) == namespace_of(it)));
        for orphan in in_view.filter(|it| !self.account_for(it)) {
            let age = orphan
                .created
                .map(|at| Duration::try_from(now.duration_since(at)).unwrap_or_default());
            match age {
                Some(age) if age < min_age => orphans.too_young += 1,
                None if !min_age.is_zero() => orphans.of_unknown_age += 1,
                _ => orphans.rows.push(self.row(orphan)),
            }
        }
        orphans
            .rows
            .sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
        orphans
    }

    fn row(&self, orphan: &Marked) -> Row {
        let Origin { kind, stack, .. } = &orphan.origin;
        let cause = match stack {
            Some(stack) if self.stacks.contains(&(*kind, stack.clone())) => {
                format!("it was built for {kind} {stack}, which does not use it")
            }
            Some(stack) if stack.contains('/') => format!(
                "it was built for {kind} {stack}, which is gone or has no load balancer now"
            ),
            Some(group) => format!("it was built for group {group:?}, which has no {kind} now"),
            None => "no load balancer uses it, though something else may".to_owned(),
        };
        let parts =
            (!orphan.parts.is_empty()).then(|| format!("with it go {}", orphan.parts.join(", ")));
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
            ..Row::default()
        };
        row.with_findings(vec![
            Finding::new(Reason::NotOwned, cause).remedied_by("lbsteward never deletes one"),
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

fn namespace_of(marked: &Marked) -> Option<&str> {
    Some(marked.origin.stack.as_ref()?.split_once('/')?.0)
}
