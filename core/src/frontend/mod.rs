//! Models frontends, the Kubernetes objects that get a load balancer: Services, Ingresses and
//! Gateways.
//!
//! A Service gets a load balancer of its own. An Ingress or a Gateway is either served through a
//! Service, or its controller creates a cloud load balancer directly for it. In the second case the
//! object is a [`DirectFrontend`].

pub mod alb;
pub mod alb_access;
pub(crate) mod alb_parts;
mod any;
mod catalog;
mod class;
mod classify;
pub mod configuration;
mod direct;
pub mod gateway;
mod id;
mod implied;
mod listeners;
mod objects;
pub mod service;
mod stacks;
#[cfg(test)]
mod stacks_tests;
pub mod table;

pub use any::{Frontend, Members};
pub use catalog::{Catalog, ingress_classes};
pub use class::{CLASS_ANNOTATION, Class, Classes, ClasslessHandler};
pub use classify::ServiceAddressLookup;
pub use direct::{DirectFrontend, Route, Stack, TagsPlace, WITHHELD, WithheldTag, withheld_tags};
pub use id::FrontendId;
pub use objects::{ObjectKey, ObjectKind, Objects, addresses, backends, object_key};
pub use stacks::{StackChanges, StackKey, Stacks};
