//! Names one frontend.

use kube::ResourceExt;

#[derive(Debug, Clone, PartialEq)]
pub struct FrontendId {
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

impl FrontendId {
    /// `None` for an object that the API server has not stored.
    pub fn of(object: &impl ResourceExt) -> Option<Self> {
        Some(Self {
            namespace: object.namespace()?,
            name: object.name_any(),
            uid: object.uid()?,
        })
    }
}
