//! Prints what is wrong with the input, one problem to a line, and no more than a person will read.

use anyhow::bail;

use crate::cli::output;

const MAX_LINES: usize = 20;
const MAX_CHARACTERS: usize = 600;

/// Returns the first lines, each cut to a readable length, and a last one that counts the others.
pub fn capped(lines: &[String], what: &str) -> Vec<String> {
    let shorten = |line: &String| match line.char_indices().nth(MAX_CHARACTERS) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line.clone(),
    };
    let more = lines.len().saturating_sub(MAX_LINES);
    let last = (more > 0).then(|| format!("and {more} more {what}"));
    let first = lines.iter().take(MAX_LINES);
    first.map(shorten).chain(last).collect()
}

pub fn complain_of(problems: &[String]) {
    (capped(problems, "with problems").iter()).for_each(|it| output::complain(it));
}

/// Fails if there is a problem. The error is the last line to print, and the lines before it are printed here.
pub fn refuse(problems: &[String]) -> anyhow::Result<()> {
    let mut lines = capped(problems, "with problems");
    let Some(last) = lines.pop() else {
        return Ok(());
    };
    lines.iter().for_each(|it| output::complain(it));
    bail!(last)
}
