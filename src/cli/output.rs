//! Helpers for printing text, tables, JSON, YAML and CSV. Text from a cluster or a cloud may
//! contain control characters, so the formatting helpers escape invisible characters, mostly with
//! `escape_invisible`.

use std::io::{ErrorKind, IsTerminal, Write};

use comfy_table::{Cell, Color, ContentArrangement, Table, presets};
pub use lbsteward_core::text::escape_invisible;
use lbsteward_core::{
    audit::ComplianceResult,
    text::{escape_invisible_json, escape_invisible_yaml},
};
use serde::Serialize;

/// Writes to stdout. A closed pipe is not an error, because a reader such as `head` may stop early.
pub fn print(bytes: impl AsRef<[u8]>) -> std::io::Result<()> {
    match std::io::stdout().lock().write_all(bytes.as_ref()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Prints one line to stderr, prefixed with `lbsteward:`.
pub fn complain(message: &str) {
    eprintln!("lbsteward: {}", escape_invisible(message));
}

/// Serializes `object` as one document of a YAML stream. Invisible characters are escaped in a way
/// that lets a parser read the original values.
pub fn yaml_document(object: &impl Serialize) -> anyhow::Result<String> {
    let mut yaml = serde_saphyr::to_string(object)?;
    if escape_invisible_yaml(&yaml) != yaml {
        // YAML allows escapes only inside double quotes. So fall back to JSON, which is valid YAML
        // and puts every string in double quotes.
        yaml = escape_invisible_yaml(&serde_json::to_string_pretty(object)?) + "\n";
    }
    Ok(format!("---\n{yaml}"))
}

/// The output formats of a command that prints either text or JSON.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum TextOrJson {
    Text,
    Json,
}

pub fn json(value: &impl Serialize) -> anyhow::Result<String> {
    Ok(escape_invisible_json(&serde_json::to_string_pretty(value)?) + "\n")
}

pub fn csv<const N: usize>(
    header: [&str; N],
    records: impl Iterator<Item = [String; N]>,
) -> anyhow::Result<Vec<u8>> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    csv.write_record(header)?;
    for record in records {
        csv.write_record(record.map(|cell| as_text(&cell)))?;
    }
    Ok(csv.into_inner()?)
}

/// Escapes a CSV cell so that a spreadsheet shows it as text. A spreadsheet would evaluate a cell
/// that starts like a formula, and AWS allows tag keys that start that way.
fn as_text(cell: &str) -> String {
    let quote = if cell.trim_start().starts_with(['=', '+', '-', '@']) {
        "'"
    } else {
        ""
    };
    format!("{quote}{}", escape_invisible(cell))
}

/// Returns an empty table in kubectl's borderless style. It uses colour only on a terminal, and
/// only if `NO_COLOR` is unset or empty.
pub fn table(header: &[&str]) -> Table {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Disabled);
    if !std::io::stdout().is_terminal()
        || std::env::var_os("NO_COLOR").is_some_and(|it| !it.is_empty())
    {
        table.force_no_tty();
    }
    table.set_header(header);
    table.column_iter_mut().for_each(|column| {
        column.set_padding((0, 2));
    });
    table
}

/// Returns a table cell that shows `text`, or `-` if `text` is empty.
pub fn cell(text: String) -> Cell {
    Cell::new(if text.is_empty() {
        "-".to_owned()
    } else {
        escape_invisible(&text)
    })
}

pub fn color(result: ComplianceResult) -> Color {
    match result {
        ComplianceResult::Compliant => Color::Green,
        ComplianceResult::Violation => Color::Red,
        ComplianceResult::Unknown => Color::Yellow,
    }
}

/// Formats an optional value. `None` becomes the empty string.
pub fn text(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// Formats a count with its noun, such as `1 Service` or `2 Services`.
pub fn counted(count: usize, one: &str, several: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { several })
}

const WIDTH: usize = 80;

/// Wraps `text` to `WIDTH` columns. The first line starts with `lead`, and the other lines are
/// indented to match. A long word is never split, so that it can be copied.
pub fn wrapped(lead: &str, text: &str) -> String {
    let indent = " ".repeat(lead.len());
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(lead)
        .subsequent_indent(&indent)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let text = escape_invisible(text);
    let lines = textwrap::wrap(&text, options).into_iter();
    // A hostname can be as wide as the terminal. If a word makes its line too wide, move it to a
    // line of its own, without indentation.
    lines
        .map(
            |line| match line.rsplit_once(' ').filter(|_| !fits(&line)) {
                None => format!("{line}\n"),
                Some((start, word)) if start.trim().is_empty() => format!("{word}\n"),
                Some((start, word)) => format!("{}\n{word}\n", start.trim_end()),
            },
        )
        .collect()
}

/// Whether every line of `text` fits in `WIDTH` columns.
pub fn fits(text: &str) -> bool {
    (text.lines()).all(|line| textwrap::core::display_width(line) <= WIDTH)
}

/// Formats `label: value`, with the value aligned in a column. If the result is still too wide, the
/// value goes below the label.
pub fn field(label: &str, value: &str) -> String {
    let beside = wrapped(&format!("{:15}", format!("{label}:")), value);
    match fits(&beside) {
        true => beside,
        false => format!("{label}:\n{}", wrapped("  ", value)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn invisible_characters_are_escaped_and_json_and_yaml_still_parse_to_the_original() {
        for text in [
            "a\u{202e}b",
            "\\\u{200b}'\"",
            "two\nlines\u{2066}\n",
            "\x1b\x07\r\x7f\u{9b}",
            "\u{e0041}\u{ffff}🙂",
        ] {
            let value = json!({"value": text, text: [1]});
            let (json, yaml) = (json(&value).unwrap(), yaml_document(&value).unwrap());
            assert_eq!(serde_json::from_str::<Value>(&json).unwrap(), value);
            assert_eq!(serde_saphyr::from_str::<Value>(&yaml).unwrap(), value);
            for output in [json, yaml, field("Key", text), cell(text.into()).content()] {
                let is_visible = |c| matches!(c, ' '..='~' | '\n' | '🙂');
                assert!(
                    output.chars().all(is_visible),
                    "an invisible character was not escaped: {output:?}"
                );
            }
        }
    }
}
