//! Prints the problems found while reading manifests, one problem on each line. The number and the
//! length of the lines are limited, so that the output stays readable.

use anyhow::bail;

use crate::cli::output;

const MAX_LINES: usize = 20;
const MAX_CHARACTERS: usize = 600;

/// Returns the first `MAX_LINES` lines, each cut to `MAX_CHARACTERS`. If there are more lines, a
/// last line counts the rest. With the suffix `with problems`, it reads `and 3 more with problems`.
pub fn capped(lines: &[String], suffix: &str) -> Vec<String> {
    let shorten = |line: &String| match line.char_indices().nth(MAX_CHARACTERS) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line.clone(),
    };
    let more = lines.len().saturating_sub(MAX_LINES);
    let last = (more > 0).then(|| format!("and {more} more {suffix}"));
    let first = lines.iter().take(MAX_LINES);
    first.map(shorten).chain(last).collect()
}

pub fn print_problems(problems: &[String]) {
    (capped(problems, "with problems").iter()).for_each(|it| output::complain(it));
}

/// Fails if there is any problem. All lines but the last are printed here. The last line becomes
/// the error, which the caller prints.
pub fn refuse(problems: &[String]) -> anyhow::Result<()> {
    let mut lines = capped(problems, "with problems");
    let Some(last) = lines.pop() else {
        return Ok(());
    };
    lines.iter().for_each(|it| output::complain(it));
    bail!(last)
}
