//! The restrictions that one platform puts on tags, in addition to those that `TagKey` and
//! `TagValue` enforce on every platform.

use crate::string_map::StringMap;

/// One platform's restrictions on tags.
pub struct TagRules {
    /// The maximum number of tags on one cloud resource.
    pub max_tags: usize,
    /// True if the cloud treats keys that differ only in case as the same key. The cloud keeps the
    /// case in which the key was first written.
    pub ignores_case: bool,
    /// The prefixes of the cloud's own keys, which do not count towards `max_tags`.
    pub uncounted: &'static [&'static str],
    /// Returns why the platform rejects this tag, or `None` if it accepts the tag.
    pub refuses: fn(key: &str, value: &str) -> Option<&'static str>,
}

impl TagRules {
    /// Changes the case of each key in `tags` to that of the matching key in `keys`, so that later
    /// comparisons can be case-sensitive. Does nothing unless the cloud ignores case.
    pub fn respell<'a>(&self, tags: &mut StringMap, keys: impl Iterator<Item = &'a str>) {
        for key in keys.filter(|_| self.ignores_case) {
            let value = tags
                .extract_if(.., |it, _| it.to_lowercase() == key.to_lowercase())
                .last();
            tags.extend(value.map(|(_, value)| (key.to_owned(), value)));
        }
    }

    /// Returns how many of these tags count towards `max_tags`.
    pub fn count(&self, tags: &StringMap) -> usize {
        let is_uncounted = |key: &str| self.uncounted.iter().any(|it| key.starts_with(it));
        tags.keys().filter(|key| !is_uncounted(key)).count()
    }
}
