//! What each platform's cloud controller understands. A platform is one [`Profile`] in one file, and a line
//! in `registry`.

mod access;
pub mod aws;
mod azure;
mod draft;
pub mod gcp;
mod ibm;
mod marker;
pub mod openshift;
mod openstack;
mod plain;
mod profile;
mod registry;
mod scope;
pub mod spelling;
mod tagging;
pub mod writable;

pub use draft::{Draft, Unmet};
pub use profile::{ADDRESS, CLASS, ImmutableProperty, Profile, SCOPE, TYPE};
pub use registry::{Platform, PlatformSetup};
pub use tagging::{Overwrites, Tagging};
