//! Writing to the terminal and to pipes.

use std::io::{ErrorKind, Write};

use comfy_table::{Cell, ContentArrangement, Table, presets};
use serde::Serialize;
use std::io::IsTerminal;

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

/// Spells out control characters, so that text from outside cannot steer a terminal.
pub fn inert(text: &str) -> String {
    let escape = |c: char| {
        if c.is_control() {
            c.escape_default().to_string()
        } else {
            c.to_string()
        }
    };
    text.chars().map(escape).collect()
}

/// One document of a YAML stream.
pub fn yaml_document(object: &impl Serialize) -> anyhow::Result<String> {
    Ok(format!("---\n{}", serde_saphyr::to_string(object)?))
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum TextOrJson {
    Text,
    Json,
}

pub fn json(value: &impl Serialize) -> anyhow::Result<String> {
    Ok(serde_json::to_string_pretty(value)? + "\n")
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
