//! Objects of OpenShift's kinds that lbsteward keeps for an IngressController. Their own operator
//! adds defaults to them, so only the spec fields that lbsteward set are compared.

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

/// `NAMESPACE/NAME` of the IngressController; an owner reference cannot cross namespaces.
const OWNER: &str = "lbsteward.io/owner";

/// The spec as lbsteward last wrote it, which tells a dropped field from a default.
const APPLIED: &str = "lbsteward.io/applied";

/// Where an object lives.
#[derive(Debug, Clone, PartialEq)]
pub struct ObjectKey {
    pub resource: ApiResource,
    pub namespace: String,
    pub name: String,
}

/// What was found there.
#[derive(Debug, Clone, Default)]
pub enum OpenShiftObject {
    /// The cluster does not serve the kind, or it was not looked for.
    #[default]
    Unserved,
    Absent,
    Present(Arc<DynamicObject>),
}

/// The namespace and name of the IngressController that an object was made for.
pub fn openshift_owner(object: &impl ResourceExt) -> Option<(&str, &str)> {
    object.annotations().get(OWNER)?.split_once('/')
}

impl OpenShiftObject {
    pub fn ours(&self, controller: &IngressController) -> Option<&Arc<DynamicObject>> {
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

    pub fn check_not_foreign(
        &self,
        controller: &IngressController,
        key: &ObjectKey,
    ) -> Result<(), ConditionValue> {
        if matches!(self, Self::Present(_)) && self.ours(controller).is_none() {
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

    /// Fields that lbsteward wrote and that the object lacks.
    pub fn ignored_fields(&self, controller: &IngressController) -> Vec<String> {
        self.ours(controller)
            .map_or(Vec::new(), |object| pruned_fields(object))
    }

    pub fn spec(&self, controller: &IngressController) -> &Value {
        self.ours(controller)
            .map_or(&Value::Null, |object| &object.data["spec"])
    }

    /// The write that gives the object `spec`, or with `None` removes it. `finish` completes its metadata.
    pub fn write(
        &self,
        controller: &IngressController,
        key: ObjectKey,
        spec: Option<Map<String, Value>>,
        finish: impl FnOnce(&mut DynamicObject),
    ) -> Option<Write> {
        let live = self.ours(controller);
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

/// The fields of the spec as lbsteward last wrote it that the API server did not keep. OpenShift's own
/// writes drop empty values, so those do not count.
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

/// What is added to a label selector is no default: it changes what is selected.
fn has_value(field: &str, live: &Value, wanted: &Value) -> bool {
    if field.ends_with("Selector") {
        live == wanted
    } else {
        contains(live, wanted)
    }
}

/// Whether `live` is `wanted` but for added fields.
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
