//! Tags as plain values: what is valid, which source wins, what to write, and the annotation's format.

pub mod annotation;
#[cfg(test)]
mod properties;
mod resolve;
mod rules;
mod tag;

pub use resolve::{PolicyLink, ResolvedTags, Source, Sourced, given_by, merge, values};
pub use rules::TagRules;
pub use tag::{InvalidTag, MAX_TAGS, TagKey, TagValue, Tags, parse_tag, parse_tags};
