//! Names any object that is reconciled.

use std::{borrow::Borrow, sync::Arc};

use kube::{Resource, api::DynamicObject, runtime::reflector::ObjectRef};

/// Any object that is reconciled.
pub type ObjectId = ObjectRef<DynamicObject>;

pub fn object_id<K: Resource<DynamicType = ()>>(object: &K) -> ObjectId {
    ObjectRef::from_obj(object).erase()
}

pub fn kind_of(id: &ObjectId) -> &str {
    &id.dyntype.kind
}

/// Names an object of a known kind in one short string: its namespace, a slash and its name.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(Arc<str>);

impl Name {
    pub fn new(namespace: Option<&str>, name: &str) -> Self {
        Self(format!("{}/{name}", namespace.unwrap_or_default()).into())
    }

    pub fn of(object: &impl Resource) -> Self {
        let metadata = object.meta();
        Self::new(
            metadata.namespace.as_deref(),
            metadata.name.as_deref().unwrap_or_default(),
        )
    }

    pub fn text(&self) -> &Arc<str> {
        &self.0
    }

    pub fn namespace(&self) -> &str {
        self.0.split('/').next().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    pub fn id<K: Resource<DynamicType = ()>>(&self) -> ObjectId {
        ObjectRef::<K>::new(self.name())
            .within(self.namespace())
            .erase()
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}
