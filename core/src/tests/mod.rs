//! The rules as a whole, against a few lines that stand in for a cluster.

mod abort;
mod adoption;
mod agreement;
mod deletion;
mod estate;
mod existing;
mod exposure;
mod exposure_policy;
mod foreign_tags;
mod invariants;
mod lb_controller;
mod nodes;
mod openshift;
mod owned;
mod platforms;
mod previews;
mod removals;
mod replacement;
mod replacement_steps;
mod restore;
mod retention;
mod scene;
mod simulation;
mod tag_policy;
mod up_to_date;
mod verdicts;
