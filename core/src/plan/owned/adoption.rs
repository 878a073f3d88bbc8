//! Adopts a hand-made Service that `spec.adoptService` specifies, so that lbsteward manages it from
//! then on. Adoption changes only what the spec specifies. It is refused if the Service has another
//! owner, or has an access restriction that the spec lacks.

use std::sync::Arc;

use k8s_openapi::{api::core::v1::Service, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::ResourceExt;

use super::{desired::DesiredState, planner::owned_services, stored::StoredService};
use crate::{
    condition::{ConditionValue, Reason},
    frontend::service,
    ownership,
    plan::{
        existing,
        input::PlanInput,
        last_admitted::LastAdmitted,
        openshift::dns,
        output::{Plan, Role},
    },
    platform::Profile,
    string_map::quoted,
    sync::ReadPurpose,
    tags::{self, Tags},
};

/// Returns the name of the Service to adopt now, if any. An IngressController that has or had
/// another Service adopts nothing. Otherwise it would end up with two Services, and one of them
/// would be drained and deleted.
pub fn due(input: PlanInput<'_>) -> Option<&str> {
    let controller = input.controller;
    let name = controller.spec.adopt_service_name()?;
    let is_never_admitted = !LastAdmitted::of(controller).is_some_and(|it| it.is_from_ledger());
    // The Service was adopted earlier, but has lost the metadata that shows lbsteward's ownership.
    let has_lost_ownership =
        controller.reported_service() == Some(name) && find(input, name).is_some();
    (owned_services(input).next().is_none() && (is_never_admitted || has_lost_ownership))
        .then_some(name)
}

fn find<'a>(input: PlanInput<'a>, name: &str) -> Option<&'a Arc<Service>> {
    input
        .observed
        .services
        .iter()
        .find(|it| it.name_any() == name)
}

/// Loads the Service `name` as if lbsteward already managed it. Returns `None` if there is no such
/// `LoadBalancer` Service, and a `Conflict` if the Service belongs to something else.
pub fn open(input: PlanInput, name: &str) -> Result<Option<StoredService>, ConditionValue> {
    let Some(live) = find(input, name).filter(|it| service::is_live_load_balancer(it)) else {
        return Ok(None);
    };
    let own_name = input.controller.name_any();
    let owner = ownership::owner_of(live).map(|(_, name)| name);
    let rival = input.observed.claimants.iter().find(|it| {
        it.name_any() != own_name
            && (it.spec.existing_service.is_some() || it.metadata.name == owner)
    });
    let is_ours =
        |it: &OwnerReference| ownership::is_controller_reference(it) && it.name == own_name;
    let mut references = live.owner_references().iter();
    let controlling_owner = references.find(|it| it.controller == Some(true) && !is_ours(it));
    let message = match (rival, controlling_owner) {
        (Some(rival), _) => format!(
            "IngressController {} has Service {name}; keep only one of the two IngressControllers",
            rival.name_any()
        ),
        (None, Some(it)) => format!(
            "Service {name} is controlled by {} {}, so it cannot be adopted; use spec.existingService to tag it",
            it.kind, it.name
        ),
        (None, None) => return StoredService::adopt(input, live.clone()).map(Some),
    };
    Err(ConditionValue::no(Reason::Conflict, message))
}

/// Returns the plan for when the Service to adopt does not exist. The plan creates nothing, so that
/// a misspelt name cannot build a load balancer.
pub fn missing(name: &str) -> Plan {
    let message = format!(
        "there is no LoadBalancer Service {name} to adopt; correct spec.adoptService, or drop it to get a new load balancer"
    );
    Plan {
        no_service_reason: Some(ConditionValue::no(Reason::ServiceNotFound, message)),
        ..Plan::accepted()
    }
}

/// Returns a warning if `spec.adoptService` is ignored because the IngressController already has
/// another Service, `serving`. There is no warning after a replacement, because the replaced
/// Service may have been the adopted one.
pub fn ignored(input: PlanInput, serving: &StoredService) -> Option<String> {
    let (name, own) = (input.controller.spec.adopt_service_name()?, serving.name());
    (name != own && serving.ordinal <= 1).then(|| {
        format!(
            "Service {name} is not adopted, as this IngressController has Service {own}; adopt it with another IngressController"
        )
    })
}

/// Whether an annotation holds a program's internal state for one Service, and so must not be
/// copied to another Service.
pub fn is_bookkeeping(key: &str) -> bool {
    const PREFIXES: [&str; 14] = [
        "lbsteward.io/",
        "kubectl.kubernetes.io/",
        "meta.helm.sh/",
        "argocd.argoproj.io/",
        "cloud.google.com/neg-status",
        "networking.gke.io/target-pool",
        "service.kubernetes.io/backend-service",
        "service.kubernetes.io/firewall-rule",
        "service.kubernetes.io/healthcheck",
        "service.kubernetes.io/tcp-forwarding-rule",
        "service.kubernetes.io/udp-forwarding-rule",
        "loadbalancer.openstack.org/load-balancer-address",
        "metallb.io/ip-allocated-from-pool",
        "metallb.universe.tf/ip-allocated-from-pool",
    ];
    key == "loadbalancer.openstack.org/load-balancer-id"
        || PREFIXES.iter().any(|it| key.starts_with(it))
}

/// Runs `check_exposure` when a new IngressController takes over the Service of an earlier one with
/// the same name. Such a takeover is an adoption too, so the spec must keep the Service's access
/// restrictions.
pub fn check_takeover(
    input: PlanInput,
    serving: &StoredService,
    wanted: &DesiredState,
) -> Result<(), ConditionValue> {
    let controller = input.controller;
    if LastAdmitted::of(controller).is_some_and(|it| it.is_from_ledger())
        || ownership::refers_to(&serving.service.metadata, controller)
    {
        return Ok(());
    }
    // If the spec has `adoptService`, check all the Service's settings. Otherwise check only those
    // that lbsteward applied, because the takeover does not remove what others have added.
    let mut checked = match controller.spec.adopt_service {
        Some(_) => serving.running.clone(),
        None => serving.applied.clone(),
    };
    checked.metadata.name = Some(serving.name());
    checked
        .annotations_mut()
        .retain(|key, _| !dns::is_hostname_annotation(key));
    check_exposure(input.cluster.platform.profile(), &checked, wanted)
}

/// Fails if `live` has source ranges and the spec has none, or if `live` has a restricting
/// annotation that the spec lacks. If the Service were ever deleted, it would be created again from
/// the spec alone, and would then admit more clients.
pub fn check_exposure(
    profile: &Profile,
    live: &Service,
    wanted: &DesiredState,
) -> Result<(), ConditionValue> {
    let (actual, asked) = (profile.exposure(live), profile.exposure(&wanted.template));
    let is_lacking = |key: &&String| !asked.restrictions.contains_key(*key) && !is_bookkeeping(key);
    let lacking = quoted(actual.restrictions.keys().filter(is_lacking));
    let what = if asked.source_ranges.is_empty() && !actual.source_ranges.is_empty() {
        "source ranges".to_owned()
    } else if !lacking.is_empty() {
        format!("annotation {lacking}")
    } else {
        return Ok(());
    };
    let name = live.name_any();
    Err(ConditionValue::no(
        Reason::InvalidSpec,
        format!(
            "Service {name} has {what}, which the spec lacks, and a new load balancer would let more clients in; add that to the spec, or start from: lbsteward import service {name}"
        ),
    ))
}

/// Returns the tags of the adopted load balancer that a default would otherwise overwrite. Defaults
/// come from a TagPolicy's `defaults` and from OpenShift's cluster-wide tags.
///
/// The error is the plan to use instead. That plan either waits until the load balancer has been
/// read, or refuses the spec because an existing value cannot be kept.
pub fn tags_to_keep(
    input: PlanInput,
    stored: &StoredService,
    wanted: &DesiredState,
) -> Result<Tags, Box<Plan>> {
    let (profile, live) = (input.cluster.platform.profile(), &stored.service);
    let defaults = wanted
        .tags
        .iter()
        .filter(|(_, tag)| tag.source.is_default());
    let keys: Vec<&str> = defaults.map(|(key, _)| key.as_ref()).collect();
    let tag_snapshot = input
        .observed
        .sync(&stored.name())
        .tag_snapshot
        .as_ref()
        .filter(|it| keys.iter().all(|key| it.covers(key)));
    let is_read = stored.read_scope.is_some() && (keys.is_empty() || tag_snapshot.is_some());
    if profile.has_tag_api() && service::address(live).is_some() && !is_read {
        let message = format!(
            "Service {} is adopted once its load balancer has been read",
            stored.name()
        );
        return Err(Box::new(Plan {
            active: Some(Service::clone(live).into()),
            kept: vec![stored.name()],
            role: Role::Reader,
            keys_to_read: keys
                .iter()
                .map(|&key| (key.to_owned(), ReadPurpose::Watching))
                .collect(),
            progress: Some(ConditionValue::no(Reason::Pending, message)),
            ..Plan::accepted()
        }));
    }
    let in_cloud = tag_snapshot.and_then(|it| it.parts.first());
    let mut values = in_cloud
        .map(|(_, tags)| (**tags).clone())
        .unwrap_or_default();
    values.retain(|key, _| !stored.ledger.tags.contains_key(key.as_str()));
    values.extend(
        profile
            .service_tagging(live)
            .iter()
            .flat_map(|it| existing::owners_tags(live.annotations(), it, &stored.ledger)),
    );
    let kept = keys.iter().filter_map(|&key| Some((key, values.get(key)?)));
    let kept = kept
        .map(|(key, value)| tags::parse_tag(key, value))
        .collect::<Result<_, _>>();
    kept.map_err(|error| {
        let message = format!("a default would overwrite a value that lbsteward cannot keep ({error}); set that key in spec.tags");
        Box::new(Plan::new(ConditionValue::no(Reason::InvalidTag, message)))
    })
}
