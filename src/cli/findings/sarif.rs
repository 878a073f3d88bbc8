//! Formats the results of `lbsteward check` as a SARIF 2.1.0 log, with the fields that GitHub code
//! scanning requires.

use std::{collections::BTreeSet, path::Path};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::diagnostic::{CheckRun, Diagnostic, NOT_READ, NOT_RENDERED};
use crate::cli::output;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
/// The placeholder path for input that has no file. GitHub rejects a result without a location.
const NO_FILE: &str = "lbsteward-input";
const ESCAPED_IN_URI: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

pub fn render(run: &CheckRun) -> anyhow::Result<String> {
    let diagnostics = Vec::from_iter(run.diagnostics());
    let rules = BTreeSet::from_iter(diagnostics.iter().map(|it| it.rule.as_str()));
    let notifications = run
        .not_checked()
        .map(|it| json!({"level": it.level(), "message": message(&it)}));
    output::json(&json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "lbsteward",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(rules.into_iter().map(rule)),
            }},
            "invocations": [{
                "executionSuccessful": run.summary.is_some(),
                "toolExecutionNotifications": Vec::from_iter(notifications),
            }],
            "results": Vec::from_iter(diagnostics.iter().map(result)),
        }],
    }))
}

fn rule(id: &str) -> Value {
    let description = match id {
        NOT_READ => "The input could not be read or is not complete, so nothing was checked.",
        NOT_RENDERED => {
            "Another tool has to render this input, so the objects that it produces were not checked."
        }
        "ScopeNotAllowed" => "A policy does not allow the scope of this load balancer.",
        "PortNotAllowed" => "A policy does not allow a port of this load balancer.",
        "SourceNotAllowed" => {
            "This load balancer admits traffic from addresses that a policy does not allow."
        }
        "WeakTLS" => "A listener accepts plain HTTP, or an older TLS version than a policy allows.",
        "SettingRequired" => "A policy requires a setting that this load balancer lacks.",
        "MissingRequiredTag" => "A policy requires a tag that this load balancer lacks.",
        "MissingRequiredAnnotation" => "A policy requires an annotation that this object lacks.",
        "ValueNotAllowed" => "A policy does not allow the value of a tag or an annotation.",
        "DeniedAnnotation" => "A policy denies an annotation of this object.",
        "Pending" | "NotVerifiable" => {
            "The manifests are not enough to determine whether this load balancer complies."
        }
        _ => &format!("This load balancer has a finding with the reason {id}."),
    };
    json!({
        "id": id,
        "shortDescription": {"text": description},
        "fullDescription": {"text": description},
        "help": {"text": format!(
            "{description} The message gives the cause. In lbsteward's manual, docs/reference/conditions.md explains the reasons."
        )},
    })
}

fn result(diagnostic: &Diagnostic) -> Value {
    let line = diagnostic
        .line
        .filter(|_| diagnostic.path.is_some())
        .unwrap_or(1);
    let mut result = json!({
        "ruleId": diagnostic.rule,
        "level": diagnostic.level(),
        "message": message(diagnostic),
        "locations": [{"physicalLocation": {
            "artifactLocation": {"uri": diagnostic.path.as_deref().map_or(NO_FILE.to_owned(), uri)},
            "region": {"startLine": line, "endLine": line},
        }}],
    });
    if diagnostic.path.is_none() {
        // GitHub identifies an alert by a hash of its source line. Results without a file all share
        // the placeholder location, so each needs its own hash or they would merge into one alert.
        let hash = Sha256::digest(&diagnostic.message);
        let hash = String::from_iter(hash.iter().take(8).map(|it| format!("{it:02x}")));
        result["partialFingerprints"] = json!({"primaryLocationLineHash": hash + ":1"});
    }
    result
}

/// Returns a SARIF message. Braces and square brackets are escaped, because SARIF uses them for
/// placeholders and links.
fn message(diagnostic: &Diagnostic) -> Value {
    let escapes = [
        ("\\", r"\\"),
        ("[", r"\["),
        ("]", r"\]"),
        ("{", "{{"),
        ("}", "}}"),
    ];
    let escape = |text: String, (from, to): (&str, &str)| text.replace(from, to);
    json!({"text": escapes.into_iter().fold(diagnostic.message.clone(), escape)})
}

fn uri(path: &Path) -> String {
    let scheme = if path.is_absolute() { "file://" } else { "" };
    format!(
        "{scheme}{}",
        percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED_IN_URI)
    )
}
