//! Writing to the terminal and to pipes.

use std::io::{ErrorKind, IsTerminal, Write};

use comfy_table::{Cell, Color, ContentArrangement, Table, presets};
pub use lbsteward_core::text::inert;
use lbsteward_core::{
    audit::Judgement,
    text::{inert_json, inert_yaml},
};
use serde::Serialize;

/// A reader that stops early, as `head` does, is no error.
pub fn print(bytes: impl AsRef<[u8]>) -> std::io::Result<()> {
    match std::io::stdout().lock().write_all(bytes.as_ref()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// One line on stderr.
pub fn complain(message: &str) {
    eprintln!("lbsteward: {}", inert(message));
}

/// One document of a YAML stream. Invisible characters are escaped, and a parser reads the true values.
pub fn yaml_document(object: &impl Serialize) -> anyhow::Result<String> {
    let mut yaml = serde_saphyr::to_string(object)?;
    if inert_yaml(&yaml) != yaml {
        // YAML has escapes only between double quotes, and in JSON, which is YAML too, every string has those.
        yaml = inert_yaml(&serde_json::to_string_pretty(object)?) + "\n";
    }
    Ok(format!("---\n{yaml}"))
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum TextOrJson {
    Text,
    Json,
}

pub fn json(value: &impl Serialize) -> anyhow::Result<String> {
    Ok(inert_json(&serde_json::to_string_pretty(value)?) + "\n")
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

/// A spreadsheet runs a cell that starts like a formula, and AWS allows keys that do.
fn as_text(cell: &str) -> String {
    let quote = if cell.trim_start().starts_with(['=', '+', '-', '@']) {
        "'"
    } else {
        ""
    };
    format!("{quote}{}", inert(cell))
}

/// As kubectl prints one. It has colour only on a terminal.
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

pub fn cell(text: String) -> Cell {
    Cell::new(if text.is_empty() {
        "-".to_owned()
    } else {
        inert(&text)
    })
}

pub fn color(result: Judgement) -> Color {
    match result {
        Judgement::Compliant => Color::Green,
        Judgement::Violation => Color::Red,
        Judgement::Unknown => Color::Yellow,
    }
}

/// Returns an empty text for `None`.
pub fn text(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// Such as `1 Service` and `2 Services`.
pub fn counted(count: usize, one: &str, several: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { several })
}

const WIDTH: usize = 80;

/// A paragraph for a narrow terminal, behind `lead`. A long word stays whole, so that it can be copied.
pub fn wrapped(lead: &str, text: &str) -> String {
    let indent = " ".repeat(lead.len());
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(lead)
        .subsequent_indent(&indent)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let text = inert(text);
    let lines = textwrap::wrap(&text, options).into_iter();
    // A host name can be as wide as the terminal, and then starts at the margin.
    lines
        .map(
            |line| match line.rsplit_once(' ').filter(|_| !fits(&line)) {
                None => format!("{line}\n"),
                Some((lead, word)) if lead.trim().is_empty() => format!("{word}\n"),
                Some((lead, word)) => format!("{}\n{word}\n", lead.trim_end()),
            },
        )
        .collect()
}

pub fn fits(text: &str) -> bool {
    (text.lines()).all(|line| textwrap::core::display_width(line) <= WIDTH)
}

/// A label, and its value in a column of its own; a word too long for that starts at the margin.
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
    fn no_output_holds_an_invisible_character_and_json_and_yaml_keep_the_true_values() {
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
                assert!(output.chars().all(is_visible), "{output:?}");
            }
        }
    }
}
