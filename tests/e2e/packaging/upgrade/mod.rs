//! Today's operator and manifests on what each earlier release left.

mod from_0_1;
mod from_0_2;
mod steps;
