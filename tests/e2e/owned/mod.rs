//! Services that lbsteward owns.

mod adoption;
mod dns;
mod exposure;
mod ownership;
mod retention;
mod scope;
mod service;
