//! What one platform asks of tags, beyond what every tag has to meet.

use crate::string_map::StringMap;

pub struct TagRules {
    /// How many one resource holds.
    pub max_tags: usize,
    /// Prefixes of the cloud's own keys, which take up no room.
    pub uncounted: &'static [&'static str],
    /// Why the platform cannot take this key and value.
    pub refuses: fn(key: &str, value: &str) -> Option<&'static str>,
}

impl TagRules {
    /// How much room these tags take up on a resource.
    pub fn count(&self, tags: &StringMap) -> usize {
        let is_uncounted = |key: &str| self.uncounted.iter().any(|it| key.starts_with(it));
        tags.keys().filter(|key| !is_uncounted(key)).count()
    }
}
