//! Validates a router shard, which is an additional OpenShift router that serves some of the
//! cluster's Routes. This file also plans the shard's "native" IngressController, an object of
//! OpenShift's own kind of that name. OpenShift's ingress operator runs the routers from that
//! object. The object has the publishing strategy `Private`, so OpenShift creates no load balancer,
//! and lbsteward owns the Service in front of the routers.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;
use serde_json::json;

use super::{
    defaults::NLB_TUNNEL_TIMEOUT,
    native::{self, POD_LABEL, native_key},
    object::OpenShiftObject,
};
use crate::{
    api::{AwsType, IngressController, RouterProtocol, validate},
    condition::{ConditionValue, Reason},
    ledger::{Ledger, ShardDefault},
    naming::{ROUTER_NAMESPACE, is_shard},
    plan::{input::PlanInput, write::Write},
    platform::aws,
    string_map::StringMap,
};

/// Returns the selector for the shard's router pods.
pub fn selector(controller: &IngressController) -> StringMap {
    StringMap::from([(POD_LABEL.to_owned(), controller.name_any())])
}

/// Validates a shard's spec. For any other IngressController, checks that it has no router
/// settings.
pub fn check(input: PlanInput) -> Result<(), ConditionValue> {
    let PlanInput {
        controller,
        observed,
        ..
    } = input;
    let invalid = |problem: String| Err(ConditionValue::no(Reason::InvalidSpec, problem));
    let Some(key) = native_key(controller).filter(|_| is_shard(controller)) else {
        return match controller.spec.router_settings().keys().next() {
            Some(field) => invalid(format!(
                "spec.{field} is for an OpenShift shard, which has no spec.selector and is in namespace {ROUTER_NAMESPACE}"
            )),
            None => Ok(()),
        };
    };
    let (domain, current_domain) = (
        &controller.spec.domain,
        &observed.native.spec(controller)["domain"],
    );
    if matches!(observed.native, OpenShiftObject::Unserved) {
        invalid("spec.selector is missing, and without OpenShift's ingress operator this cannot be a shard".into())
    } else if domain.is_none() {
        invalid("spec.domain is missing; a shard needs a domain of its own".into())
    } else if !validate::is_label_value(&key.name) {
        invalid("metadata.name of a shard may have at most 63 characters".into())
    } else if current_domain.is_string() && *current_domain != json!(domain) {
        invalid(format!(
            "spec.domain was {current_domain}, and OpenShift cannot change a shard's domain; create another shard"
        ))
    } else {
        observed.native.check_not_foreign(controller, &key)
    }
}

/// Returns the write that creates or updates the shard's native IngressController. `active` is the
/// Service that carries the traffic. The routers are set to expect the PROXY protocol only if that
/// Service's load balancer sends it.
pub fn write_native(input: PlanInput, active: &Service) -> Option<Write> {
    let PlanInput {
        controller,
        cluster,
        observed,
        ..
    } = input;
    let key = native_key(controller).filter(|_| is_shard(controller))?;
    let sends_proxy = (cluster.platform.profile().sends_proxy_protocol)(active);
    let protocol = if sends_proxy {
        RouterProtocol::Proxy
    } else {
        RouterProtocol::Tcp
    };
    let mut spec = controller.spec.router_settings();
    let has_default_timeout =
        Ledger::of(active).is_ok_and(|it| it.defaults.contains(&ShardDefault::TunnelTimeout));
    if has_default_timeout
        && aws::requested_type(active) == AwsType::Nlb
        && let Some(options) = spec
            .entry("tuningOptions")
            .or_insert(json!({}))
            .as_object_mut()
    {
        options
            .entry("tunnelTimeout")
            .or_insert(json!(NLB_TUNNEL_TIMEOUT));
    }
    spec.insert("domain".to_owned(), json!(controller.spec.domain));
    let strategy = json!({"type": "Private", "private": {"protocol": protocol}});
    spec.insert("endpointPublishingStrategy".to_owned(), strategy);
    observed
        .native
        .write(controller, key, Some(spec), |native| {
            input.set_owner(native);
            native::request_recheck(input, native);
        })
}
