//! The optional mutating admission webhook. It adds the tags to Services and Ingresses that other
//! tools or teams create, so that their load balancers are tagged at creation.

mod review;
mod server;

pub use review::Webhook;
pub use server::serve;
