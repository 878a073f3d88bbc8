//! Describes how each platform's controllers turn a Service into a load balancer: which annotations
//! they read, and what they cannot change in place. Each platform is described by one [`Profile`].
//! To add a platform, write its profile in a new file and list it in `registry.rs`.

mod access;
pub mod aws;
mod azure;
mod draft;
pub mod gcp;
mod ibm;
pub mod openshift;
mod openstack;
mod plain;
mod profile;
mod registry;
mod scope;
mod scope_annotation;
pub mod spelling;
mod tagging;
pub mod writable;

pub use draft::{ConfigureError, ServiceDraft};
pub use profile::{ADDRESS, CLASS, ImmutableProperty, Profile, SCOPE, TYPE};
pub use registry::{Platform, PlatformSetup};
pub use tagging::{OverwrittenTags, Tagging};
