//! Locates "native" IngressControllers, and reads whether OpenShift has admitted them. A native
//! IngressController is an object of OpenShift's own kind of that name, from which OpenShift's
//! ingress operator runs routers. lbsteward creates one for each router shard. A shard is an
//! additional OpenShift router that serves some of the cluster's Routes.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::{ResourceExt, core::DynamicObject};
use serde_json::Value;

use super::object::{ObjectKey, OpenShiftObject};
use crate::{
    api::{self, IngressController, validate},
    naming::{self, OPERATOR_NAMESPACE, ROUTER_NAMESPACE, is_shard},
    plan::input::PlanInput,
    sync::RESYNC_REQUESTED,
};

/// How often to read a native IngressController that lbsteward did not create. No watch covers
/// those objects.
pub const RECHECK_INTERVAL: SignedDuration = SignedDuration::from_secs(60);

/// Returns the key of a native IngressController that someone else created and that `controller`
/// depends on.
///
/// - If `controller` selects the pods of an OpenShift router, it is that router's object.
/// - If OpenShift refuses a shard because its domain is taken, it is the object with that domain.
/// - If OpenShift has not reported on a shard, it is `default`, whose status shows whether the
///   ingress operator is running.
pub fn neighbour_key(
    controller: &IngressController,
    native: &OpenShiftObject,
) -> Option<ObjectKey> {
    let name = match native
        .if_owned_by(controller)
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

/// Returns the object's `Admitted` condition, whatever its status.
pub fn admitted(native: &DynamicObject) -> Option<&Value> {
    let conditions = native.data["status"]["conditions"].as_array()?;
    conditions.iter().find(|it| it["type"] == "Admitted")
}

pub fn is_refused(native: &DynamicObject) -> bool {
    admitted(native).is_some_and(|it| it["status"] == "False")
}

/// If OpenShift refuses `native` because its domain is taken, returns the name of the native
/// IngressController that has the domain.
pub fn rival(native: &DynamicObject) -> Option<&str> {
    let message = admitted(native).filter(|_| is_refused(native))?["message"].as_str()?;
    let name = message.split_once("conflicts with: ")?.1;
    name.split([',', ']', ' '])
        .next()
        .filter(|it| validate::is_dns_name(it))
}

/// Writes a timestamp annotation to a refused `native` once the object that had its domain is gone.
/// OpenShift reconsiders a refused object only when that object itself changes. The timestamp is
/// renewed at most once per [`RECHECK_INTERVAL`].
pub fn request_recheck(input: PlanInput, native: &mut DynamicObject) {
    let now = input.observed.now;
    let last = native
        .annotations()
        .get(RESYNC_REQUESTED)
        .and_then(|it| it.parse::<Timestamp>().ok());
    let is_due = last.is_none_or(|last| now.duration_since(last).abs() >= RECHECK_INTERVAL);
    if is_due
        && rival(native).is_some()
        && matches!(input.observed.neighbour, OpenShiftObject::Absent)
    {
        native
            .annotations_mut()
            .insert(RESYNC_REQUESTED.to_owned(), now.to_string());
    }
}

/// The label on router pods that holds the name of their native IngressController.
pub const POD_LABEL: &str = "ingresscontroller.operator.openshift.io/deployment-ingresscontroller";

/// The finalizer on lbsteward's IngressController for a shard. If an edit would turn the shard into
/// an ordinary IngressController, lbsteward refuses the edit. The finalizer stays, and so still
/// identifies the object as a shard.
pub const FINALIZER: &str = "lbsteward.io/shard";

/// Returns the key of the shard's native IngressController. Returns `None` if `controller` is not a
/// shard and does not have a shard's finalizer.
pub fn native_key(controller: &IngressController) -> Option<ObjectKey> {
    (is_shard(controller) || has_finalizer(controller))
        .then(|| key_of_native(controller.name_any()))
}

pub fn key_of_native(name: String) -> ObjectKey {
    ObjectKey {
        resource: api::native_controller_resource(),
        namespace: OPERATOR_NAMESPACE.to_owned(),
        name,
    }
}

/// Whether `controller` has a shard's finalizer.
pub fn has_finalizer(controller: &IngressController) -> bool {
    controller.finalizers().iter().any(|name| name == FINALIZER)
}
