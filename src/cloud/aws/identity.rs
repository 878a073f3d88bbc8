//! Decides whether an AWS resource belongs to a frontend (a Service, Ingress or Gateway) and to
//! this cluster. The evidence is the resource's name and the ownership tags that its controller
//! puts on it. This file also derives a load balancer's name from its address.
//!
//! The AWS Load Balancer Controller (LBC) identifies the frontend or Ingress group in a "stack"
//! tag.

use std::collections::BTreeSet;

use lbsteward_core::{
    api::FrontendKind,
    cloud::{Lookup, Origin, name_prefix},
    frontend::FrontendId,
    platform::aws,
    string_map::StringMap,
    tags::{AUTO_MODE_CLUSTER_TAG, is_unreserved_ownership_tag},
};
use sha2::{Digest, Sha256};

use super::described::{BalancerDescription, is_elbv2};

const SERVICE_TAG: &str = "kubernetes.io/service-name";
const CLUSTER_TAG_PREFIX: &str = "kubernetes.io/cluster/";

const LBC_CLUSTER_TAG: &str = "elbv2.k8s.aws/cluster";
/// The ownership tags of the AWS Load Balancer Controller and of EKS Auto Mode. Each entry has the
/// kind of frontend, the key of the tag that identifies the frontend, and the key of the tag that
/// identifies the cluster.
const LBC_OWNERSHIP_TAGS: [(FrontendKind, &str, &str); 6] = [
    (
        FrontendKind::Service,
        "service.k8s.aws/stack",
        LBC_CLUSTER_TAG,
    ),
    (
        FrontendKind::Service,
        "service.eks.amazonaws.com/stack",
        AUTO_MODE_CLUSTER_TAG,
    ),
    (
        FrontendKind::Ingress,
        "ingress.k8s.aws/stack",
        LBC_CLUSTER_TAG,
    ),
    (
        FrontendKind::Ingress,
        "ingress.eks.amazonaws.com/stack",
        AUTO_MODE_CLUSTER_TAG,
    ),
    (
        FrontendKind::Gateway,
        "gateway.k8s.aws.alb/stack",
        LBC_CLUSTER_TAG,
    ),
    (
        FrontendKind::Gateway,
        "gateway.k8s.aws.nlb/stack",
        LBC_CLUSTER_TAG,
    ),
];
/// The tags that show which Ingress a target group belongs to. The value has the form
/// `NAMESPACE/INGRESS-SERVICE:PORT`.
const RESOURCE_TAGS: [&str; 2] = [
    "ingress.k8s.aws/resource",
    "ingress.eks.amazonaws.com/resource",
];
/// Other tags whose value is the cluster's ID. They appear mainly on EC2 instances.
const CLUSTER_TAGS: [&str; 3] = [
    "KubernetesCluster",
    "eks:cluster-name",
    "aws:eks:cluster-name",
];
/// The maximum length of a load balancer's name.
const MAX_NAME: usize = 32;

/// Whether the AWS Load Balancer Controller sets or keeps a tag with this key, regardless of the
/// tags annotation.
pub fn is_controllers_key(key: &str) -> bool {
    const PREFIXES: [&str; 5] = [
        "aws:",
        "eks:",
        "elbv2.k8s.aws/",
        "service.k8s.aws/",
        CLUSTER_TAG_PREFIX,
    ];
    /// Early versions of the controller set these tags.
    const LEGACY: [&str; 5] = [
        "kubernetes.io/cluster-name",
        "kubernetes.io/ingress-name",
        "kubernetes.io/namespace",
        "kubernetes.io/service-port",
        SERVICE_TAG,
    ];
    is_unreserved_ownership_tag(key)
        || LEGACY.contains(&key)
        || PREFIXES.iter().any(|it| key.starts_with(it))
}

/// The name of a load balancer to look up, and the API to look it up in.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NameHint {
    pub name: String,
    /// True for the ELBv2 API (NLBs and ALBs), and false for the Classic API.
    pub is_v2: bool,
}

impl NameHint {
    pub fn of(described: &BalancerDescription) -> Self {
        Self {
            name: described.name.clone(),
            is_v2: is_elbv2(&described.itself.id),
        }
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }
}

/// The controller that created a load balancer.
#[derive(Debug, PartialEq)]
pub enum Owner {
    CloudController,
    LoadBalancerController,
}

/// Derives a load balancer's name from its address. Returns `None` if the address is not that of an
/// AWS load balancer.
///
/// A Classic load balancer's address is `[internal-]NAME-DIGITS.REGION.elb.…`, and an NLB's is
/// `NAME-HEX.elb.REGION.…`.
pub fn hint(lookup: &Lookup, address: &str) -> Option<NameHint> {
    let (label, domain) = address.split_once('.')?;
    let derived = lookup.frontend.derived_name();
    let name = if label.contains(&derived) {
        &derived
    } else if domain.split('.').any(|part| part == "elb") {
        let label = label.strip_prefix("internal-").unwrap_or(label);
        label.rsplit_once('-').map_or(label, |(name, _)| name)
    } else {
        return None;
    };
    // An address is in lower case. If an annotation gives the load balancer's name, use that
    // spelling.
    let annotated = lookup
        .hints
        .get(aws::NAME)
        .map(String::as_str)
        .filter(|it| it.eq_ignore_ascii_case(name));
    let name = annotated.unwrap_or(name);
    // An illegal name would fail the call for the whole batch.
    let is_legal = (1..=MAX_NAME).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        && name.trim_matches('-') == name
        && !name.starts_with("internal-");
    is_legal.then(|| NameHint {
        name: name.to_owned(),
        // An ALB's address looks like a Classic load balancer's. But `lookup.stack` is set only for
        // an Ingress or a Gateway, and those never get a Classic load balancer.
        is_v2: lookup.stack.is_some() || domain.starts_with("elb."),
    })
}

/// Whether the AWS Load Balancer Controller may have given this name to the Service's NLB.
pub fn may_be_nlb_of(lookup: &Lookup, hint: &NameHint) -> bool {
    let is_given = lookup
        .hints
        .get(aws::NAME)
        .is_some_and(|it| hint.is_named(it));
    hint.is_v2 && (is_given || is_generated_for(lookup, &hint.name))
}

/// Whether a name has the form `k8s-NAMESPACE-NAME-HASH` for this frontend. `NAMESPACE` and `NAME`
/// are the first eight letters and digits of the frontend's namespace and name.
fn is_generated_for(lookup: &Lookup, name: &str) -> bool {
    let FrontendId {
        namespace,
        name: own,
        ..
    } = &lookup.frontend;
    generated_prefix(name).is_some_and(|it| it == name_prefix(namespace, own))
}

/// Returns a name of the form `k8s-NAMESPACE-NAME-HASH` without its hash, or `None` for any other
/// name.
fn generated_prefix(name: &str) -> Option<&str> {
    let pieces: Vec<&str> = name.split('-').collect();
    match pieces[..] {
        ["k8s", namespace, own, hash]
            if namespace.len() <= 8 && own.len() <= 8 && hash.len() == 10 && is_hex(hash) =>
        {
            name.strip_suffix(hash)
        }
        _ => None,
    }
}

/// Checks by address and ownership tags that a load balancer belongs to the frontend. Returns the
/// controller that created the load balancer, or a message that says why the check failed.
///
/// `address` is the address in the frontend's status through which the load balancer was found, if
/// there is one. The cluster is not checked here; the function `other_cluster` does that.
pub fn prove(
    lookup: &Lookup,
    address: Option<&str>,
    name: &str,
    dns_name: &str,
    tags: &StringMap,
) -> Result<Owner, String> {
    let not_owned = |why: String| {
        Err(format!(
            "load balancer {name} {why}; lbsteward leaves it alone"
        ))
    };
    if address.is_some_and(|it| !dns_name.eq_ignore_ascii_case(it)) {
        return not_owned(format!(
            "has the address {dns_name}, not the {}'s",
            lookup.frontend.kind
        ));
    }
    if LBC_OWNERSHIP_TAGS.iter().any(|&(kind, stack, cluster)| {
        tag_refers_to(lookup, tags, kind, stack) && tags.contains_key(cluster)
    }) {
        return Ok(Owner::LoadBalancerController);
    }
    if !tag_refers_to(lookup, tags, FrontendKind::Service, SERVICE_TAG) || !has_cluster_tag(tags) {
        let FrontendId {
            kind,
            namespace,
            name,
            ..
        } = &lookup.frontend;
        return not_owned(format!(
            "lacks the ownership tags of {kind} {namespace}/{name}"
        ));
    }
    // A Service that is restored into another cluster can keep its old address, but it gets a new
    // UID. So a name that is derived from a UID must match this Service's UID.
    let is_derived = name.len() == MAX_NAME && is_hex(name);
    if is_derived && name != lookup.frontend.derived_name() {
        return not_owned("was built for another Service of the same name".to_owned());
    }
    Ok(Owner::CloudController)
}

/// Whether the frontend is of this `kind`, and the ownership tag `key` refers to the frontend.
fn tag_refers_to(lookup: &Lookup, tags: &StringMap, kind: FrontendKind, key: &str) -> bool {
    lookup.frontend.kind == kind && tags.get(key).is_some_and(|it| *it == lookup.stack_name())
}

/// Whether a resource's ownership tags show that a controller created it for the frontend. This
/// matters for target groups, because a listener or rule can forward to one that someone else
/// created.
pub fn is_built_for(lookup: &Lookup, tags: &StringMap) -> bool {
    tag_refers_to(lookup, tags, FrontendKind::Service, SERVICE_TAG)
        || (LBC_OWNERSHIP_TAGS.iter())
            .any(|&(kind, stack, _)| tag_refers_to(lookup, tags, kind, stack))
}

/// Whether a target group of a shared ALB belongs to this Ingress. Its tag in `RESOURCE_TAGS` must
/// name both the Ingress and one of the Ingress's backend Services.
pub fn is_own_target_group(lookup: &Lookup, tags: &StringMap) -> bool {
    let prefix = format!("{}/{}-", lookup.frontend.namespace, lookup.frontend.name);
    let backend = || {
        RESOURCE_TAGS
            .iter()
            .find_map(|&key| tags.get(key))?
            .strip_prefix(&prefix)?
            .split(':')
            .next()
    };
    lookup
        .stack
        .as_ref()
        .zip(backend())
        .is_some_and(|(stack, backend)| stack.backends.iter().any(|it| it == backend))
}

/// Returns what a resource's name and tags show about the frontend that it was created for. Returns
/// `None` unless one of this cluster's controllers created the resource for this cluster alone.
/// `ours` holds this cluster's IDs.
pub fn origin(name: &str, tags: &StringMap, ours: &BTreeSet<String>) -> Option<Origin> {
    let (theirs, is_shared) = (
        clusters(tags),
        tags.iter()
            .any(|(key, value)| key.starts_with(CLUSTER_TAG_PREFIX) && value == "shared"),
    );
    if theirs.is_empty() || !theirs.is_subset(ours) || is_shared || is_shared_backend_group(tags) {
        return None;
    }
    if let Some(&(kind, key, _)) = LBC_OWNERSHIP_TAGS
        .iter()
        .find(|(_, stack, _)| tags.contains_key(*stack))
    {
        return Some(Origin {
            kind,
            stack: tags.get(key).cloned(),
            uid: None,
            name_prefix: None,
            is_deleted_by_controller: true,
        });
    }
    // The cloud controller names a load balancer `a` plus the start of the Service's UID. Its
    // security group has the same name with the prefix `k8s-elb-`.
    let balancer = name.strip_prefix("k8s-elb-");
    let uid = balancer
        .unwrap_or(name)
        .strip_prefix('a')
        .filter(|it| it.len() == MAX_NAME - 1 && is_hex(it));
    let prefix = generated_prefix(name);
    // The cluster tag is not enough, because the Nodes' security group has it too. Require a
    // Service tag or a generated name as well.
    let stack = tags.get(SERVICE_TAG).cloned();
    (stack.is_some() || uid.is_some() || prefix.is_some()).then(|| Origin {
        kind: FrontendKind::Service,
        name_prefix: prefix.filter(|_| stack.is_none()).map(str::to_owned),
        stack,
        uid: uid.map(str::to_owned),
        is_deleted_by_controller: false,
    })
}

fn is_hex(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_hexdigit())
}

fn has_cluster_tag(tags: &StringMap) -> bool {
    tags.keys().any(|key| key.starts_with(CLUSTER_TAG_PREFIX))
}

/// Returns the cluster IDs that appear in a resource's tags.
pub fn clusters(tags: &StringMap) -> BTreeSet<String> {
    let by_key = tags
        .keys()
        .filter_map(|key| key.strip_prefix(CLUSTER_TAG_PREFIX));
    let keys = CLUSTER_TAGS
        .into_iter()
        .chain([LBC_CLUSTER_TAG, AUTO_MODE_CLUSTER_TAG]);
    let by_value = keys.filter_map(|key| tags.get(key)).map(String::as_str);
    by_key.chain(by_value).map(str::to_owned).collect()
}

/// Whether a load balancer's name is derived from the Service's UID. No Service in another cluster
/// has that UID, so such a name also proves the cluster.
pub fn is_named_for(lookup: &Lookup, name: &str, tags: &StringMap) -> bool {
    // The AWS Load Balancer Controller ends the name with a hash of its configured cluster name,
    // the Service's UID and the scheme.
    let is_hashed = |cluster: &String| {
        ["internal", "internet-facing"].iter().any(|scheme| {
            let digest = Sha256::digest(format!("{cluster}{}{scheme}", lookup.frontend.uid));
            let hash: String = digest[..5]
                .iter()
                .map(|byte| format!("{byte:02x}"))
                .collect();
            name.ends_with(&hash)
        })
    };
    name == lookup.frontend.derived_name() || clusters(tags).iter().any(is_hashed)
}

/// Returns a message if the load balancer's tags show that it belongs to another cluster. `ours`
/// holds this cluster's IDs.
pub fn other_cluster(
    lookup: &Lookup,
    name: &str,
    tags: &StringMap,
    ours: &BTreeSet<String>,
) -> Option<String> {
    let theirs = clusters(tags);
    // The AWS Load Balancer Controller takes the cluster's name from its own flag, which can differ
    // from the ID on the Nodes. So accept that controller's load balancer if the load balancer's
    // name is derived from the Service's UID.
    let is_named_for_uid = tags.contains_key(LBC_CLUSTER_TAG) && is_named_for(lookup, name, tags);
    (ours.is_disjoint(&theirs) && !is_named_for_uid).then(|| {
        format!(
            "load balancer {name} is tagged for cluster {theirs:?}, but this cluster is {ours:?}; lbsteward \
             leaves it alone. If both are this cluster, pass them to --cluster-id"
        )
    })
}

/// Whether a part (a listener, rule, target group or security group) belongs to another frontend or
/// another cluster, according to the part's `tags`. A cluster counts as another one if its ID is
/// neither in `ours` nor in the load balancer's own tags, `balancer_tags`.
pub fn belongs_elsewhere(
    lookup: &Lookup,
    balancer_tags: &StringMap,
    ours: &BTreeSet<String>,
    tags: &StringMap,
) -> bool {
    // Check `SERVICE_TAG` only for Services. Early versions of the AWS Load Balancer Controller
    // also put that tag on an Ingress's target groups.
    let by_cloud_controller = lookup
        .stack
        .is_none()
        .then_some((FrontendKind::Service, SERVICE_TAG));
    let mut ownership_tags = by_cloud_controller
        .into_iter()
        .chain(LBC_OWNERSHIP_TAGS.map(|(kind, stack, _)| (kind, stack)));
    let theirs = clusters(tags);
    ownership_tags
        .any(|(kind, key)| tags.contains_key(key) && !tag_refers_to(lookup, tags, kind, key))
        || (!theirs.is_empty()
            && theirs.is_disjoint(ours)
            && theirs.is_disjoint(&clusters(balancer_tags)))
}

/// Whether these are the tags of the backend security group, which the AWS Load Balancer Controller
/// shares between all its load balancers.
///
/// No annotation affects that group, so its tags show the controller's default tags. The group's
/// tags may be out of date, because older versions of the controller set them only when they create
/// the group.
pub fn is_shared_backend_group(tags: &StringMap) -> bool {
    tags.get("elbv2.k8s.aws/resource")
        .is_some_and(|it| it == "backend-sg")
}

/// Whether a controller created this attached security group for this load balancer alone.
/// The group must have either the frontend's stack tag, or both a cluster tag and a generated name.
/// A cluster tag alone is not enough, because shared groups and the user's groups can have it too.
pub fn is_own_group(
    lookup: &Lookup,
    balancer_name: &str,
    group_name: &str,
    tags: &StringMap,
) -> bool {
    if LBC_OWNERSHIP_TAGS
        .iter()
        .any(|&(kind, stack, _)| tag_refers_to(lookup, tags, kind, stack))
    {
        return true;
    }
    let is_for_nlb = is_generated_for(lookup, group_name);
    let is_for_classic = group_name.strip_prefix("k8s-elb-") == Some(balancer_name);
    has_cluster_tag(tags) && (is_for_classic || is_for_nlb)
}

#[cfg(test)]
mod tests {
    use lbsteward_core::{frontend::FrontendId, tags::annotation::parse};

    use super::*;

    const OURS: &str = "a0123456789abcdef0123456789abcde";
    const OWNERSHIP_TAGS: &str =
        "kubernetes.io/service-name=ingress/public-lb,kubernetes.io/cluster/c=owned";

    fn lookup(address: &str) -> Lookup {
        Lookup {
            named_groups: BTreeSet::new(),
            reads_settings: false,
            frontend: FrontendId {
                kind: lbsteward_core::api::FrontendKind::Service,
                namespace: "ingress".into(),
                name: "public-lb".into(),
                uid: "01234567-89ab-cdef-0123-456789abcdef".into(),
            },
            address: address.into(),
            known_parts: None,
            other_addresses: Vec::new(),
            hints: StringMap::new(),
            stack: None,
        }
    }

    #[test]
    fn the_name_is_derived_from_the_address_in_every_aws_partition() {
        for (address, expected) in [
            (
                &*format!("{OURS}-12.us-east-1.elb.amazonaws.com"),
                Some((OURS, false)),
            ),
            (
                &format!("internal-{OURS}-12.us-gov-west-1.elb.amazonaws.com"),
                Some((OURS, false)),
            ),
            (
                "internal-edge-1-12.cn-north-1.elb.amazonaws.com.cn",
                Some(("edge-1", false)),
            ),
            (
                "k8s-a-b-0f-0123456789abcdef.elb.cn-north-1.amazonaws.com.cn",
                Some(("k8s-a-b-0f", true)),
            ),
            ("a_b-1.us-east-1.elb.amazonaws.com", None),
            ("-1.us-east-1.elb.amazonaws.com", None),
            ("router.example.com", None),
            ("192.0.2.7", None),
        ] {
            let hint = hint(&lookup(address), address);
            assert_eq!(
                hint.as_ref().map(|h| (&*h.name, h.is_v2)),
                expected,
                "{address}"
            );
        }
    }

    #[test]
    fn every_ownership_tag_is_either_reserved_or_listed_as_unreserved() {
        let ownership_tags = LBC_OWNERSHIP_TAGS
            .iter()
            .flat_map(|(_, stack, cluster)| [stack, cluster]);
        for key in ownership_tags.chain(&RESOURCE_TAGS).chain([&SERVICE_TAG]) {
            let is_reserved = lbsteward_core::tags::parse_tag(key, "").is_err();
            assert_ne!(
                is_reserved,
                is_unreserved_ownership_tag(key),
                "{key} must be either reserved or in UNRESERVED_OWNERSHIP_TAGS, and not both"
            );
        }
    }

    #[test]
    fn ownership_needs_both_a_matching_address_and_the_ownership_tags() {
        let lbc = "service.k8s.aws/stack=ingress/public-lb,elbv2.k8s.aws/cluster=c";
        for (name, dns_name, tags, expected) in [
            (
                OURS,
                "LB.example",
                OWNERSHIP_TAGS,
                Some(Owner::CloudController),
            ),
            (
                "k8s-a-b-0f",
                "lb.example",
                lbc,
                Some(Owner::LoadBalancerController),
            ),
            (OURS, "other.example", OWNERSHIP_TAGS, None),
            (
                OURS,
                "lb.example",
                "kubernetes.io/service-name=ingress/public-lb",
                None,
            ),
            (
                OURS,
                "lb.example",
                &OWNERSHIP_TAGS.replace("public", "other"),
                None,
            ),
            (&OURS.replace('0', "f"), "lb.example", OWNERSHIP_TAGS, None),
        ] {
            assert_eq!(
                prove(
                    &lookup("lb.example"),
                    Some("lb.example"),
                    name,
                    dns_name,
                    &parse(tags)
                )
                .ok(),
                expected
            );
        }
    }

    #[test]
    fn only_a_group_made_for_this_load_balancer_is_its_own() {
        let cluster = "kubernetes.io/cluster/c=owned";
        for (group, tags, expected) in [
            (&*format!("k8s-elb-{OURS}"), cluster, true),
            ("k8s-ingress-publiclb-0123456789", cluster, true),
            (
                "k8s-ingress-publiclb-0123456789",
                "service.k8s.aws/stack=ingress/public-lb",
                true,
            ),
            (&format!("k8s-elb-{OURS}"), "", false),
            ("k8s-elb-aother", cluster, false),
            ("k8s-traffic-c-0123456789", "elbv2.k8s.aws/cluster=c", false),
            ("edge", cluster, false),
        ] {
            assert_eq!(
                is_own_group(&lookup(""), OURS, group, &parse(tags)),
                expected,
                "{group}"
            );
        }
    }
}
