//! Taking a hand-made Service over. Nothing that the spec does not say changes on it.

use std::sync::Arc;

use k8s_openapi::{api::core::v1::Service, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::ResourceExt;

use super::{desired::Wanted, planner::ours, stored::StoredService};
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
    sync::Interest,
    tags::{self, Tags},
};

/// The name of the Service that is to be adopted now. An IngressController that has or had another
/// adopts none: that one would be drained and deleted.
pub fn due(input: PlanInput<'_>) -> Option<&str> {
    let controller = input.controller;
    let name = controller.spec.adopt_service_name()?;
    let is_first = !LastAdmitted::of(controller).is_some_and(|it| it.was_admitted());
    // It was adopted before, and has lost its marks.
    let is_unmarked = controller.reported_service() == Some(name) && find(input, name).is_some();
    (ours(input).next().is_none() && (is_first || is_unmarked)).then_some(name)
}

fn find<'a>(input: PlanInput<'a>, name: &str) -> Option<&'a Arc<Service>> {
    input
        .observed
        .services
        .iter()
        .find(|it| it.name_any() == name)
}

/// The Service as if it were ours already; `None` if there is no such load balancer.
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
    let controller = references.find(|it| it.controller == Some(true) && !is_ours(it));
    let message = match (rival, controller) {
        (Some(rival), _) => format!(
            "IngressController {} has Service {name}; keep one of the two",
            rival.name_any()
        ),
        (None, Some(it)) => format!(
            "Service {name} is controlled by {} {}, so it cannot be adopted; spec.existingService tags such a Service",
            it.kind, it.name
        ),
        (None, None) => return StoredService::adopt(input, live.clone()).map(Some),
    };
    Err(ConditionValue::no(Reason::Conflict, message))
}

/// A misspelt name must not build a load balancer.
pub fn missing(name: &str) -> Plan {
    let message = format!(
        "there is no LoadBalancer Service {name} to adopt; correct spec.adoptService, or drop it to get a new load balancer"
    );
    Plan {
        no_service_reason: Some(ConditionValue::no(Reason::ServiceNotFound, message)),
        ..Plan::accepted()
    }
}

/// A warning, if `spec.adoptService` came too late. A successor cannot tell what it descends from.
pub fn ignored(input: PlanInput, serving: &StoredService) -> Option<String> {
    let (name, own) = (input.controller.spec.adopt_service_name()?, serving.name());
    (name != own && serving.ordinal <= 1).then(|| {
        format!(
            "Service {name} is not adopted, as this IngressController has Service {own}; adopt it with another one"
        )
    })
}

/// Whether an annotation is some program's note to itself, which no other Service should get.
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

/// An IngressController that finds the Service of an earlier one takes it over. That is an adoption too, so its
/// spec has to keep out whom that Service does.
pub fn check_takeover(
    input: PlanInput,
    serving: &StoredService,
    wanted: &Wanted,
) -> Result<(), ConditionValue> {
    let controller = input.controller;
    if LastAdmitted::of(controller).is_some_and(|it| it.was_admitted())
        || ownership::refers_to(&serving.service.metadata, controller)
    {
        return Ok(());
    }
    // What others have added stays anyway, unless the Service was theirs to begin with.
    let mut guarded = match controller.spec.adopt_service {
        Some(_) => serving.running.clone(),
        None => serving.applied.clone(),
    };
    guarded.metadata.name = Some(serving.name());
    guarded
        .annotations_mut()
        .retain(|key, _| !dns::is_name(key));
    check_exposure(input.cluster.platform.profile(), &guarded, wanted)
}

/// A Service that is created again comes from the spec alone, so the spec must keep out whom the Service does.
pub fn check_exposure(
    profile: &Profile,
    live: &Service,
    wanted: &Wanted,
) -> Result<(), ConditionValue> {
    let (has, meant) = (profile.exposure(live), profile.exposure(&wanted.template));
    let is_lacking = |key: &&String| !meant.restrictions.contains_key(*key) && !is_bookkeeping(key);
    let lacking = quoted(has.restrictions.keys().filter(is_lacking));
    let what = if meant.source_ranges.is_empty() && !has.source_ranges.is_empty() {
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

/// The owner's values for the keys that only a default sets. The error is the plan for the time until
/// the load balancer has been read.
pub fn owners_tags(
    input: PlanInput,
    stored: &StoredService,
    wanted: &Wanted,
) -> Result<Tags, Box<Plan>> {
    let (profile, live) = (input.cluster.platform.profile(), &stored.service);
    let defaults = wanted
        .tags
        .iter()
        .filter(|(_, tag)| tag.source.is_default());
    let keys: Vec<&str> = defaults.map(|(key, _)| key.as_ref()).collect();
    let inspection = input
        .observed
        .sync(&stored.name())
        .inspection
        .as_ref()
        .filter(|it| keys.iter().all(|key| it.covers(key)));
    let is_read = stored.read_scope.is_some() && (keys.is_empty() || inspection.is_some());
    if profile.has_tag_api() && service::address(live).is_some() && !is_read {
        let message = format!(
            "Service {} is adopted once its load balancer has been read",
            stored.name()
        );
        return Err(Box::new(Plan {
            active: Some(Service::clone(live).into()),
            kept: vec![stored.name()],
            role: Role::Reader,
            interests: keys
                .iter()
                .map(|&key| (key.to_owned(), Interest::Watching))
                .collect(),
            progress: Some(ConditionValue::no(Reason::Pending, message)),
            ..Plan::accepted()
        }));
    }
    let in_cloud = inspection.and_then(|it| it.parts.first());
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
