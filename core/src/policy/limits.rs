//! The ports and source ranges that an ExposurePolicy or one of its exceptions allows.

use std::collections::BTreeSet;

use super::header::Header;
use crate::{
    access::Ranges,
    api::{schema, validate},
};

/// A field that is `None` allows everything.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Limits {
    pub ports: Option<BTreeSet<i32>>,
    pub ranges: Option<Ranges>,
}

impl Limits {
    /// An entry that is broken is left out, so that a mistake never allows more.
    pub(super) fn compile(
        header: &mut Header,
        field: &str,
        ports: Option<&[i32]>,
        ranges: Option<&[String]>,
    ) -> Self {
        for (name, count) in [
            ("ports", ports.map(<[_]>::len)),
            ("sourceRanges", ranges.map(<[_]>::len)),
        ] {
            header.field(validate::require(count != Some(0), || {
                format!("{field}.{name} is empty; name an entry, or drop the field")
            }));
        }
        let listed = ports.unwrap_or_default();
        header.field(validate::at_most(
            &format!("{field}.ports"),
            listed.len(),
            schema::MAX_ALLOWED_PORTS,
        ));
        header.field(validate::require(
            listed.iter().all(|it| (1..=65535).contains(it)),
            || format!("{field}.ports has a port that is not from 1 to 65535"),
        ));
        header.field(validate::source_ranges(
            &format!("{field}.sourceRanges"),
            ranges.unwrap_or_default(),
        ));
        Self {
            ports: ports.map(|it| it.iter().copied().collect()),
            ranges: ranges.map(|it| it.iter().flat_map(|it| it.parse()).collect()),
        }
    }

    /// Fills the fields that an exception leaves out with the policy's.
    pub fn or(&self, policys: &Self) -> Self {
        Self {
            ports: self.ports.as_ref().or(policys.ports.as_ref()).cloned(),
            ranges: self.ranges.as_ref().or(policys.ranges.as_ref()).cloned(),
        }
    }

    pub fn allow_everything(&self) -> bool {
        self.ports.is_none() && self.ranges.is_none()
    }

    pub fn allow_port(&self, port: i32) -> bool {
        self.ports.as_ref().is_none_or(|it| it.contains(&port))
    }
}
