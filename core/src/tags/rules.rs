//! What one platform asks of tags, beyond what every tag has to meet.

use crate::string_map::StringMap;

pub struct TagRules {
    /// How many one resource holds.
    pub max_tags: usize,
    /// Keys that differ only in case are one key, which keeps its first spelling.
    pub ignores_case: bool,
    /// Prefixes of the cloud's own keys, which take up no room.
    pub uncounted: &'static [&'static str],
    /// Why the platform cannot take this key and value.
    pub refuses: fn(key: &str, value: &str) -> Option<&'static str>,
}

impl TagRules {
    /// Spells the cloud's `tags` as `keys` are spelt, where that is the same key.
    pub fn respell<'a>(&self, tags: &mut StringMap, keys: impl Iterator<Item = &'a str>) {
        for key in keys.filter(|_| self.ignores_case) {
            let value = tags
                .extract_if(.., |it, _| it.to_lowercase() == key.to_lowercase())
                .last();
            tags.extend(value.map(|(_, value)| (key.to_owned(), value)));
        }
    }

    /// How much room these tags take up on a resource.
    pub fn count(&self, tags: &StringMap) -> usize {
        let is_uncounted = |key: &str| self.uncounted.iter().any(|it| key.starts_with(it));
        tags.keys().filter(|key| !is_uncounted(key)).count()
    }
}
