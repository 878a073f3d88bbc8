//! Validates an IngressController that has `existingService`, which refers to a Service that
//! another tool or team owns. The IngressController may add tags, annotations and labels. It may
//! not change the Service's spec, or properties of the load balancer such as scope and type.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::add::Additions;
use crate::{
    api::{IngressController, LoadBalancer, ServiceSettings, validate},
    condition::{ConditionValue, Reason},
    frontend::service::{SOURCE_RANGES, copy_annotation},
    ledger::Ledger,
    ownership,
    plan::{denied::withhold_denied, input::PlanInput, tagging},
    platform::{self, Profile, aws, openshift},
};

/// Returns what the IngressController adds to the Service, or the reason why its spec is refused.
/// `service` is `None` if the Service does not exist.
pub fn admit(
    input: PlanInput,
    service: Option<&Service>,
    ledger: &Ledger,
) -> Result<Additions, ConditionValue> {
    let PlanInput {
        controller,
        cluster,
        selection,
        ..
    } = input;
    let (spec, profile) = (&controller.spec, cluster.platform.profile());
    check_claim(input, service)?;
    let invalid = |problem: String| ConditionValue::no(Reason::InvalidSpec, problem);
    validate::spec(&controller.name_any(), spec).map_err(invalid)?;

    let ServiceSettings {
        annotations,
        labels,
        ..
    } = spec.service.clone().unwrap_or_default();
    let metadata_only = ServiceSettings {
        annotations: annotations.clone(),
        labels: labels.clone(),
        ..ServiceSettings::default()
    };
    let balancer = spec.load_balancer().cloned().unwrap_or_default();
    // Only the Service's owner may set these fields. Each flag is true if the spec sets the field.
    let owners_fields = [
        ("selector", spec.selector.is_some()),
        ("ports", spec.ports.is_some()),
        ("domain", spec.domain.is_some()),
        (
            "service, except for annotations and labels,",
            spec.service
                .as_ref()
                .is_some_and(|all| *all != metadata_only),
        ),
        (
            "endpointPublishingStrategy, except for scope,",
            balancer
                != LoadBalancer {
                    scope: balancer.scope,
                    ..LoadBalancer::default()
                },
        ),
    ];
    let router_settings = spec.router_settings();
    let mut set = owners_fields
        .into_iter()
        .filter(|(_, is_set)| *is_set)
        .map(|(field, _)| field);
    if let Some(field) = set
        .next()
        .or(router_settings.keys().next().map(String::as_str))
    {
        return Err(invalid(format!(
            "spec.{field} cannot be combined with spec.existingService; set it through the Service's owner"
        )));
    }

    // This Service only carries the annotations and labels to add.
    let mut metadata = Service::default();
    (metadata.metadata.annotations, metadata.metadata.labels) = (Some(annotations), Some(labels));
    let denied = withhold_denied(
        selection,
        profile,
        &mut metadata,
        service.unwrap_or(&Service::default()),
        ledger,
    );
    let layers = tagging::layers(&mut metadata, &spec.tags, &denied, cluster, &ledger.tags)?;
    let mut warnings = Vec::new();
    if let Some(service) = service {
        warnings = check_openshift_router(service, &metadata)?;
        // The spec's scope may match either the scope in the Service's annotations or the scope
        // that its controller actually uses.
        let annotated = profile.annotated_scope(service);
        let contradicts_service =
            |&scope: &_| scope != annotated && profile.scope(service).is_some_and(|it| it != scope);
        if let Some(scope) = balancer.scope.filter(contradicts_service) {
            return Err(invalid(format!(
                "scope is {scope}, but the Service is {annotated}, and lbsteward never changes the scope of an existingService"
            )));
        }
        for (key, value) in metadata.annotations().clone() {
            check_annotation(profile, service, &key, &value)?;
            if is_immutable(profile, &key, &value) {
                metadata.annotations_mut().remove(&key);
            }
        }
        // Keep an annotation for an immutable property if lbsteward wrote it earlier, because
        // removing it would change the load balancer.
        for (key, value) in service.annotations() {
            if ledger.managed.annotations.contains(key) && is_immutable(profile, key, value) {
                copy_annotation(&mut metadata, key, service);
            }
        }
    }
    Ok(Additions {
        metadata: Some(metadata.metadata),
        layers,
        controller_annotations: controller.annotations().clone(),
        users_annotations: denied,
        warnings,
    })
}

/// Returns the IngressController that gets `service`, among the `claimants` that refer to it. The
/// oldest wins. Among those created in the same second, the one that the Service's ledger already
/// records wins.
pub fn first_claimant<'a>(
    claimants: &'a [Arc<IngressController>],
    service: &Service,
) -> Option<&'a IngressController> {
    let incumbent = Ledger::of(service).unwrap_or_default().existing.named_by;
    let claims = claimants.iter().map(AsRef::as_ref);
    claims.min_by_key(|claim: &&IngressController| {
        (
            claim.creation_timestamp(),
            claim.metadata.name != incumbent,
            claim.name_any(),
        )
    })
}

/// Fails if any IngressController owns the Service, if an older one also refers to it, or if this
/// one still owns another Service.
fn check_claim(
    PlanInput {
        controller,
        observed,
        ..
    }: PlanInput,
    service: Option<&Service>,
) -> Result<(), ConditionValue> {
    let first = first_claimant(&observed.claimants, service.unwrap_or(&Service::default()));
    let rival = first
        .map(IngressController::name_any)
        .filter(|first| *first != controller.name_any());
    let message = if let Some((_, owner)) = service.and_then(ownership::owner_of) {
        format!(
            "the existingService was created for IngressController {owner}, which already manages it; name a Service that lbsteward did not create"
        )
    } else if let Some(rival) = rival {
        format!("the older IngressController {rival} names the same Service; keep one of the two")
    } else if let Some(own) = observed
        .services
        .iter()
        .find(|service| ownership::is_owned_by(service, controller))
    {
        format!(
            "this IngressController still owns Service {}; delete that Service first",
            own.name_any()
        )
    } else {
        return Ok(());
    };
    Err(ConditionValue::no(Reason::Conflict, message))
}

/// Refuses an annotation or label that would disturb OpenShift's ingress operator on a router's
/// Service. If the Service already has the same value, the result is a warning instead. `metadata`
/// holds the annotations and labels that the IngressController adds.
fn check_openshift_router(
    service: &Service,
    metadata: &Service,
) -> Result<Vec<ConditionValue>, ConditionValue> {
    let mut warnings = Vec::new();
    for (field, key, effect, wanted, live) in [
        (
            "annotations",
            SOURCE_RANGES,
            "keeps OpenShift's IngressController Progressing; set allowedSourceRanges there",
            metadata.annotations(),
            service.annotations(),
        ),
        (
            "labels",
            openshift::ROUTER_LABEL,
            "is how OpenShift's ingress operator finds this Service; drop it",
            metadata.labels(),
            service.labels(),
        ),
    ] {
        if openshift::is_router_service(service) && wanted.contains_key(key) {
            let refusal = ConditionValue::no(
                Reason::ContradictoryAnnotation,
                format!("spec.service.{field} has {key}, which {effect}"),
            );
            if wanted.get(key) != live.get(key) {
                return Err(refusal);
            }
            warnings.push(refusal);
        }
    }
    Ok(warnings)
}

/// Refuses an annotation that OpenShift's ingress operator manages, that would change the scope or
/// an immutable property, or that would disable the Service's source ranges.
fn check_annotation(
    profile: &Profile,
    service: &Service,
    key: &str,
    value: &str,
) -> Result<(), ConditionValue> {
    let changed = with_annotation(service, key, value);
    let changes_scope = profile
        .scope_annotation(key)
        .is_some_and(|it| (it.read)(value) != profile.annotated_scope(service))
        || profile.scope(&changed) != profile.scope(service);
    let property = (profile.immutable_properties())
        .find(|it| (it.matters)(service) && (it.read)(service) != (it.read)(&changed))
        .map(|it| it.name);
    let why = if openshift::is_router_service(service) && openshift::manages(key) {
        "OpenShift's ingress operator manages on this Service".to_owned()
    } else if let Some(property) = changes_scope.then_some(platform::SCOPE).or(property) {
        format!("would change the {property} of a Service that lbsteward does not own")
    } else if profile
        .exposure(&changed)
        .widens_unasked(&profile.exposure(service))
    {
        "would disable the Service's source ranges".to_owned()
    } else {
        return Ok(());
    };
    let message = format!("spec.service.annotations has {key}: {value:?}, which {why}; drop it");
    Err(ConditionValue::no(Reason::ContradictoryAnnotation, message))
}

/// Whether the annotation sets the scope or another property that cannot be changed after creation.
/// lbsteward does not write such an annotation even if it matches the Service, because removing it
/// later would change the property.
fn is_immutable(profile: &Profile, key: &str, value: &str) -> bool {
    let (bare, changed) = (
        Service::default(),
        with_annotation(&Service::default(), key, value),
    );
    profile.scope_annotation(key).is_some()
        || key == aws::TARGET_TYPE
        || profile
            .immutable_properties()
            .any(|it| (it.read)(&bare) != (it.read)(&changed))
}

fn with_annotation(service: &Service, key: &str, value: &str) -> Service {
    let mut changed = service.clone();
    changed
        .annotations_mut()
        .insert(key.to_owned(), value.to_owned());
    changed
}
