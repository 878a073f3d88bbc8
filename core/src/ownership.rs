//! The marks that show a Service to be an IngressController's own.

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

pub const OWNER_LABEL: &str = "lbsteward.io/ingresscontroller";

pub fn is_controller_reference(reference: &OwnerReference) -> bool {
    reference.kind == IngressController::kind(&())
        && reference.api_version.split('/').next() == Some(&IngressController::group(&()))
}

/// Whether `object` has an owner reference to this very IngressController.
pub fn refers_to(object: &ObjectMeta, controller: &IngressController) -> bool {
    let mut references = object.owner_references.iter().flatten();
    references.any(|it| Some(&it.uid) == controller.metadata.uid.as_ref())
}

/// The namespace and name of the IngressController that a Service was created for. Any one mark is
/// enough, so that a hand edit cannot orphan it, and none is a UID, so that a restore cannot either.
pub fn owner_of(service: &Service) -> Option<(String, String)> {
    let (namespace, own_name) = (service.namespace()?, service.metadata.name.as_deref()?);
    if let Some(name) = referenced_owner(service) {
        return Some((namespace, name.to_owned()));
    }
    let ledger = Ledger::of(service).unwrap_or_default();
    let name = (ledger.owner).or_else(|| service.labels().get(OWNER_LABEL).cloned())?;
    // A copy of our Service under another name carries the marks too.
    if ordinal(&name, own_name).is_none() && ledger.name.as_deref() != Some(own_name) {
        return None;
    }
    // Only a shard's Service stands apart from its owner. Any other such claim is forged.
    let elsewhere = (ledger.owner_namespace)
        .filter(|it| it == OPERATOR_NAMESPACE && namespace == ROUTER_NAMESPACE);
    Some((elsewhere.unwrap_or(namespace), name))
}

/// The IngressController that a Service has both an owner reference to and a name of.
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

/// Whether lbsteward may edit and delete the Service for this IngressController. The label alone is enough only for the
/// first Service and for the one that serves, because whoever makes a second one by hand is likely to copy the labels.
pub fn is_managed_by(service: &Service, controller: &IngressController) -> bool {
    let name = service.name_any();
    let is_serving =
        name == first_service_name(controller) || controller.reported_service() == Some(&name);
    is_owned_by(service, controller)
        && (is_serving
            || referenced_owner(service).is_some()
            || service.annotations().contains_key(LEDGER))
}

/// With `Delete` an object has two owners, and with `Retain` it has none.
///
/// The reference to the IngressController is the only lasting trace of `--cascade=orphan`, which removes
/// it. The reference to the Namespace keeps the garbage collector from ever deleting the object.
pub fn write_owner(
    object: &mut ObjectMeta,
    controller: &IngressController,
    namespace_uid: Option<&str>,
) {
    let wanted = controller
        .controller_owner_ref(&())
        .filter(|_| controller.spec.deletion_policy == DeletionPolicy::Delete)
        // A reference across namespaces counts as dangling, and would get the object deleted.
        .filter(|_| object.namespace == controller.metadata.namespace)
        .map(|mut reference| {
            // Blocking would need the right to update the IngressController's finalizers.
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

/// Makes the Namespace a second owner of an object that an IngressController owns. Only the commands that
/// write nothing may lack its UID.
pub fn add_namespace_owner(object: &mut ObjectMeta, namespace_uid: Option<&str>) {
    let (Some(uid), Some(name), Some(references)) = (
        namespace_uid,
        &object.namespace,
        &mut object.owner_references,
    ) else {
        return;
    };
    if references.iter().any(is_controller_reference) && references.iter().all(|it| it.uid != uid) {
        // A restore may have brought a reference to the namespace of another cluster.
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

pub fn disown(object: &mut ObjectMeta) {
    if let Some(references) = &mut object.owner_references {
        references.retain(|it| !is_controller_reference(it) && !is_namespace_reference(it));
    }
    object
        .owner_references
        .take_if(|references| references.is_empty());
}
