//! The names of the Services that an IngressController owns, and their namespace.

use kube::ResourceExt;

use crate::{api::IngressController, hash::short_hash};

/// Where OpenShift runs routers, and so where a shard's Service has to be.
pub const ROUTER_NAMESPACE: &str = "openshift-ingress";

/// Where native IngressControllers live, and so where a manifest written for one says it is.
pub const OPERATOR_NAMESPACE: &str = "openshift-ingress-operator";

/// Of a Service's name, and of a label's value.
const MAX_LENGTH: usize = 63;
const UNCUT_LENGTH: usize = 40;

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

/// The part with the hash in the names of this owner's Services, if any of those names needs one.
/// The admission policy cannot compute a hash, so it knows such a Service by this part.
pub fn hashed_part(owner: &str) -> Option<String> {
    let part = format!("-{}-lb", short_hash(owner));
    service_name(owner, u32::MAX)
        .contains(&part)
        .then_some(part)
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
    /// What they all begin with, and few other names do.
    stem: String,
}

impl Family {
    pub fn of(controller: &IngressController) -> Self {
        let owner = controller.name_any();
        // A longer name may be cut to make room for a hash and the ordinal.
        let stem = service_name(&owner, 1).chars().take(UNCUT_LENGTH).collect();
        Self { owner, stem }
    }

    pub fn stem(&self) -> &str {
        &self.stem
    }

    pub fn includes(&self, service: &str) -> bool {
        ordinal(&self.owner, service).is_some()
    }
}

pub fn is_shard(controller: &IngressController) -> bool {
    let namespace = controller.metadata.namespace.as_deref();
    controller.spec.selector.is_none()
        && controller.spec.existing_service.is_none()
        && matches!(namespace, Some(ROUTER_NAMESPACE | OPERATOR_NAMESPACE))
}

/// The namespace of an IngressController's Services and DNSRecord.
pub fn home(controller: &IngressController) -> Option<String> {
    if is_shard(controller) {
        Some(ROUTER_NAMESPACE.to_owned())
    } else {
        controller.namespace()
    }
}

/// The name for a Service where there is none: that of the last one, so that it stays the same.
pub fn first_service_name(controller: &IngressController) -> String {
    let (owner, reported) = (controller.name_any(), controller.reported_service());
    let adopted = controller.spec.adopt_service_name();
    if let Some(name) = adopted.filter(|name| reported.is_none_or(|it| it == *name)) {
        return name.to_owned();
    }
    // An adopted Service keeps its name also once `adoptService` is dropped.
    let was_own = controller
        .status
        .as_ref()
        .is_some_and(|it| it.last_admitted.is_some());
    if let Some(name) = reported.filter(|_| was_own) {
        return name.to_owned();
    }
    let ordinal = reported.and_then(|name| ordinal(&owner, name));
    service_name(&owner, ordinal.unwrap_or(1))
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
