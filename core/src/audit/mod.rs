//! Judging load balancers without changing anything.

mod judge;
mod row;

pub use judge::audit;
pub use row::{Judgement, Row};
