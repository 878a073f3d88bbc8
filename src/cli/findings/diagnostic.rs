//! The results of one run of `lbsteward check`, in the form that all output formats share. The CI
//! formats print a list of diagnostics. A diagnostic is one error or warning, with its file and
//! line.

use std::path::PathBuf;

use lbsteward_core::{
    audit::{CheckResult, Problem},
    policy::{Finding, Outcome},
};

use super::paths;
use crate::cli::output::escape_invisible;

/// The rule ID for input that is unreadable or incomplete, and so stops `check`.
pub const NOT_READ: &str = "NotRead";
/// The rule ID for input that another tool has to render first, such as a Helm chart.
pub const NOT_RENDERED: &str = "NotRendered";

/// Everything that one run of `check` has to report.
#[derive(Default)]
pub struct CheckRun {
    pub results: Vec<CheckResult>,
    /// The reasons why `check` stopped before it checked anything.
    pub refusals: Vec<String>,
    /// A message for each piece of input that another tool has to render first.
    pub unrendered: Vec<String>,
    /// The closing line with the totals, or `None` if `check` stopped early.
    pub summary: Option<String>,
}

/// One error or warning: a violation, an unknown result, or input that was not checked.
pub struct Diagnostic {
    /// The finding's reason, such as `ScopeNotAllowed`, or else `NOT_READ` or `NOT_RENDERED`.
    pub rule: String,
    pub is_error: bool,
    /// The text to show, with invisible characters already escaped.
    pub message: String,
    /// The file's path from the root of the repository, if it is known.
    pub path: Option<PathBuf>,
    pub line: Option<usize>,
}

impl CheckRun {
    pub(super) fn diagnostics(&self) -> impl Iterator<Item = Diagnostic> {
        (self.results.iter().flat_map(diagnostics_on)).chain(self.not_checked())
    }

    /// Returns the diagnostics for input that could not be read or was not rendered.
    pub(super) fn not_checked(&self) -> impl Iterator<Item = Diagnostic> {
        let refusals = self.refusals.iter().map(|it| (NOT_READ, it));
        let unrendered = self.unrendered.iter().map(|it| (NOT_RENDERED, it));
        refusals
            .chain(unrendered)
            .map(|(rule, message)| Diagnostic {
                rule: rule.to_owned(),
                is_error: rule == NOT_READ,
                message: escape_invisible(message),
                path: None,
                line: None,
            })
    }
}

/// Returns the name that messages use for the object. An entry with no namespace is a
/// kustomization. Only its kind is shown, because its file path already identifies it.
pub fn title(entry: &CheckResult) -> String {
    match entry.object.namespace.is_empty() {
        true => entry.object.kind.clone(),
        false => entry.object.to_string(),
    }
}

/// Returns the diagnostics for one load balancer. A finding that a policy exception allows gets no
/// diagnostic, because GitHub would show even a suppressed result as an open alert.
pub fn diagnostics_on(entry: &CheckResult) -> Vec<Diagnostic> {
    let findings = (entry.findings.iter()).filter(|it| it.outcome != Outcome::Exempt);
    let diagnostic = |(finding, problem): (&Finding, &Problem)| Diagnostic {
        rule: problem.reason.to_string(),
        is_error: finding.fails(),
        message: escape_invisible(&format!("{}: {}", title(entry), problem.message)),
        path: entry.file.as_deref().and_then(paths::from_root),
        line: problem.line,
    };
    // `violations` has one entry for each finding that is not exempt, in the same order.
    findings.zip(&entry.violations).map(diagnostic).collect()
}

impl Diagnostic {
    /// Returns the severity, which SARIF and GitHub Actions spell the same way.
    pub fn level(&self) -> &'static str {
        if self.is_error { "error" } else { "warning" }
    }

    /// Returns `FILE:LINE`, or as much of that as is known.
    pub fn place(&self) -> Option<String> {
        let line = self.line.map(|it| format!(":{it}")).unwrap_or_default();
        Some(escape_invisible(&format!(
            "{}{line}",
            self.path.as_ref()?.display()
        )))
    }
}
