//! `lbsteward nodes`.

mod machines;
mod openstack;
mod vsphere;
