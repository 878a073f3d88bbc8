//! One run of `check`, and what each format has to say of it.

use std::path::PathBuf;

use lbsteward_core::{
    audit::{CheckResult, Problem},
    policy::{Finding, Outcome},
};

use super::paths;
use crate::cli::output::inert;

/// The rule of a remark about input that `check` refuses.
pub const NOT_READ: &str = "NotRead";
/// The rule of a remark about a chart, or anything else that another tool turns into objects.
pub const NOT_RENDERED: &str = "NotRendered";

#[derive(Default)]
pub struct Run {
    pub results: Vec<CheckResult>,
    /// Why `check` stopped before it judged anything.
    pub refusals: Vec<String>,
    pub unrendered: Vec<String>,
    /// It is `None` if `check` stopped.
    pub summary: Option<String>,
}

/// A violation, an unknown, or input that was not judged.
pub struct Remark {
    pub rule: String,
    pub is_error: bool,
    /// Its invisible characters are spelled out.
    pub message: String,
    /// The path from the root of the repository.
    pub path: Option<PathBuf>,
    pub line: Option<usize>,
}

impl Run {
    pub(super) fn remarks(&self) -> impl Iterator<Item = Remark> {
        (self.results.iter().flat_map(remarks_on)).chain(self.not_checked())
    }

    pub(super) fn not_checked(&self) -> impl Iterator<Item = Remark> {
        let refusals = self.refusals.iter().map(|it| (NOT_READ, it));
        let unrendered = self.unrendered.iter().map(|it| (NOT_RENDERED, it));
        refusals.chain(unrendered).map(|(rule, message)| Remark {
            rule: rule.to_owned(),
            is_error: rule == NOT_READ,
            message: inert(message),
            path: None,
            line: None,
        })
    }
}

/// A kustomization has no namespace, and its file says all that its name would.
pub fn title(entry: &CheckResult) -> String {
    match entry.object.namespace.is_empty() {
        true => entry.object.kind.clone(),
        false => entry.object.to_string(),
    }
}

/// A finding that an exception allows gets no remark. GitHub would show even a suppressed result as an open alert.
pub fn remarks_on(entry: &CheckResult) -> Vec<Remark> {
    let findings = (entry.findings.iter()).filter(|it| it.outcome != Outcome::Exempt);
    let remark = |(finding, problem): (&Finding, &Problem)| Remark {
        rule: problem.reason.to_string(),
        is_error: finding.fails(),
        message: inert(&format!("{}: {}", title(entry), problem.message)),
        path: entry.file.as_deref().and_then(paths::from_root),
        line: problem.line,
    };
    findings.zip(&entry.violations).map(remark).collect()
}

impl Remark {
    /// SARIF and GitHub use the same words.
    pub fn level(&self) -> &'static str {
        if self.is_error { "error" } else { "warning" }
    }

    /// Returns `FILE:LINE`, or as much of that as is known.
    pub fn place(&self) -> Option<String> {
        let line = self.line.map(|it| format!(":{it}")).unwrap_or_default();
        Some(inert(&format!("{}{line}", self.path.as_ref()?.display())))
    }
}
