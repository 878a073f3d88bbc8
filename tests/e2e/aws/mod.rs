//! AWS's API, its rights and its two controllers.

mod answers;
mod credentials;
mod iam;
mod lb_controller;
mod lookup;
mod parts;
mod resources;
