//! Computes plans. A plan is the list of writes that one object needs, together with the facts to
//! report about it. Planning does no I/O, so `run`, `render`, `audit` and the webhook all use it.
//!
//! `owned` plans the Services that lbsteward creates, `existing` plans objects that another tool or
//! team owns, and `direct` plans the Ingresses or the Gateway of one load balancer together.

mod annotations;
mod default_class;
pub mod deletion;
mod denied;
mod direct;
mod dispatch;
mod existing;
mod facts;
mod input;
mod last_admitted;
pub mod openshift;
mod output;
mod owned;
mod preview;
pub mod quota;
mod tagging;
mod view;
mod write;

pub use crate::frontend::configuration::RETRY;
pub use default_class::DefaultClass;
pub use direct::plan_stack;
pub use dispatch::{plan, plan_for, plan_policy_only, plan_refused};
pub use existing::{asks_for_retry, first_claimant};
pub use input::{Cluster, GlobalTags, ObservedState, OwnerReverts};
pub use last_admitted::HELD_SCOPE;
pub use output::{Plan, Role};
pub use owned::{ImportedService, claimed_by, import_service};
pub use tagging::requested;
pub use view::{ClusterView, index_keys};
pub use write::{Step, Write, differences};
