//! The keys, lines and words of the compiled rules.

pub const PREFIX: &str = "admission.lbsteward.io/";

pub fn key(name: &str) -> String {
    format!("{PREFIX}{name}")
}

/// Sorts the lines, so that every replica writes the same text.
pub fn lines(lines: impl Iterator<Item = String>) -> String {
    let mut lines: Vec<_> = lines.collect();
    lines.sort();
    lines.join("\n")
}

/// Replaces the characters that have a meaning in the format. No name or label value has them or a
/// question mark, so such a word matches nothing before and after.
pub fn word(text: &str) -> String {
    text.replace([' ', '\n', ',', '*'], "?")
}
