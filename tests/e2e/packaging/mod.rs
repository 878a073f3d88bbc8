//! What is shipped beside the binary.

mod argocd;
mod crd;
mod image;
mod install;
mod manual;
mod monitoring;
mod olm_v1;
mod release;
mod uninstall;
mod upgrade;
