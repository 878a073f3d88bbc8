//! Determines which IngressController owns a Service, and writes the owner references.
//!
//! Three things on a Service can identify its owner: an owner reference, the label [`OWNER_LABEL`],
//! and the ledger (the annotation in which lbsteward records what it wrote).

use k8s_openapi::{
    api::core::v1::{Namespace, Service},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference},
};
use kube::{Resource, ResourceExt};

use crate::{
    api::{DeletionPolicy, IngressController},
    ledger::{LEDGER, Ledger},
    naming::{OPERATOR_NAMESPACE, ROUTER_NAMESPACE, first_service_name, ordinal},
};

/// The label on a Service that holds the name of the IngressController that owns the Service.
pub const OWNER_LABEL: &str = "lbsteward.io/ingresscontroller";

/// Returns true if the reference points to any lbsteward IngressController.
pub fn is_controller_reference(reference: &OwnerReference) -> bool {
    reference.kind == IngressController::kind(&())
        && reference.api_version.split('/').next() == Some(&IngressController::group(&()))
}

/// Returns true if `object` has an owner reference with the UID of this IngressController.
pub fn refers_to(object: &ObjectMeta, controller: &IngressController) -> bool {
    let mut references = object.owner_references.iter().flatten();
    references.any(|it| Some(&it.uid) == controller.metadata.uid.as_ref())
}

/// Returns the namespace and name of the IngressController that a Service was created for.
///
/// The owner reference, the ledger and the label are each enough alone, so a manual edit that
/// removes one of them does not orphan the Service. No UID is compared, because a restore from
/// backup changes UIDs.
pub fn owner_of(service: &Service) -> Option<(String, String)> {
    let (namespace, own_name) = (service.namespace()?, service.metadata.name.as_deref()?);
    if let Some(name) = referenced_owner(service) {
        return Some((namespace, name.to_owned()));
    }
    let ledger = Ledger::of(service).unwrap_or_default();
    let name = (ledger.owner).or_else(|| service.labels().get(OWNER_LABEL).cloned())?;
    // If someone copies the Service under another name, the copy has the ledger and the label too.
    // Such a copy has no owner.
    if ordinal(&name, own_name).is_none() && ledger.name.as_deref() != Some(own_name) {
        return None;
    }
    // Only the Service of an OpenShift router shard can be in a different namespace from its owner.
    // In any other case `owner_namespace` must be forged, and is ignored.
    let shard_namespace = (ledger.owner_namespace)
        .filter(|it| it == OPERATOR_NAMESPACE && namespace == ROUTER_NAMESPACE);
    Some((shard_namespace.unwrap_or(namespace), name))
}

/// Returns the name of the IngressController in the Service's owner references, provided that the
/// Service's name is one that lbsteward would generate for that IngressController.
pub fn referenced_owner(service: &Service) -> Option<&str> {
    let own_name = service.metadata.name.as_deref()?;
    let mut references = service.owner_references().iter();
    let reference = references
        .find(|it| is_controller_reference(it) && ordinal(&it.name, own_name).is_some())?;
    Some(&reference.name)
}

pub fn is_owned_by(service: &Service, controller: &IngressController) -> bool {
    owner_of(service)
        == Some((
            controller.namespace().unwrap_or_default(),
            controller.name_any(),
        ))
}

/// Returns true if lbsteward may edit and delete the Service on behalf of this IngressController.
///
/// The owner label alone is enough only for the first Service and for the Service that carries the
/// traffic. Any other Service also needs an owner reference or a ledger, because someone who
/// creates a second Service by hand is likely to copy the labels.
pub fn is_managed_by(service: &Service, controller: &IngressController) -> bool {
    let name = service.name_any();
    let is_serving =
        name == first_service_name(controller) || controller.reported_service() == Some(&name);
    is_owned_by(service, controller)
        && (is_serving
            || referenced_owner(service).is_some()
            || service.annotations().contains_key(LEDGER))
}

/// Sets the object's owner references to match the IngressController's `deletionPolicy`. With
/// `Delete`, the IngressController and the Namespace both own the object. With `Retain`, or if the
/// object is in another namespace than the IngressController, neither does.
/// The reference to the IngressController exists to detect `kubectl delete --cascade=orphan`, which
/// removes it. The missing reference is the only lasting sign that the user asked to keep the
/// object. With that reference alone, the garbage collector would delete the object once the
/// IngressController is gone. The reference to the Namespace prevents that, because the object then
/// still has an owner.
pub fn write_owner(
    object: &mut ObjectMeta,
    controller: &IngressController,
    namespace_uid: Option<&str>,
) {
    let wanted = controller
        .controller_owner_ref(&())
        .filter(|_| controller.spec.deletion_policy == DeletionPolicy::Delete)
        // Kubernetes treats a reference to another namespace as dangling, and deletes the object.
        .filter(|_| object.namespace == controller.metadata.namespace)
        .map(|mut reference| {
            // `blockOwnerDeletion` needs permission to update the IngressController's finalizers.
            reference.block_owner_deletion = None;
            reference
        });
    if wanted.as_ref().is_none_or(|wanted| {
        let ours = object.owner_references.iter().flatten();
        !ours.filter(|it| is_controller_reference(it)).eq([wanted])
    }) {
        disown(object);
        if let Some(wanted) = wanted {
            object.owner_references.get_or_insert_default().push(wanted);
        }
    }
    add_namespace_owner(object, namespace_uid);
}

/// Adds the Namespace as a second owner of an object that an IngressController owns.
/// `namespace_uid` may be `None` only in commands that write nothing.
pub fn add_namespace_owner(object: &mut ObjectMeta, namespace_uid: Option<&str>) {
    let (Some(uid), Some(name), Some(references)) = (
        namespace_uid,
        &object.namespace,
        &mut object.owner_references,
    ) else {
        return;
    };
    if references.iter().any(is_controller_reference) && references.iter().all(|it| it.uid != uid) {
        // After a restore from backup, the object may refer to the Namespace of another cluster.
        references.retain(|it| !is_namespace_reference(it));
        references.push(OwnerReference {
            api_version: Namespace::api_version(&()).into(),
            kind: Namespace::kind(&()).into(),
            name: name.clone(),
            uid: uid.to_owned(),
            ..OwnerReference::default()
        });
    }
}

fn is_namespace_reference(reference: &OwnerReference) -> bool {
    reference.kind == Namespace::kind(&())
        && reference.api_version == Namespace::api_version(&())
        && reference.controller != Some(true)
}

/// Removes the owner references to the IngressController and to the Namespace.
pub fn disown(object: &mut ObjectMeta) {
    if let Some(references) = &mut object.owner_references {
        references.retain(|it| !is_controller_reference(it) && !is_namespace_reference(it));
    }
    object
        .owner_references
        .take_if(|references| references.is_empty());
}
