//! Services of lbsteward's own.

mod adoption;
mod dns;
mod exposure;
mod ownership;
mod retention;
mod scope;
mod service;
