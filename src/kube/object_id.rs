//! Names any object that is reconciled.

use kube::{Resource, api::DynamicObject, runtime::reflector::ObjectRef};

/// Any object that is reconciled.
pub type Subject = ObjectRef<DynamicObject>;

pub fn subject<K: Resource<DynamicType = ()>>(object: &K) -> Subject {
    ObjectRef::from_obj(object).erase()
}

pub fn kind_of(subject: &Subject) -> &str {
    &subject.dyntype.kind
}
