//! Lists the ExposurePolicy exceptions that apply to one object, in the form that reports show. The
//! JSON form of an [`Exemption`] is a public contract.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{api::Exception, policy::Finding};

/// An exception that applies to an object, with the name of its policy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Exemption {
    /// The name of the ExposurePolicy that has the exception.
    pub policy: String,
    #[serde(flatten)]
    pub exception: Exception,
}

impl Exemption {
    /// Returns the exceptions in these findings, without duplicates. One exception can cause a
    /// finding for the scope and another for the listeners.
    pub fn all_in(findings: &[Finding]) -> Vec<Self> {
        let of = |it: &Finding| {
            Some(Self {
                policy: it.policy.as_ref()?.name.clone(),
                exception: it.exception.as_deref()?.clone(),
            })
        };
        let mut all = Vec::new();
        for exemption in findings.iter().filter_map(of) {
            if !all.contains(&exemption) {
                all.push(exemption);
            }
        }
        all
    }
}

impl Exception {
    /// Describes what the exception covers, such as `Service mail/smtp on port 25 from 0.0.0.0/0`.
    pub fn extent(&self) -> String {
        let namespace = &self.namespace;
        let mut text = match (&self.kind, &self.name) {
            (Some(kind), Some(name)) => format!("{kind} {namespace}/{name}"),
            (None, Some(name)) => format!("{namespace}/{name}"),
            (Some(kind), None) => format!("every {kind} in namespace {namespace}"),
            (None, None) => format!("all of namespace {namespace}"),
        };
        if let Some(ports) = &self.ports {
            let word = if ports.len() == 1 { "port" } else { "ports" };
            let ports = Vec::from_iter(ports.iter().map(i32::to_string));
            text += &format!(" on {word} {}", ports.join(", "));
        }
        let ranges = self.source_ranges.iter();
        text.extend(ranges.map(|it| format!(" from {}", it.join(", "))));
        text
    }
}

impl fmt::Display for Exemption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "ExposurePolicy {} has an exception for {}: {}",
            self.policy,
            self.exception.extent(),
            self.exception.evidence()
        )
    }
}
