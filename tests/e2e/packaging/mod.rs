//! Tests everything that ships with the binary: the manifests, the image, the release and the
//! manual.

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
