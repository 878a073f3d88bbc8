//! One line of an audit. Its JSON is a public contract.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::{api::Scope, string_map::StringMap};

/// Ordered so that the worst of several decides an audit.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Judgement {
    #[default]
    Compliant,
    Violation,
    Unknown,
}

#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub namespace: String,
    pub service: String,
    pub ingress_controller: Option<String>,
    pub address: Option<String>,
    pub load_balancer: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// Only ever as read from the cloud.
    pub scope: Option<Scope>,
    pub result: Judgement,
    /// Keys that a policy demands and that are absent.
    pub missing: BTreeSet<String>,
    /// Keys with a value that a policy does not allow.
    pub wrong: BTreeSet<String>,
    /// Other keys on which the cloud differs from what is declared.
    pub drifted: BTreeSet<String>,
    /// `None` when they were not read.
    pub tags: Option<StringMap>,
    pub notes: Vec<String>,
}
