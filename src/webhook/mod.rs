//! The optional mutating admission webhook, which lets other people's Services and Ingresses be born tagged.

mod review;
mod server;

pub use review::Webhook;
pub use server::serve;
