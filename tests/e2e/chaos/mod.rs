//! Kills, faults and random walks.

mod crashes;
mod faults;
mod walk;
