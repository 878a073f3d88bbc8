//! Gathers the inputs for reconciling one IngressController: its Services, its OpenShift objects,
//! and what the operator remembers about them. Objects come from the caches where possible, and
//! otherwise from the API server.

use std::sync::Arc;

use k8s_openapi::{api::core::v1::Service, jiff::Timestamp};
use kube::{
    Api, Client, ResourceExt,
    api::{DynamicObject, ListParams},
};
use lbsteward_core::{
    api::{Infrastructure, IngressController, OpenShiftConfig},
    naming::{self, first_service_name},
    ownership,
    plan::{
        ClusterView, ObservedState, deletion,
        openshift::{
            dns, native,
            object::{ObjectKey, OpenShiftObject},
        },
    },
    sync::ExpectedTags,
};

use super::context::Context;
use crate::kube::{
    client::{scoped, within_deadline},
    discovery::is_served,
    object_id::ObjectId,
    watch::strip_metadata,
};

/// Gathers the inputs for an IngressController's reconcile. Returns `None` while a cache is known
/// to be stale.
pub async fn for_controller(
    controller: &IngressController,
    id: &ObjectId,
    context: &Context,
) -> kube::Result<Option<ObservedState>> {
    let Context { caches, writer, .. } = context;
    if writer.is_outdated(controller) {
        return Ok(None);
    }
    let mut services = caches.services_of(controller);
    if controller.metadata.deletion_timestamp.is_some() && deletion::has_finalizer(controller) {
        services = live_services(controller, &services, &writer.client).await?;
    }
    let existing = controller.spec.existing_service_name();
    let is_service_cached = services.iter().any(|service| match existing {
        Some(name) => service.name_any() == name,
        None => ownership::is_owned_by(service, controller),
    });
    if !is_service_cached {
        // The Service may still exist, so ask the API server. The cache may omit a Service that
        // lbsteward has never written to. It also omits a Service whose type was changed to one
        // that has no load balancer.
        let was_never_admitted = controller
            .status
            .as_ref()
            .is_none_or(|it| it.last_admitted.is_none());
        let named = existing.or(controller
            .spec
            .adopt_service_name()
            .filter(|_| was_never_admitted));
        let name = named.map_or_else(|| first_service_name(controller), str::to_owned);
        let api = scoped(
            &writer.client,
            naming::service_namespace(controller).as_deref(),
        );
        let mut uncached: Option<Service> = within_deadline(api.get_opt(&name)).await?;
        uncached.iter_mut().for_each(strip_metadata);
        services.retain(|service| service.name_any() != name);
        services.extend(uncached.map(Arc::new));
    }
    let Some(mut observed) =
        with_remembered_state(caches.observe_controller(controller, services), id, context)
    else {
        return Ok(None);
    };
    // The Service to adopt may already belong to another IngressController.
    if controller.spec.adopt_service.is_some() && !is_service_cached {
        observed
            .claimants
            .extend(observed.services.iter().filter_map(|it| caches.owner(it)));
    }
    // For an OpenShift router shard, `native` is OpenShift's own IngressController object.
    if let Some(key) = native::native_key(controller) {
        observed.native = openshift_object(&writer.client, &key).await?;
    }
    // Few IngressControllers have OpenShift objects, so those are read from the API server when
    // needed. Their watches serve only to trigger a reconcile.
    let key = dns::record_key(controller);
    if controller.spec.domain.is_some() || caches.has_record(&key) {
        observed.record = openshift_object(&writer.client, &key).await?;
    }
    // `neighbour` is another of OpenShift's IngressControllers that matters to this one, such as
    // the one that already has its domain.
    if let Some(key) = native::neighbour_key(controller, &observed.native) {
        observed.neighbour = openshift_object(&writer.client, &key).await?;
    }
    // OpenShift's settings are needed only if the DNSRecord was looked up and its kind is served.
    if !matches!(observed.record, OpenShiftObject::Unserved) {
        let dns = configuration(&writer.client, "DNS").await?;
        let is_new_shard = naming::is_shard(controller) && !is_service_cached;
        let ingress = if is_new_shard {
            configuration(&writer.client, "Ingress").await?
        } else {
            None
        };
        observed.openshift = OpenShiftConfig::of(dns.as_ref(), ingress.as_ref());
    }
    Ok(Some(observed))
}

/// Asks the API server for the Services of an IngressController that is being deleted.
///
/// The decision to delete or keep them is made only once, so that decision must not rely on the
/// cache. The cache may lack a Service that was just created, or still show an owner reference that
/// `--cascade=orphan` has removed.
async fn live_services(
    controller: &IngressController,
    cached: &[Arc<Service>],
    client: &Client,
) -> kube::Result<Vec<Arc<Service>>> {
    let owner = naming::label_value(&controller.name_any());
    let labelled = ListParams::default().labels(&format!("{}={owner}", ownership::OWNER_LABEL));
    let api: Api<Service> = scoped(client, naming::service_namespace(controller).as_deref());
    let mut services = within_deadline(api.list(&labelled)).await?.items;
    // Also read each cached Service that the list lacks, such as one whose label was removed.
    for service in cached {
        if services.iter().all(|it| it.uid() != service.uid()) {
            let api: Api<Service> = scoped(client, service.metadata.namespace.as_deref());
            services.extend(within_deadline(api.get_opt(&service.name_any())).await?);
        }
    }
    services.iter_mut().for_each(strip_metadata);
    Ok(services.into_iter().map(Arc::new).collect())
}

/// Reads one of OpenShift's cluster-wide configuration objects, such as `DNS` or `Ingress`. Like
/// the Infrastructure object, each is named `cluster`. Returns `None` if there is no such object.
async fn configuration(client: &Client, kind: &str) -> kube::Result<Option<DynamicObject>> {
    let api = Api::<DynamicObject>::all_with(client.clone(), &OpenShiftConfig::resource(kind));
    match within_deadline(api.get(Infrastructure::NAME)).await {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        answer => answer.map(Some),
    }
}

/// Adds to `observed` what the operator remembers about the objects and their load balancers.
/// Returns `None` if a cache is behind: it lacks the namespace, or lbsteward's last write to one of
/// the Services.
pub fn with_remembered_state(
    mut observed: ObservedState,
    id: &ObjectId,
    context: &Context,
) -> Option<ObservedState> {
    if observed
        .services
        .iter()
        .any(|it| context.writer.is_outdated(&**it))
        || observed.namespace.uid.is_none()
    {
        return None;
    }
    observed.now = Timestamp::now();
    let platform = context.settings.platform;
    for mut frontend in Vec::from_iter(observed.frontends()) {
        if let Some(reverts) = context.owner_reverts(id, &frontend) {
            reverts.restore_ledger(&mut frontend);
            observed.reverts = reverts;
        }
        let expected = ExpectedTags::of(&frontend, platform)
            .or_else(|| ExpectedTags::none(&frontend, platform));
        let last_sync = context.last_sync(id, &frontend, expected);
        observed.syncs.insert(frontend.name().to_owned(), last_sync);
    }
    Some(observed)
}

/// Returns whether the cached IngressController has the same resource version as the one on the API
/// server. If not, the watch will deliver the newer version.
pub async fn is_current(controller: &IngressController, client: &Client) -> kube::Result<bool> {
    let api: Api<IngressController> = scoped(client, controller.metadata.namespace.as_deref());
    let named = ListParams::default().fields(&format!("metadata.name={}", controller.name_any()));
    let stored = within_deadline(api.list_metadata(&named)).await?;
    Ok(stored
        .iter()
        .any(|it| it.resource_version() == controller.resource_version()))
}

async fn openshift_object(client: &Client, key: &ObjectKey) -> kube::Result<OpenShiftObject> {
    if !is_served(client, &key.resource).await? {
        return Ok(OpenShiftObject::Unserved);
    }
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), &key.namespace, &key.resource);
    Ok(match within_deadline(api.get_opt(&key.name)).await? {
        Some(object) => OpenShiftObject::Present(Arc::new(object)),
        None => OpenShiftObject::Absent,
    })
}
