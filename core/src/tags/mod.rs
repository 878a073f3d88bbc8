//! Value types for cloud tags. This module defines which keys and values are valid, which source
//! wins when several set the same key, and the format of the annotation that holds tags.

pub mod annotation;
#[cfg(test)]
mod properties;
mod resolve;
mod rules;
mod tag;

pub use resolve::{PolicyLink, ResolvedTags, Source, SourcedValue, given_by, merge, values};
pub use rules::TagRules;
pub use tag::{
    AUTO_MODE_CLUSTER_TAG, InvalidTag, MAX_TAGS, TagKey, TagValue, Tags, is_ownership_tag,
    is_unreserved_ownership_tag, parse_tag, parse_tags,
};
