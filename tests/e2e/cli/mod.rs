//! The commands that run to an end.

mod audit;
mod help;
mod render;
