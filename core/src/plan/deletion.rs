//! What goes with an IngressController, and the ways of saying that it must not.

use std::sync::Arc;

use k8s_openapi::{api::core::v1::Service, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use kube::{ResourceExt, core::DynamicObject};

use super::{
    input::Observed,
    last_admitted::LastAdmitted,
    openshift::{
        dns,
        native::{self, FINALIZER},
    },
    write::{Step, Write},
};
use crate::{
    api::{self, DeletionPolicy, IngressController},
    naming, ownership,
};

/// On an object that is deleted with `--cascade=orphan`, until the garbage collector has let its dependents go.
const ORPHAN: &str = "orphan";

/// The writes that make `Retain` true. They come before all others, also while paused.
pub fn release(controller: &IngressController, observed: &Observed) -> Vec<Write> {
    if controller.spec.deletion_policy != DeletionPolicy::Retain {
        return Vec::new();
    }
    let services = services(controller, observed).filter_map(|live| {
        let mut next = Service::clone(live);
        ownership::disown(&mut next.metadata);
        Step::between(Some(live), Some(next)).map(Write::Service)
    });
    let openshift_objects = [
        (&observed.record, api::dns_record_resource()),
        (&observed.native, api::native_controller_resource()),
    ];
    let openshift_objects =
        openshift_objects
            .into_iter()
            .filter_map(|(openshift_object, resource)| {
                let live = openshift_object.ours(controller)?;
                let mut next = DynamicObject::clone(live);
                ownership::disown(&mut next.metadata);
                Some(Write::OpenShiftObject(
                    resource,
                    Step::between(Some(live), Some(next))?,
                ))
            });
    services.chain(openshift_objects).collect()
}

/// The IngressController with its finalizer put on or taken off, if that is due. It goes on before
/// anything is created, but only once `may_own`, and comes off after [`teardown`].
pub fn refinalized(controller: &IngressController, may_own: bool) -> Option<IngressController> {
    let has = native::is_finalized(controller);
    let needs = (has || (naming::is_shard(controller) && may_own))
        && controller.spec.deletion_policy == DeletionPolicy::Delete
        && controller.metadata.deletion_timestamp.is_none();
    (needs != has).then(|| {
        let mut next = controller.clone();
        next.finalizers_mut().retain(|name| name != FINALIZER);
        next.finalizers_mut()
            .extend(needs.then(|| FINALIZER.to_owned()));
        next
    })
}

/// What goes with a shard that is being deleted.
pub fn teardown(controller: &IngressController, observed: &Observed) -> Vec<Write> {
    let Some(key) = native::native_key(controller) else {
        return Vec::new();
    };
    if !native::is_finalized(controller)
        || controller.spec.deletion_policy == DeletionPolicy::Retain
        || is_orphaning(controller, observed)
    {
        return Vec::new();
    }
    let record = dns::remove_record(controller, &observed.record);
    if let Some(first @ Write::OpenShiftObject(_, Step::Update { .. })) = record {
        return vec![first];
    }
    let services =
        services(controller, observed).map(|it| Write::Service(Step::Delete(it.clone())));
    (record.into_iter())
        .chain(services)
        .chain(observed.native.write(controller, key, None, |_| ()))
        .collect()
}

/// The garbage collector may be done before the operator looks. All that then shows of
/// `--cascade=orphan` is that the dependents have lost their owner references.
fn is_orphaning(controller: &IngressController, observed: &Observed) -> bool {
    let openshift_objects = [&observed.record, &observed.native].map(|it| it.ours(controller));
    let dependents: Vec<&ObjectMeta> = (services(controller, observed).map(|it| &it.metadata))
        .chain(
            openshift_objects
                .into_iter()
                .flatten()
                .map(|it| &it.metadata),
        )
        .filter(|it| it.namespace == controller.metadata.namespace)
        .collect();
    // An older release put no reference on the native object.
    let had_references = naming::home(controller) == controller.namespace()
        || LastAdmitted::of(controller).is_some_and(|it| it.was_admitted());
    controller.finalizers().iter().any(|name| name == ORPHAN)
        || (had_references
            && !dependents.is_empty()
            && !dependents
                .iter()
                .any(|it| ownership::refers_to(it, controller)))
}

fn services<'a>(
    controller: &'a IngressController,
    observed: &'a Observed,
) -> impl Iterator<Item = &'a Arc<Service>> {
    observed
        .services
        .iter()
        .filter(|service| ownership::is_owned_by(service, controller))
}
