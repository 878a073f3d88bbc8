//! Formats the results of `lbsteward check` as GitHub Actions workflow commands, which GitHub shows
//! as annotations on the files.

use super::remark::{CheckRun, Remark};
use crate::cli::output::inert;

pub fn render(run: &CheckRun) -> String {
    let summary = run
        .summary
        .as_ref()
        .map(|it| format!("::notice title=lbsteward::{}\n", data(&inert(it))));
    run.remarks().map(command).chain(summary).collect()
}

fn command(remark: Remark) -> String {
    let level = remark.level();
    let mut properties = String::new();
    if let Some(path) = &remark.path {
        properties += &format!("file={},", property(&inert(&path.to_string_lossy())));
        properties.extend(remark.line.map(|it| format!("line={it},")));
    }
    // The job's log shows only the message, so the message repeats the file and the line.
    let place = remark.place().map(|it| it + ": ").unwrap_or_default();
    let message = data(&(place + &remark.message));
    format!("::{level} {properties}title={}::{message}\n", remark.rule)
}

/// Escapes the message of a workflow command. Line breaks need no handling here, because `inert`
/// has already escaped them.
fn data(text: &str) -> String {
    text.replace('%', "%25")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
