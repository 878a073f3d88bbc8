//! Escapes invisible characters in untrusted text, so that the text cannot control a terminal or
//! hide its content.
//!
//! These functions are called where text leaves lbsteward: in status, Events, admission warnings,
//! logs and the command line's output. Code that only builds a message does not need them.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Control characters, line separators, and characters that have no shape of their own, such as
/// those that reverse the direction of writing.
static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\p{Noncharacter_Code_Point}]",
    )
    .expect("a valid pattern")
});

/// Replaces every invisible character with an escape sequence such as `\r` or `\u{202e}`. Calling
/// it again on the result changes nothing.
pub fn escape_invisible(text: &str) -> String {
    replace_invisible(text, |c| c.escape_default().to_string())
}

/// Escapes the invisible characters in a JSON document. A parser still reads the same values.
pub fn escape_invisible_json(document: &str) -> String {
    replace_invisible(document, |c| match c {
        // Line feeds inside JSON strings are already escaped, so a raw line feed is only
        // formatting.
        '\n' => c.to_string(),
        _ => (c.encode_utf16(&mut [0; 2]).iter())
            .map(|unit| format!("\\u{unit:04x}"))
            .collect(),
    })
}

/// Escapes the invisible characters in a YAML document. They must appear only in double-quoted
/// strings, because YAML interprets escape sequences nowhere else.
pub fn escape_invisible_yaml(document: &str) -> String {
    replace_invisible(document, |c| match u32::from(c) {
        // Tabs and line feeds are formatting, even inside a block scalar.
        0x09 | 0x0a => c.to_string(),
        code @ ..=0xffff => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    })
}

fn replace_invisible(text: &str, escape: impl Fn(char) -> String) -> String {
    let escaped = |found: &Captures| found[0].chars().map(&escape).collect::<String>();
    INVISIBLE.replace_all(text, escaped).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invisible_characters_are_spelled_out_and_all_others_stay() {
        for (text, shown) in [
            ("\x1b[2J\x07\r\n\t\0", r"\u{1b}[2J\u{7}\r\n\t\u{0}"),
            ("\x7f\u{85}\u{9b}", r"\u{7f}\u{85}\u{9b}"),
            ("\u{202e}\u{2066}\u{61c}", r"\u{202e}\u{2066}\u{61c}"),
            ("\u{200b}\u{feff}\u{ad}", r"\u{200b}\u{feff}\u{ad}"),
            ("\u{2028}\u{3164}\u{e0041}", r"\u{2028}\u{3164}\u{e0041}"),
            (r#"部 é שלום "a\b" 🙂"#, r#"部 é שלום "a\b" 🙂"#),
        ] {
            assert_eq!(escape_invisible(text), shown);
            assert_eq!(escape_invisible(shown), shown);
        }
    }
}
