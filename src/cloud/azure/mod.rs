//! The Azure client. On Azure, a cluster's Services share a load balancer, and each Service has
//! frontend IP configurations on it. lbsteward reads those, and tags only the public IPs that were
//! created for a single Service.

mod credentials;
mod frontends;
mod provider;

pub use provider::Azure;
