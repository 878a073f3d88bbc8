//! Services of lbsteward's own.

mod dns;
mod exposure;
mod ownership;
mod retention;
mod scope;
mod service;
