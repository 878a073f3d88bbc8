//! Tests for `lbsteward nodes`, with one file for each source of Node metadata.

mod machines;
mod openstack;
mod vsphere;
