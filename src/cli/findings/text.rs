//! Formats the results of `lbsteward check` as plain text: one line for each violation, each
//! unknown result and each policy exception that applies. The input that was not rendered comes
//! next, and the summary comes last.

use lbsteward_core::audit::CheckResult;

use super::diagnostic::{CheckRun, title};
use crate::cli::output::escape_invisible;

pub fn render(run: &CheckRun) -> String {
    let last = run.unrendered.iter().chain(&run.summary).cloned();
    let all = run.results.iter().flat_map(lines).chain(last);
    all.map(|it| escape_invisible(&it) + "\n").collect()
}

fn lines(entry: &CheckResult) -> impl Iterator<Item = String> {
    let problems = entry.violations.iter();
    let problems = problems.map(|it| (it.line, format!("{}: {}", it.reason, it.message)));
    let exceptions = entry.exceptions.iter().map(|it| (None, it.to_string()));
    problems.chain(exceptions).map(|(line, text)| {
        let place = match (&entry.file, line) {
            (Some(file), Some(line)) => format!("{file}:{line}: "),
            (Some(file), None) => format!("{file}: "),
            (None, _) => String::new(),
        };
        format!("{place}{}: {text}", title(entry))
    })
}
