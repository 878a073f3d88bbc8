//! The LoadBalancerConfiguration in which a Gateway's tags are kept.
//!
//! A Service or an Ingress has its tags and its ledger among its own annotations. A Gateway has both on its
//! configuration, so that one write stores them together. To let one planner serve all three, the catalog shows them as
//! annotations of the Gateway, and [`OwnConfiguration::after`] turns planned annotations back into a configuration.

use std::sync::Arc;

use kube::{ResourceExt, core::DynamicObject};
use serde_json::{Value, json};

use super::objects::{ObjectKey, ObjectKind, Objects, object_key};
use crate::{api::DROP_RETAINED, string_map::StringMap, tags::annotation::Spacing};

/// Among a Gateway's annotations, this key stands for `spec.tags` of its configuration. It is never stored.
pub const TAGS: &str = "spec.tags";
/// On someone else's object: try the yielded keys again.
pub const RETRY: &str = "lbsteward.io/retry";
/// On a configuration: the UID of the Gateway whose tags lbsteward last kept in it.
const GATEWAY: &str = "lbsteward.io/gateway-uid";

/// A LoadBalancerConfiguration that only one Gateway names.
#[derive(Debug, Clone, PartialEq)]
pub struct OwnConfiguration {
    pub object: Arc<DynamicObject>,
    /// The configurations that the Gateway named earlier, and whose tags have not followed it yet.
    pub former: Vec<Arc<DynamicObject>>,
    /// Where a user puts a tag, such as "spec.tags of LoadBalancerConfiguration shop/edge".
    pub place: String,
}

impl OwnConfiguration {
    /// Also gives `gateway` the configuration's tags and lbsteward's annotations.
    pub(super) fn attach(
        objects: &Objects,
        object: &Arc<DynamicObject>,
        gateway: &mut DynamicObject,
        place: String,
    ) -> Self {
        let ours = object.annotations().clone().into_iter();
        let annotations = gateway.annotations_mut();
        annotations.extend(ours.filter(|(key, _)| is_record(key)));
        let entries = tags(object);
        if !entries.is_empty() {
            annotations.insert(TAGS.to_owned(), Spacing::Exact.format(&entries));
        }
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

    /// Returns the configuration as it has to be for its Gateway to show these annotations.
    pub fn after(&self, planned: &StringMap, gateway_uid: Option<&String>) -> DynamicObject {
        let mut next = DynamicObject::clone(&self.object);
        let records = planned
            .clone()
            .into_iter()
            .filter(|(key, _)| is_record(key));
        let mut records: StringMap = records.collect();
        let uid = gateway_uid.filter(|_| !records.is_empty());
        records.extend(uid.map(|uid| (GATEWAY.to_owned(), uid.clone())));
        let annotations = next.annotations_mut();
        annotations.retain(|key, _| !is_record(key) && key != RETRY && key != GATEWAY);
        annotations.extend(records);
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

/// Returns a former configuration as it is once its tags have followed the Gateway.
pub fn released(former: &DynamicObject) -> DynamicObject {
    let mut next = former.clone();
    next.annotations_mut().remove(GATEWAY);
    next
}

/// Whether lbsteward last kept this Gateway's tags in the configuration.
fn holds_tags_of(configuration: &DynamicObject, gateway: &DynamicObject) -> bool {
    let uid = configuration.annotations().get(GATEWAY);
    uid.is_some() && uid == gateway.metadata.uid.as_ref()
}

/// Whether lbsteward itself writes this annotation for a frontend.
fn is_record(key: &str) -> bool {
    key.starts_with("lbsteward.io/") && ![DROP_RETAINED, RETRY, GATEWAY].contains(&key)
}

/// Removes the annotations that count only if they come from the Gateway's configuration.
pub(super) fn forget_records(gateway: &mut DynamicObject) {
    if let Some(annotations) = &mut gateway.metadata.annotations {
        annotations.retain(|key, _| !is_record(key) && key != TAGS);
    }
}

pub(super) fn tags(configuration: &DynamicObject) -> StringMap {
    let entries = configuration.data["spec"]["tags"].as_object();
    let entry = |(key, value): (&String, &Value)| Some((key.clone(), value.as_str()?.to_owned()));
    entries.into_iter().flatten().filter_map(entry).collect()
}

/// Returns the GatewayClasses and the other Gateways that name a configuration, each as `KIND NAME`. A Gateway that is
/// being deleted counts, because its load balancer may still serve.
pub(super) fn other_users(
    objects: &Objects,
    configuration: &DynamicObject,
    gateway: &DynamicObject,
) -> Vec<String> {
    let namespace = configuration.namespace().unwrap_or_default();
    let name = configuration.name_any();
    // The AWS Load Balancer Controller goes by the name alone, whatever kind stands beside it.
    let names_it = |reference: &Value, class_name: &str| {
        let is_for_aws = || {
            let class = objects.get(ObjectKind::GatewayClass, "", class_name);
            let controller = class.and_then(|it| it.data["spec"]["controllerName"].as_str());
            controller.is_some_and(|it| it.starts_with("gateway.k8s.aws/"))
        };
        reference["name"] == name
            && (reference["kind"] == "LoadBalancerConfiguration" || is_for_aws())
    };
    let classes = classes_naming(objects, &namespace, &name)
        .filter(|it| names_it(&it.data["spec"]["parametersRef"], &it.name_any()));
    let neighbours = objects.in_namespace(ObjectKind::Gateway, &namespace);
    let gateways = neighbours.filter(|it| {
        let class_name = it.data["spec"]["gatewayClassName"].as_str().unwrap_or("");
        it.metadata.name != gateway.metadata.name && names_it(own_reference(it), class_name)
    });
    let classes = classes.map(|it| format!("GatewayClass {}", it.name_any()));
    let gateways = gateways.map(|it| format!("Gateway {}", it.name_any()));
    classes.chain(gateways).collect()
}

/// Returns the reference by which a Gateway names its own configuration.
pub(super) fn own_reference(gateway: &DynamicObject) -> &Value {
    &gateway.data["spec"]["infrastructure"]["parametersRef"]
}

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

/// Returns the Gateways that depend on this Gateway or configuration, because they share the configuration or have
/// used it. It returns `None` if a GatewayClass names that configuration, as any Gateway may depend on it then.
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
