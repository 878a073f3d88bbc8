//! Formats the results of `lbsteward check` as a JUnit report. The report has one test case for
//! each load balancer, and one for each piece of input that was not checked.

use std::collections::BTreeMap;

use lbsteward_core::audit::ComplianceResult;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{
    diagnostic::{CheckRun, Diagnostic, diagnostics_on, title},
    paths,
};
use crate::cli::output::escape_invisible;

pub fn render(run: &CheckRun) -> anyhow::Result<String> {
    // Each test case is first built as a tuple: name, file path, status and the text of its policy
    // exceptions.
    let unchecked = run.not_checked().map(|it| {
        let status = match it.is_error {
            true => TestCaseStatus::non_success(NonSuccessKind::Error),
            false => TestCaseStatus::skipped(),
        };
        (
            it.message.clone(),
            None,
            with_diagnostics(status, &[it]),
            String::new(),
        )
    });
    let checked = run.results.iter().map(|entry| {
        let status = match entry.result {
            ComplianceResult::Compliant => TestCaseStatus::success(),
            ComplianceResult::Unknown => TestCaseStatus::non_success(NonSuccessKind::Error),
            ComplianceResult::Violation => TestCaseStatus::non_success(NonSuccessKind::Failure),
        };
        let status = with_diagnostics(status, &diagnostics_on(entry));
        let path = entry.file.as_deref().and_then(paths::from_root);
        let exceptions = entry
            .exceptions
            .iter()
            .map(|it| escape_invisible(&it.to_string()) + "\n");
        (
            escape_invisible(&title(entry)),
            path,
            status,
            exceptions.collect(),
        )
    });
    let (mut suite, mut seen) = (
        TestSuite::new("lbsteward check"),
        BTreeMap::<_, usize>::new(),
    );
    for (mut name, path, status, exceptions) in checked.chain(unchecked) {
        let file = path.map(|it| escape_invisible(&it.to_string_lossy()));
        // GitLab drops a test case with a duplicate name, so duplicates get a number.
        let count = seen.entry((file.clone(), name.clone())).or_default();
        *count += 1;
        name.extend((*count > 1).then(|| format!(" ({count})")));
        let mut case = TestCase::new(name, status);
        case.set_classname(file.as_deref().unwrap_or("lbsteward"));
        case.extra.extend(file.map(|it| ("file".into(), it.into())));
        if !exceptions.is_empty() {
            case.set_system_out(exceptions);
        }
        suite.add_test_case(case);
    }
    if let Some(summary) = &run.summary {
        suite.set_system_out(escape_invisible(summary));
    }
    let mut report = Report::new("lbsteward");
    report.add_test_suite(suite);
    Ok(report.to_string()?)
}

/// Adds the diagnostics to a test case's status. The first error, or else the first warning,
/// becomes the message. The description lists them all, with their line numbers, because JUnit has
/// no field for a line number.
fn with_diagnostics(mut status: TestCaseStatus, diagnostics: &[Diagnostic]) -> TestCaseStatus {
    let line = |it: &Diagnostic| {
        let place = it.place().map(|it| it + ": ").unwrap_or_default();
        format!("{place}{}: {}\n", it.rule, it.message)
    };
    if let Some(worst) = diagnostics
        .iter()
        .find(|it| it.is_error)
        .or(diagnostics.first())
    {
        status.set_type(&*worst.rule).set_message(&*worst.message);
    }
    status.set_description(String::from_iter(diagnostics.iter().map(line)));
    status
}
