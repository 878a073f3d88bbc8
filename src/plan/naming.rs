//! Names of the Services that an IngressController owns, and the marks that show them to be its own.

use k8s_openapi::{
    api::core::v1::Service,
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference},
};
use kube::{Resource, ResourceExt};
use sha2::{Digest, Sha256};

use super::Ledger;
use crate::api::IngressController;

/// Where OpenShift runs routers, and so where a shard's Service has to be.
pub const ROUTER_NAMESPACE: &str = "openshift-ingress";
/// Where native IngressControllers live, and so where a manifest written for one says it is.
pub const OPERATOR_NAMESPACE: &str = "openshift-ingress-operator";

pub const OWNER_LABEL: &str = "lbsteward.io/ingresscontroller";

/// Of a Service's name, and of a label's value.
const MAX_LENGTH: usize = 63;

/// The first `digits` of the text's SHA-256, in hexadecimal.
pub fn hash(text: &str, digits: usize) -> String {
    let digest = Sha256::digest(text);
    digest[..digits / 2]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

pub fn short_hash(text: &str) -> String {
    hash(text, 8)
}

/// `<name>-lb` for the first Service, `<name>-lb-2` for its replacement, and so on.
pub fn service_name(owner: &str, ordinal: u32) -> String {
    let suffix = match ordinal {
        1 => "-lb".to_owned(),
        _ => format!("-lb-{ordinal}"),
    };
    let starts_with_letter = owner.starts_with(|c: char| c.is_ascii_lowercase());
    if starts_with_letter && !owner.contains('.') && owner.len() + suffix.len() <= MAX_LENGTH {
        return format!("{owner}{suffix}");
    }
    let prefix = if starts_with_letter { "" } else { "r" };
    shortened(&format!("{prefix}{owner}"), owner, &suffix)
}

pub fn label_value(owner: &str) -> String {
    if owner.len() <= MAX_LENGTH {
        owner.to_owned()
    } else {
        shortened(owner, owner, "")
    }
}

fn shortened(stem: &str, owner: &str, suffix: &str) -> String {
    let tail = format!("-{}{suffix}", short_hash(owner));
    let stem = &stem[..stem.floor_char_boundary(MAX_LENGTH - tail.len())];
    format!("{}{tail}", stem.replace('.', "-"))
}

/// The inverse of [`service_name`].
pub fn ordinal(owner: &str, service: &str) -> Option<u32> {
    let ordinal = match service.rsplit_once("-lb")?.1 {
        "" => 1,
        number => number.strip_prefix('-')?.parse().ok()?,
    };
    (service_name(owner, ordinal) == service).then_some(ordinal)
}

/// The names of one IngressController's Services.
pub struct Family {
    owner: String,
    /// What they all begin with, which rules most other names out cheaply.
    stem: String,
}

impl Family {
    pub fn of(controller: &IngressController) -> Self {
        let owner = controller.name_any();
        let stem = service_name(&owner, 1)
            .chars()
            .take(owner.len().min(MAX_LENGTH / 2))
            .collect();
        Self { owner, stem }
    }

    pub fn includes(&self, service: &Service) -> bool {
        let name = service.metadata.name.as_deref().unwrap_or_default();
        name.starts_with(&self.stem) && ordinal(&self.owner, name).is_some()
    }
}

pub fn is_controller_reference(reference: &OwnerReference) -> bool {
    reference.kind == IngressController::kind(&())
        && reference.api_version.split('/').next() == Some(&IngressController::group(&()))
}

/// Whether the garbage collector would delete `object` with this very IngressController.
pub fn refers_to(object: &ObjectMeta, controller: &IngressController) -> bool {
    let mut references = object.owner_references.iter().flatten();
    references.any(|it| Some(&it.uid) == controller.metadata.uid.as_ref())
}

/// The namespace and name of the IngressController that a Service was created for. Any one mark is
/// enough, so that a hand edit cannot orphan it, and none is a UID, so that a restore cannot either.
pub fn owner_of(service: &Service) -> Option<(String, String)> {
    let (namespace, own_name) = (service.namespace()?, service.metadata.name.as_deref()?);
    if let Some(name) = referenced_owner(service) {
        return Some((namespace, name.to_owned()));
    }
    let ledger = Ledger::of(service).unwrap_or_default();
    let name = (ledger.owner).or_else(|| service.labels().get(OWNER_LABEL).cloned())?;
    // A copy of our Service under another name carries the marks too.
    ordinal(&name, own_name)?;
    // Only a shard's Service stands apart from its owner. Any other such claim is forged.
    let elsewhere = (ledger.owner_namespace)
        .filter(|it| it == OPERATOR_NAMESPACE && namespace == ROUTER_NAMESPACE);
    Some((elsewhere.unwrap_or(namespace), name))
}

/// The IngressController that a Service has both an owner reference to and a name of.
pub fn referenced_owner(service: &Service) -> Option<&str> {
    let own_name = service.metadata.name.as_deref()?;
    let mut references = service.owner_references().iter();
    let reference = references
        .find(|it| is_controller_reference(it) && ordinal(&it.name, own_name).is_some())?;
    Some(&reference.name)
}

pub fn is_owned_by(service: &Service, controller: &IngressController) -> bool {
    owner_of(service)
        == Some((
            controller.namespace().unwrap_or_default(),
            controller.name_any(),
        ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_name_gets_a_suffix() {
        assert_eq!(service_name("public", 1), "public-lb");
        assert_eq!(service_name("public", 2), "public-lb-2");
    }

    #[test]
    fn every_object_name_gives_a_distinct_service_name_that_leads_back_to_it() {
        let legal = regex::Regex::new("^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$").unwrap();
        let long = ["a".repeat(60), "a".repeat(61), "a".repeat(253)];
        let owners = [
            "a.b", "a-b", "1st", "r1st", "x", "x-lb", &long[0], &long[1], &long[2],
        ];
        let mut seen = std::collections::BTreeSet::new();
        for owner in owners {
            assert!(label_value(owner).len() <= MAX_LENGTH);
            for number in [1, 2, 10, u32::MAX] {
                let name = service_name(owner, number);
                assert!(legal.is_match(&name), "{name}");
                assert_eq!(ordinal(owner, &name), Some(number));
                assert!(seen.insert(name));
            }
        }
        assert_eq!(ordinal("x", "x-lb-02"), None);
        assert_eq!(ordinal("x", "x-lb-lb"), None);
    }
}
