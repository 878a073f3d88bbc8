//! Black-box tests that run the `lbsteward` binary against a real API server, Kubernetes' own AWS
//! cloud provider and the AWS emulator moto. Each folder covers one subject. The shared set-up is
//! in `harness`.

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
