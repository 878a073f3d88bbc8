//! OpenShift's own IngressControllers: where they are, and whether OpenShift has admitted them.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::{ResourceExt, core::DynamicObject};
use serde_json::Value;

use super::object::{ObjectKey, OpenShiftObject};
use crate::{
    api::{self, IngressController, validate},
    naming::{self, OPERATOR_NAMESPACE, ROUTER_NAMESPACE, is_shard},
    plan::input::PlanInput,
    sync::NUDGE,
};

/// No watch follows native objects that are not ours.
pub const LOOK_AGAIN: SignedDuration = SignedDuration::from_secs(60);

/// Someone else's native IngressController that bears on this one: the one whose routers it selects,
/// or that holds its shard's domain. While a shard has no verdict, it is the cluster's own.
pub fn neighbour_key(
    controller: &IngressController,
    native: &OpenShiftObject,
) -> Option<ObjectKey> {
    let name = match native
        .ours(controller)
        .filter(|_| naming::is_shard(controller))
    {
        Some(native) => match admitted(native) {
            None => "default",
            Some(_) => rival(native)?,
        },
        None if controller.namespace()? == ROUTER_NAMESPACE => {
            controller.spec.selector.as_ref()?.get(POD_LABEL)?
        }
        None => return None,
    };
    Some(key_of_native(name.to_owned()))
}

pub fn admitted(native: &DynamicObject) -> Option<&Value> {
    let conditions = native.data["status"]["conditions"].as_array()?;
    conditions.iter().find(|it| it["type"] == "Admitted")
}

pub fn is_refused(native: &DynamicObject) -> bool {
    admitted(native).is_some_and(|it| it["status"] == "False")
}

/// The native IngressController that had the domain first.
pub fn rival(native: &DynamicObject) -> Option<&str> {
    let message = admitted(native).filter(|_| is_refused(native))?["message"].as_str()?;
    let name = message.split_once("conflicts with: ")?.1;
    name.split([',', ']', ' '])
        .next()
        .filter(|it| validate::is_dns_name(it))
}

/// OpenShift looks at a refused object again only when it changes, not when its rival goes.
pub fn nudge(input: PlanInput, native: &mut DynamicObject) {
    let now = input.observed.now;
    let last = native
        .annotations()
        .get(NUDGE)
        .and_then(|it| it.parse::<Timestamp>().ok());
    let is_due = last.is_none_or(|last| now.duration_since(last).abs() >= LOOK_AGAIN);
    if is_due
        && rival(native).is_some()
        && matches!(input.observed.neighbour, OpenShiftObject::Absent)
    {
        native
            .annotations_mut()
            .insert(NUDGE.to_owned(), now.to_string());
    }
}

pub const POD_LABEL: &str = "ingresscontroller.operator.openshift.io/deployment-ingresscontroller";

/// A shard's finalizer. It stays while an edit that would make it no shard is refused.
pub const FINALIZER: &str = "lbsteward.io/shard";

/// `None` if there is no reason to look.
pub fn native_key(controller: &IngressController) -> Option<ObjectKey> {
    (is_shard(controller) || is_finalized(controller)).then(|| key_of_native(controller.name_any()))
}

pub fn key_of_native(name: String) -> ObjectKey {
    ObjectKey {
        resource: api::native_controller_resource(),
        namespace: OPERATOR_NAMESPACE.to_owned(),
        name,
    }
}

pub fn is_finalized(controller: &IngressController) -> bool {
    controller.finalizers().iter().any(|name| name == FINALIZER)
}
