//! Translates the scope and `providerParameters.aws` of an IngressController into annotations on
//! its Service. It also sets the default health check annotations.

use super::{
    annotations::{
        EIPS, HEALTH_INTERVAL, IDLE_TIMEOUT, INTERNAL, PROXY_OFF, PROXY_ON, PROXY_PROTOCOL, SCHEME,
        SUBNETS, TARGET_GROUP_ATTRIBUTES, TYPE,
    },
    controller::{is_for_lbc, requested_type, sends_proxy_protocol},
};
use crate::{
    api::{
        AwsType, ClassicParameters, NetworkParameters, RouterProtocol, Scope, Subnets,
        schema::MAX_SUBNETS,
    },
    frontend::{alb::scheme, service::items},
    platform::draft::{ConfigureError, ServiceDraft},
};

const MAX_IDLE_SECONDS: u64 = 4000;

pub fn configure(draft: &mut ServiceDraft) -> Result<(), ConfigureError> {
    let parameters = draft.parameters.aws.clone().unwrap_or_default();
    if parameters.kind == Some(AwsType::Nlb) {
        draft.default(TYPE, "nlb");
    }
    let kind = requested_type(draft.service);
    if let Some(declared) = parameters.kind.filter(|&declared| declared != kind) {
        let field = format!("aws.type: {declared}");
        return Err(match draft.annotation(TYPE) {
            Some(_) => draft.contradiction(TYPE, &field),
            None => ConfigureError::Invalid(format!(
                "{field} cannot be built by this loadBalancerClass; drop one of them"
            )),
        });
    }

    // `aws-load-balancer-internal` is the only scope annotation that the cloud controller reads.
    // The AWS Load Balancer Controller reads it too.
    draft.annotate_internal(INTERNAL, "true");
    if is_for_lbc(draft.service) {
        // State the scheme, or the AWS Load Balancer Controller would default to internal.
        draft.default(SCHEME, scheme(draft.scope));
    }

    // These are OpenShift's health check settings. With them, a node that has no router pod stops
    // receiving traffic within seconds.
    draft.default(annotation!("healthcheck-timeout"), "4");
    draft.default(annotation!("healthcheck-unhealthy-threshold"), "2");
    draft.default(annotation!("healthcheck-healthy-threshold"), "2");
    match kind {
        AwsType::Classic => classic(draft, &parameters.classic_load_balancer.unwrap_or_default()),
        AwsType::Nlb => network(draft, &parameters.network_load_balancer.unwrap_or_default()),
    }
}

fn classic(draft: &mut ServiceDraft, parameters: &ClassicParameters) -> Result<(), ConfigureError> {
    draft.default(HEALTH_INTERVAL, "5");
    subnets(
        draft,
        parameters.subnets.as_ref(),
        "aws.classicLoadBalancer.subnets",
    )?;
    let field = "aws.classicLoadBalancer.protocol";
    match parameters.protocol {
        Some(RouterProtocol::Proxy) => draft.require(PROXY_PROTOCOL, "*", field)?,
        Some(RouterProtocol::Tcp) if sends_proxy_protocol(draft.service) => {
            return Err(draft.contradiction(PROXY_PROTOCOL, field));
        }
        None | Some(RouterProtocol::Unset) if draft.is_shard => draft.default(PROXY_PROTOCOL, "*"),
        _ => {}
    }

    let field = "aws.classicLoadBalancer.connectionIdleTimeout";
    let idle = parameters
        .connection_idle_timeout
        .as_deref()
        .unwrap_or("0s");
    match humantime::parse_duration(idle).map(|idle| idle.as_secs_f64().round() as u64) {
        Ok(0) => {}
        Ok(seconds @ ..=MAX_IDLE_SECONDS) => {
            draft.require(IDLE_TIMEOUT, &seconds.to_string(), field)?
        }
        _ => {
            return Err(ConfigureError::Invalid(format!(
                "{field}: {idle:?} must be a duration up to {MAX_IDLE_SECONDS}s"
            )));
        }
    }

    let spec = draft.service.spec.get_or_insert_default();
    if spec.load_balancer_class.is_none() {
        if spec
            .ip_family_policy
            .get_or_insert("SingleStack".to_owned())
            != "SingleStack"
        {
            return Err(ConfigureError::Invalid(
                "aws.type: Classic is IPv4 only; use NLB, or drop spec.service.ipFamilyPolicy"
                    .to_owned(),
            ));
        }
        spec.ip_families = Some(vec!["IPv4".to_owned()]);
    }
    Ok(())
}

fn network(draft: &mut ServiceDraft, parameters: &NetworkParameters) -> Result<(), ConfigureError> {
    // Older controllers accept only certain intervals for an NLB. Of those, 10 seconds is the
    // closest to the 5 seconds used for Classic.
    draft.default(HEALTH_INTERVAL, "10");
    subnets(
        draft,
        parameters.subnets.as_ref(),
        "aws.networkLoadBalancer.subnets",
    )?;

    let field = "aws.networkLoadBalancer.eipAllocations";
    require_list(draft, EIPS, &parameters.eip_allocations, field)?;
    let (eips, subnets) = (
        items(draft.service, EIPS).len(),
        items(draft.service, SUBNETS).len(),
    );
    if eips > 0 && draft.scope == Scope::Internal {
        return Err(ConfigureError::Invalid(format!(
            "{field} cannot be combined with scope: Internal; remove the Elastic IPs"
        )));
    }
    if eips > 0 && subnets > 0 && eips != subnets {
        return Err(ConfigureError::Invalid(format!(
            "{field} has {eips} entries for {subnets} subnets; give one for each"
        )));
    }

    let attributes = match parameters.protocol {
        Some(RouterProtocol::Proxy) => PROXY_ON,
        Some(RouterProtocol::Tcp) => PROXY_OFF,
        _ => return Ok(()),
    };
    let field = "aws.networkLoadBalancer.protocol";
    attributes
        .iter()
        .try_for_each(|item| draft.include(TARGET_GROUP_ATTRIBUTES, item, field))
}

fn subnets(
    draft: &mut ServiceDraft,
    subnets: Option<&Subnets>,
    field: &str,
) -> Result<(), ConfigureError> {
    let all = subnets.map(|subnets| [&subnets.ids[..], &subnets.names].concat());
    require_list(draft, SUBNETS, &all.unwrap_or_default(), field)
}

/// Sets the annotation `key` to `entries`, joined with commas. `field` is the field of the spec
/// that the entries come from, for use in error messages.
fn require_list(
    draft: &mut ServiceDraft,
    key: &'static str,
    entries: &[String],
    field: &str,
) -> Result<(), ConfigureError> {
    if entries.is_empty() {
        return Ok(());
    }
    draft.require(key, &entries.join(","), field)?;
    // `items` splits at commas and drops duplicate and empty entries, so a different count means
    // that an entry is invalid.
    if entries.len() > MAX_SUBNETS || items(draft.service, key).len() != entries.len() {
        return Err(ConfigureError::Invalid(format!(
            "{field} takes up to {MAX_SUBNETS} different entries, without commas"
        )));
    }
    Ok(())
}
