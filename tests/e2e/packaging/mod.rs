//! What is shipped beside the binary.

mod crd;
mod image;
mod install;
mod manual;
mod monitoring;
mod uninstall;
