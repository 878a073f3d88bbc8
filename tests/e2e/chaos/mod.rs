//! Tests that kill the operator, make its requests fail, or apply random sequences of edits.

mod crashes;
mod faults;
mod walk;
