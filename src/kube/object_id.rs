//! Names any object that is reconciled.

use kube::{Resource, api::DynamicObject, runtime::reflector::ObjectRef};

/// Any object that is reconciled.
pub type ObjectId = ObjectRef<DynamicObject>;

pub fn object_id<K: Resource<DynamicType = ()>>(object: &K) -> ObjectId {
    ObjectRef::from_obj(object).erase()
}

pub fn kind_of(id: &ObjectId) -> &str {
    &id.dyntype.kind
}
