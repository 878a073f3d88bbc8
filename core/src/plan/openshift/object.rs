//! Plans writes to the OpenShift objects that lbsteward manages for an IngressController: a
//! DNSRecord, and OpenShift's own kind of IngressController. OpenShift's ingress operator adds
//! defaults to these objects, so lbsteward compares only the spec fields that it set itself.

use std::sync::Arc;

use kube::{
    ResourceExt,
    core::{ApiResource, DynamicObject},
};
use serde_json::{Map, Value, json};

use crate::{
    api::IngressController,
    condition::{ConditionValue, Reason},
    naming, ownership,
    plan::write::{Step, Write},
};

/// The annotation that holds `NAMESPACE/NAME` of the owning IngressController. An owner reference
/// would not work, because it cannot cross namespaces.
const OWNER: &str = "lbsteward.io/owner";

/// The annotation that holds the spec as lbsteward last wrote it. It distinguishes a field that
/// lbsteward no longer sets from a default that OpenShift added.
const APPLIED: &str = "lbsteward.io/applied";

/// The kind, namespace and name of an OpenShift object.
#[derive(Debug, Clone, PartialEq)]
pub struct ObjectKey {
    pub resource: ApiResource,
    pub namespace: String,
    pub name: String,
}

/// The result of looking up an `ObjectKey`.
#[derive(Debug, Clone, Default)]
pub enum OpenShiftObject {
    /// The cluster does not serve the kind, or the object was not looked up.
    #[default]
    Unserved,
    Absent,
    Present(Arc<DynamicObject>),
}

/// Returns the namespace and name of the IngressController that the object was created for.
pub fn openshift_owner(object: &impl ResourceExt) -> Option<(&str, &str)> {
    object.annotations().get(OWNER)?.split_once('/')
}

impl OpenShiftObject {
    /// Returns the object, if it exists and lbsteward created it for `controller`.
    pub fn if_owned_by(&self, controller: &IngressController) -> Option<&Arc<DynamicObject>> {
        let Self::Present(object) = self else {
            return None;
        };
        let owner = controller
            .metadata
            .namespace
            .as_deref()
            .zip(controller.metadata.name.as_deref());
        (openshift_owner(&**object) == owner).then_some(object)
    }

    /// Fails with a `Conflict` if the object exists but was not created for `controller`.
    pub fn check_not_foreign(
        &self,
        controller: &IngressController,
        key: &ObjectKey,
    ) -> Result<(), ConditionValue> {
        if matches!(self, Self::Present(_)) && self.if_owned_by(controller).is_none() {
            let ObjectKey {
                resource,
                namespace,
                name,
            } = key;
            return Err(ConditionValue::no(
                Reason::Conflict,
                format!(
                    "OpenShift's {} {namespace}/{name} exists, and was not created for this object; \
                     give this IngressController another name",
                    resource.kind
                ),
            ));
        }
        Ok(())
    }

    /// Returns the paths of the spec fields that lbsteward wrote but the API server dropped.
    pub fn ignored_fields(&self, controller: &IngressController) -> Vec<String> {
        self.if_owned_by(controller)
            .map_or(Vec::new(), |object| pruned_fields(object))
    }

    /// Returns the object's spec, or `Null` unless lbsteward created the object for `controller`.
    pub fn spec(&self, controller: &IngressController) -> &Value {
        self.if_owned_by(controller)
            .map_or(&Value::Null, |object| &object.data["spec"])
    }

    /// Returns the write that gives the object `spec`, or that deletes the object if `spec` is
    /// `None`. `finish` adds further metadata. There is no write if nothing would change, or if the
    /// object is already being deleted.
    pub fn write(
        &self,
        controller: &IngressController,
        key: ObjectKey,
        spec: Option<Map<String, Value>>,
        finish: impl FnOnce(&mut DynamicObject),
    ) -> Option<Write> {
        let live = self.if_owned_by(controller);
        if live.is_some_and(|live| live.metadata.deletion_timestamp.is_some()) {
            return None;
        }
        let next = spec.map(|spec| {
            let new = || DynamicObject::new(&key.name, &key.resource).within(&key.namespace);
            let mut next = live.map_or_else(new, |live| DynamicObject::clone(live));
            set_spec(&mut next, spec);
            let (namespace, name) = (
                controller.namespace().unwrap_or_default(),
                controller.name_any(),
            );
            next.annotations_mut()
                .insert(OWNER.to_owned(), format!("{namespace}/{name}"));
            next.labels_mut().insert(
                ownership::OWNER_LABEL.to_owned(),
                naming::label_value(&name),
            );
            finish(&mut next);
            next
        });
        Some(Write::OpenShiftObject(
            key.resource,
            Step::between(live, next)?,
        ))
    }
}

/// Returns the paths of the spec fields that lbsteward last wrote but the API server dropped. Empty
/// values are not listed, because OpenShift drops empty values whenever it updates the object.
pub fn pruned_fields(object: &DynamicObject) -> Vec<String> {
    fn missing(path: String, written: &Value, stored: &Value) -> Vec<String> {
        let is_empty = [
            json!(null),
            json!(false),
            json!(0),
            json!(""),
            json!([]),
            json!({}),
        ]
        .contains(written);
        match (written, stored) {
            (_, Value::Null) => Vec::from_iter((!is_empty).then_some(path)),
            (Value::Object(fields), _) => (fields.iter())
                .flat_map(|(name, value)| missing(format!("{path}.{name}"), value, &stored[name]))
                .collect(),
            (Value::Array(items), _) => (items.iter().enumerate())
                .flat_map(|(index, item)| missing(format!("{path}[{index}]"), item, &stored[index]))
                .collect(),
            _ => Vec::new(),
        }
    }
    let written = object
        .annotations()
        .get(APPLIED)
        .and_then(|it| serde_json::from_str(it).ok());
    missing(
        "spec".to_owned(),
        &written.unwrap_or_default(),
        &object.data["spec"],
    )
}

/// Merges `wanted` into the object's spec. Defaults that OpenShift added inside a field are kept as
/// long as lbsteward's value for that field is unchanged. A field that lbsteward set last time, and
/// that `wanted` lacks, is removed.
fn set_spec(object: &mut DynamicObject, wanted: Map<String, Value>) {
    let applied = object
        .annotations_mut()
        .insert(APPLIED.to_owned(), json!(wanted).to_string());
    let applied: Map<String, Value> = applied
        .and_then(|text| serde_json::from_str(&text).ok())
        .unwrap_or_default();
    let mut spec = object.data["spec"].as_object().cloned().unwrap_or_default();
    spec.retain(|field, live| match wanted.get(field) {
        Some(value) => applied.get(field) == Some(value) && has_value(field, live, value),
        None => !applied.contains_key(field),
    });
    for (field, value) in wanted {
        spec.entry(field).or_insert(value);
    }
    object.data["spec"] = Value::Object(spec);
}

/// Whether a live field has the wanted value. A label selector must match exactly, because an added
/// entry changes what it selects.
fn has_value(field: &str, live: &Value, wanted: &Value) -> bool {
    if field.ends_with("Selector") {
        live == wanted
    } else {
        contains(live, wanted)
    }
}

/// Whether `live` equals `wanted`, ignoring fields that only `live` has.
fn contains(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (Value::Object(_), Value::Object(wanted)) => wanted
            .iter()
            .all(|(field, value)| has_value(field, &live[field], value)),
        (Value::Array(live), Value::Array(wanted)) => {
            live.len() == wanted.len()
                && live
                    .iter()
                    .zip(wanted)
                    .all(|(live, wanted)| contains(live, wanted))
        }
        _ => live == wanted,
    }
}
