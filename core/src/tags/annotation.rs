//! The tags annotation: `key=value` items joined by commas, in one string that others may write too.

use crate::string_map::{Diff, StringMap};

/// What a controller does with the spaces around an item's `=`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spacing {
    /// The AWS Load Balancer Controller and Azure's cloud controller drop them.
    Trimmed,
    /// AWS's cloud controller takes them to be a part of the key and of the value.
    Kept,
    /// The tags come from a map and stand here as JSON, so that any key and value is kept as it is.
    Exact,
}

impl Spacing {
    /// Items are trimmed as a whole, a bare key has an empty value, and the last of a key wins.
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

    /// The annotation with `ours` in it and the rest of `owned` out of it; `None` when that is empty.
    /// Text that already says so is returned as it is, so that its other writer sees no change.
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

/// Reads an Ingress's annotation. A Service's is read by its own [`Spacing`].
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
