//! Defines a load balancer's exposure, which is who can connect to it: its scope (internal or
//! public), its source ranges, and settings such as security groups.
//!
//! lbsteward widens an exposure only if a user edits the field concerned, or approves the change.
//! [`Exposure::widens_unasked`] detects a change that widens it as a side effect.

use ipnet::IpNet;

use crate::{api::Scope, string_map::StringMap};

/// The settings that determine who can connect to a load balancer.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Exposure {
    /// The scope, or `None` if neither the cloud nor the Service reveals it.
    pub scope: Option<Scope>,
    /// How `scope` was determined.
    pub scope_basis: Evidence,
    /// The allowed client ranges. An empty list allows every address.
    pub source_ranges: Vec<IpNet>,
    /// Another setting of the Service that makes `source_ranges` ineffective, as a phrase for
    /// messages. `None` if there is no such setting.
    pub ranges_voided_by: Option<&'static str>,
    /// Settings that block clients, such as security groups. Removing one widens the exposure.
    pub restrictions: StringMap,
    /// Settings that allow additional clients. Adding one widens the exposure.
    pub allowances: StringMap,
}

/// The evidence for a fact about a load balancer, such as its scope.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Evidence {
    /// The value is not specified anywhere, so the default is assumed.
    #[default]
    Default,
    /// A Kubernetes object specifies the value.
    Declared,
    /// The value was read from the live load balancer.
    ReadBack,
}

impl Exposure {
    pub fn with_scope(self, scope: Option<Scope>, scope_basis: Evidence) -> Self {
        Self {
            scope,
            scope_basis,
            ..self
        }
    }

    /// Whether this exposure may allow a client that `before` blocks.
    ///
    /// An unknown scope counts as wider than internal, and as narrower than public.
    pub fn is_wider_than(&self, before: &Self) -> bool {
        self.has_wider_scope_than(before)
            || self.has_wider_ranges_than(before)
            || !includes(&self.restrictions, &before.restrictions)
            || !includes(&before.allowances, &self.allowances)
    }

    /// Whether this exposure is wider than `before` although nobody asked for that explicitly.
    ///
    /// This happens when the scope falls back to a wider default, or when another setting makes the
    /// source ranges ineffective.
    pub fn widens_unasked(&self, before: &Self) -> bool {
        let by_default = self.scope_basis == Evidence::Default && self.has_wider_scope_than(before);
        let by_another_field = self.has_void_ranges() && self.has_wider_ranges_than(before);
        by_default || by_another_field
    }

    /// Whether source ranges are listed, but another setting makes them ineffective.
    pub fn has_void_ranges(&self) -> bool {
        self.ranges_voided_by.is_some() && self.listed_ranges().is_some()
    }

    fn has_wider_scope_than(&self, before: &Self) -> bool {
        let width = |scope| match scope {
            Some(Scope::Internal) => 0,
            None => 1,
            Some(Scope::External) => 2,
        };
        width(self.scope) > width(before.scope)
    }

    fn has_wider_ranges_than(&self, before: &Self) -> bool {
        match (self.enforced_ranges(), before.enforced_ranges()) {
            (_, None) => false,
            (None, Some(_)) => true,
            (Some(ranges), Some(before)) => {
                let before = IpNet::aggregate(&before.to_vec());
                !ranges
                    .iter()
                    .all(|range| before.iter().any(|old| old.contains(range)))
            }
        }
    }

    /// Returns the ranges to which clients are really limited, or `None` if every address is
    /// allowed.
    fn enforced_ranges(&self) -> Option<&[IpNet]> {
        match self.ranges_voided_by {
            Some(_) => None,
            None => self.listed_ranges(),
        }
    }

    /// Returns the source ranges, or `None` if the list is empty or has only `/0` ranges.
    fn listed_ranges(&self) -> Option<&[IpNet]> {
        let ranges = &self.source_ranges;
        let is_everyone = ranges.iter().all(|range| range.prefix_len() == 0);
        (!is_everyone).then_some(ranges)
    }
}

/// Whether `all` contains every entry of `some`, with the same value.
fn includes(all: &StringMap, some: &StringMap) -> bool {
    some.iter().all(|(key, value)| all.get(key) == Some(value))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tags::annotation::parse;

    fn scoped(scope: Option<Scope>, basis: Evidence) -> Exposure {
        Exposure::default().with_scope(scope, basis)
    }

    fn ranged(ranges: &str) -> Exposure {
        Exposure {
            source_ranges: ranges.split_whitespace().flat_map(str::parse).collect(),
            ..Exposure::default()
        }
    }

    fn guarded(restrictions: &str, allowances: &str) -> Exposure {
        Exposure {
            restrictions: parse(restrictions),
            allowances: parse(allowances),
            ..Exposure::default()
        }
    }

    #[test]
    fn an_exposure_is_wider_if_it_may_allow_a_new_client() {
        let internal = scoped(Some(Scope::Internal), Evidence::ReadBack);
        let external = scoped(Some(Scope::External), Evidence::Declared);
        let unknown = scoped(None, Evidence::Default);
        for (before, after, is_wider) in [
            (internal.clone(), external.clone(), true),
            (internal.clone(), unknown.clone(), true),
            (unknown, external.clone(), true),
            (external, internal, false),
            (ranged("10.0.0.0/8"), ranged(""), true),
            (ranged("10.0.0.0/8"), ranged("0.0.0.0/0"), true),
            (ranged("10.0.0.0/8"), ranged("10.1.0.0/16"), false),
            (ranged("10.0.0.0/8"), ranged("10.1.0.0/16 ::/0"), true),
            (
                ranged("10.0.0.0/9 10.128.0.0/9"),
                ranged("10.0.0.0/8"),
                false,
            ),
            (ranged(""), ranged("10.0.0.0/8"), false),
            (guarded("groups=a", ""), guarded("", ""), true),
            (guarded("groups=a", ""), guarded("groups=b", ""), true),
            (guarded("", ""), guarded("groups=a", ""), false),
            (guarded("", ""), guarded("", "extra=a"), true),
            (guarded("", "extra=a"), guarded("", ""), false),
        ] {
            assert_eq!(
                after.is_wider_than(&before),
                is_wider,
                "{before:?} to {after:?}"
            );
            assert!(!after.is_wider_than(&after));
        }
    }

    #[test]
    fn a_widening_is_unasked_if_a_default_or_another_field_causes_it() {
        let internal = scoped(Some(Scope::Internal), Evidence::Declared);
        let public = |basis| scoped(Some(Scope::External), basis);
        let voided = Exposure {
            ranges_voided_by: Some("PROXY"),
            ..ranged("10.0.0.0/8")
        };
        for (before, after, is_unasked) in [
            (internal.clone(), public(Evidence::Default), true),
            (internal, public(Evidence::Declared), false),
            (public(Evidence::Declared), public(Evidence::Default), false),
            (ranged("10.0.0.0/8"), ranged(""), false),
            (ranged("10.0.0.0/8"), voided.clone(), true),
            (voided.clone(), voided, false),
        ] {
            assert_eq!(
                after.widens_unasked(&before),
                is_unasked,
                "{before:?} to {after:?}"
            );
        }
    }
}
