//! `lbsteward approve`.

use std::io::IsTerminal;

use anyhow::ensure;
use kube::ResourceExt;
use lbsteward_core::{
    api::{
        APPROVAL, IngressController, IngressControllerStatus, PendingReplacement, ReplacementPhase,
        Strategy,
    },
    audit::Judgement,
    condition::{ConditionType, Reason},
};

use super::target::{Ending, TargetFlags, condition, described};
use crate::cli::output::{self, field, wrapped};

/// Show a pending replacement, ask, and approve it
///
/// Without a terminal it needs --yes or --id. Exits 0 once it is approved, or with --wait done; 1 if
/// there is no such change, or it was declined or stopped; and 2 if it could not tell.
#[derive(clap::Args)]
pub struct Approve {
    /// Approve without asking, but only the change with this status.pendingReplacement.id
    #[arg(long, env = "LBSTEWARD_ID")]
    id: Option<String>,

    /// Approve without asking, whatever is pending
    #[arg(short, long, env = "LBSTEWARD_YES")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    yes: bool,

    #[command(flatten)]
    target: TargetFlags,
}

impl Approve {
    pub async fn execute(self) -> anyhow::Result<Judgement> {
        let target = self.target.connect().await?;
        let (controller, status) = target.current().await?;
        let is_running = status
            .replacement
            .as_ref()
            .is_some_and(|it| it.phase != ReplacementPhase::AwaitingApproval);
        let approved = controller.annotations().get(APPROVAL);
        let pending = status.pending_replacement.as_ref();
        let id = pending.map(|it| &it.id).or(approved.filter(|_| is_running));
        if let Some(given) = self
            .id
            .as_ref()
            .filter(|&given| Some(given) != id && (id.is_some() || is_running))
        {
            let now = pending.map_or("none is".to_owned(), |it| {
                format!("{} is ({})", it.id, it.changes.join(", "))
            });
            output::complain(&format!(
                "change {given} is not pending on {}; {now}",
                target.title
            ));
            return Ok(Judgement::Violation);
        }
        match pending {
            _ if is_running => output::print(wrapped(
                "",
                &format!("The replacement of {} is under way.", target.title),
            ))?,
            None => {
                output::complain(&format!("no change of {} awaits approval", target.title));
                return Ok(Judgement::Violation);
            }
            Some(pending) => {
                output::print(
                    wrapped("", &target.title) + &summary(&controller, &status, pending),
                )?;
                if !self.yes && self.id.is_none() && !ask(pending)? {
                    output::print("Not approved.\n")?;
                    return Ok(Judgement::Violation);
                }
                target.annotate(&controller, APPROVAL, &pending.id).await?;
                output::print(format!("Approved {}.\n", output::inert(&pending.id)))?;
            }
        }
        let old = status
            .replacement
            .as_ref()
            .map(|it| it.from.service_name.clone());
        let mut has_successor = false;
        target
            .follow(|now| {
                has_successor |= now.replacement.as_ref().is_some_and(|it| it.to.is_some());
                ending(now, id, old.as_ref().filter(|_| has_successor))
            })
            .await
    }
}

fn summary(
    controller: &IngressController,
    status: &IngressControllerStatus,
    pending: &PendingReplacement,
) -> String {
    let settings = controller.spec.replacement();
    let why = condition(status, ConditionType::UpToDate)
        .map(|it| it.message)
        .unwrap_or_default();
    let how = match settings.strategy {
        _ if why.contains("needs an approval") => "in place; the address may change".to_owned(),
        Strategy::BlueGreen => format!("BlueGreen: a new load balancer with a new address is built first. The old one is deleted {} after the switch.", settings.drain),
        Strategy::Recreate => "Recreate: the load balancer is deleted first, and TRAFFIC IS DROPPED until the new one is up, with a new address.".to_owned(),
    };
    let mut text: String = pending
        .changes
        .iter()
        .map(|it| field("Change", it))
        .collect();
    if pending.changes.iter().any(|it| it.ends_with("External")) {
        text += &field("Exposure", "the load balancer becomes PUBLIC");
    }
    text.extend(
        status
            .replacement
            .iter()
            .map(|it| field("Now", &described(&it.from))),
    );
    text += &field("How", &how);
    // What stands before the list of changes or in place of the command is a warning.
    match why.split_once("; to approve, run:") {
        Some((said, _)) if said.starts_with(&pending.changes.join(", ")) => {}
        said => text += &field("Note", said.map_or(&why, |(said, _)| said)),
    }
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

/// `old` is the Service that should no longer serve in the end.
fn ending(
    status: &IngressControllerStatus,
    approved: Option<&String>,
    old: Option<&String>,
) -> Option<Ending> {
    let stopped = |why: &str| Some((Judgement::Violation, format!("Stopped: {why}")));
    if let Some(refusal) = condition(status, ConditionType::Admitted).filter(|it| !it.is_true()) {
        return stopped(&refusal.message);
    }
    let up_to_date = condition(status, ConditionType::UpToDate)?;
    let awaits = status
        .replacement
        .as_ref()
        .map(|it| it.phase == ReplacementPhase::AwaitingApproval);
    match (awaits, &status.pending_replacement) {
        (Some(true), Some(pending)) if Some(&pending.id) != approved => {
            stopped("it was aborted, or the spec has changed, and it awaits approval again")
        }
        (Some(false), _) if up_to_date.reason == Reason::ReplacementRequired => {
            stopped(&up_to_date.message)
        }
        (Some(_), _) => None,
        (None, _)
            if !up_to_date.is_true()
                && up_to_date.status == lbsteward_core::condition::ConditionStatus::False
                && up_to_date.reason != Reason::ScopeMismatch
                && up_to_date.reason != Reason::Pending =>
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
                    "the spec no longer asks for it, and Service {name} serves"
                ));
            }
            up_to_date.is_true().then(|| {
                (
                    Judgement::Compliant,
                    format!("Done: Service {name} serves at {address}"),
                )
            })
        }
    }
}
