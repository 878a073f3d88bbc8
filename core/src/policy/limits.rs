//! Parses the ports and source ranges that an ExposurePolicy, or one of its exceptions, allows.

use std::collections::BTreeSet;

use super::header::PolicyHeader;
use crate::{
    access::Ranges,
    api::{schema, validate},
};

/// The allowed ports and source ranges. A field that is `None` allows everything.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Limits {
    pub ports: Option<BTreeSet<i32>>,
    pub ranges: Option<Ranges>,
}

impl Limits {
    /// Parses the ports and the source ranges, and records any error in `header`. `field` is the
    /// path of their parent in the spec, such as `spec.external`. An invalid range is left out, so
    /// that a mistake never allows more traffic.
    pub(super) fn compile(
        header: &mut PolicyHeader,
        field: &str,
        ports: Option<&[i32]>,
        ranges: Option<&[String]>,
    ) -> Self {
        for (name, count) in [
            ("ports", ports.map(<[_]>::len)),
            ("sourceRanges", ranges.map(<[_]>::len)),
        ] {
            header.field(validate::require(count != Some(0), || {
                format!("{field}.{name} is empty; add an entry, or remove the field")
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

    /// Combines an exception's limits (`self`) with its policy's limits. A field that the exception
    /// omits is taken from `of_policy`.
    pub fn or(&self, of_policy: &Self) -> Self {
        Self {
            ports: self.ports.as_ref().or(of_policy.ports.as_ref()).cloned(),
            ranges: self.ranges.as_ref().or(of_policy.ranges.as_ref()).cloned(),
        }
    }

    pub fn allow_everything(&self) -> bool {
        self.ports.is_none() && self.ranges.is_none()
    }

    pub fn allow_port(&self, port: i32) -> bool {
        self.ports.as_ref().is_none_or(|it| it.contains(&port))
    }
}
