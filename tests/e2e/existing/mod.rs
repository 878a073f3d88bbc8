//! Services that someone else owns.

mod annotations;
mod foreign_tags;
mod named;
mod policy_only;
mod webhook;
