//! Reads and updates the tags of a Gateway that the AWS Load Balancer Controller serves.
//!
//! A Service or an Ingress has its tags and its ledger (the record of what lbsteward wrote) in its
//! own annotations. A Gateway has both in its LoadBalancerConfiguration, so that one write stores
//! them together. To let the same code handle all three kinds, lbsteward copies both into the
//! annotations of its in-memory Gateway, and [`OwnConfiguration::after`] converts the edited
//! annotations back into a LoadBalancerConfiguration.

use std::sync::Arc;

use kube::{ResourceExt, core::DynamicObject};
use serde_json::{Value, json};

use super::objects::{ObjectKey, ObjectKind, Objects, object_key};
use crate::{api::DROP_RETAINED, string_map::StringMap, tags::annotation::Spacing};

/// The annotation that holds the configuration's `spec.tags` on the in-memory Gateway. It is never
/// written to the API server.
pub const TAGS: &str = "spec.tags";
/// The annotation with which a user makes lbsteward write reverted keys again. lbsteward stops
/// writing a tag or an annotation if the tool that owns the object keeps reverting it.
pub const RETRY: &str = "lbsteward.io/retry";
/// The annotation on a LoadBalancerConfiguration that holds the UID of the last Gateway whose tags
/// lbsteward stored there.
const GATEWAY: &str = "lbsteward.io/gateway-uid";

/// A LoadBalancerConfiguration that exactly one Gateway refers to, so that lbsteward can write that
/// Gateway's tags to it.
#[derive(Debug, Clone, PartialEq)]
pub struct OwnConfiguration {
    pub object: Arc<DynamicObject>,
    /// The configurations that the Gateway referred to earlier, and whose tags have not been copied
    /// to `object` yet.
    pub former: Vec<Arc<DynamicObject>>,
    /// Where a user should put a tag, for messages. An example is "spec.tags of
    /// LoadBalancerConfiguration shop/edge".
    pub place: String,
}

impl OwnConfiguration {
    /// Wraps the LoadBalancerConfiguration `object`. Also copies the configuration's tags, and the
    /// state annotations that lbsteward keeps on it, into the annotations of `gateway`.
    pub(super) fn attach(
        objects: &Objects,
        object: &Arc<DynamicObject>,
        gateway: &mut DynamicObject,
        place: String,
    ) -> Self {
        let stored = object.annotations().clone().into_iter();
        let annotations = gateway.annotations_mut();
        annotations.extend(stored.filter(|(key, _)| is_state_annotation(key)));
        let entries = tags(object);
        if !entries.is_empty() {
            annotations.insert(TAGS.to_owned(), Spacing::Exact.format(&entries));
        }
        // A user may set `DROP_RETAINED` on the Gateway or on its configuration, so join the lists.
        if let Some(keys) = object.annotations().get(DROP_RETAINED) {
            *annotations.entry(DROP_RETAINED.to_owned()).or_default() += &format!(",{keys}");
        }
        let is_former = |it: &&Arc<DynamicObject>| {
            it.metadata.name != object.metadata.name && holds_tags_of(it, gateway)
        };
        let namespace = object.namespace().unwrap_or_default();
        let all = objects.in_namespace(ObjectKind::LoadBalancerConfiguration, &namespace);
        Self {
            object: object.clone(),
            former: all.filter(is_former).cloned().collect(),
            place,
        }
    }

    /// Returns the configuration with the tags and lbsteward's annotations taken from `planned`,
    /// the desired annotations of the in-memory Gateway. This is the inverse of `attach`. It also
    /// removes [`RETRY`], and records `gateway_uid` if there is any state to store.
    pub fn after(&self, planned: &StringMap, gateway_uid: Option<&String>) -> DynamicObject {
        let mut next = DynamicObject::clone(&self.object);
        let state = planned
            .clone()
            .into_iter()
            .filter(|(key, _)| is_state_annotation(key));
        let mut state: StringMap = state.collect();
        let uid = gateway_uid.filter(|_| !state.is_empty());
        state.extend(uid.map(|uid| (GATEWAY.to_owned(), uid.clone())));
        let annotations = next.annotations_mut();
        annotations.retain(|key, _| !is_state_annotation(key) && key != RETRY && key != GATEWAY);
        annotations.extend(state);
        next.metadata.annotations.take_if(|it| it.is_empty());
        let entries = Spacing::Exact.parse(planned.get(TAGS).map_or("", String::as_str));
        if entries != tags(&self.object) {
            json_patch::merge(&mut next.data, &json!({"spec": {"tags": null}}));
            if !entries.is_empty() {
                next.data["spec"]["tags"] = json!(entries);
            }
        }
        next
    }
}

/// Returns a Gateway's former configuration without the annotation that links it to the Gateway.
/// Use this once the tags have been copied to the new configuration.
pub fn released(former: &DynamicObject) -> DynamicObject {
    let mut next = former.clone();
    next.annotations_mut().remove(GATEWAY);
    next
}

/// Whether this Gateway is the last one whose tags lbsteward stored in the configuration.
fn holds_tags_of(configuration: &DynamicObject, gateway: &DynamicObject) -> bool {
    let uid = configuration.annotations().get(GATEWAY);
    uid.is_some() && uid == gateway.metadata.uid.as_ref()
}

/// Whether this is an annotation in which lbsteward keeps an object's state, such as the ledger.
/// `DROP_RETAINED` and `RETRY` are a user's requests, and `GATEWAY` describes the configuration.
fn is_state_annotation(key: &str) -> bool {
    key.starts_with("lbsteward.io/") && ![DROP_RETAINED, RETRY, GATEWAY].contains(&key)
}

/// Removes lbsteward's state annotations and [`TAGS`] from the in-memory Gateway. These annotations
/// are valid only when they are copied from the Gateway's configuration.
pub(super) fn remove_state_annotations(gateway: &mut DynamicObject) {
    if let Some(annotations) = &mut gateway.metadata.annotations {
        annotations.retain(|key, _| !is_state_annotation(key) && key != TAGS);
    }
}

pub(super) fn tags(configuration: &DynamicObject) -> StringMap {
    let entries = configuration.data["spec"]["tags"].as_object();
    let entry = |(key, value): (&String, &Value)| Some((key.clone(), value.as_str()?.to_owned()));
    entries.into_iter().flatten().filter_map(entry).collect()
}

/// Returns the GatewayClasses and the other Gateways that refer to a configuration, each as
/// `KIND NAME`. Gateways that are being deleted are included, because their load balancers may
/// still serve traffic.
pub(super) fn other_users(
    objects: &Objects,
    configuration: &DynamicObject,
    gateway: &DynamicObject,
) -> Vec<String> {
    let namespace = configuration.namespace().unwrap_or_default();
    let name = configuration.name_any();
    // The AWS Load Balancer Controller uses only the name in a reference, and ignores the kind.
    // So if the class belongs to that controller, a reference of any kind counts.
    let refers_to_it = |reference: &Value, class_name: &str| {
        let is_for_aws = || {
            let class = objects.get(ObjectKind::GatewayClass, "", class_name);
            let controller = class.and_then(|it| it.data["spec"]["controllerName"].as_str());
            controller.is_some_and(|it| it.starts_with("gateway.k8s.aws/"))
        };
        reference["name"] == name
            && (reference["kind"] == "LoadBalancerConfiguration" || is_for_aws())
    };
    let classes = classes_naming(objects, &namespace, &name)
        .filter(|it| refers_to_it(&it.data["spec"]["parametersRef"], &it.name_any()));
    let neighbours = objects.in_namespace(ObjectKind::Gateway, &namespace);
    let gateways = neighbours.filter(|it| {
        let class_name = it.data["spec"]["gatewayClassName"].as_str().unwrap_or("");
        it.metadata.name != gateway.metadata.name && refers_to_it(own_reference(it), class_name)
    });
    let classes = classes.map(|it| format!("GatewayClass {}", it.name_any()));
    let gateways = gateways.map(|it| format!("Gateway {}", it.name_any()));
    classes.chain(gateways).collect()
}

/// Returns the Gateway's reference to its own configuration, as opposed to that of its class.
pub(super) fn own_reference(gateway: &DynamicObject) -> &Value {
    &gateway.data["spec"]["infrastructure"]["parametersRef"]
}

/// Returns the GatewayClasses whose `parametersRef` refers to this namespace and name.
fn classes_naming<'a>(
    objects: &'a Objects,
    namespace: &'a str,
    name: &'a str,
) -> impl Iterator<Item = &'a Arc<DynamicObject>> {
    objects.of_kind(ObjectKind::GatewayClass).filter(move |it| {
        let reference = &it.data["spec"]["parametersRef"];
        reference["name"] == name
            && (reference["namespace"].as_str()).is_none_or(|it| it == namespace)
    })
}

/// Returns the Gateways that a change to `object`, a Gateway or a configuration, can affect. These
/// are the Gateways that use the same configuration, or used it earlier.
///
/// Returns `None` if a GatewayClass refers to the configuration, because any Gateway may then be
/// affected.
pub(super) fn dependent_gateways(
    objects: &Objects,
    kind: ObjectKind,
    object: &DynamicObject,
) -> Option<Vec<ObjectKey>> {
    let name = match kind {
        ObjectKind::Gateway => own_reference(object)["name"].as_str(),
        _ => object.metadata.name.as_deref(),
    };
    let Some(name) = name else {
        return Some(Vec::new());
    };
    let namespace = object.namespace().unwrap_or_default();
    if classes_naming(objects, &namespace, name).next().is_some() {
        return None;
    }
    let neighbours = objects.in_namespace(ObjectKind::Gateway, &namespace);
    let dependents =
        neighbours.filter(|it| own_reference(it)["name"] == name || holds_tags_of(object, it));
    Some(Vec::from_iter(
        dependents.map(|it| object_key(ObjectKind::Gateway, it)),
    ))
}
