//! Derives the names and the namespace of the Services that lbsteward creates for an
//! IngressController. The IngressController is called the Services' owner. Each replacement of the
//! load balancer gets a new Service, whose name ends in a number (the ordinal).

use kube::ResourceExt;

use crate::{api::IngressController, hash::short_hash};

/// The namespace in which OpenShift runs router pods. The Service of a shard (an additional
/// OpenShift router) must be in this namespace too, so that it can select the pods.
pub const ROUTER_NAMESPACE: &str = "openshift-ingress";

/// The namespace of OpenShift's own IngressControllers. A manifest that was written for OpenShift
/// specifies this namespace, so lbsteward accepts shards there too.
pub const OPERATOR_NAMESPACE: &str = "openshift-ingress-operator";

/// The maximum length of a Service's name and of a label's value.
const MAX_LENGTH: usize = 63;
/// How many leading characters of a Service's name are never cut to make room for a suffix.
const UNCUT_LENGTH: usize = 40;

/// Returns `<owner>-lb` for the first Service, `<owner>-lb-2` for its replacement, and so on. If
/// that would not be a valid Service name, the owner's name is adjusted and a hash of it is added.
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

/// Returns the owner's name as a label value. A name that is too long is cut, and ends in a hash.
pub fn label_value(owner: &str) -> String {
    if owner.len() <= MAX_LENGTH {
        owner.to_owned()
    } else {
        shortened(owner, owner, "")
    }
}

/// Returns `<stem>-<hash of owner><suffix>`. The stem is cut so that the result fits in
/// [`MAX_LENGTH`], and its dots are replaced with hyphens.
fn shortened(stem: &str, owner: &str, suffix: &str) -> String {
    let tail = format!("-{}{suffix}", short_hash(owner));
    let stem = &stem[..stem.floor_char_boundary(MAX_LENGTH - tail.len())];
    format!("{}{tail}", stem.replace('.', "-"))
}

/// Returns the substring `-<hash>-lb` that [`service_name`] puts in a hashed name of this owner's
/// Services. Returns `None` if the owner's name never needs a hash. The ValidatingAdmissionPolicy
/// cannot compute a hash in CEL, so it recognises such a Service by this substring.
pub fn hashed_part(owner: &str) -> Option<String> {
    let part = format!("-{}-lb", short_hash(owner));
    service_name(owner, u32::MAX)
        .contains(&part)
        .then_some(part)
}

/// Returns the ordinal from which [`service_name`] builds the name `service`, or `None` if that is
/// not a name of this owner's Services.
pub fn ordinal(owner: &str, service: &str) -> Option<u32> {
    let ordinal = match service.rsplit_once("-lb")?.1 {
        "" => 1,
        number => number.strip_prefix('-')?.parse().ok()?,
    };
    (service_name(owner, ordinal) == service).then_some(ordinal)
}

/// The set of all names that [`service_name`] can give to one IngressController's Services.
pub struct ServiceNames {
    owner: String,
    /// A prefix that all these names share, and that few other names have.
    stem: String,
}

impl ServiceNames {
    pub fn of(controller: &IngressController) -> Self {
        let owner = controller.name_any();
        // Beyond this length the names can differ, because a long ordinal forces a cut and a hash.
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

/// Returns true if the IngressController declares an OpenShift router shard, for which OpenShift
/// runs the router pods.
pub fn is_shard(controller: &IngressController) -> bool {
    let namespace = controller.metadata.namespace.as_deref();
    controller.spec.selector.is_none()
        && controller.spec.existing_service.is_none()
        && matches!(namespace, Some(ROUTER_NAMESPACE | OPERATOR_NAMESPACE))
}

/// Returns the namespace of an IngressController's Services and DNSRecord.
pub fn service_namespace(controller: &IngressController) -> Option<String> {
    if is_shard(controller) {
        Some(ROUTER_NAMESPACE.to_owned())
    } else {
        controller.namespace()
    }
}

/// Returns the Service name to use when the IngressController has no Service.
///
/// This is the name in `adoptService`, unless the status reports another Service. If the
/// IngressController had a Service before, that Service's name is reused, so that a deleted Service
/// comes back under the same name. Otherwise the name comes from [`service_name`].
pub fn first_service_name(controller: &IngressController) -> String {
    let (owner, reported) = (controller.name_any(), controller.reported_service());
    let adopted = controller.spec.adopt_service_name();
    if let Some(name) = adopted.filter(|name| reported.is_none_or(|it| it == *name)) {
        return name.to_owned();
    }
    // An adopted Service keeps its name even after `adoptService` is removed from the spec.
    let is_from_ledger = controller
        .status
        .as_ref()
        .is_some_and(|it| it.last_admitted.is_some());
    if let Some(name) = reported.filter(|_| is_from_ledger) {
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
    fn service_names_are_valid_and_distinct_and_their_ordinal_can_be_read_back() {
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
