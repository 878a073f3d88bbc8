//! Black-box tests: the `lbsteward` binary against a real apiserver, Kubernetes' own AWS cloud
//! provider and moto. A folder a subject; all set-up is in `harness`.

mod harness;

mod aws;
mod chaos;
mod cli;
mod clouds;
mod existing;
mod frontends;
mod nodes;
mod openshift;
mod operator;
mod owned;
mod packaging;
mod policy;
mod replacement;
mod tags;
