//! Parses and formats the tags annotation, from which a controller takes the tags for a load
//! balancer. Its value is a comma-separated list of `key=value` items. Other tools may write items
//! to the same annotation, so a rewrite preserves their items.

use crate::string_map::{Diff, StringMap};

/// How a controller treats the spaces around the `=` of an item.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spacing {
    /// The spaces are dropped, as in the AWS Load Balancer Controller and Azure's cloud controller.
    Trimmed,
    /// The spaces belong to the key and the value, as in AWS's cloud controller.
    Kept,
    /// The text is a JSON object instead of a list, which preserves every key and value exactly.
    /// This is for a Gateway, whose tags come from a map and not from a real annotation.
    Exact,
}

impl Spacing {
    /// Parses the annotation's text. Whitespace around each item is dropped, and a key with no `=`
    /// gets an empty value. If a key appears twice, the last value wins. With [`Self::Exact`],
    /// the text is parsed as JSON instead, and invalid JSON gives no tags.
    pub fn parse(self, text: &str) -> StringMap {
        let read = |part: &str| match self {
            Self::Trimmed => part.trim().to_owned(),
            Self::Kept | Self::Exact => part.to_owned(),
        };
        if self == Self::Exact {
            return serde_json::from_str(text).unwrap_or_default();
        }
        text.split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
            .map(|item| item.split_once('=').unwrap_or((item, "")))
            .map(|(key, value)| (read(key), read(value)))
            .collect()
    }

    /// Returns the annotation's text with the tags in `ours` set, and with all other keys in
    /// `owned` removed. `owned` holds the keys that lbsteward wrote earlier. Returns `None` if that
    /// leaves no tag.
    ///
    /// If no tag changes, `current` is returned exactly as it is, so that another tool that writes
    /// the annotation sees no difference.
    pub fn rewrite<K: AsRef<str>>(
        self,
        current: Option<&str>,
        ours: &StringMap,
        owned: impl IntoIterator<Item = K>,
    ) -> Option<String> {
        let mut tags = self.parse(current.unwrap_or_default());
        let diff = Diff::between(&tags, ours, owned);
        if diff == Diff::default() {
            return current.map(str::to_owned);
        }
        diff.apply(&mut tags);
        (!tags.is_empty()).then(|| self.format(&tags))
    }

    pub fn format(self, tags: &StringMap) -> String {
        match self {
            Self::Trimmed | Self::Kept => format(tags),
            Self::Exact => serde_json::json!(tags).to_string(),
        }
    }
}

/// Parses an Ingress's tags annotation. For a Service, use the [`Spacing`] of its controller
/// instead.
pub fn parse(text: &str) -> StringMap {
    Spacing::Trimmed.parse(text)
}

pub fn format(tags: &StringMap) -> String {
    let items: Vec<String> = tags
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    items.join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_as_people_write_it_is_normalised() {
        for (text, expected) in [
            ("a=1,\n b=2, ", "a=1,b=2"),
            ("flag", "flag="),
            ("flag=", "flag="),
            ("a=1,a=2", "a=2"),
            ("sum=YQ==", "sum=YQ=="),
            (" ,, ", ""),
        ] {
            assert_eq!(format(&parse(text)), expected);
        }
    }

    #[test]
    fn a_rewrite_keeps_what_others_wrote() {
        for (current, ours, owned, expected) in [
            (Some("z=theirs, a=1"), "a=1", "a", Some("z=theirs, a=1")),
            (Some("z=theirs,a=1"), "a=2", "a", Some("a=2,z=theirs")),
            (Some("z=theirs,a=1"), "", "a", Some("z=theirs")),
            (Some("a=1"), "", "a", None),
            (None, "", "a", None),
        ] {
            let text = Spacing::Trimmed.rewrite(current, &parse(ours), [owned]);
            assert_eq!(text.as_deref(), expected);
        }
    }
}
