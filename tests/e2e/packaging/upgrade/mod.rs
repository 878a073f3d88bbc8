//! Tests upgrades from each earlier release to the current operator and manifests.

mod from_0_1;
mod from_0_2;
mod steps;
