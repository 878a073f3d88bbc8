//! `lbsteward approve` approves a pending change to an IngressController, usually one that needs a
//! new load balancer. It shows the change, asks for confirmation, and writes the ID of the change
//! to an annotation on the IngressController. The operator then carries out the change.

use std::io::IsTerminal;

use anyhow::{anyhow, ensure};
use kube::ResourceExt;
use lbsteward_core::{
    api::{
        ABORT, APPROVAL, IngressController, IngressControllerStatus, PendingReplacement,
        ReplacementMethod as Method, ReplacementPhase, dns_record_resource,
    },
    audit::ComplianceResult,
    condition::{ConditionStatus, ConditionType, Reason},
};

use super::{
    consequences::{dns_advice, name_advice},
    target::{TargetFlags, WaitOutcome, condition, service_fields},
};
use crate::{
    cli::output::{self, field, wrapped},
    kube::{client::cause, discovery::is_served},
};

/// Review and approve the pending replacement of a load balancer
///
/// Some changes to an IngressController, such as a new scope, wait for approval. Most of them need
/// a new load balancer. This command shows the pending change and asks you to confirm it. Without a
/// terminal, pass --yes or --id.
///
/// Exits 0 once the change is approved or, with --wait, once the replacement has finished. Exits 1
/// if no change is pending or under way, --id does not match, you decline the change, or the
/// replacement is stopped. Exits 2 if the outcome could not be determined.
#[derive(clap::Args)]
pub struct Approve {
    /// Approve without asking, but only if the pending change has this ID (see
    /// status.pendingReplacement.id)
    #[arg(long, env = "LBSTEWARD_ID")]
    id: Option<String>,

    /// Approve whichever change is pending, without asking
    #[arg(short, long, env = "LBSTEWARD_YES")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    yes: bool,

    #[command(flatten)]
    target: TargetFlags,
}

impl Approve {
    pub async fn execute(self) -> anyhow::Result<ComplianceResult> {
        let target = self.target.connect().await?;
        let (controller, status) = target.current().await?;
        let phase = status.replacement.as_ref().map(|it| it.phase);
        let is_running = phase.is_some_and(|it| it != ReplacementPhase::AwaitingApproval);
        let annotated_id = controller.annotations().get(APPROVAL);
        let pending = status.pending_replacement.as_ref();
        let current_id = pending
            .map(|it| &it.id)
            .or(annotated_id.filter(|_| is_running));
        // `--id` must equal the ID of the pending change. If none is pending but a replacement is
        // running, it must equal the ID in the approval annotation. If nothing is pending or
        // running, the `match` below reports that.
        if let Some(given) = self
            .id
            .as_ref()
            .filter(|&given| Some(given) != current_id && (current_id.is_some() || is_running))
        {
            let now = pending.map_or("no change is pending".to_owned(), |it| {
                format!(
                    "the pending change is {} ({})",
                    it.id,
                    it.changes.join(", ")
                )
            });
            output::complain(&format!(
                "change {given} is not pending on {}; {now}",
                target.title
            ));
            return Ok(ComplianceResult::Violation);
        }
        // An abort that is in progress shows in status as the phase `Building` with no pending
        // change.
        let is_being_aborted = pending.is_none() && phase == Some(ReplacementPhase::Building);
        match pending {
            _ if is_being_aborted => {
                output::complain(&format!(
                    "the replacement of {} is being aborted; to cancel the abort, remove the annotation {ABORT}",
                    target.title
                ));
                return Ok(ComplianceResult::Violation);
            }
            _ if is_running => output::print(wrapped(
                "",
                &format!("The replacement of {} is under way.", target.title),
            ))?,
            None => {
                output::complain(&format!("no change of {} awaits approval", target.title));
                return Ok(ComplianceResult::Violation);
            }
            Some(pending) => {
                let has_dns_records = is_served(&target.client, &dns_record_resource())
                    .await
                    .map_err(|error| anyhow!("cannot look for DNSRecords: {}", cause(&error)))?;
                let summary = summary(&controller, &status, pending, has_dns_records);
                output::print(wrapped("", &target.title) + &summary)?;
                if !self.yes && self.id.is_none() && !ask(pending)? {
                    output::print("Not approved.\n")?;
                    return Ok(ComplianceResult::Violation);
                }
                target.annotate(&controller, APPROVAL, &pending.id).await?;
                output::print(format!(
                    "Approved {}.\n",
                    output::escape_invisible(&pending.id)
                ))?;
            }
        }
        let old = status
            .replacement
            .as_ref()
            .map(|it| it.from.service_name.clone());
        // An in-place change keeps the old Service, which `wait_outcome` would mistake for a
        // stopped replacement. So pass `old` only after a new Service has appeared.
        let mut has_new_service = false;
        target
            .follow(None, |now| {
                has_new_service |= now.replacement.as_ref().is_some_and(|it| it.to.is_some());
                wait_outcome(now, current_id, old.as_ref().filter(|_| has_new_service))
            })
            .await
    }
}

/// Formats the pending change and its consequences, for the user to review.
fn summary(
    controller: &IngressController,
    status: &IngressControllerStatus,
    pending: &PendingReplacement,
    has_dns_records: bool,
) -> String {
    let settings = controller.spec.replacement();
    let method = pending.method.unwrap_or(settings.strategy.into());
    let how = match method {
        Method::InPlace => "in place; the address may change".to_owned(),
        Method::BesideExisting => "a new load balancer is built, and the existing Service stays.".to_owned(),
        Method::BlueGreen => format!("BlueGreen: a new load balancer with a new address is built first. The old one is deleted {} after the switch.", settings.drain),
        Method::Recreate => "Recreate: the load balancer is deleted first, and TRAFFIC IS DROPPED until the new one is up, with a new address.".to_owned(),
    };
    let mut text: String = pending
        .changes
        .iter()
        .map(|it| field("Change", it))
        .collect();
    if pending.becomes_public {
        text += &field("Exposure", "the load balancer becomes PUBLIC");
    }
    text.extend(status.replacement.iter().map(|it| service_fields(&it.from)));
    text += &field("How", &how);
    text += &field(
        "DNS",
        &dns_advice(controller, status, method, has_dns_records),
    );
    text.extend(name_advice(controller, status, method).map(|it| field("Name", &it)));
    let note = match pending.request {
        Some(_) => pending.note.clone(),
        // `request` is absent if something besides the approval blocks the change. The `UpToDate`
        // message says what.
        None => condition(status, ConditionType::UpToDate).map(|it| it.message),
    };
    text.extend(note.map(|it| field("Note", &it)));
    text + &field("ID", &pending.id)
}

fn ask(pending: &PendingReplacement) -> anyhow::Result<bool> {
    ensure!(
        std::io::stdin().is_terminal(),
        "there is no terminal to ask on; pass --id {}, or --yes",
        pending.id
    );
    eprint!("Approve? [y/N] ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&&*answer.trim().to_lowercase()))
}

/// Returns the outcome of `--wait`, or `None` while the replacement is still in progress.
/// `approved` is the ID of the approved change.
///
/// `old` is the Service that is being replaced. If it still carries the traffic at the end, the
/// replacement counts as stopped.
fn wait_outcome(
    status: &IngressControllerStatus,
    approved: Option<&String>,
    old: Option<&String>,
) -> Option<WaitOutcome> {
    let stopped = |why: &str| Some((ComplianceResult::Violation, format!("Stopped: {why}")));
    if let Some(refusal) = condition(status, ConditionType::Admitted).filter(|it| !it.is_true()) {
        return stopped(&refusal.message);
    }
    let up_to_date = condition(status, ConditionType::UpToDate)?;
    // `Some(false)` means that a replacement is running, and `None` that there is no replacement.
    let awaits_approval = status
        .replacement
        .as_ref()
        .map(|it| it.phase == ReplacementPhase::AwaitingApproval);
    match (awaits_approval, &status.pending_replacement) {
        (Some(true), Some(pending)) if Some(&pending.id) != approved => stopped(
            "the replacement was aborted or the spec has changed, so it awaits approval again",
        ),
        (Some(false), _) if up_to_date.reason == Reason::ReplacementRequired => {
            stopped(&up_to_date.message)
        }
        (Some(_), _) => None,
        (None, _)
            if up_to_date.status == ConditionStatus::False
                && ![Reason::ScopeMismatch, Reason::Pending].contains(&up_to_date.reason) =>
        {
            stopped(&up_to_date.message)
        }
        (None, _) => {
            let (name, address) = (
                status.service_name.as_ref()?,
                status.load_balancer.as_ref()?.address.as_ref()?,
            );
            if Some(name) == old {
                return stopped(&format!(
                    "the spec no longer needs a replacement, and Service {name} carries the traffic"
                ));
            }
            up_to_date.is_true().then(|| {
                (
                    ComplianceResult::Compliant,
                    format!("Done: Service {name} carries the traffic, at {address}"),
                )
            })
        }
    }
}
