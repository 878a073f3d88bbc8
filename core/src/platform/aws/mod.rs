//! The platform profile for AWS, where either the cloud controller or the AWS Load Balancer
//! Controller (LBC) creates a Service's load balancer. `configure` translates an
//! IngressController's spec into annotations. `controller` describes how each controller interprets
//! those annotations.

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
