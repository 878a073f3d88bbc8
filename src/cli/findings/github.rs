//! Formats the results of `lbsteward check` as GitHub Actions workflow commands, which GitHub shows
//! as annotations on the files.

use super::diagnostic::{CheckRun, Diagnostic};
use crate::cli::output::escape_invisible;

pub fn render(run: &CheckRun) -> String {
    let summary = run.summary.as_ref().map(|it| {
        format!(
            "::notice title=lbsteward::{}\n",
            escape_message(&escape_invisible(it))
        )
    });
    run.diagnostics().map(command).chain(summary).collect()
}

fn command(diagnostic: Diagnostic) -> String {
    let level = diagnostic.level();
    let mut properties = String::new();
    if let Some(path) = &diagnostic.path {
        properties += &format!(
            "file={},",
            escape_property(&escape_invisible(&path.to_string_lossy()))
        );
        properties.extend(diagnostic.line.map(|it| format!("line={it},")));
    }
    // The job's log shows only the message, so the message repeats the file and the line.
    let place = diagnostic.place().map(|it| it + ": ").unwrap_or_default();
    let message = escape_message(&(place + &diagnostic.message));
    format!(
        "::{level} {properties}title={}::{message}\n",
        diagnostic.rule
    )
}

/// Escapes the message of a workflow command. Line breaks need no handling here, because
/// `escape_invisible` has already escaped them.
fn escape_message(text: &str) -> String {
    text.replace('%', "%25")
}

/// Escapes the value of a property, such as `file`, in a workflow command.
fn escape_property(text: &str) -> String {
    escape_message(text).replace(':', "%3A").replace(',', "%2C")
}
