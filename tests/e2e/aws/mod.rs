//! The AWS API, its permissions, and the two controllers that build AWS load balancers.

mod access;
mod albs;
mod answers;
mod cluster_id;
mod credentials;
mod default_tags;
mod group_calls;
mod group_parts;
mod hand_set_tags;
mod iam;
mod lb_controller;
mod lookup;
mod parts;
mod resources;
mod unseen;
