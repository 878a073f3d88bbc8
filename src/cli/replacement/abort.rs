//! `lbsteward abort` stops a load balancer replacement. It writes the old Service's UID and the
//! current time to an annotation on the IngressController. The operator then returns the traffic to
//! that Service.

use anyhow::anyhow;
use k8s_openapi::{api::core::v1::Service, jiff::Timestamp};
use kube::{Api, ResourceExt};
use lbsteward_core::{
    api::{ABORT, APPROVAL, ReplacedService, ReplacementPhase, Scope},
    audit::ComplianceResult,
    ledger::Ledger,
    naming,
};

use super::target::{TargetFlags, service_fields};
use crate::{
    cli::output::{self, field, wrapped},
    kube::client::{cause, within_deadline},
};

/// Stop a replacement, and return the traffic to the old load balancer
///
/// The IngressController's spec is not changed. The change waits for approval again, even with
/// `approval: Automatic`.
///
/// Exits 0 once the abort is requested or, with --wait, once it has finished. Exits 1 if no
/// replacement is in progress, or if the old load balancer is already being deleted. Exits 2 if the
/// outcome could not be determined.
#[derive(clap::Args)]
pub struct Abort {
    #[command(flatten)]
    target: TargetFlags,
}

impl Abort {
    /// The result selects the exit code: `Compliant` is 0, and `Violation` is 1.
    pub async fn execute(self) -> anyhow::Result<ComplianceResult> {
        let target = self.target.connect().await?;
        // Do not wait for an up-to-date status. Even if the spec has been edited since, the last
        // status identifies the old Service.
        let controller = target.get().await?;
        let status = controller.status.clone().unwrap_or_default();
        let pending = status.pending_replacement.map(|it| it.id);
        let is_approved =
            pending.is_some() && pending.as_ref() == controller.annotations().get(APPROVAL);
        // A replacement in the phase `AwaitingApproval` can be aborted too, if it already has a new
        // Service, or if it has been approved and the operator has not started it yet.
        let running = status.replacement.filter(|it| {
            it.phase != ReplacementPhase::AwaitingApproval || it.to.is_some() || is_approved
        });
        let Some(replacement) = running else {
            output::complain(&format!("no replacement of {} is under way", target.title));
            return Ok(ComplianceResult::Violation);
        };

        let services = Api::<Service>::namespaced(
            target.client.clone(),
            &naming::service_namespace(&controller).unwrap_or_default(),
        );
        let read_unless_deleted = async |service: &ReplacedService| {
            let name = &service.service_name;
            let found = within_deadline(services.get_opt(name)).await;
            let found =
                found.map_err(|error| anyhow!("cannot read Service {name}: {}", cause(&error)))?;
            anyhow::Ok(found.filter(|it| it.metadata.deletion_timestamp.is_none()))
        };
        // The old Service is normally `replacement.from`. But while an earlier abort is moving the
        // traffic back, the status has no pending change and shows the old Service as `to`. In that
        // case, write no new request, because it would reverse the direction again.
        let earlier_abort_uid = controller
            .annotations()
            .get(ABORT)
            .filter(|_| pending.is_none());
        let earlier_abort_uid = earlier_abort_uid
            .and_then(|it| it.split(' ').next())
            .map(str::to_owned);
        let mut text = wrapped("", &target.title);
        let old = match &replacement.to {
            Some(to)
                if earlier_abort_uid.is_some()
                    && read_unless_deleted(to).await?.and_then(|it| it.uid())
                        == earlier_abort_uid =>
            {
                to
            }
            _ => {
                let old = &replacement.from;
                let is_removing = replacement.phase == ReplacementPhase::Removing;
                let Some(service) = read_unless_deleted(old).await?.filter(|_| !is_removing) else {
                    output::complain(&format!(
                        "it is too late: Service {} is being deleted; to go back, edit the spec and approve that change",
                        old.service_name
                    ));
                    return Ok(ComplianceResult::Violation);
                };
                let request = format!("{} {}", service.uid().unwrap_or_default(), Timestamp::now());
                target.annotate(&controller, ABORT, &request).await?;
                let serving_scope = status.load_balancer.and_then(|it| it.scope);
                if serving_scope == Some(Scope::Internal)
                    && Ledger::of(&service).is_ok_and(|it| it.scope() == Some(Scope::External))
                {
                    text += &field("Exposure", "the traffic returns to a PUBLIC load balancer");
                }
                old
            }
        };
        let has_traffic_moved = status.service_name.as_ref() != Some(&old.service_name);
        let how = match has_traffic_moved {
            true => "the traffic returns to this Service once it passes the gates",
            false => "this Service keeps the traffic",
        };
        output::print(text + &service_fields(old) + &wrapped("", &format!("Aborting: {how}.")))?;
        target
            .follow(Some(replacement.clone()), |now| {
                let is_back = now.service_name.as_ref() == Some(&old.service_name);
                // A replacement from another Service is only the cleanup of the aborted attempt.
                let has_stopped = now.replacement.as_ref().is_none_or(|it| {
                    it.phase == ReplacementPhase::AwaitingApproval
                        || it.from.service_name != old.service_name
                });
                // The earlier approval no longer counts once the pending change has another ID, or
                // is gone.
                let is_approval_void = pending.is_none()
                    || now.pending_replacement.as_ref().map(|it| &it.id) != pending.as_ref();
                if is_back && has_stopped && is_approval_void {
                    let rest = match now.pending_replacement {
                        Some(_) => ", and the change awaits approval again",
                        None => "",
                    };
                    let sentence = format!(
                        "Aborted: Service {} carries the traffic{rest}",
                        old.service_name
                    );
                    return Some((ComplianceResult::Compliant, sentence));
                }
                let is_gone = !is_back && now.replacement.is_none();
                is_gone.then(|| {
                    (
                        ComplianceResult::Violation,
                        format!("It was too late: Service {} is gone", old.service_name),
                    )
                })
            })
            .await
    }
}
