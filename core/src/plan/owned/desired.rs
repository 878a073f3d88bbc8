//! Turns an IngressController's spec into the Service and tags that it asks for, or into the reason
//! why the spec is refused. The result includes what policies and the platform add. Other modules
//! decide how much of the result can be applied to a live Service.

use k8s_openapi::{
    api::core::v1::{Service, ServicePort, ServiceSpec},
    apimachinery::pkg::{apis::meta::v1::ObjectMeta, util::intstr::IntOrString},
};
use kube::ResourceExt;

use super::annotations::{Annotator, BaseService};
use crate::{
    annotations::AnnotationRecord,
    api::{
        IngressController, IngressControllerSpec, Port, ProviderParameters, Scope, ServiceSettings,
        TrafficPolicy, validate,
    },
    condition::{ConditionValue, Reason},
    exposure::Evidence,
    ledger::{Ledger, ShardDefault, Template},
    naming, ownership,
    plan::{
        denied::withhold_denied,
        input::PlanInput,
        last_admitted::LastAdmitted,
        openshift::{defaults, shard},
        tagging,
    },
    platform::{
        ConfigureError, PlatformSetup, ServiceDraft, openshift::LOCAL_WITH_FALLBACK, spelling,
    },
    policy::dropped_keys,
    subject::DeclaredConfig,
    tags::{ResolvedTags, Source, Tags},
};

/// The Service, tags and scope that an admitted spec asks for.
#[derive(Debug, Clone)]
pub struct DesiredState {
    /// The Service's fields, without its name, its tags annotation and its ledger (the annotation
    /// that records what lbsteward wrote).
    pub template: Service,
    pub tags: ResolvedTags,
    pub scope: Scope,
    /// Whether `scope` was specified or is the default.
    pub scope_basis: Evidence,
    /// The tags and annotations that are checked against policies.
    pub declared: DeclaredConfig,
    /// Problems with the tags that do not cause the spec to be refused.
    pub warnings: Vec<ConditionValue>,
    /// The defaults that OpenShift gives to a router shard, if the IngressController is one.
    pub defaults: Vec<ShardDefault>,
    /// The tag values that an adopted load balancer already had. Defaults do not override them.
    pub adopted_tags: Tags,
    /// The keys of the annotations that are in `template` only because of the scope or one of
    /// lbsteward's defaults. This is empty unless the Service was adopted.
    pub implied: Vec<String>,
    /// The template's annotations that come from policies.
    pub annotations: AnnotationRecord,
    /// Whether policies set annotations that only a new load balancer can have. lbsteward can then
    /// offer a replacement.
    pub can_offer: bool,
    /// Set only if `self` is an offer, which means that `template` includes the policy annotations
    /// that need a new load balancer. This field then holds the desired state without those
    /// annotations. The current Service follows that state until it is replaced.
    pub until_approved: Option<Box<DesiredState>>,
}

/// Validates the spec, and returns the state that it asks for.
///
/// `live` holds the Service that carries the traffic, as it will be once drift is repaired, and
/// that Service's ledger. `defaults` are OpenShift's defaults for a router shard. If `is_offer` is
/// true, the result also has the policies' annotations that need a new load balancer.
pub fn admit(
    input: PlanInput,
    live: Option<(&Service, &Ledger)>,
    defaults: Vec<ShardDefault>,
    is_offer: bool,
) -> Result<DesiredState, ConditionValue> {
    let controller = &*defaults::apply(input.controller, &defaults);
    let PlanInput {
        cluster, selection, ..
    } = input;
    let spec = &controller.spec;
    let profile = cluster.platform.profile();
    validate::spec(&controller.name_any(), spec).map_err(invalid)?;
    let (no_service, no_ledger) = Default::default();
    let (service, ledger) = live.unwrap_or((&no_service, &no_ledger));

    let mut template = template(controller, cluster.platform)?;
    // If an adopted Service is gone, its settings come from the record in status.
    let last =
        LastAdmitted::of(controller).filter(|_| live.is_none() && spec.adopt_service.is_some());
    if spec.adopt_service.is_some() {
        let recorded = ledger.managed.applied.as_ref().map(Template::service);
        let before = recorded.or_else(|| last.as_ref()?.service());
        keep_unspecified_fields(spec, &mut template, before.as_ref().unwrap_or(service));
    }
    // Determine the scope before denied annotations are removed. The load balancer then stays
    // internal even if a policy denies the annotation that makes it internal.
    let (scope, scope_basis) = scope(controller, cluster.platform, &mut template)?;
    let denied = withhold_denied(selection, profile, &mut template, service, ledger);
    // A denied annotation keeps its live value. Remove that value if it contradicts the scope.
    (template.annotations_mut()).retain(|key, value| {
        profile
            .scope_annotation(key)
            .is_none_or(|it| (it.read)(value) == scope)
    });
    let configured = |it: &BaseService| {
        let mut service = it.template.clone();
        let result = configure(controller, cluster.platform, it.scope, &mut service);
        result.map(|()| service).map_err(|it| it.message)
    };
    let annotator = Annotator {
        spec: BaseService {
            template,
            scope,
            basis: scope_basis,
        },
        configure: &configured,
        input,
        live,
        is_offer,
    };
    let annotated = annotator.annotate();
    let BaseService {
        mut template,
        scope,
        basis: scope_basis,
    } = annotated.service;
    let implied = if ledger.adopted {
        implied(controller, cluster.platform, scope, &template)
    } else {
        Vec::new()
    };
    configure(controller, cluster.platform, scope, &mut template)?;
    validate::duration("spec.replacement.drain", &spec.replacement().drain).map_err(invalid)?;

    // `previous` holds the tags that lbsteward wrote so far. If the Service is created again, or
    // takes over from another one, it includes the tags of the last Service as recorded in status.
    let mut previous = ledger.tags.clone();
    if live.is_none() || controller.reported_service() != service.metadata.name.as_deref() {
        previous.extend(
            LastAdmitted::of(controller)
                .into_iter()
                .flat_map(|it| it.tags),
        );
    }
    let mut layers = tagging::layers(&mut template, &spec.tags, &denied, cluster, &previous)?;
    let mut adopted_tags = last.map_or_else(|| ledger.adopted_tags.clone(), |it| it.adopted_tags);
    // Forget an adopted tag value once the spec sets its key. Removing the key from the spec later
    // then removes the tag.
    adopted_tags.retain(|key, _| {
        layers
            .iter()
            .all(|(source, tags)| source.is_default() || !tags.contains_key(key))
    });
    layers.push((Source::Annotation, adopted_tags.clone()));
    let mut tags = selection.merge(layers, &previous);
    let dropped = dropped_keys([controller.annotations(), service.annotations()]);
    tags.extend(selection.retained(&previous, &tags, &dropped));
    let declared = DeclaredConfig {
        by_policy: annotated.facts,
        ..DeclaredConfig::complete(&tags, denied)
    };
    tags.extend(selection.kept_as_required(&previous, |key| tags.contains_key(key)));
    let (mut warnings, tagged_service) = (Vec::new(), live.map_or(&template, |_| service));
    if let Some(tagging) = profile.service_tagging(tagged_service) {
        warnings = tagging::check(tagged_service.annotations(), &tagging, ledger, &tags)?;
    }
    Ok(DesiredState {
        template,
        tags,
        scope,
        scope_basis,
        declared,
        warnings,
        defaults,
        adopted_tags,
        implied,
        annotations: annotated.record,
        can_offer: annotated.can_offer,
        until_approved: None,
    })
}

/// Keeps an adopted Service's ports and `externalTrafficPolicy` if the spec omits them. lbsteward's
/// defaults for those two fields would cut a hand-made Service off from its pods.
fn keep_unspecified_fields(spec: &IngressControllerSpec, template: &mut Service, before: &Service) {
    let (Some(wanted), Some(before)) = (&mut template.spec, before.spec.clone()) else {
        return;
    };
    if spec.ports.is_none() {
        wanted.ports = before.ports;
        wanted
            .ports
            .iter_mut()
            .flatten()
            .for_each(|port| port.node_port = None);
    }
    if spec
        .service
        .as_ref()
        .is_none_or(|it| it.external_traffic_policy.is_none())
    {
        wanted.external_traffic_policy = before.external_traffic_policy;
    }
}

/// Returns the keys of the default annotations: those that the platform would add to `template` if
/// the spec had no `providerParameters`.
fn implied(
    controller: &IngressController,
    platform: PlatformSetup,
    scope: Scope,
    template: &Service,
) -> Vec<String> {
    let (mut plain, mut drafted) = (controller.clone(), template.clone());
    let strategy = plain
        .spec
        .endpoint_publishing_strategy
        .get_or_insert_default();
    strategy
        .load_balancer
        .get_or_insert_default()
        .provider_parameters = None;
    // Ignore the error. The spec may be invalid without its parameters, but the default annotations
    // are still added.
    let _ = configure(&plain, platform, scope, &mut drafted);
    let keys = drafted.annotations().keys();
    keys.filter(|key| !template.annotations().contains_key(*key))
        .cloned()
        .collect()
}

/// Returns the Service that the spec asks for, without any policy applied. Returns `None` if the
/// spec is invalid.
pub fn draft(controller: &IngressController, platform: PlatformSetup) -> Option<Service> {
    let mut template = template(controller, platform).ok()?;
    let (scope, _) = scope(controller, platform, &mut template).ok()?;
    configure(controller, platform, scope, &mut template).ok()?;
    Some(template)
}

/// Whether the spec specifies a scope, in the `scope` field, an annotation or `loadBalancerClass`.
pub fn names_a_scope(controller: &IngressController, platform: PlatformSetup) -> bool {
    let stated =
        template(controller, platform).and_then(|mut it| scope(controller, platform, &mut it));
    matches!(stated, Ok((_, Evidence::Declared)))
}

/// Adds to `template` the annotations that express `scope` and `providerParameters` on this
/// platform. With `externalTrafficPolicy: Local`, it also adds OpenShift's [`LOCAL_WITH_FALLBACK`].
fn configure(
    controller: &IngressController,
    platform: PlatformSetup,
    scope: Scope,
    template: &mut Service,
) -> Result<(), ConditionValue> {
    let profile = platform.profile();
    let mut draft = ServiceDraft {
        scope,
        is_shard: naming::is_shard(controller),
        parameters: &parameters(controller, platform)?,
        service: template,
    };
    (profile.configure)(&mut draft).map_err(to_refusal)?;
    let policy = draft
        .service
        .spec
        .as_ref()
        .and_then(|it| it.external_traffic_policy.clone());
    if policy == Some(TrafficPolicy::Local.to_string()) {
        draft.default(LOCAL_WITH_FALLBACK, "");
    }
    Ok(())
}

fn invalid(problem: impl Into<String>) -> ConditionValue {
    ConditionValue::no(Reason::InvalidSpec, problem)
}

fn to_refusal(error: ConfigureError) -> ConditionValue {
    match error {
        ConfigureError::Invalid(problem) => invalid(problem),
        ConfigureError::Contradiction { key, value, field } => ConditionValue::no(
            Reason::ContradictoryAnnotation,
            format!(
                "spec.service.annotations has {key}: {value:?}, which contradicts {field}; drop one of them"
            ),
        ),
    }
}

/// Builds a Service from the fields of the spec that are the same on every platform.
fn template(
    controller: &IngressController,
    platform: PlatformSetup,
) -> Result<Service, ConditionValue> {
    let spec = &controller.spec;
    let shard_selector = || naming::is_shard(controller).then(|| shard::selector(controller));
    let selector = spec.selector.clone().or_else(shard_selector).ok_or_else(|| {
        invalid("spec.selector is missing; name the labels of the router's pods, or put an OpenShift shard in namespace openshift-ingress")
    })?;
    let ranges = spec
        .load_balancer()
        .map(|lb| lb.allowed_source_ranges.clone());
    let ServiceSettings {
        annotations,
        mut labels,
        load_balancer_class,
        load_balancer_ip,
        external_traffic_policy: _,
        ip_family_policy,
    } = spec.service.clone().unwrap_or_default();
    let owner = naming::label_value(&controller.name_any());
    labels.insert(ownership::OWNER_LABEL.to_owned(), owner);
    let traffic_policy = spec.traffic_policy(platform.profile().traffic_policy);
    let ports = spec.ports.clone().unwrap_or_else(default_ports);
    Ok(Service {
        metadata: ObjectMeta {
            annotations: Some(annotations),
            labels: Some(labels),
            ..ObjectMeta::default()
        },
        spec: Some(ServiceSpec {
            type_: Some("LoadBalancer".to_owned()),
            selector: Some(selector),
            ports: Some(ports.into_iter().map(service_port).collect()),
            load_balancer_class,
            load_balancer_ip,
            load_balancer_source_ranges: ranges.filter(|ranges| !ranges.is_empty()),
            external_traffic_policy: Some(traffic_policy.to_string()),
            ip_family_policy: ip_family_policy.map(|policy| policy.to_string()),
            ..ServiceSpec::default()
        }),
        status: None,
    })
}

fn default_ports() -> Vec<Port> {
    let port = |name: &str, port| Port {
        name: Some(name.to_owned()),
        port,
        target_port: Some(IntOrString::String(name.to_owned())),
        ..Port::default()
    };
    vec![port("http", 80), port("https", 443)]
}

/// Converts a port of the spec. The API server's defaults are filled in, so that the result
/// compares equal to the live port.
fn service_port(port: Port) -> ServicePort {
    ServicePort {
        name: port.name,
        port: port.port,
        target_port: port.target_port.or(Some(IntOrString::Int(port.port))),
        protocol: Some(port.protocol.to_string()),
        node_port: port.node_port,
        app_protocol: port.app_protocol,
    }
}

/// Returns the scope that the spec asks for. It comes from the `scope` field, else from the user's
/// scope annotations, else from `loadBalancerClass`, and defaults to `External`. The `Evidence`
/// says whether the scope was specified or is the default.
///
/// Fails if the field and the annotations disagree, or if nothing can make the load balancer
/// internal as the field asks.
fn scope(
    controller: &IngressController,
    platform: PlatformSetup,
    template: &mut Service,
) -> Result<(Scope, Evidence), ConditionValue> {
    let scope_annotations = platform.profile().scope_annotations;
    let declared = controller.spec.load_balancer().and_then(|lb| lb.scope);
    let settings = controller.spec.service.clone().unwrap_or_default();
    // On a platform without scope annotations, only the user's own settings can select a private
    // address.
    let may_choose_pool = !settings.annotations.is_empty()
        || !settings.labels.is_empty()
        || settings.load_balancer_ip.is_some();
    if declared == Some(Scope::Internal) && scope_annotations.is_empty() && !may_choose_pool {
        return Err(ConditionValue::no(
            Reason::ScopeUnsupported,
            format!(
                "scope: Internal means nothing on platform {platform}, and the load balancer would \
                 be public; put what your load balancer needs for a private address in \
                 spec.service.annotations, labels or loadBalancerIP"
            ),
        ));
    }
    let mut agreed = declared.map(|scope| (scope, format!("scope: {scope}")));
    for scope_annotation in scope_annotations {
        let Some(value) = template.annotations_mut().get_mut(scope_annotation.key) else {
            continue;
        };
        // A mistyped value, such as "True", does not set the scope, and is normally ignored. With
        // `scope: Internal`, it is corrected if it looks like a request for an internal load
        // balancer, and is a contradiction otherwise.
        if scope_annotation.is_typo(value) {
            if declared != Some(Scope::Internal) {
                continue;
            }
            if spelling::means_internal(value) {
                scope_annotation.internal.clone_into(value);
            }
        }
        let stated = (scope_annotation.read)(value);
        let (scope, stated_by) =
            agreed.get_or_insert((stated, format!("{}: {value:?}", scope_annotation.key)));
        if *scope != stated {
            return Err(to_refusal(ConfigureError::Contradiction {
                key: scope_annotation.key,
                value: value.clone(),
                field: stated_by.clone(),
            }));
        }
    }
    let stated = agreed
        .map(|(scope, _)| scope)
        .or(platform.profile().class_scope(template));
    Ok(
        stated.map_or((Scope::External, Evidence::Default), |scope| {
            (scope, Evidence::Declared)
        }),
    )
}

/// Returns the spec's `providerParameters`. Parameters for another platform are refused, because
/// they would otherwise be ignored silently.
fn parameters(
    controller: &IngressController,
    platform: PlatformSetup,
) -> Result<ProviderParameters, ConditionValue> {
    let load_balancer = controller.spec.load_balancer();
    let parameters = load_balancer.and_then(|lb| lb.provider_parameters.clone());
    let parameters = parameters.unwrap_or_default();
    let ours = platform.profile().provider_types;
    let foreign = parameters.providers().find(|named| !ours.contains(named));
    match foreign {
        None => Ok(parameters),
        Some(other) => Err(invalid(format!(
            "spec.endpointPublishingStrategy.loadBalancer.providerParameters are for {other}, \
             but the platform is {platform}; drop them"
        ))),
    }
}
