//! Builds the "What to do next" section of `lbsteward explain`, from an IngressController's
//! conditions and from the policy findings for the load balancer.

use std::collections::BTreeSet;

use kube::ResourceExt;
use lbsteward_core::{
    api::{IngressController, ReplacementPhase},
    audit::{ComplianceResult, Explanation, Row, TagSyncEffect},
    condition::{ConditionType, Reason},
    exposure::Evidence,
    plan::RETRY,
    policy::Outcome,
    string_map::quoted,
};

use super::facts::without_arns;
use crate::cli::output::{self, wrapped};

/// The problems to fix, and the commands that help to fix them.
#[derive(Default)]
pub struct Advice {
    steps: Vec<String>,
    /// Commands to suggest, as pairs of a purpose and a command line.
    commands: Vec<(&'static str, String)>,
    /// The worse of the IngressController's result and the load balancer's result, or `None` if
    /// there is neither. It decides the exit code.
    pub result: Option<ComplianceResult>,
}

impl Advice {
    pub fn about(explanation: &Explanation) -> Self {
        let mut advice = Self::default();
        advice.add_all_steps(explanation);
        advice
    }

    /// Adds a step, unless an earlier step already contains its text.
    fn add(&mut self, step: String) {
        if !self.steps.iter().any(|it| it.contains(&step)) {
            self.steps.push(step);
        }
    }

    pub fn text(&self) -> String {
        if self.steps.is_empty() {
            return "  Nothing.\n".to_owned();
        }
        let steps = self
            .steps
            .iter()
            .map(|it| wrapped("  - ", &without_arns(it)));
        let commands = self.commands.iter().map(|(purpose, command)| {
            format!("  {purpose}:\n    {}\n", output::escape_invisible(command))
        });
        steps.chain(commands).collect()
    }

    fn add_all_steps(&mut self, explanation: &Explanation) {
        if let Some(controller) = &explanation.controller {
            let result = self.add_controller_steps(controller);
            self.result = self.result.max(Some(result));
        }
        let Some(row) = &explanation.row else { return };
        self.result = self.result.max(Some(row.result));
        self.add_row_steps(row, explanation);
        // The tags that the load balancer's controller will remove at its next sync.
        let stripped = explanation
            .tags
            .iter()
            .filter(|it| it.sync_effect == Some(TagSyncEffect::Stripped));
        let stripped = quoted(stripped.map(|it| &it.key));
        if let Some(tag_controller) = explanation
            .tag_controller
            .as_ref()
            .filter(|_| !stripped.is_empty())
        {
            self.add(format!(
                "To keep {stripped}, declare it with the object's other tags, or list it in the controller's {}.",
                tag_controller.exemptions_setting
            ));
        }
        if !explanation.yielded.is_empty() {
            self.add(format!(
                "The object's owner kept reverting {}, so lbsteward has stopped reapplying the change.",
                quoted(&explanation.yielded)
            ));
            let object = row.service.as_ref().map_or_else(
                || format!("{}/{}", row.kind.to_lowercase(), row.name),
                |it| format!("service/{it}"),
            );
            // The operator does not remove the retry annotation from a Gateway, so each retry needs
            // a new value.
            let value = match object.starts_with("gateway/") {
                true => "$(date +%s) --overwrite",
                false => "now",
            };
            self.commands.push((
                "Once the reverts have stopped, to try again",
                format!(
                    "kubectl -n {} annotate {object} {RETRY}={value}",
                    row.namespace
                ),
            ));
        }
    }

    /// Adds the steps that an IngressController's status calls for, and returns its result.
    fn add_controller_steps(&mut self, controller: &IngressController) -> ComplianceResult {
        let status = controller.status.clone().unwrap_or_default();
        if status.observed_generation != controller.metadata.generation {
            self.add("The operator has not seen this spec; check that it is running.".to_owned());
            return ComplianceResult::Unknown;
        }
        let mut unmet_conditions = status.conditions;
        unmet_conditions.retain(|it| {
            it.type_ != ConditionType::Ready.to_string()
                && it.status != "True"
                && it.reason != Reason::NotVerifiable.to_string()
        });
        let is_violated = unmet_conditions.iter().any(|it| it.status == "False");
        // If some condition is `False`, omit the `Unknown` conditions whose reason is `Pending`.
        // They are only waiting for that failure to be fixed.
        unmet_conditions.retain(|it| {
            !is_violated || it.status == "False" || it.reason != Reason::Pending.to_string()
        });
        // While a change awaits approval, the `UpToDate` message includes a kubectl command.
        // `request` is the same text without that command. Show `request` instead, because
        // `lbsteward approve` is suggested below.
        let request = status.pending_replacement.and_then(|it| it.request);
        let awaiting =
            [Reason::ReplacementRequired, Reason::ScopeMismatch].map(|it| it.to_string());
        for it in &unmet_conditions {
            let is_request =
                it.type_ == ConditionType::UpToDate.to_string() && awaiting.contains(&it.reason);
            let message = request
                .as_ref()
                .filter(|_| is_request)
                .unwrap_or(&it.message);
            self.add(format!(
                "{} is {} ({}): {message}",
                it.type_, it.status, it.reason
            ));
        }
        self.steps.extend(status.warnings);
        let command = match status.replacement.map(|it| it.phase) {
            None | Some(ReplacementPhase::Removing) => None,
            Some(ReplacementPhase::AwaitingApproval) => Some(("To review the change", "approve")),
            Some(_) => Some(("The replacement continues by itself. To stop it", "abort")),
        };
        let (name, namespace) = (
            controller.name_any(),
            controller.namespace().unwrap_or_default(),
        );
        self.commands.extend(
            command.map(|(purpose, verb)| {
                (purpose, format!("lbsteward {verb} {name} -n {namespace}"))
            }),
        );
        match is_violated {
            true => ComplianceResult::Violation,
            false if unmet_conditions.is_empty() => ComplianceResult::Compliant,
            false => ComplianceResult::Unknown,
        }
    }

    /// Adds the steps that the load balancer's findings and notes call for.
    fn add_row_steps(&mut self, row: &Row, explanation: &Explanation) {
        let status = explanation
            .controller
            .as_ref()
            .and_then(|it| it.status.as_ref());
        let is_replacing = status.is_some_and(|it| it.replacement.is_some());
        let mut finding_sentences = BTreeSet::new();
        for finding in &row.findings {
            finding_sentences.insert(finding.sentence());
            // Skip what needs no fix: a finding that an exception allows, and a scope mismatch that
            // a replacement is going to resolve.
            if finding.outcome != Outcome::Exempt
                && !(is_replacing && finding.reason == Reason::ScopeMismatch)
            {
                self.add(finding.sentence());
            }
        }
        for note in row
            .notes
            .iter()
            .filter(|it| !finding_sentences.contains(*it))
        {
            self.add(note.clone());
        }
        // The findings about a tag that is missing or wrong in the object's own declaration.
        let declaration_gaps = row
            .findings
            .iter()
            .filter(|it| it.gap.is_some() && it.basis == Evidence::Declared);
        let keys = quoted(BTreeSet::from_iter(declaration_gaps.flat_map(|it| &it.key)));
        if !keys.is_empty() && explanation.controller.is_some() {
            self.add(format!("Set {keys} in spec.tags."));
        }
    }
}
