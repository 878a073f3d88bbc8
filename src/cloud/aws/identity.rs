//! Which load balancer to look up for a Service, and the proof that it is that Service's.

use std::collections::BTreeSet;

use lbsteward_core::{
    api::FrontendKind,
    cloud::{Lookup, Origin, name_prefix},
    frontend::FrontendId,
    platform::aws,
    string_map::StringMap,
};
use sha2::{Digest, Sha256};

use super::described::{Described, is_elbv2};

const SERVICE_TAG: &str = "kubernetes.io/service-name";
const CLUSTER_TAG_PREFIX: &str = "kubernetes.io/cluster/";

const LBC_CLUSTER_TAG: &str = "elbv2.k8s.aws/cluster";
const AUTO_MODE_CLUSTER_TAG: &str = "eks:eks-cluster-name";
/// The tags that name the frontend and the cluster, of the AWS Load Balancer Controller and of EKS Auto Mode.
const LBC_MARKS: [(FrontendKind, &str, &str); 6] = [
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
/// On an Ingress's target group: `NAMESPACE/INGRESS-SERVICE:PORT`.
const RESOURCE_TAGS: [&str; 2] = [
    "ingress.k8s.aws/resource",
    "ingress.eks.amazonaws.com/resource",
];
/// Further tags whose value is the cluster's ID, on instances above all.
const CLUSTER_TAGS: [&str; 3] = [
    "KubernetesCluster",
    "eks:cluster-name",
    "aws:eks:cluster-name",
];
const MAX_NAME: usize = 32;
/// The marks above that no `TagKey` rules out. Released ledgers may name them, and have to open.
const UNRESERVED_MARKS: [&str; 5] = [
    "ingress.k8s.aws/",
    "ingress.eks.amazonaws.com/",
    "service.eks.amazonaws.com/",
    "gateway.k8s.aws.",
    AUTO_MODE_CLUSTER_TAG,
];

/// Whether a controller would lose its load balancer with this tag.
pub fn is_unreserved_mark(key: &str) -> bool {
    UNRESERVED_MARKS.iter().any(|it| key.starts_with(it))
}

/// Whether the AWS Load Balancer Controller sets or spares a tag with this key, whatever the annotation says.
pub fn is_controllers_key(key: &str) -> bool {
    const PREFIXES: [&str; 5] = [
        "aws:",
        "eks:",
        "elbv2.k8s.aws/",
        "service.k8s.aws/",
        CLUSTER_TAG_PREFIX,
    ];
    /// Its first releases set these.
    const LEGACY: [&str; 5] = [
        "kubernetes.io/cluster-name",
        "kubernetes.io/ingress-name",
        "kubernetes.io/namespace",
        "kubernetes.io/service-port",
        SERVICE_TAG,
    ];
    is_unreserved_mark(key)
        || LEGACY.contains(&key)
        || PREFIXES.iter().any(|it| key.starts_with(it))
}

/// A load balancer's name, and the API that knows it by that name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hint {
    pub name: String,
    pub is_v2: bool,
}

impl Hint {
    pub fn of(described: &Described) -> Self {
        Self {
            name: described.name.clone(),
            is_v2: is_elbv2(&described.itself.id),
        }
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }
}

#[derive(Debug, PartialEq)]
pub enum Owner {
    CloudController,
    LoadBalancerController,
}

/// Classic is `[internal-]NAME-DIGITS.REGION.elb.…`, and an NLB `NAME-HEX.elb.REGION.…`.
pub fn hint(lookup: &Lookup, address: &str) -> Option<Hint> {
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
    let spelt = lookup
        .hints
        .get(aws::NAME)
        .map(String::as_str)
        .filter(|it| it.eq_ignore_ascii_case(name));
    let name = spelt.unwrap_or(name);
    // An illegal name would fail the call for the whole batch.
    let is_legal = (1..=MAX_NAME).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        && name.trim_matches('-') == name
        && !name.starts_with("internal-");
    is_legal.then(|| Hint {
        name: name.to_owned(),
        // An ALB's address has the shape of a Classic one's.
        is_v2: lookup.stack.is_some() || domain.starts_with("elb."),
    })
}

/// Whether the AWS Load Balancer Controller may have given this name to the Service's NLB.
pub fn may_be_nlb_of(lookup: &Lookup, hint: &Hint) -> bool {
    let is_given = lookup
        .hints
        .get(aws::NAME)
        .is_some_and(|it| hint.is_named(it));
    hint.is_v2 && (is_given || is_generated_for(lookup, &hint.name))
}

/// Whether a name is `k8s-NAMESPACE-NAME-HASH`, with the first eight letters and digits of the frontend's.
fn is_generated_for(lookup: &Lookup, name: &str) -> bool {
    let FrontendId {
        namespace,
        name: own,
        ..
    } = &lookup.frontend;
    generated_prefix(name).is_some_and(|it| it == name_prefix(namespace, own))
}

/// Returns a generated name without its hash.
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

/// `address` is the one in the frontend's status that led to the load balancer, if one did.
pub fn prove(
    lookup: &Lookup,
    address: Option<&str>,
    name: &str,
    dns_name: &str,
    tags: &StringMap,
) -> Result<Owner, String> {
    let doubt = |why: String| {
        Err(format!(
            "load balancer {name} {why}; lbsteward leaves it alone"
        ))
    };
    if address.is_some_and(|it| !dns_name.eq_ignore_ascii_case(it)) {
        return doubt(format!(
            "has the address {dns_name}, not the {}'s",
            lookup.frontend.kind
        ));
    }
    if LBC_MARKS.iter().any(|&(kind, stack, cluster)| {
        names(lookup, tags, kind, stack) && tags.contains_key(cluster)
    }) {
        return Ok(Owner::LoadBalancerController);
    }
    if !names(lookup, tags, FrontendKind::Service, SERVICE_TAG) || !has_cluster_tag(tags) {
        let FrontendId {
            kind,
            namespace,
            name,
            ..
        } = &lookup.frontend;
        return doubt(format!(
            "lacks the tags that mark it as {kind} {namespace}/{name}'s"
        ));
    }
    // A Service restored into another cluster can bring its old address along.
    let is_derived = name.len() == MAX_NAME && is_hex(name);
    if is_derived && name != lookup.frontend.derived_name() {
        return doubt("was built for another Service of the same name".to_owned());
    }
    Ok(Owner::CloudController)
}

fn names(lookup: &Lookup, tags: &StringMap, kind: FrontendKind, key: &str) -> bool {
    lookup.frontend.kind == kind && tags.get(key).is_some_and(|it| *it == lookup.stack_name())
}

/// Whether a controller built this resource for the frontend. A listener or a rule can also forward to a
/// target group that someone else made.
pub fn is_built_for(lookup: &Lookup, tags: &StringMap) -> bool {
    names(lookup, tags, FrontendKind::Service, SERVICE_TAG)
        || (LBC_MARKS.iter()).any(|&(kind, stack, _)| names(lookup, tags, kind, stack))
}

/// Whether a target group of a shared ALB is this Ingress's.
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

/// What a resource was built for; `None` unless a controller of this cluster built it, for this cluster alone.
pub fn origin(name: &str, tags: &StringMap, ours: &BTreeSet<String>) -> Option<Origin> {
    let (theirs, is_shared) = (
        clusters(tags),
        tags.iter()
            .any(|(key, value)| key.starts_with(CLUSTER_TAG_PREFIX) && value == "shared"),
    );
    if theirs.is_empty() || !theirs.is_subset(ours) || is_shared || is_shared_backend_group(tags) {
        return None;
    }
    if let Some(&(kind, key, _)) = LBC_MARKS
        .iter()
        .find(|(_, stack, _)| tags.contains_key(*stack))
    {
        return Some(Origin {
            kind,
            stack: tags.get(key).cloned(),
            uid: None,
            name_prefix: None,
            is_tended: true,
        });
    }
    let balancer = name.strip_prefix("k8s-elb-");
    let uid = balancer
        .unwrap_or(name)
        .strip_prefix('a')
        .filter(|it| it.len() == MAX_NAME - 1 && is_hex(it));
    let prefix = generated_prefix(name);
    // The Nodes' own security group carries the cluster's tag too.
    let stack = tags.get(SERVICE_TAG).cloned();
    (stack.is_some() || uid.is_some() || prefix.is_some()).then(|| Origin {
        kind: FrontendKind::Service,
        name_prefix: prefix.filter(|_| stack.is_none()).map(str::to_owned),
        stack,
        uid: uid.map(str::to_owned),
        is_tended: false,
    })
}

fn is_hex(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_hexdigit())
}

fn has_cluster_tag(tags: &StringMap) -> bool {
    tags.keys().any(|key| key.starts_with(CLUSTER_TAG_PREFIX))
}

/// The clusters that a resource's tags name.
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

/// Whether its name comes from the Service's UID, which no other cluster has.
pub fn is_named_for(lookup: &Lookup, name: &str, tags: &StringMap) -> bool {
    // The AWS Load Balancer Controller hashes its own name for the cluster, the UID and the scheme.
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

/// Why a load balancer is not this cluster's.
pub fn other_cluster(
    lookup: &Lookup,
    name: &str,
    tags: &StringMap,
    ours: &BTreeSet<String>,
) -> Option<String> {
    let theirs = clusters(tags);
    // That controller's name for the cluster is a flag of its own, and need not be the Nodes'.
    let has_own_name = tags.contains_key(LBC_CLUSTER_TAG) && is_named_for(lookup, name, tags);
    (ours.is_disjoint(&theirs) && !has_own_name).then(|| {
        format!(
            "load balancer {name} is marked as cluster {theirs:?}'s, and this is {ours:?}; lbsteward \
             leaves it alone. If both are this cluster, pass them to --cluster-id"
        )
    })
}

/// Whether a part is marked as some other Service's, or with a cluster that is neither ours nor its load balancer's.
pub fn belongs_elsewhere(
    lookup: &Lookup,
    balancer_tags: &StringMap,
    ours: &BTreeSet<String>,
    tags: &StringMap,
) -> bool {
    // The AWS Load Balancer Controller's first releases put that tag on an Ingress's target groups too.
    let by_cloud_controller = lookup
        .stack
        .is_none()
        .then_some((FrontendKind::Service, SERVICE_TAG));
    let mut marks = by_cloud_controller
        .into_iter()
        .chain(LBC_MARKS.map(|(kind, stack, _)| (kind, stack)));
    let theirs = clusters(tags);
    marks.any(|(kind, key)| tags.contains_key(key) && !names(lookup, tags, kind, key))
        || (!theirs.is_empty()
            && theirs.is_disjoint(ours)
            && theirs.is_disjoint(&clusters(balancer_tags)))
}

/// The AWS Load Balancer Controller's one group for all its load balancers. No annotation reaches
/// it, so its tags are that controller's default tags. Older releases set them only when they create it.
pub fn is_shared_backend_group(tags: &StringMap) -> bool {
    tags.get("elbv2.k8s.aws/resource")
        .is_some_and(|it| it == "backend-sg")
}

/// Whether a controller made this attached security group for this load balancer alone. The
/// user's own groups and shared ones can carry the cluster tag too, so the name has to say so.
pub fn is_own_group(
    lookup: &Lookup,
    balancer_name: &str,
    group_name: &str,
    tags: &StringMap,
) -> bool {
    if LBC_MARKS
        .iter()
        .any(|&(kind, stack, _)| names(lookup, tags, kind, stack))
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
    const MARKS: &str =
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
    fn an_address_hints_at_a_name_in_every_partition() {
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
    fn every_mark_of_a_controller_is_reserved_or_guarded() {
        let marks = LBC_MARKS
            .iter()
            .flat_map(|(_, stack, cluster)| [stack, cluster]);
        for key in marks.chain(&RESOURCE_TAGS).chain([&SERVICE_TAG]) {
            let is_reserved = lbsteward_core::tags::parse_tag(key, "").is_err();
            assert_ne!(is_reserved, is_unreserved_mark(key), "{key}");
        }
    }

    #[test]
    fn only_address_and_ownership_tags_together_are_proof() {
        let lbc = "service.k8s.aws/stack=ingress/public-lb,elbv2.k8s.aws/cluster=c";
        for (name, dns_name, tags, expected) in [
            (OURS, "LB.example", MARKS, Some(Owner::CloudController)),
            (
                "k8s-a-b-0f",
                "lb.example",
                lbc,
                Some(Owner::LoadBalancerController),
            ),
            (OURS, "other.example", MARKS, None),
            (
                OURS,
                "lb.example",
                "kubernetes.io/service-name=ingress/public-lb",
                None,
            ),
            (OURS, "lb.example", &MARKS.replace("public", "other"), None),
            (&OURS.replace('0', "f"), "lb.example", MARKS, None),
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
