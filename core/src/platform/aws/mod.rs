//! AWS. `configure` turns the spec into annotations, and `controller` knows what each of its controllers
//! makes of them.

#[macro_use]
mod annotations;
mod access;
mod configure;
mod controller;
mod profile;
mod sources;
mod syntax;

pub use annotations::{
    AUTO_MODE_CLASS, HEALTH_INTERVAL, IDLE_TIMEOUT, LBC_CLASS, NAME, PROXY_PROTOCOL,
    TARGET_GROUP_ATTRIBUTES, TARGET_TYPE, TYPE,
};
pub use controller::requested_type;
pub use profile::PROFILE;
pub use syntax::{expected_instead_of, incomplete, overrules_attribute};
