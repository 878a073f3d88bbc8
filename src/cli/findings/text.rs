//! A line for each finding and each exception, and a summary.

use lbsteward_core::audit::CheckResult;

use super::remark::{Run, title};
use crate::cli::output::inert;

pub fn render(run: &Run) -> String {
    let last = run.unrendered.iter().chain(&run.summary).cloned();
    let all = run.results.iter().flat_map(lines).chain(last);
    all.map(|it| inert(&it) + "\n").collect()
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
